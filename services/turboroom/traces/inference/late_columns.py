"""Columns of times that are blank in the first rows, as where running pods are listed first."""

import re

from turboroom.api.optimizer.v1.trace_pb2 import TraceOptions
from turboroom.traces.database import Database
from turboroom.traces.inference import filters, names
from turboroom.traces.table import SAMPLE_ROWS, Sample, TableLimits, sample

_MOST_COLUMNS = 6  # Each takes a pass over the file.


def with_late_cells(
    db: Database, limits: TableLimits, first_rows: Sample, options: TraceOptions
) -> Sample:
    table = limits.table
    if 0 < limits.row_count <= SAMPLE_ROWS:
        return first_rows
    stated = options.time_column, options.end_column, options.duration_column
    blank = [
        name
        for name in names.may_hold_times(table.columns, stated)
        if not any(re.search("[0-9]", cell) for cell in first_rows[name])
    ]
    chosen = filters.read_filters(options.where, table.columns)
    found = dict(first_rows)
    for name in blank[:_MOST_COLUMNS]:
        columns = list(dict.fromkeys([name, *(each.column for each in chosen)]))
        limits.check_reading(columns, len(columns))
        where = f"regexp_matches(c0, '[0-9]') AND {filters.condition(chosen, columns)}"
        found[name] = sample(db, table, columns, limits.allowance, where)[name] or found[name]
    return found
