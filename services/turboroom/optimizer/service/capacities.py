"""Between the Cluster message and a pool or a cluster."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube.quantities import quantities
from turboroom.kube.sizes import FrozenSize, is_extended
from turboroom.optimizer.domain.capacity import Capacity, Dispatch
from turboroom.optimizer.domain.cluster import (
    BUFFER_POD,
    LIMIT,
    NODE_TYPES,
    PODS_PER_NODE,
    SYSTEM_DEFAULTS,
    BufferKind,
    Cluster,
    Consolidation,
    Placement,
    System,
)
from turboroom.optimizer.domain.defaults import MAX_PODS_PER_NODE
from turboroom.optimizer.domain.nodes import NO_MIX, NODES, Mix, worth_of
from turboroom.optimizer.domain.pool import Pool
from turboroom.optimizer.service.node_types import node_type_messages, read_node_types
from turboroom.runtime.durations import format_ms
from turboroom.runtime.errors import bad_field, bad_value
from turboroom.runtime.fields import duration_ms, in_range, known_enum, to_duration
from turboroom.traffic.sizes import read_quantities

DISPATCH = {Dispatch.TIERED: pb.DISPATCH_TIERED, Dispatch.FIRST_READY: pb.DISPATCH_FIRST_READY}
SYSTEMS: dict[int, System] = {
    pb.AUTOSCALER_CLUSTER_AUTOSCALER: System.CLUSTER_AUTOSCALER,
    pb.AUTOSCALER_GKE: System.GKE,
    pb.AUTOSCALER_KARPENTER: System.KARPENTER,
}
PLACEMENTS: dict[int, Placement] = {
    pb.PLACEMENT_SPREAD: Placement.SPREAD,
    pb.PLACEMENT_PACK: Placement.PACK,
}
BUFFER_KINDS: dict[int, BufferKind] = {
    pb.BUFFER_KIND_BALLOON: BufferKind.BALLOON,
    pb.BUFFER_KIND_CAPACITY_BUFFER: BufferKind.CAPACITY_BUFFER,
}
CONSOLIDATIONS: dict[int, Consolidation] = {
    pb.CONSOLIDATION_WHEN_EMPTY_OR_UNDERUTILIZED: Consolidation.WHEN_EMPTY_OR_UNDERUTILIZED,
    pb.CONSOLIDATION_WHEN_EMPTY: Consolidation.WHEN_EMPTY,
}
_ONLY_FOR_CLUSTERS = (
    *("autoscaler", "preset", "pct", "nodes", "placement", "buffer_kind", "evictable"),
    *("frequent_loops", "booting_standby_first", "consolidation", "pull_time", "pre_pulled"),
    "evicted_start_over",
)

C = TypeVar("C", bound=Capacity)


def chosen_in(message: pb.Cluster) -> set[str]:
    return {field.name for field, value in message.ListFields() if value}


def cluster_setting_in(message: pb.Cluster) -> str | None:
    """One that a pool does not have."""
    return next((name for name in _ONLY_FOR_CLUSTERS if name in chosen_in(message)), None)


def named_system(message: pb.Cluster) -> System | None:
    by_preset = System.GKE if known_enum(message, "preset", "cluster") else None
    return SYSTEMS.get(known_enum(message, "autoscaler", "cluster"), by_preset)


def read_stated_capacity(message: pb.Cluster, mix: Mix = NO_MIX) -> Capacity:
    """Of a message that leaves nothing to a history, as a plan's does."""
    if not cluster_setting_in(message):
        return read_pool(message, needs_queue=False)
    return read_cluster(message, named_system(message) or System.CLUSTER_AUTOSCALER, mix)


def read_pool(message: pb.Cluster, needs_queue: bool) -> Pool:
    """Only the rule first ready has a queue."""
    given = known_enum(message, "dispatch", "cluster")
    needs_queue |= bool(chosen_in(message) & {"resume_latency_max", "scale_up_latency_max"})
    if needs_queue and given == pb.DISPATCH_TIERED:
        accepted = "first-ready for a policy, a range of latency or a pool of started servers"
        raise bad_value("cluster.dispatch", "tiered", accepted)
    is_queue = needs_queue or given == pb.DISPATCH_FIRST_READY
    return _read_shared(message, Pool(dispatch=Dispatch.FIRST_READY) if is_queue else Pool())


def read_cluster(
    message: pb.Cluster, system: System, mix: Mix, by_pct: int | None = None
) -> Cluster:
    usual, nodes = SYSTEM_DEFAULTS[system], message.nodes
    if known_enum(message, "dispatch", "cluster") == pb.DISPATCH_TIERED:
        problem = f"tiered is for a pool, and cluster.{cluster_setting_in(message)} for a cluster"
        raise bad_field("cluster.dispatch", problem)
    if message.frequent_loops and system is System.KARPENTER:
        raise bad_field("cluster.frequent_loops", "it is for cluster-autoscaler or gke")
    if message.booting_standby_first and system is not System.GKE:
        raise bad_field("cluster.booting_standby_first", "it is for gke")
    if message.consolidation and system is not System.KARPENTER:
        raise bad_field("cluster.consolidation", "it is for karpenter")
    has_loops = message.HasField("frequent_loops")
    return replace(
        _with_nodes(_read_shared(message, usual), message, mix, by_pct),
        scale_down_delay_ms=duration_ms(
            nodes, "scale_down_delay", "cluster.nodes", usual.scale_down_delay_ms
        ),
        placement=PLACEMENTS.get(known_enum(message, "placement", "cluster"), usual.placement),
        buffer_kind=BUFFER_KINDS.get(
            known_enum(message, "buffer_kind", "cluster"), usual.buffer_kind
        ),
        can_evict=message.evictable if message.HasField("evictable") else usual.can_evict,
        evicted_start_over=message.evicted_start_over,
        consolidation=CONSOLIDATIONS.get(
            known_enum(message, "consolidation", "cluster"), usual.consolidation
        ),
        pull_ms=duration_ms(message, "pull_time", "cluster", 0),
        is_pre_pulled=message.pre_pulled,
        has_frequent_loops=message.frequent_loops if has_loops else usual.has_frequent_loops,
        claims_booting_first=message.booting_standby_first,
    )


def _with_nodes(cluster: Cluster, message: pb.Cluster, mix: Mix, by_pct: int | None) -> Cluster:
    nodes, buffer_pod = message.nodes, read_quantities(message.buffer_pod, BUFFER_POD)
    mix = mix if mix.mean or not buffer_pod else Mix(((buffer_pod, 1),))
    count = nodes.pods_per_node and in_range(
        nodes.pods_per_node, PODS_PER_NODE, 1, MAX_PODS_PER_NODE
    )
    most, types = (
        min(filter(None, (count, by_pct)), default=0),
        read_node_types(nodes.types, NODE_TYPES),
    )
    if most:
        types = tuple(each.with_at_most(most) for each in types)
    if by_pct:  # The cores that only the buffer's pod names are those that the PCT nodes counted.
        cores = {
            k: its * by_pct for k, its in buffer_pod.items() if is_extended(k) and k not in mix.mean
        }
        types = tuple(each._replace(room=FrozenSize(cores | each.room)) for each in types)
    return replace(
        cluster,
        mix=mix,
        node_types=types,
        pods_per_node=most or cluster.pods_per_node,
        pod_price=worth_of(mix, types).pod_price if types and types[0].price else 0,
        limit=read_quantities(nodes.limit, LIMIT, also=NODES),
        buffer_pod=buffer_pod,
    )


def _read_shared(message: pb.Cluster, usual: C) -> C:
    active_ms, resume, scale_up = _read_latencies(message, usual)
    cost = message.standby_cost if message.HasField("standby_cost") else usual.standby_cost
    return replace(
        usual.with_scale_up(*scale_up),
        active_latency_ms=active_ms,
        resume_latency_ms=resume[0],
        resume_spread_ms=resume[1] - resume[0],
        idle_timeout_ms=duration_ms(
            message, "idle_timeout", "cluster", usual.idle_timeout_ms, positive=True
        ),
        standby_cost=in_range(cost, "cluster.standby_cost", 0, 1),
        seed=message.seed,
        policy_delay_ms=duration_ms(message, "policy_delay", "cluster", 0),
    )


def _read_latencies(
    message: pb.Cluster, usual: Capacity
) -> tuple[int, tuple[int, int], tuple[int, int]]:
    """The active latency, and the ranges of a resume and a scale-up. Defaults give way."""

    def given(name: Any) -> int | None:
        if not message.HasField(name):
            return None
        return duration_ms(message, name, "cluster", positive=name != "active_latency")

    def read_range(name: str, default: Sequence[int]) -> tuple[int, int]:
        most = given(f"{name}_max") or given(name) or default[1]
        least = given(name) or min(default[0], most)
        _check_order(name, least, f"{name}_max", most)
        return least, most

    active_ms, usual_range = given("active_latency"), usual.scale_up_range_ms
    # In a cluster, a start comes after a resume or a scale-up. In a pool it is a part of them.
    part_ms = 0 if usual.reuses_room else active_ms or 0
    if part_ms > usual_range[0]:
        usual_range = usual_range[0] + part_ms, usual_range[1] + part_ms
    scale_up = read_range("scale_up_latency", usual_range)
    pairs = zip(usual.resume_range_ms, scale_up, strict=True)
    resume = read_range("resume_latency", [min(max(ms, part_ms), most) for ms, most in pairs])
    if active_ms is None:
        active_ms = min(usual.active_latency_ms, resume[0])
    _check_order("active_latency", part_ms, "scale_up_latency", scale_up[0])
    _check_order("active_latency", part_ms, "resume_latency", resume[0])
    if usual.has_standby_tier:
        _check_order("resume_latency", resume[0], "scale_up_latency", scale_up[0])
        _check_order("resume_latency_max", resume[1], "scale_up_latency_max", scale_up[1])
    return active_ms, resume, scale_up


def _check_order(name: str, ms: int, next_name: str, next_ms: int) -> None:
    if ms > next_ms:
        accepted = f"at most cluster.{next_name}, {format_ms(next_ms)}"
        raise bad_value(f"cluster.{name}", format_ms(ms), accepted)


def capacity_message(capacity: Capacity) -> pb.Cluster:
    message = pb.Cluster(
        active_latency=to_duration(capacity.active_latency_ms),
        resume_latency=to_duration(capacity.resume_latency_ms),
        scale_up_latency=to_duration(capacity.scale_up_latency_ms),
        idle_timeout=to_duration(capacity.idle_timeout_ms),
        standby_cost=capacity.standby_cost,
        dispatch=DISPATCH[capacity.serving_rule],
    )
    if capacity.resume_spread_ms or capacity.scale_up_spread_ms:
        message.resume_latency_max.FromMilliseconds(capacity.resume_range_ms[1])
        message.scale_up_latency_max.FromMilliseconds(capacity.scale_up_range_ms[1])
    if capacity.policy_delay_ms:
        message.policy_delay.FromMilliseconds(capacity.policy_delay_ms)
    if capacity.is_random:
        message.seed = capacity.seed
    if isinstance(cluster := capacity, Cluster):
        if not cluster.node_types:
            message.nodes.pods_per_node = cluster.pods_per_node
        elif len(cluster.types) == 1 and cluster.mix.has_one_size:
            message.nodes.pods_per_node = cluster.types[0].count_of(cluster.mix.commonest)
        message.nodes.types.extend(node_type_messages(cluster.node_types))
        message.nodes.limit.update(quantities(cluster.limit))
        message.buffer_pod.update(quantities(cluster.buffer_size))
        message.nodes.scale_down_delay.FromMilliseconds(cluster.scale_down_delay_ms)
        message.autoscaler = _number_of(cluster.system, SYSTEMS)
        message.placement = _number_of(cluster.placement, PLACEMENTS)
        message.buffer_kind = _number_of(cluster.buffer_kind, BUFFER_KINDS)
        message.frequent_loops = cluster.has_frequent_loops
        message.booting_standby_first = cluster.claims_booting_first
        if cluster.can_evict is not None:
            message.evictable = cluster.can_evict
        if cluster.evicted_start_over:
            message.evicted_start_over = True
        if cluster.system is System.KARPENTER:
            message.consolidation = _number_of(cluster.consolidation, CONSOLIDATIONS)
        if cluster.pull_ms or cluster.is_pre_pulled:
            message.pull_time.FromMilliseconds(cluster.pull_ms)
            message.pre_pulled = cluster.is_pre_pulled
    return message


def _number_of(value: enum.Enum, values: Mapping[int, enum.Enum]) -> Any:
    return next(number for number, each in values.items() if each is value)


def check_standby(count: int | str | None, path: str, capacity: Capacity) -> None:
    if count and isinstance(capacity, Cluster) and not capacity.has_standby_tier:
        why = f"{capacity.system.value} has no standby buffer; only gke has one"
        if capacity.system is System.GKE:
            why = "the pods need GPUs, which GKE's standby nodes cannot have"
        raise bad_value(path, count, f"0, since {why}")
