"""What is simulated: the traffic, the cluster, the buffers and the targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS
from turboroom.runtime.durations import format_ms
from turboroom.traffic.arrivals import Arrivals


class Buffers(NamedTuple):
    active: int
    standby: int


NO_BOUNDS = Buffers(MAX_BUFFER_PODS, MAX_BUFFER_PODS)


@dataclass(frozen=True)
class Target:
    percentile: float
    max_latency_ms: int

    def __str__(self) -> str:
        return f"P{self.percentile:.12g} <= {format_ms(self.max_latency_ms)}"


@dataclass(frozen=True)
class Scenario:
    arrivals: Arrivals
    window_ms: int
    cluster: Cluster
    targets: tuple[Target, ...] = ()
    bounds: Buffers = NO_BOUNDS  # The largest buffers that a plan may have.


@dataclass(frozen=True)
class Runs:
    """One scenario, or several seeded runs of it that a plan must hold in."""

    scenarios: Sequence[Scenario]
    needed: int = 1  # How many must meet all targets.

    @property
    def first(self) -> Scenario:
        return self.scenarios[0]
