"""Tables whose columns stand apart by spaces, as in the Standard Workload Format."""

import re
from collections.abc import Sequence

from turboroom.traces.database import literal
from turboroom.traces.formats import lines
from turboroom.traces.formats.source import Source
from turboroom.traces.problems import counted
from turboroom.traces.table import Table

# A date keeps its time of day and its zone.
_CELL = (
    r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4} [0-9]{1,2}:[0-9]{2}\S*"
    r'(?: [AP]M\b)?(?: [+-][0-9]{2}:?[0-9]{2}\b)?(?: UTC\b)?|"[^"]*"|\S+'
)


def cells_of(line: str) -> list[str]:
    return [cell.strip('"') for cell in re.findall(_CELL, line, re.ASCII)]


def table(source: Source, columns: Sequence[str], skipped: int) -> Table:
    cells = f"regexp_extract_all(line, {literal(_CELL)})"
    rows = f"SELECT line, {cells} AS cells FROM ({lines.lines_query(source, skipped)})"
    state = lines.state_sql(f"len(cells) = {len(columns)}")

    def query(wanted: Sequence[str]) -> str:
        chosen = [
            f"trim(cells[{columns.index(name) + 1}], '\"') AS c{index}"
            for index, name in enumerate(wanted)
        ]
        return f"SELECT {state} AS state, {', '.join(chosen)} FROM ({rows})"

    return Table(
        format="columns apart by spaces",
        columns=columns,
        query=query,
        place=lambda row: lines.place(source, skipped, row),
        why_broken=f"the row does not have the table's {counted(len(columns), 'field')}",
    )
