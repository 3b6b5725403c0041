"""One simulation in detail: the distribution, the tiers, the cost by state and the timeline."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.results import Latency, Outcome, PodStates, TargetResult
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.optimizer.domain.snapshots import Snapshots
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.latencies import ListedLatencies
from turboroom.runtime.durations import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS

MAX_BINS = 64

# The levels cover the whole window, also for a timeline of a part.
_MAX_LEVEL_ROWS = 100_000

_ROUND_STEPS_MS = [
    *(1, 2, 5, 10, 20, 50, 100, 200, 500),
    *(count * unit for unit in (SECOND_MS, MINUTE_MS) for count in (1, 2, 5, 10, 15, 20, 30)),
    *(count * HOUR_MS for count in (1, 2, 3, 4, 6, 12)),
]


class Tiers(NamedTuple):
    active: int
    warm: int
    resumed: int
    cold: int
    freed: int = 0


class LatencyBin(NamedTuple):
    from_ms: int
    to_ms: int
    request_count: int


class TimelinePoint(NamedTuple):
    start_ms: int
    arrival_count: int
    latency: Latency | None
    pods: PodStates


@dataclass(frozen=True)
class Course:
    outcome: Outcome
    distribution: list[LatencyBin]
    tiers: Tiers
    cost_by_state: PodStates
    step_ms: int
    timeline: list[TimelinePoint]
    peak_node_count: int | None
    snapshots: Snapshots | None
    targets: tuple[TargetResult, ...]


def course_of(
    model: Model,
    scenario: Scenario,
    sizing: Sizing,
    max_points: int,
    interrupt: Interrupt,
    part_ms: tuple[int, int] | None = None,
    has_snapshots: bool = False,
) -> Course:
    step_ms, shown = _steps(scenario.window_ms, max_points, part_ms)
    edges = [min(row * step_ms, scenario.window_ms) for row in range(shown.start, shown.stop + 1)]
    if has_snapshots:
        starts_ms = range(edges[0], edges[-1], step_ms)
        simulation, snapshots = model.simulate_with_snapshots(
            scenario, sizing, interrupt, starts_ms
        )
    else:
        simulation, snapshots = model.simulate(scenario, sizing, interrupt, step_ms), None
    pod_ms = simulation.pod_ms
    assert pod_ms is not None
    average = PodStates(*(pod_ms.sum(axis=0) / scenario.window_ms).tolist())

    firsts = np.searchsorted(scenario.arrivals.times_ms, edges).tolist()
    pods = (pod_ms[shown] / np.diff(edges)[:, None]).tolist()
    latencies_ms, least_ms = simulation.latencies_ms, scenario.capacity.active_latency_ms
    timeline = []
    for start_ms, (first, end), states in zip(edges, pairwise(firsts), pods, strict=False):
        interrupt.check()
        latencies = ListedLatencies.of(latencies_ms[first:end], least_ms, interrupt)
        latency = latencies.summary()[0] if latencies.count else None
        timeline.append(TimelinePoint(start_ms, latencies.count, latency, PodStates(*states)))

    return Course(
        outcome=simulation.verdict.outcome,
        distribution=_distribution(ListedLatencies.of(latencies_ms, least_ms, interrupt)),
        tiers=Tiers(*simulation.requests_by_tier),
        cost_by_state=average._replace(
            suspended=average.suspended * scenario.capacity.standby_cost
        ),
        step_ms=step_ms,
        timeline=timeline,
        peak_node_count=simulation.peak_node_count,
        snapshots=snapshots,
        targets=simulation.verdict.results,
    )


def _steps(window_ms: int, max_points: int, part_ms: tuple[int, int] | None) -> tuple[int, slice]:
    """The length of a step, and those that the timeline shows."""
    start, end = (part_ms[0], min(part_ms[1], window_ms)) if part_ms else (0, 0)
    if start >= end:
        start, end = 0, window_ms
    step = max(-(-(end - start) // max_points), window_ms // _MAX_LEVEL_ROWS)
    while True:
        step = min(_round_step(step), window_ms)
        shown = slice(start // step, -(-end // step))
        if shown.stop - shown.start <= max_points:
            return step, shown
        step += 1


def _round_step(least_ms: int) -> int:
    whole_days = -(-least_ms // DAY_MS) * DAY_MS
    return next((step for step in _ROUND_STEPS_MS if step >= least_ms), whole_days)


def _distribution(latencies: ListedLatencies) -> list[LatencyBin]:
    """Exact values while there are few; else the instant starts, then bins of equal width."""
    latencies.sort()
    least, slower = latencies.least_ms, latencies.slower_ms
    bins = [LatencyBin(least, least, latencies.instant_count)] if latencies.instant_count else []

    exact: list[LatencyBin] = []
    first = 0
    while first < len(slower) and len(exact) < MAX_BINS - 1:
        value = int(slower[first])
        end = int(np.searchsorted(slower, value, side="right"))
        exact.append(LatencyBin(value, value, end - first))
        first = end
    if first == len(slower):
        return bins + exact

    width = _round_step(-(-(int(slower[-1]) - least) // (MAX_BINS - 1)))
    edges = list(range(least, int(slower[-1]) + width, width))
    counts = np.diff(np.searchsorted(slower, edges, side="right")).tolist()
    spans = zip(pairwise(edges), counts, strict=True)
    return bins + [LatencyBin(low + 1, high, count) for (low, high), count in spans]
