"""The conditions of `options.where`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from turboroom.kube.quantities import parse_quantity
from turboroom.runtime.errors import bad_value
from turboroom.traces.database import literal
from turboroom.traces.inference.names import SIZE, find_columns, words
from turboroom.traces.inference.numbers import trimmed


class Filter(NamedTuple):
    column: str
    is_wanted: bool
    pattern: str


def read_filters(texts: Sequence[str], columns: Sequence[str]) -> list[Filter]:
    split = []
    for text in texts:
        if not (parts := re.fullmatch(r"([^=]+?)(!=|==?)(.*)", text)):
            raise bad_value("options.where", text, "COLUMN=VALUE or COLUMN!=VALUE")
        split.append(parts)
    found = find_columns([parts[1] for parts in split], columns, "where")
    return [
        Filter(column, parts[2] != "!=", parts[3])
        for column, parts in zip(found, split, strict=True)
    ]


def as_label(cell: str) -> str:
    return f"nfc_normalize(coalesce({trimmed(cell)}, ''))"


def condition(filters: Sequence[Filter], columns: Sequence[str]) -> str:
    """For a query whose cells c0, c1 and so on are these columns."""
    patterns: dict[tuple[str, bool], list[str]] = {}
    for each in filters:
        patterns.setdefault((each.column, each.is_wanted), []).append(each.pattern.strip())
    terms = []
    for (column, is_wanted), choices in patterns.items():
        is_size = bool(SIZE.fullmatch(words(column)))
        matches = _matches_any(as_label(f"c{columns.index(column)}"), choices, is_size)
        terms.append(matches if is_wanted else f"NOT {matches}")
    return f"({' AND '.join(terms) or 'true'})"


def _matches_any(cell: str, patterns: Sequence[str], is_size: bool) -> str:
    """In one pass over the cell, however many patterns there are. LIKE would backtrack."""
    sizes = {
        each: size for each in patterns if is_size and (size := parse_quantity(each)) is not None
    }
    tests = []
    if sizes:
        numbers = ", ".join(f"{round(size, 9)}::DOUBLE" for size in sizes.values())
        texts = ", ".join(map(literal, sizes))
        tests.append(f"coalesce(try_cast({cell} AS DOUBLE) IN ({numbers}), {cell} IN ({texts}))")
    if others := [each for each in patterns if each not in sizes]:
        regex = literal(_as_regex(others))
        tests.append(f"regexp_full_match(lower({cell}), lower(nfc_normalize({regex})))")
    return f"({' OR '.join(tests)})"


def _as_regex(patterns: Sequence[str]) -> str:
    def spelled(pattern: str) -> str:
        return re.sub(r"\*+", ".*", re.sub(r"[\\.+?()|\[\]{}^$]", r"\\\g<0>", pattern))

    choices = [spelled(each) for each in patterns if not each.startswith("*")]
    # With a leading star each, a thousand choices are 500 times slower.
    if endings := [spelled(each.lstrip("*")) for each in patterns if each.startswith("*")]:
        choices.append(f".*(?:{'|'.join(endings)})")
    return f"(?s){'|'.join(choices)}"
