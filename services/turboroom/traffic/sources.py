"""Traffic as it was described, from which the arrivals of any seeded run can be made."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation.common.sorting import sort_by_time
from turboroom.traffic import patterns
from turboroom.traffic.arrivals import (
    Arrivals,
    Milliseconds,
    Running,
    check_request_count,
    sorted_arrivals,
)
from turboroom.traffic.kinds import ONE_KIND, KindNumbers, Kinds, united


class Source(Protocol):
    @property
    def is_random(self) -> bool: ...

    @property
    def request_count(self) -> float:
        """How many requests it takes to make its arrivals, with any that are then cut off."""

    def pod_counts(self, kind_count: int) -> NDArray[np.float64]: ...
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
    running: Running = field(default_factory=Running)
    observed: Observed | None = None  # Only for listed arrivals.
    kinds: Kinds = ONE_KIND

    def without_waits(self, start_ms: int, has_pulls: bool) -> "Traffic":
        """For a model that simulates the waits, starts and pulls which the durations include."""
        if not self.observed or not self.observed.durations_include_waits:
            return self
        assert isinstance(self.source, Listed)
        listed, own_ms = self.source.listed, self.observed.starts_ms
        starts_ms = own_ms.clip(min=start_ms) if has_pulls and own_ms is not None else start_ms
        serving_ms = listed.durations_ms - self.observed.waits_ms.clip(min=0) - starts_ms
        return replace(
            self,
            source=Listed(replace(listed, durations_ms=serving_ms.clip(min=0))),
            observed=replace(self.observed, durations_include_waits=False),
        )

    def without_running_background(self) -> "Traffic":
        """For a model in which other pods take no room."""
        is_own = np.array([not kind.is_background for kind in self.kinds])[self.running.kind_of]
        if is_own.all():
            return self
        own = Running(self.running.left_ms[is_own], self.running.kind_of[is_own])
        return replace(self, running=own)

    @property
    def request_count(self) -> float:
        """How many requests it takes to make one run, before or after the scale."""
        if isinstance(self.source, Counted):  # Counts are scaled before they get their times.
            return self.source.request_count * self.scale
        return self.source.request_count * max(self.scale, 1)

    def arrivals(self, interrupt: Interrupt, run: int = 0) -> Arrivals:
        """`run` is added to the seed."""
        found = self.source.arrivals(self.scale, run, interrupt).of_kinds(self.kinds)
        return replace(found, running=self.running.scaled(self.scale))

    def pod_counts(self) -> NDArray[np.float64]:
        """About how many requests, or pods of the background, each kind has."""
        return self.source.pod_counts(len(self.kinds)) * self.scale


@dataclass(frozen=True)
class Listed:
    listed: Arrivals
    is_random = False

    @property
    def request_count(self) -> float:
        return len(self.listed) + len(self.listed.background or ())

    def pod_counts(self, kind_count: int) -> NDArray[np.float64]:
        counts = np.zeros(kind_count)
        for part in filter(None, (self.listed, self.listed.background)):
            if part.kind_numbers is None:
                counts[0] += len(part)
            else:
                counts += np.bincount(part.kind_numbers, minlength=kind_count)
        return counts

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

    def pod_counts(self, kind_count: int) -> NDArray[np.float64]:
        return _by_kind([0], [self.request_count], kind_count)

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

    def pod_counts(self, kind_count: int) -> NDArray[np.float64]:
        counts = [part.expected_count for part in self.parts]
        return _by_kind([part.kind for part in self.parts], counts, kind_count)

    def arrivals(self, scale: float, run: int, interrupt: Interrupt) -> Arrivals:
        return patterns.generate(self.parts, seed_of_run(self.seed, run), interrupt).scaled(scale)


@dataclass(frozen=True)
class Sum:
    parts: Sequence[Traffic]
    numbers: Sequence[KindNumbers]  # For each part: what its kinds are in the sum.

    @property
    def is_random(self) -> bool:
        return any(part.source.is_random for part in self.parts)

    @property
    def request_count(self) -> float:
        return sum(part.request_count for part in self.parts)

    def pod_counts(self, kind_count: int) -> NDArray[np.float64]:
        counts = np.concatenate([part.pod_counts() for part in self.parts])
        return _by_kind(np.concatenate(self.numbers), counts, kind_count)

    def arrivals(self, scale: float, run: int, interrupt: Interrupt) -> Arrivals:
        check_request_count(self.request_count, "workloads")
        each = [
            (pods, numbers)
            for part, numbers in zip(self.parts, self.numbers, strict=True)
            for requests in [part.arrivals(interrupt, run)]
            for pods in filter(None, (requests, requests.background))
        ]
        times = np.concatenate([pods.times_ms for pods, _ in each])
        # By duration and kind too, as in a trace, so that the order of the parts never matters.
        keys = np.concatenate([pods.durations_ms << 8 | of[pods.kind_of] for pods, of in each])
        keys, by_key = sort_by_time(keys, times, interrupt)
        assert by_key is not None
        durations, kinds = keys >> 8, keys.astype(np.uint8)
        listed = int(durations[0]) if durations[0] == durations[-1] else durations
        found = sorted_arrivals(by_key, listed, interrupt, kinds if kinds.any() else None)
        return found.scaled(scale)


def _by_kind(kinds: ArrayLike, counts: ArrayLike, kind_count: int) -> NDArray[np.float64]:
    return np.bincount(np.asarray(kinds), np.asarray(counts), kind_count).astype(float)


def seed_of_run(seed: int, run: int) -> int:
    return (seed + run) % 2**32


def sum_of(parts: Sequence[Traffic]) -> Traffic:
    """For the workloads of one trace, this is the traffic of the whole trace."""
    scale, windows = parts[0].scale, [part.window_ms for part in parts if part.window_ms]
    if all(part.scale == scale for part in parts):
        parts = [replace(part, scale=1) for part in parts]
    else:
        scale = 1
    kinds, all_numbers = united([kind for part in parts for kind in part.kinds])
    numbers = np.split(all_numbers, np.cumsum([len(part.kinds) for part in parts[:-1]]))
    source = (len(kinds) == 1 and _sum_of_counts(parts)) or Sum(parts, numbers)
    each = [part.running.scaled(part.scale) for part in parts]
    left_ms = np.concatenate([pods.left_ms for pods in each])
    kind_of = np.concatenate([of[pods.kind_of] for pods, of in zip(each, numbers, strict=True)])
    order = np.lexsort((kind_of, left_ms))
    running, window_ms = Running(left_ms[order], kind_of[order]), max(windows, default=None)
    return Traffic(source, scale, window_ms, parts[0].start_time_ns, running, kinds=kinds)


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
