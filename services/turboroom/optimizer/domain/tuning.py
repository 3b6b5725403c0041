"""The settings of a cluster that a plan may change, and the changes that it makes."""

import enum
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from turboroom.kube.sizes import FrozenSize
from turboroom.notices import listed
from turboroom.optimizer.domain.capacity import Variation
from turboroom.optimizer.domain.cluster import (
    CONSOLIDATION,
    NODE_TYPES,
    PLACEMENT,
    SCALE_DOWN_DELAY,
    Cluster,
)
from turboroom.optimizer.domain.nodes import NodeType
from turboroom.optimizer.domain.results import Outcome
from turboroom.optimizer.domain.settings import PRE_PULLED
from turboroom.runtime.durations import MAX_MS, MINUTE_MS, format_ms

LEAST_SAVING = 0.02  # Of the cost. Each change is work and risk for a person.
_SLOWER_PULL, _LESS_ROOM = 1.5, 0.9
_NEAR_RATIO = 2  # Of delays, unless they are within a minute.


class Knob(enum.Enum):
    """What a person asks to have searched."""

    DELAY = "delay"
    TYPES = "types"
    PLACEMENT = "placement"
    PULL = "pull"


class Lever(NamedTuple):
    """One setting."""

    field: str
    knob: Knob
    attribute: str  # Of Cluster.
    title: str
    phrase: str
    write: Callable[[Any], str]  # As in a scenario file.

    def value_in(self, cluster: Cluster) -> Any:
        return getattr(cluster, self.attribute)

    def set(self, cluster: Cluster, value: object) -> Cluster:
        values: dict[str, Any] = {self.attribute: value}
        return replace(cluster, **values)

    def text_in(self, cluster: Cluster) -> str:
        return self.write(self.value_in(cluster))

    def shown_in(self, cluster: Cluster, most: int | None = 3) -> str:
        """For people."""
        if self is TYPES:
            return listed([each.name for each in cluster.types], most)
        if self is DELAY and cluster.scale_down_delay_ms >= MAX_MS:
            return "forever"
        text = self.text_in(cluster)
        return {"true": "yes", "false": "no"}.get(text, text)

    def in_words(self, cluster: Cluster) -> str:
        if self is PULLING and not cluster.is_pre_pulled:
            return "no pre-pulling"
        return self.phrase.format(self.shown_in(cluster))


DELAY = Lever(
    SCALE_DOWN_DELAY,
    Knob.DELAY,
    "scale_down_delay_ms",
    "Scale-down delay",
    "a scale-down delay of {}",
    format_ms,
)
POLICY = Lever(
    CONSOLIDATION,
    Knob.DELAY,
    "consolidation",
    "Consolidation",
    "consolidation {}",
    lambda rule: rule.value,
)
TYPES = Lever(
    NODE_TYPES,
    Knob.TYPES,
    "node_types",
    "Node types",
    "nodes of {}",
    lambda types: ",".join(each.name for each in types),
)
PACKING = Lever(
    PLACEMENT, Knob.PLACEMENT, "placement", "Placement", "{} placement", lambda rule: rule.value
)
PULLING = Lever(
    PRE_PULLED,
    Knob.PULL,
    "is_pre_pulled",
    "Pre-pulled images",
    "pre-pulled images",
    lambda is_so: str(is_so).lower(),
)
LEVERS = {each.field: each for each in (DELAY, POLICY, TYPES, PACKING, PULLING)}


def levers_between(one: Cluster, other: Cluster) -> list[Lever]:
    return [each for each in LEVERS.values() if each.value_in(one) != each.value_in(other)]


def far_apart(today: Cluster, other: Cluster) -> list[Lever]:
    """A history has run any of its types, and under a delay much like its own."""
    shorter_ms, longer_ms = sorted((today.scale_down_delay_ms, other.scale_down_delay_ms))
    is_near = {
        DELAY: longer_ms <= max(_NEAR_RATIO * shorter_ms, shorter_ms + MINUTE_MS),
        TYPES: {*other.types} <= {*today.types},
    }
    return [each for each in levers_between(today, other) if not is_near.get(each)]


def with_settings_of(source: Cluster, levers: Iterable[Lever], cluster: Cluster) -> Cluster:
    for lever in levers:
        cluster = lever.set(cluster, lever.value_in(source))
    return cluster


def stresses_of_changes(untuned: Cluster, tuned: Cluster) -> Iterator[Variation]:
    """What no history vouches for. Any cluster gets those of the delay and the placement."""
    levers = levers_between(untuned, tuned)
    without = with_settings_of(untuned, levers, tuned)
    if levers and any(each.count_of(without.placed_buffer_size) for each in without.types):
        yield Variation("untuned", "none of the changes", without)
    if PULLING in levers and tuned.pull_ms:
        slower = replace(tuned, pull_ms=round(_SLOWER_PULL * tuned.pull_ms))
        yield Variation("slower_pull", f"pulls {_SLOWER_PULL - 1:.0%} slower", slower)
    if not {*tuned.types} <= {*untuned.types}:
        types = tuple(each if each in untuned.types else _smaller(each) for each in tuned.types)
        sizes = *tuned.mix.sizes, tuned.placed_buffer_size
        if all(any(each.count_of(size) for each in types) for size in sizes):
            title = f"{1 - _LESS_ROOM:.0%} less room on the new types"
            yield Variation("less_room", title, replace(tuned, node_types=types))


def _smaller(type: NodeType) -> NodeType:
    less = {name: _LESS_ROOM * type.room[name] for name in ("cpu", "memory") if name in type.room}
    return type._replace(room=FrozenSize(type.room | less), allocatable=FrozenSize(type.paid_for))


class Limits(NamedTuple):
    """On harm, over all of the traffic. None: there is none."""

    evictions: float | None = None
    node_starts: float | None = None

    def excess(self, outcome: Outcome) -> float:
        """0 within them. Counts are whole, as a report shows them."""
        counts = outcome.eviction_count, outcome.node_start_count
        return sum(
            max(round(count) - round(most), 0) / (most + 1)
            for count, most in zip(counts, self, strict=True)
            if most is not None
        )

    def scaled(self, factor: float, plus: float = 0) -> "Limits":
        return Limits(*(None if most is None else most * factor + plus for most in self))


@dataclass(frozen=True)
class Tuning:
    knobs: frozenset[Knob]
    limits: Limits  # With none on evictions, those of the best buffer alone are.
    given_delay_ms: int | None = None  # One more to try.
    chosen: tuple[tuple[str, object], ...] | None = None  # Set: these, by field, with no search.


class Change(NamedTuple):
    field: str
    # Against the best plan with the other changes alone. None: there is no such plan.
    saving_pods: float | None
    saving_share: float | None
    is_given: bool = False  # It was not searched.

    @property
    def lever(self) -> Lever:
        return LEVERS[self.field]
