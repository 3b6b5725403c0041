"""Finds the frontier, the least valid standby count for each active count, and its cheapest point.

More active pods never make a request later. The search assumes the same of standby pods. Candidates
are tried in rounds whose size does not depend on the machine, so neither does the result.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.interface import Evaluator
from turboroom.optimizer.models.work import OnProgress

COST_TIE = 1e-9
MAX_FRONTIER_POINTS = 2000

# Fewer candidates than this in a round would leave lanes idle.
_ROUND = 32
# How many gaps of a thinned frontier each round of the search for the best plan looks into.
_GAPS_A_ROUND = 128


def spread(low: int, high: int, count: int) -> list[int]:
    """Up to `count` numbers, evenly spaced strictly between the two."""
    count = min(count, high - low - 1)
    return [low + (high - low) * (index + 1) // (count + 1) for index in range(count)]


def frontier_ends(evaluator: Evaluator, most: Buffers) -> tuple[int, int | None]:
    """The least valid active count with the most standby pods, and with none, if there is one.

    `most` must be valid.
    """
    brackets = {0: (-1, most.active + 1), most.standby: (-1, most.active)}
    while probes := [
        Buffers(active, standby)
        for standby, (low, high) in brackets.items()
        for active in spread(low, high, _ROUND // 2)
    ]:
        for (active, standby), valid in zip(probes, evaluator.valid(probes), strict=True):
            low, high = brackets[standby]
            brackets[standby] = (low, min(high, active)) if valid else (max(low, active), high)
    first, last = brackets[most.standby][1], brackets[0][1]
    return min(first, last), last if last <= most.active else None


class FrontierTracer:
    """What is known of the least valid standby count, at each of a growing set of active counts."""

    def __init__(self, evaluator: Evaluator, most: int, first: int, last: int | None) -> None:
        self._evaluator, self._most, self._last = evaluator, most, last
        self._valid = {first: most}  # The least standby count that was found valid.
        self._invalid: dict[int, int] = {}  # The highest that was found invalid.

    def solve(self, actives: Sequence[int], on_progress: OnProgress) -> list[Buffers]:
        """The frontier at these active counts, which lie between `first` and `last`."""
        active = np.array(sorted({*self._valid, *actives}))
        low, high = np.full(len(active), -1), np.full(len(active), self._most)
        if self._last is not None:
            low[active < self._last], high[active == self._last] = 0, 0
        for found, bound in ((self._invalid, low), (self._valid, high)):
            bound[np.searchsorted(active, list(found))] = list(found.values())
        while True:
            # What is valid stays so with more active pods, and what is invalid with fewer.
            high = np.minimum.accumulate(high)
            low[low >= high] = -1  # A larger standby count failed where a smaller one works.
            low = np.maximum.accumulate(low[::-1])[::-1]
            solved = high - low == 1
            if solved.all():
                break
            on_progress(float(solved.mean()))
            probes = _next_probes(np.stack([active, low, high], axis=1), solved)
            places = np.searchsorted(active, [probe.active for probe in probes]).tolist()
            for at, probe, valid in zip(places, probes, self._evaluator.valid(probes), strict=True):
                bound, tighter = (high, min) if valid else (low, max)
                bound[at] = tighter(bound[at], probe.standby)
        self._invalid = dict(zip(active.tolist(), low.tolist(), strict=True))
        self._valid = dict(zip(active.tolist(), high.tolist(), strict=True))
        return [Buffers(each, self._valid[each]) for each in actives]


# An active count, a standby count that is invalid there (or -1), and one that is valid.
Column = Sequence[int]


def _next_probes(columns: NDArray[np.int64], solved: NDArray[np.bool_]) -> list[Buffers]:
    """Work on a few columns of each unsolved stretch: solving them narrows the others."""
    edges = np.flatnonzero(np.diff(solved, prepend=True, append=True)).tolist()
    chosen: list[tuple[Column, int | None]] = []
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        if start == 0 or end == len(columns):
            chosen += [(columns[index].tolist(), None) for index in {start, end - 1}]
        else:
            left, right = columns[start - 1].tolist(), columns[end].tolist()
            inner = columns[spread(start - 1, end, 3)].tolist()
            chosen += [(each, _on_line(left, right, each[0])) for each in inner]

    def probes(extra: int) -> set[Buffers]:
        return {Buffers(c[0], s) for c, guess in chosen for s in _standbys_to_try(c, guess, extra)}

    # Lanes that would be idle cut the brackets further.
    needed = probes(0)
    room = -len(needed) % _ROUND
    spare = sorted(probes(room // len(chosen) + 2) - needed)
    return sorted([*needed, *(spare[index] for index in spread(-1, len(spare), room))])


def _on_line(left: Column, right: Column, active: int) -> int:
    return left[2] + round((right[2] - left[2]) * (active - left[0]) / (right[0] - left[0]))


def _standbys_to_try(column: Column, guess: int | None, extra: int) -> list[int]:
    _, low, high = column
    middle = (low + high) // 2
    if guess is None:
        tries = [middle]
    elif low < guess <= high:
        tries = [guess - 1, guess]
    elif guess <= low:
        # The guess was wrong: go on in steps that grow with the distance from it.
        tries = [min(low + 3 * (low - guess) + 1, middle)]
    else:
        tries = [max(high - 3 * (guess - high) + 2, middle)]
    return [standby for standby in tries if low < standby < high] + spread(low, high, extra)


def thinned(first: int, last: int) -> list[int]:
    """The frontier's active counts. If some are left out, there is room for the best plan's."""
    if last - first < MAX_FRONTIER_POINTS:
        return list(range(first, last + 1))
    return [first, *spread(first, last, MAX_FRONTIER_POINTS - 3), last]


def cheapest(total_pods: dict[Buffers, float]) -> Buffers:
    """Ties go to fewer active, then fewer standby pods."""
    lowest = min(total_pods.values())
    return min(buffers for buffers, cost in total_pods.items() if cost <= lowest + COST_TIE)


def cheapest_between(
    evaluator: Evaluator, tracer: FrontierTracer, total_pods: dict[Buffers, float]
) -> Buffers:
    """The cheapest plan, also among the active counts that a thinned frontier leaves out.

    A plan in a gap has no fewer standby pods than the gap's right end, and removing one active pod
    saves at most the cost of one pod. That bounds its cost from below, with no simulation.
    """
    total_pods = dict(total_pods)
    gaps = list(pairwise(total_pods))
    while True:
        best = cheapest(total_pods)
        hopeful = [
            (best not in (a, b), bound, (a, b))
            for a, b in gaps
            if b.active - a.active > 1 and a.standby > b.standby
            if (bound := total_pods[b] - (b.active - a.active - 1)) <= total_pods[best] + COST_TIE
        ]
        if not hopeful:
            return best
        gaps = [gap for _, _, gap in sorted(hopeful)]
        chosen, gaps = gaps[:_GAPS_A_ROUND], gaps[_GAPS_A_ROUND:]
        inner = [spread(a.active, b.active, 3) for a, b in chosen]
        points = tracer.solve([active for actives in inner for active in actives], lambda _: None)
        total_pods.update(zip(points, evaluator.total_pods(points), strict=True))
        at = {point.active: point for point in points}
        gaps += [
            gap
            for (a, b), actives in zip(chosen, inner, strict=True)
            for gap in pairwise([a, *(at[active] for active in actives), b])
        ]
