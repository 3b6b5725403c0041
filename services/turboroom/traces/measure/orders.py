"""When nodes of several types were ordered, by packing the waiting pods as an autoscaler does."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from turboroom.kube.history import HALF_A_LOOP_SECONDS, NO_WAIT_SECONDS
from turboroom.traces.census.codes import Places, Times
from turboroom.traces.measure.pool import Pool

_MOST_NODES, _MOST_STEPS = 500, 200_000

_Amounts = list[float]
_Waiting = list[tuple[_Amounts, int]]  # Sizes with their counts, the largest first.


def seconds_since_need(
    pool: Pool, nodes: Places, arrivals: Times, usual: float, reaction: float
) -> tuple[Places, Times]:
    """The last nodes, as far as the work allows, and a sample for each. 0: no pod needed it.

    At each moment, the pods that fit on no node that is on its way order one of the next to come.
    An order may go to the wrong one of those, which widens the spread but keeps the mean.
    """
    pods, first = pool.census.pods, max(len(nodes) - _MOST_NODES, 0)
    since = arrivals[first] - 2 * usual
    waits = pool.stays.only((pool.stays.wait > NO_WAIT_SECONDS) & (pool.stays.since > since))
    starts, codes = waits.since - waits.wait + reaction, pods.sizes.codes[waits.pod]
    names = sorted({name for code in set(codes.tolist()) for name in pods.sizes.values[code]})
    sizes = {c: [pods.sizes.values[c].get(name, 0) for name in names] for c in set(codes.tolist())}
    rooms = [[pool.rooms[node].get(name, 0) for name in names] for node in nodes.tolist()]

    # A node that came may have been taken by other pods than it was for.
    moments = np.unique(np.ceil(2 * np.append(starts, arrivals + HALF_A_LOOP_SECONDS)) / 2)
    ordered = np.where(np.arange(len(nodes)) < first, -math.inf, math.inf)
    waiting, steps = Counter[int](), 0
    changes = sorted(
        (time, change, code)
        for start, end, code in zip(
            starts.tolist(), waits.since.tolist(), codes.tolist(), strict=True
        )
        if start < end
        for time, change in ((start, 1), (end, -1))
    )[::-1]
    for now in moments[moments >= since].tolist():
        while changes and changes[-1][0] <= now:
            _, change, code = changes.pop()
            waiting[code] += change
        waiting = +waiting
        left = sorted(((sizes[code], count) for code, count in waiting.items()), reverse=True)
        coming = range(*np.searchsorted(arrivals, [now - 1, now + 2 * usual]))
        if (steps := steps + len(left) * len(coming)) > _MOST_STEPS:
            ordered = ordered[: coming.start]
            break
        for node in (node for node in coming if ordered[node] < now):
            left = _rest(left, rooms[node])
        free = [n for n in coming if ordered[n] > now and arrivals[n] > now + usual / 2]
        while left and (new := _next_for(left, free, rooms)) is not None:
            ordered[new], left = now, _rest(left, rooms[new])
            free.remove(new)
    sampled = np.arange(first, len(ordered))
    return sampled, (arrivals[sampled] - ordered[sampled] + reaction).clip(min=0)


def _next_for(left: _Waiting, free: Sequence[int], rooms: Sequence[_Amounts]) -> int | None:
    """The first that has room for the largest."""
    return next((node for node in free if _count_on(rooms[node], left[0][0])), None)


def _rest(waiting: _Waiting, room: _Amounts) -> _Waiting:
    left = []
    for size, count in waiting:
        if taken := min(count, _count_on(room, size)):
            room = [has - taken * needs for has, needs in zip(room, size, strict=True)]
        if count > taken:
            left.append((size, count - taken))
    return left


def _count_on(room: _Amounts, size: _Amounts) -> int:
    counts = (has / needs for has, needs in zip(room, size, strict=True) if needs)
    return int(min(counts, default=10**6) + 1e-9)
