"""Runs the kernels of the scheduler and the autoscaler for one pair of buffers or one policy."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation.cluster.autoscaler import Autoscaler, Watcher
from turboroom.core.simulation.cluster.cluster_autoscaler import ClusterAutoscaler
from turboroom.core.simulation.cluster.gke import Gke
from turboroom.core.simulation.cluster.karpenter import Karpenter
from turboroom.core.simulation.cluster.scheduler import Scheduler, Stream
from turboroom.optimizer.domain.cluster import Consolidation, Placement, System
from turboroom.optimizer.domain.policy import Sizing, Steps
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.optimizer.models.cluster.layout import Layout, layout_of
from turboroom.optimizer.models.interface import Simulation
from turboroom.optimizer.models.latencies import ListedLatencies
from turboroom.optimizer.models.steps import steps_in
from turboroom.optimizer.models.verdicts import strain_of, verdict_at_cost
from turboroom.runtime.errors import over_limit

if TYPE_CHECKING:
    from turboroom.core.simulation.cluster.autoscaler import Settings


def layout_in(scenario: Scenario) -> Layout:
    return layout_of(replace(scenario.cluster, seed=0), scenario.arrivals.kinds)


def kernels_for(
    scenario: Scenario, layout: Layout, steps: Steps, interrupt: Interrupt
) -> tuple[Scheduler, Autoscaler]:
    requests, cluster = scenario.arrivals, scenario.cluster
    others, running = requests.background or requests.only(slice(0)), requests.running
    scheduler = Scheduler(
        Stream(requests.times_ms, requests.durations_ms, requests.kind_of),
        Stream(others.times_ms, others.durations_ms, others.kind_of),
        Stream(np.zeros(len(running), np.int64), running.left_ms, running.kind_of),
        kinds=layout.kinds,
        types=layout.types,
        packs=cluster.placement is Placement.PACK,
        is_pre_pulled=cluster.is_pre_pulled,
        seed=cluster.seed,
        window_ms=scenario.window_ms,
        interrupt=interrupt,
    )
    node_count = running.spare_node_count if len(layout.types) == 1 else 0
    if node_count:
        node_count += math.ceil(steps.first.active / cluster.pods_bought_together)
    settings: Settings = {
        "steps": steps.rows,
        "has_balloons": cluster.has_balloons,
        "limit": layout.limit,
        "scale_up_range_ms": cluster.scale_up_range_ms,
        "scale_down_delay_ms": cluster.scale_down_delay_ms,
        "start_node_count": node_count,
        "seed": cluster.seed,
    }
    if cluster.system is System.KARPENTER:
        when_empty = cluster.consolidation is Consolidation.WHEN_EMPTY
        return scheduler, Karpenter(scheduler, only_when_empty=when_empty, **settings)
    has_loops = cluster.has_frequent_loops
    if cluster.system is System.CLUSTER_AUTOSCALER:
        return scheduler, ClusterAutoscaler(scheduler, has_frequent_loops=has_loops, **settings)
    return scheduler, Gke(
        scheduler,
        standby_type=layout.standby_type,
        claims_booting_first=cluster.claims_booting_first,
        resume_range_ms=cluster.resume_range_ms,
        idle_timeout_ms=cluster.idle_timeout_ms,
        has_frequent_loops=has_loops,
        **settings,
    )


def simulate_cluster(
    scenario: Scenario,
    sizing: Sizing,
    interrupt: Interrupt,
    step_ms: int | None = None,
    watcher: Watcher | None = None,
) -> Simulation:
    steps, layout, cluster = steps_in(scenario, sizing), layout_in(scenario), scenario.cluster
    scheduler, autoscaler = kernels_for(scenario, layout, steps, interrupt)
    if step_ms:
        autoscaler.keep_levels(step_ms)
    try:
        autoscaler.run(watcher)
    except OverflowError as error:
        raise over_limit("cluster.nodes", f"this takes more than {error.args[0]:,} nodes") from None

    def mean(weights: Iterable[float], times_ms: Iterable[float]) -> float:
        return (
            math.fsum(w * ms for w, ms in zip(weights, times_ms, strict=True)) / scenario.window_ms
        )

    both_ms = zip(autoscaler.awake_ms, autoscaler.suspended_ms, strict=True)
    paid_ms = [awake + cluster.standby_cost * suspended for awake, suspended in both_ms]
    total = mean((each.worth for each in layout.types), paid_ms)
    serving = min(mean((each.worth for each in layout.kinds), scheduler.serving_ms), total)
    latencies_ms = scheduler.latencies_ms
    latencies = ListedLatencies.of(latencies_ms, cluster.active_latency_ms, interrupt)
    verdict = verdict_at_cost(scenario, steps.most, latencies, serving, total - serving)
    outcome = verdict.outcome._replace(
        total_cpus=mean((each.cpus for each in layout.types), paid_ms),
        total_gpus=mean((each.gpu_count for each in layout.types), paid_ms),
        eviction_count=scheduler.eviction_count,
        node_start_count=autoscaler.order_count,
    )
    return Simulation(
        verdict._replace(outcome=outcome, strain=strain_of(scenario, latencies)),
        latencies_ms,
        scheduler.requests_by_tier,
        autoscaler.pod_ms() if step_ms else None,
        autoscaler.peak_node_count,
        autoscaler.registered_ms / scenario.window_ms,
        autoscaler.empty_ms() if step_ms else None,
    )
