"""Two ways to try many pairs of buffers: side by side in vector lanes, or one at a time.

Both give the same results, bit for bit, on any number of threads.
"""

import importlib
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, TypeVar

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation.pool import scans
from turboroom.optimizer.domain.capacity import Dispatch
from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.domain.scenario import Buffers, Scenario
from turboroom.optimizer.models.interface import Evaluator
from turboroom.optimizer.models.latencies import Latencies, ListedLatencies, TierLatencies
from turboroom.optimizer.models.pool import lane_traffic
from turboroom.optimizer.models.pool.lane_traffic import LaneTraffic
from turboroom.optimizer.models.pool.simulation import simulate_pods
from turboroom.optimizer.models.verdicts import Bill, costs, verdict_of

# What the rings of one search's threads may take together.
MAX_RING_BYTES = 1 << 30
# What their records of late requests may take: the larger of these.
_RECORD_BYTES = 256 << 20
_RECORD_BYTES_A_REQUEST = 48
# A scalar run takes 9 bytes a request.
_SCALAR_RUNS_AT_ONCE = 4
# Requests times passes in one task: enough to outweigh its hand-over to a thread.
_TASK_STEPS = 200_000

T = TypeVar("T")


def best_evaluator(
    scenario: Scenario, pool: Executor, interrupt: Interrupt
) -> tuple[Evaluator, int]:
    """The quickest that fits in memory, and the peak, which its buffers must not exceed."""
    traffic = lane_traffic.prepare(scenario, pool, interrupt)
    if lane_kernel(traffic).ring_bytes(traffic) > MAX_RING_BYTES // 2:
        return ScalarEvaluator(scenario, pool, interrupt), traffic.peak
    return LaneEvaluator(scenario, traffic, pool, interrupt), traffic.peak


def lane_kernel(traffic: LaneTraffic) -> Any:
    """The build of lanes.pyx for this traffic and this processor."""
    path = "avx2" if scans.HAS_AVX2 and not os.environ.get("TURBOROOM_NO_AVX2") else "portable"
    return importlib.import_module(
        f"turboroom.core.simulation.pool.lanes_{path}_{traffic.lane_bits}"
    )


class ScalarEvaluator:
    def __init__(self, scenario: Scenario, pool: Executor, interrupt: Interrupt) -> None:
        self._scenario, self._pool, self._interrupt = scenario, pool, interrupt
        self._slots = threading.Semaphore(_SCALAR_RUNS_AT_ONCE)
        self.simulation_count = 0

    def valid(self, candidates: Sequence[Buffers]) -> list[bool]:
        return [not each.missed for each in self.verdicts(candidates)]

    def total_pods(self, candidates: Sequence[Buffers]) -> list[float]:
        return [each.outcome.total_pods for each in self.verdicts(candidates)]

    def verdicts(self, candidates: Sequence[Buffers]) -> list[Verdict]:
        self.simulation_count += len(candidates)
        return list(self._pool.map(self._verdict, candidates))

    def _verdict(self, buffers: Buffers) -> Verdict:
        with self._slots:
            self._interrupt.check()
            return simulate_pods(self._scenario, buffers, self._interrupt).verdict

    def focus(self, least_active: int) -> None:
        pass


class LaneEvaluator:
    def __init__(
        self, scenario: Scenario, traffic: LaneTraffic, pool: Executor, interrupt: Interrupt
    ) -> None:
        self._scenario, self._pool, self._interrupt = scenario, pool, interrupt
        self._whole = self._excerpt = _Sweeps(traffic, pool, interrupt)
        self._least_active = 0
        self._awake_ms = {0: 0}
        self._instant_ms = scans.billed_ms(
            traffic.times_ms,
            traffic.durations_ms,
            scenario.pool.active_latency_ms,
            scenario.window_ms,
            interrupt,
        )
        self.simulation_count = 0

    def focus(self, least_active: int) -> None:
        whole, pool, interrupt = self._whole.traffic, self._pool, self._interrupt
        part = lane_traffic.excerpt(self._scenario, whole, least_active, pool, interrupt)
        self._excerpt = self._whole if part is whole else _Sweeps(part, pool, interrupt)
        self._least_active = least_active

    def valid(self, candidates: Sequence[Buffers]) -> list[bool]:
        sweeps = self._sweeps_for(candidates)
        return sweeps.map(lambda sweep, task: sweep.valid(*_columns(task)).tolist(), candidates)

    def total_pods(self, candidates: Sequence[Buffers]) -> list[float]:
        return self._measure(
            candidates, lambda buffers, _, bill: sum(costs(self._scenario, buffers, bill))
        )

    def verdicts(self, candidates: Sequence[Buffers]) -> list[Verdict]:
        return self._measure(candidates, lambda *run: verdict_of(self._scenario, *run))

    def _sweeps_for(self, candidates: Sequence[Buffers]) -> "_Sweeps":
        self.simulation_count += len(candidates)
        focused = all(buffers.active >= self._least_active for buffers in candidates)
        return self._excerpt if focused else self._whole

    def _measure(
        self, candidates: Sequence[Buffers], sum_up: Callable[[Buffers, Latencies, Bill], T]
    ) -> list[T]:
        # How long standby pods sleep does not depend on the active buffer, but needs all requests.
        new = sorted({buffers.standby for buffers in candidates} - self._awake_ms.keys())
        found = self._whole.map(lambda sweep, task: sweep.awake_ms(np.array(task)).tolist(), new)
        self._awake_ms.update(zip(new, found, strict=True))
        lanes = self._whole.lane_count

        def job(sweep: Any, task: Sequence[Buffers]) -> list[T]:
            results = []
            for first in range(0, len(task), lanes):
                group = task[first : first + lanes]
                sweep.record(*_columns(group))
                for lane, buffers in enumerate(group):
                    results.append(sum_up(buffers, *self._read_lane(sweep, lane, buffers)))
            return results

        budget = max(_RECORD_BYTES, _RECORD_BYTES_A_REQUEST * len(self._scenario.arrivals))
        return self._sweeps_for(candidates).map(job, candidates, budget)

    def _read_lane(self, sweep: Any, lane: int, buffers: Buffers) -> tuple[Latencies, Bill]:
        capacity, count = self._scenario.pool, len(self._scenario.arrivals)
        latencies: Latencies
        if capacity.dispatch is Dispatch.TIERED:
            resumed, cold, start_delay, end_delay = sweep.tiered_delays(lane)
            latencies = TierLatencies(count, capacity, resumed, cold)
        else:
            slower_ms, start_delay, end_delay = sweep.queue_delays(lane)
            latencies = ListedLatencies(
                count, capacity.active_latency_ms, slower_ms, self._interrupt
            )
        starting_ms, serving_ms = self._instant_ms
        return latencies, Bill(
            starting_ms=starting_ms + start_delay,
            serving_ms=serving_ms + end_delay - start_delay,
            suspended_ms=buffers.standby * self._scenario.window_ms
            - self._awake_ms[buffers.standby],
        )


class BeyondThePeak:
    """Lets an evaluator take buffers above its peak, which another run's peak may call for."""

    def __init__(
        self, scenario: Scenario, evaluator: Evaluator, peak: int, interrupt: Interrupt
    ) -> None:
        self._scenario, self._interrupt = scenario, interrupt
        self._evaluator, self._peak = evaluator, peak

    @property
    def simulation_count(self) -> int:
        return self._evaluator.simulation_count

    def valid(self, candidates: Sequence[Buffers]) -> list[bool]:
        peak = self._peak  # Pods beyond it change no latency.
        return self._evaluator.valid([Buffers(min(a, peak), min(s, peak)) for a, s in candidates])

    def total_pods(self, candidates: Sequence[Buffers]) -> list[float]:
        return self._measure(candidates, self._evaluator.total_pods, lambda v: v.outcome.total_pods)

    def verdicts(self, candidates: Sequence[Buffers]) -> list[Verdict]:
        return self._measure(candidates, self._evaluator.verdicts, lambda verdict: verdict)

    def focus(self, least_active: int) -> None:
        self._evaluator.focus(min(least_active, self._peak))

    def _measure(
        self,
        candidates: Sequence[Buffers],
        within_peak: Callable[[Sequence[Buffers]], list[T]],
        from_verdict: Callable[[Verdict], T],
    ) -> list[T]:
        within = [each for each in candidates if max(each) <= self._peak]
        found = dict(zip(within, within_peak(within), strict=True))
        for buffers in set(candidates) - found.keys():
            simulation = simulate_pods(self._scenario, buffers, self._interrupt)
            found[buffers] = from_verdict(simulation.verdict)
        return [found[buffers] for buffers in candidates]


class _Sweeps:
    """Spreads passes over one traffic across the pool, with as many sweeps as memory allows."""

    def __init__(self, traffic: LaneTraffic, pool: Executor, interrupt: Interrupt) -> None:
        self.traffic, self._pool, self._interrupt = traffic, pool, interrupt
        self._kernel = lane_kernel(traffic)
        self.lane_count: int = self._kernel.LANE_COUNT
        # The whole traffic and its excerpt each get half.
        self._most: int = MAX_RING_BYTES // 2 // self._kernel.ring_bytes(traffic)
        self._idle: list[Any] = []

    def map(
        self,
        job: Callable[[Any, Sequence[Any]], list[T]],
        items: Sequence[Any],
        record_bytes: int = 0,
    ) -> list[T]:
        """Jobs that record need `record_bytes`, their budget. Their sweeps are not kept."""
        most, idle = self._most, self._idle
        if record_bytes:
            each = self._kernel.RECORD_BYTES * len(self.traffic.times_ms)
            most, self._idle = min(most, record_bytes // each), []
        slots = threading.Semaphore(most)

        def run(task: Sequence[Any]) -> list[T]:
            with slots:
                self._interrupt.check()
                try:
                    sweep = idle.pop()
                except IndexError:
                    sweep = self._kernel.Sweep(self.traffic, self._interrupt)
                results = job(sweep, task)
                idle.append(sweep)
                return results

        size = self.lane_count * max(1, min(_TASK_STEPS // len(self.traffic.times_ms), 64))
        tasks = [items[first : first + size] for first in range(0, len(items), size)]
        done = self._pool.map(run, tasks) if len(tasks) > 1 else map(run, tasks)
        return [result for results in done for result in results]


def _columns(candidates: Sequence[Buffers]) -> tuple[Any, Any]:
    active, standby = zip(*candidates, strict=True)
    return np.array(active), np.array(standby)
