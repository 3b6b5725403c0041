"""The buffer that a history's balloons kept, as it changed over time.

It is the number that were wanted, pending ones included, by each workload that had one on the
chosen pods' nodes. It is counted in the commonest balloon, and others count by their room. A
balloon that is replaced is no change, so a resize that is undone as quickly does not show.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from turboroom.kube import gaps
from turboroom.kube.history import NO_WAIT_SECONDS, Gap
from turboroom.kube.lives import PodLife
from turboroom.kube.sizes import Size
from turboroom.traces.census.codes import Places, Times, coded, combined
from turboroom.traces.census.pods import Pods
from turboroom.traces.measure.sizes import pods_held

# A balloon's successor may come so long before its end, since the usual grace period is 30 s,
# and so long after it, from a busy controller.
_OVERLAP_SECONDS, _LAG_SECONDS = 45, 30
_PROMPT_SHARE = 0.9
_ONE_CHANGE_SECONDS = 5  # A ReplicaSet makes its pods in batches.

Owner = tuple[str, str]  # The cluster and the workload.


class _Steps(NamedTuple):
    """How many balloons of one size an owner wanted."""

    size: Size | None
    times: Times
    changes: Times


class Balloons:
    """It is made once, for any part of the chosen pods. A chosen pod is no balloon."""

    def __init__(self, pods: Pods, chosen: Places) -> None:
        history = pods.history
        self._end = history.end or math.inf
        self._owners_on = defaultdict[tuple[str, str], set[Owner]](set)
        self._steps = defaultdict[Owner, list[_Steps]](list)
        # A log shows a balloon from before its start only when something happens to it.
        self.partly_seen: set[Owner] = set()

        requests = {(pod.cluster, pod.workload) for pod in pods.at(chosen[pods.is_balloon[chosen]])}
        alike = defaultdict[tuple[Owner, object], list[tuple[Places, Size | None]]](list)
        for pod, places, owner, size in _balloons(pods):
            if owner not in requests and (pod.cluster, pod.workload) not in requests:
                key = owner, None if size is None else frozenset(size.items())
                alike[key].append((places, size))
        blind = _Blind(*(gaps.within(each, 0, math.inf) for each in (history.gaps, history.holes)))
        for (owner, _), found in alike.items():
            places = np.concatenate([each for each, _ in found])
            for code in np.unique(pods.on_nodes.codes[places]).tolist():
                self._owners_on[owner[0], pods.on_nodes.values[code].node].add(owner)
            self._owners_on[owner[0], ""].add(owner)
            created, ended = pods.created[places], pods.ended[places]
            if np.isnan(created).any() and not history.start:
                self.partly_seen.add(owner)
            wanted = _wanted(created, ended, blind, history.scrape_seconds)
            self._steps[owner].append(_Steps(found[0][1], *wanted))

    def owners_around(self, on_each_node: Iterable[PodLife]) -> set[Owner]:
        """Those with a balloon on these pods' nodes, or all if the nodes are not known."""
        nodes = {(pod.cluster, pod.node) for pod in on_each_node}
        nodes = {each for each in nodes if each[1]} or nodes
        return {owner for each in nodes for owner in self._owners_on.get(each, ())}

    def step_count(self, owners: Iterable[Owner]) -> int:
        return sum(len(steps.times) + 1 for owner in owners for steps in self._steps[owner])

    def usual_size(self, owners: Iterable[Owner]) -> Size:
        """Of those of which there were the most at once."""
        found = [each for owner in sorted(owners) for each in self._steps[owner] if each.size]

        def most(steps: _Steps) -> float:
            return float(np.cumsum(steps.changes[np.argsort(steps.times)]).max(initial=0))

        return (found and max(found, key=most).size) or {}

    def buffer(
        self, owners: Iterable[Owner], pod: Size, room: Size, span: tuple[float, float], most: int
    ) -> list[tuple[float, int]]:
        """At most so many times from the span's start, each with its room in pods of this size."""
        found = [steps for owner in sorted(owners) for steps in self._steps[owner]]
        held = [
            pods_held(each.size, pod, room) if pod and each.size is not None else 1
            for each in found
        ]
        times = np.concatenate([[-math.inf], *(each.times for each in found)])
        changes = np.concatenate(
            [[0], *(each.changes * pods for each, pods in zip(found, held, strict=True))]
        )
        # At the very end, a successor may not have been seen yet.
        last = max(min(span[1], self._end - NO_WAIT_SECONDS), span[0])
        order = np.flatnonzero(times <= last)
        order = order[np.argsort(times[order], kind="stable")]
        times, levels = (times[order] - span[0]).clip(min=0), np.cumsum(changes[order])

        is_last = np.append(np.diff(times) > _ONE_CHANGE_SECONDS, True)
        times, levels = times[np.roll(is_last, 1)], levels[is_last]
        if len(times) > most:
            times, levels = _means(times, levels, span[1] - span[0] + 1, most)
        levels = np.floor(levels + 0.5).clip(min=0)
        is_change = np.diff(levels, prepend=-1) != 0
        pairs = zip(times[is_change].tolist(), map(int, levels[is_change]), strict=True)
        return list(pairs) if levels.any() else []


def _balloons(pods: Pods) -> Iterator[tuple[PodLife, Places, Owner, Size | None]]:
    """In groups that are alike, each with one of its pods.

    Of some, a log shows only the name. They are taken to be like their namesakes.
    """
    places = np.flatnonzero(pods.is_balloon)
    stems = coded(pod.name.rpartition("-")[0] for pod in pods.at(places))
    columns = pods.shapes, pods.owners, pods.sizes, pods.labels
    groups = combined(stems.codes, *(each.codes[places] for each in columns))
    found = pods.at(places[groups.values])
    ends = np.cumsum(np.bincount(groups.codes))
    members = np.split(places[np.argsort(groups.codes, kind="stable")], ends)

    def stem(pod: PodLife) -> tuple[str, str]:
        return pod.cluster, f"{pod.namespace}/{pod.name.rpartition('-')[0]}"

    namesakes = {stem(pod): pod for pod in found if pod.size}
    for pod, its in zip(found, members, strict=False):
        like = pod if pod.size else namesakes.get(stem(pod), pod)
        owner = (pod.cluster, like.workload) if like.owner_name else stem(pod)
        yield pod, its, owner, like.size if like.size or like.runs_only_pause is not None else None


class _Blind(NamedTuple):
    gaps: Sequence[Gap]
    holes: Sequence[Gap]


def _wanted(
    created: Times, ended: Times, blind: _Blind, scrape_seconds: float
) -> tuple[Times, Times]:
    """The creations and ends that are not those of a balloon and its successor."""

    def noticed(times: Times) -> list[float]:
        return list(np.sort(np.fmax(times, _ends_of_gaps_at(times, blind.gaps))).tolist())

    # In a hole, the end of the predecessor was lost, and so that one still counts.
    created = np.where(np.isnan(created), -math.inf, created)
    starts = noticed(created[np.isnan(_ends_of_gaps_at(created, blind.holes))])
    ends = noticed(ended[~np.isnan(ended)])

    prompt = NO_WAIT_SECONDS + scrape_seconds / 2
    slow = _OVERLAP_SECONDS + scrape_seconds, _LAG_SECONDS + scrape_seconds
    # Wide pairs would put off a resize for as long as balloons are being preempted. So narrow
    # ones go first, unless these balloons are slow to end and narrow pairs are mere chance.
    narrow, wide = _unpaired(starts, ends, prompt, prompt), _unpaired(starts, ends, *slow)
    is_prompt = len(ends) - len(narrow[1]) >= _PROMPT_SHARE * (len(ends) - len(wide[1]))
    rises, falls = _unpaired(*narrow, *slow) if is_prompt else wide
    return np.array([*rises, *falls]), np.repeat([1.0, -1.0], [len(rises), len(falls)])


def _ends_of_gaps_at(times: Times, rising: Sequence[Gap]) -> Times:
    """NaN for a time that is in none."""
    # An object's time lacks its fraction.
    after = np.searchsorted(np.floor([gap.start for gap in rising]), times, side="right")
    ends = np.array([np.nan, *(gap.end for gap in rising)])[after]
    return np.where(times < ends, ends, np.nan)


def _unpaired(
    starts: Sequence[float], ends: Sequence[float], before: float, after: float
) -> tuple[list[float], list[float]]:
    """Each end takes the earliest start within so many seconds before and after it."""
    rises, falls, at = [], [], 0
    for end in ends:
        while at < len(starts) and starts[at] < end - before:
            rises.append(starts[at])
            at += 1
        if at < len(starts) and starts[at] <= end + after:
            at += 1
        else:
            falls.append(end)
    return [*rises, *starts[at:]], falls


def _means(times: Times, levels: Times, seconds: float, count: int) -> tuple[Times, Times]:
    """Over so many equal parts of the time."""
    edges, knots = np.linspace(0, seconds, count + 1), np.append(times, seconds)
    areas = np.append(0, np.cumsum(levels * np.diff(knots)))
    return edges[:-1], np.diff(np.interp(edges, knots, areas)) / np.diff(edges)
