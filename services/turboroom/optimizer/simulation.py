"""Runs the kernel for one pair of buffers, and sums up the result."""

from collections.abc import Iterable

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation import Ledger, Run
from turboroom.optimizer.model import (
    REPORTED_PERCENTILES,
    Buffers,
    Dispatch,
    Latency,
    Outcome,
    Scenario,
    overhead_pods,
    rank,
)
from turboroom.traffic.arrivals import Milliseconds


class Latencies:
    """Latencies in order. Most are usually the least possible, so only the others are sorted."""

    def __init__(self, latencies_ms: Milliseconds, least_ms: int) -> None:
        self.count = len(latencies_ms)
        self.least_ms = least_ms
        self.slower_ms = latencies_ms[latencies_ms > least_ms]
        self.slower_ms.sort()
        self.instant_count = self.count - len(self.slower_ms)

    def at(self, percentiles: Iterable[float]) -> list[int]:
        places = [rank(percentile, self.count) - self.instant_count for percentile in percentiles]
        return [int(self.slower_ms[place - 1]) if place > 0 else self.least_ms for place in places]

    def summary(self) -> Latency:
        total_ms = self.instant_count * self.least_ms + int(self.slower_ms.view(np.uint64).sum())
        p50, p90, p95, p99, longest = self.at(REPORTED_PERCENTILES)
        return Latency(p50, p90, p95, p99, longest, total_ms / self.count)


class Simulation:
    def __init__(
        self,
        scenario: Scenario,
        buffers: Buffers,
        interrupt: Interrupt,
        ledger: Ledger | None = None,
    ) -> None:
        cluster = scenario.cluster
        self.run = Run(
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
        if cluster.dispatch is Dispatch.TIERED:
            self.run.tiered()
        else:
            self.run.first_ready()
        self.latencies = Latencies(self.run.latencies_ms, cluster.active_latency_ms)
        self.outcome = Outcome(
            buffers=buffers,
            request_count=self.latencies.count,
            latency=self.latencies.summary(),
            serving_pods=self.run.serving_ms / scenario.window_ms,
            overhead_pods=overhead_pods(
                scenario, buffers, self.run.starting_ms, self.run.suspended_ms
            ),
        )
