"""From the times of samples to the stretches in which a thing was seen, and the holes between."""

import itertools
import operator
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from turboroom.kube.history import Gap

# One failed scrape is no gap, nor is a change of replica in Thanos, or of the interval.
_GAP_INTERVALS = 2.5
_SHORTEST_GAP_SECONDS = 75
_FEWEST_STEPS = 3  # With fewer, the usual step may itself be a gap.


class Stretch(NamedTuple):
    """Scrapes with no gap between them."""

    first: float
    last: float
    interval: float = 0  # 0: too few scrapes to tell.


def is_gap(seconds: float, interval: float) -> bool:
    return seconds > max(_GAP_INTERVALS * interval, _SHORTEST_GAP_SECONDS)


def stretches_of(times: Sequence[float]) -> Iterator[Stretch]:
    """`times` are those of one series, in order."""
    steps = list(map(operator.sub, times[1:], times))
    interval = statistics.median_low(steps) if len(steps) >= _FEWEST_STEPS else 0
    first = times[0]
    if is_gap(max(steps, default=0), interval):
        for before, after in itertools.pairwise(times):
            if is_gap(after - before, interval):
                yield Stretch(first, before, interval)
                first = after
    yield Stretch(first, times[-1], interval)


def joined(stretches: Iterable[Stretch], usual_interval: float = 0) -> list[Stretch]:
    """In order, and with a gap between each two."""
    found: list[Stretch] = []
    for each in sorted(stretches):
        if found:
            before = found[-1]
            interval = max(before.interval, each.interval) or usual_interval
            if not is_gap(each.first - before.last, interval):
                if each.last > before.last:
                    found[-1] = Stretch(before.first, each.last, each.interval or before.interval)
                continue
        found.append(each)
    return found


def holes_between(stretches: Sequence[Stretch]) -> list[Gap]:
    return [Gap(before.last, after.first) for before, after in itertools.pairwise(stretches)]


def without_overlaps(gaps: Iterable[Gap]) -> list[Gap]:
    found: list[Gap] = []
    for gap in sorted(gaps):
        if found and gap.start < found[-1].end:
            found[-1] = Gap(found[-1].start, max(gap.end, found[-1].end))
        else:
            found.append(gap)
    return found
