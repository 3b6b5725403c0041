"""How long each row's pod really waited, from a history of pods or from a table's own columns."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from turboroom.api.optimizer.v1.trace_pb2 import ROW_KIND_ARRIVALS, ColumnUse
from turboroom.kube.history import History
from turboroom.kube.lives import PodLife
from turboroom.traces.allowance import SPELLED_DATES
from turboroom.traces.convert.scan import Integers, Mask
from turboroom.traces.database import Database
from turboroom.traces.inference import filters, names
from turboroom.traces.inference.reading_plan import ReadingPlan
from turboroom.traces.measure.estimates import Times
from turboroom.traces.table import RowState, TableLimits

_CLOCK_SKEW_SECONDS = 2
_SURELY_SEEN_SECONDS = 30
_MOST_ROWS_TO_MEASURE = 200_000
_QUICKEST_PERCENT = 10
# Added to times that count from 0, since a life's times must be above it.
_SHIFT_SECONDS = 10**9


class Outcomes(NamedTuple):
    """For each row of the table. -1 is not known."""

    waits_ms: Integers
    starts_ms: Integers
    history: History | None = None
    pods: Sequence[PodLife] = ()
    shift: float = 0  # From the table's times to the history's.
    columns: Sequence[ColumnUse] = ()
    never_ran: Mask | None = None


def outcomes_of(db: Database, limits: TableLimits, plan: ReadingPlan) -> Outcomes | None:
    table, layout = limits.table, plan.layout
    if table.history:
        return _of_pods(table.history, table.pods)
    if layout.kind != ROW_KIND_ARRIVALS or layout.clock or layout.event or table.layout:
        return None
    # They are read like the arrivals, so they must not name another unit.
    unit = names.split_unit(layout.time)[1]
    others = [name for name in table.columns if name not in (layout.time, layout.end)]
    timed = [name for name in others if names.split_unit(name)[1] == unit]
    scheduled = names.named_like(names.SCHEDULED, timed)
    ready = next(iter(names.named_like(names.READY, timed)), None)
    if 4 * limits.row_count > limits.allowance.most(SPELLED_DATES):
        return None
    if len(scheduled) != 1:
        times = [layout.time, None, ready, layout.end]
        return _of_columns(db, limits, plan, times, None) if ready else None
    node = next(iter(names.named_like(names.NODE, others)), None)
    return _of_columns(db, limits, plan, [layout.time, scheduled[0], ready, layout.end], node)


def _of_pods(history: History, pods: Sequence[PodLife]) -> Outcomes:
    """A pod that never found room, or never was ready, took at least as long as it is known."""
    # A step can be missed in a short life, and in any life by some sources.
    long_seconds = _SURELY_SEEN_SECONDS + 2 * history.scrape_seconds

    def seconds_after(time: float | None, pod: PodLife) -> float:
        return (pod.ended or history.end or time) - time if time and pod.created else 0

    def mostly(facts: list[bool]) -> bool:
        return 3 * sum(facts) > 2 * len(facts) and not history.lacks_deleted_pods

    shows_nodes = mostly([bool(pod.node) for pod in pods if pod.created])
    shows_readiness = mostly(
        [bool(pod.ready) for pod in pods if seconds_after(pod.scheduled, pod) > long_seconds]
    )

    def outcome(pod: PodLife) -> tuple[float | None, float | None, bool]:
        created = pod.created if history.waiting_since(pod) == pod.created else None
        if not pod.node and not pod.scheduled:
            is_long = seconds_after(pod.created, pod) > long_seconds
            if pod.unschedulable or (shows_nodes and is_long):
                return created and seconds_after(created, pod), None, is_long
        wait = created and pod.scheduled and pod.scheduled - created
        if shows_readiness and not pod.ready and seconds_after(pod.scheduled, pod) > long_seconds:
            return wait, seconds_after(pod.scheduled, pod), True
        return wait, history.start_seconds(pod), False

    waits, starts, never_ran = np.array(list(map(outcome, pods)), float).reshape(-1, 3).T
    return Outcomes(_in_ms(waits), _in_ms(starts), history, pods, never_ran=never_ran > 0)


def _of_columns(
    db: Database, limits: TableLimits, plan: ReadingPlan, times: list[str | None], node: str | None
) -> Outcomes | None:
    """`times` name the creation, the scheduling, the readiness and the end."""
    # Without every row and its end, a node would seem emptier than it was.
    node = node if plan.layout.end and not plan.filters else None
    wanted = list(dict.fromkeys(filter(None, [*times, node])))
    limits.table.check_text(wanted)
    cells = [plan.start.sql(f"c{wanted.index(name)}") if name else "NULL" for name in times]
    columns = [f"coalesce(({sql})::DOUBLE / 1e9, 'NaN') AS t{n}" for n, sql in enumerate(cells)]
    if node:
        label = filters.as_label(f"c{wanted.index(node)}")
        columns.append(f"if(state = {RowState.WHOLE} AND {label} <> '', hash({label}), 0) AS node")
    query = f"SELECT {', '.join(columns)} FROM ({limits.table.query(wanted)})"
    found = [np.asarray(column) for column in db.execute(query).fetchnumpy().values()]
    created, scheduled, ready = found[:3]
    if not times[1] and np.any(is_known := ready >= created):
        # The quickest pods had room at once, so their time is that of a start.
        start = np.percentile((ready - created)[is_known], _QUICKEST_PERCENT)
        scheduled = np.where(is_known, np.maximum(ready - start, created), np.nan)
    uses = [
        ColumnUse(name=name, role=role, read_as=plan.start.read_as)
        for name, role in zip(times[1:3], ("end of wait", "readiness"), strict=True)
        if name
    ]
    outcomes = Outcomes(_in_ms(scheduled - created), _in_ms(ready - scheduled), columns=uses)
    if not np.any(outcomes.waits_ms >= 0):
        return None
    if not node or len(created) > _MOST_ROWS_TO_MEASURE:
        return outcomes

    shift = 0 if plan.start.is_absolute else _SHIFT_SECONDS
    uses.append(ColumnUse(name=node, role="node", read_as="names"))
    listed = [
        [None if math.isnan(time) else time + shift for time in column.tolist()]
        for column in found[:4]
    ]
    pods = [
        PodLife(created=one, scheduled=two, ready=three, deleted=end, node=str(number or ""))
        for one, two, three, end, number in zip(*listed, found[4].tolist(), strict=True)
    ]
    return outcomes._replace(history=History(limits.table.format, pods), pods=pods, shift=shift)


def _in_ms(seconds: Times) -> Integers:
    is_known = seconds >= -_CLOCK_SKEW_SECONDS  # Not so for NaN.
    return np.where(is_known, np.round(1000 * seconds.clip(min=0)), -1).astype(np.int64)
