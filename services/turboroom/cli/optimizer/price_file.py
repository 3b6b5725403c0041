"""Reads the table of `--prices`: instance types, perhaps capacity types, and prices an hour."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import duckdb

from turboroom.api.optimizer.v1.trace_pb2 import ROW_KIND_COUNTS, TraceOptions
from turboroom.notices import listed
from turboroom.optimizer.domain.defaults import LEAST_PRICE, MAX_PRICE
from turboroom.runtime.documents import naming_file
from turboroom.runtime.errors import Invalid, show
from turboroom.runtime.text import encoding_of
from turboroom.traces.formats.text_head import read_head
from turboroom.traces.inference.numbers import Numbers, is_number

_MAX_BYTES = 4 << 20
# A spreadsheet saves a cell as it is shown.
_CURRENCY = re.compile(r"[$€£¥₹] ?(?=[0-9.])|(?<=[0-9])[ \xa0]?[$€£¥₹]")
_USUAL_NAME = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[-\w./]+", re.ASCII)  # Such as m5.large.
# By the letters of a capacity type: what follows the instance type in a node type's name.
_SUFFIXES = {"": "", "ondemand": "", "regular": "", "standard": ""}
_SUFFIXES |= {"spot": "/spot", "preemptible": "/spot", "reserved": "/reserved"}
_NOT_HOURLY = re.compile(r"month|year|annual|daily|\bday|/mo\b", re.IGNORECASE)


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
        return _prices(_rows(io.StringIO(text, newline=None).read()))


def _rows(text: str) -> list[_Row]:
    # Without its currency a price is a number, which tells a row from a header.
    text = _CURRENCY.sub("", text)
    head = read_head(text, TraceOptions(kind=ROW_KIND_COUNTS))  # A row is never one number.
    if title := next(filter(_NOT_HOURLY.search, head.titles), None):
        raise _invalid(f"the column {show(title)} is not for an hour")
    reader = csv.reader(io.StringIO(text), delimiter=head.separator, skipinitialspace=True)
    try:
        rows = [
            _row(reader.line_num, filled)
            for cells in reader
            if (filled := [cell.strip() for cell in cells if cell.strip()])
            if not filled[0].startswith("#")
            # A first row with a bad price passes for a header.
            if reader.line_num > head.skipped or _USUAL_NAME.fullmatch(filled[0])
        ]
    except csv.Error:
        raise _invalid(f"line {reader.line_num} is no row of a table") from None
    if not rows:
        raise _invalid("it has no row such as m5.large,0.096")
    return rows


def _row(line: int, cells: Sequence[str]) -> _Row:
    """Its cells may be in any order, since no two look alike."""
    prices = [cell for cell in cells if is_number(cell)]
    kinds = [cell for cell in cells if re.sub(r"[-_ ]", "", cell.lower()) in _SUFFIXES]
    others = [cell for cell in cells if cell not in (*prices, *kinds)]
    name, _, kind = others[0].lower().partition("/") if others else ("", "", "")
    kinds += [kind] if kind else []
    suffix = _SUFFIXES.get(re.sub(r"[-_ ]", "", "".join(kinds).lower()))
    if (len(prices), len(others)) != (1, 1) or suffix is None or not re.fullmatch(r"[-\w.]+", name):
        raise _invalid(
            f"line {line} has {listed([*map(show, cells[:5])])}; a row must have just an instance "
            "type, its price for an hour, and perhaps on-demand, spot or reserved"
        )
    return _Row(line, name + suffix, prices[0])


def _prices(rows: Sequence[_Row]) -> dict[str, float]:
    cells = [row.price for row in rows]
    numbers = Numbers.of(cells, stated=0, may_group_by_points=False)
    query = f"SELECT try_cast({numbers.text('cell')} AS DOUBLE) FROM unnest(?) AS cells(cell)"
    with duckdb.connect() as db:
        values = db.execute(query, [cells]).fetchall()
    prices: dict[str, float] = {}
    for (line, name, cell), (price,) in zip(rows, values, strict=True):
        if price is None:
            raise _invalid(f"line {line}: {show(cell)} can be read two ways; write 1.25 or 1250")
        if not LEAST_PRICE <= price <= MAX_PRICE:
            raise _invalid(f"line {line}: the price is {show(cell)}; it must be above 0")
        if prices.setdefault(name, price) != price:
            raise _invalid(f"line {line}: {name} already has another price; keep one row for it")
    return prices


def _invalid(problem: str) -> Invalid:
    return Invalid("INVALID_FILE", problem)
