"""One shape for what a series says, whether the server sent its samples or a summary of them."""

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec

from turboroom.prometheus.replies import Series
from turboroom.prometheus.scrapes import Stretch, stretches_of
from turboroom.prometheus.time_range import TimeRange

_SAMPLES = msgspec.json.Decoder(list[tuple[float, str]])


class Reading(NamedTuple):
    labels: Mapping[str, str]
    value: float
    seen: Stretch  # For a summary, the whole time that it covers.
    is_summary: bool = False


def readings_of(series: Series, asked: TimeRange) -> Iterator[Reading]:
    """Raises ValueError if the samples are not numbers."""
    if series.value:
        yield Reading(series.metric, float(series.value[1]), Stretch(*asked), True)
    elif samples := _SAMPLES.decode(series.values):
        times, values = zip(*samples, strict=True)
        start = 0
        for value, equal in itertools.groupby(values):
            end = start + len(list(equal))
            for stretch in stretches_of(times[start:end]):
                yield Reading(series.metric, float(value), stretch)
            start = end
