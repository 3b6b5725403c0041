"""The types of the nodes, by the room that they have for pods."""

import math
import statistics
from collections import defaultdict
from typing import NamedTuple

from turboroom.kube.sizes import Size, is_gpu, total
from turboroom.traces.measure.estimates import Unknown
from turboroom.traces.measure.pool import Node, Pool

_MOST_TYPES = 32
_ALIKE_RATIO = 1.05  # Machines of one type differ a little in their memory.


class Types(NamedTuple):
    rooms: list[Size]  # The commonest first.
    sample_count: int


def room_of(node: Node) -> Size:
    """What is allocatable, less its DaemonSets. Empty: it is not known."""
    if not node.record:
        return {}
    daemons = {pod.workload: pod.size for pod in node.daemons}  # An update replaces a pod.
    taken = total([*daemons.values(), {"pods": len(daemons)}])
    return {name: max(its - taken.get(name, 0), 0) for name, its in node.record.allocatable.items()}


def node_types(pool: Pool) -> Types:
    sizes = {frozenset(stay.pod.size.items()) for stay in pool.stays if stay.is_chosen}
    asked = {name for size in sizes for name, _ in size} | {"cpu", "memory", "pods"}
    alike = defaultdict[object, list[Size]](list)
    for node in pool.nodes:
        room = {k: its for k, its in room_of(node).items() if its and (k in asked or is_gpu(k))}
        if {"cpu", "memory"} <= room.keys():
            assert node.record
            steps = {k: round(math.log(node.record.allocatable[k], _ALIKE_RATIO)) for k in room}
            alike[frozenset(steps.items())].append(room)
    groups = sorted(alike.values(), key=len, reverse=True)[:_MOST_TYPES]
    # A log may lack the DaemonSet pods of an older node, so the lower of two is the likelier.
    rooms: list[Size] = [
        {name: statistics.median_low(each[name] for each in group) for name in group[0]}
        for group in groups
    ]
    if not rooms:
        raise Unknown("it has no node's size")
    for size in sizes:
        if not any(all(its <= room.get(name, 0) for name, its in size) for room in rooms):
            raise Unknown("some pods ran on nodes whose size it does not show")
    return Types(rooms, sum(map(len, groups)))
