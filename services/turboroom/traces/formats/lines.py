"""Tables whose cells are cut out of each line by a pattern."""

from collections.abc import Iterator
from itertools import islice

from turboroom.traces.allowance import LINES
from turboroom.traces.database import literal
from turboroom.traces.formats.source import Source
from turboroom.traces.inference.numbers import matches
from turboroom.traces.table import RowState

_NOTHING = r"\s*(?:[#;].*)?"


def lines_query(source: Source, skipped: int) -> str:
    """Has the column `line`."""
    if source.allowance.is_small:
        source.allowance.check(source.count(b"\n"), LINES)
    # With a second field, DuckDB passes over empty lines, as it does in other tables.
    return f"""SELECT line FROM read_csv({literal(source.path)}, auto_detect = false,
        header = false, skip = {skipped}, columns = {{line: 'VARCHAR', rest: 'VARCHAR'}},
        delim = chr(31), quote = '', escape = '', new_line = '\\n', nullstr = chr(1),
        null_padding = true, strict_mode = false)"""


def state_sql(fits: str) -> str:
    """Blank lines and comments are empty rows."""
    return f"""CASE WHEN {matches("line", _NOTHING)} THEN {RowState.EMPTY}
        WHEN {fits} THEN {RowState.WHOLE} ELSE {RowState.BROKEN} END"""


def place(source: Source, skipped: int, row: int) -> str:
    return f"line {next(islice(_row_lines(source, skipped), row, None), 0)}"


def _row_lines(source: Source, skipped: int) -> Iterator[int]:
    with source.path.open("rb") as file:
        for number, line in enumerate(islice(file, skipped, None), skipped + 1):
            source.interrupt.check()
            if line != b"\n":
                yield number
