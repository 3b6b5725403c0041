"""CSV and its relatives: finds the separator and the header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from turboroom.runtime.errors import Invalid
from turboroom.traces.allowance import CELLS, LINES
from turboroom.traces.database import literal
from turboroom.traces.formats.source import Source
from turboroom.traces.inference import names
from turboroom.traces.inference.numbers import is_number
from turboroom.traces.inference.times import is_date
from turboroom.traces.problems import counted, unreadable
from turboroom.traces.table import MAX_COLUMNS, RowState, Table, distinct_names

# Commas come last, since they also stand inside numbers and dates.
_FORMATS = {"\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars", ",": "CSV"}
_NO_SEPARATOR = "\x1f"
_HEAD_ROWS = 200
_HEAD_CHARACTERS = 1 << 20
_HEAD_CELLS = 100_000


class _Row(NamedTuple):
    lines_before: int
    last_line: int
    cells: list[str]

    @property
    def has_data(self) -> bool:
        return any(map(_is_data, self.cells[:MAX_COLUMNS]))


def recognizes(head: bytes) -> bool:
    """Any text may be a table."""
    return True


def read(source: Source) -> Table:
    path = source.path
    with path.open(encoding="utf-8") as file:
        head = file.read(_HEAD_CHARACTERS)
    separator, rows = _split(_first_cells(head))
    header = _find_header(rows)
    width = len(header.cells) if header else _usual_width(rows)
    first = header or next((row for row in rows if row.has_data), rows[0])
    skipped = first.last_line if header else first.lines_before
    if width == 1 and len(re.findall(r"\S {2,}(?=\S)", first.cells[0])) and not first.has_data:
        raise unreadable("the columns are aligned with spaces; export with -o json, or as CSV")
    if width > MAX_COLUMNS:
        raise unreadable(f"the file has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    if source.allowance.is_small:
        line_count = source.count(b"\n")
        source.allowance.check(line_count, LINES)
        source.allowance.check(line_count * width, CELLS)  # Short rows are padded.
    titles = header.cells if header else [""] * width
    columns = distinct_names(titles)

    has_long_cells = _has_line_in_quotes(source, skipped)
    if has_long_cells:  # DuckDB would take the rest of the file for a cell whose quote is open.
        for _ in _row_lines(source, separator, skipped, strict=True):
            pass
    # With spare fields a long row shows, and with no text for NULL a short one does.
    fields = [f"f{index}" for index in range(width + 2)]
    csv_rows = f"""read_csv({literal(path)}, auto_detect = false, header = false, skip = {skipped},
        columns = {{{", ".join(f"{name}: 'VARCHAR'" for name in fields)}}},
        delim = {literal(separator)}, quote = '"', escape = '"', new_line = '\\n',
        nullstr = chr(1), null_padding = true, strict_mode = false,
        parallel = {not has_long_cells})"""
    state = _state(fields, titles)

    def query(wanted: Sequence[str]) -> str:
        cells = [f"f{columns.index(name)} AS c{index}" for index, name in enumerate(wanted)]
        return f"SELECT {state} AS state, {', '.join(cells)} FROM {csv_rows}"

    above = [row for row in rows if row.last_line <= first.lines_before]
    warnings = []
    if any(row.has_data and len(row.cells) == width for row in above):
        warnings.append(f"what stands above the header in line {skipped} is not read")
    return Table(
        format=_FORMATS.get(separator, "list"),
        columns=columns,
        query=query,
        place=lambda row: (
            f"line {next(islice(_row_lines(source, separator, skipped), row, None), 0)}"
        ),
        why_broken=f"the row does not have the table's {counted(width, 'field')}",
        may_group_by_points=separator not in (",", _NO_SEPARATOR),
        warnings=warnings,
    )


def _state(fields: list[str], titles: list[str]) -> str:
    *_, last, spare, second_spare = fields
    fits = f"{last} IS NOT NULL AND ({spare} IS NULL OR trim(concat({spare}, {second_spare})) = '')"
    # Joined files repeat their header.
    is_header = " AND ".join(f"f{i} = {literal(title)}" for i, title in enumerate(titles[:3]))
    return f"""CASE
        WHEN f0 >= '!' AND f0 <> {literal(titles[0])} AND {fits} THEN {RowState.WHOLE}
        WHEN regexp_full_match(concat({", ".join(fields)}), '[\\s\xa0]*') THEN {RowState.EMPTY}
        WHEN {any(titles)} AND {is_header} THEN {RowState.EMPTY}
        WHEN {fits} THEN {RowState.WHOLE} ELSE {RowState.BROKEN} END"""


def _is_data(cell: str) -> bool:
    return is_number(cell.strip()) or is_date(cell.strip())


def _first_cells(head: str) -> str:
    """Whole lines. Each cell is looked at many times, so a wide table gives fewer."""
    last = next(islice(re.finditer(f"[{''.join(_FORMATS)}]", head), _HEAD_CELLS, None), None)
    if not last:
        return head
    return head[: last.end()] + head[last.end() :].partition("\n")[0]


def _split(head: str) -> tuple[str, list[_Row]]:
    """The separator that gives the most rows of one width, and the first rows."""
    stated = re.match(r'"?sep=([\t;|,])', head, re.IGNORECASE)
    readings = {
        separator: [row for row in _head_rows(head, separator) if row.lines_before or not stated]
        for separator in ([stated[1]] if stated else [*_FORMATS, _NO_SEPARATOR])
    }
    if not any(readings.values()):
        raise Invalid("NO_REQUESTS", "the file is empty")

    def fit(separator: str) -> float:
        rows = readings[separator]
        if not rows:
            return -1
        width = _usual_width(rows)
        alike = sum(len(row.cells) == width for row in rows)
        if separator == _NO_SEPARATOR:  # A list of `1,5` or `Jan 5, 2026` is not two columns.
            share = sum(row.has_data for row in rows) / len(rows)
            return len(rows) + (3 if share == 1 else 1) if share > 0.5 else 0.5
        header = _find_header(rows)
        is_named = bool(
            header and (len(header.cells) == width or names.named_like(names.TIME, header.cells))
        )
        return alike + 2 * is_named if len(header.cells if header else range(width)) > 1 else 0

    separator = max(readings, key=fit)
    return separator, readings[separator]


def _head_rows(head: str, separator: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    rows, before = [], 0
    try:
        for cells in reader:
            if "".join(cells).strip():
                rows.append(_Row(before, reader.line_num, cells))
            if len(rows) == _HEAD_ROWS:
                break
            before = reader.line_num
    except csv.Error:
        if not rows:
            raise unreadable(f"line {before + 1} is too long for a table's row") from None
    return rows


def _usual_width(rows: list[_Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width))


def _find_header(rows: list[_Row]) -> _Row | None:
    """Titles and export details may stand above it."""
    for distance in (1, 2):  # A row of units may stand below it.
        for row, below in zip(rows, rows[distance:], strict=False):
            if len(row.cells) >= _usual_width(rows) - 1 and not row.has_data:
                for name in names.named_like(names.TIME, row.cells[:MAX_COLUMNS])[:1]:
                    if any(map(_is_data, below.cells[row.cells.index(name) :][:1])):
                        return row
    width = _usual_width(rows)
    data = next((i for i, row in enumerate(rows) if row.has_data and len(row.cells) == width), None)
    if data is None:
        return next(row for row in rows if len(row.cells) == width)
    if data and (
        len(rows[data - 1].cells) == width or names.named_like(names.TIME, rows[data - 1].cells)
    ):
        return rows[data - 1]
    # A series may be named by a number.
    is_named = names.named_like(names.TIME, rows[data].cells[:1])
    return rows[data] if is_named else None


def _has_line_in_quotes(source: Source, skipped: int) -> bool:
    with source.path.open("rb") as file:
        start = sum(map(len, islice(file, skipped)))
    is_open = 0
    for chunk in source.chunks(start):
        if is_open or b'"' in chunk:
            text = np.frombuffer(chunk, np.uint8)
            quotes = np.flatnonzero(text == ord('"'))
            before_ends = np.searchsorted(quotes, np.flatnonzero(text == ord("\n")))
            if np.any((before_ends + is_open) & 1):
                return True
            is_open = (is_open + len(quotes)) & 1
    return bool(is_open)


def _row_lines(source: Source, separator: str, skipped: int, strict: bool = False) -> Iterator[int]:
    """The line on which each of DuckDB's rows starts."""
    with source.path.open(encoding="utf-8") as file:
        lines = islice(file, skipped, None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        line = skipped + 1
        try:
            for cells in reader:
                source.interrupt.check()
                if cells:
                    yield line
                line = skipped + reader.line_num + 1
        except csv.Error:
            raise unreadable(f"line {line}: a quote is not closed, or a cell is too long") from None
