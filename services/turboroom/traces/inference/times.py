"""SQL that reads times and durations as nanoseconds. A cell that it cannot read becomes NULL."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from turboroom.api.optimizer.v1 import trace_pb2 as pb
from turboroom.runtime.times import (
    EPOCH_NS,
    PARTS,
    SPELLED,
    YEAR_BEFORE_TIME,
    YEAR_LAST,
    ZONE_HOURS,
    day_formats,
    parts_of,
)
from turboroom.traces.database import literal
from turboroom.traces.inference.numbers import Numbers, is_number, matches, trimmed

UNIT_NS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
UNIT_NS |= {"m": 60 * 10**9, "h": 3600 * 10**9, "d": 86400 * 10**9}
UNIT_NAMES = {"ns": "nanoseconds", "us": "microseconds", "ms": "milliseconds", "s": "seconds"}
UNIT_NAMES |= {"m": "minutes", "h": "hours", "d": "days"}

# Day and month in either order.
SWAPPABLE = r"^\s*([0-9]{1,2})[/-]([0-9]{1,2})[/-](?:[0-9]{4}|[0-9]{2})(?:[^0-9]|$)"
IS_DAY_FIRST: dict[int, bool] = {pb.DATE_ORDER_DAY_FIRST: True, pb.DATE_ORDER_MONTH_FIRST: False}

_ISO = r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,%d})?"
_ISO_ZONE = r"(?:Z|[+-][0-9]{2}(?::[0-9]{2})?)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"(?:[a-z]{3,9},? )?(?:[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{1,4}"
    rf"|[0-9]{{1,2}}[-/ ]{_MONTH}[-/ ][0-9]{{2,4}}|{_MONTH} [0-9]{{1,2}},? [0-9]{{4}})"
    r"(?:(?:[t_:]|,? +(?:at |@ )?)[0-9]{1,2}:[0-9]{2}(?::[0-9]+,[0-9]+|(?:[:.][0-9]+)*)"
    r"(?:[ \u202fa-z+-][ \w:+/-]{0,30})?)?",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: ?[ap]m)?", re.IGNORECASE)
_WORDED_DURATION = (
    r"(?i)(?:[0-9]+(?:\.[0-9]+)? ?(?:ms|s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?) ?)*"
    r"(?:[0-9]+:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?)?"
)


def is_date(cell: str) -> bool:
    return len(cell) < 80 and bool(_DATE.fullmatch(re.sub(YEAR_LAST, YEAR_BEFORE_TIME, cell)))


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell))


def has_zone(cell: str) -> bool:
    parts = parts_of(cell)
    return bool(parts and (parts["sign"] or parts["zone"]))


def mostly(found: int, cells: Sequence[str]) -> bool:
    return 2 * found >= len(cells) > 0


def epoch_unit(cells: Sequence[str]) -> str | None:
    wholes = [
        float(whole[0])
        for cell in cells
        if is_number(cell) and (whole := re.fullmatch(r"[0-9.]+[eE]\+?[0-9]+|[0-9]+", _whole(cell)))
    ]
    for unit, ns in UNIT_NS.items():
        found = sum(EPOCH_NS[0] <= whole * ns < EPOCH_NS[1] for whole in wholes)
        if ns <= 10**9 and mostly(found, cells):
            return unit
    return None


def _whole(cell: str) -> str:
    """The number without its fraction and its group marks."""
    if "e" in cell.lower():
        return cell.replace(",", ".") if cell.count(",") + cell.count(".") < 2 else ""
    if grouped := re.match(r"[0-9]{1,3}([^0-9])[0-9]{3}(?:\1[0-9]{3})+", cell):
        return grouped[0].replace(grouped[1], "")
    return re.split("[.,]", cell)[0]


@dataclass(frozen=True)
class Dates:
    order: int  # A DateOrder.
    are_zoned: bool
    local_zone: str | None  # Of the cells that state none. Without it, all must be alike.
    has_nanoseconds: bool = True
    is_absolute = True

    @property
    def read_as(self) -> str:
        order = {pb.DATE_ORDER_DAY_FIRST: ", day first", pb.DATE_ORDER_MONTH_FIRST: ", month first"}
        zone = "with their zone" if self.are_zoned else f"in {self.local_zone or 'UTC'}"
        return f"dates {zone}{order.get(self.order, '')}"  # type: ignore[call-overload]

    def expected(self, cell: str) -> str:
        if is_date(cell) and has_zone(cell) != self.are_zoned and not self.local_zone:
            zone = "with a zone" if self.are_zoned else "without a zone"
            return f"a time {zone} like the first (or pass options.time_zone)"
        return "a date and time such as 2026-01-31 23:59:00+01:00"

    def is_usual(self, cell: str) -> str:
        if self.are_zoned:
            return matches(cell, _ISO % (9 if self.has_nanoseconds else 6) + _ISO_ZONE)
        return matches(cell, _ISO % 9)

    def sql(self, cell: str) -> str:
        """The usual spelling is read by a cast, which is many times quicker."""
        text = f"regexp_replace({trimmed(cell)}, {literal(YEAR_LAST)}, '{YEAR_BEFORE_TIME}')"
        general = f"""list_transform([regexp_extract({text}, {literal(SPELLED)},
            {list(PARTS)})], lambda p: {self._from_parts()})[1]"""
        nanoseconds = f"epoch_ns(try_cast({cell} AS TIMESTAMP_NS))"
        if self.are_zoned:
            quick = f"try(epoch_us(try_cast({cell} AS TIMESTAMPTZ)) * 1000)"
            if self.has_nanoseconds:
                quick += f" + {nanoseconds} % 1000"
        else:
            quick = self._in_local_zone(nanoseconds)
        return f"CASE WHEN {self.is_usual(cell)} THEN {quick} WHEN {cell} <> '' THEN {general} END"

    def _from_parts(self) -> str:
        def number(part: str) -> str:
            return f"coalesce(try_cast(p.{part} AS BIGINT), 0)"

        formats = day_formats(IS_DAY_FIRST.get(self.order))
        hour = f"""CASE WHEN p.half = '' THEN {number("hour")} WHEN {number("hour")} <= 12
            THEN {number("hour")} % 12 + if(lower(p.half) = 'pm', 12, 0) END"""
        seconds = f"""epoch(try_strptime(p.day, {formats}))::BIGINT
            + ({hour}) * 3600 + {number("minute")} * 60 + {number("second")}"""
        local = f"try(({seconds}) * 1000000000 + rpad(p.fraction, 9, '0')::BIGINT)"
        named = " ".join(f"WHEN '{name}' THEN {hours * 60}" for name, hours in ZONE_HOURS.items())
        minutes = f"""CASE upper(p.zone) {named}
            ELSE if(p.sign = '-', -1, 1) * ({number("hours")} * 60 + {number("minutes")}) END"""
        zoned = f"try({local} - ({minutes}) * 60000000000)"
        return f"""CASE
            WHEN {number("hour")} > 23 OR {number("minute")} > 59 OR {number("second")} > 60
                OR {number("hours")} > 14 THEN NULL
            WHEN p.sign <> '' OR p.zone <> ''
                THEN {zoned if self.are_zoned or self.local_zone else "NULL"}
            ELSE {self._in_local_zone(local) if self.local_zone or not self.are_zoned else "NULL"}
        END"""

    def _in_local_zone(self, ns: str) -> str:
        if self.local_zone in (None, "UTC"):
            return ns
        moved = f"timezone({literal(self.local_zone)}, make_timestamp(({ns}) // 1000))"
        return f"try(epoch_us({moved}) * 1000 + ({ns}) % 1000)"


@dataclass(frozen=True)
class NumericTimes:
    numbers: Numbers
    unit: str
    is_absolute: bool

    @property
    def read_as(self) -> str:
        return f"epoch {UNIT_NAMES[self.unit]}" if self.is_absolute else UNIT_NAMES[self.unit]

    def expected(self, cell: str) -> str:
        check = " (see options.time_unit)" if is_number(cell) else ""
        return self.numbers.doubt(cell) or f"a number of {self.read_as}{check}"

    def sql(self, cell: str) -> str:
        return self.numbers.nanoseconds(cell, UNIT_NS[self.unit])


@dataclass(frozen=True)
class Durations:
    numbers: Numbers
    unit: str

    @property
    def read_as(self) -> str:
        return UNIT_NAMES[self.unit]

    def expected(self, cell: str) -> str:
        return self.numbers.doubt(cell) or "a duration such as 90, 1h30m or 01:30:00"

    def sql(self, cell: str) -> str:
        worded = f"try(epoch_ms(try_cast({trimmed(cell)} AS INTERVAL)) * 1000000)"
        return f"""coalesce({self.numbers.nanoseconds(cell, UNIT_NS[self.unit])},
            CASE WHEN {matches(trimmed(cell), _WORDED_DURATION)} THEN {worded} END)"""
