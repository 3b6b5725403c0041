"""The form that all traffic takes before it is simulated."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation.common.sorting import sort_by_time
from turboroom.runtime.errors import Invalid, over_limit

MAX_REQUESTS = 50_000_000
MAX_WORKLOADS = 10_000

_PIECE = 1 << 20

Milliseconds = NDArray[np.int64]


@dataclass(frozen=True)
class Arrivals:
    """At least one request, by rising time."""

    times_ms: Milliseconds
    durations_ms: Milliseconds
    # The pods that were already running at time 0, as how long each goes on. They are no requests.
    running_ms: Milliseconds = field(default_factory=lambda: np.zeros(0, np.int64))

    def __len__(self) -> int:
        return len(self.times_ms)

    @property
    def longest_duration_ms(self) -> int:
        return int(self.durations_ms[0] if self._has_one_duration else self.durations_ms.max())

    def scaled(self, factor: float) -> "Arrivals":
        """The same shape: requests are repeated, or left out, at even steps."""
        if factor == 1:
            return self
        scaled = self.only(even_picks(len(self), factor, at_least=1))
        return scaled.with_running(self.running_ms[even_picks(len(self.running_ms), factor)])

    def with_running(self, running_ms: Milliseconds) -> "Arrivals":
        return Arrivals(self.times_ms, self.durations_ms, running_ms)

    def only(self, wanted: NDArray[np.bool_] | NDArray[np.int64]) -> "Arrivals":
        times = self.times_ms[wanted]
        if self._has_one_duration:
            durations = np.broadcast_to(self.durations_ms[0], len(times))
        else:
            durations = self.durations_ms[wanted]
        return Arrivals(times, durations, self.running_ms)

    @property
    def _has_one_duration(self) -> bool:
        return self.durations_ms.strides == (0,)


def sorted_arrivals(
    times_ms: Milliseconds, durations_ms: Milliseconds | int, interrupt: Interrupt
) -> Arrivals:
    """Takes the arrays over. Equal times keep their order. One duration for all takes no memory."""
    if len(times_ms) == 0:
        raise Invalid("NO_REQUESTS", "the traffic holds no request", field="traffic")
    listed = None if isinstance(durations_ms, int) else durations_ms
    if np.any(times_ms[:-1] > times_ms[1:]):
        times_ms, listed = sort_by_time(times_ms, listed, interrupt)
    return Arrivals(
        times_ms, np.broadcast_to(durations_ms, len(times_ms)) if listed is None else listed
    )


def even_picks(length: int, factor: float, at_least: int = 0) -> NDArray[np.int64]:
    """`factor` times as many places in a list of this length, at even steps."""
    count = max(at_least, int(length * factor + 0.5))
    check_request_count(count, "traffic.scale")
    return np.arange(count) * length // max(count, 1)


def check_request_count(count: float, path: str) -> None:
    if count > MAX_REQUESTS:
        raise over_limit(path, f"{count:,.0f} requests; the limit is {MAX_REQUESTS:,}")


def fullest_stretch(
    times_ms: Milliseconds, length_ms: int, interrupt: Interrupt
) -> tuple[int, int]:
    """Of those of this length: the place of its first time, and how many it holds."""
    best = 0, 0
    for start in range(0, len(times_ms), _PIECE):
        interrupt.check()
        ends = np.searchsorted(times_ms, times_ms[start : start + _PIECE] + length_ms)
        counts = ends - np.arange(start, start + len(ends))
        if counts.max() > best[1]:
            best = start + int(counts.argmax()), int(counts.max())
    return best
