"""What a percentile over the whole window can hide: late requests, and when they came."""

from typing import NamedTuple

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.scenario import Buffers, Latency, Scenario
from turboroom.optimizer.models.latencies import ListedLatencies
from turboroom.runtime.durations import HOUR_MS
from turboroom.traffic.arrivals import Milliseconds, fullest_stretch

MAX_DRY_SPELLS = 10


class Stretch(NamedTuple):
    start_ms: int
    end_ms: int
    request_count: int
    affected_count: int
    latency: Latency


class Incidents(NamedTuple):
    late_after_ms: int
    late_count: int
    worst_hour: Stretch | None
    dry_spell_count: int
    dry_spells: list[Stretch]


def incidents(
    scenario: Scenario, buffers: Buffers, latencies_ms: Milliseconds, interrupt: Interrupt
) -> Incidents:
    times, cluster = scenario.arrivals.times_ms, scenario.cluster

    def stretch(start_ms: int, end_ms: int, affected: int) -> Stretch:
        first, end = np.searchsorted(times, [start_ms, end_ms + 1])
        within = ListedLatencies.of(latencies_ms[first:end], cluster.active_latency_ms, interrupt)
        return Stretch(int(start_ms), int(end_ms), within.count, int(affected), within.summary()[0])

    late_after_ms = min(target.max_latency_ms for target in scenario.targets)
    late = times[latencies_ms > late_after_ms]
    worst_hour = None
    if len(late):
        first, count = fullest_stretch(late, HOUR_MS, interrupt)
        worst_hour = stretch(late[first], late[first] + HOUR_MS - 1, count)

    longest_ms = cluster.resume_range_ms[1] if buffers.standby else cluster.active_latency_ms
    dry = times[latencies_ms > longest_ms]
    is_first = np.diff(dry, prepend=-cluster.scale_up_latency_ms - 1) > cluster.scale_up_latency_ms
    firsts = np.flatnonzero(is_first)
    sizes = np.diff(firsts, append=len(dry))
    largest = np.sort(np.argsort(-sizes, kind="stable")[:MAX_DRY_SPELLS])
    spells = [stretch(dry[firsts[i]], dry[firsts[i] + sizes[i] - 1], sizes[i]) for i in largest]
    return Incidents(late_after_ms, len(late), worst_hour, len(firsts), spells)
