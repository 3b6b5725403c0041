"""The one reader, behind the command line and ReadTraffic."""

import copy
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.optimizer.v1.trace_pb2 import LeftOut, RowKind, TraceOptions
from turboroom.core.interrupt import Interrupt
from turboroom.kube.history import History
from turboroom.notices import Effect, Notice, catalogue
from turboroom.notices.messages import notice_message
from turboroom.runtime.durations import DAY_MS, MAX_MS, format_ms
from turboroom.runtime.errors import Invalid, over_limit, show
from turboroom.runtime.fields import duration_ms, known_enum
from turboroom.runtime.signals import run_stoppably
from turboroom.traces.allowance import CELLS
from turboroom.traces.census.pools import JOINER, apart
from turboroom.traces.convert import summary, to_notices
from turboroom.traces.convert.outcomes import Outcomes, outcomes_of
from turboroom.traces.convert.pod_kinds import kinds_of_rows
from turboroom.traces.convert.scaling import set_scale
from turboroom.traces.convert.scan import Rows, Scan
from turboroom.traces.convert.size_columns import RowSizes, sizes_of_rows
from turboroom.traces.convert.to_cluster import ClusterFacts
from turboroom.traces.convert.to_history import Part, list_facts
from turboroom.traces.convert.to_traffic import Conversion, conversion, list_running, running_at
from turboroom.traces.database import Database, database
from turboroom.traces.formats import open_table
from turboroom.traces.formats.source import Source
from turboroom.traces.inference import filters, idle_filters
from turboroom.traces.inference.column_formats import ColumnFormats
from turboroom.traces.inference.late_columns import with_late_cells
from turboroom.traces.inference.reading_plan import ReadingPlan, plan_reading
from turboroom.traces.problems import FEW_LOST_SHARE, bad_row, counted
from turboroom.traces.table import (
    MAX_COLUMNS,
    RowState,
    Sample,
    StoppableSample,
    TableLimits,
    sample,
)
from turboroom.traces.unpack.decoding import Decoder
from turboroom.traces.unpack.stream import unpack
from turboroom.traffic.arrivals import MAX_WORKLOADS, check_request_count
from turboroom.traffic.messages import read_traffic

MAX_OPTIONS_BYTES = 100_000
# Times with no unit that span more as seconds may well be milliseconds.
_LONGEST_LIKELY_SPAN_MS = 32 * DAY_MS


def read_trace(
    stream: IO[bytes],
    options: TraceOptions,
    interrupt: Interrupt,
    *,
    scale: float | None = None,
    max_bytes: int | None = None,
    sent_bytes: int | None = None,
) -> pb.ReadTrafficResponse:
    _check_options(options)
    decoder = Decoder(options.encoding)
    with tempfile.TemporaryDirectory(prefix="turboroom-") as folder:
        path = Path(folder, "trace")
        # On this thread, so that Ctrl-C also ends a wait for input.
        allowance = unpack(stream, path, decoder, max_bytes, interrupt, sent_bytes)

        def read_file() -> pb.ReadTrafficResponse:
            with database(Path(folder), allowance, interrupt) as db:
                source = Source(path, db, options, max_bytes, allowance, interrupt)
                return _read_table(source, _open(source))

        with decoder.noted_in_errors():
            reply = run_stoppably(read_file, interrupt.set)

    parts = (each.traffic for each in (*reply.workloads, *reply.pools))
    set_scale([reply.traffic, *parts], scale, interrupt)
    if not reply.traffic.arrivals.time_ms and not any(reply.traffic.counts.counts):
        raise Invalid("NO_REQUESTS", "the file's values amount to no request")
    arrivals, _ = read_traffic(reply.traffic, interrupt)
    summary.add_shape(reply.summary, arrivals.times_ms, interrupt)
    reply.summary.running_at_start_count = len(reply.traffic.running_ms)
    reply.summary.still_running_count = int(np.count_nonzero(arrivals.durations_ms == MAX_MS))
    _add_warnings(reply, decoder.warnings)
    return reply


def read_history(stream: IO[bytes], interrupt: Interrupt) -> History:
    """Of a file that has the lives of pods, with all of them."""
    decoder = Decoder("")
    with tempfile.TemporaryDirectory(prefix="turboroom-") as folder:
        path = Path(folder, "trace")
        allowance = unpack(stream, path, decoder, None, interrupt)
        with decoder.noted_in_errors(), database(Path(folder), allowance, interrupt) as db:
            table = open_table(Source(path, db, TraceOptions(), None, allowance, interrupt))
    if not table.history:
        raise Invalid(
            "INVALID_FILE",
            f"it is read as {table.format}, and not as a saved history; give one that was saved "
            "from Prometheus or from a controller, or an audit log",
        )
    return table.history


def _check_options(options: TraceOptions) -> None:
    for name in ("kind", "date_order", "decimal_mark"):
        known_enum(options, name, "options")
    if options.ByteSize() > MAX_OPTIONS_BYTES:
        raise over_limit("options", f"they take more than {MAX_OPTIONS_BYTES:,} bytes")
    for name in ("value_column", "name_column"):
        if len(getattr(options, name)) > MAX_COLUMNS:
            raise over_limit(f"options.{name}", f"the limit is {MAX_COLUMNS:,} columns")


def _open(source: Source) -> TableLimits:
    table, row_count = open_table(source), 0
    if not table.columns:
        raise Invalid("NO_REQUESTS", "the file holds no record")
    # Counting takes a pass over the file, which the command line saves on a large one.
    if source.max_bytes or source.allowance.is_small:
        query = f"SELECT count(*) FROM ({table.query(table.columns[:1])})"
        [(row_count,)] = source.db.execute(query).fetchall()
        check_request_count(row_count, "the file")
        source.allowance.check(row_count * len(table.columns), CELLS)
    return TableLimits(table, source.allowance, row_count)


def _read_table(source: Source, limits: TableLimits) -> pb.ReadTrafficResponse:
    """The reply but for the traffic's shape."""
    db, table, interrupt = source.db, limits.table, source.interrupt
    options = copy.copy(source.options)
    if table.census:
        options.where[:] = [part for text in options.where for part in _for_each_pool(text)]
    options.where[:], filter_warnings = idle_filters.settle(db, limits, options.where)
    first_rows = StoppableSample(_first_rows(db, limits, options), interrupt)
    formats = ColumnFormats(db, limits, first_rows, options)
    plan, warnings = plan_reading(db, limits, first_rows, formats, options)
    warnings += filter_warnings
    scan = Scan(db, limits, plan, interrupt)
    scan.check_size()
    outcomes = outcomes_of(db, limits, plan)
    sizes = sizes_of_rows(db, limits, plan, first_rows)
    rows, earlier, left_out = scan.rows(with_places=bool(outcomes or sizes))
    left_out += table.left_out
    if not len(rows.times_ns):
        raise summary.nothing_left(left_out, {})

    interval_ms = duration_ms(options, "interval", "options", 0, positive=True)
    converted = conversion(rows, plan.layout.kind, bool(options.kind), interval_ms, interrupt)
    workload_count = _count_workloads(rows, plan.group) if plan.group else 0
    _check_traffic_size(converted, workload_count, rows, source)
    reply = pb.ReadTrafficResponse()
    running = running_at(converted.origin_ns, earlier, ends_are_times=bool(plan.layout.end))
    pools = [] if plan.group else _pools(rows, running, outcomes)
    workloads = _workloads(rows, running, scan.group_names()) if plan.group else ()
    listed = reply.workloads if plan.group else reply.pools
    named = ((listed.add(name=name).traffic, *part) for name, part in chain(workloads, pools))
    parts = []
    for traffic, its_rows, its_running in chain([(reply.traffic, rows, running)], named):
        interrupt.check()
        converted.fill(traffic, its_rows)
        list_running(traffic, its_running, interrupt)
        if plan.start.is_absolute:
            traffic.start_time.FromNanoseconds(converted.origin_ns)
        parts.append(Part(traffic, its_rows, its_running, []))
    if outcomes or sizes:
        _add_facts(parts, outcomes, sizes, plan, converted.origin_ns, interrupt)

    warnings += sizes.notices if sizes else ()
    if table.history:
        warnings += to_notices.about_source(table.history, rows, plan)
    if left_out["bad"]:
        warnings.append(_about_bad_rows(left_out, scan.used_row_count))
    span_ms = int(np.ptp(rows.times_ns)) // 10**6
    if formats.has_assumed_seconds(plan.layout.time, plan.start):
        warnings.insert(0, _about_assumed_seconds(span_ms))
    if plan.since_ns is not None and plan.until_ns is not None:
        range_ms = (plan.until_ns - plan.since_ns) // 10**6
        if span_ms < 0.8 * range_ms:
            warnings.append(catalogue.RANGE_PARTLY_COVERED(span=format_ms(range_ms)))
    found = reply.summary
    found.format, found.kind = table.format, RowKind.ValueType(plan.layout.kind)
    found.columns.extend(summary.column_uses(plan, converted.value_read_as))
    found.columns.extend(outcomes.columns if outcomes else ())
    found.columns.extend(sizes.columns if sizes else ())
    if table.census:
        asked = {name for kind in reply.traffic.kinds for name in kind.requests}
        for name in sorted(asked & {"cpu", "memory"}):
            found.columns.add(name=name, role="size", read_as=name)
    used = {column.name for column in found.columns}
    found.unused_columns.extend(name for name in table.columns if name not in used)
    found.used_row_count = scan.used_row_count
    found.left_out.CopyFrom(LeftOut(**(left_out + converted.left_out)))
    _add_notices(reply, parts, [*table.warnings, *warnings, *scan.warnings, *converted.warnings])
    return reply


def _add_facts(
    parts: Sequence[Part],
    outcomes: Outcomes | None,
    sizes: RowSizes | None,
    plan: ReadingPlan,
    origin_ns: int,
    interrupt: Interrupt,
) -> None:
    """The first part is the whole."""
    cluster = None
    if outcomes and outcomes.census:
        cluster = ClusterFacts(parts[0], len(parts), outcomes, plan, interrupt)
    for part in sorted(parts, key=lambda part: -len(part.rows.times_ns)):
        interrupt.check()
        kinds = cluster.add_to(part) if cluster else None
        if sizes and sizes.amounts:
            amounts = {name: each[part.places] for name, each in sorted(sizes.amounts.items())}
            kinds = kinds_of_rows(amounts, part.notices)
        list_facts(part, outcomes, kinds, plan, origin_ns)


def _about_assumed_seconds(span_ms: int) -> Notice:
    is_too_long = span_ms > _LONGEST_LIKELY_SPAN_MS
    entry = catalogue.TIMES_MAY_BE_SHORTER if is_too_long else catalogue.TIMES_IN_SECONDS
    return entry(span=format_ms(span_ms))


def _about_bad_rows(left_out: Counter[str], used_count: int) -> Notice:
    rows = counted(left_out["bad"], "bad row")
    share = left_out["bad"] / (left_out.total() + used_count)
    if share > FEW_LOST_SHARE:
        return catalogue.BAD_ROWS_LEFT_OUT(rows=rows, row_share=share)
    return catalogue.NOT_READ(what=rows)


def _add_notices(
    reply: pb.ReadTrafficResponse, parts: Sequence[Part], found: Sequence[Notice]
) -> None:
    """The first part is the whole. Doubts and notes go with the traffic, into every plan."""
    notices = [each for each in found if each.effect is not Effect.WARNING]
    notices = to_notices.weightiest(notices, to_notices.MOST_NOTICES)
    for part in parts:
        most = to_notices.MOST_NOTICES if part is parts[0] else to_notices.MOST_FOR_A_WORKLOAD
        to_notices.add_notices(part.traffic.history, [*notices, *part.notices], most)
    doubts = [e for e in reply.traffic.history.notices if e.severity == pb.SEVERITY_WARNING]
    reply.summary.warnings.extend(each.message for each in doubts)
    _add_warnings(reply, [each for each in found if each.effect is Effect.WARNING])


def _add_warnings(reply: pb.ReadTrafficResponse, warnings: Sequence[Notice]) -> None:
    reply.notices.extend(notice_message(each, is_about_verdict=False) for each in warnings)
    reply.summary.warnings.extend(each.message for each in warnings)


def _first_rows(db: Database, limits: TableLimits, options: TraceOptions) -> Sample:
    """Of those that the filter keeps."""
    table, allowance = limits.table, limits.allowance
    chosen = filters.read_filters(options.where, table.columns)
    filtered = list(dict.fromkeys(each.column for each in chosen))
    limits.check_reading(filtered, len(filtered))
    columns = list(dict.fromkeys([*(table.sampled or table.columns), *filtered]))
    found = sample(db, table, columns, allowance, filters.condition(chosen, columns))
    if any(found.values()):
        if table.sampled:
            return {name: found.get(name, []) for name in table.columns}
        return with_late_cells(db, limits, found, options)
    states = db.execute(f"SELECT state FROM ({table.query(table.columns[:1])})").fetchnumpy()
    is_broken = np.asarray(states["state"]) == RowState.BROKEN
    if is_broken.any() and not options.skip_bad_rows:
        raise bad_row(table.place(int(is_broken.argmax())), table.why_broken)
    whole = int(np.count_nonzero(np.asarray(states["state"]) == RowState.WHOLE))
    left_out = Counter(bad=int(is_broken.sum()), filtered=whole if chosen else 0)
    seen = sample(db, table, filtered, allowance) if chosen else {}
    raise summary.nothing_left(table.left_out + left_out, seen)


def _count_workloads(rows: Rows, column: str) -> int:
    assert rows.groups is not None
    count = len(np.unique(rows.groups))
    if count > MAX_WORKLOADS:
        problem = f"{show(column)} has {count:,} values; the limit is {MAX_WORKLOADS:,}"
        raise over_limit("options.group_by", problem)
    return count


def _check_traffic_size(
    converted: Conversion, workload_count: int, rows: Rows, source: Source
) -> None:
    most = source.allowance.most_intervals(0 if rows.values is None else rows.values.size)
    most = min(most, source.max_bytes or most)  # Each takes a byte of the reply at least.
    if (count := converted.interval_count * (1 + workload_count)) > most:
        whose = (
            f" for the whole and {counted(workload_count, 'workload')}" if workload_count else ""
        )
        message = (
            f"the rows need {count:,} intervals{whose}, and the limit for this file is {most:,}; "
            "pass a longer options.interval, or choose rows with options.since, options.until or "
            "options.where"
        )
        raise Invalid("LIMIT_EXCEEDED", message, option="interval")
    if converted.running_count > most // 4:
        message = (
            f"the level starts at {converted.running_count:,} pods, and the limit for this file "
            f"is {most // 4:,}; check that its values count pods"
        )
        raise Invalid("LIMIT_EXCEEDED", message)
    # Each rise is listed with a time and a duration, in the whole and in its workload.
    if workload_count and converted.rise_count > most // 4:
        problem = (
            f"the levels rise by {converted.rise_count:,} pods, and the limit for this file is "
            f"{most // 4:,}; plan one workload at a time with options.where"
        )
        raise over_limit("options.group_by", problem)


def _workloads(
    rows: Rows, running: Rows, names: dict[int, str]
) -> Iterator[tuple[str, tuple[Rows, Rows]]]:
    """Each workload that has a row, by name, with its rows and its running pods."""
    places, running_places = _places_by_group(rows), _places_by_group(running)
    for group in sorted(places, key=names.__getitem__):
        its_running = running.only(running_places.get(group, np.zeros(0, np.intp)))
        yield names[group], (rows.only(places[group]), its_running)


def _pools(
    rows: Rows, running: Rows, outcomes: Outcomes | None
) -> list[tuple[str, tuple[Rows, Rows]]]:
    """As _workloads gives them, if there are several."""
    if not outcomes or not (census := outcomes.census):
        return []
    requests = outcomes.pods_of(rows)
    pools = apart(census.pools, census.nodes, census.pods, requests)
    if not 1 < len(np.unique(pools)) <= MAX_WORKLOADS or census.clusters.counts(requests)[1:]:
        return []
    earlier = running._replace(groups=census.pools.of_pod[outcomes.pods_of(running)])
    return list(
        _workloads(rows._replace(groups=pools), earlier, dict(enumerate(census.pools.names)))
    )


def _for_each_pool(condition: str) -> list[str]:
    """A pool of several labels is chosen by its own name too."""
    column, sign, value = condition.partition("=")
    if column.strip().lower() not in ("pool", "pool!"):
        return [condition]
    return [f"{column}{sign}{each}" for each in value.split(JOINER)]


def _places_by_group(rows: Rows) -> dict[int, NDArray[np.intp]]:
    assert rows.groups is not None
    order = np.argsort(rows.groups, kind="stable")
    hashes, starts = np.unique(rows.groups[order], return_index=True)
    return dict(zip(hashes.tolist(), np.split(order, starts)[1:], strict=True))
