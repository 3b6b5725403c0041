"""What a model offers to searches and checks."""

import abc
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.domain.scenario import Buffers, Runs, Scenario
from turboroom.optimizer.domain.snapshots import Snapshots
from turboroom.traffic.arrivals import Milliseconds


class Simulation(NamedTuple):
    """One run of one pair of buffers, or of one policy."""

    verdict: Verdict
    latencies_ms: Milliseconds
    requests_by_tier: Sequence[int]  # Active, warm, resumed, cold, and in a cluster freed.
    pod_ms: NDArray[Any] | None  # If a step was given: a row for each, and a column a state.
    peak_node_count: int | None
    mean_node_count: float = 0  # Of those that are ready.
    empty_ms: NDArray[Any] | None = None  # With `pod_ms`: its free room on nodes that hold nothing.


class Evaluator(Protocol):
    """Tries many pairs of buffers. No target may lie below the active latency."""

    @property
    def simulation_count(self) -> int: ...

    def valid(self, candidates: Sequence[Buffers]) -> list[bool]: ...
    def total_pods(self, candidates: Sequence[Buffers]) -> list[float]: ...
    def verdicts(self, candidates: Sequence[Buffers]) -> list[Verdict]: ...

    def focus(self, least_active: int) -> None:
        """A hint that most candidates to come have at least this many active pods."""


# For a standby count: the verdict on the fewest active pods that meet the targets beside it.
LeastActive = Callable[[int], Verdict]


class Prepared(NamedTuple):
    """What a search starts from. Where more active pods never hurt, a model offers a shortcut."""

    peak: int  # A buffer larger than this is of no use.
    evaluator: Evaluator | None = None
    least_active: LeastActive | None = None
    request_peak: int | None = None  # Set: the buffer's pod is not the requests'.


class Model(abc.ABC):
    @abc.abstractmethod
    def simulate(
        self, scenario: Scenario, sizing: Sizing, interrupt: Interrupt, step_ms: int | None = None
    ) -> Simulation: ...

    def simulate_with_snapshots(
        self, scenario: Scenario, sizing: Sizing, interrupt: Interrupt, starts_ms: range
    ) -> tuple[Simulation, Snapshots | None]:
        """One for each step of the range, if the model has nodes."""
        return self.simulate(scenario, sizing, interrupt, starts_ms.step), None

    def judge(self, scenario: Scenario, sizing: Sizing, interrupt: Interrupt) -> Verdict:
        return self.simulate(scenario, sizing, interrupt).verdict

    @abc.abstractmethod
    def prepare(self, runs: Runs, pool: Executor, interrupt: Interrupt) -> Prepared: ...
