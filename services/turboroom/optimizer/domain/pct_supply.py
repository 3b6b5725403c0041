"""How many pods that need PCT cores fit on the nodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from turboroom.notices import Notice, catalogue
from turboroom.runtime.errors import Unavailable, WrongState, show, suggestion

_NAMES_SHOWN = 10


class PctDemand(NamedTuple):
    class_name: str
    cores_per_pod: int


class ClassCores(NamedTuple):
    """For each package of a node."""

    in_all: Sequence[int]
    free: Sequence[int]


@dataclass(frozen=True)
class PctNode:
    address: str
    name: str = ""
    emulated: bool = False
    classes: Mapping[str, ClassCores] | None = None  # None: the node did not answer.
    problem: str = ""
    pod_count: int = 0
    free_pod_count: int = 0


@dataclass(frozen=True)
class PctSupply:
    pods_per_node: int
    node_count: int
    free_pod_count: int
    nodes: Sequence[PctNode]

    def notices(self, needed_node_count: int) -> Iterator[Notice]:
        if left_out := [node for node in self.nodes if node.problem]:
            yield catalogue.PCT_NODES_LEFT_OUT(nodes=_problems(left_out))
        least, most = self.pods_per_node, max(node.pod_count for node in self.nodes)
        if most > least:
            yield catalogue.PCT_NODES_DIFFER(least_pods=least, most_pods=most)
        if needed_node_count > self.node_count:
            yield catalogue.TOO_FEW_PCT_NODES(
                needed_node_count=needed_node_count, node_count=self.node_count
            )


def supply_of(asked: Sequence[PctNode], demand: PctDemand) -> PctSupply:
    nodes = [_with_pod_counts(node, demand) for node in asked]
    fitting = [node for node in nodes if node.pod_count]
    if not fitting:
        if all(node.classes is None for node in nodes):
            raise Unavailable("NO_PCT_NODES", f"no PCT node answered: {_problems(nodes)}")
        raise WrongState("NO_PCT_ROOM", f"such a pod fits on no PCT node: {_problems(nodes)}")
    return PctSupply(
        pods_per_node=min(node.pod_count for node in fitting),
        node_count=len(fitting),
        free_pod_count=sum(node.free_pod_count for node in fitting),
        nodes=nodes,
    )


def _with_pod_counts(node: PctNode, demand: PctDemand) -> PctNode:
    if node.classes is None:
        return node
    if not node.classes:
        return replace(node, problem="PCT is disabled")
    if demand.class_name not in node.classes:
        hint = suggestion(demand.class_name, node.classes)
        return replace(node, problem=f"it has no class {show(demand.class_name)} ({hint})")
    cores = node.classes[demand.class_name]
    largest = max(cores.in_all, default=0)
    count, free = (_pods_within(each, demand.cores_per_pod, largest) for each in cores)
    problem = "" if count else f"it has only {sum(cores.in_all)} such cores"
    return replace(node, pod_count=count, free_pod_count=free, problem=problem)


def _pods_within(cores_by_package: Sequence[int], cores_per_pod: int, largest_package: int) -> int:
    """A pod stays within one package, near its memory, unless it is larger than any."""
    if cores_per_pod > largest_package:
        return sum(cores_by_package) // cores_per_pod
    return sum(cores // cores_per_pod for cores in cores_by_package)


def _problems(nodes: Sequence[PctNode]) -> str:
    named = [f"{node.name} ({node.address})" if node.name else node.address for node in nodes]
    shown = [f"{name}: {node.problem}" for name, node in zip(named, nodes, strict=True)]
    if len(shown) > _NAMES_SHOWN:
        shown[_NAMES_SHOWN:] = [f"and {len(shown) - _NAMES_SHOWN:,} more"]
    return "; ".join(shown)
