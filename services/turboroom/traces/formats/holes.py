"""Finds where a log lacks entries, from the pods that appear in it with no creation.

If such a pod's creationTimestamp is later than the log's start, the silence around that time is a
hole, and the pod counts as a request. Without bodies, a silence is a hole if pods appear after it
that are too old for their kind, and others from before it never end.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turboroom.kube.history import Gap
from turboroom.kube.lives import PodLife, Role
from turboroom.traces.formats.pods import NEVER_FINISH

# A pod's creation may have been under way when the log began.
_LEAD_SECONDS = 10
# It takes so many whole lives to say how long such pods live, and so many strays to show a hole.
_LEAST_LIVES, _LEAST_STRAYS = 20, 5
_LEAST_SILENCE_SECONDS = 60

_Kin = tuple[str, str]


class Logged(NamedTuple):
    pod: PodLife  # Its creation is that of the log's entry, if there is one.
    first_seen: float
    last_seen: float
    stated_creation: float | None  # In a body.


def silences_around(creations: Iterable[float], times: Sequence[float]) -> list[Gap]:
    """Where no entry was logged, though a pod was created. The entries' times are rising."""
    found = set()
    for created in creations:
        if times[0] + _LEAD_SECONDS < created < times[-1]:
            # An object's time lacks its fraction.
            ends = (min(bisect_right(times, at), len(times) - 1) for at in (created, created + 1))
            end = max(ends, key=lambda end: times[end] - times[end - 1])
            found.add(Gap(times[end - 1], times[end]))
    return sorted(found)


def find_holes(logged: Sequence[Logged], times: Sequence[float]) -> tuple[list[Gap], list[PodLife]]:
    """For one cluster. Returns the pods too, with what the holes say of their lives."""
    # A log's policy may leave out the creations of a namespace, or their names.
    named = {each.pod.namespace for each in logged if each.pod.created}
    named -= {each.pod.namespace for each in logged if not each.pod.name}
    strays = [
        each
        for each in logged
        if not each.pod.created
        and each.pod.namespace in named
        and each.pod.role in (None, Role.PLACEHOLDER)
    ]
    if not strays:
        return [], [each.pod for each in logged]
    longest = _longest_lives(each.pod for each in logged)
    holes = silences_around(filter(None, (each.stated_creation for each in strays)), times)
    undated = [each for each in strays if not each.stated_creation]
    holes = sorted({*holes, *_silences_before(undated, logged, longest, times)})
    if not holes:
        return [], [each.pod for each in logged]
    mended = (_mended(each, holes, longest.get(_kin(each.pod)), times) for each in logged)
    return holes, [pod for pod in mended if pod]


def _kin(pod: PodLife) -> _Kin:
    """Without bodies, only their names show which pods are alike."""
    return pod.namespace, re.split(r"[-0-9]", pod.name, maxsplit=1)[0]


def _longest_lives(pods: Iterable[PodLife]) -> dict[_Kin, float]:
    """Of the pods that end by themselves. A Deployment's oldest may be of any age."""
    lives = defaultdict[_Kin, list[float]](list)
    for pod in pods:
        if pod.created and pod.ended and not pod.role and pod.owner_kind not in NEVER_FINISH:
            lives[_kin(pod)].append(pod.ended - pod.created)
    return {kin: max(each) for kin, each in lives.items() if len(each) >= _LEAST_LIVES}


def _silences_before(
    undated: Sequence[Logged],
    logged: Sequence[Logged],
    longest: dict[_Kin, float],
    times: Sequence[float],
) -> Iterator[Gap]:
    """Those after which pods appear too late to be from before the log, and others never end."""
    ends = [n for n in range(1, len(times)) if times[n] - times[n - 1] >= _LEAST_SILENCE_SECONDS]
    silences = [Gap(times[end - 1], times[end]) for end in ends]
    appeared, vanished = Counter[int](), Counter[int]()
    for each in undated:
        life = longest.get(_kin(each.pod))
        before = bisect_right(silences, each.first_seen, key=lambda gap: gap.end) - 1
        if life and before >= 0 and times[0] < each.first_seen - life < silences[before].end:
            appeared[before] += 1
    for each in logged:
        life = longest.get(_kin(each.pod))
        after = bisect_left(silences, each.last_seen, key=lambda gap: gap.start)
        if life and each.pod.created and not each.pod.ended and after < len(silences):
            vanished[after] += silences[after].start < each.pod.created + life < times[-1]
    for number, count in appeared.items():
        if vanished[number] and count + vanished[number] >= _LEAST_STRAYS:
            yield silences[number]


def _mended(
    seen: Logged, holes: Sequence[Gap], longest_life: float | None, times: Sequence[float]
) -> PodLife | None:
    """None for a request of which it is known only that it came in a hole."""
    pod = seen.pod
    before = bisect_right(holes, seen.first_seen, key=lambda gap: gap.end)
    after = bisect_left(holes, seen.last_seen, key=lambda gap: gap.start)
    if pod.created:
        is_overdue = longest_life and not pod.ended and pod.created + longest_life < times[-1]
        has_lost_its_end = is_overdue and after < len(holes)
        return replace(pod, deleted=holes[after].start) if has_lost_its_end else pod
    if seen.stated_creation:
        is_new = seen.stated_creation > times[0] + _LEAD_SECONDS
        return replace(pod, created=seen.stated_creation) if is_new else pod
    if before and pod.role is Role.PLACEHOLDER:
        return replace(pod, created=sum(holes[before - 1]) / 2)
    return None if before and longest_life else pod
