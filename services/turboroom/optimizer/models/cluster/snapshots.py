"""Keeps the kernel's pictures of a run, in a size that does not grow with the cluster."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

from turboroom.core.simulation.cluster.camera import Camera
from turboroom.kube.sizes import Size
from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.nodes import PODS, NodeType
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.optimizer.domain.snapshots import (
    MAX_SHOWN_NODES,
    Look,
    NodeView,
    PodCounts,
    Snapshot,
    Snapshots,
)
from turboroom.optimizer.models.cluster.layout import KernelKind, Layout, types_by_price


class Album:
    """It has a snapshot for each step of these times, once a run has had its `camera()`."""

    def __init__(self, scenario: Scenario, layout: Layout, starts_ms: range) -> None:
        self._cluster, self._layout, self._starts_ms = scenario.cluster, layout, starts_ms
        pairs = [_looks_of(kind, scenario) for kind in layout.kinds]
        self._looks = list(dict.fromkeys(look for pair in pairs for look in reversed(pair)))
        self._looks.sort(key=lambda look: look.role == "balloon")
        self._numbers = [(self._looks.index(one), self._looks.index(other)) for one, other in pairs]
        worth = self._cluster.worth
        self._held = [0 if role == "balloon" else worth.of_pod(size) for role, size in self._looks]
        self._types = types_by_price(self._cluster)
        self._rooms = [t.room.get(worth.resource, 0) / worth.usual_amount for t in self._types]
        self._steps: dict[int, Snapshot] = {}

    def camera(self) -> Camera:
        starts, standby_type = self._starts_ms, self._layout.standby_type
        return Camera(
            starts.start, starts.stop, starts.step, self._numbers, standby_type, self._keep
        )

    def snapshots(self) -> Snapshots:
        resources = _deciding_resources(self._cluster, [look.size for look in self._looks])
        return Snapshots(self._looks, self._types, resources, [*self._steps.values()])

    def _keep(self, time_ms: int, nodes: list[Any], waiting: list[int], request_count: int) -> None:
        shown, others = self._chosen(nodes)
        self._steps[(time_ms - self._starts_ms.start) // self._starts_ms.step] = Snapshot(
            time_ms,
            shown,
            sum(alike for _, alike in others),
            _summed((look, count * alike) for node, alike in others for look, count in node.pods),
            _summed((look, count) for (look, _), count in zip(self._numbers, waiting, strict=True)),
            request_count,
        )

    def _chosen(self, nodes: Sequence[Any]) -> tuple[list[tuple[NodeView, int]], ...]:
        """Those to show, and the others. A waiting pod depends on the roomiest, so they stay."""
        if len(nodes) <= MAX_SHOWN_NODES:
            return [(NodeView(*node), 1) for node in nodes], []
        groups = [(NodeView(*node), count) for node, count in Counter(nodes).items()]
        groups.sort(key=lambda group: (not group[0].takes_pods, self._room_on(group[0])))
        return groups[-MAX_SHOWN_NODES:], groups[:-MAX_SHOWN_NODES]

    def _room_on(self, node: NodeView) -> float:
        return self._rooms[node.type] - sum(self._held[look] * count for look, count in node.pods)


def _looks_of(kind: KernelKind, scenario: Scenario) -> tuple[Look, Look]:
    """Before such a pod has started, and after."""
    cluster = scenario.cluster
    if kind.number is None:
        return (Look("balloon", cluster.placed_buffer_size),) * 2
    given = scenario.arrivals.kinds[kind.number]
    size = given.size or cluster.mix.commonest
    if given.is_background:
        return (Look("background", size),) * 2
    return Look("starting", size), Look("serving", size)


def _summed(counts: Iterable[tuple[int, int]]) -> PodCounts:
    sums: dict[int, int] = {}
    for look, count in counts:
        sums[look] = sums.get(look, 0) + count
    return tuple(sorted(each for each in sums.items() if each[1]))


def _deciding_resources(cluster: Cluster, sizes: Sequence[Size]) -> list[str]:
    """First the one that costs are counted in, and then each that can fill a node sooner."""

    def share(size: Size, type: NodeType, name: str) -> float:
        return {**size, PODS: 1}.get(name, 0) / type.room[name] if name in type.room else 0

    def can_fill_before(name: str, other: str) -> bool:
        pairs = product(sizes, cluster.types)
        return any(share(*pair, name) > share(*pair, other) + 1e-9 for pair in pairs)

    first = cluster.worth.resource
    is_like_cpu = not (can_fill_before(first, "cpu") or can_fill_before("cpu", first))
    found = ["cpu" if is_like_cpu else first]  # People think in CPUs.
    for name in sorted({name for each in cluster.types for name in each.room}):
        if all(can_fill_before(name, other) for other in found):
            found.append(name)
    return found
