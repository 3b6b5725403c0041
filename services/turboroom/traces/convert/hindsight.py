"""Adds to the traffic what a file shows of how its requests really fared."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.kube.history import Caveat, Gap, History
from turboroom.runtime.durations import MAX_MS, format_rounded
from turboroom.traces.convert.outcomes import Outcomes
from turboroom.traces.convert.scan import Rows
from turboroom.traces.convert.to_traffic import durations_in_ms
from turboroom.traces.inference.reading_plan import ReadingPlan
from turboroom.traces.measure import measure
from turboroom.traces.problems import counted
from turboroom.traces.table import Table
from turboroom.traffic.messages import extend

_MOST_CAVEATS = 32


def list_waits(
    traffic: pb.Traffic, rows: Rows, outcomes: Outcomes, plan: ReadingPlan, origin_ns: int
) -> None:
    """In the order in which the arrivals are listed."""
    assert rows.places is not None
    waits_ms, starts_ms = outcomes.waits_ms[rows.places], outcomes.starts_ms[rows.places]
    if not np.any(waits_ms >= 0):
        return
    durations = () if rows.durations_ns is None else (durations_in_ms(rows.durations_ns),)
    order = np.lexsort((starts_ms, waits_ms, *durations, (rows.times_ns - origin_ns) // 10**6))
    extend(traffic.history.wait_ms, waits_ms[order].clip(max=MAX_MS))
    if np.any(starts_ms >= 0):
        extend(traffic.history.start_ms, starts_ms[order].clip(max=MAX_MS))
    traffic.history.durations_include_waits = bool(plan.layout.end)


def add_measurements(
    traffic: pb.Traffic,
    rows: Rows,
    earlier: Rows,
    outcomes: Outcomes,
    plan: ReadingPlan,
    interrupt: Interrupt,
) -> None:
    if not outcomes.history:
        return
    assert rows.places is not None
    assert earlier.places is not None
    chosen = [outcomes.pods[place] for place in (*rows.places.tolist(), *earlier.places.tolist())]
    if not any(pod.node for pod in chosen):
        return
    created = [outcomes.pods[place].created or 0 for place in rows.places.tolist()]
    since, until = (
        None if ns is None else ns / 1e9 + outcomes.shift for ns in (plan.since_ns, plan.until_ns)
    )
    history = outcomes.history.between(since, until)
    measured, node_count = measure(history, chosen, (min(created), max(created)), interrupt)
    traffic.history.measured.CopyFrom(measured)
    if node_count:
        traffic.history.mean_node_count = node_count


def add_caveats(reply: pb.ReadTrafficResponse, table: Table, rows: Rows) -> None:
    of_rows = (
        [*_cluster_caveats(table, rows), *_gap_caveats(table.history, rows)]
        if table.history
        else []
    )
    for each in [*of_rows, *table.caveats][:_MOST_CAVEATS]:
        reason, message = (text.encode(errors="replace").decode() for text in each[:2])
        severity = pb.SEVERITY_WARNING if each.is_warning else pb.SEVERITY_INFO
        reply.traffic.history.notices.add(
            reason=reason, severity=severity, message=message, is_about_verdict=True
        )
        if each.is_warning:
            reply.summary.warnings.append(message)


def _cluster_caveats(table: Table, rows: Rows) -> Iterator[Caveat]:
    assert rows.places is not None
    if (count := len({table.pods[place].cluster for place in rows.places.tolist()})) > 1:
        yield Caveat(
            "SEVERAL_CLUSTERS",
            f"the pods are from {count:,} clusters, which cannot share nodes as they do here; "
            "choose one by the column 'cluster'",
        )


def _gap_caveats(history: History, rows: Rows) -> Iterator[Caveat]:
    first, last = rows.times_ns.min() / 1e9, rows.times_ns.max() / 1e9
    gaps: Sequence[Gap] = [gap for gap in history.gaps if gap.end > first and gap.start < last]
    if not gaps:
        return
    longest = max(gaps, key=lambda gap: gap.end - gap.start)
    total = format_rounded(1000 * sum(max(gap.end - gap.start, 0) for gap in gaps))
    when = f"from {datetime.fromtimestamp(longest.start, UTC):%Y-%m-%d %H:%M} UTC"
    yield Caveat(
        "GAP_IN_HISTORY",
        f"nothing was recorded for {total} in {counted(len(gaps), 'gap')}, "
        f"{'the longest ' if len(gaps) > 1 else ''}{when}; that time was not quiet, but the pods "
        "that came and went in it are missing, so the plan has not seen them",
    )
