"""How long each row's pod really waited, from a history of pods or from a table's own columns."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from turboroom.api.optimizer.v1.trace_pb2 import ROW_KIND_ARRIVALS, ColumnUse
from turboroom.kube.history import History
from turboroom.kube.lives import PodLife
from turboroom.traces.allowance import SPELLED_DATES
from turboroom.traces.convert.scan import Integers
from turboroom.traces.database import Database
from turboroom.traces.inference import filters, names
from turboroom.traces.inference.reading_plan import ReadingPlan
from turboroom.traces.measure.estimates import Times
from turboroom.traces.table import RowState, TableLimits

_CLOCK_SKEW_SECONDS = 2
_MOST_ROWS_TO_MEASURE = 200_000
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
    if len(scheduled) != 1 or 4 * limits.row_count > limits.allowance.most(SPELLED_DATES):
        return None
    ready = next(iter(names.named_like(names.READY, timed)), None)
    node = next(iter(names.named_like(names.NODE, others)), None)
    return _of_columns(db, limits, plan, [layout.time, scheduled[0], ready, layout.end], node)


def _of_pods(history: History, pods: Sequence[PodLife]) -> Outcomes:
    def had_room(pod: PodLife) -> float | None:
        """One that never found room waited at least for as long as it is known."""
        never_did = pod.unschedulable and not pod.node and not pod.scheduled
        return (pod.ended or history.end) if never_did else pod.scheduled

    times = [(pod.created, had_room(pod), pod.scheduled, pod.ready) for pod in pods]
    created, placed, scheduled, ready = np.array(times, float).reshape(-1, 4).T
    return Outcomes(_between(created, placed), _between(scheduled, ready), history, pods)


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
    uses = [
        ColumnUse(name=name, role=role, read_as=plan.start.read_as)
        for name, role in zip(times[1:3], ("end of wait", "readiness"), strict=True)
        if name
    ]
    outcomes = Outcomes(_between(created, scheduled), _between(scheduled, ready), columns=uses)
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


def _between(earlier: Times, later: Times) -> Integers:
    seconds = later - earlier
    is_known = seconds >= -_CLOCK_SKEW_SECONDS  # Not so for NaN.
    return np.where(is_known, np.round(1000 * seconds.clip(min=0)), -1).astype(np.int64)
