"""Works out how a table's times, durations and numbers are written."""

import re
from collections.abc import Sequence

from turboroom.api.optimizer.v1 import trace_pb2 as pb
from turboroom.notices import Notice, catalogue
from turboroom.runtime.durations import parse_ms
from turboroom.runtime.errors import Invalid, bad_value, show
from turboroom.runtime.times import parse_time_ns
from turboroom.traces.allowance import CELLS_FOR_A_NUMBER
from turboroom.traces.database import Database, literal
from turboroom.traces.inference import names, times
from turboroom.traces.inference.numbers import Numbers, is_number
from turboroom.traces.inference.times import Dates, Durations, NumericTimes
from turboroom.traces.problems import unsettled
from turboroom.traces.table import Sample, TableLimits

Times = Dates | NumericTimes


class ColumnFormats:
    def __init__(
        self, db: Database, limits: TableLimits, sample: Sample, options: pb.TraceOptions
    ) -> None:
        self._db, self._limits, self._sample, self._options = db, limits, sample, options
        self._table = table = limits.table
        cells = (cell for column in sample.values() for cell in set(column))
        self.numbers = Numbers.of(cells, options.decimal_mark, table.may_group_by_points)
        self._zone = self._known_zone(options.time_zone) if options.time_zone else None
        self._order: int = options.date_order
        for name in ("time_unit", "duration_unit"):
            if getattr(options, name) not in ("", *times.UNIT_NS):
                raise bad_value(
                    f"options.{name}", getattr(options, name), "ns, us, ms, s, m, h or d"
                )

    def of_times(self, column: str, like: Times | None = None) -> Times:
        """An end is `like` the start, unless it shows otherwise."""
        cells = [cell for cell in self._sample[column] if re.search("[0-9]", cell)]
        if not cells and like:
            return like
        if not times.mostly(sum(map(is_number, cells)), cells):
            if not self._order and any(re.match(times.SWAPPABLE, cell) for cell in cells):
                self._order = self._date_order()
            is_fine = any(re.search(r"\.[0-9]{7}", cell) for cell in cells)
            return Dates(self._order, bool(cells) and times.has_zone(cells[0]), self._zone, is_fine)
        epoch = times.epoch_unit(cells)
        inherited = like.unit if isinstance(like, NumericTimes) else None
        unit = self._options.time_unit or names.split_unit(column)[1] or epoch or inherited
        if not unit and _are_spreadsheet_days(cells):
            question = f"{show(column)} may hold a spreadsheet's day numbers, such as {cells[0]}"
            raise unsettled("time_unit", question, "d, or s")
        unit = unit or "s"
        return NumericTimes(self.numbers, unit, is_absolute=unit == epoch)

    def of_durations(self, column: str, start: Times) -> tuple[Durations, list[Notice]]:
        if unit := self._options.duration_unit or names.split_unit(column)[1]:
            return Durations(self.numbers, unit), []
        unit = start.unit if isinstance(start, NumericTimes) and not start.is_absolute else "s"
        warning = catalogue.DURATION_UNIT_ASSUMED(column=show(column), unit=times.UNIT_NAMES[unit])
        has_numbers = any(map(is_number, self._sample[column]))
        return Durations(self.numbers, unit), [warning] if has_numbers else []

    def has_assumed_seconds(self, column: str, time_format: Times) -> bool:
        return not (
            time_format.is_absolute or self._options.time_unit or names.split_unit(column)[1]
        )

    def bound_ns(self, option: str, start: Times) -> int | None:
        if not (text := getattr(self._options, option).strip()):
            return None
        if not start.is_absolute:
            return parse_ms(text, f"options.{option} (the file's times count from 0)") * 10**6
        is_day_first = times.IS_DAY_FIRST.get(self._order)
        return parse_time_ns(text, f"options.{option}", self._zone or "", is_day_first)

    def _known_zone(self, name: str) -> str:
        query = f"SELECT name FROM pg_timezone_names() WHERE lower(name) = lower({literal(name)})"
        if not (found := self._db.execute(query).fetchall()):
            raise bad_value("options.time_zone", name, "a zone such as Europe/Berlin or UTC")
        return str(found[0][0])

    def _date_order(self) -> int:
        """Any date in the file can settle it."""
        columns = [
            name
            for name, cells in self._sample.items()
            if any(re.match(times.SWAPPABLE, cell) for cell in cells[:50])
        ] or list(self._sample)
        self._limits.check_reading(columns, CELLS_FOR_A_NUMBER * len(columns))
        parts = f"regexp_extract(cell, {literal(times.SWAPPABLE)}, ['a', 'b'])"
        cells = ", ".join(f"c{index}" for index in range(len(columns)))
        [(firsts, seconds, example)] = self._db.execute(f"""
            SELECT count_if(a > 12), count_if(b > 12), min(cell) FILTER (a <> b) FROM (
                SELECT cell, try_cast(p.a AS INT) AS a, try_cast(p.b AS INT) AS b FROM (
                    SELECT cell, {parts} AS p FROM (
                        SELECT unnest([{cells}]) AS cell FROM ({self._table.query(columns)}))))
        """).fetchall()
        if not firsts and not seconds and example:
            raise _swappable(example)
        return (
            pb.DATE_ORDER_MONTH_FIRST if (seconds or 0) > (firsts or 0) else pb.DATE_ORDER_DAY_FIRST
        )


def _are_spreadsheet_days(cells: Sequence[str]) -> bool:
    """Those of the years 2009 to 2036, with a time of day."""
    found = sum(bool(re.fullmatch(r"4[0-9]{4}(?:[.,][0-9]+)?", cell)) for cell in cells)
    return found == len(cells) and any(re.search(r"[.,][0-9]{4}", cell) for cell in cells)


def _swappable(example: str) -> Invalid:
    question = f"day and month could be either way round in {show(example)}"
    return unsettled("date_order", question, "day-first or month-first")


def rounding_warnings(column: str, cells: Sequence[str], time_format: Times) -> list[Notice]:
    """A spreadsheet shows an epoch time as 1.76723E+09, and saves it so."""
    rounded = [cell for cell in cells if re.fullmatch(r"[0-9][.,][0-9]{1,5}[eE]\+?[0-9]+", cell)]
    if time_format.is_absolute and times.mostly(len(rounded), cells):
        return [catalogue.ROUNDED_IN_THE_FILE(column=show(column), cell=show(rounded[0]))]
    return []
