"""A plan beside other settings, and under other conditions."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.analysis.incidents import Incidents, incidents
from turboroom.optimizer.domain.scenario import MAX_BUFFER_PODS, Buffers, Nodes, Scenario, Verdict
from turboroom.optimizer.models.nodes.simulation import NodeSimulation
from turboroom.optimizer.models.pods.simulation import Simulation
from turboroom.optimizer.models.search.runs import Runs
from turboroom.runtime.cores import usable_cores
from turboroom.runtime.durations import DAY_MS, format_ms
from turboroom.traffic.arrivals import MAX_REQUESTS

HOURS_A_MONTH = 730
MORE_TRAFFIC = 1.2
SLOWER_SCALE_UP = 1.5

# Each takes 9 bytes a request, or 30 with more traffic.
_RUNS_AT_ONCE = 2


@dataclass(frozen=True)
class Assessment:
    incidents: Incidents
    peak_node_count: int | None
    current: tuple[Verdict, Incidents] | None
    no_buffer: Verdict
    rule_of_thumb: Verdict
    other_dispatch: Verdict | None
    more_traffic: Verdict | None
    slower_scale_up: Verdict
    is_sized_for_the_start: bool

    @property
    def warnings(self) -> list[str]:
        if self.is_sized_for_the_start:
            return [
                "these buffers are mostly for the first minutes, in which the simulated cluster "
                "fills up from empty; a running one needs less, as a longer run shows"
            ]
        if not self.other_dispatch:
            return []
        rule = self.other_dispatch.dispatch.value
        aside = " (the Kubernetes scheduler does not dispatch so)" * (rule == "tiered")
        return [
            f"under {rule} dispatch these buffers miss {result.target}: {result}{aside}"
            for result in self.other_dispatch.missed
        ]


def assess(
    runs: Runs, best: Buffers, current: Buffers | None, peak: int, interrupt: Interrupt
) -> Assessment:
    scenario = runs.first
    can_grow = max(len(run.arrivals) for run in runs.scenarios) * MORE_TRAFFIC <= MAX_REQUESTS

    def in_detail(buffers: Buffers) -> tuple[Incidents, int | None]:
        if scenario.cluster.nodes:
            on_nodes = NodeSimulation(scenario, buffers, interrupt, scenario.window_ms)
            latencies_ms, node_count = on_nodes.latencies_ms, on_nodes.run.peak_node_count
        else:
            latencies_ms, node_count = Simulation(scenario, buffers, interrupt).latencies_ms, None
        return incidents(scenario, buffers, latencies_ms, interrupt), node_count

    with ThreadPoolExecutor(min(usable_cores(), _RUNS_AT_ONCE)) as pool:

        def judge(buffers: Buffers, *change: Callable[[Scenario], Scenario]) -> Future[Verdict]:
            return pool.submit(runs.judge, buffers, interrupt, *change)

        more = judge(best, _with_more_traffic) if can_grow else None
        detail = pool.submit(in_detail, best)
        today = (judge(current), pool.submit(in_detail, current)) if current else None
        by_rule = judge(rule_of_thumb(scenario, peak))
        other = None if scenario.cluster.nodes else judge(best, _with_other_dispatch)
        slower, no_buffer = judge(best, _with_slower_scale_up), judge(Buffers(0, 0))
        return Assessment(
            *detail.result(),
            current=(today[0].result(), today[1].result()[0]) if today else None,
            no_buffer=no_buffer.result(),
            rule_of_thumb=by_rule.result(),
            other_dispatch=other.result() if other else None,
            more_traffic=more.result() if more else None,
            slower_scale_up=slower.result(),
            is_sized_for_the_start=any(best) and _waits_mostly_at_the_start(scenario, interrupt),
        )


def _waits_mostly_at_the_start(scenario: Scenario, interrupt: Interrupt) -> bool:
    """With reuse and no buffer, steady traffic waits only until the first pods finish."""
    cluster, arrivals = scenario.cluster, scenario.arrivals
    if not cluster.reuses_room:
        return False
    opening_ms = np.median(arrivals.durations_ms[:1000]) + 2 * cluster.scale_up_range_ms[1]
    opening = int(np.searchsorted(arrivals.times_ms, opening_ms))
    waits = (
        NodeSimulation(scenario, Buffers(0, 0), interrupt).latencies_ms > cluster.active_latency_ms
    )
    return bool(2 * opening < len(arrivals) and 2 * waits[:opening].sum() > waits.sum())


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


def rule_of_thumb(scenario: Scenario, peak: int) -> Buffers:
    """Google's, at the rate of `peak` requests in one scale-up latency."""
    cluster, peak = scenario.cluster, min(peak, MAX_BUFFER_PODS)
    if scenario.bounds.standby == 0:
        return Buffers(peak, 0)
    active = -(-peak * cluster.resume_range_ms[1] // cluster.scale_up_range_ms[1])
    return Buffers(active, peak - active)


def assumptions(scenario: Scenario, price: float) -> list[str]:
    cluster = scenario.cluster
    ranges = ([cluster.active_latency_ms], cluster.resume_range_ms, cluster.scale_up_range_ms)
    delays = (" to ".join(map(format_ms, sorted(set(each)))) for each in ranges)
    found = [
        "A start takes {} on a running pod, {} on a suspended one and {} on a new one, and new "
        "capacity never runs out.".format(*delays),
        f"A suspended pod costs {cluster.standby_cost * 100:.3g}% of a running one, and is "
        f"suspended after {format_ms(cluster.idle_timeout_ms)} idle.",
        _about_room(cluster.nodes),
    ]
    if scenario.arrivals.longest_duration_ms == 0:
        found.append("Pods serve for no time, so the total is all overhead.")
    if price:
        window = format_ms(scenario.window_ms)
        found.append(
            f"A pod costs {price:g} an hour; a month is {HOURS_A_MONTH} hours like these {window}."
        )
    return found


def _about_room(nodes: Nodes | None) -> str:
    if not nodes:
        return (
            "Pods are of one size and are bought one at a time, and a finished pod's room is not "
            "used again. For steady churn that advises too much: try the node model."
        )
    bought = f"Nodes are bought whole, and each holds {nodes.pods_per_node:,} of the pods."
    if nodes.scale_down_delay_ms is None:
        return (
            f"{bought} A finished pod's room is not used again, which for steady churn advises "
            "too much: give a scale-down delay."
        )
    delay = format_ms(nodes.scale_down_delay_ms)
    return (
        f"{bought} A finished pod's room is used again, and an empty node stays for {delay}. "
        "The run starts with no pod running."
    )


def reuse_warnings(scenario: Scenario) -> list[str]:
    if not scenario.cluster.reuses_room or scenario.arrivals.longest_duration_ms:
        return []
    return ["pods take no time, so their room is free again at once; give --pod-duration"]


def price_warnings(scenario: Scenario, price: float) -> list[str]:
    if not price or scenario.window_ms >= DAY_MS:
        return []
    window = format_ms(scenario.window_ms)
    return [f"a month is priced from {window} of traffic; less than a day shows too little"]
