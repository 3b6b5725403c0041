"""Tries many pairs of buffers where delays are random, with one simulation for each standby count.

When pods are ordered, resumed and suspended does not depend on the active buffer. So with `a`
active pods, a request gets the pod that the request `a` places before it gets with none.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from typing import TypeVar

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.results import Verdict, combined
from turboroom.optimizer.domain.scenario import Buffers, Runs, Scenario
from turboroom.optimizer.models.pool.events import event_run, simulate_events
from turboroom.optimizer.models.steps import steps_in

_REQUESTS_AT_ONCE = 50_000_000

T = TypeVar("T")


class RandomDelayEvaluator:
    def __init__(self, runs: Runs, pool: Executor, interrupt: Interrupt) -> None:
        self._runs, self._pool, self._interrupt = runs, pool, interrupt
        self._slots = threading.Semaphore(max(1, _REQUESTS_AT_ONCE // len(runs.first.arrivals)))
        self._least_active: dict[int, int] = {}
        self._verdicts: dict[Buffers, Verdict] = {}
        self.simulation_count = 0

    def valid(self, candidates: Sequence[Buffers]) -> list[bool]:
        new = sorted({each.standby for each in candidates} - self._least_active.keys())
        found = self._in_each_run(self._least_active_in, [Buffers(0, each) for each in new])
        for standby, by_run in zip(new, found, strict=True):
            self._least_active[standby] = sorted(by_run)[self._runs.needed - 1]
        return [active >= self._least_active[standby] for active, standby in candidates]

    def total_pods(self, candidates: Sequence[Buffers]) -> list[float]:
        return [verdict.outcome.total_pods for verdict in self.verdicts(candidates)]

    def verdicts(self, candidates: Sequence[Buffers]) -> list[Verdict]:
        found = self._in_each_run(
            lambda run, buffers: simulate_events(run, buffers, self._interrupt).verdict, candidates
        )
        return [combined(by_run, self._runs.needed) for by_run in found]

    def focus(self, least_active: int) -> None:
        pass

    def _least_active_in(self, scenario: Scenario, buffers: Buffers) -> int:
        run = event_run(scenario, steps_in(scenario, buffers), self._interrupt)
        run.run()
        times = scenario.arrivals.times_ms
        starts, count, least = times + run.latencies_ms, len(times), 0
        for target in scenario.targets:
            places = np.arange(1, count + 1) - starts.searchsorted(
                times + target.max_latency_ms, "right"
            )
            at = count - 1 - target.allowed_late(count)
            least = max(least, int(np.partition(places, at)[at]))
        return least

    def _in_each_run(
        self, job: Callable[[Scenario, Buffers], T], candidates: Sequence[Buffers]
    ) -> Iterator[list[T]]:
        def run(pair: tuple[Scenario, Buffers]) -> T:
            with self._slots:
                return job(*pair)

        scenarios = self._runs.scenarios
        self.simulation_count += len(candidates) * len(scenarios)
        done = self._pool.map(
            run, [(each, buffers) for buffers in candidates for each in scenarios]
        )
        return ([next(done) for _ in scenarios] for _ in candidates)
