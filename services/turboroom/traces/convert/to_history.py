"""Adds to the traffic what a file shows of how its requests really fared."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.kube.history import Caveat, Gap, History
from turboroom.kube.lives import PodLife
from turboroom.runtime.durations import MAX_MS, format_rounded
from turboroom.traces.convert.outcomes import Outcomes
from turboroom.traces.convert.scan import Rows
from turboroom.traces.convert.to_traffic import durations_in_ms
from turboroom.traces.inference.reading_plan import ReadingPlan
from turboroom.traces.measure import measure, tenancy
from turboroom.traces.measure.pool import Census, Pool
from turboroom.traces.problems import counted
from turboroom.traces.table import Table
from turboroom.traffic.messages import extend

_MOST_CAVEATS = 32
_NOTABLE_SHARE = 0.005
# The work of measuring, in pods: so many times the history's and so many more, and each part's own.
_PASSES, _SPARE_PODS, _PODS_FOR_A_PART = 3, 300_000, 1000
_SEVERAL_POOLS = Caveat(
    "SEVERAL_POOLS",
    "the pods ran on separate sets of nodes, which one buffer cannot serve; plan each on its own",
)


class Part(NamedTuple):
    """The whole traffic, or one workload's."""

    traffic: pb.Traffic
    rows: Rows
    running: Rows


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
    parts: Sequence[Part], outcomes: Outcomes, plan: ReadingPlan, interrupt: Interrupt
) -> list[Caveat]:
    """The first part is the whole. Returns the caveats about it."""
    if not outcomes.history:
        return []
    since, until = (
        None if ns is None else ns / 1e9 + outcomes.shift for ns in (plan.since_ns, plan.until_ns)
    )
    census = Census(outcomes.history.between(since, until), interrupt)
    # Workloads that share nodes each go through all their pods, so only the largest may be done.
    budget = _PASSES * len(census.history.pods) + _SPARE_PODS
    caveats = []
    for part in sorted(parts, key=lambda part: -len(part.rows.times_ns)):
        requests, running = (_pods_of(rows, outcomes) for rows in (part.rows, part.running))
        if not (count := census.pod_count_around(requests + running)):
            continue
        if (budget := budget - count - _PODS_FOR_A_PART) < 0:
            break
        pool = census.pool_of(requests + running)
        is_split = tenancy.is_split(pool)
        created = [pod.created or 0 for pod in requests]
        found = part.traffic.history
        found.measured.CopyFrom(measure(pool, census.history, is_split, interrupt))
        _add_nodes(found, pool, census.history, (min(created), max(created)))
        if is_split and part is parts[0]:
            caveats.append(_SEVERAL_POOLS)
    return caveats


def _pods_of(rows: Rows, outcomes: Outcomes) -> list[PodLife]:
    assert rows.places is not None
    return [outcomes.pods[place] for place in rows.places.tolist()]


def _add_nodes(found: pb.History, pool: Pool, history: History, span: tenancy.Span) -> None:
    if history.lacks_ends:
        return
    found.other_pods_share = tenancy.others_share(pool, span)
    if history.lacks_deleted_pods:
        return
    found.node_count_at_start = tenancy.node_count_at(pool, span[0])
    if not history.gaps and (count := tenancy.mean_node_count(pool, span)):
        found.mean_node_count = count


def caveats_of(table: Table, rows: Rows, outcomes: Outcomes | None) -> Iterator[Caveat]:
    if table.history and outcomes:
        yield from _cluster_caveats(table, rows)
        yield from _gap_caveats(table.history, rows)
        yield from _never_ran_caveats(rows, outcomes)
    yield from table.caveats


def add_caveats(reply: pb.ReadTrafficResponse, caveats: Sequence[Caveat]) -> None:
    for each in caveats[:_MOST_CAVEATS]:
        reason, message = (text.encode(errors="replace").decode() for text in each[:2])
        severity = pb.SEVERITY_WARNING if each.is_warning else pb.SEVERITY_INFO
        reply.traffic.history.notices.add(
            reason=reason, severity=severity, message=message, is_about_verdict=True
        )
        if each.is_warning:
            reply.summary.warnings.append(message)


def _never_ran_caveats(rows: Rows, outcomes: Outcomes) -> Iterator[Caveat]:
    assert outcomes.never_ran is not None
    never_ran = outcomes.never_ran[rows.places]
    if never_ran.mean() >= _NOTABLE_SHARE:
        yield Caveat(
            "PODS_NEVER_STARTED",
            f"{int(never_ran.sum()):,} of the pods ({never_ran.mean():.1%}) never found room or "
            "never became ready, which a buffer may not mend; the plan has them start like others",
        )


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
