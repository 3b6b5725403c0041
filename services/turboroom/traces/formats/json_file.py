"""Tells the JSON formats apart."""

import contextlib
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol

import duckdb

from turboroom.kube.objects import list_at, text_at
from turboroom.runtime.errors import Invalid, show
from turboroom.traces.allowance import JSON_VALUES, LINES, POD_RECORDS, TEXT
from turboroom.traces.database import Database, literal
from turboroom.traces.formats import audit, pod_list, prometheus, saved_history
from turboroom.traces.formats.json_records import Record, Walker, line_records
from turboroom.traces.formats.json_table import json_table, written_table
from turboroom.traces.formats.source import Source
from turboroom.traces.problems import unreadable
from turboroom.traces.table import SAMPLE_ROWS, Table

_HEAD_CHARACTERS = 4 << 20
_ESCAPED_EMOJI = re.compile(r"\\u[dD][89abAB]")


class RecordFormat(Protocol):
    def recognizes(self, first_values: Sequence[Any]) -> bool: ...
    def read(self, records: Iterable[Record], source: Source) -> Table: ...


# The first that recognizes a file's records reads them. Any other records are a plain table.
RECORD_FORMATS: tuple[RecordFormat, ...] = (saved_history, prometheus, audit, pod_list)


def recognizes(head: bytes) -> bool:
    return bool(re.match(rb'\s*(?:\{\s*["}]|\[\s*(?:[-{\["\]0-9]|null))', head))


def read(source: Source) -> Table:
    db, path, allowance = source.db, source.path, source.allowance
    if allowance.is_small:
        allowance.check(source.count(b"\n"), LINES)
        # An object takes twice the memory of other values.
        value_count = source.count(b",") + source.count(b"[") + 2 * source.count(b"{")
        allowance.check(value_count, JSON_VALUES)
    with path.open(encoding="utf-8") as file:
        head = file.read(_HEAD_CHARACTERS)
    has_lines = _has_a_record_a_line(head)

    def held(text: str) -> str:
        """One emoji makes each character of a text take four bytes."""
        if len(text) > _HEAD_CHARACTERS and allowance.is_small:
            size = 4 * len(text) if _ESCAPED_EMOJI.search(text) else sys.getsizeof(text)
            allowance.check(size / 2, TEXT)
        return text

    def records() -> Iterator[Record]:
        with path.open(encoding="utf-8") as file:
            for record in (
                line_records(map(held, file)) if has_lines else Walker(held(file.read())).records()
            ):
                source.interrupt.check()
                yield record

    everything = records()
    head_records = line_records(iter(head.split("\n"))) if has_lines else _leading(head)
    first = [each.value for each in islice(head_records, SAMPLE_ROWS) if each.value is not None]
    if not first:  # The first record is a long one, so it is not parsed again.
        leading = list(islice(everything, SAMPLE_ROWS))
        first, everything = [each.value for each in leading], chain(leading, everything)
    if not first:
        raise Invalid("NO_REQUESTS", "the file holds no record")

    for format in RECORD_FORMATS:
        if format.recognizes(first):
            return format.read(_within_allowance(everything, source), source)
    if text_at(first[0], "apiVersion") and (kind := text_at(first[0], "kind")):
        raise unreadable(f"the file holds objects of kind {show(kind)}; export pods instead")

    if has_lines:
        return json_table("JSON Lines", path, False, first, records)
    if head.lstrip().startswith("[") and _is_one_array(db, path):
        return json_table("JSON", path, True, first, records)
    return written_table("JSON", source, _rows(everything))


def _within_allowance(records: Iterator[Record], source: Source) -> Iterator[Record]:
    for count, record in enumerate(records, 1):
        source.allowance.check(count, POD_RECORDS)
        yield record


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


def _rows(records: Iterator[Record]) -> Iterator[Record]:
    """One object can hold a whole table, in the ways that pandas writes it."""
    for line, value in records:
        rows = _table_in(value)
        for row in chain([next(rows, value)], rows):
            yield Record(line, row)


def _table_in(value: Any) -> Iterator[dict[str, Any]]:
    """A row at a time, since each repeats all the columns' names."""
    if not isinstance(value, dict) or not value:
        return
    titles, rows = list_at(value, "columns"), list_at(value, "data")
    columns = list(value.values())
    if titles and all(isinstance(row, list) and len(row) == len(titles) for row in rows):
        names = list(map(str, titles))
        yield from (dict(zip(names, row, strict=True)) for row in rows)
    elif all(isinstance(each, dict) and all(map(str.isdecimal, each)) for each in columns):
        yield from ({name: each.get(key) for name, each in value.items()} for key in columns[0])
    elif all(isinstance(each, list) and len(each) == len(columns[0]) for each in columns):
        yield from (dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True))
