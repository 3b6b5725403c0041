"""Reads the table of `--prices`: instance types, perhaps capacity types, and prices an hour."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import duckdb

from turboroom.api.optimizer.v1.trace_pb2 import ROW_KIND_COUNTS, TraceOptions
from turboroom.optimizer.domain.defaults import LEAST_PRICE, MAX_PRICE
from turboroom.runtime.documents import naming_file
from turboroom.runtime.errors import Invalid, show
from turboroom.runtime.text import encoding_of
from turboroom.traces.formats.text_head import read_head
from turboroom.traces.inference.numbers import Numbers, is_number

_MAX_BYTES = 4 << 20
# A spreadsheet saves a cell as it is shown.
_UNIT = re.compile(r"[$€£¥₹] ?(?=[0-9.])|(?<=[0-9])[ \xa0]?(?:[$€£¥₹]|USD|EUR|hourly)")
_USUAL_NAME = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[-\w./]+", re.ASCII)  # Such as m5.large.
_NO_PRICE = ("", "-", "n/a", "unavailable")
# By the letters of a capacity type: what follows the instance type in a node type's name.
_SUFFIXES = {"ondemand": "", "regular": "", "standard": ""}
_SUFFIXES |= {"spot": "/spot", "preemptible": "/spot", "reserved": "/reserved"}
_PRICE = re.compile(rf"price|preis|prix|cost|hour|usd|eur|[$€£¥₹]|{'|'.join(_SUFFIXES)}")
_NOT_HOURLY = re.compile(r"second|minute|\bday|daily|week|month|/mo\b|year|annual|cpu|gpu|gi?b")


class _Row(NamedTuple):
    line: int
    name: str
    price: str


def read_price_file(path: Path) -> dict[str, float]:
    """By a node type's name, in lower case."""
    with naming_file(path):
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise _invalid(f"it is over {_MAX_BYTES >> 20} MiB; keep the rows of your region")
        text = content.decode(encoding_of(content), "replace")
        if not (rows := [*_rows(*_table(io.StringIO(text, newline=None).read()))]):
            raise _invalid("it has no row such as m5.large,0.096")
        return _prices(rows)


def _table(text: str) -> tuple[list[str], dict[int, list[str]]]:
    """The titles, and the cells of each line, all in lower case."""
    text = _UNIT.sub("", text)  # A bare number tells a row from a header.
    head = read_head(text, TraceOptions(kind=ROW_KIND_COUNTS))  # A row is never one number.
    reader = csv.reader(io.StringIO(text.lower()), delimiter=head.separator, skipinitialspace=True)
    # A first row with no price passes for a header.
    has_header = any(head.titles) and not _USUAL_NAME.fullmatch(head.titles[0])
    try:
        lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error:
        raise _invalid(f"line {reader.line_num} is no row of a table") from None
    rows = {
        line: cells
        for line, cells in lines
        if any(cells) and not cells[0].startswith("#")
        if line > head.skipped or _USUAL_NAME.fullmatch(cells[0])
    }
    titles = [title.lower() for title in head.titles] if has_header else []
    width = len(titles) or max(map(len, rows.values()), default=0)
    if line := next((line for line, cells in rows.items() if any(cells[width:])), None):
        raise _invalid(f"line {line} has more cells than the header")
    return titles, {line: (cells + [""] * width)[:width] for line, cells in rows.items()}


def _rows(titles: Sequence[str], rows: dict[int, list[str]]) -> Iterator[_Row]:
    if not (columns := [*zip(*rows.values(), strict=True)]):
        return
    prices = _price_columns(titles, columns)
    others = [cells for at, cells in enumerate(columns) if at not in prices]
    kinds = next((c for c in others if any(_letters(cell) in _SUFFIXES for cell in c)), None)
    names = max(
        (cells for cells in others if cells is not kinds),
        key=lambda cells: sum(bool(_USUAL_NAME.fullmatch(cell)) for cell in set(cells)),
        default=[""] * len(rows),
    )
    for at, line in enumerate(rows):
        name, _, kind = names[at].partition("/")
        kind = _letters(kind or (kinds[at] if kinds else ""))
        if not re.fullmatch(r"[-\w.]+", name):
            raise _invalid(f"line {line}: {show(name)} is no instance type")
        if kind and kind not in _SUFFIXES:
            raise _invalid(f"line {line}: {show(kind)} is not on-demand, spot or reserved")
        for column, suffix in prices.items():
            if (cell := columns[column][at]) not in _NO_PRICE:
                yield _Row(line, name + (suffix or _SUFFIXES.get(kind, "")), cell)


def _price_columns(titles: Sequence[str], columns: Sequence[Sequence[str]]) -> dict[int, str]:
    """Each with the suffix that its title names."""
    found = [at for at, cells in enumerate(columns) if any(map(is_number, cells))]
    if not titles:
        if len(found) != 1:
            raise _invalid("it needs a title for each column, or just one column of numbers")
        return {found[0]: ""}
    found = [at for at in found if _PRICE.search(_letters(titles[at]))]
    if not (hourly := [at for at in found if not _NOT_HOURLY.search(titles[at])]):
        if found:
            raise _invalid(f"the column {show(titles[found[0]])} is not for an hour of a node")
        raise _invalid("no column of numbers has a title such as 'price', 'on-demand' or 'spot'")
    return {
        at: next((its for kind, its in _SUFFIXES.items() if kind in _letters(titles[at])), "")
        for at in hourly
    }


def _letters(cell: str) -> str:
    return re.sub(r"[-_ ]", "", cell)


def _prices(rows: Sequence[_Row]) -> dict[str, float]:
    cells = [row.price for row in rows]
    numbers = Numbers.of(cells, stated=0, may_group_by_points=False)
    query = f"SELECT try_cast({numbers.text('cell')} AS DOUBLE) FROM unnest(?) AS cells(cell)"
    with duckdb.connect() as db:
        values = db.execute(query, [cells]).fetchall()
    prices: dict[str, float] = {}
    for (line, name, cell), (price,) in zip(rows, values, strict=True):
        if price is None and is_number(cell):
            raise _invalid(f"line {line}: {show(cell)} can be read two ways; write 1.25 or 1250")
        if price is None or not LEAST_PRICE <= price <= MAX_PRICE:
            must = f"a number above 0, and at most {MAX_PRICE:,.0f}"
            raise _invalid(f"line {line}: the price is {show(cell)}; it must be {must}")
        if prices.setdefault(name, price) != price:
            raise _invalid(f"line {line}: {name} already has another price; keep one for it")
    return prices


def _invalid(problem: str) -> Invalid:
    return Invalid("INVALID_FILE", problem)
