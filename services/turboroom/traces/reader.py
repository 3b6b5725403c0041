"""The one reader, behind the command line and ReadTraffic."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.optimizer.v1.trace_pb2 import LeftOut, RowKind, TraceOptions
from turboroom.core.interrupt import Interrupt
from turboroom.runtime.durations import MAX_MS, format_ms
from turboroom.runtime.errors import Invalid, over_limit, show
from turboroom.runtime.fields import duration_ms, known_enum
from turboroom.traces.convert import summary
from turboroom.traces.convert.scan import Rows, Scan
from turboroom.traces.convert.to_traffic import conversion
from turboroom.traces.database import Database, database
from turboroom.traces.formats import open_table
from turboroom.traces.formats.source import Source
from turboroom.traces.inference import filters
from turboroom.traces.inference.column_formats import ColumnFormats
from turboroom.traces.inference.reading_plan import plan_reading
from turboroom.traces.problems import bad_row, counted
from turboroom.traces.table import RowState, Sample, Table, sample
from turboroom.traces.unpack import unpack
from turboroom.traffic.arrivals import check_request_count
from turboroom.traffic.messages import read_traffic

MAX_WORKLOADS = 10_000


def read_trace(
    stream: IO[bytes],
    options: TraceOptions,
    interrupt: Interrupt,
    *,
    scale: float | None = None,
    max_bytes: int | None = None,
) -> pb.ReadTrafficResponse:
    for name in ("kind", "date_order", "decimal_mark"):
        known_enum(options, name, "options")
    with tempfile.TemporaryDirectory(prefix="turboroom-") as folder:
        path = Path(folder, "trace")
        unpack(stream, path, max_bytes, interrupt)
        with database(Path(folder), interrupt) as db:
            table = open_table(Source(path, db, options, max_bytes, interrupt))
            if max_bytes and table.columns:  # A server checks before it takes the memory.
                rows = db.execute(f"SELECT count(*) FROM ({table.query(table.columns[:1])})")
                check_request_count(rows.fetchall()[0][0], "the file")
            reply, has_assumed_seconds = _read_table(db, table, options, interrupt)

    if scale is not None:
        for traffic in (reply.traffic, *(each.traffic for each in reply.workloads)):
            traffic.scale = scale
    if not reply.traffic.arrivals.time_ms and not any(reply.traffic.counts.counts):
        raise Invalid("NO_REQUESTS", "the file's values amount to no request")
    arrivals, _ = read_traffic(reply.traffic, interrupt)
    summary.add_shape(reply.summary, arrivals.times_ms, interrupt)
    reply.summary.still_running_count = int(np.count_nonzero(arrivals.durations_ms == MAX_MS))
    if has_assumed_seconds:
        span = format_ms(reply.summary.span.ToMilliseconds())
        warning = f"the times have no unit; as seconds they span {span} (see --time-unit)"
        reply.summary.warnings.insert(0, warning)
    return reply


def _read_table(
    db: Database, table: Table, options: TraceOptions, interrupt: Interrupt
) -> tuple[pb.ReadTrafficResponse, bool]:
    """The reply but for the traffic's shape, and whether the times were taken for seconds."""
    first_rows = _first_rows(db, table, options)
    formats = ColumnFormats(db, table, first_rows, options)
    plan, warnings = plan_reading(db, table, first_rows, formats, options)
    scan = Scan(db, table, plan)
    rows, left_out = scan.rows()
    left_out += table.left_out
    if not len(rows.times_ns):
        raise summary.nothing_left(left_out, {})

    interval_ms = duration_ms(options, "interval", "options", 0, positive=True)
    converted = conversion(rows, plan.layout.kind, interval_ms, interrupt)
    reply = pb.ReadTrafficResponse()
    parts = [(reply.traffic, rows)]
    if plan.group:
        groups = _groups(rows, scan.group_names(), plan.group)
        parts += [(reply.workloads.add(name=name).traffic, part) for name, part in groups]
    for traffic, part in parts:
        converted.fill(traffic, part)
        if plan.start.is_absolute:
            traffic.start_time.FromNanoseconds(converted.origin_ns)

    if left_out["bad"]:
        warnings.append(f"left out: {counted(left_out['bad'], 'bad row')}")
    if plan.since_ns is not None and plan.until_ns is not None:
        range_ms = (plan.until_ns - plan.since_ns) // 10**6
        if np.ptp(rows.times_ns) // 10**6 < 0.8 * range_ms:
            warnings.append(
                f"the rows cover only a part of the range; --window {format_ms(range_ms)} "
                "averages the cost over all of it"
            )
    found = reply.summary
    found.format, found.kind = table.format, RowKind.ValueType(plan.layout.kind)
    found.columns.extend(summary.column_uses(plan, converted.value_read_as))
    used = {column.name for column in found.columns}
    found.unused_columns.extend(name for name in table.columns if name not in used)
    found.used_row_count = len(rows.times_ns)
    found.left_out.CopyFrom(LeftOut(**(left_out + converted.left_out)))
    found.warnings.extend([*table.warnings, *warnings, *scan.warnings, *converted.warnings])
    if not plan.group and not plan.layout.values:
        found.warnings.extend(summary.size_warnings(first_rows))
    return reply, formats.has_assumed_seconds(plan.layout.time, plan.start)


def _first_rows(db: Database, table: Table, options: TraceOptions) -> Sample:
    """Of those that the filter keeps."""
    if not table.columns:
        raise Invalid("NO_REQUESTS", "the file holds no record")
    chosen = filters.read_filters(options.where, table.columns)
    found = sample(db, table, table.columns, filters.condition(chosen, table.columns))
    if any(found.values()):
        return found
    states = db.execute(f"SELECT state FROM ({table.query(table.columns[:1])})").fetchnumpy()
    is_broken = np.asarray(states["state"]) == RowState.BROKEN
    if is_broken.any() and not options.skip_bad_rows:
        raise bad_row(table.place(int(is_broken.argmax())), table.why_broken)
    whole = int(np.count_nonzero(np.asarray(states["state"]) == RowState.WHOLE))
    left_out = Counter(bad=int(is_broken.sum()), filtered=whole if chosen else 0)
    seen = sample(db, table, [each.column for each in chosen]) if chosen else {}
    raise summary.nothing_left(table.left_out + left_out, seen)


def _groups(rows: Rows, names: dict[int, str], column: str) -> Iterator[tuple[str, Rows]]:
    assert rows.groups is not None
    order = np.argsort(rows.groups, kind="stable")
    hashes, starts = np.unique(rows.groups[order], return_index=True)
    if len(hashes) > MAX_WORKLOADS:
        problem = f"{show(column)} has {len(hashes):,} values; the limit is {MAX_WORKLOADS:,}"
        raise over_limit("--group-by", problem)
    places = dict(
        zip(map(names.__getitem__, hashes.tolist()), np.split(order, starts[1:]), strict=True)
    )
    return ((name, rows.only(places[name])) for name in sorted(places))
