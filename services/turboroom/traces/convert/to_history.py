"""Adds to the traffic what a file shows of how its requests really fared."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.kube.history import History
from turboroom.kube.lives import PodLife
from turboroom.kube.sizes import total
from turboroom.notices import Notice, catalogue
from turboroom.runtime.durations import MAX_MS
from turboroom.traces.convert.outcomes import Outcomes
from turboroom.traces.convert.scan import Integers, Rows
from turboroom.traces.convert.size_columns import TRAITS, RowSizes
from turboroom.traces.convert.to_notices import about_pods
from turboroom.traces.convert.to_traffic import durations_in_ms
from turboroom.traces.inference.reading_plan import ReadingPlan
from turboroom.traces.measure import measure, tenancy, unmeasured
from turboroom.traces.measure.autoscaler import autoscaler_of
from turboroom.traces.measure.buffers import Balloons
from turboroom.traces.measure.pool import Census, Pool
from turboroom.traffic.kind_messages import kind_message
from turboroom.traffic.kinds import ONE_KIND, grouped
from turboroom.traffic.messages import extend
from turboroom.traffic.sizes import writable

# The work of measuring, in pods: so many times the history's and so many more, and each part's own.
_PASSES, _SPARE_PODS, _PODS_FOR_A_PART = 3, 300_000, 1000
_STEPS_FOR_A_POD = 100  # Those of a buffer take far less work.
_MOST_CHANGES, _MOST_CHANGES_OF_WORKLOADS = 10_000, 200_000
_MOST_BUFFER = 10**6
_NOTABLE_SHARE = 0.005  # Of pods.
_MOST_KINDS = 32


class Part(NamedTuple):
    """The whole traffic, or one workload's."""

    traffic: pb.Traffic
    rows: Rows
    running: Rows
    notices: list[Notice]  # Those that are about it alone.


def list_facts(
    part: Part, outcomes: Outcomes | None, sizes: RowSizes | None, plan: ReadingPlan, origin_ns: int
) -> None:
    """Each request's wait, start and kind, in the order in which the arrivals are listed."""
    traffic, rows = part.traffic, part.rows
    if rows.places is None:
        return
    columns = []
    if outcomes and np.any((waits_ms := outcomes.waits_ms[rows.places]) >= 0):
        columns.append((traffic.history.wait_ms, waits_ms.clip(max=MAX_MS)))
        if np.any((starts_ms := outcomes.starts_ms[rows.places]) >= 0):
            columns.append((traffic.history.start_ms, starts_ms.clip(max=MAX_MS)))
        traffic.history.durations_include_waits = bool(plan.layout.end)
    if sizes and (numbers := _add_kinds(part, sizes)).any():
        columns.append((traffic.arrivals.kind, numbers))
    if not columns:
        return
    durations = () if rows.durations_ns is None else (durations_in_ms(rows.durations_ns),)
    keys = *(values for _, values in columns[::-1]), *durations
    order = np.lexsort((*keys, (rows.times_ns - origin_ns) // 10**6))
    for field, values in columns:
        extend(field, values[order])


def _add_kinds(part: Part, sizes: RowSizes) -> Integers:
    """With those of the running pods. Returns those of the requests."""
    assert part.rows.places is not None
    assert part.running.places is not None
    places, count = np.append(part.rows.places, part.running.places), len(part.rows.places)
    amounts = {name: each[places] for name, each in sorted(sizes.amounts.items())}
    if unread := [name for name, each in amounts.items() if np.isnan(each).any()]:
        row_count = int(np.isnan(amounts[unread[0]]).sum())
        part.notices.append(catalogue.SIZES_UNREADABLE(row_count=row_count, resource=unread[0]))
        amounts = {name: np.nan_to_num(each) for name, each in amounts.items()}
    share = float(np.any([*amounts.values()], axis=0).mean()) if amounts and len(places) else 0
    if share <= 0.5:
        amounts = {}
        if share >= _NOTABLE_SHARE:
            part.notices.append(catalogue.FEW_PODS_HAVE_SIZES(pod_share=share))
    kinds, numbers = grouped(TRAITS, sizes.traits[places], amounts, _MOST_KINDS)
    if kinds != ONE_KIND:
        part.traffic.kinds.extend(map(kind_message, kinds))
    if numbers[count:].any() and part.running.durations_ns is not None:
        order = np.lexsort((numbers[count:], durations_in_ms(part.running.durations_ns)))
        extend(part.traffic.running_kind, numbers[count:][order].astype(np.int64))
    return numbers[:count].astype(np.int64)


def add_cluster(
    parts: Sequence[Part],
    outcomes: Outcomes,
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

        owners = balloons.owners_around(chosen) if step_budget >= 0 else set()
        step_budget -= balloons.step_count(owners)
        share = _MOST_CHANGES if part is whole else _MOST_CHANGES_OF_WORKLOADS // len(parts)
        most = min(share, _MOST_CHANGES)
        has_sizes = any(kind.requests for kind in part.traffic.kinds)
        balloon = balloons.usual_size(owners) if has_sizes else {}
        for seconds, pods in balloons.buffer(owners, balloon, room, span, most):
            buffers = pb.Buffers(active=min(pods, _MOST_BUFFER))
            found.buffer_changes.add(time_ms=round(1000 * seconds), buffers=buffers)
        if found.buffer_changes:
            found.buffer_pod.update(writable(balloon))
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
