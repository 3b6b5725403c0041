"""The nodes that the chosen pods ran on, and all that took room there."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from turboroom.core.interrupt import Interrupt
from turboroom.kube.history import History
from turboroom.kube.lives import NodeLife, PodLife, Role
from turboroom.kube.sizes import Size

# Object times are whole seconds, and preempting a balloon can take one more.
NO_WAIT_SECONDS = 2
# The Cluster Autoscaler gives up on a node after this long.
LONGEST_SCALE_UP_SECONDS = 900
# It looks every 10 s, so on average it reacts after this long.
HALF_A_LOOP_SECONDS = 5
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

    @property
    def wait(self) -> float:
        return self.since - self.pod.created if self.pod.created and self.pod.scheduled else 0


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


def pool_of(history: History, chosen: Sequence[PodLife], interrupt: Interrupt) -> Pool:
    size, chosen_ids = _usual_size(chosen), set(map(id, chosen))
    records: dict[tuple[str, str], list[NodeLife]] = {}
    for node in sorted(history.nodes, key=lambda node: node.created or 0):
        records.setdefault((node.cluster, node.name), []).append(node)

    found: dict[object, tuple[NodeLife | None, list[Stay], list[PodLife]]] = {}
    for pod in filter(lambda pod: pod.node, history.pods):
        interrupt.check()
        record = _record_of(pod, records.get((pod.cluster, pod.node), []))
        key = pod.cluster, pod.node, id(record)
        _, stays, daemons = found.setdefault(key, (record, [], []))
        if pod.role in _PART_OF_A_NODE and id(pod) not in chosen_ids:
            daemons.append(pod)
        else:
            stays.append(_stay(pod, size, id(pod) in chosen_ids))

    # A node that only ever held their balloons was ordered for them too.
    used = [stays for _, stays, _ in found.values() if any(each.is_chosen for each in stays)]
    balloons = {each.pod.workload for stays in used for each in stays if each.is_placeholder}
    start = history.start or min(filter(None, (pod.created for pod in history.pods)), default=0)
    logs_new_nodes = any(node.created and node.created >= start for node in history.nodes)
    nodes = []
    for record, stays, daemons in found.values():
        its_balloons = {each.pod.workload for each in stays if each.is_placeholder}
        if its_balloons & balloons or any(each.is_chosen for each in stays):
            stays.sort(key=lambda stay: stay.since)
            is_new = _is_new(record, stays[0], start, logs_new_nodes)
            nodes.append(Node(record, stays, daemons, is_new))
    return Pool(nodes, size, start)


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


def _stay(pod: PodLife, usual: Size, is_chosen: bool) -> Stay:
    shares = [pod.size.get(name, 0) / amount for name, amount in usual.items()]
    if not shares or (is_chosen and not pod.size):
        shares = [1]
    since, until = pod.scheduled or pod.created or -math.inf, pod.ended or math.inf
    is_placeholder = not is_chosen and pod.is_placeholder
    return Stay(pod, since, max(since, until), max(shares), min(shares), is_chosen, is_placeholder)


def _is_new(record: NodeLife | None, first: Stay, start: float, logs_new_nodes: bool) -> bool:
    if record and record.created:
        return record.created >= start
    if logs_new_nodes or not first.pod.created or first.pod.created < start:
        return False
    return first.wait > NO_WAIT_SECONDS or first.since > start + LONGEST_SCALE_UP_SECONDS
