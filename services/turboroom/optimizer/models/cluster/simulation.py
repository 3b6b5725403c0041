"""Runs the kernels of the scheduler and the autoscaler for one pair of buffers or one policy."""

from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation.cluster.autoscaler import Autoscaler
from turboroom.core.simulation.cluster.scheduler import Scheduler
from turboroom.optimizer.domain.cluster import BufferKind, Placement, System
from turboroom.optimizer.domain.policy import Sizing, Steps
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.optimizer.models.interface import Simulation
from turboroom.optimizer.models.latencies import ListedLatencies
from turboroom.optimizer.models.steps import steps_in
from turboroom.optimizer.models.verdicts import Bill, verdict_of


def kernels_for(
    scenario: Scenario, steps: Steps, interrupt: Interrupt
) -> tuple[Scheduler, Autoscaler]:
    arrivals, cluster = scenario.arrivals, scenario.cluster
    scheduler = Scheduler(
        arrivals.times_ms,
        arrivals.durations_ms,
        arrivals.running_ms,
        pods_per_node=cluster.pods_per_node,
        packs=cluster.placement is Placement.PACK,
        can_evict=cluster.can_evict,
        active_latency_ms=cluster.active_latency_ms,
        seed=cluster.seed,
        window_ms=scenario.window_ms,
    )
    autoscaler = Autoscaler(
        scheduler,
        active=steps.first.active,
        standby=steps.first.standby,
        has_balloons=cluster.buffer_kind is BufferKind.BALLOON,
        is_karpenter=cluster.system is System.KARPENTER,
        has_frequent_loops=cluster.has_frequent_loops,
        waits_for_more_pods=cluster.system is System.CLUSTER_AUTOSCALER,
        claims_booting_first=cluster.claims_booting_first,
        resume_range_ms=cluster.resume_range_ms,
        scale_up_range_ms=cluster.scale_up_range_ms,
        idle_timeout_ms=cluster.idle_timeout_ms,
        scale_down_delay_ms=cluster.scale_down_delay_ms,
        seed=cluster.seed,
        interrupt=interrupt,
    )
    autoscaler.change_buffers(steps.later)
    return scheduler, autoscaler


def simulate_cluster(
    scenario: Scenario, sizing: Sizing, interrupt: Interrupt, step_ms: int | None = None
) -> Simulation:
    steps = steps_in(scenario, sizing)
    scheduler, autoscaler = kernels_for(scenario, steps, interrupt)
    if step_ms:
        autoscaler.keep_levels(step_ms)
    autoscaler.run()
    latencies_ms, (awake_ms, suspended_ms) = scheduler.latencies_ms, autoscaler.bill_ms
    latencies = ListedLatencies.of(latencies_ms, scenario.cluster.active_latency_ms, interrupt)
    running_ms = scenario.running_pod_ms
    bill = Bill(0, scheduler.serving_ms - running_ms, suspended_ms, awake_ms - running_ms)
    return Simulation(
        verdict_of(scenario, steps.most, latencies, bill),
        latencies_ms,
        scheduler.requests_by_tier,
        autoscaler.slot_ms() if step_ms else None,
        autoscaler.peak_node_count,
    )
