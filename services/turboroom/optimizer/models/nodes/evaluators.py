"""Judges many pairs of buffers on whole nodes, in one run of a scenario or in several."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from typing import Protocol

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.results import Verdict, combined
from turboroom.optimizer.domain.scenario import Buffers, Scenario
from turboroom.optimizer.models.interface import Evaluator
from turboroom.optimizer.models.nodes.simulation import Trial, bill_of, node_run, try_on_nodes
from turboroom.optimizer.search.runs import RunsEvaluator
from turboroom.optimizer.models.verdicts import costs

# Requests in one task: enough to outweigh its hand-over to a thread.
_TASK_REQUESTS = 100_000
# A run takes up to some 40 bytes a request, so that many may be under way at once.
_REQUESTS_AT_ONCE = 50_000_000


class TrialEvaluator(Evaluator, Protocol):
    def trials(self, candidates: Sequence[Buffers]) -> list[Trial]:
        """Each is simulated to the end, so that it also tells by how much it misses."""


class NodeEvaluator:
    """An Evaluator that remembers its results, since the search comes back to them."""

    def __init__(self, scenario: Scenario, pool: Executor, interrupt: Interrupt) -> None:
        self._scenario, self._pool, self._interrupt = scenario, pool, interrupt
        count = len(scenario.arrivals)
        self._limits = [
            (target.max_latency_ms, target.allowed_late(count)) for target in scenario.targets
        ]
        self._slots = threading.Semaphore(max(1, _REQUESTS_AT_ONCE // count))
        self._is_valid: dict[Buffers, bool] = {}
        self._total_pods: dict[Buffers, float] = {}
        self.simulation_count = 0
        node_run(scenario, Buffers(0, 0), interrupt)  # Sorts the ends, before threads would each.

    def valid(self, candidates: Sequence[Buffers]) -> list[bool]:
        new = [each for each in dict.fromkeys(candidates) if each not in self._is_valid]
        for buffers, total in zip(new, self._totals(new, self._limits), strict=True):
            self._is_valid[buffers] = total is not None
        return [self._is_valid[each] for each in candidates]

    def total_pods(self, candidates: Sequence[Buffers]) -> list[float]:
        self._totals([each for each in candidates if each not in self._total_pods], [])
        return [self._total_pods[each] for each in candidates]

    def verdicts(self, candidates: Sequence[Buffers]) -> list[Verdict]:
        return [trial.verdict for trial in self._pool.map(self._trial, candidates)]

    def trials(self, candidates: Sequence[Buffers]) -> list[Trial]:
        return list(self.start_trials(candidates))

    def start_trials(self, candidates: Sequence[Buffers]) -> Iterator[Trial]:
        self.simulation_count += len(candidates)
        return self._pool.map(self._trial, candidates)

    def focus(self, least_active: int) -> None:
        pass

    def _trial(self, buffers: Buffers) -> Trial:
        with self._slots:
            return try_on_nodes(self._scenario, buffers, self._interrupt)

    def _totals(self, new: list[Buffers], limits: list[tuple[int, int]]) -> list[float | None]:
        """None for buffers that miss a limit."""

        def total(buffers: Buffers) -> float | None:
            with self._slots:
                run = node_run(self._scenario, buffers, self._interrupt)
                run.stop_at_a_miss(limits)
                run.run()
            if run.has_missed:
                return None
            return self._total_pods.setdefault(
                buffers, sum(costs(self._scenario, buffers, bill_of(run)))
            )

        self.simulation_count += len(new)
        size = max(1, _TASK_REQUESTS // len(self._scenario.arrivals))
        tasks = [new[first : first + size] for first in range(0, len(new), size)]
        spread = self._pool.map if len(tasks) > 1 else map
        return [each for done in spread(lambda task: [*map(total, task)], tasks) for each in done]


class NodeRunsEvaluator(RunsEvaluator):
    def __init__(self, evaluators: Sequence[NodeEvaluator], needed: int) -> None:
        super().__init__(evaluators, needed)
        self._each = evaluators

    def trials(self, candidates: Sequence[Buffers]) -> list[Trial]:
        started = [evaluator.start_trials(candidates) for evaluator in self._each]
        return [*map(self._combined, self._by_candidate([list(each) for each in started]))]

    def _combined(self, trials: Sequence[Trial]) -> Trial:
        """The late ratios are those of the run that decides."""
        by_miss = sorted((trial.late_ratios for trial in trials), key=max)
        verdict = combined([trial.verdict for trial in trials], self._needed)
        return Trial(verdict, by_miss[self._needed - 1])
