"""Tables of JSON records."""

import json
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from turboroom.traces.allowance import JSON_ROWS, JSON_VALUES, TEXT
from turboroom.traces.database import literal
from turboroom.traces.formats.json_records import Record
from turboroom.traces.formats.source import Source
from turboroom.traces.table import RowState, Table

MAX_COLUMNS = 500
_MAX_DEPTH = 4
# Each column repeats the keys above it.
_MAX_NAME_CHARACTERS = 1000
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def json_table(
    format: str,
    path: Path,
    is_array: bool,
    first_values: Sequence[Any],
    records: Callable[[], Iterator[Record]],
) -> Table:
    """Over a file that is one array, or has one record a line."""
    pointers: dict[str, str] = {}
    for name, pointer in chain.from_iterable(map(_fields, first_values)):
        pointers.setdefault(name, pointer)
        if len(pointers) == MAX_COLUMNS:
            break
    layout = "'array'" if is_array else "'newline_delimited', ignore_errors = true"
    source = f"read_json_objects({literal(path)}, format = {layout})"
    is_whole = (
        "json IS NOT NULL" if "" in pointers.values() else "left(json::VARCHAR, 1) IN ('{', '[')"
    )

    def query(wanted: Sequence[str]) -> str:
        paths = ", ".join(literal(pointers[name] or "$") for name in wanted)
        cells = ", ".join(f"cells[{index + 1}] AS c{index}" for index in range(len(wanted)))
        return f"""SELECT state, {cells} FROM (SELECT
            if({is_whole}, {RowState.WHOLE}, {RowState.BROKEN}) AS state,
            json_extract_string(json, [{paths}]) AS cells FROM {source})"""

    def place(row: int) -> str:
        line = next(islice(records(), row, None), Record(0, None)).line
        return f"line {line}, record {row + 1}" if is_array else f"line {line}"

    return Table(format, list(pointers), query, place, why_broken="it is not a JSON record")


def written_table(
    format: str, source: Source, records: Iterable[Record], columns: Sequence[str] | None = None
) -> Table:
    """Over records that are written to a file first. Without `columns`, the first ones tell."""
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
    table = json_table(format, path, False, shown, lambda: iter(()))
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
