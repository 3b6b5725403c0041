"""Where delays are random: the fewest active pods for a standby count, from one simulation.

When pods are ordered, resumed and suspended does not depend on the active buffer. So with `a`
active pods, a request gets the pod that the request `a` places before it gets with none.
"""

import bisect
from functools import partial

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.results import Verdict, combined
from turboroom.optimizer.domain.scenario import Buffers, Runs, Scenario
from turboroom.optimizer.models.latencies import ListedLatencies
from turboroom.optimizer.models.pool.events import event_run
from turboroom.optimizer.models.steps import steps_in
from turboroom.optimizer.models.verdicts import Bill, verdict_of
from turboroom.traffic.arrivals import Milliseconds


def least_active(runs: Runs, peak: int, standby: int, interrupt: Interrupt) -> Verdict:
    """Of the fewest active pods that meet the targets beside so many standby pods."""
    columns = [Column(scenario, standby, interrupt) for scenario in runs.scenarios]
    active = sorted(column.least_active(peak) for column in columns)[runs.needed - 1]
    return combined([column.verdict(active) for column in columns], runs.needed)


class Column:
    """One run with one standby count, for any active count."""

    def __init__(self, scenario: Scenario, standby: int, interrupt: Interrupt) -> None:
        self._scenario, self._standby, self._interrupt = scenario, standby, interrupt
        run = event_run(scenario, steps_in(scenario, Buffers(0, standby)), interrupt)
        run.run()
        self._starts_ms = run.latencies_ms
        self._starts_ms += scenario.arrivals.times_ms
        *_, self._suspended_ms = run.bill_ms

    def least_active(self, peak: int) -> int:
        times_ms, least = self._scenario.arrivals.times_ms, 0
        for target in self._scenario.targets:
            due_ms, allowed = times_ms + target.max_latency_ms, target.allowed_late(len(times_ms))
            is_met = partial(self._is_met, due_ms, allowed)
            if not is_met(least):
                least = bisect.bisect_left(range(peak), True, least + 1, key=is_met)
        return least

    def verdict(self, active: int) -> Verdict:
        scenario, least_ms = self._scenario, self._scenario.pool.active_latency_ms
        times_ms, durations_ms = scenario.arrivals.times_ms, scenario.arrivals.durations_ms
        starts_ms = times_ms + least_ms
        later = starts_ms[active:]
        np.maximum(later, self._starts_ms[: len(later)], out=later)
        latencies = ListedLatencies.of(starts_ms - times_ms, least_ms, self._interrupt)
        arrived, started, ended = (
            int(np.minimum(ms, scenario.window_ms).view(np.uint64).sum())
            for ms in (times_ms, starts_ms, starts_ms + durations_ms)
        )
        bill = Bill(started - arrived, ended - started, self._suspended_ms)
        return verdict_of(scenario, Buffers(active, self._standby), latencies, bill)

    def _is_met(self, due_ms: Milliseconds, allowed_late: int, active: int) -> bool:
        self._interrupt.check()
        later = due_ms[active:]
        return int(np.count_nonzero(self._starts_ms[: len(later)] > later)) <= allowed_late
