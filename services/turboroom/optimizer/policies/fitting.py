"""Fits each kind of shape to the lateness table: on all parts, and on all but one in turn."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from turboroom.optimizer.domain.clock import minutes_of_week
from turboroom.optimizer.domain.policy import recent_counts
from turboroom.optimizer.policies.history import History, busy_days
from turboroom.optimizer.policies.lateness import Floats, Lateness, sizes_between
from turboroom.optimizer.policies.schedules import (
    DAY_SLOTS,
    WEEK_SLOTS,
    Week,
    fit_week,
    similar_weekdays,
)
from turboroom.optimizer.policies.shapes import (
    SLOT_MINUTES,
    Constraints,
    Following,
    Shape,
    Split,
    scaled,
)
from turboroom.runtime.durations import HOUR_MS, MINUTE_MS

MOST_PERIODS = 24
DAYS_FOR_WEEKDAYS = 11  # With fewer, most weekdays are seen only once, so all get the same periods.

_GROUP_COUNTS = 1, 2, 3, 4, 7
# What a period must save, as a share of the best constant.
_FEES = 0.03, 0.008, 0.002, 0.0005
# The lookbacks to try in minutes, and by what factor each cover differs from the next.
_ALONE = (2, 5, 10, 15, 30, 60, 180), 1.3
_BESIDE_PERIODS = (5, 15, 60), 2.0
_LEAST_FOLLOWED = 0.01  # Of the best constant, on average.
_SIZE_RATIO = 1.12
_PRICE_OF_A_PERIOD = 0.005  # Of the best constant: what one more line to read must save.
_MOST_MARGIN, _HALVINGS = 2, 7


class Fit(NamedTuple):
    shape: Shape  # From all the history.
    unseen: Sequence[Shape]  # For each part, from the others.
    mean_size: float  # Of those, scaled to be as late as is allowed. It is only an estimate.


class _Cheapest:
    """The best shape so far, for each training."""

    def __init__(self, count: int) -> None:
        self.costs = [math.inf] * count
        self.shapes: list[Shape | None] = [None] * count

    def offer(self, index: int, cost: float, shape: Shape) -> None:
        if cost < self.costs[index]:
            self.costs[index], self.shapes[index] = cost, shape


class Fitter:
    """A training is the parts that one shape is fitted on. Costs are mean sizes."""

    def __init__(self, history: History, constraints: Constraints, lateness: Lateness) -> None:
        self._history, self._constraints, self._lateness = history, constraints, lateness
        self._trainings = np.array([history.all_parts, *history.all_but_one])
        self._minutes_in = self._trainings[:, lateness.part_of]
        self._allowed = [max(lateness.allowed(parts), 1e-9) for parts in self._trainings]
        sizes = sizes_between(lateness.rungs[1], lateness.rungs[-1], _SIZE_RATIO)
        self._sizes = np.array(constraints.in_whole_strides(sizes), np.float64)
        start_ms = history.scenario.start_time_ms or 0
        self._clock = minutes_of_week(lateness.moments_ms + start_ms, constraints.time_zone)
        self._rates: dict[int, Floats] = {}

    def follow(self) -> Fit | None:
        lateness, best = self._lateness, _Cheapest(len(self._trainings))
        for following in self._followings(*_ALONE):
            paid, ready = self._followed(following)
            by_part = lateness.summed(
                ready, self._sizes, lateness.part_of, self._history.part_count
            )
            for index, late in enumerate(self._trainings @ by_part):
                if len(enough := self._sizes[late <= self._allowed[index]]):
                    cost = enough[0] + paid.mean(where=self._minutes_in[index])
                    best.offer(index, cost, Shape(np.full(WEEK_SLOTS, enough[0]), following))
        return self._judged(best)

    def schedule(self, also_follows: bool) -> Fit | None:
        lateness, constant, part_count = (
            self._lateness,
            self._lateness.constant,
            self._history.part_count,
        )
        slots = self._clock // SLOT_MINUTES
        cells = lateness.part_of * WEEK_SLOTS + slots
        minutes = [np.bincount(slots[each], None, WEEK_SLOTS) for each in self._minutes_in]
        has_luck = self._history.scenario.capacity.needs_margin
        groups = [
            similar_weekdays(self._clock[each], lateness.request_counts[each], has_luck)
            for each in self._minutes_in
        ]
        has_weekdays = int(np.ptp(busy_days(self._history.scenario))) + 1 >= DAYS_FOR_WEEKDAYS
        counts = _GROUP_COUNTS if has_weekdays else (1,)
        best = {form: _Cheapest(len(self._trainings)) for form in product(counts, _FEES)}
        for following in self._followings(*_BESIDE_PERIODS) if also_follows else [None]:
            paid, ready = self._followed(following)
            by_cell = lateness.summed(ready, self._sizes, cells, part_count * WEEK_SLOTS)
            by_part = by_cell.reshape(part_count, 7, DAY_SLOTS, -1)
            for index, parts in enumerate(self._trainings):
                self._history.interrupt.check()
                followed, allowed = paid.mean(where=self._minutes_in[index]), self._allowed[index]
                for count in counts:
                    if all(followed >= best[count, fee].costs[index] for fee in _FEES):
                        continue
                    days, seen = groups[index][count], minutes[index]
                    week = Week(
                        seen.reshape(7, -1), by_part[parts], self._sizes, days, has_weekdays
                    )
                    for fee in _FEES:
                        if (sizes := fit_week(week, fee * constant, allowed, constant)) is not None:
                            cost = followed + np.average(sizes, weights=seen)
                            best[count, fee].offer(index, cost, Shape(sizes, following))
        return self._simplest([fit for each in best.values() if (fit := self._judged(each))])

    def _simplest(self, fits: list[Fit]) -> Fit | None:
        counts = [len(self._constraints.policy(fit.shape, 1, Split(1, 1)).periods) for fit in fits]
        readable = [pair for pair in zip(counts, fits, strict=True) if 0 < pair[0] <= MOST_PERIODS]
        price = _PRICE_OF_A_PERIOD * self._lateness.constant
        readable.sort(key=lambda pair: (pair[1].mean_size + price * pair[0], pair[0]))
        return readable[0][1] if readable else None

    def _judged(self, best: _Cheapest) -> Fit | None:
        shapes = [each for each in best.shapes if each]
        if len(shapes) < len(best.shapes):
            return None
        return Fit(shapes[0], shapes[1:], self._mean_size(shapes[1:]))

    def _mean_size(self, unseen: Sequence[Shape]) -> float:
        lateness, by_part = self._lateness, []
        for shape in unseen:
            scheduled = self._constraints.by_minute(shape)[self._clock]
            needed = shape.week[self._clock // SLOT_MINUTES]
            by_part.append([scheduled, needed, *self._followed(shape.following)])
        scheduled, needed, paid, ready = np.choose(lateness.part_of, by_part)
        low, high, found = 1 / _MOST_MARGIN, _MOST_MARGIN, math.inf
        for _ in range(_HALVINGS):
            scale = (low * high) ** 0.5
            sizes = scaled(needed, scale) + ready * scale
            late = lateness.summed(sizes, np.zeros(1), lateness.part_of, len(unseen))
            if late.sum() <= self._allowed[0]:
                high, found = scale, float(np.mean(scaled(scheduled, scale) + paid * scale))
            else:
                low = scale
        return found

    def _followings(self, lookbacks: Sequence[int], ratio: float) -> Iterator[Following]:
        """By rising cost, so that the dearest are soon known to be of no use."""
        mean_rate = self._lateness.request_counts.mean() / MINUTE_MS
        powers = range(int(math.log(_LEAST_FOLLOWED, ratio)), 1)
        for power, minutes in product(powers, lookbacks):
            self._history.interrupt.check()
            yield Following(minutes * MINUTE_MS, self._lateness.constant * ratio**power / mean_rate)

    def _followed(self, following: Following | None) -> Floats:
        """Two rows by minute: the pods that it pays for, and those that are ready."""
        if not following:
            return np.zeros((2, len(self._clock)))
        if following.lookback_ms not in self._rates:
            self._rates[following.lookback_ms] = self._rates_within(following.lookback_ms)
        return np.ceil(self._rates[following.lookback_ms] * following.cover_ms)

    def _rates_within(self, lookback_ms: int) -> Floats:
        scenario = self._history.scenario
        lag = max(self._constraints.lead_minutes - 1, 1)
        # A fall saves nothing until the nodes have gone, and a rise helps once they have come.
        kept = min(scenario.capacity.unneeded_for_ms, HOUR_MS) // MINUTE_MS
        counts = recent_counts(scenario.arrivals.times_ms, self._lateness.moments_ms, lookback_ms)
        paid = sliding_window_view(np.pad(counts, (kept, 0)), kept + 1).max(axis=1) / lookback_ms
        return np.array([paid, np.minimum(paid, np.pad(paid, (lag, 0))[:-lag])])
