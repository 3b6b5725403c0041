"""Percentiles of a run's latencies. Most are usually the least possible, and are only counted."""

import abc
from collections.abc import Iterable, Sequence

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation.common.sorting import sort_by_time
from turboroom.optimizer.domain.percentiles import rank
from turboroom.optimizer.domain.pool import Pool
from turboroom.optimizer.domain.results import REPORTED_PERCENTILES, Latency
from turboroom.traffic.arrivals import Milliseconds

# NumPy is quicker than our own sort, but cannot be stopped.
_MOST_UNINTERRUPTED = 4_000_000


class Latencies(abc.ABC):
    def __init__(self, count: int, least_ms: int, slower_count: int) -> None:
        self.count, self.least_ms, self.instant_count = count, least_ms, count - slower_count

    @abc.abstractmethod
    def _slower_at(self, places: list[int]) -> list[int]:
        """The slower latencies at these rising places, from 0."""

    @abc.abstractmethod
    def _slower_total_ms(self) -> int: ...

    def summary(self, also: Iterable[float] = ()) -> tuple[Latency, Sequence[int]]:
        """The reported figures, and the latencies at further percentiles."""
        if self.instant_count == self.count:
            least = self.least_ms
            return Latency(least, least, least, least, least, float(least)), [least for _ in also]
        places = [
            rank(p, self.count) - self.instant_count - 1 for p in (*REPORTED_PERCENTILES, *also)
        ]
        slower = sorted({place for place in places if place >= 0})
        found = dict(zip(slower, self._slower_at(slower), strict=True))
        p50, p90, p95, p99, longest, *others = [found.get(place, self.least_ms) for place in places]
        total_ms = self.instant_count * self.least_ms + self._slower_total_ms()
        return Latency(p50, p90, p95, p99, longest, total_ms / self.count), others


class ListedLatencies(Latencies):
    """Reorders `slower_ms`."""

    def __init__(
        self, count: int, least_ms: int, slower_ms: Milliseconds, interrupt: Interrupt
    ) -> None:
        super().__init__(count, least_ms, len(slower_ms))
        self.slower_ms, self._interrupt = slower_ms, interrupt

    @staticmethod
    def of(latencies_ms: Milliseconds, least_ms: int, interrupt: Interrupt) -> "ListedLatencies":
        return ListedLatencies(
            len(latencies_ms), least_ms, latencies_ms[latencies_ms > least_ms], interrupt
        )

    def sort(self) -> None:
        if len(self.slower_ms) > _MOST_UNINTERRUPTED:
            self.slower_ms, _ = sort_by_time(self.slower_ms, None, self._interrupt)
        else:
            self.slower_ms.sort()

    def _slower_at(self, places: list[int]) -> list[int]:
        if len(self.slower_ms) > _MOST_UNINTERRUPTED:
            self.sort()
            return [int(self.slower_ms[place]) for place in places]
        # One place a call: only then does NumPy use its vector code.
        found: list[int] = []
        first = 0
        for place in places:
            self._interrupt.check()
            rest = self.slower_ms[first:]
            if place - first == len(rest) - 1:
                return [*found, int(rest.max())]
            rest.partition(place - first)
            found.append(int(rest[place - first]))
            first = place + 1
        return found

    def _slower_total_ms(self) -> int:
        return int(self.slower_ms.view(np.uint64).sum())


class TierLatencies(Latencies):
    def __init__(self, count: int, pool: Pool, resumed: int, cold: int) -> None:
        super().__init__(count, pool.active_latency_ms, resumed + cold)
        self._resumed, self._cold = resumed, cold
        self._resume_ms, self._cold_ms = pool.resume_latency_ms, pool.scale_up_latency_ms

    def _slower_at(self, places: list[int]) -> list[int]:
        return [self._resume_ms if place < self._resumed else self._cold_ms for place in places]

    def _slower_total_ms(self) -> int:
        return self._resumed * self._resume_ms + self._cold * self._cold_ms
