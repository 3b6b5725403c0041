"""How many of the pods a node holds, and which node the scheduler takes."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.kube.history import NO_WAIT_SECONDS
from turboroom.traces.measure.estimates import Times, Unknown, sum_between
from turboroom.traces.measure.node_types import room_of
from turboroom.traces.measure.pool import Node, Pool, Stay

T = TypeVar("T")

MOST_PODS = 100_000  # On a node, in any model.
_MOST_SAMPLES = 1000  # Of moments, and of nodes.
_REAL_WAIT_SECONDS = 5 * NO_WAIT_SECONDS
_LEAST_WAITS = 5  # A pod or two may have waited for something else, such as a volume.
_LEAST_CHOICES = 20
_CLEAR_SHARE = 2 / 3
_ROUNDING = 1e-6


class Count(NamedTuple):
    value: int
    sample_count: int


class Choice(NamedTuple):
    packs: bool
    sample_count: int


def pods_per_node(pool: Pool, knows_ends: bool, interrupt: Interrupt) -> Count:
    """What a node has to offer, unless nodes were full sooner, as with anti-affinity."""
    offered = [count for node in pool.nodes if (count := _offered(node, pool))]
    held = _held_when_full(pool, interrupt) if knows_ends else []
    found = [Count(int(np.median(each)), len(each)) for each in (offered, held) if each]
    if not found:
        raise Unknown("it has no node's size, and does not show a node that was full")
    return min(found)


def _offered(node: Node, pool: Pool) -> int:
    if not (room := room_of(node)) or not pool.pod_size:
        return 0
    counts = [room.get(name, 0) / amount for name, amount in pool.pod_size.items()]
    counts.append(room.get("pods", math.inf))
    return max(int(min(*counts, MOST_PODS) + _ROUNDING), 0)


def _held_when_full(pool: Pool, interrupt: Interrupt) -> list[int]:
    """While a pod finds no room, every node is full. Returns each node's count."""
    waits = [
        stay
        for stay in pool.stays
        if stay.wait > _REAL_WAIT_SECONDS and stay.slots <= 1 + _ROUNDING
        if stay.is_chosen or stay.is_placeholder
    ]
    if len(waits) < _LEAST_WAITS:
        return []
    moments = np.array([stay.since - stay.wait / 2 for stay in _evenly(waits)])
    counts = []
    # A log may lack the oldest pods of an older node.
    for node in _evenly([node for node in pool.nodes if node.is_new] or pool.nodes):
        interrupt.check()
        its_moments = moments[(moments > node.stays[0].since) & (moments < node.gone)]
        if len(its_moments):
            loads = _load_at(its_moments, node.stays, [stay.least_slots for stay in node.stays])
            # Not the most, since an end may be seen late; not the median, since it may be early.
            counts.append(int(np.percentile(loads, 90, method="higher") + _ROUNDING))
    return [min(count, MOST_PODS) for count in counts if count]


def placement(pool: Pool, slots: int, slack_seconds: float, interrupt: Interrupt) -> Choice:
    """From the pods that could choose. A pod's end may be off by the slack."""
    nodes = sorted(pool.nodes, key=lambda node: node.stays[0].since)[-_MOST_SAMPLES:]
    arrivals = [
        (stay, number)
        for number, node in enumerate(nodes)
        for stay in node.stays
        if stay.is_chosen and stay.pod.scheduled and stay.wait <= NO_WAIT_SECONDS
    ]
    arrivals = _evenly(arrivals)
    moments = np.array([stay.since for stay, _ in arrivals])
    taken = np.array([number for _, number in arrivals])
    # Each node's load before that moment is at least the first, and at most the second.
    own_least, own_most, fullest = (np.zeros(len(moments)) for _ in range(3))
    emptiest = np.full(len(moments), np.inf)
    for number, node in enumerate(nodes):
        interrupt.check()
        sizes = [stay.slots for stay in node.stays]
        least = _load_at(moments - _ROUNDING, node.stays, sizes, -slack_seconds)
        most = _load_at(moments + _ROUNDING, node.stays, sizes, slack_seconds)
        is_own = taken == number
        own_least[is_own], own_most[is_own] = least[is_own], most[is_own] - 1
        # An empty node may be gone, or be shunned as unneeded.
        is_choice = ~is_own & (least > _ROUNDING) & (most + 1 <= slots + _ROUNDING)
        fullest[is_choice] = np.maximum(fullest, least)[is_choice]
        emptiest[is_choice] = np.minimum(emptiest, most)[is_choice]
    spread = fullest > own_most + _ROUNDING
    packed = ~spread & (emptiest < own_least - _ROUNDING)
    count = int(spread.sum() + packed.sum())
    if count < _LEAST_CHOICES:
        raise Unknown("too few pods had a choice between a fuller and an emptier node")
    if max(spread.sum(), packed.sum()) < _CLEAR_SHARE * count:
        raise Unknown(f"pods took the fuller node in {packed.sum() / count:.0%} of their choices")
    return Choice(bool(packed.sum() > spread.sum()), count)


def _load_at(
    moments: Times, stays: Sequence[Stay], sizes: Sequence[float], longer_seconds: float = 0
) -> Times:
    starts = np.array([stay.since for stay in stays])
    ends = np.maximum(np.array([stay.until for stay in stays]) + longer_seconds, starts)
    return sum_between(moments, starts, ends, np.array(sizes))


def _evenly(items: list[T]) -> list[T]:
    return items[:: len(items) // _MOST_SAMPLES + 1]
