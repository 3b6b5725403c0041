"""--where."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from turboroom.kube.quantities import parse_quantity
from turboroom.runtime.errors import bad_value
from turboroom.traces.database import literal
from turboroom.traces.inference.names import SIZE, find_column, words
from turboroom.traces.inference.numbers import trimmed


class Filter(NamedTuple):
    column: str
    is_wanted: bool
    pattern: str


def read_filters(texts: Sequence[str], columns: Sequence[str]) -> list[Filter]:
    found = []
    for text in texts:
        if not (parts := re.fullmatch(r"([^=]+?)(!=|==?)(.*)", text)):
            raise bad_value("--where", text, "COLUMN=VALUE or COLUMN!=VALUE")
        found.append(Filter(find_column(parts[1], columns, "where"), parts[2] != "!=", parts[3]))
    return found


def as_label(cell: str) -> str:
    return f"nfc_normalize(coalesce({trimmed(cell)}, ''))"


def condition(filters: Sequence[Filter], columns: Sequence[str]) -> str:
    """For a query whose cells c0, c1 and so on are these columns."""

    def match(each: Filter) -> str:
        pattern = re.sub(r"[%_\\]", r"\\\g<0>", each.pattern.strip()).replace("*", "%")
        cell = as_label(f"c{columns.index(each.column)}")
        is_size = SIZE.fullmatch(words(each.column))
        if is_size and (size := parse_quantity(each.pattern.strip())) is not None:
            is_equal = f"try_cast({cell} AS DOUBLE) = {round(size, 9)}::DOUBLE"
            return f"coalesce({is_equal}, {cell} = {literal(each.pattern.strip())})"
        return f"lower({cell}) LIKE lower(nfc_normalize({literal(pattern)})) ESCAPE '\\'"

    terms = [f"NOT {match(each)}" for each in filters if not each.is_wanted]
    for column in {each.column for each in filters if each.is_wanted}:
        choices = [match(each) for each in filters if each.is_wanted and each.column == column]
        terms.append(f"({' OR '.join(choices)})")
    return f"({' AND '.join(terms) or 'true'})"
