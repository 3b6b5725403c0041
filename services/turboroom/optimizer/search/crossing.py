"""The search for a cluster with long traffic, where one run says much and costs much.

The late requests fall steadily as the active buffer grows. So for a standby count, a few runs of
the first draw find where they cross what the targets allow. Only the cheapest such crossing gets
all the draws, and is moved until it holds in enough of them.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise

from opentelemetry import trace

from turboroom.optimizer.domain.scenario import Buffers, Runs
from turboroom.optimizer.models.work import OnProgress
from turboroom.optimizer.search.draws import DrawEvaluator
from turboroom.optimizer.search.grid import counts_to_try

_TOLERANCE = 0.0025  # A saving of less than this share of the cost is not looked for.
_STANDBY_ROUNDS = 3

_tracer = trace.get_tracer(__name__)


def search_crossings(
    evaluator: DrawEvaluator,
    most: Buffers,
    runs: Runs,
    near: Buffers | None,
    on_progress: OnProgress,
) -> None:
    """What it finds is in the evaluator. With `near`, it keeps to that one's standby count."""
    actives, standbys = counts_to_try(most, runs.first.strides)
    with _tracer.start_as_current_span("search.crossing"):
        first = standbys[min(bisect_left(standbys, near.standby), len(standbys) - 1)] if near else 0
        columns = {first: _Column(evaluator, actives, first)}
        columns[first].cross(near.active if near else None, math.inf)
        on_progress(0.3)
        if len(standbys) > 1 and not near:
            _try_standbys(evaluator, actives, standbys, columns)
        on_progress(0.7)
        for column in sorted(columns.values(), key=lambda each: each.cost):
            if column.cost < math.inf and column.confirm():
                break
        if column.standby and not near and columns[0].crossing:
            columns[0].confirm()  # The plan is compared with active pods alone.


def _try_standbys(
    evaluator: DrawEvaluator, actives: range, standbys: Sequence[int], columns: dict[int, "_Column"]
) -> None:
    """Up to twice the active pods that would do alone, and then ever nearer to the best."""
    alone = columns[0].crossing
    last = len(standbys) - 1
    top = last if alone is None else min(bisect_left(standbys, 2 * alone.active), last)
    wanted, tried = [top // 2, top // 4, top], {0}
    for _ in range(_STANDBY_ROUNDS + 1):
        for place in (each for each in wanted if each not in tried):
            tried.add(place)
            best = min(columns.values(), key=lambda each: each.cost)
            columns[standbys[place]] = column = _Column(evaluator, actives, standbys[place])
            column.cross(best.crossing.active if best.crossing else None, best.cost)
        centre = min(tried, key=lambda place: columns[standbys[place]].cost)
        wanted = [(a + b) // 2 for a, b in pairwise(sorted(tried)) if centre in (a, b)]


class _Column:
    """The active counts beside one standby count, by their places in that range."""

    def __init__(self, evaluator: DrawEvaluator, actives: range, standby: int) -> None:
        self._evaluator, self._actives, self.standby = evaluator, actives, standby
        self._strains: dict[int, float] = {}
        self._safe: int | None = None

    @property
    def crossing(self) -> Buffers | None:
        return None if self._safe is None else self._at(self._safe)

    @property
    def cost(self) -> float:
        return math.inf if self._safe is None else self._cost(self._safe)

    def cross(self, guess: int | None, to_beat: float) -> None:
        """It stops once too few active pods cost more than what is to be beaten."""
        last, width = len(self._actives) - 1, math.inf
        probes = [0, last // 2]
        if guess is not None:
            probes = [guess * part // 20 // self._actives.step for part in (18, 20)]
        while probes := sorted({min(max(at, 0), last) for at in probes} - {*self._strains}):
            self._evaluator.draw(dict.fromkeys(map(self._at, probes), 1))
            self._strains |= {at: self._evaluator.tallies[self._at(at)].strain for at in probes}
            self._safe = min((at for at, each in self._strains.items() if each <= 1), default=None)
            high = last + 1 if self._safe is None else self._safe
            below = sorted(at for at in self._strains if at < high)
            low = below[-1] if below else -1
            if high - low == 1 or (
                below and self._cost(low) > (1 - _TOLERANCE) * min(self.cost, to_beat)
            ):
                return
            probes, width = (
                self._estimates(below, high, has_halved=2 * (high - low) <= width),
                high - low,
            )

    def confirm(self) -> bool:
        assert self._safe is not None
        evaluator, last = self._evaluator, len(self._actives) - 1
        # What the tolerance is worth here, if each pod adds as much to the cost as the first did.
        saving = self.cost - min(map(self._cost, self._strains))
        span = self._safe - min(self._strains)
        step = max(int(_TOLERANCE * self.cost * span / saving), 1) if saving else 1

        def holds(steps: int) -> bool:
            assert self._safe is not None
            return evaluator.valid([self._at(min(self._safe + steps * step, last))])[0]

        least = -(self._safe // step) if evaluator.spare_count else 0
        return least_that(holds, 0, least, math.ceil((last - self._safe) / step)) is not None

    def _estimates(self, below: list[int], high: int, has_halved: bool) -> list[int]:
        """The curve bends upwards, so one line through known points falls short and one beyond."""
        low, strains = below[-1] if below else -1, self._strains
        found = [low + (high - low) / 3, low + 2 * (high - low) / 3]
        if has_halved and len(below) > 1 and strains[below[-2]] > strains[low]:
            found[0] = self._where_one(below[-2], low)
            found[1] = found[0] + max((found[0] - low) / 8, 1)
        elif has_halved and below and high in strains:
            found[1] = self._where_one(low, high)
            found[0] = found[1] - (found[1] - low) / 4
        elif not below:
            found[0] = 0
        return [min(max(math.ceil(at), low + 1), high - 1) for at in found]

    def _where_one(self, one: int, other: int) -> float:
        strains = self._strains
        return one + (other - one) * (strains[one] - 1) / (strains[one] - strains[other])

    def _at(self, place: int) -> Buffers:
        return Buffers(self._actives[place], self.standby)

    def _cost(self, place: int) -> float:
        return self._evaluator.tallies[self._at(place)].total_pods[0]


def least_that(holds: Callable[[int], bool], guess: int, least: int, most: int) -> int | None:
    """In growing steps from the guess, and then by halving. What it returns was seen to hold."""
    low, high, at, step = least - 1, most + 1, min(max(guess, least), most), 2
    while high - low > 1:
        low, high = (low, at) if holds(at) else (at, high)
        if high > most:
            at = min(low + step, most)
        elif low < least:
            at = max(high - step, least)
        else:
            at = (low + high) // 2
        step *= 2
    return high if high <= most else None
