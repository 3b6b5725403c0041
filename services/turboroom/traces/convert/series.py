"""Turns samples of counts, counters, rates and levels into requests. Nothing here has an effect."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turboroom.api.optimizer.v1 import trace_pb2 as pb
from turboroom.kube.gaps import MOST_GAP_SHARE
from turboroom.notices import Notice, catalogue
from turboroom.runtime.durations import MAX_MS, format_ms
from turboroom.traces.convert.scan import Integers, Rows
from turboroom.traces.problems import counted, unsettled
from turboroom.traffic.arrivals import MAX_REQUESTS, check_request_count

# How far a sample may be off its place, as a share of the interval.
_JITTER = 0.2
_MOST_BEFORE_SCALING = 2**53  # Up to here, sums are exact.


class Samples(NamedTuple):
    """By series, and by time within each."""

    times_ms: Integers
    values: NDArray[np.float64]
    follows: NDArray[np.bool_]  # Whether the sample before is of the same series.

    @property
    def gaps_ms(self) -> Integers:
        return np.diff(self.times_ms)[self.follows[1:]]


def samples_of(rows: Rows, origin_ns: int) -> Samples:
    assert rows.values is not None
    row, column = np.nonzero(~np.isnan(rows.values))
    times = (rows.times_ns[row] - origin_ns + 500_000) // 10**6
    series = column.astype(np.uint64) + (0 if rows.series is None else rows.series[row])
    order = np.lexsort((times, series))
    series = series[order]
    follows = np.concatenate([[False], series[1:] == series[:-1]])
    return Samples(times[order], rows.values[row, column][order], follows)


def without_repeats(samples: Samples, kind: int) -> tuple[Samples, int]:
    """Exports that overlap hold some samples twice. Counts of one time add up instead."""
    is_again = samples.follows & (np.diff(samples.times_ms, prepend=0) == 0)
    if kind == pb.ROW_KIND_COUNTS or not is_again.any():
        return samples, 0
    if np.any(is_again & (np.diff(samples.values, prepend=0) != 0)):
        question = "a series has different values for one time"
        raise unsettled("where", question, "COLUMN=VALUE to pick one series")
    return Samples(*(column[~is_again] for column in samples)), int(is_again.sum())


def usual_gap_ms(gaps_ms: Integers, least_share: float = 1) -> int | None:
    """The usual step between samples, if that share of the gaps is a whole number of such steps."""
    gaps_ms = gaps_ms[gaps_ms > 0]
    if not len(gaps_ms):
        return None
    step = int(np.quantile(gaps_ms, 0.5, method="lower"))
    if step > 5000:  # Samples come at whole seconds, but not quite on time.
        step = round(int(gaps_ms.sum() / np.round(gaps_ms / step).sum()), -3)
    steps = gaps_ms / step
    fits = (np.abs(steps - np.round(steps)) <= _JITTER) & (steps > 0.5)
    return step if fits.mean() >= least_share else None


@dataclass(frozen=True)
class Grid:
    interval_ms: int
    length: int
    lead: float  # The share of an interval by which a sample may come early.

    @staticmethod
    def under(samples: Samples, stated_ms: int) -> "Grid":
        gaps = samples.gaps_ms
        # Where only the intervals with requests have a row, no gap need be the usual one.
        interval_ms = stated_ms or usual_gap_ms(gaps) or int(np.gcd.reduce(gaps))
        if not interval_ms:
            raise unsettled("interval", "one sample does not show what time it covers", "DURATION")
        lead = 0 if stated_ms else 0.5
        length = int(samples.times_ms.max() / interval_ms + lead) + 1
        if length > MAX_REQUESTS or length * interval_ms > MAX_MS:
            question = f"the samples need {length:,} intervals of {format_ms(interval_ms)}"
            raise unsettled("interval", question, "DURATION")
        return Grid(interval_ms, length, lead)

    def places(self, samples: Samples) -> Integers:
        return (samples.times_ms / self.interval_ms + self.lead).astype(np.int64)


def counts(samples: Samples, kind: int, grid: Grid) -> Integers:
    """The requests of each interval. Fractions carry over, so that the total holds."""
    places, values = grid.places(samples), samples.values
    if kind == pb.ROW_KIND_COUNTER:
        ends = np.flatnonzero(samples.follows)
        rises = values[ends] - values[ends - 1]
        rises = np.where(rises < 0, values[ends], rises)  # It started again from 0.
        # A rise is spread over the intervals since the sample before.
        firsts = places[ends - 1]
        lasts = np.maximum(places[ends], firsts + 1)
        rates, size = rises / (lasts - firsts), grid.length + 1
        steps = np.bincount(firsts, rates, size) - np.bincount(lasts, rates, size)
        amounts = np.maximum(np.cumsum(steps), 0)[: max(grid.length - 1, int(lasts.max(initial=0)))]
    elif kind == pb.ROW_KIND_RATE:
        amounts = np.bincount(places, values * grid.interval_ms / 1000, grid.length)
    else:
        amounts = np.bincount(places, values, grid.length)
    if amounts.sum() > _MOST_BEFORE_SCALING:
        check_request_count(float(amounts.sum()), "the file")
    wholes: Integers = np.diff(np.floor(np.cumsum(amounts) + 0.5), prepend=0).astype(np.int64)
    return wholes


def count_warnings(samples: Samples, kind: int, is_kind_stated: bool, grid: Grid) -> list[Notice]:
    interval, found = format_ms(grid.interval_ms), list[Notice]()
    missing = grid.length - len(np.unique(grid.places(samples)))
    if missing and kind != pb.ROW_KIND_COUNTER:
        intervals = counted(missing, "interval")
        # Counts often have no row for an empty interval, but then they have no 0 either.
        is_gap = kind != pb.ROW_KIND_COUNTS or not samples.values.all()
        if is_gap and missing > MOST_GAP_SHARE * grid.length:
            when = catalogue.IN_INTERVALS(intervals=intervals)
            seconds = missing * grid.interval_ms / 1000
            found.append(catalogue.GAP_IN_HISTORY(gap_seconds=seconds, when=when))
        else:
            found.append(catalogue.EMPTY_INTERVALS(intervals=intervals, interval=interval))
    if kind == pb.ROW_KIND_INCREASE:
        found.append(catalogue.INCREASES_OVER_A_STEP(interval=interval))
    if kind == pb.ROW_KIND_COUNTS:
        changes = np.diff(samples.values)[samples.follows[1:]]
        if again := int((samples.gaps_ms == 0).sum()):
            found.append(catalogue.ROWS_ADDED_UP(rows=counted(again, "row")))
        if np.any(samples.values % 1):
            entry = catalogue.COUNTS_NOT_WHOLE if is_kind_stated else catalogue.COUNTS_MAY_BE_RATES
            found.append(entry())
        if len(changes) >= 10 and np.all(changes >= 0) and np.any(changes > 0):
            found.append(catalogue.COUNTS_NEVER_FALL())
    return found


def starts_late(samples: Samples) -> NDArray[np.bool_]:
    return ~samples.follows & (samples.times_ms >= (usual_gap_ms(samples.gaps_ms, 0) or 1))


def _changes(samples: Samples) -> NDArray[np.float64]:
    levels = np.round(samples.values)
    return np.where(samples.follows, np.diff(levels, prepend=0), levels)


def level_totals(samples: Samples) -> tuple[int, int]:
    """The pods that ran at a level's start, and those that came later."""
    rises = np.maximum(_changes(samples), 0)
    check_request_count(float(rises.sum()), "the file")
    running = int(rises[~samples.follows & ~starts_late(samples)].sum())
    return running, int(rises.sum()) - running


def _repeated(times_ms: Integers, counts: Integers) -> Integers:
    """Each time as often as its count says, in rising order."""
    order = np.argsort(times_ms)
    return np.repeat(times_ms[order], counts[order])


def lives(samples: Samples, last_ms: int) -> tuple[Integers, Integers, Integers]:
    """The arrivals and durations that give a level, and how long the pods of its start go on.

    The oldest pod ends first. A series that starts late rises from 0; one that stops falls to 0.
    """
    levels, times = np.round(samples.values), samples.times_ms
    changes = _changes(samples)
    step = usual_gap_ms(samples.gaps_ms, 0) or 1
    stops = np.append(~samples.follows[1:], True) & (times + step <= last_ms)
    is_initial = ~samples.follows & ~starts_late(samples)
    running, _ = level_totals(samples)

    rises = np.maximum(changes, 0).astype(np.int64)
    falls = np.concatenate([np.maximum(-changes, 0), levels[stops]]).astype(np.int64)
    starts = _repeated(times[~is_initial], rises[~is_initial])
    ends = _repeated(np.concatenate([times, times[stops] + step]), falls)
    running_ends, ends = ends[:running], ends[running:]
    running_ms, durations = np.full(running, MAX_MS), np.full(len(starts), MAX_MS)
    running_ms[: len(running_ends)] = np.minimum(running_ends, MAX_MS)
    durations[: len(ends)] = np.maximum(ends - starts[: len(ends)], 0)
    return starts, durations, running_ms
