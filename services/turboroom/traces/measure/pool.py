"""The nodes that the chosen pods ran on, and all that took room there."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from turboroom.core.interrupt import Interrupt
from turboroom.kube.history import NO_WAIT_SECONDS, History
from turboroom.kube.lives import NodeLife, PodLife, Role
from turboroom.kube.sizes import Size, total
from turboroom.traces.measure.sizes import scarce_part

# The Cluster Autoscaler gives up on a node after this long.
LONGEST_SCALE_UP_SECONDS = 900
_CLOCK_SKEW_SECONDS = 60
_PART_OF_A_NODE = (Role.DAEMON_SET, Role.STATIC_POD)


class Stay(NamedTuple):
    """A pod's time on a node. Its ends are infinite where they lie outside the history."""

    pod: PodLife
    since: float
    until: float
    # Its size in chosen pods, by its largest and by its smallest resource.
    slots: float
    least_slots: float
    is_chosen: bool
    is_placeholder: bool
    wait: float  # For room.
    start: float | None


@dataclass(frozen=True)
class Node:
    record: NodeLife | None
    stays: list[Stay]  # By their start. There is at least one.
    daemons: list[PodLife]
    is_new: bool  # It joined within the history.

    @property
    def gone(self) -> float:
        """When it took its last pod, at the latest."""
        if self.record:
            return self.record.retired or self.record.deleted or math.inf
        return max(stay.until for stay in self.stays)


@dataclass(frozen=True)
class Pool:
    nodes: list[Node]
    pod_size: Size  # Of the usual chosen pod.
    start: float  # Of the history.

    @property
    def stays(self) -> list[Stay]:
        return [stay for node in self.nodes for stay in node.stays]


class _Tenants(NamedTuple):
    record: NodeLife | None
    pods: list[PodLife]


class Census:
    """Which pods ran on which node. It is taken once, for any choice of pods."""

    def __init__(self, history: History, interrupt: Interrupt) -> None:
        self.history, self._interrupt = history, interrupt
        created = filter(None, (pod.created for pod in history.pods))
        self._start = history.start or min(created, default=0)
        self._logs_new_nodes = any((node.created or 0) >= self._start for node in history.nodes)
        records: dict[tuple[str, str], list[NodeLife]] = {}
        for node in sorted(history.nodes, key=lambda node: node.created or 0):
            records.setdefault((node.cluster, node.name), []).append(node)

        self._nodes: dict[object, _Tenants] = {}
        self._node_of: dict[int, object] = {}
        self._nodes_of_balloons: dict[str, dict[object, None]] = {}
        self._balloons_on: dict[object, dict[str, None]] = {}
        for pod in filter(lambda pod: pod.node, history.pods):
            interrupt.check()
            record = _record_of(pod, records.get((pod.cluster, pod.node), []))
            key = self._node_of[id(pod)] = pod.cluster, pod.node, id(record)
            self._nodes.setdefault(key, _Tenants(record, [])).pods.append(pod)
            if pod.is_placeholder and pod.role not in _PART_OF_A_NODE:
                self._nodes_of_balloons.setdefault(pod.workload, {})[key] = None
                self._balloons_on.setdefault(key, {})[pod.workload] = None

    def pod_count_around(self, chosen: Sequence[PodLife]) -> int:
        return sum(len(tenants.pods) for tenants in self._nodes_of(chosen))

    def records_of(self, chosen: Sequence[PodLife]) -> list[NodeLife]:
        """Of the nodes that they ran on themselves."""
        keys = {self._node_of[id(pod)]: None for pod in chosen if id(pod) in self._node_of}
        return [record for key in keys if (record := self._nodes[key].record)]

    def pool_of(self, chosen: Sequence[PodLife]) -> Pool:
        size, chosen_ids = _usual_size(chosen), set(map(id, chosen))
        scarce = scarce_part(size, total(each.allocatable for each in self.records_of(chosen)))
        nodes = []
        for record, pods in self._nodes_of(chosen):
            stays, daemons = [], []
            for pod in pods:
                self._interrupt.check()
                if pod.role in _PART_OF_A_NODE and id(pod) not in chosen_ids:
                    daemons.append(pod)
                else:
                    stays.append(_stay(pod, self.history, scarce, id(pod) in chosen_ids))
            stays.sort(key=lambda stay: stay.since)
            is_new = _is_new(record, stays[0], self._start, self._logs_new_nodes)
            nodes.append(Node(record, stays, daemons, is_new))
        return Pool(nodes, size, self._start)

    def _nodes_of(self, chosen: Sequence[PodLife]) -> list[_Tenants]:
        """A node that only ever held their balloons was ordered for them too."""
        keys = {self._node_of[id(pod)]: None for pod in chosen if id(pod) in self._node_of}
        for balloons in {name: None for key in keys for name in self._balloons_on.get(key, ())}:
            keys |= self._nodes_of_balloons[balloons]
        return [self._nodes[key] for key in keys]


def _usual_size(pods: Sequence[PodLife]) -> Size:
    """Each resource that most of them ask for, at the mean, which is what fills a node."""
    sized = [pod.size for pod in pods if pod.size]
    askers = Counter(name for size in sized for name in size)
    return {
        name: statistics.fmean(size.get(name, 0) for size in sized)
        for name, count in askers.items()
        if 2 * count > len(sized)
    }


def _record_of(pod: PodLife, records: list[NodeLife]) -> NodeLife | None:
    """Clouds use a node's name again."""
    time = (pod.scheduled or pod.created or 0) + _CLOCK_SKEW_SECONDS
    earlier = [record for record in records if (record.created or 0) <= time]
    return earlier[-1] if earlier else next(iter(records), None)


def _stay(pod: PodLife, history: History, usual: Size, is_chosen: bool) -> Stay:
    shares = [pod.size.get(name, 0) / amount for name, amount in usual.items()]
    if not shares or (is_chosen and not pod.size):
        shares = [1]
    since, until = pod.scheduled or pod.created or -math.inf, pod.ended or math.inf
    waiting_since = history.waiting_since(pod)
    return Stay(
        pod,
        since,
        max(since, until),
        max(shares),
        min(shares),
        is_chosen,
        is_placeholder=not is_chosen and pod.is_placeholder,
        wait=since - waiting_since if waiting_since and pod.scheduled else 0,
        start=history.start_seconds(pod),
    )


def _is_new(record: NodeLife | None, first: Stay, start: float, logs_new_nodes: bool) -> bool:
    if record and record.created:
        return record.created >= start
    if logs_new_nodes or not first.pod.created or first.pod.created < start:
        return False
    return first.wait > NO_WAIT_SECONDS or first.since > start + LONGEST_SCALE_UP_SECONDS
