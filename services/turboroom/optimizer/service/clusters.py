"""Between the Cluster message and the model's."""

import enum
from collections.abc import Mapping, Sequence
from typing import Any

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.domain.cluster import (
    GKE_PRESET,
    SYSTEM_DEFAULTS,
    Autoscaler,
    BufferKind,
    Cluster,
    Dispatch,
    Nodes,
    Placement,
    System,
)
from turboroom.optimizer.domain.defaults import MAX_PODS_PER_NODE
from turboroom.runtime.durations import format_ms
from turboroom.runtime.errors import bad_field, bad_value
from turboroom.runtime.fields import duration_ms, in_range, known_enum, to_duration

DISPATCH = {Dispatch.TIERED: pb.DISPATCH_TIERED, Dispatch.FIRST_READY: pb.DISPATCH_FIRST_READY}

_PRESETS: dict[int, Cluster] = {pb.PRESET_UNSPECIFIED: Cluster(), pb.PRESET_GKE: GKE_PRESET}


_SYSTEMS: dict[int, System] = {
    pb.AUTOSCALER_CLUSTER_AUTOSCALER: System.CLUSTER_AUTOSCALER,
    pb.AUTOSCALER_GKE: System.GKE,
    pb.AUTOSCALER_KARPENTER: System.KARPENTER,
}
PLACEMENTS: dict[int, Placement] = {
    pb.PLACEMENT_SPREAD: Placement.SPREAD,
    pb.PLACEMENT_PACK: Placement.PACK,
}
_BUFFER_KINDS: dict[int, BufferKind] = {
    pb.BUFFER_KIND_BALLOON: BufferKind.BALLOON,
    pb.BUFFER_KIND_CAPACITY_BUFFER: BufferKind.CAPACITY_BUFFER,
}
# The systems that each setting is for.
_SYSTEMS_OF_FIELD = {
    "placement": {*System},
    "buffer_kind": {*System},
    "evictable": {*System},
    "frequent_loops": {System.CLUSTER_AUTOSCALER, System.GKE},
    "booting_standby_first": {System.GKE},
}


def read_cluster(message: pb.Cluster, pct_pods_per_node: int | None = None) -> Cluster:
    preset = _PRESETS[known_enum(message, "preset", "cluster")]
    if system := _SYSTEMS.get(known_enum(message, "autoscaler", "cluster")):
        preset = SYSTEM_DEFAULTS[system]
    active_ms, resume, scale_up = _read_latencies(message, preset)
    nodes = _read_nodes(message, preset.nodes, pct_pods_per_node)
    dispatch = known_enum(message, "dispatch", "cluster")
    if nodes and dispatch == pb.DISPATCH_TIERED:
        problem = "nodes, autoscalers, ranges of latency and PCT cores need first-ready, not tiered"
        raise bad_field("cluster.dispatch", problem)
    cost = message.standby_cost if message.HasField("standby_cost") else preset.standby_cost
    return Cluster(
        active_latency_ms=active_ms,
        resume_latency_ms=resume[0],
        scale_up_latency_ms=scale_up[0],
        idle_timeout_ms=duration_ms(
            message, "idle_timeout", "cluster", preset.idle_timeout_ms, positive=True
        ),
        standby_cost=in_range(cost, "cluster.standby_cost", 0, 1),
        dispatch=Dispatch.FIRST_READY
        if nodes or dispatch == pb.DISPATCH_FIRST_READY
        else Dispatch.TIERED,
        nodes=nodes,
        resume_spread_ms=resume[1] - resume[0],
        scale_up_spread_ms=scale_up[1] - scale_up[0],
        seed=message.seed,
        autoscaler=_read_autoscaler(message, preset.autoscaler),
        policy_delay_ms=duration_ms(message, "policy_delay", "cluster", 0),
    )


def _read_latencies(
    message: pb.Cluster, preset: Cluster
) -> tuple[int, tuple[int, int], tuple[int, int]]:
    """The active latency, and the ranges of a resume and a scale-up. Defaults give way."""

    def given(name: Any) -> int | None:
        if not message.HasField(name):
            return None
        return duration_ms(message, name, "cluster", positive=name != "active_latency")

    def read_range(name: str, default: Sequence[int]) -> tuple[int, int]:
        most = given(f"{name}_max") or given(name) or default[1]
        # As released, the older models refuse a slowest scale-up that is below the default.
        gives_way = preset.autoscaler or name == "resume_latency"
        least = given(name) or (min(default[0], most) if gives_way else default[0])
        _check_order(name, least, f"{name}_max", most)
        return least, most

    active_ms, usual = given("active_latency"), preset.scale_up_range_ms
    # In the autoscaler model, a start comes after a resume or a scale-up. Elsewhere it is a part.
    part_ms = 0 if preset.autoscaler else active_ms or 0
    if part_ms > usual[0]:
        usual = usual[0] + part_ms, usual[1] + part_ms
    scale_up = read_range("scale_up_latency", usual)
    pairs = zip(preset.resume_range_ms, scale_up, strict=True)
    resume = read_range("resume_latency", [min(max(ms, part_ms), most) for ms, most in pairs])
    if active_ms is None:
        active_ms = min(preset.active_latency_ms, resume[0])
    _check_order("active_latency", part_ms, "scale_up_latency", scale_up[0])
    _check_order("active_latency", part_ms, "resume_latency", resume[0])
    if preset.has_standby_tier:
        _check_order("resume_latency", resume[0], "scale_up_latency", scale_up[0])
        _check_order("resume_latency_max", resume[1], "scale_up_latency_max", scale_up[1])
    return active_ms, resume, scale_up


def _read_autoscaler(message: pb.Cluster, preset: Autoscaler | None) -> Autoscaler | None:
    for name, systems in _SYSTEMS_OF_FIELD.items():
        if getattr(message, name) and not (preset and preset.system in systems):
            *others, last = (system.value for system in System if system in systems)
            names = f"{', '.join(others)} or {last}" if others else last
            raise bad_field(f"cluster.{name}", f"it needs cluster.autoscaler to be {names}")
    if not preset:
        return None
    placement = known_enum(message, "placement", "cluster")
    buffer_kind = known_enum(message, "buffer_kind", "cluster")
    return Autoscaler(
        preset.system,
        PLACEMENTS.get(placement, preset.placement),
        _BUFFER_KINDS.get(buffer_kind, preset.buffer_kind),
        can_evict=message.evictable,
        has_frequent_loops=message.frequent_loops
        if message.HasField("frequent_loops")
        else preset.has_frequent_loops,
        claims_booting_first=message.booting_standby_first,
    )


def _read_nodes(message: pb.Cluster, preset: Nodes | None, by_pct: int | None) -> Nodes | None:
    given, path = message.nodes, "cluster.nodes"
    if not (message.HasField("nodes") or preset or by_pct):
        has_range = message.HasField("resume_latency_max") or message.HasField(
            "scale_up_latency_max"
        )
        return Nodes() if has_range else None
    slots = given.pods_per_node or by_pct or (preset.pods_per_node if preset else 0)
    if not slots:
        raise bad_field(f"{path}.pods_per_node", "the node model needs it (--pods-per-node)")
    in_range(slots, f"{path}.pods_per_node", 1, MAX_PODS_PER_NODE)
    delay_ms = preset.scale_down_delay_ms if preset else None
    if given.HasField("scale_down_delay"):
        delay_ms = duration_ms(given, "scale_down_delay", path)
    return Nodes(min(slots, by_pct or slots), delay_ms)


def _check_order(name: str, ms: int, next_name: str, next_ms: int) -> None:
    if ms > next_ms:
        accepted = f"at most cluster.{next_name}, {format_ms(next_ms)}"
        raise bad_value(f"cluster.{name}", format_ms(ms), accepted)


def cluster_message(cluster: Cluster) -> pb.Cluster:
    message = pb.Cluster(
        active_latency=to_duration(cluster.active_latency_ms),
        resume_latency=to_duration(cluster.resume_latency_ms),
        scale_up_latency=to_duration(cluster.scale_up_latency_ms),
        idle_timeout=to_duration(cluster.idle_timeout_ms),
        standby_cost=cluster.standby_cost,
        dispatch=DISPATCH[cluster.dispatch],
    )
    if cluster.nodes:
        message.nodes.pods_per_node = cluster.nodes.pods_per_node
        if cluster.nodes.scale_down_delay_ms is not None:
            message.nodes.scale_down_delay.FromMilliseconds(cluster.nodes.scale_down_delay_ms)
    if cluster.resume_spread_ms or cluster.scale_up_spread_ms:
        message.resume_latency_max.FromMilliseconds(cluster.resume_range_ms[1])
        message.scale_up_latency_max.FromMilliseconds(cluster.scale_up_range_ms[1])
    if cluster.policy_delay_ms:
        message.policy_delay.FromMilliseconds(cluster.policy_delay_ms)
    if cluster.is_random:
        message.seed = cluster.seed
    if rules := cluster.autoscaler:
        message.autoscaler = system_number(rules.system)
        message.placement = placement_number(rules.placement)
        message.buffer_kind = _number_of(rules.buffer_kind, _BUFFER_KINDS)
        message.evictable, message.frequent_loops = rules.can_evict, rules.has_frequent_loops
        message.booting_standby_first = rules.claims_booting_first
    return message


def system_number(system: System) -> Any:
    return _number_of(system, _SYSTEMS)


def placement_number(placement: Placement) -> Any:
    return _number_of(placement, PLACEMENTS)


def _number_of(value: enum.Enum, values: Mapping[int, enum.Enum]) -> Any:
    return next(number for number, each in values.items() if each is value)


def check_standby(count: int | str | None, path: str, cluster: Cluster) -> None:
    if count and cluster.autoscaler and not cluster.has_standby_tier:
        system = cluster.autoscaler.system.value
        raise bad_value(path, count, f"0, since {system} has no standby buffer; only gke has one")
