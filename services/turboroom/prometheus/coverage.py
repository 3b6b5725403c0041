"""When the cluster was scraped, and what that says about when a thing was gone.

A pod that was last seen just before a gap lasts until the gap ends, unless its real end is known. A
state that began and ended between two scrapes is not known at all.
"""

import bisect
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from turboroom.kube.history import Gap
from turboroom.prometheus.records import Record
from turboroom.prometheus.scrapes import holes_between, joined
from turboroom.prometheus.time_range import TimeRange

DEFAULT_INTERVAL = 60  # Prometheus' own, for a history that is too short to tell.
_LATE_INTERVALS = 1.5  # By then the next scrape would have come, on any shard.


@dataclass(frozen=True)
class Coverage:
    start: float
    end: float
    interval: float  # The usual one.
    holes: Sequence[Gap]  # In order. Those of different shards may overlap.

    def interval_of(self, record: Record) -> float:
        return record.interval or self.interval

    def is_there_at_end(self, record: Record) -> bool:
        return record.last_seen + _LATE_INTERVALS * self.interval_of(record) > self.end

    def hole_after(self, record: Record) -> Gap | None:
        """The one that began before another scrape could have missed the object."""
        reach = 0.98 * self.interval_of(record)  # Scrapes are not quite on time.
        low = bisect.bisect(self.holes, (record.last_seen - reach,))
        high = bisect.bisect(self.holes, (record.last_seen + reach,))
        return max(self.holes[low:high], key=lambda hole: hole.end, default=None)

    def gone(self, record: Record) -> float | None:
        """Midway to the scrape that lacked it. Samples' own times need no staleness markers."""
        if self.is_there_at_end(record):
            return None
        if hole := self.hole_after(record):
            return hole.end
        return round(record.last_seen + self.interval_of(record) / 2, 3)

    def began(self, record: Record, first_seen: float) -> float | None:
        """The earliest time at which a state that was first seen then can have begun, if known."""
        interval = self.interval_of(record)
        if first_seen - record.created < _LATE_INTERVALS * interval:
            return max(record.created, first_seen - interval)
        seen = joined(record.stretches(), self.interval)
        was_watched = any(each.first < first_seen <= each.last for each in seen)
        return first_seen - interval if was_watched else None


def coverage_of(pods: Sequence[Record], nodes: Sequence[Record], asked: TimeRange) -> Coverage:
    # Nodes tell a time without pods from a time without scrapes.
    stretches = [each for record in (*pods, *nodes) for each in record.stretches()]
    intervals = [each.interval for each in stretches if each.interval]
    interval = round(statistics.median_low(intervals), 1) if intervals else DEFAULT_INTERVAL
    scraped = joined(stretches, interval)
    holes = set(holes_between(scraped))
    # A pod that goes and comes back shows that its own shard or cluster was out.
    for pod in pods:
        if len(seen := pod.stretches()) > 1:
            holes.update(holes_between(joined(seen, interval)))
    first, last, late = scraped[0].first, scraped[-1].last, _LATE_INTERVALS * interval
    return Coverage(
        start=asked.start if first - asked.start < late else first,
        end=asked.end if asked.end - last < interval else last,
        interval=interval,
        holes=sorted(holes),
    )
