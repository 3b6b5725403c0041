"""Generated traffic.

A pattern with a rate is described by its expected count up to each time. Request number k of
evenly spaced traffic comes when that count reaches k; in Poisson traffic, when it reaches the sum
of k exponential draws.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from turboroom.runtime.durations import SECOND_MS
from turboroom.traffic.arrivals import Arrivals, Milliseconds, check_request_count, sorted_arrivals

Floats = NDArray[np.float64]

# Keeps a time that should be a whole millisecond from being rounded down to the one before.
_NUDGE_MS = 1e-3
_WAVE_KNOTS = 1 << 14


class Random:
    """Seeded draws from the bit stream alone: NumPy keeps that stable between its releases."""

    def __init__(self, seed: int, stream: int = 0) -> None:
        self._bits = np.random.PCG64([seed, stream])

    def uniform(self, count: int) -> Floats:
        return (self._bits.random_raw(count) >> np.uint64(11)) * 2.0**-53

    def poisson_marks(self, total: float) -> Floats:
        """The points below `total` of a Poisson process of rate 1."""
        batch = int(total + 6 * math.sqrt(total)) + 16
        marks = np.cumsum(-np.log1p(-self.uniform(batch)))
        while marks[-1] < total:
            marks = np.append(marks, marks[-1] + np.cumsum(-np.log1p(-self.uniform(batch))))
        return marks[: np.searchsorted(marks, total)]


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

    def starts(self, start_ms: int, end_ms: int) -> range:
        return range(start_ms, end_ms, self.every_ms or end_ms)

    def expected_count(self, start_ms: int, end_ms: int) -> float:
        return self.count * len(self.starts(start_ms, end_ms))


@dataclass(frozen=True)
class Pattern:
    shape: Ramp | Wave | Burst
    start_ms: int
    end_ms: int
    poisson: bool = False
    pod_duration_ms: int = 0

    @property
    def expected_count(self) -> float:
        return self.shape.expected_count(self.start_ms, self.end_ms)


def generate(patterns: Sequence[Pattern], seed: int) -> Arrivals:
    """The sum of the patterns. Each has its own random stream, so adding one keeps the others."""
    check_request_count(sum(pattern.expected_count for pattern in patterns), "traffic.patterns")
    parts = [_times(pattern, Random(seed, index)) for index, pattern in enumerate(patterns)]
    counts = [len(part) for part in parts]
    check_request_count(sum(counts), "traffic.patterns")
    durations = [pattern.pod_duration_ms for pattern in patterns]
    return sorted_arrivals(
        np.concatenate(parts),
        durations[0] if len(set(durations)) == 1 else np.repeat(np.array(durations), counts),
    )


def from_counts(
    counts: NDArray[np.int64], interval_ms: int, poisson: bool, seed: int, pod_duration_ms: int
) -> Arrivals:
    check_request_count(counts.sum(dtype=np.float64), "traffic.counts")
    starts = np.arange(len(counts)) * interval_ms
    times = _spread(starts, counts, interval_ms, Random(seed) if poisson else None)
    return sorted_arrivals(times, pod_duration_ms)


def _times(pattern: Pattern, random: Random) -> Milliseconds:
    shape, start, end, total = (
        pattern.shape,
        pattern.start_ms,
        pattern.end_ms,
        pattern.expected_count,
    )
    if total <= 0:
        return np.empty(0, np.int64)
    if isinstance(shape, Burst):
        bursts = shape.starts(start, end)
        starts = np.arange(bursts.start, bursts.stop, bursts.step)
        counts = np.full(len(starts), shape.count)
        times = _spread(starts, counts, shape.over_ms, random if pattern.poisson else None)
        return times[times < end]
    # Rounding keeps a total of 120.00000000000001 from giving request number 121.
    even_count = math.ceil(round(total, 6))
    marks = random.poisson_marks(total) if pattern.poisson else np.arange(even_count, dtype=float)
    return np.minimum((shape.times_at(marks, start, end) + _NUDGE_MS).astype(np.int64), end - 1)


def _spread(
    starts: Milliseconds, counts: NDArray[np.int64], span_ms: int, random: Random | None
) -> Milliseconds:
    """Exactly counts[i] times within [starts[i], starts[i] + span)."""
    total = int(counts.sum())
    if random:
        offsets = (random.uniform(total) * span_ms).astype(np.int64)
    else:
        # Unsigned, since 50 million times ten years passes 2^63.
        place = (np.arange(total) - np.repeat(np.cumsum(counts) - counts, counts)).astype(np.uint64)
        each = np.repeat(counts, counts).astype(np.uint64)
        offsets = (place * np.uint64(span_ms) // each).astype(np.int64)
    return np.repeat(starts, counts) + offsets
