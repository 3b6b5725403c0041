"""A cluster's kinds of pods and types of nodes, as the kernels take them."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from turboroom.kube.sizes import Size, is_extended, is_gpu
from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.nodes import NODES, PODS, NodeType, gpus_in
from turboroom.runtime.errors import over_limit
from turboroom.traffic.kinds import MAX_RESOURCES, Kinds, Owner, PodKind

_BOUNDLESS = 2.0**52


class KernelKind(NamedTuple):
    number: int | None  # Among the traffic's kinds. None: it is the buffer's pod.
    size: tuple[float, ...]
    worth: float
    rank: int  # 0 for the highest priority.
    has_gpus: bool
    start_ms: int = 0
    pull_ms: int = 0
    image: int = 0
    is_evictable: bool = True
    starts_over: bool = False


class KernelType(NamedTuple):
    room: tuple[float, ...]
    price: float
    worth: float
    gpus: int | None  # The place of that resource.
    cpus: float
    gpu_count: float


class Layout(NamedTuple):
    kinds: list[KernelKind]  # By falling CPU, and then memory.
    types: list[KernelType]  # By rising price.
    limit: list[float]  # For each resource, and then on the number of nodes.
    standby_type: int


def types_by_price(cluster: Cluster) -> list[NodeType]:
    return sorted(cluster.types, key=lambda each: each.relative_price)


@functools.lru_cache(64)
def layout_of(cluster: Cluster, kinds: Kinds) -> Layout:
    types, worth = types_by_price(cluster), cluster.worth
    sizes = [kind.size or cluster.mix.commonest for kind in kinds]
    names = _resources([*sizes, cluster.placed_buffer_size], types, cluster.limit)
    priorities = sorted({kind.priority for kind in kinds}, reverse=True)
    images = list(dict.fromkeys(kind.image for kind in kinds))

    def of_size(number: int | None, size: Size, rank: int) -> KernelKind:
        amounts = tuple(math.ceil(_whole(name, {**size, PODS: 1}.get(name, 0))) for name in names)
        return KernelKind(number, amounts, worth.of_pod(size), rank, any(map(is_gpu, size)))

    def of_kind(number: int, kind: PodKind) -> KernelKind:
        by_owner = kind.owner is not Owner.NONE
        return of_size(number, sizes[number], priorities.index(kind.priority))._replace(
            start_ms=cluster.active_latency_ms + kind.extra_start_ms,
            pull_ms=round(kind.pull_share * cluster.pull_ms)
            if kind.pull_ms is None
            else kind.pull_ms,
            image=images.index(kind.image),
            is_evictable=cluster.may_evict(kind),
            starts_over=kind.owner is Owner.JOB or (cluster.evicted_start_over and not by_owner),
        )

    def of_type(each: NodeType) -> KernelType:
        room = tuple(math.floor(_whole(name, _room(each, name))) for name in names)
        gpus = next((at for at, name in enumerate(names) if is_gpu(name) and room[at]), None)
        price, cpus = each.relative_price, each.paid_for.get("cpu", 0)
        return KernelType(room, price, price / worth.pod_price, gpus, cpus, gpus_in(each.room))

    found = [of_kind(*each) for each in enumerate(kinds)]
    found.append(of_size(None, cluster.placed_buffer_size, len(priorities)))
    return Layout(
        sorted(found, key=lambda each: (-each.size[0], -each.size[1])),
        [*map(of_type, types)],
        [_whole(name, cluster.limit.get(name, math.inf)) for name in (*names, NODES)],
        types.index(cluster.standby_type),
    )


def _resources(sizes: Sequence[Size], types: Sequence[NodeType], limit: Size) -> list[str]:
    """The two that the scheduler scores, and the others that can fill a node."""
    asked = sorted({name for size in sizes for name in size})
    everywhere = [n for n in ("cpu", "memory") if all(n in each.room for each in types)]
    usable = [n for n in (*asked, PODS) if all(n in each.room for each in types)]
    scored = ((everywhere or usable or [PODS]) * 2)[:2]

    def never_fills(name: str, other: str) -> bool:
        return all(
            size.get(name, 0) * _room(each, other) <= size.get(other, 0) * _room(each, name)
            for size in ({**size, PODS: 1} for size in sizes)
            for each in types
        )

    others = [
        name
        for name in dict.fromkeys([*asked, PODS, *limit])
        if name not in (*scored, NODES)
        if is_gpu(name) or name in limit or not any(never_fills(name, each) for each in scored)
    ]
    if len(names := scored + others) > MAX_RESOURCES:
        problem = f"{len(names)} resources can fill a node; the limit is {MAX_RESOURCES}"
        raise over_limit("traffic.kinds", problem)
    return names


def _room(type: NodeType, name: str) -> float:
    return type.room.get(name, 0 if is_extended(name) else _BOUNDLESS)


def _whole(name: str, amount: float) -> float:
    return round(amount * 1000 if name == "cpu" else amount, 4)
