"""The cluster model: the real scheduler, under the Cluster Autoscaler, GKE or Karpenter."""

from concurrent.futures import Executor

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.scenario import Runs, Scenario
from turboroom.optimizer.models.cluster.simulation import simulate_cluster
from turboroom.optimizer.models.interface import Model, Prepared, Simulation
from turboroom.traffic.arrivals import fullest_stretch

_NODES_A_LOOP, _LOOP_MS = 1000, 10_000


class ClusterModel(Model):
    def simulate(
        self, scenario: Scenario, sizing: Sizing, interrupt: Interrupt, step_ms: int | None = None
    ) -> Simulation:
        return simulate_cluster(scenario, sizing, interrupt, step_ms)

    def prepare(self, runs: Runs, pool: Executor, interrupt: Interrupt) -> Prepared:
        cluster = runs.first.cluster
        distinct = {id(run.arrivals): run.arrivals.times_ms for run in runs.scenarios}.values()

        def most_within(length_ms: int) -> int:
            return max(fullest_stretch(times, length_ms, interrupt)[1] for times in distinct)

        longest_ms = cluster.scale_up_range_ms[1] + cluster.reaction_ms
        peak = most_within(longest_ms)
        if further_loops := peak // (_NODES_A_LOOP * cluster.pods_per_node):
            peak = most_within(longest_ms + further_loops * _LOOP_MS)
        return Prepared(peak)
