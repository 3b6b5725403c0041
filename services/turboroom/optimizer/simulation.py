"""Runs the scalar kernel for one pair of buffers, and sums up a run."""

from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation import Ledger, Run
from turboroom.optimizer.latencies import Latencies, ListedLatencies, TierLatencies
from turboroom.optimizer.model import (
    Bill,
    Buffers,
    Dispatch,
    Outcome,
    Scenario,
    TargetResult,
    Verdict,
    costs,
)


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
            latencies = ListedLatencies.of(run.latencies_ms, cluster.active_latency_ms)
        bill = Bill(run.starting_ms, run.serving_ms, run.suspended_ms)
        self.verdict = verdict(scenario, buffers, latencies, bill)


def verdict(scenario: Scenario, buffers: Buffers, latencies: Latencies, bill: Bill) -> Verdict:
    latency, at_targets = latencies.summary([target.percentile for target in scenario.targets])
    return Verdict(
        Outcome(buffers, latencies.count, latency, *costs(scenario, buffers, bill)),
        scenario.cluster.dispatch,
        tuple(map(TargetResult, scenario.targets, at_targets)),
    )
