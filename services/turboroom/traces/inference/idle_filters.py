"""Conditions of --where whose value no row has. With `!=`, nothing else would show the mistake."""

import re
from collections.abc import Sequence

from turboroom.runtime.errors import show
from turboroom.traces.database import Database
from turboroom.traces.inference import filters, names
from turboroom.traces.table import RowState, TableLimits

_MOST_CHECKED = 10  # Each may take a pass over the file.


def settle(db: Database, limits: TableLimits, texts: Sequence[str]) -> tuple[list[str], list[str]]:
    """The conditions, and warnings. Commas join conditions, unless a row has the whole value."""
    columns = limits.table.columns
    known = {names.words(name) for name in columns} if texts else set()
    settled: list[str] = []
    warnings = []
    for text in texts:
        parts = _conditions_in(text, known)
        if len(parts) > 1 and len(settled) < _MOST_CHECKED and _is_in_a_row(db, limits, text):
            parts = [text]
        settled += parts
    for text in settled[:_MOST_CHECKED]:
        if not _is_in_a_row(db, limits, text):
            [idle] = filters.read_filters([text], columns)
            hint = "; repeat --where for each value" if "," in idle.pattern else ""
            warnings.append(
                f"--where {show(text)} does nothing, since no row has that value "
                f"in {show(idle.column)}{hint}"
            )
    return settled, warnings


def _conditions_in(text: str, column_words: set[str]) -> list[str]:
    starts = [
        comma.end()
        for comma in re.finditer(r",(?=([^,=]+?)!?=)", text)
        if names.words(comma[1]) in column_words and "=" in text[: comma.start()]
    ]
    ends = [start - 1 for start in starts]
    return [text[a:b].strip() for a, b in zip([0, *starts], [*ends, len(text)], strict=True)]


def _is_in_a_row(db: Database, limits: TableLimits, text: str) -> bool:
    [chosen] = filters.read_filters([text], limits.table.columns)
    column = [chosen.column]
    limits.check_reading(column, 1)
    has_value = filters.condition([chosen._replace(is_wanted=True)], column)
    rows = f"({limits.table.query(column)}) WHERE state = {RowState.WHOLE}"
    return bool(db.execute(f"SELECT 1 FROM {rows} AND {has_value} LIMIT 1").fetchall())
