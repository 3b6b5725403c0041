"""How long each row's pod really waited, from a history of pods or from a table's own columns."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from turboroom.api.optimizer.v1.trace_pb2 import ROW_KIND_ARRIVALS, ColumnUse
from turboroom.kube.history import History
from turboroom.kube.lives import PodLife
from turboroom.traces.allowance import SPELLED_DATES
from turboroom.traces.census import Census
from turboroom.traces.census.codes import Places, Times
from turboroom.traces.census.nodes import NO_NODE
from turboroom.traces.convert.scan import Integers, Mask, Rows
from turboroom.traces.database import Database
from turboroom.traces.inference import filters, names
from turboroom.traces.inference.reading_plan import ReadingPlan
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
    census: Census | None = None
    pod_places: Places | None = None
    shift: float = 0  # From the table's times to the history's.
    columns: Sequence[ColumnUse] = ()
    never_ran: Mask | None = None

    def pods_of(self, rows: Rows) -> Places:
        assert self.pod_places is not None
        return self.pod_places[rows.places]


def outcomes_of(db: Database, limits: TableLimits, plan: ReadingPlan) -> Outcomes | None:
    table, layout = limits.table, plan.layout
    if table.census and table.pod_places is not None:
        return _of_pods(table.census, table.pod_places)
    has_creations = layout.kind == ROW_KIND_ARRIVALS and not layout.time_is_end
    if not has_creations or layout.clock or layout.event or table.layout:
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


def _of_pods(census: Census, places: Places) -> Outcomes:
    """A pod that never found room, or never was ready, took at least as long as it is known."""
    history, pods = census.history, census.pods
    # A step can be missed in a short life, and in any life by some sources.
    long_seconds = _SURELY_SEEN_SECONDS + 2 * history.scrape_seconds
    created, scheduled, ended = pods.asked[places], pods.scheduled[places], pods.ended[places]
    last_seen = np.where(np.isnan(ended), history.end or np.nan, ended)
    lived = np.where(np.isnan(last_seen), 0, last_seen - created)
    ran = np.where(np.isnan(created), 0, last_seen - scheduled)

    def mostly(facts: Mask) -> bool:
        return 3 * int(facts.sum()) > 2 * len(facts) and not history.lacks_deleted_pods

    has_node, is_ready = census.nodes.of_pod[places] != NO_NODE, ~np.isnan(pods.ready[places])
    shows_nodes = mostly(has_node[~np.isnan(created)])
    is_long = lived > long_seconds
    had_no_room = ~np.isnan(pods.unschedulable[places]) | (shows_nodes & is_long)
    had_no_room &= ~has_node & np.isnan(scheduled)
    never_ready = mostly(is_ready[ran > long_seconds]) & ~is_ready & (ran > long_seconds)

    waits = np.where(had_no_room, lived, scheduled - created)
    waits += census.requests.later_wait_seconds[places]
    starts = np.where(never_ready, ran, pods.start_seconds[places])
    never_ran = never_ready | (had_no_room & is_long)
    return Outcomes(_in_ms(waits), _in_ms(starts), census, places, never_ran=never_ran)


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
    census = Census(History(limits.table.format, pods))
    return outcomes._replace(census=census, pod_places=np.arange(len(pods)), shift=shift)


def _in_ms(seconds: Times) -> Integers:
    is_known = seconds >= -_CLOCK_SKEW_SECONDS  # Not so for NaN.
    return np.where(is_known, np.round(1000 * seconds.clip(min=0)), -1).astype(np.int64)
