"""Adds to the traffic what a file shows of how its requests really fared."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.kube.history import History
from turboroom.kube.lives import PodLife
from turboroom.kube.sizes import Size, total
from turboroom.notices import Notice, catalogue
from turboroom.runtime.durations import MAX_MS
from turboroom.runtime.errors import show
from turboroom.traces.convert.outcomes import Outcomes
from turboroom.traces.convert.scan import Rows
from turboroom.traces.convert.size_columns import RowSizes
from turboroom.traces.convert.to_notices import about_pods
from turboroom.traces.convert.to_traffic import durations_in_ms
from turboroom.traces.inference.reading_plan import ReadingPlan
from turboroom.traces.measure import measure, tenancy, unmeasured
from turboroom.traces.measure.autoscaler import autoscaler_of
from turboroom.traces.measure.buffers import Balloons
from turboroom.traces.measure.pool import Census, Pool
from turboroom.traces.measure.sizes import sizes_of
from turboroom.traffic.messages import extend

# The work of measuring, in pods: so many times the history's and so many more, and each part's own.
_PASSES, _SPARE_PODS, _PODS_FOR_A_PART = 3, 300_000, 1000
_STEPS_FOR_A_POD = 100  # Those of a buffer take far less work.
_MOST_CHANGES, _MOST_CHANGES_OF_WORKLOADS = 10_000, 200_000
_MOST_BUFFER = 10**6


class Part(NamedTuple):
    """The whole traffic, or one workload's."""

    traffic: pb.Traffic
    rows: Rows
    running: Rows
    notices: list[Notice]  # Those that are about it alone.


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


def add_size(part: Part, sizes: RowSizes | None, room: Size) -> None:
    if not sizes or not sizes.amounts:
        return
    assert part.rows.places is not None
    places = part.rows.places
    amounts = {name: each[places[places < len(each)]] for name, each in sizes.amounts.items()}
    usual, difference = sizes_of(amounts, room)
    if sizes.is_certain and all(name.isascii() for name in usual):
        part.traffic.history.pod_size.update(usual)
    if difference:
        phrase = catalogue.SIZES_DIFFER if difference.ratio < math.inf else catalogue.ONLY_SOME_ASK
        resource, ratio = show(difference.resource.rstrip("/")), float(f"{difference.ratio:.2g}")
        part.notices.append(
            catalogue.SEVERAL_SIZES(difference=phrase(resource=resource, ratio=ratio))
        )


def add_cluster(
    parts: Sequence[Part],
    outcomes: Outcomes,
    sizes: RowSizes | None,
    plan: ReadingPlan,
    interrupt: Interrupt,
) -> None:
    """What the lives of pods and nodes show. The first part is the whole."""
    assert outcomes.history
    since, until = (
        None if ns is None else ns / 1e9 + outcomes.shift for ns in (plan.since_ns, plan.until_ns)
    )
    census = Census(outcomes.history.between(since, until), interrupt)
    whole = parts[0]
    balloons = Balloons(outcomes.history, _pods_of(whole.rows, outcomes))
    span = float(whole.rows.times_ns.min()) / 1e9, float(whole.rows.times_ns.max()) / 1e9
    # Workloads that share nodes each go through all their pods, so only the largest may be done.
    budget = _PASSES * len(census.history.pods) + _SPARE_PODS
    step_budget = _STEPS_FOR_A_POD * budget
    for part in sorted(parts, key=lambda part: -len(part.rows.times_ns)):
        interrupt.check()
        found, requests = part.traffic.history, _pods_of(part.rows, outcomes)
        chosen = requests + _pods_of(part.running, outcomes)
        part.notices.extend(about_pods(part.rows, outcomes))
        count = census.pod_count_around(chosen) if budget >= 0 else 1
        if not count:
            found.measured.CopyFrom(unmeasured("it does not show on which nodes the pods ran"))
        elif (budget := budget - count - _PODS_FOR_A_PART) < 0:
            found.measured.CopyFrom(unmeasured("only the largest workloads are measured"))
        else:
            _add_measurements(part, census.pool_of(chosen), requests, census.history, interrupt)
        nodes = census.records_of(chosen)
        found.measured.autoscaler.CopyFrom(autoscaler_of(nodes))
        room = total(node.allocatable for node in nodes)
        add_size(part, sizes, room)

        owners = balloons.owners_around(chosen) if step_budget >= 0 else set()
        step_budget -= balloons.step_count(owners)
        share = _MOST_CHANGES if part is whole else _MOST_CHANGES_OF_WORKLOADS // len(parts)
        most = min(share, _MOST_CHANGES)
        for seconds, pods in balloons.buffer(owners, dict(found.pod_size), room, span, most):
            buffers = pb.Buffers(active=min(pods, _MOST_BUFFER))
            found.buffer_changes.add(time_ms=round(1000 * seconds), buffers=buffers)
        if owners & balloons.partly_seen:
            found.buffers_may_be_larger = True
            part.notices.append(catalogue.BALLOONS_PARTLY_SEEN())


def _add_measurements(
    part: Part, pool: Pool, requests: Sequence[PodLife], history: History, interrupt: Interrupt
) -> None:
    is_split, found = tenancy.is_split(pool), part.traffic.history
    created = [pod.created or 0 for pod in requests]
    found.measured.CopyFrom(measure(pool, history, is_split, interrupt))
    _add_nodes(found, pool, history, (min(created), max(created)))
    if is_split and len({pod.cluster for pod in requests}) == 1:
        part.notices.append(catalogue.SEVERAL_POOLS())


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
