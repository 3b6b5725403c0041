"""How many pods a plan needs at once, for systems that bound their total."""

import numpy as np

from turboroom.optimizer.domain.results import Outcome
from turboroom.traffic.arrivals import Arrivals


def peak_pod_count(arrivals: Arrivals, outcome: Outcome) -> int:
    """At most: as if each request had the longest latency, and the buffer its largest size."""
    ends_ms = arrivals.times_ms + arrivals.durations_ms + outcome.latency.max_ms
    ended = np.sort(np.append(ends_ms, arrivals.running.left_ms)).searchsorted(arrivals.times_ms)
    gained = int((np.arange(1, len(arrivals) + 1) - ended).max())
    return len(arrivals.running) + max(gained, 0) + outcome.buffers.active
