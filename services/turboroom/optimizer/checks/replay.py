"""Sets what the model says of the buffers of that time beside what really happened.

The history is one draw of chance, so it is compared with the range of many runs. Waits are those
for room and for the image: the time to start is the same whatever the buffers are.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.percentiles import rank
from turboroom.optimizer.domain.plan import HistoryCheck, Waits, WaitsInStep
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.results import TargetResult
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.steps import steps_in
from turboroom.optimizer.models.work import RUNS_AT_ONCE, Work
from turboroom.runtime.durations import MINUTE_MS
from turboroom.traffic.arrivals import Milliseconds, Running
from turboroom.traffic.sources import Observed, seed_of_run

# Object times are whole seconds, and a real scheduler takes a moment, which the model's does not.
_NO_WAIT_MS = 1000
_LEAST_LATE_AFTER_MS = 2000
# A figure may lie outside the runs' range by this much, or by this share of itself.
_SLACK = Waits(late_share=0.005, p90_ms=3000, p99_ms=3000, mean_ms=100, node_count=0.5)
_SLACK_SHARE = Waits(late_share=0.2, p90_ms=0.2, p99_ms=0.2, mean_ms=0.2, node_count=0.1)
_MOST_NODES_AT_START = 100_000
_MOST_STEPS = 96

T = TypeVar("T")


class _Run(NamedTuple):
    waits: Waits
    results: list[TargetResult]
    p99_by_step_ms: list[int]


@dataclass(frozen=True)
class Replay:
    """The history's requests, ready to be run under any settings."""

    model: Model
    scenario: Scenario
    observed: Observed
    buffers_known_from_ms: int
    work: Work

    @property
    def late_after_ms(self) -> int:
        tightest_ms = min(target.max_latency_ms for target in self.scenario.targets)
        return max(tightest_ms - self.scenario.capacity.active_latency_ms, _LEAST_LATE_AFTER_MS)

    @property
    def is_known(self) -> NDArray[np.bool_]:
        return (self.observed.waits_ms >= 0) & self.has_known_buffers

    @property
    def waited_count(self) -> int:
        return int(np.sum(self.observed.waits_ms[self.is_known] > _LEAST_LATE_AFTER_MS))

    @property
    def step_ms(self) -> int:
        """In whole minutes. The last request arrives at the window's very end."""
        return (self.scenario.window_ms // (_MOST_STEPS * MINUTE_MS) + 1) * MINUTE_MS

    @functools.cached_property
    def _steps(self) -> tuple[Milliseconds, NDArray[np.intp], NDArray[np.intp]]:
        """The start of each step that has known waits, its first such wait, and their count."""
        numbers = self.scenario.arrivals.times_ms[self.is_known] // self.step_ms
        return np.unique(numbers * self.step_ms, return_index=True, return_counts=True)

    @property
    def has_known_buffers(self) -> NDArray[np.bool_]:
        return self.scenario.arrivals.times_ms >= self.buffers_known_from_ms

    @property
    def node_count(self) -> float:
        """0 where the model has no nodes that can be compared with the real ones."""
        can_compare = self.scenario.capacity.reuses_room and not self.observed.shares_nodes
        if not can_compare or self.buffers_known_from_ms:
            return 0
        return self.observed.mean_node_count or 0

    @functools.cached_property
    def real(self) -> _Run:
        waits_ms, capacity = self.observed.waits_ms, self.scenario.capacity
        if capacity.longest_pull_ms and self.observed.starts_ms is not None:
            waits_ms = waits_ms + (self.observed.starts_ms - capacity.active_latency_ms).clip(min=0)
        return self._summed_up(np.where(waits_ms > _NO_WAIT_MS, waits_ms, 0), self.node_count)

    def check(self, capacity: Capacity, buffers: Sizing, run_count: int) -> HistoryCheck:
        if not self.scenario.capacity.longest_pull_ms:
            capacity = capacity.without_pulls()
        real, scenario = self.real, replace(self.scenario, capacity=capacity)
        runs = self._in_each_run(lambda run: self._run(run, buffers), scenario, buffers, run_count)
        figures = np.array([run.waits for run in runs])
        least, most = Waits(*figures.min(axis=0).tolist()), Waits(*figures.max(axis=0).tolist())
        return HistoryCheck(
            request_count=int(self.is_known.sum()),
            run_count=len(runs),
            late_after_ms=self.late_after_ms,
            observed=real.waits,
            predicted=Waits(*np.median(figures, axis=0).tolist()),
            least=least,
            most=most,
            off_figures=_off_figures(real.waits, least, most),
            wrongly_met=[
                result
                for index, result in enumerate(real.results)
                if not result.met and all(run.results[index].met for run in runs)
            ],
            step_ms=self.step_ms,
            steps=self._step_by_step(real, runs),
        )

    def _step_by_step(self, real: _Run, runs: list[_Run]) -> list[WaitsInStep]:
        starts_ms, _, counts = self._steps
        p99_ms = np.array([run.p99_by_step_ms for run in runs])
        model = np.median(p99_ms, axis=0), p99_ms.min(axis=0), p99_ms.max(axis=0)
        columns = starts_ms, counts, np.array(real.p99_by_step_ms), *model
        return [WaitsInStep(*row) for row in zip(*(c.tolist() for c in columns), strict=True)]

    def missed_with_real_starts(self, sizing: Sizing, run_count: int) -> list[TargetResult]:
        """The targets that each pod's own time to start misses, alone or on top of its wait."""
        assert self.observed.starts_ms is not None
        starts_ms, targets = self.observed.starts_ms, self.scenario.targets
        extra_ms = np.where(starts_ms < 0, 0, starts_ms - self.scenario.capacity.active_latency_ms)

        def run(scenario: Scenario) -> list[list[int]]:
            latencies_ms = self.model.simulate(scenario, sizing, self.work.interrupt).latencies_ms
            both = np.sort(latencies_ms), np.sort(latencies_ms + extra_ms)
            return [[_at(each, target.percentile) for each in both] for target in targets]

        usual = np.median(self._in_each_run(run, self.scenario, sizing, run_count), axis=0)
        alone_ms = np.sort(starts_ms)
        return [
            TargetResult(target, int(real_ms))
            for target, (model_ms, real_ms) in zip(targets, usual.tolist(), strict=True)
            if model_ms <= target.max_latency_ms < real_ms
            or target.max_latency_ms < _at(alone_ms, target.percentile)
        ]

    def _in_each_run(
        self, job: Callable[[Scenario], T], first: Scenario, sizing: Sizing, count: int
    ) -> list[T]:
        running = on_real_nodes(first, sizing, self.observed)
        first = replace(first, arrivals=replace(first.arrivals, running=running))

        def run(number: int) -> T:
            capacity = replace(first.capacity, seed=seed_of_run(first.capacity.seed, number))
            return job(replace(first, capacity=capacity))

        with self.work.pool(RUNS_AT_ONCE) as pool:
            return list(pool.map(run, range(count if first.capacity.is_random else 1)))

    def _run(self, scenario: Scenario, buffers: Sizing) -> _Run:
        simulation = self.model.simulate(scenario, buffers, self.work.interrupt)
        waits_ms = simulation.latencies_ms - scenario.capacity.active_latency_ms
        return self._summed_up(waits_ms, simulation.mean_node_count if self.node_count else 0)

    def _summed_up(self, waits_ms: Milliseconds, node_count: float) -> _Run:
        waits_ms, (_, firsts, _) = waits_ms[self.is_known], self._steps
        p99_by_step_ms = [_at(np.sort(part), 99) for part in np.split(waits_ms, firsts[1:])]
        waits_ms = np.sort(waits_ms)
        late_share = float(np.mean(waits_ms > self.late_after_ms))
        p90_ms, p99_ms = _at(waits_ms, 90), _at(waits_ms, 99)
        mean_ms = float(waits_ms[waits_ms > _LEAST_LATE_AFTER_MS].sum(dtype=float)) / len(waits_ms)
        start_ms = self.scenario.capacity.active_latency_ms
        return _Run(
            Waits(late_share, p90_ms, p99_ms, mean_ms, node_count),
            [
                TargetResult(target, _at(waits_ms, target.percentile) + start_ms)
                for target in self.scenario.targets
            ],
            p99_by_step_ms,
        )


def on_real_nodes(scenario: Scenario, sizing: Sizing, observed: Observed) -> Running:
    """Otherwise the model packs the running pods."""
    running, capacity = scenario.arrivals.running, scenario.capacity
    if not capacity.reuses_room or observed.shares_nodes:
        return running
    of_buffer = math.ceil(steps_in(scenario, sizing).first.active / capacity.pods_bought_together)
    count = observed.node_count_at_start - of_buffer
    return (
        replace(running, spare_node_count=count) if 0 < count <= _MOST_NODES_AT_START else running
    )


def _at(sorted_ms: Milliseconds, percentile: float) -> int:
    return int(sorted_ms[rank(percentile, len(sorted_ms)) - 1])


def _off_figures(real: Waits, least: Waits, most: Waits) -> list[str]:
    figures = zip(Waits._fields, real, least, most, _SLACK, _SLACK_SHARE, strict=True)
    return [
        name
        for name, value, low, high, slack, share in figures
        if max(low - value, value - high) > max(slack, share * value)
    ]


def distance(check: HistoryCheck) -> float:
    """How far the prediction is from what happened, with each figure in units of its slack."""
    figures = zip(check.observed, check.predicted, _SLACK, _SLACK_SHARE, strict=True)
    return sum(
        abs(real - predicted) / max(slack, share * max(real, predicted))
        for real, predicted, slack, share in figures
    )
