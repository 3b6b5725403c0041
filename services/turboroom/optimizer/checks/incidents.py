"""What a percentile over the whole window can hide: late requests, and when they came."""

import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.plan import Incidents, Stretch
from turboroom.optimizer.domain.scenario import Buffers, Scenario
from turboroom.optimizer.models.latencies import ListedLatencies
from turboroom.runtime.durations import HOUR_MS
from turboroom.traffic.arrivals import Milliseconds, fullest_stretch

MAX_DRY_SPELLS = 10


def find_incidents(
    scenario: Scenario, buffers: Buffers, latencies_ms: Milliseconds, interrupt: Interrupt
) -> Incidents:
    times, capacity = scenario.arrivals.times_ms, scenario.capacity

    def stretch(start_ms: int, end_ms: int, affected: int) -> Stretch:
        first, end = np.searchsorted(times, [start_ms, end_ms + 1])
        within = ListedLatencies.of(latencies_ms[first:end], capacity.active_latency_ms, interrupt)
        return Stretch(int(start_ms), int(end_ms), within.count, int(affected), within.summary()[0])

    late_after_ms = min(target.max_latency_ms for target in scenario.targets)
    late = times[latencies_ms > late_after_ms]
    worst_hour = None
    if len(late):
        first, count = fullest_stretch(late, HOUR_MS, interrupt)
        worst_hour = stretch(late[first], late[first] + HOUR_MS - 1, count)

    longest_ms = capacity.resume_range_ms[1] if buffers.standby else capacity.active_latency_ms
    if buffers.standby and capacity.reuses_room:  # There a start comes on top of a resume.
        longest_ms += capacity.active_latency_ms
    dry = times[latencies_ms > longest_ms]
    firsts = spell_starts(dry, capacity)
    sizes = np.diff(firsts, append=len(dry))
    largest = np.sort(np.argsort(-sizes, kind="stable")[:MAX_DRY_SPELLS])
    spells = [stretch(dry[firsts[i]], dry[firsts[i] + sizes[i] - 1], sizes[i]) for i in largest]
    return Incidents(late_after_ms, len(late), worst_hour, len(firsts), spells)


def spell_starts(times_ms: Milliseconds, capacity: Capacity) -> NDArray[np.intp]:
    """A spell ends when none of these requests has come for a scale-up latency."""
    gap_ms = capacity.scale_up_latency_ms
    return np.flatnonzero(np.diff(times_ms, prepend=-gap_ms - 1) > gap_ms)
