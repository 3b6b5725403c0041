"""Reads a plain CSV file in which each row is one request."""

import csv
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np

from turboroom.runtime.durations import MAX_MS, format_ms
from turboroom.runtime.errors import Invalid, bad_value, over_limit, show, suggestion
from turboroom.traffic.arrivals import Milliseconds, check_request_count

UNIT_NS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}

_TIME_NAME = re.compile(
    r"(?:time|timestamp|ts|datetime|(?:arrival|creation|created|start)(?:_?(?:time(?:stamp)?|at))?)"
    r"(?:_(?P<unit>s|ms|us|ns))?"
)
_COUNT_NAMES = {"count", "value", "requests", "replicas", "pods"}
_NUMBER = re.compile(r"-?[0-9]{1,20}(?:\.[0-9]*)?(?:[eE][+-]?[0-9]{1,2})?")
_FRACTION = re.compile(r"(?<=:[0-9]{2})\.([0-9]+)")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Trace:
    times_ms: Milliseconds  # Sorted, from 0.
    warnings: tuple[str, ...]


def read_csv(path: Path, time_column: str | None = None, time_unit: str | None = None) -> Trace:
    if time_unit is not None and time_unit not in UNIT_NS:
        raise bad_value("--time-unit", time_unit, "s, ms, us or ns")
    rows = _rows(path)
    _, header = next(rows, (0, []))
    if not header:
        raise Invalid("NO_REQUESTS", "the file is empty")
    column = _find_column(header, time_column)
    named = _TIME_NAME.fullmatch(_normal(header[column]))
    clock = _Clock(time_unit or (named["unit"] if named else None))

    times_ns = array("q")
    for line, row in rows:
        if len(row) != len(header):
            problem = f"line {line} has {len(row)} fields, but the header has {len(header)}"
            raise Invalid("INVALID_FILE", problem)
        try:
            times_ns.append(clock.read(row[column].strip()))
        except OverflowError:
            accepted = "before the year 2262; check --time-unit"
            raise bad_value(f"line {line}: {header[column]}", row[column], accepted) from None
        except ValueError:
            raise bad_value(f"line {line}: {header[column]}", row[column], clock.accepted) from None
        check_request_count(len(times_ns), f"line {line}")
    if not times_ns:
        raise Invalid("NO_REQUESTS", "the file has a header but no rows")

    times = np.sort(np.frombuffer(times_ns, np.int64))
    span_ms = (int(times[-1]) - int(times[0])) // 10**6
    if span_ms > MAX_MS:
        raise over_limit(header[column], "the times span more than 10 years; check --time-unit")
    warnings = []
    if clock.assumed_seconds:
        span = format_ms(span_ms)
        warnings.append(f"the times have no unit; as seconds they span {span} (see --time-unit)")
    if len(header) > 1 and time_column is None:
        others = show(", ".join(header[:column] + header[column + 1 :]))
        warnings.append(
            f"each row is read as one request at {header[column]}; {others} is not used"
        )
    return Trace((times - times[0]) // 10**6, tuple(warnings))


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, strict=True)
        try:
            yield from ((reader.line_num, row) for row in reader if "".join(row).strip())
        except UnicodeDecodeError:
            raise Invalid("INVALID_FILE", "not a CSV file in UTF-8") from None
        except csv.Error as error:
            raise Invalid("INVALID_FILE", f"line {reader.line_num}: not CSV: {error}") from None


def _normal(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _find_column(header: list[str], wanted: str | None) -> int:
    if len(header) == 1 and re.search(r"[;\t|]", header[0]):
        raise Invalid("INVALID_FILE", "the columns must be separated by commas")
    if any(re.fullmatch(r"[0-9][-0-9.:TZ+ ]*", name.strip()) for name in header):
        raise Invalid(
            "INVALID_FILE", "the first row must be a header, with a column such as `time`"
        )
    names = [_normal(name) for name in header]
    if wanted is not None:
        if _normal(wanted) not in names:
            problem = f"there is no column {show(wanted)}; {suggestion(wanted, header[:20])}"
            raise Invalid("INVALID_FILE", problem)
        return names.index(_normal(wanted))
    found = [index for index, name in enumerate(names) if _TIME_NAME.fullmatch(name)]
    if len(found) != 1:
        raise Invalid(
            "INVALID_FILE",
            f"cannot tell which column of the header {show(','.join(header))} holds the times; "
            "name it with --time-column",
        )
    if counted := _COUNT_NAMES.intersection(names):
        raise Invalid(
            "INVALID_FILE",
            f"the column {min(counted)!r} suggests counts, which belong in a scenario file; "
            f"if each row is one request, pass --time-column {header[found[0]]}",
        )
    return found[0]


class _Clock:
    """Turns cells into nanoseconds. The first cell settles the form that all must have."""

    def __init__(self, unit: str | None) -> None:
        self._unit = unit
        self._form: str | None = None
        self.assumed_seconds = False

    @property
    def accepted(self) -> str:
        if self._form is None:
            return "a number, or a date and time such as 2026-01-31 23:59:00"
        return f"{self._form}, like the first row"

    def read(self, cell: str) -> int:
        form, ns = ("a number", self._number(cell)) if _NUMBER.fullmatch(cell) else _date(cell)
        self._form = self._form or form
        if form != self._form:
            raise ValueError(cell)
        return ns

    def _number(self, cell: str) -> int:
        number = Decimal(cell)
        if self._unit is None:
            # The years 2001 to 2286 since the epoch have a size of their own in each unit.
            epoch_units = [unit for unit, ns in UNIT_NS.items() if 10**18 <= number * ns < 10**19]
            self._unit = epoch_units[0] if epoch_units else "s"
            self.assumed_seconds = not epoch_units
        return int(number * UNIT_NS[self._unit])


def _date(cell: str) -> tuple[str, int]:
    # datetime stops at microseconds, and the digits beyond can decide the millisecond.
    fraction = _FRACTION.search(cell)
    moment = datetime.fromisoformat(_FRACTION.sub("", cell))
    form = f"a date and time {'with' if moment.tzinfo else 'without'} a zone"
    since_epoch = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    ns = int(fraction[1][:9].ljust(9, "0")) if fraction else 0
    return form, since_epoch // timedelta(microseconds=1) * 1000 + ns
