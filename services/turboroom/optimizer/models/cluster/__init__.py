"""The cluster model: the real scheduler, under the Cluster Autoscaler, GKE or Karpenter."""

import math
from concurrent.futures import Executor

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.scenario import Runs, Scenario
from turboroom.optimizer.domain.snapshots import Snapshots
from turboroom.optimizer.models.cluster.simulation import layout_in, simulate_cluster
from turboroom.optimizer.models.cluster.snapshots import Album
from turboroom.optimizer.models.interface import Model, Prepared, Simulation
from turboroom.traffic.arrivals import Arrivals, Milliseconds, fullest_stretch
from turboroom.traffic.kinds import PodKind

_NODES_A_LOOP, _LOOP_MS = 1000, 10_000


class ClusterModel(Model):
    def simulate(
        self, scenario: Scenario, sizing: Sizing, interrupt: Interrupt, step_ms: int | None = None
    ) -> Simulation:
        return simulate_cluster(scenario, sizing, interrupt, step_ms)

    def simulate_with_snapshots(
        self, scenario: Scenario, sizing: Sizing, interrupt: Interrupt, starts_ms: range
    ) -> tuple[Simulation, Snapshots]:
        album = Album(scenario, layout_in(scenario), starts_ms)
        simulation = simulate_cluster(scenario, sizing, interrupt, starts_ms.step, album.camera())
        return simulation, album.snapshots()

    def prepare(self, runs: Runs, pool: Executor, interrupt: Interrupt) -> Prepared:
        cluster = runs.first.cluster
        distinct = {id(run.arrivals): run.arrivals for run in runs.scenarios}.values()

        def most_within(length_ms: int) -> int:
            return max(_peak_room(each, cluster, length_ms, interrupt) for each in distinct)

        pulls_ms = [kind.pull_ms or 0 for kind in runs.first.arrivals.kinds]
        longest_ms = cluster.scale_up_range_ms[1] + cluster.reaction_ms
        longest_ms += max(cluster.pull_ms, *pulls_ms)
        peak = most_within(longest_ms)
        if further_loops := peak // (_NODES_A_LOOP * cluster.pods_bought_together):
            peak = most_within(longest_ms + further_loops * _LOOP_MS)
        if cluster.mix.sizes == [cluster.buffer_size] and not runs.first.arrivals.background:
            return Prepared(peak)
        counts = (fullest_stretch(each.times_ms, longest_ms, interrupt)[1] for each in distinct)
        return Prepared(peak + cluster.pods_bought_together, request_peak=max(counts))


def _peak_room(arrivals: Arrivals, cluster: Cluster, length_ms: int, interrupt: Interrupt) -> int:
    """In the buffer's pods, as if each kind had its own nodes and its peak at the same time."""
    room = 0.0
    for pods in filter(None, (arrivals, arrivals.background)):
        for number, kind in enumerate(arrivals.kinds):
            times_ms: Milliseconds = pods.times_ms
            if len(arrivals.kinds) > 1:
                times_ms = times_ms[np.asarray(pods.kind_of) == number]
            displaced, own = _displaced(kind, cluster), cluster.worth.of_pod(kind.size)
            # Where the pods that it displaces hold less room than it takes, the rest is not
            # replaced, and so is missing for as long as it runs.
            is_replaced = displaced * cluster.buffer_worth >= 0.9 * own
            its_ms = length_ms if is_replaced else length_ms + int(pods.durations_ms.max())
            room += fullest_stretch(times_ms, its_ms, interrupt)[1] * displaced
    return math.ceil(room)


def _displaced(kind: PodKind, cluster: Cluster) -> float:
    """How many of the buffer's pods hold the room of one of these, on the worst type."""
    size, buffer = kind.size or cluster.mix.commonest, cluster.placed_buffer_size
    counts = ((each.count_of(buffer), each.count_of(size)) for each in cluster.types)
    return max((of_buffer / own for of_buffer, own in counts if own), default=1)
