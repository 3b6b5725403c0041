"""What a plan is set beside: other buffers, and its own buffers under other conditions."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS
from turboroom.optimizer.domain.scenario import Buffers, Runs, Scenario
from turboroom.traffic.arrivals import MAX_REQUESTS

MORE_TRAFFIC = 1.2
SLOWER_SCALE_UP = 1.5

NO_BUFFERS = Buffers(0, 0)


class Basis(NamedTuple):
    """What the search found, from which each comparison picks its trial."""

    runs: Runs
    best: Buffers
    active_only: Buffers | None
    current: Buffers | None
    peak: int


class Alternative(NamedTuple):
    name: str
    title: str
    buffers: Callable[[Basis], Buffers | None]


class Stress(NamedTuple):
    name: str
    title: Callable[[Cluster], str]
    change: Callable[[Scenario], Scenario]
    applies_to: Callable[[Runs], bool] = lambda runs: True


def _rule_of_thumb(basis: Basis) -> Buffers:
    """Google's, at the rate of the peak's requests in one scale-up latency."""
    cluster, peak = basis.runs.first.cluster, min(basis.peak, MAX_BUFFER_PODS)
    if basis.runs.first.bounds.standby == 0:
        return Buffers(peak, 0)
    active = -(-peak * cluster.resume_range_ms[1] // cluster.scale_up_range_ms[1])
    return Buffers(active, peak - active)


def _can_grow(runs: Runs) -> bool:
    return max(len(run.arrivals) for run in runs.scenarios) * MORE_TRAFFIC <= MAX_REQUESTS


def _with_more_traffic(scenario: Scenario) -> Scenario:
    return replace(scenario, arrivals=scenario.arrivals.scaled(MORE_TRAFFIC))


def _with_other_dispatch(scenario: Scenario) -> Scenario:
    return replace(
        scenario, cluster=replace(scenario.cluster, dispatch=scenario.cluster.dispatch.other)
    )


def _with_slower_scale_up(scenario: Scenario) -> Scenario:
    least_ms, most_ms = (int(ms * SLOWER_SCALE_UP) for ms in scenario.cluster.scale_up_range_ms)
    cluster = replace(
        scenario.cluster, scale_up_latency_ms=least_ms, scale_up_spread_ms=most_ms - least_ms
    )
    return replace(scenario, cluster=cluster)


ALTERNATIVES = (
    Alternative("current", "Today", lambda basis: basis.current),
    Alternative("active_only", "Active alone", lambda basis: basis.active_only),
    Alternative("rule_of_thumb", "Rule of thumb", _rule_of_thumb),
    Alternative("no_buffer", "No buffer", lambda basis: NO_BUFFERS),
)

STRESSES = (
    Stress(
        "more_traffic",
        lambda _: f"{MORE_TRAFFIC - 1:.0%} more traffic",
        _with_more_traffic,
        _can_grow,
    ),
    Stress(
        "slower_scale_up",
        lambda _: f"scale-up {SLOWER_SCALE_UP - 1:.0%} slower",
        _with_slower_scale_up,
    ),
    Stress(
        "other_dispatch",
        lambda cluster: f"{cluster.dispatch.other.value} dispatch",
        _with_other_dispatch,
        lambda runs: runs.first.cluster.nodes is None,
    ),
)
