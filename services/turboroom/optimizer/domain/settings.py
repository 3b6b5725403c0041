"""The figures that the cluster model rests on: each is given, measured or assumed."""

import enum
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from turboroom.kube.history import HALF_A_LOOP_SECONDS
from turboroom.notices import Notice, catalogue, listed
from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.cluster import (
    PLACEMENT,
    PODS_PER_NODE,
    SCALE_DOWN_DELAY,
    SYSTEM_DEFAULTS,
    Cluster,
    Placement,
    System,
)
from turboroom.runtime.durations import format_ms, format_range

# Times that differ by less than both of these are alike.
_ALIKE_SHARE, _ALIKE_MS = 0.25, 15_000

START = "cluster.active_latency"
SCALE_UP = "cluster.scale_up_latency"
AUTOSCALER = "cluster.autoscaler"
EVICTABLE, LOOPS = "cluster.evictable", "cluster.frequent_loops"
# What a person can change at any time. Every other setting describes the machines.
CHOICES = {
    PLACEMENT: "placement",
    SCALE_DOWN_DELAY: "scale_down_delay_ms",
    EVICTABLE: "can_evict",
    LOOPS: "has_frequent_loops",
}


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
    system: tuple[System, int] | None = None

    @property
    def first_start_extra_ms(self) -> int:
        if not self.warm_start or not self.new_node_start:
            return 0
        extra_ms = self.new_node_start.median_ms - self.warm_start.median_ms
        return extra_ms if extra_ms > 1000 else 0  # Object times are whole seconds.


class Setting(NamedTuple):
    field: str
    title: str
    value: str
    origin: Origin
    sample_count: int = 0


class Difference(NamedTuple):
    field: str
    one: str  # Such as "8 pods a node", as is the next.
    other: str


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
        return Setting(*named, Origin.GIVEN if figure.field in given else Origin.ASSUMED)

    settings = tuple(map(setting, _FIGURES))
    if START in counts and (extra_ms := found.first_start_extra_ms):
        assert found.new_node_start
        title, count = "Added for a start on a new node", found.new_node_start.sample_count
        settings += (Setting(START, title, format_ms(extra_ms), Origin.MEASURED, count),)
        cluster = cluster.with_scale_up(*(ms + extra_ms for ms in cluster.scale_up_range_ms))
        cluster = replace(cluster, first_start_extra_ms=extra_ms)
    return cluster, settings


def as_measured(cluster: Cluster, given: Collection[str], found: Measurements) -> Cluster:
    """With every measurement, also in place of what was given."""
    return settle(cluster, [START] if is_for_waits_alone(cluster, given) else [], found)[0]


def as_recorded(
    cluster: Cluster, given: Collection[str], found: Measurements
) -> tuple[Cluster, ...]:
    """What a history may have run under: first without the choices that were given, then with.

    So a choice that the history does not show counts for today only if the history needs it.
    """
    usual = SYSTEM_DEFAULTS[found.system[0] if found.system else cluster.system]
    is_other = usual.system is not cluster.system
    unchosen = {name: getattr(usual, name) for f, name in CHOICES.items() if is_other or f in given}
    first = replace(cluster, system=usual.system, **unchosen)
    # GKE sets the Cluster Autoscaler's taints too, and some sources show no labels.
    may_be_so = (usual.system, cluster.system) == (System.CLUSTER_AUTOSCALER, System.GKE)
    both = first, first if is_other and not may_be_so else cluster
    return tuple(dict.fromkeys(as_measured(each, given, found) for each in both))


def under_karpenter(cluster: Cluster, given: Collection[str], found: Measurements) -> Cluster:
    """With Karpenter's defaults for the choices that are neither given nor measured."""
    usual = SYSTEM_DEFAULTS[System.KARPENTER]
    unchosen = {name: getattr(usual, name) for f, name in CHOICES.items() if f not in given}
    return settle(replace(cluster, system=usual.system, **unchosen), given, found)[0]


def is_for_waits_alone(cluster: Cluster, given: Collection[str]) -> bool:
    return START in given and not cluster.active_latency_ms


def differences(one: Capacity, other: Capacity, *, however_small: bool = False) -> list[Difference]:
    """A pool has no measured settings, and so none."""
    if not (isinstance(one, Cluster) and isinstance(other, Cluster)):
        return []
    one, other = one.until_placed(), other.until_placed()
    return [
        Difference(each.field, each.in_words(one), each.in_words(other))
        for each in _FIGURES + (_SWITCHES if one.system is other.system else ())
        if each.show(one) != each.show(other) and (however_small or each.matters(one, other))
    ]


def assumed_notices(cluster: Cluster, settings: Sequence[Setting]) -> Iterator[Notice]:
    """The start and the placement seldom decide a plan."""
    fields = {each.field for each in settings if each.origin is Origin.ASSUMED} - {START, PLACEMENT}
    if figures := [each for each in _FIGURES if each.field in fields]:
        words = listed([each.in_words(cluster) for each in figures])
        yield catalogue.ASSUMED_SETTINGS([each.field for each in figures], settings=words)


_Result = tuple[Cluster, int] | None  # With the number of samples.


def _start(cluster: Cluster, found: Measurements) -> _Result:
    time = found.warm_start or found.new_node_start
    return time and (replace(cluster, active_latency_ms=time.high_ms), time.sample_count)


def _system(cluster: Cluster, found: Measurements) -> _Result:
    """The defaults depend on it, so it has been chosen already."""
    seen = found.system
    return (cluster, seen[1]) if seen and seen[0] is cluster.system else None


def _scale_up(cluster: Cluster, found: Measurements) -> _Result:
    if not (time := found.scale_up):
        return None
    # The measurement leaves out the wait for the autoscaler's loop, which these do not have.
    orders_at_once = cluster.has_frequent_loops or cluster.system is System.KARPENTER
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
    return count and (replace(cluster, pods_per_node=count[0]), count[1])


def _placement(cluster: Cluster, found: Measurements) -> _Result:
    choice = found.placement
    return choice and (replace(cluster, placement=choice[0]), choice[1])


def _scale_down_delay(cluster: Cluster, found: Measurements) -> _Result:
    time = found.scale_down_delay
    if not time or (time.is_upper_bound and time.low_ms >= cluster.scale_down_delay_ms):
        return None
    return replace(cluster, scale_down_delay_ms=time.low_ms), time.sample_count


def _times_differ(one_ms: float, other_ms: float) -> bool:
    return abs(one_ms - other_ms) > max(_ALIKE_SHARE * max(one_ms, other_ms), _ALIKE_MS)


class _Figure(NamedTuple):
    field: str
    title: str
    phrase: str
    show: Callable[[Cluster], str]
    measure: Callable[[Cluster, Measurements], _Result] = lambda cluster, found: None
    matters: Callable[[Cluster, Cluster], bool] = lambda a, b: True

    def in_words(self, cluster: Cluster) -> str:
        return self.phrase.format(self.show(cluster))


_FIGURES = (
    _Figure(AUTOSCALER, "Autoscaler", "{}", lambda cluster: cluster.system.title, _system),
    _Figure(
        SCALE_UP,
        "Scale-up",
        "scale-ups of {}",
        lambda cluster: format_range(cluster.scale_up_range_ms),
        _scale_up,
        lambda a, b: _times_differ(sum(a.scale_up_range_ms) / 2, sum(b.scale_up_range_ms) / 2),
    ),
    _Figure(
        START,
        "Start",
        "starts of {}",
        lambda cluster: format_ms(cluster.active_latency_ms),
        _start,
        # A longer one is merely careful.
        lambda a, b: 1.25 * a.active_latency_ms < b.active_latency_ms - 1000,
    ),
    _Figure(
        PODS_PER_NODE,
        "Pods a node",
        "{} pods a node",
        lambda cluster: f"{cluster.pods_per_node:,}",
        _pods_per_node,
        lambda a, b: not 0.85 < a.pods_per_node / b.pods_per_node < 1.15,
    ),
    _Figure(
        PLACEMENT, "Placement", "{} placement", lambda cluster: cluster.placement.value, _placement
    ),
    _Figure(
        SCALE_DOWN_DELAY,
        "Scale-down delay",
        "a scale-down delay of {}",
        lambda cluster: format_ms(cluster.scale_down_delay_ms),
        _scale_down_delay,
        lambda a, b: _times_differ(a.scale_down_delay_ms, b.scale_down_delay_ms),
    ),
)
# No history shows these.
_SWITCHES = (
    _Figure(
        EVICTABLE, "", "{} pods", lambda each: "evictable" if each.can_evict else "unevictable"
    ),
    _Figure(LOOPS, "", "{} loops", lambda each: "frequent" if each.has_frequent_loops else "timed"),
)
