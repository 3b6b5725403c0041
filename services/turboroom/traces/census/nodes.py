"""The nodes that a history's pods ran on."""

from typing import NamedTuple

import numpy as np

from turboroom.kube.lives import NodeLife, Role
from turboroom.kube.sizes import Size, total
from turboroom.traces.census.codes import Places, combined
from turboroom.traces.census.pods import Pods

NO_NODE = -1

_CLOCK_SKEW_SECONDS = 60


class Nodes(NamedTuple):
    of_pod: Places
    records: list[NodeLife | None]
    rooms: list[Size]  # What is allocatable, less its DaemonSets. Empty: it is not known.


def nodes_of(pods: Pods) -> Nodes:
    by_name: dict[tuple[str, str], list[NodeLife]] = {}
    for node in sorted(pods.history.nodes, key=lambda node: node.created or 0):
        by_name.setdefault((node.cluster, node.name), []).append(node)
    placed = np.flatnonzero(pods.on_nodes.each(lambda pod: bool(pod.node)))
    names = pods.on_nodes.codes[placed]
    known = [by_name.get((pod.cluster, pod.node), []) for pod in pods.on_nodes.values]

    # Clouds use a node's name again.
    turns = np.zeros(len(placed), np.intp)
    times = np.nan_to_num(pods.since[placed]) + _CLOCK_SKEW_SECONDS
    order = np.argsort(names, kind="stable")
    edges = np.searchsorted(names[order], np.arange(len(known) + 1))
    for number in (number for number, records in enumerate(known) if records[1:]):
        rows = order[edges[number] : edges[number + 1]]
        later = [record.created or 0 for record in known[number][1:]]
        turns[rows] = np.searchsorted(later, times[rows], side="right")

    lives = combined(names, turns)
    pairs = zip(names[lives.values].tolist(), turns[lives.values].tolist(), strict=True)
    records = [known[number][turn] if known[number] else None for number, turn in pairs]
    of_pod = np.full(len(pods), NO_NODE)
    of_pod[placed] = lives.codes
    return Nodes(of_pod, records, _rooms(pods, of_pod, records))


def _rooms(pods: Pods, of_pod: Places, records: list[NodeLife | None]) -> list[Size]:
    places = np.flatnonzero(pods.is_part_of_a_node & (of_pod != NO_NODE))
    daemons: dict[int, dict[object, Size]] = {}
    for node, pod in zip(of_pod[places].tolist(), pods.at(places), strict=True):
        # An update replaces a DaemonSet's pod.
        name = pod.name if pod.role is Role.STATIC_POD else pod.workload
        daemons.setdefault(node, {})[name] = pod.size

    def room(node: int, record: NodeLife | None) -> Size:
        if not record or node not in daemons:
            return record.allocatable if record else {}
        taken = total([*daemons[node].values(), {"pods": len(daemons[node])}])
        return {name: max(its - taken.get(name, 0), 0) for name, its in record.allocatable.items()}

    return [room(*each) for each in enumerate(records)]
