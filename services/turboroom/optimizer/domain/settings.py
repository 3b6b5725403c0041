"""The figures that the autoscaler model rests on: each is given, measured or assumed."""

import enum
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from turboroom.kube.history import HALF_A_LOOP_SECONDS
from turboroom.optimizer.domain.cluster import Cluster, Nodes, Placement, System
from turboroom.runtime.durations import format_ms, format_range

# Times that differ by less than both of these are alike.
_ALIKE_SHARE, _ALIKE_MS = 0.25, 15_000

START = "cluster.active_latency"
SCALE_UP = "cluster.scale_up_latency"
PODS_PER_NODE = "cluster.nodes.pods_per_node"
PLACEMENT = "cluster.placement"
SCALE_DOWN_DELAY = "cluster.nodes.scale_down_delay"


class Origin(enum.Enum):
    GIVEN = "given"
    MEASURED = "measured"
    ASSUMED = "assumed"


class MeasuredTime(NamedTuple):
    low_ms: int
    median_ms: int
    high_ms: int
    sample_count: int
    is_upper_bound: bool


@dataclass(frozen=True)
class Measurements:
    scale_up: MeasuredTime | None = None
    warm_start: MeasuredTime | None = None
    new_node_start: MeasuredTime | None = None
    scale_down_delay: MeasuredTime | None = None
    pods_per_node: tuple[int, int] | None = None  # With its number of samples, as is the next.
    placement: tuple[Placement, int] | None = None


class Measured(NamedTuple):
    """A cluster in which one figure is as measured."""

    cluster: Cluster
    value: str
    sample_count: int


class Setting(NamedTuple):
    field: str
    title: str
    value: str
    origin: Origin
    sample_count: int = 0
    contradiction: Measured | None = None  # Of a given figure.


def settle(
    cluster: Cluster, given: Collection[str], found: Measurements
) -> tuple[Cluster, tuple[Setting, ...]]:
    """Puts measurements in place of the defaults. `given` are the fields that the request set."""
    counts = {}
    for figure in _FIGURES:
        if figure.field not in given and (measured := figure.measure(cluster, found)):
            cluster, counts[figure.field] = measured

    def setting(figure: _Figure) -> Setting:
        named = figure.field, figure.title, figure.show(cluster)
        if figure.field in counts:
            return Setting(*named, Origin.MEASURED, counts[figure.field])
        if figure.field not in given:
            return Setting(*named, Origin.ASSUMED)
        other, count = figure.measure(cluster, found) or (cluster, 0)
        contradiction = Measured(other, figure.show(other), count)
        return Setting(
            *named, Origin.GIVEN, 0, contradiction if figure.differs(cluster, other) else None
        )

    settings = tuple(map(setting, _FIGURES))
    if START in counts and (extra_ms := _first_start_extra_ms(found)):
        assert found.new_node_start
        title, count = "Added for a start on a new node", found.new_node_start.sample_count
        settings += (Setting(START, title, format_ms(extra_ms), Origin.MEASURED, count),)
        cluster = cluster.with_scale_up(*(ms + extra_ms for ms in cluster.scale_up_range_ms))
        cluster = replace(cluster, first_start_extra_ms=extra_ms)
    return cluster, settings


def _first_start_extra_ms(found: Measurements) -> int:
    if not found.warm_start or not found.new_node_start:
        return 0
    extra_ms = found.new_node_start.median_ms - found.warm_start.median_ms
    return extra_ms if extra_ms > 1000 else 0  # Object times are whole seconds.


_Result = tuple[Cluster, int] | None  # With the number of samples.


def _start(cluster: Cluster, found: Measurements) -> _Result:
    time = found.warm_start or found.new_node_start
    return time and (replace(cluster, active_latency_ms=time.high_ms), time.sample_count)


def _scale_up(cluster: Cluster, found: Measurements) -> _Result:
    rules, time = cluster.autoscaler, found.scale_up
    if not rules or not time:
        return None
    # The measurement leaves out the wait for the autoscaler's loop, which these do not have.
    orders_at_once = rules.has_frequent_loops or rules.system is System.KARPENTER
    unused_ms = 1000 * HALF_A_LOOP_SECONDS if orders_at_once else 0
    # A scale-up is never quicker than a resume.
    floors = cluster.resume_range_ms if cluster.has_standby_tier else (1, 1)
    least_ms, most_ms = (
        max(time.low_ms + unused_ms, floors[0]),
        max(time.high_ms + unused_ms, floors[1]),
    )
    return cluster.with_scale_up(least_ms, most_ms), time.sample_count


def _pods_per_node(cluster: Cluster, found: Measurements) -> _Result:
    count = found.pods_per_node
    return count and (cluster.with_nodes(pods_per_node=count[0]), count[1])


def _placement(cluster: Cluster, found: Measurements) -> _Result:
    choice = found.placement
    return choice and (cluster.with_rules(placement=choice[0]), choice[1])


def _scale_down_delay(cluster: Cluster, found: Measurements) -> _Result:
    time = found.scale_down_delay
    if not time or (time.is_upper_bound and time.low_ms >= _delay_ms(cluster)):
        return None
    return cluster.with_nodes(scale_down_delay_ms=time.low_ms), time.sample_count


def _nodes(cluster: Cluster) -> Nodes:
    assert cluster.nodes
    return cluster.nodes


def _delay_ms(cluster: Cluster) -> int:
    return _nodes(cluster).scale_down_delay_ms or 0


def _times_differ(one_ms: float, other_ms: float) -> bool:
    return abs(one_ms - other_ms) > max(_ALIKE_SHARE * max(one_ms, other_ms), _ALIKE_MS)


class _Figure(NamedTuple):
    field: str
    title: str
    show: Callable[[Cluster], str]
    measure: Callable[[Cluster, Measurements], _Result]
    differs: Callable[[Cluster, Cluster], bool] = Cluster.__ne__


_FIGURES = (
    _Figure(
        SCALE_UP,
        "Scale-up",
        lambda cluster: format_range(cluster.scale_up_range_ms),
        _scale_up,
        lambda a, b: _times_differ(sum(a.scale_up_range_ms) / 2, sum(b.scale_up_range_ms) / 2),
    ),
    _Figure(
        START,
        "Start",
        lambda cluster: format_ms(cluster.active_latency_ms),
        _start,
        # 0 is how targets are set on the wait alone, and a longer one is merely careful.
        lambda a, b: 0 < 1.25 * a.active_latency_ms < b.active_latency_ms - 1000,
    ),
    _Figure(
        PODS_PER_NODE,
        "Pods a node",
        lambda cluster: f"{_nodes(cluster).pods_per_node:,}",
        _pods_per_node,
        lambda a, b: not 0.85 < _nodes(a).pods_per_node / _nodes(b).pods_per_node < 1.15,
    ),
    _Figure(
        PLACEMENT,
        "Placement",
        lambda cluster: cluster.autoscaler.placement.value if cluster.autoscaler else "",
        _placement,
    ),
    _Figure(
        SCALE_DOWN_DELAY,
        "Scale-down delay",
        lambda cluster: format_ms(_delay_ms(cluster)),
        _scale_down_delay,
        lambda a, b: _times_differ(_delay_ms(a), _delay_ms(b)),
    ),
)
