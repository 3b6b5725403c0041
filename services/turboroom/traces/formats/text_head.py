"""Finds a text table's separator and header, from its first lines. Nothing here has an effect."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from turboroom.api.optimizer.v1 import trace_pb2 as pb
from turboroom.runtime.errors import Invalid, show
from turboroom.traces.formats import spaced
from turboroom.traces.inference import names
from turboroom.traces.inference.layout import stated_end
from turboroom.traces.inference.numbers import is_number
from turboroom.traces.inference.times import is_date
from turboroom.traces.problems import unreadable, unsettled
from turboroom.traces.table import MAX_COLUMNS

# Commas come last, since they also stand inside numbers and dates.
SEPARATORS = {"\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars", ",": "CSV"}
NO_SEPARATOR = "\x1f"
SPACES = " "
_HEAD_ROWS = 200
_HEAD_CELLS = 100_000


class _Row(NamedTuple):
    lines_before: int
    last_line: int
    cells: list[str]

    @property
    def has_data(self) -> bool:
        return any(map(_is_data, self.cells[:MAX_COLUMNS]))

    @property
    def shape(self) -> tuple[bool, ...]:
        return tuple(map(_is_data, self.cells[:MAX_COLUMNS]))


class Head(NamedTuple):
    separator: str
    titles: list[str]  # Blank where there is no header.
    skipped: int  # The lines before the first row.
    has_data_above: bool = False
    count_of_rows_above: int = 0  # Of those that look like the table's own.


def read_head(text: str, options: pb.TraceOptions) -> Head:
    text = _without_comments(_first_cells(text))
    separator, rows = _split(text)
    if separator == NO_SEPARATOR and _has_two_columns(rows, options):
        separator, rows = ",", _head_rows(text, ",")
    elif separator == NO_SEPARATOR and (in_columns := _spaced_rows(text, rows)):
        separator, rows = SPACES, in_columns
    header = _find_header(rows)
    width = len(header.cells) if header else _usual_width(rows)
    first = header or next((row for row in rows if row.has_data), rows[0])
    if width == 1 and len(re.findall(r"\S {2,}(?=\S)", first.cells[0])) and not first.has_data:
        raise unreadable("the columns are aligned with spaces; export with -o json, or as CSV")
    if width > MAX_COLUMNS:
        raise unreadable(f"the file has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    above = [row for row in rows if row.last_line <= first.lines_before and row.has_data]
    below = {row.shape for row in rows if row.lines_before >= first.lines_before} if above else ()
    return Head(
        separator,
        titles=header.cells if header else [""] * width,
        skipped=first.last_line if header else first.lines_before,
        has_data_above=any(len(row.cells) == width for row in above),
        count_of_rows_above=sum(row.shape in below for row in above),
    )


def _without_comments(text: str) -> str:
    """They become empty lines. The last one above the rows stays if it may be their header."""
    lines = text.split("\n")
    is_marked = [bool(re.match(r"#(?![\t;|,])|;", line)) for line in lines]
    start = next((i for i, line in enumerate(lines) if line.strip() and not is_marked[i]), None)
    if start is None:
        return text
    # A row with a blank first cell may start with a semicolon too.
    marks = ("#",) if ";" in lines[start] else ("#", ";")
    for index, line in enumerate(lines):
        # Further down, `#12` may be a row's number.
        if is_marked[index] and line.startswith(marks) and (index < start or not line[1:2].strip()):
            lines[index] = ""
            if index == start - 1 and _may_head(line, lines[start]):
                lines[index] = line
    return "\n".join(lines)


def _may_head(comment: str, row: str) -> bool:
    def cells(line: str) -> list[str]:
        by_marks = re.split(r"[\t;|,]", line)
        return by_marks if len(by_marks) > 1 or _is_data(line) else spaced.cells_of(line)

    titles, below = cells(comment.lstrip("#; ")), cells(row)
    is_named = len(titles) > 1 or names.named_like(names.TIME, titles)
    has_data = any(_is_data(cell.strip('"')) for cell in below[:MAX_COLUMNS])
    return bool(is_named) and len(titles) == len(below) and has_data


def _has_two_columns(unsplit: list[_Row], options: pb.TraceOptions) -> bool:
    """`10:00:30,42` and `30,42` may be a time with a fraction, or a time and a value."""
    cells = [row.cells[0].strip() for row in unsplit if row.has_data]
    pairs = [cell.split(",") for cell in cells]
    if not pairs or not all(len(pair) == 2 and _is_data(pair[0]) for pair in pairs):
        return False
    is_series = options.kind not in (pb.ROW_KIND_UNSPECIFIED, pb.ROW_KIND_ARRIVALS)
    if is_series or options.value_column or options.duration_column or stated_end(options):
        return True
    # A header of one name, or a zero that no number starts with, shows that there is one column.
    has_title = not unsplit[0].has_data and names.named_like(names.TIME, unsplit[0].cells)
    has_fractions = any(not re.fullmatch("0|[1-9][0-9]*", after) for _, after in pairs)
    may_be_thousands = all(re.fullmatch("[1-9][0-9]{0,2},[0-9]{3}", cell) for cell in cells)
    if has_title or has_fractions or may_be_thousands:
        return False
    if options.decimal_mark:
        return options.decimal_mark == pb.DECIMAL_MARK_POINT
    # A clock writes each fraction with as many digits.
    if is_date(pairs[0][0]) and {len(after) for _, after in pairs} not in ({3}, {6}, {9}):
        return True
    question = f"{show(cells[0])} may be two columns, or one time with a fraction"
    answers = "comma for one time; for two columns, options.kind or options.duration_column 2"
    raise unsettled("decimal_mark", question, answers)


def _spaced_rows(text: str, unsplit: list[_Row]) -> list[_Row]:
    """No rows unless they make a table with times."""
    if 2 * sum(row.has_data for row in unsplit) >= len(unsplit):
        return []
    lines = islice(enumerate(text.split("\n")), unsplit[-1].last_line)
    rows = [
        _Row(index, index + 1, cells[: MAX_COLUMNS + 1])
        for index, line in lines
        if (cells := spaced.cells_of(line.lstrip("#;")))
    ]
    width = _usual_width(rows) if rows else 0
    fitting = [row for row in rows if len(row.cells) == width and row.has_data]
    if width < 2 or 2 * len(fitting) < len(rows):
        return []
    header = _find_header(rows)
    has_times = not header or names.named_like(names.TIME, header.cells)
    return rows if has_times or any(map(is_date, fitting[0].cells)) else []


def _is_data(cell: str) -> bool:
    return is_number(cell.strip()) or is_date(cell.strip())


def _first_cells(head: str) -> str:
    """Whole lines. Each cell is looked at many times, so a wide table gives fewer."""
    last = next(islice(re.finditer(f"[{''.join(SEPARATORS)}]", head), _HEAD_CELLS, None), None)
    if not last:
        return head
    return head[: last.end()] + head[last.end() :].partition("\n")[0]


def _split(head: str) -> tuple[str, list[_Row]]:
    """The separator that gives the most rows of one width, and the first rows."""
    stated = re.match(r'"?sep=([\t;|,])', head, re.IGNORECASE)
    readings = {
        separator: [row for row in _head_rows(head, separator) if row.lines_before or not stated]
        for separator in ([stated[1]] if stated else [*SEPARATORS, NO_SEPARATOR])
    }
    if not any(readings.values()):
        raise Invalid("NO_REQUESTS", "the file is empty")

    def fit(separator: str) -> float:
        rows = readings[separator]
        if not rows:
            return -1
        width = _usual_width(rows)
        alike = [row for row in rows if len(row.cells) == width]
        if separator == NO_SEPARATOR:  # A list of `1,5` or `Jan 5, 2026` is not two columns.
            share = sum(row.has_data for row in rows) / len(rows)
            return len(rows) + (3 if share == 1 else 1) if share > 0.5 else 0.5
        header = _find_header(rows)
        if len(header.cells if header else range(width)) < 2:
            return 0
        if header and names.named_like(names.TIME, header.cells):
            # By lines, since another separator makes a row of each line of a quoted stack trace.
            return sum(row.last_line - row.lines_before for row in alike) + 2
        return len(alike) + 2 * bool(header and len(header.cells) == width)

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
                for name in names.named_like(names.TIME + names.END, row.cells[:MAX_COLUMNS])[:1]:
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
