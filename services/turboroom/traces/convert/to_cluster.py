"""Adds to the traffic what the lives of pods and nodes show of the cluster."""

from collections.abc import Sequence

import numpy as np

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.kube.lives import NodeLife
from turboroom.kube.sizes import total
from turboroom.notices import catalogue, listed
from turboroom.runtime.errors import shorten
from turboroom.traces.census.codes import Places
from turboroom.traces.census.nodes import NO_NODE
from turboroom.traces.census.pools import NO_POOL, apart
from turboroom.traces.convert.background import background_in, list_background
from turboroom.traces.convert.node_pool import node_pool
from turboroom.traces.convert.outcomes import Outcomes
from turboroom.traces.convert.pod_kinds import kinds_of_pods
from turboroom.traces.convert.to_history import Part
from turboroom.traces.convert.to_notices import about_pods
from turboroom.traces.inference.reading_plan import ReadingPlan
from turboroom.traces.measure import measure, tenancy, unmeasured
from turboroom.traces.measure.autoscaler import autoscaler_of
from turboroom.traces.measure.buffers import Balloons
from turboroom.traces.measure.pool import Pool, Tenancies
from turboroom.traces.measure.starts import starts_in
from turboroom.traffic.kinds import Kinds
from turboroom.traffic.sizes import writable

# The work of measuring, in pods: so many times the history's and so many more, and each part's own.
_PASSES, _SPARE_PODS, _PODS_FOR_A_PART = 5, 3_000_000, 10_000
_STEPS_FOR_A_POD = 10  # Those of a buffer take far less work.
_MOST_CHANGES, _MOST_CHANGES_OF_WORKLOADS = 10_000, 200_000
_MOST_BUFFER = 10**6
_POOLS_NAMED = 4


class ClusterFacts:
    """For the whole, and then for its parts from the largest on, since the work is bounded."""

    def __init__(
        self, whole: Part, part_count: int, outcomes: Outcomes, plan: ReadingPlan, stop: Interrupt
    ) -> None:
        assert outcomes.census
        self._whole, self._outcomes, self._interrupt = whole, outcomes, stop
        self._census = census = outcomes.census
        since, until, first, last = (
            None if ns is None else int(ns) / 1e9 + outcomes.shift
            for ns in (plan.since_ns, plan.until_ns, *_ends_of(whole))
        )
        self._span = first or 0, last or 0
        self._tenancies = Tenancies(census, since, until)
        self._balloons = Balloons(census.pods, outcomes.pods_of(whole.rows))
        # Workloads are each planned as if on nodes of their own.
        self._has_background = bool(plan.layout.end) and not plan.group
        self._most_changes = min(_MOST_CHANGES_OF_WORKLOADS // part_count, _MOST_CHANGES)
        # Workloads that share nodes each go through all their pods.
        self._budget = _PASSES * len(census.pods) + _SPARE_PODS
        self._step_budget = _STEPS_FOR_A_POD * self._budget

    def add_to(self, part: Part) -> tuple[Kinds, Places]:
        """Returns the kinds that the history shows, with that of each of the part's places."""
        census, found = self._census, part.traffic.history
        requests = self._outcomes.pods_of(part.rows)
        own = np.append(requests, self._outcomes.pods_of(part.running))
        part.notices.extend(about_pods(part.rows, self._outcomes))
        is_split = self._note_pools(part, requests)

        pool, background, pull_shares = self._pool_of(found, own), own[:0], {}
        if pool:
            if self._has_background and not is_split and not census.history.lacks_ends:
                background = background_in(pool, own, self._span)
            starts = starts_in(pool)
            sizes = [size for size, _ in census.pods.sizes.counts(np.append(own, background))]
            found.measured.CopyFrom(measure(pool, starts, sizes, is_split, self._interrupt))
            self._add_nodes(found, pool, requests, background)
            pull_shares = starts.pull_shares
            if not is_split and (message := node_pool(pool, requests, part.notices)).ListFields():
                found.pool.CopyFrom(message)
            if not any(pool.may_be_ordered):
                part.notices.append(catalogue.NODES_NOT_ALLOWED())
        kinds, numbers = kinds_of_pods(census, own, background, pull_shares, part.notices)
        if len(background):
            of_others = numbers[len(own) :]
            list_background(found.background, census, background, of_others, self._span[0])
            part.notices.append(catalogue.BACKGROUND_PODS(pod_count=len(background)))

        nodes, firsts = np.unique(census.nodes.of_pod[own], return_index=True)
        records = [
            each for node in nodes if node != NO_NODE if (each := census.nodes.records[node])
        ]
        found.measured.autoscaler.CopyFrom(autoscaler_of(records))
        neighbours = np.append(
            own[firsts], pool.firsts.pod if pool and len(background) else own[:0]
        )
        self._add_buffer(part, neighbours, records, has_sizes=any(kind.size for kind in kinds))
        return kinds, numbers

    def _note_pools(self, part: Part, requests: Places) -> bool:
        """Returns whether there are several."""
        census = self._census
        pools = np.unique(apart(census.pools, census.nodes, census.pods, requests))
        if len(pools) > 1 and len(census.clusters.counts(requests)) == 1:
            names = sorted(shorten(census.pools.names[each]) for each in pools)
            part.notices.append(catalogue.SEVERAL_POOLS(pools=listed(names, _POOLS_NAMED)))
        return len(pools) > 1

    def _pool_of(self, found: pb.History, own: Places) -> Pool | None:
        """If there is none, the measurements say why."""
        census, why = self._census, "only the largest workloads are measured"
        if (census.nodes.of_pod[own] == NO_NODE).all():
            why = "it does not show on which nodes the pods ran"
        elif self._budget >= 0:
            pools = census.pools.of_pod[own[census.nodes.of_pod[own] != NO_NODE]]
            nodes = np.flatnonzero(np.isin(census.pools.of_node, pools[pools != NO_POOL]))
            self._budget -= self._tenancies.pod_count_on(nodes) + _PODS_FOR_A_PART
            if self._budget >= 0:
                return self._tenancies.pool_of(own, nodes)
        found.measured.CopyFrom(unmeasured(why))
        return None

    def _add_nodes(
        self, found: pb.History, pool: Pool, requests: Places, background: Places
    ) -> None:
        history, last = self._census.history, float(self._census.pods.asked[requests].max())
        span = self._span[0], last
        if history.lacks_ends:
            return
        found.other_pods_share = tenancy.others_share(pool, span, background)
        if history.lacks_deleted_pods:
            return
        found.node_count_at_start = tenancy.node_count_at(pool, span[0])
        if not history.gaps and (count := tenancy.mean_node_count(pool, span)):
            found.mean_node_count = count

    def _add_buffer(
        self, part: Part, neighbours: Places, records: Sequence[NodeLife], has_sizes: bool
    ) -> None:
        if self._step_budget < 0:
            return
        balloons, found = self._balloons, part.traffic.history
        owners = balloons.owners_around(self._census.pods.at(neighbours))
        self._step_budget -= balloons.step_count(owners)
        most = _MOST_CHANGES if part is self._whole else self._most_changes
        balloon = balloons.usual_size(owners) if has_sizes else {}
        room = total(node.allocatable for node in records)
        for seconds, pods in balloons.buffer(owners, balloon, room, self._span, most):
            buffers = pb.Buffers(active=min(pods, _MOST_BUFFER))
            found.buffer_changes.add(time_ms=round(1000 * seconds), buffers=buffers)
        if found.buffer_changes:
            found.buffer_pod.update(writable(balloon))
        if owners & balloons.partly_seen:
            found.buffers_may_be_larger = True
            part.notices.append(catalogue.BALLOONS_PARTLY_SEEN())


def _ends_of(part: Part) -> tuple[int, int]:
    return int(part.rows.times_ns.min()), int(part.rows.times_ns.max())
