"""Turns usable rows into Traffic messages. Nothing here has an effect."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.optimizer.v1 import trace_pb2
from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation.common.sorting import sort_by_time
from turboroom.notices import Notice, catalogue
from turboroom.runtime.durations import MAX_MS, format_ms
from turboroom.runtime.errors import Invalid
from turboroom.traces.convert import series
from turboroom.traces.convert.scan import BLANK, Integers, Rows
from turboroom.traces.problems import counted
from turboroom.traffic.messages import extend

_ENDS_AT_ITS_TIME = (trace_pb2.ROW_KIND_RATE, trace_pb2.ROW_KIND_INCREASE)
_PIECE = 1 << 20


@dataclass
class Conversion:
    """One time 0 and one grid, for all the rows and for any part of them."""

    origin_ns: int
    fill: Callable[[pb.Traffic, Rows], None]
    value_read_as: str = ""
    left_out: Counter[str] = field(default_factory=Counter)
    warnings: list[Notice] = field(default_factory=list)
    interval_count: int = 0  # In the traffic of each part, however few rows it has.
    rise_count: int = 0  # The requests that a level's rows stand for.
    running_count: int = 0  # The pods at a level's start.


def conversion(
    rows: Rows, kind: int, is_kind_stated: bool, interval_ms: int, interrupt: Interrupt
) -> Conversion:
    origin_ns = int(rows.times_ns.min())
    span_ms = (int(rows.times_ns.max()) - origin_ns) // 10**6
    if span_ms > MAX_MS:
        message = (
            "the times span more than 10 years; check options.time_unit, or pass options.since"
        )
        raise Invalid("LIMIT_EXCEEDED", message, option="time_unit")
    if kind == trace_pb2.ROW_KIND_ARRIVALS:
        return Conversion(
            origin_ns,
            lambda traffic, part: _arrivals(traffic, part, origin_ns, interrupt),
            "the number of a row's pods",
        )

    whole, repeats = series.without_repeats(series.samples_of(rows, origin_ns), kind)

    def samples(part: Rows) -> series.Samples:
        if part is rows:
            return whole
        return series.without_repeats(series.samples_of(part, origin_ns), kind)[0]

    if kind == trace_pb2.ROW_KIND_LEVEL:
        running, rise_count = series.level_totals(whole)
        warnings: list[Notice] = [catalogue.LEVEL_HIDES_PODS()]
        if late := int(np.count_nonzero(series.starts_late(whole) & (whole.values > 0))):
            warnings.append(catalogue.SERIES_START_LATE(series_count=late))

        def fill_from_level(traffic: pb.Traffic, part: Rows) -> None:
            times_ms, durations_ms, running_ms = series.lives(samples(part), span_ms)
            _list(traffic, times_ms, durations_ms, interrupt)
            _extend(traffic.running_ms, running_ms, interrupt)

        return Conversion(
            origin_ns,
            fill_from_level,
            f"running pods, of which {running:,} ran at the start",
            Counter(repeated=repeats),
            warnings,
            rise_count=rise_count,
            running_count=running,
        )

    grid = series.Grid.under(whole, interval_ms)

    def fill(traffic: pb.Traffic, part: Rows) -> None:
        traffic.counts.interval.FromMilliseconds(grid.interval_ms)
        # Even spacing would hide the chance clumps that a buffer is for.
        traffic.counts.spacing = pb.SPACING_POISSON
        _extend(traffic.counts.counts, series.counts(samples(part), kind, grid), interrupt)

    return Conversion(
        origin_ns - grid.interval_ms * 10**6 * (kind in _ENDS_AT_ITS_TIME),
        fill,
        f"{counted(grid.length, 'interval')} of {format_ms(grid.interval_ms)}, "
        "with requests at random times in each",
        Counter(repeated=repeats),
        series.count_warnings(whole, kind, is_kind_stated, grid),
        interval_count=grid.length,
    )


def running_at(origin_ns: int, earlier: Rows, ends_are_times: bool) -> Rows:
    """The earlier pods that have not ended by time 0, with how long each goes on from then."""
    if earlier.durations_ns is None:
        return earlier
    # Beside a blank start, an end is still a time, and a duration counts from time 0.
    unknown_start_ns = 0 if ends_are_times else origin_ns
    starts_ns = np.where(earlier.times_ns == BLANK, unknown_start_ns, earlier.times_ns)
    never_ends = earlier.durations_ns == BLANK
    left_ns = np.where(never_ends, BLANK, starts_ns - origin_ns + earlier.durations_ns)
    return earlier._replace(durations_ns=left_ns).only(never_ends | (left_ns > 0))


def list_running(traffic: pb.Traffic, running: Rows, interrupt: Interrupt) -> None:
    if running.durations_ns is not None:
        _extend(traffic.running_ms, np.sort(durations_in_ms(running.durations_ns)), interrupt)


def durations_in_ms(durations_ns: Integers) -> Integers:
    durations_ms = np.minimum(durations_ns // 10**6, MAX_MS)
    durations_ms[durations_ns == BLANK] = MAX_MS
    return durations_ms


def _arrivals(traffic: pb.Traffic, rows: Rows, origin_ns: int, interrupt: Interrupt) -> None:
    times_ms = (rows.times_ns - origin_ns) // 10**6
    if rows.durations_ns is None:
        times_ms.sort()
        _list(traffic, times_ms, None, interrupt)
        return
    durations_ms = durations_in_ms(rows.durations_ns)
    # By duration too, so that the order of a file's rows never matters.
    durations_ms, by_duration = sort_by_time(durations_ms, times_ms, interrupt)
    assert by_duration is not None
    del times_ms
    _list(traffic, *sort_by_time(by_duration, durations_ms, interrupt), interrupt)


def _list(
    traffic: pb.Traffic, times_ms: Integers, durations_ms: Integers | None, interrupt: Interrupt
) -> None:
    traffic.arrivals.SetInParent()
    _extend(traffic.arrivals.time_ms, times_ms, interrupt)
    if durations_ms is not None:
        _extend(traffic.arrivals.duration_ms, durations_ms, interrupt)


def _extend(listed: Any, values: Integers, interrupt: Interrupt) -> None:
    for start in range(0, len(values), _PIECE):
        interrupt.check()
        extend(listed, values[start : start + _PIECE])
