"""How many of the pods a node holds, and which node the scheduler takes.

The first is a node's room divided by the pods' mean size, unless nodes held fewer while other pods
found no room. The second goes by whether pods that had a choice went to the fuller or the emptier
node.
"""

import math
from typing import NamedTuple

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.kube.history import NO_WAIT_SECONDS
from turboroom.kube.sizes import Size
from turboroom.traces.census.codes import Mask, Places, Times
from turboroom.traces.measure.estimates import Unknown, sum_between
from turboroom.traces.measure.pool import Pool, Stays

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
    offered = [count for room in pool.rooms if (count := _offered(room, pool.pod_size))]
    held = _held_when_full(pool, interrupt) if knows_ends else []
    found = [Count(int(np.median(each)), len(each)) for each in (offered, held) if each]
    if not found:
        raise Unknown("it has no node's size, and does not show a node that was full")
    return min(found)


def _offered(room: Size, pod: Size) -> int:
    if not room or not pod:
        return 0
    counts = [room.get(name, 0) / amount for name, amount in pod.items()]
    counts.append(room.get("pods", math.inf))
    return max(int(min(*counts, MOST_PODS) + _ROUNDING), 0)


def _held_when_full(pool: Pool, interrupt: Interrupt) -> list[int]:
    """While a pod finds no room, every node is full. Returns each node's count."""
    stays = pool.stays
    has_waited = (stays.wait > _REAL_WAIT_SECONDS) & (stays.slots <= 1 + _ROUNDING)
    has_waited &= stays.is_chosen | stays.is_balloon
    if np.count_nonzero(has_waited) < _LEAST_WAITS:
        return []
    moments = (stays.since - stays.wait / 2)[_evenly(has_waited)]
    counts = []
    # A log may lack the oldest pods of an older node.
    for node in _evenly(pool.is_new | (not pool.is_new.any())):
        interrupt.check()
        own = pool.stays_on(node)
        its_moments = moments[(moments > own.since[0]) & (moments < pool.gone[node])]
        if len(its_moments):
            loads = _load_at(its_moments, own, own.least_slots)
            # Not the most, since an end may be seen late; not the median, since it may be early.
            counts.append(int(np.percentile(loads, 90, method="higher") + _ROUNDING))
    return [min(count, MOST_PODS) for count in counts if count]


def placement(pool: Pool, slots: int, slack_seconds: float, interrupt: Interrupt) -> Choice:
    """From the pods that could choose. A pod's end may be off by the slack."""
    nodes, stays = np.argsort(pool.firsts.since, kind="stable")[-_MOST_SAMPLES:], pool.stays
    could_choose = stays.is_chosen & (stays.wait <= NO_WAIT_SECONDS) & np.isin(stays.node, nodes)
    arrivals = stays.only(_evenly(could_choose & ~np.isnan(pool.census.pods.scheduled[stays.pod])))
    moments = arrivals.since
    # Each node's load before that moment is at least the first, and at most the second.
    own_least, own_most, fullest = (np.zeros(len(moments)) for _ in range(3))
    emptiest = np.full(len(moments), np.inf)
    for node in nodes:
        interrupt.check()
        own = pool.stays_on(node)
        least = _load_at(moments - _ROUNDING, own, own.slots, -slack_seconds)
        most = _load_at(moments + _ROUNDING, own, own.slots, slack_seconds)
        is_own = arrivals.node == node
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


def _load_at(moments: Times, stays: Stays, sizes: Times, longer_seconds: float = 0) -> Times:
    ends = np.maximum(stays.until + longer_seconds, stays.since)
    return sum_between(moments, stays.since, ends, sizes)


def _evenly(wanted: Mask) -> Places:
    places = np.flatnonzero(wanted)
    return places[:: len(places) // _MOST_SAMPLES + 1]
