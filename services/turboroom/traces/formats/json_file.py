"""Tells the JSON formats apart."""

import contextlib
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import duckdb

from turboroom.core.paths import dig, text_at
from turboroom.runtime.errors import Invalid, show
from turboroom.traces.allowance import JSON_VALUES, LINES, TEXT
from turboroom.traces.database import Database, literal
from turboroom.traces.formats import envelopes, json_shapes, other_files
from turboroom.traces.formats.json_records import Record, Walker, filled_lines, line_records
from turboroom.traces.formats.json_table import json_table, written_table
from turboroom.traces.formats.record_formats import RECORD_FORMATS, within_allowance
from turboroom.traces.formats.source import Source
from turboroom.traces.problems import unreadable
from turboroom.traces.table import SAMPLE_ROWS, Table

_HEAD_CHARACTERS = 4 << 20
_ESCAPED_EMOJI = re.compile(r"\\u[dD][89abAB]")


def recognizes(head: bytes) -> bool:
    return bool(re.match(rb'\s*(?:\{\s*["}]|\[\s*(?:[-{\["\]0-9]|null))', head))


class _File:
    def __init__(self, source: Source) -> None:
        self._source = source
        with source.path.open(encoding="utf-8") as file:
            self.head = file.read(_HEAD_CHARACTERS)
        self.has_lines = _has_a_record_a_line(self.head)
        self._last_page: Any = None

    def records(self) -> Iterator[Record]:
        with self._source.path.open(encoding="utf-8") as file:
            walker = None if self.has_lines else Walker(self._held(file.read()))
            for record in walker.records() if walker else line_records(map(self._held, file)):
                self._source.interrupt.check()
                self._last_page = record.value
                yield record
        self._last_page = (walker and walker.last_wrapper) or self._last_page

    def record_lines(self) -> Iterator[int]:
        """The line on which each record starts. For JSON Lines, that needs no parsing."""
        if not self.has_lines:
            yield from (record.line for record in self.records())
            return
        with self._source.path.open(encoding="utf-8") as file:
            for number, _ in filled_lines(file):
                self._source.interrupt.check()
                yield number

    def first_records(self) -> list[Record]:
        lines = iter(self.head.split("\n"))
        records = line_records(lines) if self.has_lines else _leading(self.head)
        return [each for each in islice(records, SAMPLE_ROWS) if each.value is not None]

    def noting_more_pages(self, table: Table, record_count: int | None = None) -> Table:
        """Once all the records were read."""
        warnings = json_shapes.cut_short_warnings(self._last_page, record_count)
        return replace(table, warnings=[*warnings, *table.warnings])

    def _held(self, text: str) -> str:
        """One emoji makes each character of a text take four bytes."""
        if len(text) > _HEAD_CHARACTERS and self._source.allowance.is_small:
            size = 4 * len(text) if _ESCAPED_EMOJI.search(text) else sys.getsizeof(text)
            self._source.allowance.check(size / 2, TEXT)
        return text


def read(source: Source) -> Table:
    _check_size(source)
    file = _File(source)
    everything, leading = file.records(), file.first_records()
    if not leading:  # The first record is a long one, so it is not parsed again.
        leading = list(islice(everything, SAMPLE_ROWS))
        everything = chain(leading, everything)
    if not (first := [each.value for each in leading]):
        raise Invalid("NO_REQUESTS", "the file holds no record")

    # Loki's reply of log lines is shaped like one of Prometheus.
    for format in () if dig(first[0], "data", "resultType") == "streams" else RECORD_FORMATS:
        if format.recognizes(first):
            return file.noting_more_pages(format.read(within_allowance(everything, source), source))
    if text_at(first[0], "apiVersion") and (kind := text_at(first[0], "kind")):
        raise unreadable(f"the file holds objects of kind {show(kind)}; export pods instead")
    other_files.refuse_json_scenario(first[0])

    wrapped = envelopes.format_at_start(leading, source)
    if not wrapped and envelopes.mentions_audit_events(source):
        wrapped = envelopes.format_anywhere(file.records(), source)
    if wrapped:
        return file.noting_more_pages(*envelopes.read(wrapped, everything, source))
    return _plain_table(file, first, everything, source)


def _plain_table(
    file: _File, first: Sequence[Any], everything: Iterator[Record], source: Source
) -> Table:
    is_array = file.head.lstrip().startswith("[")
    path = json_shapes.path_to_rows(first[0], is_alone=len(first) == 1 and not is_array)
    has_more = len(first) > SAMPLE_ROWS // 2 or len(file.head) == _HEAD_CHARACTERS
    if file.has_lines and not path:
        return json_table("JSON Lines", source, source.path, first, has_more, file.record_lines)
    if is_array and not path and _is_one_array(source.db, source.path):
        return json_table(
            "JSON", source, source.path, first, has_more, file.record_lines, is_array=True
        )

    row_count = 0

    def rows() -> Iterator[Record]:
        nonlocal row_count
        for row in json_shapes.rows(everything, path):
            row_count += 1
            yield row

    table = written_table("JSON", source, rows())
    return file.noting_more_pages(table, row_count)


def _check_size(source: Source) -> None:
    if source.allowance.is_small:
        source.allowance.check(source.count(b"\n"), LINES)
        # An object takes twice the memory of other values.
        value_count = source.count(b",") + source.count(b"[") + 2 * source.count(b"{")
        source.allowance.check(value_count, JSON_VALUES)


def _has_a_record_a_line(head: str) -> bool:
    lines = head.lstrip().split("\n", 20)[:20]
    values = [record.value for record in line_records(iter(lines))]
    whole = [value for value in values if isinstance(value, dict)]
    if len(values) < 2 or lines[0].startswith("[") or len(whole) < len(values) / 2:
        return False
    # The first line of a longer value, or a whole list on each line.
    is_opener = lines[0].rstrip().endswith(("{", "["))
    return not is_opener and not any("items" in value for value in whole)


def _leading(head: str) -> Iterator[Record]:
    """The head may end within a record. A real fault shows when the whole file is read."""
    with contextlib.suppress(Invalid):
        yield from Walker(head).records()


def _is_one_array(db: Database, path: Path) -> bool:
    """If not, the walker reads it, or says where the fault is."""
    try:
        db.execute(f"SELECT count(json) FROM read_json_objects({literal(path)}, format = 'array')")
        db.fetchall()
    except duckdb.InvalidInputException:
        return False
    return True
