"""Runs the scalar kernel for one pair of buffers."""

from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation.pool.pods import Run
from turboroom.core.simulation.pool.scans import billed_ms
from turboroom.optimizer.domain.capacity import Dispatch
from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.domain.scenario import Buffers, Scenario
from turboroom.optimizer.models.interface import Simulation
from turboroom.optimizer.models.latencies import Latencies, ListedLatencies, TierLatencies
from turboroom.optimizer.models.verdicts import Bill, verdict_of, with_running_pods


def simulate_pods(
    scenario: Scenario, buffers: Buffers, interrupt: Interrupt, step_ms: int | None = None
) -> Simulation:
    pool = scenario.pool
    run = Run(
        scenario.arrivals.times_ms,
        scenario.arrivals.durations_ms,
        active=buffers.active,
        standby=buffers.standby,
        active_latency_ms=pool.active_latency_ms,
        resume_latency_ms=pool.resume_latency_ms,
        scale_up_latency_ms=pool.scale_up_latency_ms,
        idle_timeout_ms=pool.idle_timeout_ms,
        window_ms=scenario.window_ms,
        interrupt=interrupt,
    )
    if step_ms:
        run.keep_levels(step_ms)
    latencies: Latencies
    if pool.dispatch is Dispatch.TIERED:
        run.tiered()
        latencies = TierLatencies(len(scenario.arrivals), pool, *run.requests_by_tier[2:])
    else:
        run.first_ready()
        latencies = ListedLatencies.of(run.latencies_ms, pool.active_latency_ms, interrupt)
    bill = Bill(run.starting_ms, run.serving_ms, run.suspended_ms)
    return Simulation(
        verdict_of(scenario, buffers, latencies, bill),
        run.latencies_ms,
        run.requests_by_tier,
        with_running_pods(run.pod_ms(), scenario, step_ms) if step_ms else None,
        peak_node_count=None,
    )


def without_buffers(scenario: Scenario, interrupt: Interrupt) -> Verdict:
    """Under either rule, every request then waits for a scale-up."""
    arrivals, pool, count = scenario.arrivals, scenario.pool, len(scenario.arrivals)
    starting_ms, serving_ms = billed_ms(
        arrivals.times_ms,
        arrivals.durations_ms,
        pool.scale_up_latency_ms,
        scenario.window_ms,
        interrupt,
    )
    latencies = TierLatencies(count, pool, resumed=0, cold=count)
    return verdict_of(
        scenario, Buffers(0, 0), latencies, Bill(starting_ms, serving_ms, suspended_ms=0)
    )
