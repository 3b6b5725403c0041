"""A cluster: pods on nodes, under the scheduler and a node autoscaler."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from turboroom.optimizer.domain import defaults
from turboroom.optimizer.domain.capacity import Capacity, Variation
from turboroom.runtime.durations import MINUTE_MS, format_ms, format_range

PODS_PER_NODE = "cluster.nodes.pods_per_node"
PLACEMENT = "cluster.placement"
SCALE_DOWN_DELAY = "cluster.nodes.scale_down_delay"


class System(enum.Enum):
    CLUSTER_AUTOSCALER = "cluster-autoscaler"
    GKE = "gke"
    KARPENTER = "karpenter"

    @property
    def title(self) -> str:
        return {"gke": "GKE", "karpenter": "Karpenter"}.get(self.value, "the Cluster Autoscaler")


class Placement(enum.Enum):
    SPREAD = "spread"
    PACK = "pack"


class BufferKind(enum.Enum):
    BALLOON = "balloon"
    CAPACITY_BUFFER = "capacity-buffer"


@dataclass(frozen=True)
class Cluster(Capacity):
    # The times are from GKE's documentation, and serve for all, since they depend on the cloud.
    resume_spread_ms: int = 5_000
    scale_up_spread_ms: int = 60_000
    system: System = System.CLUSTER_AUTOSCALER
    pods_per_node: int = defaults.PODS_PER_NODE
    scale_down_delay_ms: int = 10 * MINUTE_MS
    placement: Placement = Placement.SPREAD
    buffer_kind: BufferKind = BufferKind.BALLOON
    can_evict: bool = False
    has_frequent_loops: bool = False
    claims_booting_first: bool = False
    has_gpus: bool = False  # GKE's standby nodes cannot.
    first_start_extra_ms: int = 0  # The part of a scale-up that is a slower start on the new node.

    reuses_room = needs_margin = True
    reaction_ms = 30_000  # A loop or two, and Karpenter's batch.

    @property
    def has_standby_tier(self) -> bool:
        return self.system is System.GKE and not self.has_gpus

    @property
    def is_random(self) -> bool:
        return True

    @property
    def pods_bought_together(self) -> int:
        return self.pods_per_node

    @property
    def unneeded_for_ms(self) -> int:
        return self.scale_down_delay_ms

    def until_placed(self) -> Self:
        return self.with_scale_up(
            *(ms - self.first_start_extra_ms for ms in self.scale_up_range_ms)
        )

    def stresses(self, has_standby: bool) -> Iterator[Variation]:
        yield self._otherwise_placed("other_placement")
        if self.scale_down_delay_ms:
            at_once = replace(self, scale_down_delay_ms=0)
            yield Variation("no_scale_down_delay", "no scale-down delay", at_once)
        if has_standby and not self.claims_booting_first:
            title, other = "booting standby nodes first", replace(self, claims_booting_first=True)
            yield Variation("booting_standby_first", title, other)

    def guesses(self) -> Iterator[Variation]:
        for ms in (0, 2 * MINUTE_MS, 10 * MINUTE_MS, 30 * MINUTE_MS):
            if ms != self.scale_down_delay_ms:
                title = f"a scale-down delay of {format_ms(ms)}"
                yield Variation(SCALE_DOWN_DELAY, title, replace(self, scale_down_delay_ms=ms))
        for count in (self.pods_per_node // 2, 2 * self.pods_per_node):
            if 1 <= count <= defaults.MAX_PODS_PER_NODE:
                title = f"{count:,} pods a node"
                yield Variation(PODS_PER_NODE, title, replace(self, pods_per_node=count))
        yield self._otherwise_placed(PLACEMENT)

    def assumptions(self, has_standby: bool) -> Iterator[str]:
        where = "emptiest" if self.placement is Placement.SPREAD else "fullest"
        kind = "balloon pods" if self.buffer_kind is BufferKind.BALLOON else "a CapacityBuffer"
        yield (
            f"Nodes come from {self.system.title}, are ready "
            f"{format_range(self.scale_up_range_ms)} after their order, and never run out. Each "
            f"holds {self.pods_per_node:,} of these pods and no others."
        )
        yield (
            f"The scheduler takes the {where} node, and the active buffer is {kind}. A start takes "
            f"{format_ms(self.active_latency_ms)}, after any wait for a slot."
        )
        yield (
            f"The scale-down delay is {format_ms(self.scale_down_delay_ms)}, and pods "
            f"{'can' if self.can_evict else 'cannot'} be evicted to empty a node."
        )
        if has_standby:
            resume = f"It takes {format_range(self.resume_range_ms)} to resume."
            yield f"{self._about_standby()} {resume}"

    def untried_rules(self, has_policy: bool) -> list[str]:
        is_recorded = self.system is System.CLUSTER_AUTOSCALER
        is_used = {
            self.system.title: not is_recorded,
            "CapacityBuffer": self.buffer_kind is BufferKind.CAPACITY_BUFFER,
            "evictable pods": self.can_evict,
            "frequent loops": self.has_frequent_loops and is_recorded,
            "buffers that change": has_policy,
        }
        return [name for name in is_used if is_used[name]]

    def _otherwise_placed(self, name: str) -> Variation:
        (other,) = set(Placement) - {self.placement}
        return Variation(name, f"{other.value} placement", replace(self, placement=other))


SYSTEM_DEFAULTS = {
    System.CLUSTER_AUTOSCALER: Cluster(),
    System.GKE: Cluster(
        system=System.GKE, buffer_kind=BufferKind.CAPACITY_BUFFER, has_frequent_loops=True
    ),
    System.KARPENTER: Cluster(system=System.KARPENTER, scale_down_delay_ms=0),
}
