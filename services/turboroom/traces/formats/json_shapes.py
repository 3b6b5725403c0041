"""The ways in which one JSON object holds a whole table. Nothing here has an effect."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from turboroom.core.paths import dig, list_at, text_at
from turboroom.notices import Notice, catalogue
from turboroom.traces.formats.json_records import Record, records_of
from turboroom.traces.inference import names
from turboroom.traces.inference.times import is_date
from turboroom.traces.problems import unreadable

Keys = tuple[str, ...]

_MAX_DEPTH = 3
_MOST_MEMBERS = 200
_MORE_TO_COME = re.compile(
    r"next ?(?:page ?)?(?:token|link|cursor|page)|continue|continuation token"
    r"|has more|has next page|(?:is )?truncated|timed out|is partial|incomplete results"
)
_TOTAL = re.compile(r"total(?: (?:count|size|results|items))?|records matched")


def path_to_rows(value: Any, is_alone: bool) -> Keys | None:
    """Where an object keeps its one array of records. None if it is a row, or a table, itself."""
    if not isinstance(value, dict) or titled_rows(value) is not None:
        return None
    arrays = {
        keys: each
        for keys, each in _members(value)
        if isinstance(each, list) and each and isinstance(each[0], dict)
    }
    timed = [keys for keys, each in arrays.items() if _has_a_time(each[0])]
    if _has_a_time(value) and not (is_alone and timed and not _are_columns(value)):
        return None
    found = timed or list(arrays)
    if len(found) > 1:
        shown = names.listing([".".join(keys) for keys in found])
        raise unreadable(f"the JSON has several arrays of records, {shown}; pick one, as with jq")
    return found[0] if found else None


def rows(records: Iterable[Record], path: Keys | None) -> Iterator[Record]:
    for record in records:
        listed = dig(record.value, *path) if path else None
        for line, value in (
            records_of(listed, record.line) if isinstance(listed, list) else [record]
        ):
            inner = _table_in(value)
            for row in chain([next(inner, value)], inner):
                yield Record(line, row)


def titled_rows(value: dict[str, Any]) -> Iterator[dict[str, Any]] | None:
    """Where `columns` has the names, and each row is an array."""
    if not (titles := list_at(value, "columns")):
        return None
    listed = list_at(value, "data") or list_at(value, "rows")
    if not all(isinstance(row, list) and len(row) == len(titles) for row in listed):
        return None
    columns = [text_at(title, "name") or str(title) for title in titles]
    return (dict(zip(columns, row, strict=True)) for row in listed) if listed else None


def cut_short_warnings(last_page: Any, record_count: int | None) -> list[Notice]:
    """If a reply says that it has more than it holds. Earlier pages always do."""
    if not isinstance(last_page, dict):
        return []
    members = dict(_members(last_page))
    if not any(isinstance(each, list) for each in members.values()):
        return []
    for keys, value in members.items():
        if value and _MORE_TO_COME.fullmatch(names.words(keys[-1].rpartition(".")[2])):
            sign = catalogue.HAS_NEXT_PAGE(key=names.listing([keys[-1]]))
            return [catalogue.PARTIAL_REPLY(sign=sign)]
        # Elasticsearch has `hits.total.value`, and counts its shards too.
        name = keys[-2] if keys[-1] == "value" and len(keys) > 1 else keys[-1]
        is_total = _TOTAL.fullmatch(names.words(name)) and not keys[0].startswith("_")
        is_more = record_count and isinstance(value, int | float) and record_count < value < 1e15
        if is_total and is_more and not _has_a_time(last_page):
            sign = catalogue.HOLDS_A_PART(count=record_count, total=value)
            return [catalogue.PARTIAL_REPLY(sign=sign)]
    return []


def _members(value: dict[str, Any]) -> Iterator[tuple[Keys, Any]]:
    """The first ones, with those of nested objects in their place."""

    def walk(value: dict[str, Any], above: Keys) -> Iterator[tuple[Keys, Any]]:
        for key, inner in value.items():
            if isinstance(inner, dict) and len(above) + 1 < _MAX_DEPTH:
                yield from walk(inner, (*above, key))
            else:
                yield (*above, key), inner

    return islice(walk(value, ()), _MOST_MEMBERS)


def _has_a_time(value: dict[str, Any]) -> bool:
    members = list(_members(value))
    return bool(names.named_like(names.TIME, [keys[-1] for keys, _ in members])) or any(
        isinstance(each, str) and is_date(each) for _, each in members
    )


def _are_columns(value: dict[str, Any]) -> bool:
    columns = list(value.values())
    return all(isinstance(each, list) and len(each) == len(columns[0]) for each in columns)


def _table_in(value: Any) -> Iterator[dict[str, Any]]:
    """As pandas writes one. A row at a time, since each repeats all the columns' names."""
    if not isinstance(value, dict) or not value:
        return
    columns = list(value.values())
    if (titled := titled_rows(value)) is not None:
        yield from titled
    elif all(isinstance(each, dict) and all(map(str.isdecimal, each)) for each in columns):
        yield from ({name: each.get(key) for name, each in value.items()} for key in columns[0])
    elif _are_columns(value):
        yield from (dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True))
