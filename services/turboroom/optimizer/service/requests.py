"""Checks the optimizer's requests and turns them into the model's types."""

from collections.abc import Sequence

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.scenario import MAX_BUFFER_PODS, Buffers, Cluster, Scenario, Target
from turboroom.runtime.durations import MAX_MS
from turboroom.runtime.errors import bad_field, bad_value, over_limit
from turboroom.runtime.fields import duration_ms, in_range
from turboroom.traffic.messages import read_traffic

MAX_TARGETS = 16
DEFAULT_TIMELINE_POINTS = 300
MAX_TIMELINE_POINTS = 2000
MAX_PRICE = 10**9


def read_scenario(
    traffic: pb.Traffic, cluster: Cluster, interrupt: Interrupt, targets: tuple[Target, ...] = ()
) -> Scenario:
    arrivals, window_ms = read_traffic(traffic, interrupt)
    window_ms = window_ms or int(arrivals.times_ms[-1]) + cluster.scale_up_latency_ms
    if window_ms > MAX_MS:
        problem = "the last arrival plus the scale-up latency passes 10 years; set a shorter one"
        raise over_limit("traffic.window", problem)
    return Scenario(arrivals, window_ms, cluster, targets)


def read_buffers(message: pb.Buffers, path: str = "buffers") -> Buffers:
    return Buffers(
        in_range(message.active, f"{path}.active", 0, MAX_BUFFER_PODS),
        in_range(message.standby, f"{path}.standby", 0, MAX_BUFFER_PODS),
    )


def read_bounds(request: pb.OptimizeRequest) -> Buffers:
    active = request.max_active if request.HasField("max_active") else MAX_BUFFER_PODS
    standby = request.max_standby if request.HasField("max_standby") else MAX_BUFFER_PODS
    return Buffers(
        in_range(active, "max_active", 0, MAX_BUFFER_PODS),
        in_range(standby, "max_standby", 0, MAX_BUFFER_PODS),
    )


def read_price(request: pb.OptimizeRequest) -> float:
    return in_range(request.price_per_pod_hour, "price_per_pod_hour", 0, MAX_PRICE)


def read_timeline_points(request: pb.SimulateRequest) -> int:
    points = request.max_timeline_points or DEFAULT_TIMELINE_POINTS
    return in_range(points, "max_timeline_points", 1, MAX_TIMELINE_POINTS)


def read_timeline_part(request: pb.SimulateRequest) -> tuple[int, int]:
    return duration_ms(request, "timeline_start", "", 0), duration_ms(
        request, "timeline_end", "", MAX_MS
    )


def read_targets(messages: Sequence[pb.Target]) -> tuple[Target, ...]:
    if not 1 <= len(messages) <= MAX_TARGETS:
        raise bad_field("targets", f"give 1 to {MAX_TARGETS}, not {len(messages):,}")
    targets = []
    for index, message in enumerate(messages):
        path = f"targets[{index}]"
        if not 0 < message.percentile <= 100:
            raise bad_value(f"{path}.percentile", message.percentile, "above 0, and at most 100")
        targets.append(Target(message.percentile, duration_ms(message, "max_latency", path)))
    return tuple(targets)


def read_holdout_share(request: pb.OptimizeRequest) -> float:
    if not 0 <= request.holdout_share < 1:
        raise bad_value("holdout_share", request.holdout_share, "from 0, and below 1")
    if request.holdout_share and request.HasField("replicates"):
        raise bad_field("holdout_share", "give either this or replicates, not both")
    return request.holdout_share
