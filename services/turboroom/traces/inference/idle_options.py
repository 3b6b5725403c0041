"""Finds the options that cannot change how a table is read."""

import re
from collections.abc import Iterator

from turboroom.api.optimizer.v1 import trace_pb2 as pb
from turboroom.notices import Notice, catalogue
from turboroom.runtime.documents import short_enum_name
from turboroom.runtime.errors import show
from turboroom.traces.inference import names
from turboroom.traces.inference.column_formats import Times
from turboroom.traces.inference.layout import NO_COLUMN, stated_end
from turboroom.traces.inference.numbers import is_number
from turboroom.traces.inference.times import Dates, Durations, NumericTimes, has_zone, is_date
from turboroom.traces.problems import no_effect
from turboroom.traces.table import Layout, Sample, Table

_ORDERED = re.compile(r"(?<![0-9./-])[0-9]{1,2}([-/.])[0-9]{1,2}\1[0-9]{2}")
# Where one of these is idle, the file is still read as its user means. So a script may pass them
# for any file. Any other shows that the user expects another reading.
_HARMLESS = {"all_pods", "interval", "time_unit", "duration_unit", "date_order", "decimal_mark"}


def check(
    options: pb.TraceOptions,
    table: Table,
    sample: Sample,
    layout: Layout,
    start: Times,
    end: Times | Durations | None,
) -> list[Notice]:
    stated = {field.name for field, _ in options.ListFields()}
    idle = [
        *_by_format(options, table),
        *_by_layout(options, layout),
        *_by_cells(options, sample, layout, start, end),
    ]
    warnings = []
    for option, why in idle:
        if option in stated - _HARMLESS:
            raise no_effect(option, why)
        if option in stated:
            warnings.append(catalogue.IDLE_OPTION(option=f"options.{option}", why=why))
    return warnings + _about_zone(options, sample, layout)


def _about_zone(options: pb.TraceOptions, sample: Sample, layout: Layout) -> list[Notice]:
    """It is no error, since the caller may need the zone for a schedule."""
    cells = [options.since, options.until, *_time_cells(sample, layout)]
    if not options.time_zone or any(map(_lacks_zone, cells)):
        return []
    return [catalogue.IDLE_TIME_ZONE(column=show(layout.time))]


def _lacks_zone(cell: str) -> bool:
    return is_date(cell) and not has_zone(cell)


def _time_cells(sample: Sample, layout: Layout) -> list[str]:
    return [cell for name in (layout.time, layout.end) if name for cell in sample[name]]


def _by_format(options: pb.TraceOptions, table: Table) -> Iterator[tuple[str, str]]:
    if not table.history:
        yield "all_pods", f"the file is read as {table.format}, and not as a history of pods"
    if not (own := table.layout):
        return
    why = f"the file is read as {table.format}, which settles that"
    if options.kind != own.kind:
        yield "kind", why
    if names.words(options.time_column) != own.time:
        yield "time_column", why
    if tuple(map(names.words, options.value_column)) != own.values:
        yield "value_column", why
    yield from (("event_column", why), ("name_column", why))
    if table.history:
        yield "decimal_mark", why


def _by_layout(options: pb.TraceOptions, layout: Layout) -> Iterator[tuple[str, str]]:
    kind = short_enum_name(pb.RowKind.DESCRIPTOR, layout.kind)
    why = f"the rows are read as {kind} (see options.kind)"
    if layout.kind in (pb.ROW_KIND_ARRIVALS, pb.ROW_KIND_LEVEL):
        yield "interval", why
    if layout.event:
        why = f"the starts and stops in {show(layout.event)} are paired (see options.event_column)"
        yield "value_column", why
        if options.kind != pb.ROW_KIND_ARRIVALS:
            yield "kind", why
    elif options.event_column.lower() == NO_COLUMN:
        yield "name_column", "options.event_column is none"
    else:
        yield "name_column", "no column has starts and stops (see options.event_column)"
    if layout.event or layout.kind != pb.ROW_KIND_ARRIVALS:
        yield "duration_column", why
        if stated_end(options):
            yield "end_column", why
    elif stated_end(options) and layout.duration and not layout.time_is_end:
        yield "end_column", "the start and options.duration_column already give the end"


def _by_cells(
    options: pb.TraceOptions,
    sample: Sample,
    layout: Layout,
    start: Times,
    end: Times | Durations | None,
) -> Iterator[tuple[str, str]]:
    if isinstance(start, Dates) and not isinstance(end, NumericTimes):
        yield "time_unit", f"{show(layout.time)} holds dates, and not numbers"
    if not isinstance(end, Durations):
        yield "duration_unit", "no durations are read (see options.duration_column)"
    if options.date_order:
        cells = [options.since, options.until, *_time_cells(sample, layout)]
        if not any(map(_ORDERED.search, cells)):
            yield "date_order", f"{show(layout.time)} has no date such as 01/02/2026"
    if options.decimal_mark and not any(
        "," in cell or is_number(cell) for name in sample for cell in sample[name]
    ):
        yield "decimal_mark", "the file has no numbers"
