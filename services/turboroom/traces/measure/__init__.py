"""Estimates a cluster's settings from its history. Each module explains its method."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.kube.lives import PoolSettings
from turboroom.kube.sizes import Size, is_near, total
from turboroom.runtime.durations import MAX_MS, rounded_ms
from turboroom.runtime.fields import to_duration
from turboroom.traces.measure.estimates import Spread, Unknown
from turboroom.traces.measure.node_types import SeenType, node_types, unused_types
from turboroom.traces.measure.pool import Pool
from turboroom.traces.measure.scale_down import (
    SURE_REMOVALS,
    evicts_pods,
    only_when_empty,
    scale_down_delay,
)
from turboroom.traces.measure.scale_up import HiddenDemand, from_orders, scale_up_time
from turboroom.traces.measure.slots import MOST_PODS, Choice, Count, placement, pods_per_node
from turboroom.traces.measure.starts import Starts, start_time
from turboroom.traffic.sizes import writable

T = TypeVar("T")

_ALIKE_RATIO = 1.05
_ONLY_SURVIVORS = Unknown("a pod list lacks the pods that were deleted")
_SEVERAL_TYPES = Unknown("its nodes are of several types")
_NO_ENDS = Unknown("it does not show when pods freed their room")


def measure(
    pool: Pool, starts: Starts, sizes: Sequence[Size], is_split: bool, interrupt: Interrupt
) -> pb.Measurements:
    """The sizes are those of the pods that the model will have."""
    history = pool.census.history
    lacks_pods = _ONLY_SURVIVORS if history.lacks_deleted_pods else None
    lacks_ends = lacks_pods or (_NO_ENDS if history.lacks_ends else None)
    found = unmeasured("the pods ran in several node pools")
    found.warm_start.CopyFrom(_time(_attempt(lambda: start_time(starts.warm))))
    found.new_node_start.CopyFrom(_time(_attempt(lambda: start_time(starts.cold))))
    if is_split:
        return found

    slots = _attempt(lambda: pods_per_node(pool, not lacks_ends, interrupt))
    types = _attempt(lambda: node_types(pool, sizes))
    is_mixed = not isinstance(types, Unknown) and _differ(types)
    choice: Choice | Unknown
    scale_up: Spread | Unknown
    if isinstance(slots, Unknown):
        choice = scale_up = Unknown("it does not show how many pods a node holds")
    else:
        slack = history.scrape_seconds
        choice = (
            lacks_ends
            or (is_mixed and _SEVERAL_TYPES)
            or _attempt(lambda: placement(pool, slots.value, slack, interrupt))
        )
        spreads = isinstance(choice, Choice) and not choice.packs
        scale_up = lacks_pods or _attempt(
            lambda: scale_up_time(pool, None if is_mixed else slots.value, spreads, interrupt)
        )
    has_hidden_pods = isinstance(scale_up, HiddenDemand)
    if has_hidden_pods:
        choice = Unknown("it may lack balloons, which decide how full a node is")

    found.scale_up.CopyFrom(_time(from_orders(pool) or scale_up))
    found.scale_down_delay.CopyFrom(_time(lacks_ends or _attempt(lambda: scale_down_delay(pool))))
    found.pods_per_node.CopyFrom(_count(_SEVERAL_TYPES if is_mixed else slots))
    found.node_types.CopyFrom(_types(types))
    found.evictable.CopyFrom(_eviction(_attempt(lambda: evicts_pods(pool, not lacks_ends))))
    found.placement.CopyFrom(_placement(choice))
    if removals := found.scale_down_delay.sample_count:
        found.scale_down_delay.is_upper_bound = removals < SURE_REMOVALS or has_hidden_pods
    if only_when_empty(pool):
        found.consolidation = pb.CONSOLIDATION_WHEN_EMPTY
    if pool.stated:
        _add_stated(found, pool.stated, [] if isinstance(types, Unknown) else types)
    if not isinstance(types, Unknown):
        found.unused_node_types.extend(_types(unused_types(pool, types)).value)
    return found


def _add_stated(
    found: pb.Measurements, stated: Sequence[PoolSettings], types: Sequence[SeenType]
) -> None:
    """Where NodePools differ, what was measured stays."""
    if len(delays := {each.consolidate_after_seconds for each in stated}) == 1:
        seconds = MAX_MS / 1000 if None in delays else stated[0].consolidate_after_seconds or 0
        found.scale_down_delay.CopyFrom(_time(Spread(seconds, seconds, seconds, len(stated))))
    if all(each.only_when_empty for each in stated):
        found.consolidation = pb.CONSOLIDATION_WHEN_EMPTY
    elif not any(each.only_when_empty for each in stated):
        found.consolidation = pb.CONSOLIDATION_WHEN_EMPTY_OR_UNDERUTILIZED
    limits = total(each.limits for each in stated)
    for name in [name for name in limits if all(name in each.limits for each in stated)]:
        # A limit counts whole nodes, and the model counts their room.
        having = [each for each in types if name in each.room and name != "pods"]
        share = min((each.room[name] / each.allocatable[name] for each in having), default=0)
        if name == "nodes" and limits[name]:
            found.limit[name] = str(math.ceil(min(limits[name], 10**9)))
        elif having and share * limits[name] >= max(each.room[name] for each in having):
            found.limit.update(writable({name: share * limits[name]}, math.floor))


def _differ(types: Sequence[SeenType]) -> bool:
    return not all(is_near(each.room, types[0].room, _ALIKE_RATIO) for each in types)


def unmeasured(why: str) -> pb.Measurements:
    found = pb.Measurements()
    for field in found.DESCRIPTOR.fields:
        if hasattr(figure := getattr(found, field.name), "why_unknown"):
            figure.why_unknown = why
    return found


def _attempt(estimate: Callable[[], T]) -> T | Unknown:
    try:
        return estimate()
    except Unknown as why:
        return why


def _time(spread: Spread | Unknown) -> pb.MeasuredTime:
    if isinstance(spread, Unknown):
        return pb.MeasuredTime(why_unknown=str(spread))
    low, median, high = (to_duration(min(rounded_ms(1000 * each), MAX_MS)) for each in spread[:3])
    return pb.MeasuredTime(sample_count=spread.sample_count, low=low, median=median, high=high)


def _count(count: Count | Unknown) -> pb.MeasuredCount:
    if isinstance(count, Unknown):
        return pb.MeasuredCount(why_unknown=str(count))
    return pb.MeasuredCount(value=count.value, sample_count=count.sample_count)


def _types(types: Sequence[SeenType] | Unknown) -> pb.MeasuredNodeTypes:
    if isinstance(types, Unknown):
        return pb.MeasuredNodeTypes(why_unknown=str(types))
    found = pb.MeasuredNodeTypes(sample_count=sum(each.node_count for each in types))
    for name, room, allocatable, price, _ in types:
        pods = {"pods": str(max(int(min(room.get("pods", MOST_PODS), MOST_PODS)), 1))}
        if {"cpu", "memory"} <= (written := writable(room, math.floor)).keys():
            whole = writable(allocatable, math.floor)
            found.value.add(name=name, room=written | pods, allocatable=whole, price=price)
    return found


def _eviction(found: tuple[bool, int] | Unknown) -> pb.MeasuredEviction:
    if isinstance(found, Unknown):
        return pb.MeasuredEviction(why_unknown=str(found))
    return pb.MeasuredEviction(value=found[0], sample_count=found[1])


def _placement(choice: Choice | Unknown) -> pb.MeasuredPlacement:
    if isinstance(choice, Unknown):
        return pb.MeasuredPlacement(why_unknown=str(choice))
    value = pb.PLACEMENT_PACK if choice.packs else pb.PLACEMENT_SPREAD
    return pb.MeasuredPlacement(value=value, sample_count=choice.sample_count)
