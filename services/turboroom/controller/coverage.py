"""The time that was recorded. What lies between its spans is a gap, and not a quiet spell."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from turboroom.kube.history import Gap

Span = tuple[float, float]
Times = NDArray[np.float64]


@dataclass(frozen=True)
class Coverage:
    spans: tuple[Span, ...] = ()  # Rising, and apart from each other.

    @classmethod
    def of(cls, spans: Iterable[Span]) -> "Coverage":
        joined: list[Span] = []
        for start, end in sorted(span for span in spans if span[0] <= span[1]):
            if joined and start <= joined[-1][1]:
                joined[-1] = joined[-1][0], max(joined[-1][1], end)
            else:
                joined.append((start, end))
        return cls(tuple(joined))

    @property
    def start(self) -> float | None:
        return self.spans[0][0] if self.spans else None

    @property
    def end(self) -> float | None:
        return self.spans[-1][1] if self.spans else None

    def between(self, since: float, until: float) -> "Coverage":
        return Coverage.of((max(start, since), min(end, until)) for start, end in self.spans)

    def gaps(self, since: float, until: float) -> list[Gap]:
        edges = [(since, since), *self.between(since, until).spans, (until, until)]
        return [Gap(one[1], other[0]) for one, other in pairwise(edges) if one[1] < other[0]]

    def gap_seconds(self, since: float, until: float) -> float:
        return sum(gap.end - gap.start for gap in self.gaps(since, until))

    def reaching_back(self, seconds: float, now: float) -> float:
        """The time since which so many seconds were recorded, or all that there are."""
        reached = now - seconds
        for start, end in reversed(self.between(0, now).spans):
            if end - start >= seconds:
                return end - seconds
            reached, seconds = min(reached, start), seconds - (end - start)
        return reached

    def closed_up(self, times: Times, now: float) -> Times:
        """The rising times that lie in a span, moved towards `now` as if no gap had been."""
        parts, shift, later = [times[:0]], 0.0, now
        for start, end in reversed(self.between(0, now).spans):
            shift, later = shift + later - end, start
            parts.append(times[(start <= times) & (times <= end)] + shift)
        return np.concatenate(parts[::-1])
