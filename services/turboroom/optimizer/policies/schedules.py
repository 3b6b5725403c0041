"""Fits the size of each slot of the week: the fewest pods with no more lateness than is allowed."""

from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from turboroom.core.simulation.common.fits import cheapest_levels
from turboroom.optimizer.domain.clock import DAY_MINUTES
from turboroom.optimizer.policies.lateness import Floats
from turboroom.optimizer.policies.shapes import SLOT_MINUTES

DAY_SLOTS = DAY_MINUTES // SLOT_MINUTES
WEEK_SLOTS = 7 * DAY_SLOTS

_PRICE_RANGE, _HALVINGS = 1e4, 10
_MINUTES_TO_COMPARE = 30
_CHANCE, _RARE_CHANCE = 2, 16  # How many variances alike days differ by: on average, and at most.
_SMALL_STEP = 2  # Pods. Periods so near the base only split the difference between two bases.
_NEARBY_SLOTS, _ONE_OFF_RATIO = 3, 4
_IDLE_SHARE = 0.05  # Of the lateness that a period prevents on the average day.

Groups = list[list[int]]  # Of weekdays that share their periods, from 0.


class Week:
    """The days that are fitted on, laid over one another in groups of weekdays."""

    def __init__(
        self,
        minutes: NDArray[np.int64],
        lateness: Floats,
        sizes: Floats,
        groups: Groups,
        knows_weekdays: bool,
    ) -> None:
        """`minutes` is by weekday and slot, and `lateness` by part, weekday, slot and size."""
        self.minutes, self.lateness = minutes, lateness.sum(axis=0)
        self.sizes, self.groups = sizes, groups
        self.knows_weekdays = knows_weekdays  # Whether there is enough history to tell them apart.
        self.weights = np.stack([minutes[days].sum(axis=0) for days in groups]) / minutes.sum()
        by_day = (lateness[:, days].reshape(-1, DAY_SLOTS, len(sizes)) for days in groups)
        usual = np.stack([*map(_without_one_offs, by_day)])
        # What happened only once could have happened at any time.
        one_offs = (lateness.sum(axis=(0, 1, 2)) - usual.sum(axis=(0, 1))).clip(min=0)
        self.recurring = usual + self.weights[:, :, None] * one_offs


def _without_one_offs(by_day: Floats) -> Floats:
    """The sum over days. One that is far worse than any other at some hour counts as the next."""
    unbuffered = np.pad(by_day[:, :, 0], [(0, 0), (_NEARBY_SLOTS, _NEARBY_SLOTS)])
    nearby = sliding_window_view(unbuffered, 2 * _NEARBY_SLOTS + 1, axis=1).sum(axis=2)
    (second, worst), slots = nearby.argsort(axis=0, kind="stable")[-2:], np.arange(DAY_SLOTS)
    is_one_off = nearby[worst, slots] > _ONE_OFF_RATIO * nearby[second, slots]
    excess = (by_day[worst, slots] - by_day[second, slots]).clip(min=0)
    return np.asarray(by_day.sum(axis=0) - is_one_off[:, None] * excess)


def similar_weekdays(
    minutes: NDArray[np.int64], request_counts: NDArray[np.int64], has_luck: bool
) -> dict[int, Groups]:
    """For each number of groups. The two most alike are joined, again and again.

    It is given the minute of the week, and the requests, of each minute that is fitted on.
    Where a run has luck, days whose traffic differs only by chance are never apart: a fit would
    give up on the rush of the unlucky one.
    """
    half_hours = minutes // _MINUTES_TO_COMPARE
    firsts = np.flatnonzero(np.diff(half_hours, prepend=-1))
    counts = np.add.reduceat(request_counts, firsts) / np.diff(firsts, append=len(minutes))
    # The least of any week is what comes every week, and the root evens out the noise of counts.
    rates = np.full((7, DAY_MINUTES // _MINUTES_TO_COMPARE), np.inf)
    np.minimum.at(rates.ravel(), half_hours[firsts], np.sqrt(counts))
    is_seen = rates < np.inf
    rates = np.where(is_seen, rates, rates.max(axis=0, where=is_seen, initial=0))
    squares = np.square(rates[:, None] - rates)
    distances, is_alike = squares.sum(axis=2), _is_within_chance(squares)
    groups = [[weekday] for weekday in range(7)]
    found = {7: groups}
    while len(groups) > 1:
        pair = min(combinations(groups, 2), key=lambda pair: distances[np.ix_(*pair)].mean())
        apart = groups
        groups = [each for each in apart if each not in pair] + [pair[0] + pair[1]]
        found[len(groups)] = groups
        if has_luck and is_alike[np.ix_(*pair)].all():
            found = {count: groups if each == apart else each for count, each in found.items()}
    return found


def _is_within_chance(squares: Floats) -> NDArray[np.bool_]:
    """For each pair of weekdays, from the squared differences of their half hours' roots."""
    # The root of a mean of n Poisson counts has a variance of 1/4n, so a difference has 1/2n.
    in_variances = squares * 2 * _MINUTES_TO_COMPARE
    usual, largest = in_variances.mean(axis=2), in_variances.max(axis=2)
    return np.asarray((usual < _CHANCE) & (largest < _RARE_CHANCE))


def fit_week(week: Week, fee: float, allowed: float, usual: float) -> Floats | None:
    """`fee` is what a period must save, in pods on average. `usual` is any size that is typical.

    Lateness gets a price in pods, and the lowest price is sought at which there is little enough.
    """
    pods, lateness = week.weights[:, :, None] * week.sizes, week.recurring
    low, high, found = usual / allowed / _PRICE_RANGE, usual / allowed * _PRICE_RANGE, None
    for _ in range(_HALVINGS):
        price = (low * high) ** 0.5
        levels = _levels(pods + price * lateness, fee, week.sizes, min(usual / 10, _SMALL_STEP))
        if lateness[*np.indices(levels.shape, sparse=True), levels].sum() <= allowed:
            high, found = price, levels
        else:
            low = price
    if found is None:
        return None
    levels, base = np.empty((7, DAY_SLOTS), np.int64), np.bincount(found.ravel()).argmax()
    for days, row in zip(week.groups, found, strict=True):
        levels[days] = _without_idle_days(week, days, row, base) if week.knows_weekdays else row
    return week.sizes[levels.ravel()]


def _without_idle_days(
    week: Week, days: list[int], levels: NDArray[np.int64], base: np.intp
) -> NDArray[np.int64]:
    """A row for each day, which leaves out the periods that do next to nothing on it."""
    is_higher = levels > base
    starts = np.flatnonzero(np.diff(is_higher, prepend=~is_higher[0]))
    lateness = week.lateness[days]
    saved = lateness[:, :, base] - lateness[:, np.arange(DAY_SLOTS), levels]
    saved, minutes = (np.add.reduceat(each, starts, axis=1) for each in (saved, week.minutes[days]))
    is_idle = saved * minutes.sum(axis=0) < _IDLE_SHARE * minutes * saved.sum(axis=0)
    is_idle = np.repeat(is_idle, np.diff(starts, append=DAY_SLOTS), axis=1)
    return np.where(is_idle & is_higher, base, levels)


def _levels(costs: Floats, fee: float, sizes: Floats, too_near: float) -> NDArray[np.int64]:
    """All groups share one base, and to go back to it is free."""
    fees = np.full(costs.shape[2], fee)
    base = np.bincount(cheapest_levels(costs, fees / 2).ravel()).argmax()
    fees[np.abs(sizes - sizes[base]) <= too_near] = np.inf
    fees[base] = 0
    levels = cheapest_levels(costs, fees)
    is_base = levels == base
    levels[is_base] = costs[is_base].sum(axis=0).argmin()
    return levels
