"""The inputs and results of the buffer model. docs/model.md defines them."""

import enum
import functools
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from turboroom.runtime.durations import format_ms
from turboroom.traffic.arrivals import Arrivals

MAX_BUFFER_PODS = 10_000_000
REPORTED_PERCENTILES = (50, 90, 95, 99, 100)


class Dispatch(enum.Enum):
    TIERED = "tiered"
    FIRST_READY = "first-ready"

    @property
    def other(self) -> "Dispatch":
        return Dispatch.FIRST_READY if self is Dispatch.TIERED else Dispatch.TIERED


@dataclass(frozen=True)
class Nodes:
    pods_per_node: int = 1
    scale_down_delay_ms: int | None = None  # None: freed room is not reused.


@dataclass(frozen=True)
class Cluster:
    active_latency_ms: int = 1_000
    resume_latency_ms: int = 30_000
    scale_up_latency_ms: int = 60_000
    idle_timeout_ms: int = 300_000
    standby_cost: float = 0.05
    dispatch: Dispatch = Dispatch.TIERED
    nodes: Nodes | None = None  # Set: the node model. The rest is for that alone.
    resume_spread_ms: int = 0  # How much longer than its latency a resume can take.
    scale_up_spread_ms: int = 0
    seed: int = 0

    @property
    def reuses_room(self) -> bool:
        return self.nodes is not None and self.nodes.scale_down_delay_ms is not None

    @property
    def resume_range_ms(self) -> tuple[int, int]:
        return self.resume_latency_ms, self.resume_latency_ms + self.resume_spread_ms

    @property
    def scale_up_range_ms(self) -> tuple[int, int]:
        return self.scale_up_latency_ms, self.scale_up_latency_ms + self.scale_up_spread_ms


class Buffers(NamedTuple):
    active: int
    standby: int


NO_BOUNDS = Buffers(MAX_BUFFER_PODS, MAX_BUFFER_PODS)


@dataclass(frozen=True)
class Target:
    percentile: float
    max_latency_ms: int

    def __str__(self) -> str:
        return f"P{self.percentile:.12g} <= {format_ms(self.max_latency_ms)}"


@dataclass(frozen=True)
class Scenario:
    arrivals: Arrivals
    window_ms: int
    cluster: Cluster
    targets: tuple[Target, ...] = ()
    bounds: Buffers = NO_BOUNDS  # The largest buffers that a plan may have.


class Latency(NamedTuple):
    p50_ms: int
    p90_ms: int
    p95_ms: int
    p99_ms: int
    max_ms: int
    mean_ms: float


class Outcome(NamedTuple):
    buffers: Buffers
    request_count: int
    latency: Latency
    serving_pods: float
    overhead_pods: float

    @property
    def total_pods(self) -> float:
        return self.serving_pods + self.overhead_pods


class TargetResult(NamedTuple):
    target: Target
    latency_ms: int

    @property
    def met(self) -> bool:
        return self.latency_ms <= self.target.max_latency_ms

    def __str__(self) -> str:
        return f"P{self.target.percentile:.12g} is {format_ms(self.latency_ms)}"


class Verdict(NamedTuple):
    outcome: Outcome
    dispatch: Dispatch
    results: tuple[TargetResult, ...]
    runs: tuple[int, int] | None = None  # Of several: how many meet all targets, and how many must.

    @property
    def is_met(self) -> bool:
        return self.runs[0] >= self.runs[1] if self.runs else not self.missed

    @property
    def missed(self) -> list[TargetResult]:
        return [result for result in self.results if not result.met]


class Bill(NamedTuple):
    """Pod-milliseconds within the window. The other states' follow from these."""

    starting_ms: int
    serving_ms: int
    suspended_ms: int
    awake_ms: int | None = None  # In the node model: all slots that are billed in full.


def rank(percentile: float, count: int) -> int:
    """The place, from 1, of a percentile among sorted values.

    It goes through the decimal text: the float nearest to 99.9 is a little above it.
    """
    numerator, denominator = _exact(percentile)
    return max(1, -(-numerator * count // (100 * denominator)))


@functools.lru_cache
def _exact(percentile: float) -> tuple[int, int]:
    return Fraction(repr(percentile)).as_integer_ratio()


def costs(scenario: Scenario, buffers: Buffers, bill: Bill) -> tuple[float, float]:
    """Serving and overhead."""
    if bill.awake_ms is None:  # The pods not promised to a request always number active + standby.
        idle_ms = bill.starting_ms + sum(buffers) * scenario.window_ms - bill.suspended_ms
    else:
        idle_ms = bill.awake_ms - bill.serving_ms
    overhead_ms = idle_ms + scenario.cluster.standby_cost * bill.suspended_ms
    return bill.serving_ms / scenario.window_ms, overhead_ms / scenario.window_ms
