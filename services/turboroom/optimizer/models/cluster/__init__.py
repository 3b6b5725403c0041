"""The autoscaler model: the real scheduler, under the Cluster Autoscaler, GKE or Karpenter."""

from concurrent.futures import Executor

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.cluster import BufferKind, Cluster, Placement, System
from turboroom.optimizer.domain.notices import Notice
from turboroom.optimizer.domain.policy import Policy, Sizing
from turboroom.optimizer.domain.scenario import Buffers, Runs, Scenario
from turboroom.optimizer.models.assumptions import about_standby
from turboroom.optimizer.models.cluster.evaluator import DrawEvaluator
from turboroom.optimizer.models.cluster.search import search_lattices
from turboroom.optimizer.models.cluster.simulation import simulate_autoscaler
from turboroom.optimizer.models.interface import Found, Model, Simulation
from turboroom.optimizer.models.work import OnProgress
from turboroom.runtime.durations import format_ms, format_range
from turboroom.traffic.arrivals import fullest_stretch

# The longest that a missing slot goes unordered: a loop or two, and Karpenter's batch.
_REACTION_MS = 30_000
_NODES_A_LOOP, _LOOP_MS = 1000, 10_000

_NAMES = {
    System.CLUSTER_AUTOSCALER: "the Cluster Autoscaler",
    System.GKE: "GKE",
    System.KARPENTER: "Karpenter",
}


class AutoscalerModel(Model[DrawEvaluator]):
    plans_with_margin = True

    def applies_to(self, cluster: Cluster) -> bool:
        return cluster.autoscaler is not None

    def simulate(
        self, scenario: Scenario, sizing: Sizing, interrupt: Interrupt, step_ms: int | None = None
    ) -> Simulation:
        return simulate_autoscaler(scenario, sizing, interrupt, step_ms)

    def evaluator(
        self, runs: Runs, pool: Executor, interrupt: Interrupt
    ) -> tuple[DrawEvaluator, int]:
        cluster = runs.first.cluster
        assert cluster.nodes
        distinct = {id(run.arrivals): run.arrivals.times_ms for run in runs.scenarios}.values()

        def most_within(length_ms: int) -> int:
            return max(fullest_stretch(times, length_ms, interrupt)[1] for times in distinct)

        longest_ms = cluster.scale_up_range_ms[1] + _REACTION_MS
        peak = most_within(longest_ms)
        if further_loops := peak // (_NODES_A_LOOP * cluster.nodes.pods_per_node):
            peak = most_within(longest_ms + further_loops * _LOOP_MS)
        return DrawEvaluator(runs, pool, interrupt), peak

    def search(
        self, evaluator: DrawEvaluator, most: Buffers, runs: Runs, on_progress: OnProgress
    ) -> Found:
        return search_lattices(evaluator, most, runs, self.strides(runs.first), on_progress)

    def strides(self, scenario: Scenario) -> Buffers:
        assert scenario.cluster.nodes
        slots = scenario.cluster.nodes.pods_per_node
        return Buffers(slots if scenario.fills_whole_nodes else 1, slots)

    def assumptions(self, scenario: Scenario) -> list[str]:
        cluster = scenario.cluster
        nodes, rules = cluster.nodes, cluster.autoscaler
        assert nodes
        assert rules
        where = "emptiest" if rules.placement is Placement.SPREAD else "fullest"
        kind = "balloon pods" if rules.buffer_kind is BufferKind.BALLOON else "a CapacityBuffer"
        found = [
            f"Nodes come from {_NAMES[rules.system]}, are ready "
            f"{format_range(cluster.scale_up_range_ms)} after their order, and never run out. Each "
            f"holds {nodes.pods_per_node:,} of these pods and no others.",
            f"The scheduler takes the {where} node, and the active buffer is {kind}. A start takes "
            f"{format_ms(cluster.active_latency_ms)}, after any wait for a slot.",
            f"The scale-down delay is {format_ms(nodes.scale_down_delay_ms or 0)}, and pods "
            f"{'can' if rules.can_evict else 'cannot'} be evicted to empty a node.",
            f"The run starts with {len(scenario.arrivals.running_ms):,} pods running.",
        ]
        if cluster.has_standby_tier and scenario.bounds.standby:
            resume = f"It takes {format_range(cluster.resume_range_ms)} to resume."
            found.append(f"{about_standby(cluster)} {resume}")
        return found

    def reaction_ms(self) -> int:
        return _REACTION_MS

    def notices(self, cluster: Cluster, sizing: Sizing) -> list[Notice]:
        rules = cluster.autoscaler
        assert rules
        is_recorded = rules.system is System.CLUSTER_AUTOSCALER
        parts = {
            _NAMES[rules.system]: not is_recorded,
            "CapacityBuffer": rules.buffer_kind is BufferKind.CAPACITY_BUFFER,
            "evictable pods": rules.can_evict,
            "frequent loops": rules.has_frequent_loops and is_recorded,
            "buffers that change": isinstance(sizing, Policy),
        }
        if not (untried := [name for name, is_used in parts.items() if is_used]):
            return []
        message = (
            f"the model's rules for {' and '.join(untried)} have never been compared with the real "
            "thing; they come from source code and documentation"
        )
        return [Notice("NEVER_COMPARED", message, is_about_verdict=True)]
