"""A plan beside other settings, and under other conditions."""

import contextvars
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.incidents import Incidents, incidents
from turboroom.optimizer.model import MAX_BUFFER_PODS, Buffers, Scenario, Verdict
from turboroom.optimizer.simulation import Simulation, without_buffers
from turboroom.runtime.cores import usable_cores
from turboroom.runtime.durations import DAY_MS, format_ms
from turboroom.traffic.arrivals import MAX_REQUESTS

HOURS_A_MONTH = 730
MORE_TRAFFIC = 1.2
SLOWER_SCALE_UP = 1.5

# Each takes 9 bytes a request, or 30 with more traffic.
_RUNS_AT_ONCE = 2

T = TypeVar("T")


@dataclass(frozen=True)
class Assessment:
    incidents: Incidents
    current: tuple[Verdict, Incidents] | None
    no_buffer: Verdict
    rule_of_thumb: Verdict
    other_dispatch: Verdict
    more_traffic: Verdict | None
    slower_scale_up: Verdict

    @property
    def warnings(self) -> list[str]:
        rule = self.other_dispatch.dispatch.value
        aside = " (the Kubernetes scheduler does not dispatch so)" * (rule == "tiered")
        return [
            f"under {rule} dispatch these buffers miss {result.target}: {result}{aside}"
            for result in self.other_dispatch.missed
        ]


def assess(
    scenario: Scenario, best: Buffers, current: Buffers | None, peak: int, interrupt: Interrupt
) -> Assessment:
    cluster, arrivals = scenario.cluster, scenario.arrivals

    def verdict(case: Scenario, buffers: Buffers = best) -> Verdict:
        return Simulation(case, buffers, interrupt).verdict

    def in_detail(buffers: Buffers) -> tuple[Verdict, Incidents]:
        simulation = Simulation(scenario, buffers, interrupt)
        return simulation.verdict, incidents(scenario, buffers, simulation.latencies_ms, interrupt)

    def with_more_traffic() -> Verdict | None:
        if len(arrivals) * MORE_TRAFFIC > MAX_REQUESTS:
            return None
        return verdict(replace(scenario, arrivals=arrivals.scaled(MORE_TRAFFIC)))

    other_rule = replace(cluster, dispatch=cluster.dispatch.other)
    slower = replace(
        cluster, scale_up_latency_ms=int(cluster.scale_up_latency_ms * SLOWER_SCALE_UP)
    )
    with ThreadPoolExecutor(min(usable_cores(), _RUNS_AT_ONCE)) as pool:

        def start(job: Callable[[], T]) -> Future[T]:
            return pool.submit(contextvars.copy_context().run, job)

        more = start(with_more_traffic)
        detail = start(lambda: in_detail(best))
        today = start(lambda: in_detail(current) if current else None)
        by_rule = start(lambda: verdict(scenario, rule_of_thumb(scenario, peak)))
        other = start(lambda: verdict(replace(scenario, cluster=other_rule)))
        slowed = start(lambda: verdict(replace(scenario, cluster=slower)))
        return Assessment(
            no_buffer=without_buffers(scenario, interrupt),
            incidents=detail.result()[1],
            current=today.result(),
            rule_of_thumb=by_rule.result(),
            other_dispatch=other.result(),
            more_traffic=more.result(),
            slower_scale_up=slowed.result(),
        )


def rule_of_thumb(scenario: Scenario, peak: int) -> Buffers:
    """Google's, at the rate of `peak` requests in one scale-up latency."""
    cluster, peak = scenario.cluster, min(peak, MAX_BUFFER_PODS)
    if scenario.bounds.standby == 0:
        return Buffers(peak, 0)
    active = -(-peak * cluster.resume_latency_ms // cluster.scale_up_latency_ms)
    return Buffers(active, peak - active)


def assumptions(scenario: Scenario, price: float) -> list[str]:
    cluster = scenario.cluster
    delays = (cluster.active_latency_ms, cluster.resume_latency_ms, cluster.scale_up_latency_ms)
    found = [
        "A start takes {} on a running pod, {} on a suspended one and {} on a new one, and new "
        "capacity never runs out.".format(*map(format_ms, delays)),
        f"A suspended pod costs {cluster.standby_cost * 100:.3g}% of a running one, and is "
        f"suspended after {format_ms(cluster.idle_timeout_ms)} idle.",
        "Pods are of one size and are bought one at a time, and a finished pod's room is not used "
        "again. For steady churn on shared nodes that advises too much.",
    ]
    if scenario.arrivals.longest_duration_ms == 0:
        found.append("Pods serve for no time, so the total is all overhead.")
    if price:
        window = format_ms(scenario.window_ms)
        found.append(
            f"A pod costs {price:g} an hour; a month is {HOURS_A_MONTH} hours like these {window}."
        )
    return found


def price_warnings(scenario: Scenario, price: float) -> list[str]:
    if not price or scenario.window_ms >= DAY_MS:
        return []
    window = format_ms(scenario.window_ms)
    return [f"a month is priced from {window} of traffic; less than a day shows too little"]
