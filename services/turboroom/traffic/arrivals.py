"""The form that all traffic takes before it is simulated."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from turboroom.runtime.errors import Invalid, over_limit

MAX_REQUESTS = 50_000_000

Milliseconds = NDArray[np.int64]


@dataclass(frozen=True)
class Arrivals:
    """At least one request, by rising time."""

    times_ms: Milliseconds
    durations_ms: Milliseconds

    def __len__(self) -> int:
        return len(self.times_ms)


def sorted_arrivals(times_ms: Milliseconds, durations_ms: Milliseconds | int) -> Arrivals:
    """Equal times keep their order. One duration for all takes no memory."""
    if len(times_ms) == 0:
        raise Invalid("NO_REQUESTS", "the traffic holds no request", field="traffic")
    in_order = bool(np.all(times_ms[:-1] <= times_ms[1:]))
    if isinstance(durations_ms, int):
        same = np.broadcast_to(np.int64(durations_ms), len(times_ms))
        return Arrivals(times_ms if in_order else np.sort(times_ms), same)
    if in_order:
        return Arrivals(times_ms, durations_ms)
    order = np.argsort(times_ms, kind="stable")
    return Arrivals(times_ms[order], durations_ms[order])


def check_request_count(count: float, path: str) -> None:
    if count > MAX_REQUESTS:
        raise over_limit(path, f"{count:,.0f} requests; the limit is {MAX_REQUESTS:,}")
