"""A fitted shape has one size for both tiers. This makes a policy of it that can be carried out."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from turboroom.optimizer.domain.clock import DAY_MINUTES
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS
from turboroom.optimizer.domain.policy import Follow, Period, Policy
from turboroom.optimizer.domain.scenario import Buffers, rounded_up
from turboroom.runtime.durations import MAX_MS, rounded_ms

SLOT_MINUTES = 5
# Sizes are scaled as if they were so much larger, so that a margin also lifts an empty buffer.
_SCALE_OFFSET = 2
# Of the largest size. Such a rise at midnight does not get a period of its own on the day before.
_SMALL_RISE = 0.2


class Following(NamedTuple):
    lookback_ms: int
    cover_ms: float


@dataclass(frozen=True)
class Shape:
    week: NDArray[np.float64]  # The size that each slot from Monday at 00:00 needs.
    following: Following | None = None

    @property
    def has_periods(self) -> bool:
        return bool(np.ptp(self.week))


class Split(NamedTuple):
    """The share of a size that is active: of the base, and of all that comes on top of it."""

    of_base: float
    of_rest: float


def scaled(sizes: NDArray[np.float64], scale: float) -> NDArray[np.float64]:
    return np.rint((sizes + _SCALE_OFFSET) * scale - _SCALE_OFFSET).clip(min=0)


@dataclass(frozen=True)
class Constraints:
    """What all the policies of one search have in common."""

    time_zone: str
    lead_minutes: int  # How long before it is needed a size must be asked for.
    # Standby pods must be asleep by then. A plan that used their warm minutes would fail if a
    # period began any sooner.
    idle_minutes: int
    strides: Buffers
    least_active: int
    bounds: Buffers
    ignored_change: float
    no_change_in: NDArray[np.bool_]  # By minute of the week.

    def policy(self, shape: Shape, scale: float, split: Split, extra: float = 0) -> Policy:
        needed = np.unique(shape.week)
        sizes = scaled(needed, scale) + round(extra)
        # A small margin must not buy a whole node for the hours that need none.
        sizes[(needed == 0) & (sizes < self.strides.active / 2)] = 0
        each = self._far_enough_apart([self._tiers(size, sizes[0], split) for size in sizes])
        week = self.by_minute(shape, standby_changes=len({pair.standby for pair in each}) > 1)
        base, periods = _base_and_periods(each, needed.searchsorted(week))
        follow = None
        if shape.following:
            cover_ms = shape.following.cover_ms * scale
            covers = (cover_ms * share for share in (split.of_rest, 1 - split.of_rest))
            follow = Follow(
                shape.following.lookback_ms, *(min(rounded_ms(ms), MAX_MS) for ms in covers)
            )
        is_capped = follow and any(
            ms and most < MAX_BUFFER_PODS for ms, most in zip(follow[1:], self.bounds, strict=True)
        )
        return Policy(
            base,
            periods,
            self.time_zone if periods else "",
            follow if follow and any(follow[1:]) else None,
            self.bounds if is_capped else None,
        )

    def buffers(self, size: float, active_share: float) -> Buffers:
        return self._tiers(size, size, Split(active_share, active_share))

    def in_whole_strides(self, sizes: list[int]) -> list[int]:
        """Where only whole nodes can be had, a size below one costs as much as one."""
        return sorted({rounded_up(size, self.strides.active) for size in sizes})

    def _tiers(self, size: float, base: float, split: Split) -> Buffers:
        active = math.ceil(round(base * split.of_base + (size - base) * split.of_rest, 6))
        steps, most = self.strides, self.bounds
        active = rounded_up(max(active, self.least_active), steps.active)
        active = min(active, most.active // steps.active * steps.active)
        standby = rounded_up(max(size - active, 0), steps.standby)
        return Buffers(active, min(standby, most.standby))

    def by_minute(self, shape: Shape, standby_changes: bool = False) -> NDArray[np.float64]:
        """The size to ask for in each minute of the week."""
        week = np.repeat(shape.week, SLOT_MINUTES)
        if not shape.has_periods:
            return week
        lead = min(self.lead_minutes + self.idle_minutes * standby_changes, DAY_MINUTES)
        early = sliding_window_view(np.append(week, week[:lead]), lead + 1).max(axis=1)
        to_midnight = DAY_MINUTES - np.arange(len(week)) % DAY_MINUTES
        is_late_evening = to_midnight <= min(lead, 2 * SLOT_MINUTES)
        week = np.where(is_late_evening & (early - week < _SMALL_RISE * week.max()), week, early)
        # A minute in which nothing may change shares its size with the one before.
        stretches = np.cumsum(~self.no_change_in) % np.count_nonzero(~self.no_change_in)
        highest = np.zeros(len(week))
        np.maximum.at(highest, stretches, week)
        return np.asarray(highest[stretches])

    def _far_enough_apart(self, rising: list[Buffers]) -> list[Buffers]:
        """A size that is too near to a larger one becomes that."""
        found = rising[-1:]
        for each in reversed(rising[:-1]):
            is_near = each.active >= found[-1].active * (1 - self.ignored_change)
            found.append(found[-1] if self.ignored_change and is_near else each)
        return found[::-1]


def _base_and_periods(
    buffers: list[Buffers], by_minute: NDArray[np.intp]
) -> tuple[Buffers, tuple[Period, ...]]:
    """The base is what holds for longest. Days share the periods that they have in common."""
    by_minute = np.array([buffers.index(each) for each in buffers])[by_minute]
    base = int(np.bincount(by_minute).argmax())
    weekdays: dict[tuple[int, int, Buffers], list[int]] = defaultdict(list)
    for weekday, day in enumerate(by_minute.reshape(7, DAY_MINUTES), 1):
        starts = np.flatnonzero(np.diff(day, prepend=-1)).tolist()
        for start, end in zip(starts, [*starts[1:], DAY_MINUTES], strict=True):
            if day[start] != base:
                weekdays[start, end, buffers[day[start]]].append(weekday)
    periods = (Period(tuple(days), *rest) for rest, days in weekdays.items())
    return buffers[base], tuple(sorted(periods, key=lambda each: (each.weekdays[0], each[1:])))
