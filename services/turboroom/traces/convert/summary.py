"""Says how a file was read. Nothing here has an effect."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np

from turboroom.api.optimizer.v1 import trace_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.runtime.durations import MINUTE_MS, format_ms
from turboroom.runtime.errors import Invalid, show
from turboroom.traces.inference import names
from turboroom.traces.inference.reading_plan import ReadingPlan
from turboroom.traces.table import Sample
from turboroom.traffic.arrivals import Milliseconds, fullest_stretch

_SPARKLINE_PARTS = 60
_SET_ASIDE = {"daemon_set", "static_pod", "kube_system", "placeholder"}


def column_uses(plan: ReadingPlan, value_read_as: str) -> Iterator[pb.ColumnUse]:
    layout = plan.layout
    role = "end" if layout.time_is_end else "time"
    yield pb.ColumnUse(name=layout.time, role=role, read_as=plan.start.read_as)
    if layout.clock:
        yield pb.ColumnUse(name=layout.clock, role="time", read_as="the time of day")
    if plan.end and not layout.event:
        role = "end" if layout.end else "duration"
        yield pb.ColumnUse(
            name=layout.end or layout.duration or "", role=role, read_as=plan.end.read_as
        )
    if layout.event:
        yield pb.ColumnUse(name=layout.event, role="event", read_as="starts and stops")
    for name in layout.names:
        yield pb.ColumnUse(name=name, role="name", read_as="pairs a start with its stop")
    for name in layout.values:
        yield pb.ColumnUse(name=name, role="value", read_as=value_read_as)


def add_shape(summary: pb.TraceSummary, times_ms: Milliseconds, interrupt: Interrupt) -> None:
    first, span_ms = int(times_ms[0]), int(times_ms[-1] - times_ms[0])
    summary.request_count = len(times_ms)
    summary.span.FromMilliseconds(span_ms)
    _, summary.peak_per_minute = fullest_stretch(times_ms, MINUTE_MS, interrupt)
    parts = min(_SPARKLINE_PARTS, span_ms + 1)
    edges = [first + (span_ms + 1) * part // parts for part in range(parts + 1)]
    summary.sparkline.extend(np.diff(np.searchsorted(times_ms, edges)).tolist())


def nothing_left(left_out: Counter[str], filtered_columns: Sample) -> Invalid:
    reasons = [f"{count:,} {name.replace('_', ' ')}" for name, count in (+left_out).items()]
    if not reasons:
        return Invalid("NO_REQUESTS", "the file has no rows")
    hint = "; options.all_pods keeps every pod" if _SET_ASIDE & (+left_out).keys() else ""
    for column, cells in filtered_columns.items():
        if usual := [cell for cell, _ in Counter(cells).most_common(4)]:
            hint += f"; {show(column)} has values such as {names.listing(usual)}"
    return Invalid("NO_REQUESTS", f"every row is left out: {', '.join(reasons)}{hint}")


def none_in_range(plan: ReadingPlan, first_ns: int, last_ns: int) -> Invalid:
    def in_words(ns: int) -> str:
        if not plan.start.is_absolute:
            return format_ms(max(ns // 10**6, 0))
        return f"{datetime.fromtimestamp(ns // 10**9, UTC):%Y-%m-%d %H:%M:%S} UTC"

    bounds = {"since": plan.since_ns, "until": plan.until_ns}
    given = [f"options.{name} is {in_words(ns)}" for name, ns in bounds.items() if ns is not None]
    is_too_late = plan.since_ns is not None and plan.since_ns > last_ns
    message = (
        f"every row is left out: {' and '.join(given)}, but the rows are from "
        f"{in_words(first_ns)} to {in_words(last_ns)}"
    )
    return Invalid("NO_REQUESTS", message, option="since" if is_too_late else "until")
