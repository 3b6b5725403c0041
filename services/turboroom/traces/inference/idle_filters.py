"""Conditions whose value no row has. With `!=`, nothing else would show the mistake."""

import re
from collections.abc import Sequence

from turboroom.notices import Notice, catalogue
from turboroom.runtime.errors import show
from turboroom.traces.database import Database
from turboroom.traces.inference import filters, names
from turboroom.traces.table import SAMPLE_ROWS, RowState, TableLimits

_MOST_CHECKED = 10


def settle(
    db: Database, limits: TableLimits, texts: Sequence[str]
) -> tuple[list[str], list[Notice]]:
    """The conditions, and warnings. Commas join conditions, unless a row has the whole value."""
    columns = limits.table.columns
    known = {names.words(name) for name in columns} if texts else set()
    parts = {text: _conditions_in(text, known) for text in texts}
    joined = [text for text in texts if len(parts[text]) > 1][:_MOST_CHECKED]
    whole = set(joined) - set(_idle(db, limits, joined))
    settled = [part for text in texts for part in ([text] if text in whole else parts[text])]
    warnings = []
    for text, idle in _idle(db, limits, settled[:_MOST_CHECKED]).items():
        entry = catalogue.IDLE_FILTER_OF_A_LIST if "," in idle.pattern else catalogue.IDLE_FILTER
        warnings.append(entry(condition=show(text), column=show(idle.column)))
    return settled, warnings


def _conditions_in(text: str, column_words: set[str]) -> list[str]:
    starts = [
        comma.end()
        for comma in re.finditer(r",(?=([^,=]+?)!?=)", text)
        if names.words(comma[1]) in column_words and "=" in text[: comma.start()]
    ]
    ends = [start - 1 for start in starts]
    return [text[a:b].strip() for a, b in zip([0, *starts], [*ends, len(text)], strict=True)]


def _idle(db: Database, limits: TableLimits, texts: Sequence[str]) -> dict[str, filters.Filter]:
    idle = dict(zip(texts, filters.read_filters(texts, limits.table.columns), strict=True))
    for extent in (f"LIMIT {SAMPLE_ROWS}", ""):  # Most are found without a pass over the file.
        if not idle:
            break
        columns = list(dict.fromkeys(each.column for each in idle.values()))
        limits.check_reading(columns, len(columns))
        tests = [
            f"bool_or({filters.condition([each._replace(is_wanted=True)], columns)})"
            for each in idle.values()
        ]
        rows = f"FROM ({limits.table.query(columns)}) WHERE state = {RowState.WHOLE} {extent}"
        query = f"SELECT {', '.join(tests)} FROM (SELECT DISTINCT * FROM ({rows}))"
        [are_found] = db.execute(query).fetchall()
        idle = {text: idle[text] for text, found in zip(idle, are_found, strict=True) if not found}
    return idle
