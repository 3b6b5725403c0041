"""Runs the event-driven kernel, for a policy or for random delays."""

from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation.pool.events import EventRun
from turboroom.optimizer.domain.capacity import Dispatch
from turboroom.optimizer.domain.policy import Sizing, Steps
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.optimizer.models.interface import Simulation
from turboroom.optimizer.models.latencies import ListedLatencies
from turboroom.optimizer.models.steps import steps_in
from turboroom.optimizer.models.verdicts import Bill, verdict_of, with_running_pods


def event_run(scenario: Scenario, steps: Steps, interrupt: Interrupt) -> EventRun:
    pool = scenario.pool
    assert pool.dispatch is Dispatch.FIRST_READY
    return EventRun(
        scenario.arrivals.times_ms,
        scenario.arrivals.durations_ms,
        active=steps.first.active,
        standby=steps.first.standby,
        later_steps=steps.later,
        active_latency_ms=pool.active_latency_ms,
        resume_range_ms=pool.resume_range_ms,
        scale_up_range_ms=pool.scale_up_range_ms,
        idle_timeout_ms=pool.idle_timeout_ms,
        seed=pool.seed,
        window_ms=scenario.window_ms,
        interrupt=interrupt,
    )


def simulate_events(
    scenario: Scenario, sizing: Sizing, interrupt: Interrupt, step_ms: int | None = None
) -> Simulation:
    steps = steps_in(scenario, sizing)
    run = event_run(scenario, steps, interrupt)
    if step_ms:
        run.keep_levels(step_ms)
    run.run()
    latencies = ListedLatencies.of(run.latencies_ms, scenario.pool.active_latency_ms, interrupt)
    awake_ms, serving_ms, suspended_ms = run.bill_ms
    return Simulation(
        verdict_of(scenario, steps.most, latencies, Bill(0, serving_ms, suspended_ms, awake_ms)),
        run.latencies_ms,
        run.requests_by_tier,
        with_running_pods(run.pod_ms(), scenario, step_ms) if step_ms else None,
        peak_node_count=None,
    )
