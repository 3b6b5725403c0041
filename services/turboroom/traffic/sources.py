"""Traffic as it was described, from which the arrivals of any seeded run can be made."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation.common.sorting import sort_by_time
from turboroom.traffic import patterns
from turboroom.traffic.arrivals import (
    Arrivals,
    Milliseconds,
    check_request_count,
    even_picks,
    sorted_arrivals,
)


class Source(Protocol):
    @property
    def is_random(self) -> bool: ...

    @property
    def request_count(self) -> float:
        """How many requests it takes to make its arrivals, with any that are then cut off."""

    def arrivals(self, scale: float, run: int, interrupt: Interrupt) -> Arrivals: ...


@dataclass(frozen=True)
class Observed:
    """What really happened to each of the arrivals, before any scale. -1 is not known."""

    waits_ms: Milliseconds
    starts_ms: Milliseconds | None
    durations_include_waits: bool
    mean_node_count: float | None
    node_count_at_start: int
    other_pods_share: float

    @property
    def shares_nodes(self) -> bool:
        """With so much else that they cannot be compared with the model's."""
        return self.other_pods_share > 0.2


@dataclass(frozen=True)
class Traffic:
    source: Source
    scale: float = 1
    window_ms: int | None = None
    start_time_ns: int | None = None
    running_ms: Milliseconds = field(default_factory=lambda: np.zeros(0, np.int64))
    observed: Observed | None = None  # Only for listed arrivals.

    def without_waits(self, start_ms: int) -> "Traffic":
        """For a model that simulates the waits and the starts which the durations include."""
        if not self.observed or not self.observed.durations_include_waits:
            return self
        assert isinstance(self.source, Listed)
        listed = self.source.listed
        serving_ms = listed.durations_ms - self.observed.waits_ms.clip(min=0) - start_ms
        return replace(
            self,
            source=Listed(Arrivals(listed.times_ms, serving_ms.clip(min=0))),
            observed=replace(self.observed, durations_include_waits=False),
        )

    @property
    def request_count(self) -> float:
        """How many requests it takes to make one run, before or after the scale."""
        if isinstance(self.source, Counted):  # Counts are scaled before they get their times.
            return self.source.request_count * self.scale
        return self.source.request_count * max(self.scale, 1)

    def arrivals(self, interrupt: Interrupt, run: int = 0) -> Arrivals:
        """`run` is added to the seed."""
        return self.source.arrivals(self.scale, run, interrupt).with_running(self.scaled_running_ms)

    @property
    def scaled_running_ms(self) -> Milliseconds:
        return self.running_ms[even_picks(len(self.running_ms), self.scale)]


@dataclass(frozen=True)
class Listed:
    listed: Arrivals
    is_random = False

    @property
    def request_count(self) -> float:
        return len(self.listed)

    def arrivals(self, scale: float, run: int, interrupt: Interrupt) -> Arrivals:
        return self.listed.scaled(scale)


@dataclass(frozen=True)
class Counted:
    counts: NDArray[np.int64]
    interval_ms: int
    seed: int | None  # None: requests are spaced evenly.
    pod_duration_ms: int

    @property
    def is_random(self) -> bool:
        return self.seed is not None

    @property
    def request_count(self) -> float:
        return float(self.counts.sum(dtype=np.float64))

    def arrivals(self, scale: float, run: int, interrupt: Interrupt) -> Arrivals:
        counts = self.counts
        if scale != 1:  # Before they get their times, so that they stay independent.
            check_request_count(self.request_count * scale, "traffic.scale")
            counts = np.diff(np.floor(np.cumsum(counts) * scale + 0.5), prepend=0).astype(np.int64)
        random = None if self.seed is None else patterns.Random(seed_of_run(self.seed, run))
        return patterns.from_counts(
            counts, self.interval_ms, random, self.pod_duration_ms, interrupt
        )


@dataclass(frozen=True)
class Generated:
    parts: Sequence[patterns.Pattern]
    seed: int

    @property
    def is_random(self) -> bool:
        return any(part.poisson for part in self.parts)

    @property
    def request_count(self) -> float:
        return sum(part.expected_count for part in self.parts)

    def arrivals(self, scale: float, run: int, interrupt: Interrupt) -> Arrivals:
        return patterns.generate(self.parts, seed_of_run(self.seed, run), interrupt).scaled(scale)


@dataclass(frozen=True)
class Sum:
    parts: Sequence[Traffic]

    @property
    def is_random(self) -> bool:
        return any(part.source.is_random for part in self.parts)

    @property
    def request_count(self) -> float:
        return sum(part.request_count for part in self.parts)

    def arrivals(self, scale: float, run: int, interrupt: Interrupt) -> Arrivals:
        check_request_count(self.request_count, "workloads")
        each = [part.arrivals(interrupt, run) for part in self.parts]
        times = np.concatenate([arrivals.times_ms for arrivals in each])
        durations = np.concatenate([arrivals.durations_ms for arrivals in each])
        # By duration too, as in a trace, so that the order of the parts never matters.
        durations, by_duration = sort_by_time(durations, times, interrupt)
        assert by_duration is not None
        is_one = durations[0] == durations[-1]
        listed = int(durations[0]) if is_one else durations
        return sorted_arrivals(by_duration, listed, interrupt).scaled(scale)


def seed_of_run(seed: int, run: int) -> int:
    return (seed + run) % 2**32


def sum_of(parts: Sequence[Traffic]) -> Traffic:
    """For the workloads of one trace, this is the traffic of the whole trace."""
    scale, windows = parts[0].scale, [part.window_ms for part in parts if part.window_ms]
    if all(part.scale == scale for part in parts):
        parts = [replace(part, scale=1) for part in parts]
    else:
        scale = 1
    source = _sum_of_counts(parts) or Sum(parts)
    running_ms = np.sort(np.concatenate([part.scaled_running_ms for part in parts]))
    return Traffic(source, scale, max(windows, default=None), parts[0].start_time_ns, running_ms)


def _sum_of_counts(parts: Sequence[Traffic]) -> Counted | None:
    """Added before they get their times: with one seed, the parts' requests would come in step."""
    each = [part.source for part in parts if isinstance(part.source, Counted) and part.scale == 1]
    kinds = {(source.interval_ms, source.is_random, source.pod_duration_ms) for source in each}
    if len(each) < len(parts) or len(kinds) > 1:
        return None
    counts = np.zeros(max(len(source.counts) for source in each), np.int64)
    for source in each:
        counts[: len(source.counts)] += source.counts
    return replace(each[0], counts=counts)
