"""Adds to the traffic what a file shows of its requests: their kinds, and how they really fared."""

from typing import NamedTuple

import numpy as np

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.notices import Notice
from turboroom.runtime.durations import MAX_MS
from turboroom.traces.census.codes import Places
from turboroom.traces.convert.outcomes import Outcomes
from turboroom.traces.convert.scan import Rows
from turboroom.traces.convert.to_traffic import durations_in_ms
from turboroom.traces.inference.reading_plan import ReadingPlan
from turboroom.traffic.kind_messages import kind_message
from turboroom.traffic.kinds import ONE_KIND, Kinds
from turboroom.traffic.messages import extend


class Part(NamedTuple):
    """The whole traffic, or that of one workload or node pool."""

    traffic: pb.Traffic
    rows: Rows
    running: Rows
    notices: list[Notice]  # Those that are about it alone.

    @property
    def places(self) -> Places:
        """In the table, of its requests and then of its running pods."""
        assert self.rows.places is not None
        assert self.running.places is not None
        return np.append(self.rows.places, self.running.places)


def list_facts(
    part: Part,
    outcomes: Outcomes | None,
    kinds: tuple[Kinds, Places] | None,
    plan: ReadingPlan,
    origin_ns: int,
) -> None:
    """Each request's wait, start and kind, in the order in which the arrivals are listed."""
    traffic, rows = part.traffic, part.rows
    columns = []
    if outcomes and np.any((waits_ms := outcomes.waits_ms[rows.places]) >= 0):
        columns.append((traffic.history.wait_ms, waits_ms.clip(max=MAX_MS)))
        if np.any((starts_ms := outcomes.starts_ms[rows.places]) >= 0):
            columns.append((traffic.history.start_ms, starts_ms.clip(max=MAX_MS)))
        traffic.history.durations_include_waits = bool(plan.layout.end)
    if kinds and kinds[0] != ONE_KIND:
        traffic.kinds.extend(map(kind_message, kinds[0]))
        of_requests, of_running, _ = np.split(kinds[1], [len(rows.times_ns), len(part.places)])
        if of_requests.any():
            columns.append((traffic.arrivals.kind, of_requests))
        if of_running.any() and part.running.durations_ns is not None:
            order = np.lexsort((of_running, durations_in_ms(part.running.durations_ns)))
            extend(traffic.running_kind, of_running[order])
    if not columns:
        return
    durations = () if rows.durations_ns is None else (durations_in_ms(rows.durations_ns),)
    keys = *(values for _, values in columns[::-1]), *durations
    order = np.lexsort((*keys, (rows.times_ns - origin_ns) // 10**6))
    for field, values in columns:
        extend(field, values[order])
