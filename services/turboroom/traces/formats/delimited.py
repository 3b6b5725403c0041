"""CSV and its relatives."""

import csv
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from turboroom.notices import catalogue
from turboroom.traces.allowance import CELLS, LINES
from turboroom.traces.database import literal
from turboroom.traces.formats.json_records import Record
from turboroom.traces.formats.source import Source
from turboroom.traces.formats.text_head import NO_SEPARATOR, SEPARATORS, Head
from turboroom.traces.inference.numbers import matches
from turboroom.traces.problems import FEW_EXTRA_ROWS, counted, unreadable
from turboroom.traces.table import RowState, Table, distinct_names

# A cell may hold a whole audit event. This is as much as DuckDB takes in a row.
csv.field_size_limit(2_000_000)


def table(source: Source, head: Head) -> Table:
    path, separator, titles, skipped = source.path, head.separator, head.titles, head.skipped
    width, columns = len(titles), distinct_names(titles)
    if source.allowance.is_small:
        line_count = source.count(b"\n")
        source.allowance.check(line_count, LINES)
        source.allowance.check(line_count * width, CELLS)  # Short rows are padded.

    has_long_cells = _has_line_in_quotes(source, skipped)
    if has_long_cells:  # DuckDB would take the rest of the file for a cell whose quote is open.
        for _ in _rows(source, separator, skipped, strict=True):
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

    warnings = []
    if head.count_of_rows_above > FEW_EXTRA_ROWS:
        warnings.append(catalogue.ROWS_ABOVE_THE_HEADER(line=skipped))
    elif head.has_data_above:
        warnings.append(catalogue.NOT_READ(what=catalogue.ABOVE_THE_HEADER(line=skipped)))
    return Table(
        format=SEPARATORS.get(separator, "list"),
        columns=columns,
        query=query,
        place=lambda row: (
            f"line {next(islice(_rows(source, separator, skipped), row, None), [0])[0]}"
        ),
        why_broken=f"the row does not have the table's {counted(width, 'field')}",
        may_group_by_points=separator not in (",", NO_SEPARATOR),
        warnings=warnings,
    )


def records(source: Source, head: Head) -> Iterator[Record]:
    """Each row by its columns' names, for a search in Python."""
    columns = distinct_names(head.titles)
    if any("{" in title for title in head.titles):  # A row was taken for the header.
        yield Record(head.skipped, head.titles)
    for line, cells in _rows(source, head.separator, head.skipped):
        yield Record(line, dict(zip(columns, cells, strict=False)))


def _state(fields: list[str], titles: list[str]) -> str:
    *_, last, spare, second_spare = fields
    fits = f"{last} IS NOT NULL AND ({spare} IS NULL OR trim(concat({spare}, {second_spare})) = '')"
    # Joined files repeat their header.
    is_header = " AND ".join(f"f{i} = {literal(title)}" for i, title in enumerate(titles[:3]))
    # `#12` may be a row's number, if the row fits the table.
    is_marked = "starts_with(f0, '#') OR starts_with(f0, ';')"
    is_comment = (
        f"({is_marked}) AND ({len(titles) == 1} OR {matches('f0', '. .*')} OR NOT ({fits}))"
    )
    return f"""CASE
        WHEN f0 >= '!' AND NOT ({is_marked}) AND f0 <> {literal(titles[0])} AND {fits}
            THEN {RowState.WHOLE}
        WHEN {is_comment} THEN {RowState.EMPTY}
        WHEN regexp_full_match(concat({", ".join(fields)}), '[\\s\xa0]*') THEN {RowState.EMPTY}
        WHEN {any(titles)} AND {is_header} THEN {RowState.EMPTY}
        WHEN {fits} THEN {RowState.WHOLE} ELSE {RowState.BROKEN} END"""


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


def _rows(
    source: Source, separator: str, skipped: int, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """DuckDB's rows, with the line on which each starts."""
    with source.path.open(encoding="utf-8") as file:
        lines = islice(file, skipped, None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        line = skipped + 1
        try:
            for cells in reader:
                source.interrupt.check()
                if cells:
                    yield line, cells
                line = skipped + reader.line_num + 1
        except csv.Error:
            raise unreadable(f"line {line}: a quote is not closed, or a cell is too long") from None
