"""Works out how to read a table, from its first rows and the user's options."""

from dataclasses import replace

from turboroom.api.optimizer.v1 import trace_pb2 as pb
from turboroom.runtime.errors import show
from turboroom.traces import filters, layout, names
from turboroom.traces.database import Database, literal
from turboroom.traces.numbers import is_shortened
from turboroom.traces.problems import unsettled
from turboroom.traces.scan import Recipe
from turboroom.traces.spellings import Spellings, Times, rounding_warnings
from turboroom.traces.table import Sample, Table
from turboroom.traces.times import Durations


def find_recipe(
    db: Database, table: Table, sample: Sample, spellings: Spellings, options: pb.TraceOptions
) -> tuple[Recipe, list[str]]:
    """With warnings."""
    warnings: list[str] = []
    if table.layout:
        found = layout.with_stated_end(table.layout, sample, options)
        start = spellings.of_times(found.time)
    else:
        time, clock = layout.time_columns(sample, options)
        start = spellings.of_times(time)
        cells = sample[time]
        if clock:
            cells = [f"{day} {hour}" for day, hour in zip(cells, sample[clock], strict=False)]
        found, warnings = layout.find_layout(
            sample, options, time, clock, _read_times_ms(db, cells, start)
        )

    end: Times | Durations | None = None
    if found.end:
        end = spellings.of_times(found.end, like=start)
        if end.is_absolute != start.is_absolute:
            question = f"{show(found.end)} is not written like {show(found.time)}"
            raise unsettled("end_column", question, "NAME, or none")
    elif found.duration:
        end, about_unit = spellings.of_durations(found.duration, start)
        warnings += about_unit
    warnings += rounding_warnings(found.time, sample[found.time], start)
    if any(is_shortened(cell) for name in found.values for cell in sample[name]):
        warnings.append("values such as 1.2 K are rounded; export them unformatted for exact ones")

    group = options.group_by and names.find_column(options.group_by, table.columns, "group_by")
    if group and found.values and group not in found.labels:
        found = replace(found, labels=(*found.labels, group))
    recipe = Recipe(
        layout=found,
        start=start,
        end=end,
        numbers=spellings.numbers,
        filters=filters.read_filters(options.where, table.columns),
        group=group or None,
        since_ns=spellings.bound_ns("since", start),
        until_ns=spellings.bound_ns("until", start),
        skip_bad_rows=options.skip_bad_rows,
    )
    return recipe, warnings


def _read_times_ms(db: Database, cells: list[str], spelling: Times) -> list[int]:
    listed = ", ".join(map(literal, cells))
    query = f"SELECT {spelling.sql('cell')} FROM unnest([{listed}]::VARCHAR[]) AS cells(cell)"
    return [ns // 10**6 for (ns,) in db.execute(query).fetchall() if ns is not None]
