"""How buffers do on each day of a run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turboroom.optimizer.domain.plan import Day
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.runtime.durations import DAY_MS
from turboroom.traffic.arrivals import Milliseconds


class DayResults(NamedTuple):
    """Of one run, with an entry for each day."""

    request_counts: NDArray[np.int64]
    late_counts: NDArray[np.int64]
    is_met: NDArray[np.bool_]


def results_by_day(scenario: Scenario, latencies_ms: Milliseconds) -> DayResults:
    """Days count from time 0. Requests after the window go to the last."""
    times_ms = scenario.arrivals.times_ms
    later_starts = np.arange(DAY_MS, scenario.window_ms, DAY_MS)

    def by_day(times: Milliseconds) -> NDArray[np.int64]:
        return np.diff(np.searchsorted(times, later_starts), prepend=0, append=len(times))

    counts = by_day(times_ms)
    late = [by_day(times_ms[latencies_ms > each.max_latency_ms]) for each in scenario.targets]
    allowed = [
        [max(target.allowed_late(count), 0) for count in counts.tolist()]
        for target in scenario.targets
    ]
    is_met = np.asarray(np.less_equal(late, allowed).all(axis=0))
    return DayResults(counts, np.max(late, axis=0), is_met)


def days_of(runs: Sequence[DayResults]) -> list[Day]:
    counts, late, is_met = (np.array(figures) for figures in zip(*runs, strict=True))
    return [
        Day(
            day * DAY_MS,
            round(counts[:, day].mean()),
            float(late[:, day].mean()),
            int(is_met[:, day].sum()),
        )
        for day in np.flatnonzero(counts.any(axis=0)).tolist()
    ]
