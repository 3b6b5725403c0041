"""Tables of JSON records."""

import contextlib
import json
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from turboroom.notices import Notice, catalogue
from turboroom.runtime.errors import show
from turboroom.traces.allowance import JSON_ROWS, JSON_VALUES, TEXT
from turboroom.traces.database import literal
from turboroom.traces.formats.json_records import Record
from turboroom.traces.formats.source import Source
from turboroom.traces.inference import names
from turboroom.traces.table import RowState, Table

MAX_COLUMNS = 500
_MAX_KEYS = 10_000  # That are looked at.
_FEW_KEYS = 20
_MAX_SHAPES = 20_000
_MAX_DEPTH = 4
# Each column repeats the keys above it.
_MAX_NAME_CHARACTERS = 1000
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def json_table(
    format: str,
    source: Source,
    path: Path,
    first_values: Sequence[Any],
    has_more: bool,
    record_lines: Callable[[], Iterable[int]],
    is_array: bool = False,
) -> Table:
    """Over a file that is one array, or has one record a line. Later records may add keys."""
    layout = "'array'" if is_array else "'newline_delimited', ignore_errors = true"
    objects = f"read_json_objects({literal(path)}, format = {layout})"
    has_new_keys = has_more and _may_have_other_keys(replace(source, path=path), first_values)
    later = _shapes(source, objects) if has_new_keys else ()
    pointers, warnings = _columns(chain(first_values, later), source)
    is_whole = (
        "json IS NOT NULL" if "" in pointers.values() else "left(json::VARCHAR, 1) IN ('{', '[')"
    )

    def query(wanted: Sequence[str]) -> str:
        paths = ", ".join(literal(pointers[name] or "$") for name in wanted)
        cells = ", ".join(f"cells[{index + 1}] AS c{index}" for index in range(len(wanted)))
        return f"""SELECT state, {cells} FROM (SELECT
            if({is_whole}, {RowState.WHOLE}, {RowState.BROKEN}) AS state,
            json_extract_string(json, [{paths}]) AS cells FROM {objects})"""

    def place(row: int) -> str:
        line = next(islice(record_lines(), row, None), 0)
        return f"line {line}, record {row + 1}" if is_array else f"line {line}"

    why_broken = "it is not a JSON record"
    return Table(format, list(pointers), query, place, why_broken, warnings=warnings)


def _may_have_other_keys(source: Source, first_values: Sequence[Any]) -> bool:
    """Counting a few keys' bytes is many times quicker than parsing."""
    text = _ENCODER.encode(first_values).encode(errors="replace")
    known = set(re.findall(rb'"[\w.@ -]{1,100}":', text))
    if len(known) > _FEW_KEYS:
        return True
    rest = b""
    for chunk in chain(source.chunks(), [b","]):
        joined = rest + chunk
        cut = 1 + max(joined.rfind(b","), joined.rfind(b"\n"))  # So that no key is cut in two.
        whole, rest = joined[:cut], joined[cut:]
        key_count = whole.count(b'":') + whole.count(b" :")
        if key_count != sum(map(whole.count, known)) or len(rest) > len(chunk):
            return True
    return False


def _shapes(source: Source, objects: str) -> Iterator[Any]:
    """The different records, with a type in place of each value."""
    shapes = source.db.execute(f"""
        SELECT DISTINCT json_structure(json) FROM {objects}
        WHERE starts_with(json, '{{') LIMIT {_MAX_SHAPES}""").fetchall()
    for (shape,) in sorted(shapes):
        with contextlib.suppress(ValueError, RecursionError):
            yield json.loads(shape)


def _columns(values: Iterable[Any], source: Source) -> tuple[dict[str, str], list[Notice]]:
    """Names with their JSON pointers, and warnings."""
    pointers: dict[str, str] = {}
    for value in values:
        source.interrupt.check()
        for name, pointer in islice(_fields(value), _MAX_KEYS):
            pointers.setdefault(name, pointer)
        if len(pointers) >= _MAX_KEYS:
            break
    if len(pointers) <= MAX_COLUMNS:
        return pointers, []
    options, found = source.options, list(pointers)
    stated = [options.time_column, options.end_column, options.duration_column, options.group_by]
    stated += [options.event_column, *options.name_column, *options.value_column]
    stated += [re.split("!?=", condition)[0] for condition in options.where]
    telling = names.may_hold_times(found[MAX_COLUMNS:], stated)[:MAX_COLUMNS]
    what = catalogue.LATER_KEYS(key=show(found[MAX_COLUMNS]), most=MAX_COLUMNS)
    warning = catalogue.NOT_READ(what=what)
    return {name: pointers[name] for name in found[:MAX_COLUMNS] + telling}, [warning]


def written_table(
    format: str, source: Source, records: Iterable[Record], columns: Sequence[str] | None = None
) -> Table:
    """Over records that are written to a file first. Without `columns`, their keys tell."""
    lines = array("q")
    first_values: list[Any] = []
    path, allowance, size, value_count = source.scratch, source.allowance, 0, 0
    with path.open("wb") as file:
        for line, value in records:
            source.interrupt.check()
            lines.append(line)
            if len(first_values) < MAX_COLUMNS:
                first_values.append(value)
            size += file.write(_ENCODER.encode(value).encode(errors="replace") + b"\n")
            value_count += len(value) if isinstance(value, dict) else 1
            allowance.check(len(lines), JSON_ROWS)
            allowance.check(value_count, JSON_VALUES)
            allowance.check(size, TEXT)
    shown = first_values if columns is None else [dict.fromkeys(columns)]
    has_more = columns is None and len(lines) > len(first_values)
    table = json_table(format, source, path, shown, has_more, lambda: lines)
    return replace(table, place=lambda row: f"line {lines[row]}, record {row + 1}")


def _fields(value: Any, name: str = "", pointer: str = "") -> Iterator[tuple[str, str]]:
    """Names, such as `metadata.name`, with their JSON pointers."""
    if isinstance(value, dict):
        for key, inner in value.items() if pointer.count("/") < _MAX_DEPTH else ():
            if len(name) + len(key) > _MAX_NAME_CHARACTERS:
                continue
            key = key.encode(errors="replace").decode()
            step = key.replace("~", "~0").replace("/", "~1")
            yield from _fields(inner, f"{name}.{key}" if name else key, f"{pointer}/{step}")
    elif pointer:
        yield name, pointer
    elif isinstance(value, list):
        yield from ((str(index + 1), f"/{index}") for index in range(len(value)))
    elif value is not None:
        yield "time", ""
