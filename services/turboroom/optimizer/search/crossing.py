"""The search for a cluster with long traffic, where one run says much and costs much.

The late requests fall steadily as the active buffer grows. So for a standby count, a few runs of
the first draw find where they cross what the targets allow. Only the cheapest such crossing gets
all the draws, and is moved until it holds in enough of them.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from opentelemetry import trace

from turboroom.optimizer.domain.scenario import Buffers, Runs
from turboroom.optimizer.models.work import OnProgress
from turboroom.optimizer.search.draws import DrawEvaluator
from turboroom.optimizer.search.grid import counts_to_try

TOLERANCE = 0.005  # A saving of less than this share of the cost is not looked for.
_STANDBY_ROUNDS = 2
_ROOT = 0.25
_FAR = 2  # A strain that is so many times off says little about the slope at the crossing.
_AIM = 0.75  # Of the tolerance, above the crossing.
_STEEPNESS = 3  # Until two runs say better: 1% more active pods make 3% fewer requests late.
_ONLY_JUST = 0.97  # A strain from here on is at the crossing, but for chance.

_tracer = trace.get_tracer(__name__)


def search_crossings(
    evaluator: DrawEvaluator,
    most: Buffers,
    runs: Runs,
    near: Buffers | None,
    on_progress: OnProgress,
    to_beat: float = math.inf,
    tolerance: float = TOLERANCE,
) -> None:
    """What it finds is in the evaluator. With `near`, it keeps to that one's standby count.

    It gives up once the cost is clearly above `to_beat`.
    """
    actives, standbys = counts_to_try(most, runs.first.strides)
    with _tracer.start_as_current_span("search.crossing"):
        first = standbys[min(bisect_left(standbys, near.standby), len(standbys) - 1)] if near else 0
        columns = {first: _Column(evaluator, actives, first, tolerance)}
        _side_by_side(evaluator, [columns[first].cross(near.active if near else None, to_beat)])
        on_progress(0.3)
        if len(standbys) > 1 and not near:
            _try_standbys(evaluator, actives, standbys, columns)
        on_progress(0.7)
        for column in sorted(columns.values(), key=lambda each: each.cost):
            if column.cost < to_beat and column.confirm():
                break
        if column.standby and not near and columns[0].crossing and runs.first.is_compared:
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
        best = min(columns.values(), key=lambda each: each.cost)
        new = {standbys[at]: _Column(evaluator, actives, standbys[at]) for at in {*wanted} - tried}
        guess = best.crossing.active if best.crossing else None
        _side_by_side(evaluator, [each.cross(guess, best.cost) for each in new.values()])
        columns |= new
        tried.update(wanted)
        centre = min(tried, key=lambda place: columns[standbys[place]].cost)
        wanted = [(a + b) // 2 for a, b in pairwise(sorted(tried)) if centre in (a, b)]


def _side_by_side(evaluator: DrawEvaluator, searches: Sequence[Iterator[list[Buffers]]]) -> None:
    """Each yields the buffers whose first draw it needs to go on."""
    while wanted := [buffers for each in searches for buffers in next(each, [])]:
        evaluator.draw(dict.fromkeys(wanted, 1))


class _Column:
    """The active counts beside one standby count, by their places in that range."""

    def __init__(
        self, evaluator: DrawEvaluator, actives: range, standby: int, tolerance: float = TOLERANCE
    ) -> None:
        self._tolerance = tolerance
        self._evaluator, self._actives, self.standby = evaluator, actives, standby
        self._strains: dict[int, float] = {}
        self._safe: int | None = None
        self._has_room = False  # It is known to lie some way above the crossing, for other draws.

    @property
    def crossing(self) -> Buffers | None:
        return None if self._safe is None else self._at(self._safe)

    @property
    def cost(self) -> float:
        return math.inf if self._safe is None else self._cost(self._safe)

    @property
    def _only_just_holds(self) -> bool:
        return self._safe is not None and _ONLY_JUST < self._strains[self._safe] < 1

    def cross(self, guess: int | None, to_beat: float) -> Iterator[list[Buffers]]:
        """It stops once too few active pods cost more than what is to be beaten."""
        last, widths = len(self._actives) - 1, [math.inf] * 3
        probes = [0, last // 2] if guess is None else [min(round(guess / self._actives.step), last)]
        while True:
            yield [self._at(at) for at in probes]
            self._strains |= {at: self._evaluator.tallies[self._at(at)].strain for at in probes}
            self._safe = min((at for at, each in self._strains.items() if each <= 1), default=None)
            high = last + 1 if self._safe is None else self._safe
            low = max((at for at in self._strains if at < high), default=-1)
            is_near = low >= 0 and self._cost(low) > (1 - self._tolerance) * min(self.cost, to_beat)
            if is_near or high - low == 1:
                return
            at, rise = self._estimate(low, high), self._rise(low, high)
            slack = min(self._tolerance * self.cost / rise, (high - low) / 2) if rise else 0
            if at is not None and self._only_just_holds and max(high - at, 1) <= slack:
                self._has_room = high - at >= slack / 2
                return
            widths.append(high - low if low >= 0 and high <= last else math.inf)
            if at is None or 2 * widths[-1] > widths[-4]:
                at = self._blind(low, high)
            elif rise:
                # A run that just holds may be the last one, and so may a dear one that misses.
                too_dear = max(self.cost - to_beat, 0) / rise
                at = min(at + _AIM * slack, high - max(slack, too_dear))
            probes = [min(max(round(at), low + 1), high - 1)]

    def confirm(self) -> bool:
        assert self._safe is not None
        evaluator, last = self._evaluator, len(self._actives) - 1
        # What the tolerance is worth here, if each pod adds as much to the cost as the first did.
        saving = self.cost - min(map(self._cost, self._strains))
        span = self._safe - min(self._strains)
        step = max(int(self._tolerance * self.cost * span / saving), 1) if saving else 1

        def holds(steps: int) -> bool:
            assert self._safe is not None
            return evaluator.valid([self._at(min(self._safe + steps * step, last))])[0]

        is_tight = self._only_just_holds and not self._has_room and evaluator.draw_count > 1
        least = int(step > 1 and is_tight)
        least = -(self._safe // step) if evaluator.spare_count else least
        return (
            least_that(holds, 0, least, max(math.ceil((last - self._safe) / step), 1), 1)
            is not None
        )

    def _estimate(self, low: int, high: int) -> float | None:
        """Where a line through two near points crosses, if that is between these places.

        A root of the strain is about straight, since fewer bursts overflow, each by less.
        """
        roots = {at: math.pow(strain, _ROOT) for at, strain in self._strains.items()}
        nearest = sorted(roots, key=lambda at: abs(roots[at] - 1))[:2]
        one, other = min(nearest), max(nearest)
        if one == other:
            return one * math.pow(self._strains[one], 1 / _STEEPNESS) if one else high / 2
        is_far = not all(1 / _FAR < self._strains[at] < _FAR for at in nearest)
        if low in roots and high in roots and (is_far or roots[one] <= roots[other]):
            one, other = low, high
        if roots[one] <= roots[other]:
            return None
        at = max(one + (other - one) * (roots[one] - 1) / (roots[one] - roots[other]), 0)
        return at if low <= at <= high else None

    def _rise(self, low: int, high: int) -> float:
        """What one place adds to the cost of the crossing. 0: that is not known."""
        other = low if low >= 0 else min((at for at in self._strains if at > high), default=None)
        if self._safe is None or other is None:
            return 0
        return max((self._cost(other) - self.cost) / (other - high), 0)

    def _blind(self, low: int, high: int) -> float:
        """Within a bracket by halves, and out of one in growing steps."""
        gap = max(self._strains) - min(self._strains) + 1
        if high not in self._strains:
            return low + 3 * gap
        if low not in self._strains:
            return high - 3 * gap
        return (low + high) / 2

    def _at(self, place: int) -> Buffers:
        return Buffers(self._actives[place], self.standby)

    def _cost(self, place: int) -> float:
        return self._evaluator.tallies[self._at(place)].total_pods[0]


def least_that(
    holds: Callable[[int], bool], guess: int, least: int, most: int, step: int = 2
) -> int | None:
    """In growing steps from the guess, and then by halving. What it returns was seen to hold."""
    low, high, at = least - 1, most + 1, min(max(guess, least), most)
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
