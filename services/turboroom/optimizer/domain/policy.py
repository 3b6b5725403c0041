"""Buffers that change with the clock and the load. docs/policies.md defines them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turboroom.optimizer.domain.clock import DAY_MINUTES, minutes_of_week
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.runtime.durations import MINUTE_MS
from turboroom.runtime.errors import Invalid, bad_field
from turboroom.traffic.arrivals import Milliseconds

EVERY_DAY = (1, 2, 3, 4, 5, 6, 7)

Sizes = NDArray[np.int64]  # A row for each moment: the active and the standby pods.


class Period(NamedTuple):
    weekdays: tuple[int, ...]  # Rising, from 1 for Monday.
    start_minute: int  # Of the day.
    end_minute: int
    buffers: Buffers


class Follow(NamedTuple):
    lookback_ms: int
    active_cover_ms: int
    standby_cover_ms: int


@dataclass(frozen=True)
class Policy:
    base: Buffers
    periods: tuple[Period, ...] = ()
    time_zone: str = ""  # Empty: UTC.
    follow: Follow | None = None
    most: Buffers | None = None

    @property
    def is_constant(self) -> bool:
        return not self.periods and not self.follow


@dataclass(frozen=True, eq=False)
class Steps:
    rows: NDArray[np.int64]  # From time 0: a time, and the two sizes from then on.

    @property
    def first(self) -> Buffers:
        return Buffers(*self.rows[0, 1:].tolist())

    @property
    def last(self) -> Buffers:
        return Buffers(*self.rows[-1, 1:].tolist())

    @property
    def later(self) -> NDArray[np.int64]:
        return self.rows[1:]

    @property
    def most(self) -> Buffers:
        return Buffers(*self.rows[:, 1:].max(axis=0).tolist())


Sizing = Buffers | Policy | Steps


def steps_of(
    policy: Policy, arrivals_ms: Milliseconds, start_time_ms: int | None, window_ms: int
) -> Steps:
    """What a policy does over a window. Arrivals and steps count from `start_time_ms`.

    Arrivals may lie before time 0, so a window of 1 ms gives the sizes for one moment.
    """
    if policy.periods and start_time_ms is None:
        raise no_start_time()
    moments_ms = moments_in(start_time_ms, window_ms)
    sizes = np.tile(policy.base, (len(moments_ms), 1))
    if policy.periods:
        minutes = minutes_of_week(moments_ms + (start_time_ms or 0), policy.time_zone)
        sizes = week_of(policy)[minutes]
    if policy.follow:
        sizes += _followed(policy.follow, arrivals_ms, moments_ms)
    if policy.most:
        sizes = np.minimum(sizes, policy.most)
    is_change = np.append(True, (sizes[1:] != sizes[:-1]).any(axis=1))
    return Steps(np.column_stack([moments_ms[is_change], sizes[is_change]]))


def moments_in(start_time_ms: int | None, window_ms: int) -> Milliseconds:
    """When a policy is evaluated: at time 0, and at each whole minute of the clock."""
    return np.arange(-((start_time_ms or 0) % MINUTE_MS), window_ms, MINUTE_MS).clip(min=0)


def week_of(policy: Policy) -> Sizes:
    """The sizes in each minute from Monday at 00:00, before any following or cap."""
    days = np.tile(policy.base, (7, DAY_MINUTES, 1))
    for period in reversed(policy.periods):
        days[np.array(period.weekdays) - 1, period.start_minute : period.end_minute] = (
            period.buffers
        )
    return days.reshape(-1, 2)


def recent_counts(
    arrivals_ms: Milliseconds, moments_ms: Milliseconds, lookback_ms: int
) -> NDArray[np.int64]:
    return arrivals_ms.searchsorted(moments_ms) - arrivals_ms.searchsorted(moments_ms - lookback_ms)


def no_start_time() -> Invalid:
    return bad_field("traffic.start_time", "periods need to know when the traffic starts")


def _followed(follow: Follow, arrivals_ms: Milliseconds, moments_ms: Milliseconds) -> Sizes:
    # The most requests times the longest cover needs all 64 bits.
    counts = recent_counts(arrivals_ms, moments_ms, follow.lookback_ms).astype(np.uint64)
    covers_ms = np.array([follow.active_cover_ms, follow.standby_cover_ms], np.uint64)
    pods = (np.outer(counts, covers_ms) + (follow.lookback_ms - 1)) // follow.lookback_ms
    return np.minimum(pods, 2**62).astype(np.int64)
