"""What a plan is set beside: other buffers, and its own buffers under other conditions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from turboroom.optimizer.domain.cluster import Cluster, Placement
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS
from turboroom.optimizer.domain.policy import Policy, Sizing
from turboroom.optimizer.domain.scenario import Buffers, Runs, Scenario, in_whole_nodes
from turboroom.runtime.durations import MINUTE_MS, format_ms
from turboroom.traffic.arrivals import MAX_REQUESTS, Arrivals

MORE_TRAFFIC = 1.2
SLOWER_SCALE_UP = 1.5
CLOCK_SHIFT_MS = 5 * MINUTE_MS
LASTING_PODS_MS = 5 * MINUTE_MS

NO_BUFFERS = Buffers(0, 0)


class Basis(NamedTuple):
    """What the search found, from which each comparison picks its trial."""

    runs: Runs
    best: Sizing
    most: Buffers  # That it reaches.
    constant: Buffers | None  # Set: the best is a policy, and these are the best constant buffers.
    active_only: Buffers | None
    current: Sizing | None
    peak: int
    without_margin: Sizing | None
    is_for_pool: bool  # Its dispatch rule is then no assumption.


class Alternative(NamedTuple):
    name: str
    title: str
    buffers: Callable[[Basis], Sizing | None]
    only_if_cheaper: bool = False


class Stress(NamedTuple):
    name: str
    assumption: str
    title: Callable[[Cluster], str]
    change: Callable[[Scenario], Scenario]
    applies_to: Callable[[Basis], object] = lambda basis: True


def _rule_of_thumb(basis: Basis) -> Buffers:
    """Google's, at the rate of the peak's requests in one scale-up latency."""
    cluster, peak = basis.runs.first.cluster, min(basis.peak, MAX_BUFFER_PODS)
    if basis.runs.first.bounds.standby == 0:
        return Buffers(peak, 0)
    active = -(-peak * cluster.resume_range_ms[1] // cluster.scale_up_range_ms[1])
    return Buffers(active, peak - active)


def _whole_nodes(basis: Basis) -> Buffers | None:
    rounded = in_whole_nodes(basis.most, basis.runs.first.cluster)
    return None if basis.constant or rounded == basis.best else rounded


def _without_margin(basis: Basis) -> Sizing | None:
    return None if basis.without_margin == basis.best else basis.without_margin


def _can_grow(basis: Basis) -> bool:
    arrivals = [run.arrivals for run in basis.runs.scenarios]
    most = max(max(len(each), len(each.running_ms)) for each in arrivals)
    return most * MORE_TRAFFIC <= MAX_REQUESTS


def _has_scale_down_delay(basis: Basis) -> bool:
    nodes = basis.runs.first.cluster.nodes
    return bool(nodes and nodes.scale_down_delay_ms)


def _claims_suspended_first(basis: Basis) -> bool:
    rules = basis.runs.first.cluster.autoscaler
    return bool(rules and basis.most.standby and not rules.claims_booting_first)


def _has_other_dispatch(basis: Basis) -> bool:
    has_both_rules = basis.runs.first.cluster.nodes is None and not basis.is_for_pool
    return has_both_rules and isinstance(basis.best, Buffers)


def _has_periods(basis: Basis) -> bool:
    return isinstance(basis.best, Policy) and bool(basis.best.periods)


def _about_shift(when: str, _: Cluster) -> str:
    return f"all traffic {format_ms(CLOCK_SHIFT_MS)} {when}"


def _shifted(scenario: Scenario, by_ms: int) -> Scenario:
    return replace(scenario, start_time_ms=(scenario.start_time_ms or 0) + by_ms)


def with_bursts(scenario: Scenario) -> Scenario:
    """Each interval's requests come at its start."""
    arrivals, interval_ms = scenario.arrivals, scenario.counted_over_ms or 1
    times_ms = arrivals.times_ms // interval_ms * interval_ms
    at_once = Arrivals(times_ms, arrivals.durations_ms, arrivals.running_ms)
    return replace(scenario, arrivals=at_once, counted_over_ms=None)


def _with_lasting_pods(scenario: Scenario) -> Scenario:
    arrivals = scenario.arrivals
    durations_ms = np.broadcast_to(LASTING_PODS_MS, len(arrivals))
    lasting = Arrivals(arrivals.times_ms, durations_ms, arrivals.running_ms)
    return replace(scenario, arrivals=lasting)


def _with_no_scale_down_delay(scenario: Scenario) -> Scenario:
    return replace(scenario, cluster=scenario.cluster.with_nodes(scale_down_delay_ms=0))


def _other_placement(cluster: Cluster) -> Placement:
    assert cluster.autoscaler
    return cluster.autoscaler.placement.other


def _with_other_placement(scenario: Scenario) -> Scenario:
    return _with_rules(scenario, placement=_other_placement(scenario.cluster))


def _with_rules(scenario: Scenario, **changes: Any) -> Scenario:
    return replace(scenario, cluster=scenario.cluster.with_rules(**changes))


def _with_more_traffic(scenario: Scenario) -> Scenario:
    return replace(scenario, arrivals=scenario.arrivals.scaled(MORE_TRAFFIC))


def _with_other_dispatch(scenario: Scenario) -> Scenario:
    return replace(
        scenario, cluster=replace(scenario.cluster, dispatch=scenario.cluster.dispatch.other)
    )


def _with_slower_scale_up(scenario: Scenario) -> Scenario:
    return replace(scenario, cluster=scenario.cluster.with_scale_up_times(SLOWER_SCALE_UP))


ALTERNATIVES = (
    Alternative("whole_nodes", "Best, in whole nodes", _whole_nodes),
    Alternative("no_margin", "No margin", _without_margin, only_if_cheaper=True),
    Alternative("constant", "Best constant", lambda basis: basis.constant),
    Alternative("current", "Today", lambda basis: basis.current),
    Alternative("active_only", "Active alone", lambda basis: basis.active_only),
    Alternative("rule_of_thumb", "Rule of thumb", _rule_of_thumb),
    Alternative("no_buffer", "No buffer", lambda basis: NO_BUFFERS),
)

STRESSES = (
    Stress(
        "more_traffic",
        "the amount of traffic",
        lambda _: f"{MORE_TRAFFIC - 1:.0%} more traffic",
        _with_more_traffic,
        _can_grow,
    ),
    Stress(
        "slower_scale_up",
        "the scale-up time",
        lambda _: f"scale-up {SLOWER_SCALE_UP - 1:.0%} slower",
        _with_slower_scale_up,
    ),
    *(
        Stress(
            f"{when}_traffic",
            "the traffic keeping to the clock",
            partial(_about_shift, when),
            partial(_shifted, by_ms=sign * CLOCK_SHIFT_MS),
            _has_periods,
        )
        for when, sign in (("earlier", -1), ("later", 1))
    ),
    Stress(
        "other_dispatch",
        "the dispatch rule",
        lambda cluster: f"{cluster.dispatch.other.value} dispatch",
        _with_other_dispatch,
        _has_other_dispatch,
    ),
    Stress(
        "other_placement",
        "the scheduler's placement",
        lambda cluster: f"{_other_placement(cluster).value} placement",
        _with_other_placement,
        lambda basis: basis.runs.first.cluster.autoscaler,
    ),
    Stress(
        "no_scale_down_delay",
        "the scale-down delay",
        lambda _: "no scale-down delay",
        _with_no_scale_down_delay,
        _has_scale_down_delay,
    ),
    Stress(
        "booting_standby_first",
        "the order in which standby nodes are claimed",
        lambda _: "booting standby nodes claimed first",
        partial(_with_rules, claims_booting_first=True),
        _claims_suspended_first,
    ),
    Stress(
        "lasting_pods",
        "its pods taking no time",
        lambda _: f"pods that serve for {format_ms(LASTING_PODS_MS)}",
        _with_lasting_pods,
        lambda basis: basis.runs.first.frees_room_at_once,
    ),
    Stress(
        "counts_at_once",
        "there being no bursts",
        lambda _: "each interval's requests at once",
        with_bursts,
        lambda basis: basis.runs.first.may_hide_bursts,
    ),
)
