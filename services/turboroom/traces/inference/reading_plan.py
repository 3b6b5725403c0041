"""Works out how to read a table, from its first rows and the user's options."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from turboroom.api.optimizer.v1 import trace_pb2 as pb
from turboroom.notices import Notice, catalogue
from turboroom.runtime.errors import show
from turboroom.traces.database import Database, literal
from turboroom.traces.inference import filters, idle_options, layout, names
from turboroom.traces.inference.column_formats import ColumnFormats, Times, rounding_warnings
from turboroom.traces.inference.events import EventFinder, event_warnings
from turboroom.traces.inference.filters import Filter
from turboroom.traces.inference.numbers import Numbers, is_shortened
from turboroom.traces.inference.times import Durations
from turboroom.traces.problems import unsettled
from turboroom.traces.table import Layout, Sample, TableLimits


@dataclass(frozen=True)
class ReadingPlan:
    layout: Layout
    start: Times
    end: Times | Durations | None
    numbers: Numbers
    filters: Sequence[Filter]
    group: str | None
    since_ns: int | None
    until_ns: int | None
    skip_bad_rows: bool


def plan_reading(
    db: Database,
    limits: TableLimits,
    sample: Sample,
    formats: ColumnFormats,
    options: pb.TraceOptions,
) -> tuple[ReadingPlan, list[Notice]]:
    """With warnings."""
    table = limits.table
    warnings: list[Notice] = []
    if table.layout:
        found = layout.with_stated_end(table.layout, sample, options)
        start = formats.of_times(found.time)
    else:
        time, clock = layout.time_columns(sample, options)
        start = formats.of_times(time)
        cells = sample[time]
        if clock:
            cells = [f"{day} {hour}" for day, hour in zip(cells, sample[clock], strict=False)]
        if paired := EventFinder(db, limits, sample, options).layout(time, clock):
            found = paired
        else:
            times_ms = _read_times_ms(db, cells, start)
            found, warnings = layout.find_layout(sample, options, time, clock, times_ms)
        warnings += event_warnings(found, sample, options)

    end: Times | Durations | None = None
    if found.end:
        end = formats.of_times(found.end, like=start)
        if end.is_absolute != start.is_absolute:
            question = f"{show(found.end)} is not written like {show(found.time)}"
            raise unsettled("end_column", question, "NAME, or none")
    elif found.duration:
        end, about_unit = formats.of_durations(found.duration, start)
        warnings += about_unit
    warnings += idle_options.check(options, table, sample, found, start, end)
    warnings += rounding_warnings(found.time, sample[found.time], start)
    shortened = (
        (name, cell) for name in found.values for cell in sample[name] if is_shortened(cell)
    )
    if first := next(shortened, None):
        warnings.append(catalogue.ROUNDED_IN_THE_FILE(column=show(first[0]), cell=show(first[1])))

    group = options.group_by and names.find_column(options.group_by, table.columns, "group_by")
    if group and found.values and group not in found.labels:
        found = replace(found, labels=(*found.labels, group))
    plan = ReadingPlan(
        layout=found,
        start=start,
        end=end,
        numbers=formats.numbers,
        filters=filters.read_filters(options.where, table.columns),
        group=group or None,
        since_ns=formats.bound_ns("since", start),
        until_ns=formats.bound_ns("until", start),
        skip_bad_rows=options.skip_bad_rows,
    )
    return plan, warnings


def _read_times_ms(db: Database, cells: list[str], time_format: Times) -> list[int]:
    listed = ", ".join(map(literal, cells))
    query = f"SELECT {time_format.sql('cell')} FROM unnest([{listed}]::VARCHAR[]) AS cells(cell)"
    return [ns // 10**6 for (ns,) in db.execute(query).fetchall() if ns is not None]
