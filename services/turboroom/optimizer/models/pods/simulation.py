"""Runs the scalar kernel for one pair of buffers, and sums up a run."""

from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation.pods import Ledger, Run
from turboroom.core.simulation.scans import billed_ms
from turboroom.optimizer.domain.scenario import (
    Bill,
    Buffers,
    Dispatch,
    Outcome,
    Scenario,
    TargetResult,
    Verdict,
    costs,
)
from turboroom.optimizer.models.latencies import Latencies, ListedLatencies, TierLatencies


class Simulation:
    def __init__(
        self,
        scenario: Scenario,
        buffers: Buffers,
        interrupt: Interrupt,
        ledger: Ledger | None = None,
    ) -> None:
        cluster = scenario.cluster
        run = self.run = Run(
            scenario.arrivals.times_ms,
            scenario.arrivals.durations_ms,
            active=buffers.active,
            standby=buffers.standby,
            active_latency_ms=cluster.active_latency_ms,
            resume_latency_ms=cluster.resume_latency_ms,
            scale_up_latency_ms=cluster.scale_up_latency_ms,
            idle_timeout_ms=cluster.idle_timeout_ms,
            window_ms=scenario.window_ms,
            interrupt=interrupt,
            ledger=ledger,
        )
        latencies: Latencies
        if cluster.dispatch is Dispatch.TIERED:
            run.tiered()
            latencies = TierLatencies(len(scenario.arrivals), cluster, *run.requests_by_tier[2:])
        else:
            run.first_ready()
            latencies = ListedLatencies.of(run.latencies_ms, cluster.active_latency_ms, interrupt)
        self.latencies_ms = run.latencies_ms
        bill = Bill(run.starting_ms, run.serving_ms, run.suspended_ms)
        self.verdict = verdict(scenario, buffers, latencies, bill)


def without_buffers(scenario: Scenario, interrupt: Interrupt) -> Verdict:
    """Under either rule, every request then waits for a scale-up."""
    arrivals, cluster, count = scenario.arrivals, scenario.cluster, len(scenario.arrivals)
    starting_ms, serving_ms = billed_ms(
        arrivals.times_ms,
        arrivals.durations_ms,
        cluster.scale_up_latency_ms,
        scenario.window_ms,
        interrupt,
    )
    latencies = TierLatencies(count, cluster, resumed=0, cold=count)
    return verdict(
        scenario, Buffers(0, 0), latencies, Bill(starting_ms, serving_ms, suspended_ms=0)
    )


def verdict(scenario: Scenario, buffers: Buffers, latencies: Latencies, bill: Bill) -> Verdict:
    latency, at_targets = latencies.summary([target.percentile for target in scenario.targets])
    return Verdict(
        Outcome(buffers, latencies.count, latency, *costs(scenario, buffers, bill)),
        scenario.cluster.dispatch,
        tuple(map(TargetResult, scenario.targets, at_targets)),
    )
