"""A pod that was made in place of an evicted one goes on with that one's request.

It is the first pod that the same owner made soon after the other's end, and for a StatefulSet it
has the same name.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from turboroom.kube.history import NO_WAIT_SECONDS
from turboroom.kube.lives import PodLife
from turboroom.traces.census.codes import Mask, Places, Times
from turboroom.traces.census.nodes import Nodes
from turboroom.traces.census.pods import Pods

# A Job waits until its pod has gone, and then for 10 s, 20 s and so on.
_LONGEST_BACKOFF_SECONDS = 60
_LONGEST_DRAIN_SECONDS = 600
_MOST_TRIED = 200  # Of the pods that came soon after an eviction.


class Requests(NamedTuple):
    """For each pod."""

    is_replacement: Mask
    was_evicted: Mask
    ended: Times  # With the time that its replacements add.
    later_wait_seconds: Times  # Of its replacements.


def requests_of(pods: Pods, nodes: Nodes) -> Requests:
    evicted = _evictions(pods, nodes)
    found = Requests(
        np.zeros(len(pods), bool), ~np.isnan(evicted), pods.ended.copy(), np.zeros(len(pods))
    )
    # The last first, so that each has the sums of those that came after it.
    for old, new in reversed(list(_pairs(pods, evicted))):
        wait = np.nan_to_num(pods.scheduled[new] - pods.asked[new])
        found.is_replacement[new] = True
        found.later_wait_seconds[old] = wait + found.later_wait_seconds[new]
        # A Job's pod starts over, as the model has it do, so only its last run is its work.
        starts_over = pods.lives[old].owner_kind == "Job" and not np.isnan(pods.arrival[old])
        taken_over = pods.since[old] if starts_over else pods.created[new]
        found.ended[old] = taken_over + found.ended[new] - pods.asked[new]
    return found


def _evictions(pods: Pods, nodes: Nodes) -> Times:
    """If the source marks none, the pods that ended while their node was drained."""
    evicted = pods.evicted.copy()
    if np.isnan(evicted).all():
        retired = np.array([*(each and each.retired for each in nodes.records), None], float)
        evicted = retired[nodes.of_pod]
        after = pods.ended - evicted
        evicted[~((after >= -NO_WAIT_SECONDS) & (after <= _LONGEST_DRAIN_SECONDS))] = np.nan
    return np.where(pods.is_part_of_a_node | pods.is_balloon, np.nan, evicted)


def _pairs(pods: Pods, evicted: Times) -> Iterator[tuple[int, int]]:
    """Each evicted pod, in their order, with the first that came in its place."""
    victims = np.flatnonzero(~np.isnan(evicted))
    if not len(victims):
        return
    by_owner = _by_owner(pods, np.unique(pods.owners.codes[victims]))
    slack = NO_WAIT_SECONDS + pods.history.scrape_seconds
    for old in victims[np.argsort(evicted[victims], kind="stable")].tolist():
        times, places = by_owner.get(int(pods.owners.codes[old]), ([], []))
        since = max(evicted[old] - slack, np.nan_to_num(pods.created[old]))
        until = np.fmax(pods.ended[old], evicted[old]) + slack + _LONGEST_BACKOFF_SECONDS
        first, last = bisect_left(times, since), bisect_left(times, until)
        for at in range(first, min(last, first + _MOST_TRIED)):
            is_later = times[at] > pods.created[old] or math.isnan(pods.created[old])
            if is_later and _may_replace(pods.lives[old], pods.lives[places[at]]):
                yield old, places[at]
                del times[at], places[at]
                break


def _by_owner(pods: Pods, owners: Places) -> dict[int, tuple[list[float], list[int]]]:
    """The creations of their pods, rising, and the pods' places."""
    places = np.flatnonzero(np.isin(pods.owners.codes, owners) & ~np.isnan(pods.arrival))
    places = places[np.lexsort((pods.created[places], pods.owners.codes[places]))]
    codes, firsts = np.unique(pods.owners.codes[places], return_index=True)
    parts = zip(codes.tolist(), np.split(places, firsts)[1:], strict=True)
    return {code: (pods.created[part].tolist(), part.tolist()) for code, part in parts}


def _may_replace(old: PodLife, new: PodLife) -> bool:
    """Both have one owner, or none. Then only a name such as NAME-retry shows it."""
    if old.owner_name and old.owner_kind != "StatefulSet":
        return True
    if old.owner_name:
        return new.name == old.name
    return bool(old.name) and f"{new.name}-".startswith(f"{old.name}-")
