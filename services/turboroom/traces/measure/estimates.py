"""What the measurements share."""

from typing import NamedTuple

import numpy as np

from turboroom.traces.census.codes import Times


class Unknown(Exception):
    """The history cannot tell. The message says why."""


class Spread(NamedTuple):
    """In seconds."""

    low: float
    median: float
    high: float
    sample_count: int


def spread_of(samples: Times, low_percent: float, high_percent: float) -> Spread:
    """With few samples, the ends are the least and the most."""
    low = np.percentile(samples, low_percent, method="lower")
    high = np.percentile(samples, high_percent, method="higher")
    return Spread(float(low), float(np.median(samples)), float(high), len(samples))


def sum_between(moments: Times, starts: Times, ends: Times, sizes: Times) -> Times:
    """At each moment, the sizes of what has started and not ended."""
    times = np.concatenate([starts, ends])
    order = np.argsort(times, kind="stable")
    levels = np.concatenate([[0], np.cumsum(np.concatenate([sizes, -sizes])[order])])
    found: Times = levels[np.searchsorted(times[order], moments, side="right")]
    return found
