"""Between the Cluster message and the model's."""

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.domain.cluster import GKE_PRESET, Cluster, Dispatch, Nodes
from turboroom.optimizer.domain.defaults import MAX_PODS_PER_NODE
from turboroom.runtime.durations import format_ms
from turboroom.runtime.errors import bad_field, bad_value
from turboroom.runtime.fields import duration_ms, in_range, known_enum, to_duration

DISPATCH = {Dispatch.TIERED: pb.DISPATCH_TIERED, Dispatch.FIRST_READY: pb.DISPATCH_FIRST_READY}

_PRESETS: dict[int, Cluster] = {pb.PRESET_UNSPECIFIED: Cluster(), pb.PRESET_GKE: GKE_PRESET}


def read_cluster(message: pb.Cluster, pct_pods_per_node: int | None = None) -> Cluster:
    preset = _PRESETS[known_enum(message, "preset", "cluster")]

    def read(name: str, default: int, positive: bool = True) -> int:
        return duration_ms(message, name, "cluster", default, positive=positive)

    def read_range(name: str, default: tuple[int, int]) -> tuple[int, int]:
        least = read(name, default[0])
        is_given = message.HasField(name)  # type: ignore[arg-type]
        most = read(f"{name}_max", least if is_given else default[1])
        _check_order(name, least, f"{name}_max", most)
        return least, most

    active_ms = read("active_latency", preset.active_latency_ms, positive=False)
    resume = read_range("resume_latency", preset.resume_range_ms)
    scale_up = read_range("scale_up_latency", preset.scale_up_range_ms)
    _check_order("active_latency", active_ms, "resume_latency", resume[0])
    _check_order("resume_latency", resume[0], "scale_up_latency", scale_up[0])
    _check_order("resume_latency_max", resume[1], "scale_up_latency_max", scale_up[1])

    nodes = _read_nodes(message, preset.nodes, pct_pods_per_node)
    dispatch = known_enum(message, "dispatch", "cluster")
    if nodes and dispatch == pb.DISPATCH_TIERED:
        problem = "nodes, ranges of latency and PCT cores need first-ready, not tiered"
        raise bad_field("cluster.dispatch", problem)
    cost = message.standby_cost if message.HasField("standby_cost") else preset.standby_cost
    return Cluster(
        active_latency_ms=active_ms,
        resume_latency_ms=resume[0],
        scale_up_latency_ms=scale_up[0],
        idle_timeout_ms=read("idle_timeout", preset.idle_timeout_ms),
        standby_cost=in_range(cost, "cluster.standby_cost", 0, 1),
        dispatch=Dispatch.FIRST_READY
        if nodes or dispatch == pb.DISPATCH_FIRST_READY
        else Dispatch.TIERED,
        nodes=nodes,
        resume_spread_ms=resume[1] - resume[0],
        scale_up_spread_ms=scale_up[1] - scale_up[0],
        seed=message.seed,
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
        message.seed = cluster.seed
    return message
