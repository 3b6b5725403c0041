"""Reads a table's cells into arrays, and sorts out the rows that cannot be used."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from turboroom.api.optimizer.v1.trace_pb2 import ROW_KIND_ARRIVALS
from turboroom.core.interrupt import Interrupt
from turboroom.notices import Notice, catalogue
from turboroom.runtime.errors import Invalid, over_limit, show
from turboroom.runtime.times import EPOCH_NS
from turboroom.traces.allowance import CELLS_FOR_A_NUMBER, PODS_OF_ROWS, SPELLED_DATES
from turboroom.traces.convert import pairing
from turboroom.traces.convert.summary import none_in_range
from turboroom.traces.database import Database
from turboroom.traces.inference import filters
from turboroom.traces.inference.events import Event, event_sql
from turboroom.traces.inference.numbers import matches
from turboroom.traces.inference.reading_plan import ReadingPlan
from turboroom.traces.inference.times import Dates, NumericTimes
from turboroom.traces.problems import FEW_EXTRA_ROWS, FEW_LOST_SHARE, bad_row, counted
from turboroom.traces.table import RowState, TableLimits
from turboroom.traffic.arrivals import check_request_count

# Stand-ins, below every time that is read.
BLANK, _BAD = -(2**62) - 1, -(2**62) - 2
_MAX_VALUE = 1e15
# DuckDB takes 10 ms to plan the reading of a column of values, so more share one expression.
_FEW_COLUMNS = 50
_FILTERED = max(RowState) + 1
_EMPTY = r'(?i)[\s"\xa0]*(?:null|none|<none>|nat|\\N%s)?[\s"\xa0]*'
_NO_TIME, _NO_VALUE = _EMPTY % "", _EMPTY % "|nan|n/a|na|-|undefined"

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


class Rows(NamedTuple):
    times_ns: Integers
    durations_ns: Integers | None  # BLANK: still running.
    values: NDArray[np.float64] | None  # A column for each of the layout's; NaN is blank.
    series: NDArray[np.uint64] | None  # Hashes of the labels.
    groups: NDArray[np.uint64] | NDArray[np.intp] | None
    places: NDArray[np.intp] | None = None  # In the table.

    def only(self, wanted: Mask | NDArray[np.intp]) -> "Rows":
        return Rows(*(None if column is None else column[wanted] for column in self))  # type: ignore[arg-type]


class Scan:
    def __init__(
        self, db: Database, limits: TableLimits, plan: ReadingPlan, interrupt: Interrupt
    ) -> None:
        self._db, self._limits, self._plan, self._interrupt = db, limits, plan, interrupt
        self._table, layout = limits.table, plan.layout
        self._is_series = layout.kind != ROW_KIND_ARRIVALS
        self._end_column = layout.end or layout.duration
        wanted = [layout.time, layout.clock, self._end_column, *layout.values, *layout.labels]
        wanted += [layout.event, *layout.names, plan.group, *(each.column for each in plan.filters)]
        self._columns = list(dict.fromkeys(name for name in wanted if name is not None))
        self.warnings: list[Notice] = []
        self.used_row_count = 0
        self._source = f"({self._table.query(self._columns)})"

    def check_size(self) -> None:
        plan, limits = self._plan, self._limits
        times: list[tuple[object, str]] = [(plan.start, self._time_cell)]
        if plan.end:
            times.append((plan.end, self._cell(self._end_column)))
        number_count = len(times) + len(plan.layout.values)
        label_count = max(len(self._columns) - number_count, 0)
        limits.check_reading(self._columns, label_count + CELLS_FOR_A_NUMBER * number_count)

        counts = [
            f"count(*) FILTER ({cell} <> '' AND NOT {form.is_usual(cell)})"
            for form, cell in times
            if isinstance(form, Dates)
        ]
        if limits.row_count * len(counts) > limits.allowance.most(SPELLED_DATES):
            query = f"SELECT {' + '.join(counts)} FROM {self._source}"
            limits.allowance.check(self._db.execute(query).fetchall()[0][0], SPELLED_DATES)

    def rows(self, with_places: bool) -> tuple[Rows, Rows, Counter[str]]:
        """The usable rows, those that start before them, and how many are not used, by reason.

        A row of arrivals comes once for each of its pods.
        """
        plan, found = self._plan, self._fetch()
        state, times, end = found["state"], found["time"], found.get("end")
        check_request_count(len(state), "the file")
        unpaired = self._pair(found) if plan.layout.event else Counter()
        names = [f"value{index}" for index in range(len(plan.layout.values))]
        values = np.stack([found.pop(name) for name in names], axis=1) if names else None

        has_time = times > BLANK
        faults = {"time": ~has_time if self._is_series else times == _BAD}
        if plan.start.is_absolute:
            least = EPOCH_NS[0] if isinstance(plan.start, NumericTimes) else 1
            faults["time"] |= has_time & ((times < least) | (times >= EPOCH_NS[1]))
        has_no_start = np.zeros(len(times), bool)
        if plan.layout.time_is_end and end is not None:
            has_no_start = has_time & (end < 0)
            np.subtract(times, end, out=times, where=has_time & ~has_no_start)
        in_range = np.ones(len(times), bool)
        if plan.since_ns is not None:
            in_range &= times >= plan.since_ns
        if plan.until_ns is not None:
            in_range &= times < plan.until_ns
        if end is not None:
            faults["end"] = (end == _BAD) | has_no_start & (end == BLANK)
            is_known = (end > BLANK) & has_time
            if plan.layout.end:
                np.subtract(end, times, out=end, where=is_known)
            faults["order"] = is_known & (end < 0)
        if values is not None:
            if not self._is_series:
                values[values % 1 > 0] = -1
            faults["value"] = (values < 0).any(axis=1)

        is_whole = state == RowState.WHOLE
        is_bad = (state == RowState.BROKEN) | is_whole & faults["time"]
        for fault in faults.values():
            is_bad |= is_whole & in_range & fault
        if is_bad.any() and not plan.skip_bad_rows:
            row = int(is_bad.argmax())
            first = next((name for name, fault in faults.items() if fault[row]), "")
            column = int(np.argmax(values[row] < 0)) if values is not None else 0
            problem = self._explain(row, first, column) if is_whole[row] else self._table.why_broken
            raise bad_row(self._table.place(row), problem)

        left_out = Counter(bad=int(is_bad.sum()), filtered=int((state == _FILTERED).sum()))
        left_out += unpaired
        is_used = is_whole & ~is_bad
        is_timeless = is_used & ~has_time
        if end is not None and not plan.layout.time_is_end:
            is_timeless &= end == BLANK
        # A row of totals or of units looks like this.
        if is_timeless.any() and not self._table.history:
            place = self._table.place(int(is_timeless.argmax()))
            count = int(is_timeless.sum())
            is_many = count > max(FEW_EXTRA_ROWS, FEW_LOST_SHARE * int(is_used.sum()))
            entry = catalogue.MANY_ROWS_WITHOUT_TIME if is_many else catalogue.ROWS_WITHOUT_TIME
            self.warnings.append(entry(place=place, row_count=count))
        if end is not None and not self._table.layout and np.all(end == BLANK):
            self.warnings.append(catalogue.NO_POD_ENDS(column=show(self._end_column)))
        is_earlier = is_used & (~has_time if plan.since_ns is None else times < plan.since_ns)
        is_earlier &= False if end is None else (end != _BAD) & ~has_no_start
        needs: dict[str, Any] = {"already_running": has_time, "out_of_range": in_range}
        if values is not None:
            needs["blank_value"] = ~np.isnan(values).all(axis=1)
        if (is_timed := is_used & has_time).any() and not in_range[is_timed].any():
            raise none_in_range(plan, int(times[is_timed].min()), int(times[is_timed].max()))
        for reason, is_met in needs.items():
            left_out[reason] = int((is_used & ~is_met).sum())
            is_used &= is_met
        places = np.arange(len(times)) if with_places else None
        rows = Rows(times, end, values, found.get("series"), found.get("group"), places)
        self.used_row_count = int(is_used.sum())
        used = self._each_pod(rows if is_used.all() else rows.only(is_used))
        if self.used_row_count and not len(used.times_ns):
            raise Invalid("NO_REQUESTS", "the file's values amount to no request")
        return used, self._each_pod(rows.only(is_earlier)), left_out

    def group_names(self) -> dict[int, str]:
        label = filters.as_label(self._cell(self._plan.group))
        query = f"SELECT DISTINCT hash({label}), {label} FROM {self._source}"
        return dict(self._db.execute(query).fetchall())

    def _each_pod(self, rows: Rows) -> Rows:
        if self._is_series or rows.values is None:
            return rows
        counts = np.nansum(rows.values.clip(min=0), axis=1)
        check_request_count(total := float(counts.sum()), "the file")
        if total > (most := self._limits.allowance.most(PODS_OF_ROWS)):
            problem = f"the rows have {total:,.0f} pods, and the limit for this file is {most:,.0f}"
            raise over_limit("options.value_column", problem)
        places = np.repeat(np.arange(len(counts)), counts.astype(np.int64))
        return rows._replace(values=None).only(places)

    def _pair(self, found: dict[str, Any]) -> Counter[str]:
        """Leaves a row with a start and an end for each pod, and counts those of no use."""
        state, times, events, end = found["state"], found["time"], found["event"], found.get("end")
        is_read = np.isin(state, (RowState.WHOLE, _FILTERED))
        is_event = is_read & (events != Event.OTHER)
        is_nameless = is_event & ~found["has_name"]
        if (is_bad := is_nameless & (state == RowState.WHOLE)).any():
            if not self._plan.skip_bad_rows:
                problem = f"{show(self._plan.layout.names[0])} is blank, so it cannot be paired"
                raise bad_row(self._table.place(int(is_bad.argmax())), problem)
            state[is_bad] = RowState.BROKEN
        times[is_event & (times == BLANK)] = _BAD
        # A stop ends its pod whatever the filters say: it may lack the columns that they look at.
        is_usable = is_event & ~is_nameless & (times != _BAD)
        rows = np.flatnonzero(is_usable)
        pairs = pairing.pair(rows, found["name"], times, events, self._interrupt)

        is_pod = pairs.is_start
        if end is not None:
            end[:] = np.where(pairs.end_row == pairing.NO_ROW, BLANK, times[pairs.end_row])
            end[pairs.is_lone_stop], times[pairs.is_lone_stop] = times[pairs.is_lone_stop], BLANK
            is_pod = is_pod | pairs.is_lone_stop
        is_spare = (is_usable & ~is_pod) | (is_read & ~is_event)
        is_other = is_spare & ~pairs.is_stop & (state == RowState.WHOLE)
        is_unknown = is_other & ~is_event & found["has_name"]
        count = len(np.setdiff1d(found["name"][is_unknown], found["name"][pairs.is_start]))
        if count > FEW_LOST_SHARE * int(pairs.is_start.sum()):
            self.warnings.append(catalogue.STARTS_MAY_BE_UNKNOWN(pods=counted(count, "pod")))
        state[is_other | pairs.is_stop] = RowState.EMPTY
        if pairs.restart_count:
            why = catalogue.NAME_STARTS_AGAIN(times=counted(pairs.restart_count, "time"))
            self.warnings.append(catalogue.ENDS_TOO_EARLY(["options.name_column"], why=why))
        return Counter(other_entry=int(is_other.sum()))

    def _cell(self, column: str | None) -> str:
        return f"c{self._columns.index(column or '')}"

    @property
    def _time_cell(self) -> str:
        layout = self._plan.layout
        cell = self._cell(layout.time)
        return (
            f"(trim({cell}) || ' ' || trim({self._cell(layout.clock)}))" if layout.clock else cell
        )

    def _fetch(self) -> dict[str, Any]:
        plan = self._plan

        def read(cell: str, sql: str, blank: str, if_blank: object, if_bad: object) -> str:
            is_blank = f"{cell} IS NULL OR {matches(cell, blank)}"
            return f"coalesce({sql}, if({is_blank}, {if_blank}, {if_bad}))"

        is_kept = filters.condition(plan.filters, self._columns)
        time = self._time_cell
        wanted = {
            "state": f"if(state = {RowState.WHOLE} AND NOT {is_kept}, {_FILTERED}, state)::TINYINT",
            "time": read(time, plan.start.sql(time), _NO_TIME, BLANK, _BAD),
        }
        if event := plan.layout.event:
            key = [filters.as_label(self._cell(column)) for column in plan.layout.names]
            wanted["event"] = f"({event_sql(event, plan.filters, self._columns)})::TINYINT"
            wanted |= {"name": f"hash({', '.join(key)})", "has_name": f"{key[0]} <> ''"}
            if plan.end:
                wanted["end"] = f"{BLANK}::BIGINT"
        elif plan.end:
            cell = self._cell(self._end_column)
            wanted["end"] = read(cell, plan.end.sql(cell), _NO_VALUE, BLANK, _BAD)
        source, cells = self._source, list(map(self._cell, plan.layout.values))

        def amount(cell: str) -> str:
            return read(cell, plan.numbers.amount(cell), _NO_VALUE, "'NaN'::DOUBLE", -1)

        if len(cells) > _FEW_COLUMNS:
            listed = f"list_transform([{', '.join(cells)}], lambda cell: {amount('cell')})"
            source = f"(SELECT *, {listed} AS amounts FROM {source})"
            wanted |= {f"value{index}": f"amounts[{index + 1}]" for index in range(len(cells))}
        else:
            wanted |= {f"value{index}": amount(cell) for index, cell in enumerate(cells)}
        if labels := [filters.as_label(self._cell(name)) for name in plan.layout.labels]:
            wanted["series"] = f"hash(concat_ws(chr(31), {', '.join(labels)}))"
        if plan.group:
            wanted["group"] = f"hash({filters.as_label(self._cell(plan.group))})"
        columns = ", ".join(f'{sql} AS "{name}"' for name, sql in wanted.items())
        query = f"SELECT {columns} FROM {source}"
        found = {name: np.asarray(c) for name, c in self._db.execute(query).fetchnumpy().items()}
        for name, column in found.items():
            if name.startswith("value"):
                column[column > _MAX_VALUE] = -1
            elif name in ("time", "end"):  # So that no difference overflows.
                column[(column > 2**62) | (column < _BAD)] = _BAD
        return found

    def _explain(self, row: int, fault: str, value_index: int) -> str:
        plan, layout = self._plan, self._plan.layout
        if fault == "value":
            column = layout.values[value_index]
        else:
            column = layout.time if fault == "time" else self._end_column or ""
        sql = self._time_cell if fault == "time" else self._cell(column)
        [(cell,)] = self._db.execute(
            f"SELECT {sql} FROM {self._source} LIMIT 1 OFFSET {row}"
        ).fetchall()
        cell = (cell or "").strip()
        if fault == "order":
            expected = "no earlier than the start" if layout.end else "0 or more"
        elif fault == "value":
            number = "a number" if self._is_series else "a whole number"
            expected = plan.numbers.doubt(cell) or f"{number} from 0 up, with no unit"
        else:
            expected = (plan.end if fault == "end" and plan.end else plan.start).expected(cell)
        name = "the time" if column.isdecimal() and fault == "time" else column[:60]
        return f"{name} is {show(cell)}; it must be {expected}"
