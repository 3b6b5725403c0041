"""Generated traffic.

A pattern with a rate is described by its expected count up to each time. Request number k of
evenly spaced traffic comes when that count reaches k; in Poisson traffic, when it reaches the sum
of k exponential draws.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt
from turboroom.runtime.durations import SECOND_MS
from turboroom.traffic.arrivals import Arrivals, Milliseconds, check_request_count, sorted_arrivals

Floats = NDArray[np.float64]

# Keeps a time that should be a whole millisecond from being rounded down to the one before.
_NUDGE_MS = 1e-3
_WAVE_KNOTS = 1 << 14
# Requests made at a time: few enough to stop promptly, and to need little memory.
_PIECE = 1 << 17


class Random:
    """Seeded draws from the bit stream alone: NumPy keeps that stable between its releases."""

    def __init__(self, seed: int, stream: int = 0) -> None:
        self._bits = np.random.PCG64([seed, stream])

    def uniform(self, count: int) -> Floats:
        return (self._bits.random_raw(count) >> np.uint64(11)) * 2.0**-53

    def poisson_marks(self, total: float) -> Iterator[Floats]:
        """The points below `total` of a Poisson process of rate 1, in pieces."""
        reached = 0.0
        while reached < total:
            gaps = -np.log1p(-self.uniform(min(_PIECE, int(total - reached) + 64)))
            gaps[0] += reached
            marks = np.cumsum(gaps)
            reached = marks[-1]
            yield marks[: np.searchsorted(marks, total)]


@dataclass(frozen=True)
class Ramp:
    """A steady rate is a ramp that does not change."""

    from_per_second: float
    to_per_second: float

    def expected_count(self, start_ms: int, end_ms: int) -> float:
        return (self.from_per_second + self.to_per_second) / 2 * (end_ms - start_ms) / SECOND_MS

    def times_at(self, counts: Floats, start_ms: int, end_ms: int) -> Floats:
        # Solves count = rate * t + slope * t^2 / 2, in the form that also holds at slope 0.
        rate = self.from_per_second
        slope = (self.to_per_second - rate) / ((end_ms - start_ms) / SECOND_MS)
        divisor = rate + np.sqrt(np.maximum(rate * rate + 2 * slope * counts, 0))
        return start_ms + 2 * SECOND_MS * counts / np.where(divisor > 0, divisor, 1)


@dataclass(frozen=True)
class Wave:
    min_per_second: float
    max_per_second: float
    period_ms: int
    peak_at_ms: int

    def expected_count(self, start_ms: int, end_ms: int) -> float:
        before, after = self._count_up_to(np.array([start_ms, end_ms], np.float64))
        return float(after - before)

    def times_at(self, counts: Floats, start_ms: int, end_ms: int) -> Floats:
        # The count has no closed inverse, so one period of it is tabulated.
        span = min(self.period_ms, end_ms - start_ms)
        knots = np.linspace(start_ms, start_ms + span, _WAVE_KNOTS + 1)
        table = self._count_up_to(knots)
        table -= table[0]
        periods, rest = np.divmod(counts, table[-1])
        times: Floats = periods * span + np.interp(rest, table, knots)
        return times

    def _count_up_to(self, times_ms: Floats) -> Floats:
        mean = (self.max_per_second + self.min_per_second) / 2
        swing = (self.max_per_second - self.min_per_second) / 2
        turn = 2 * math.pi / self.period_ms
        return (mean * times_ms + swing / turn * np.sin(turn * (times_ms - self.peak_at_ms))) / 1000


@dataclass(frozen=True)
class Burst:
    count: int
    over_ms: int = 0
    every_ms: int | None = None

    def expected_count(self, start_ms: int, end_ms: int) -> float:
        return self.count * len(range(start_ms, end_ms, self.every_ms or end_ms))


@dataclass(frozen=True)
class Pattern:
    shape: Ramp | Wave | Burst
    start_ms: int
    end_ms: int
    poisson: bool = False
    pod_duration_ms: int = 0
    kind: int = 0

    @property
    def expected_count(self) -> float:
        return self.shape.expected_count(self.start_ms, self.end_ms)


def generate(patterns: Sequence[Pattern], seed: int, interrupt: Interrupt) -> Arrivals:
    """The sum of the patterns. Each has its own random stream, so adding one keeps the others."""
    expected = sum(pattern.expected_count for pattern in patterns)
    check_request_count(expected, "traffic.patterns")
    pieces = (
        (times, pattern.pod_duration_ms, pattern.kind)
        for index, pattern in enumerate(patterns)
        for times in _times(pattern, Random(seed, index))
    )
    # Chance never adds ten standard deviations, and pages that stay untouched cost nothing.
    most = int(expected + 10 * math.sqrt(expected)) + 100 * len(patterns)
    durations = {pattern.pod_duration_ms for pattern in patterns}
    return _collect(pieces, most, durations.pop() if len(durations) == 1 else None, interrupt)


def from_counts(
    counts: NDArray[np.int64],
    interval_ms: int,
    random: Random | None,
    pod_duration_ms: int,
    interrupt: Interrupt,
) -> Arrivals:
    check_request_count(counts.sum(dtype=np.float64), "traffic.counts")
    ends = np.cumsum(counts)
    total = int(counts.sum())

    def times(requests: NDArray[np.int64]) -> Milliseconds:
        intervals = np.searchsorted(ends, requests, side="right")
        sizes = counts[intervals]
        places = requests - ends[intervals] + sizes
        return intervals * interval_ms + _offsets(places, sizes, interval_ms, random)

    pieces = ((times(requests), pod_duration_ms, 0) for requests in _numbers_below(total))
    return _collect(pieces, total, pod_duration_ms, interrupt)


def _collect(
    pieces: Iterator[tuple[Milliseconds, int, int]],
    most: int,
    duration_ms: int | None,
    interrupt: Interrupt,
) -> Arrivals:
    """`duration_ms` is that of all the pieces, if they share one."""
    times, durations, count = np.empty(most, np.int64), np.empty(most, np.int64), 0
    kinds, has_kinds = np.zeros(most, np.uint8), False
    for piece, piece_duration_ms, kind in pieces:
        interrupt.check()
        place = slice(count, count + len(piece))
        times[place], count = piece, place.stop
        if duration_ms is None:
            durations[place] = piece_duration_ms
        if kind:
            kinds[place], has_kinds = kind, True
    check_request_count(count, "traffic")
    listed = durations[:count] if duration_ms is None else duration_ms
    return sorted_arrivals(times[:count], listed, interrupt, kinds[:count] if has_kinds else None)


def _times(pattern: Pattern, random: Random) -> Iterator[Milliseconds]:
    shape, start, end = pattern.shape, pattern.start_ms, pattern.end_ms
    total = pattern.expected_count
    if isinstance(shape, Burst):
        for requests in _numbers_below(int(total)):
            bursts, places = np.divmod(requests, shape.count)
            offsets = _offsets(
                places, shape.count, shape.over_ms, random if pattern.poisson else None
            )
            times = start + bursts * (shape.every_ms or 0) + offsets
            yield times[times < end]
        return
    # Rounding keeps a total of 120.00000000000001 from giving request number 121.
    even = (numbers.astype(float) for numbers in _numbers_below(math.ceil(round(total, 6))))
    for marks in random.poisson_marks(total) if pattern.poisson else even:
        yield np.minimum((shape.times_at(marks, start, end) + _NUDGE_MS).astype(np.int64), end - 1)


def _numbers_below(total: int) -> Iterator[NDArray[np.int64]]:
    return (np.arange(first, min(first + _PIECE, total)) for first in range(0, total, _PIECE))


def _offsets(
    places: NDArray[np.int64], sizes: NDArray[np.int64] | int, span_ms: int, random: Random | None
) -> Milliseconds:
    """When in the span each request comes, given its place in its group and the group's size."""
    if random:
        return (random.uniform(len(places)) * span_ms).astype(np.int64)
    # Unsigned, since 50 million times ten years passes 2^63.
    spread: NDArray[np.uint64] = (
        places.astype(np.uint64) * np.uint64(span_ms) // np.asarray(sizes, np.uint64)
    )
    return spread.astype(np.int64)
