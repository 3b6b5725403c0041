"""What a pool and a cluster have in common. optimizer.proto explains each setting."""

import abc
import enum
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

from turboroom.kube.sizes import NO_SIZE, FrozenSize
from turboroom.optimizer.domain import defaults
from turboroom.runtime.durations import format_ms
from turboroom.traffic.kinds import Kinds


class Dispatch(enum.Enum):
    TIERED = "tiered"
    FIRST_READY = "first-ready"


class Variation(NamedTuple):
    """The same capacity with one setting changed."""

    name: str  # Of a stress, or the field of a guess.
    title: str  # It follows "with".
    capacity: "Capacity"


@dataclass(frozen=True)
class Capacity(abc.ABC):
    """Where pods come from."""

    active_latency_ms: int = defaults.ACTIVE_LATENCY_MS
    resume_latency_ms: int = defaults.RESUME_LATENCY_MS
    scale_up_latency_ms: int = defaults.SCALE_UP_LATENCY_MS
    idle_timeout_ms: int = defaults.IDLE_TIMEOUT_MS
    standby_cost: float = defaults.STANDBY_COST
    resume_spread_ms: int = 0  # How much longer than its latency a resume can take.
    scale_up_spread_ms: int = 0
    seed: int = 0
    policy_delay_ms: int = 0  # From a change of a policy's sizes until the buffers have it.
    pod_price: float = 0  # For an hour, if it follows from the prices of nodes.

    # Whether a pod's room outlasts it, and a start comes on top of the wait for that room.
    reuses_room: ClassVar[bool] = False
    # Whether its plans get a margin, and are checked on other days, without being asked.
    needs_margin: ClassVar[bool] = False
    reaction_ms: ClassVar[int] = 0  # The longest that missing room goes unordered.

    @property
    def has_standby_tier(self) -> bool:
        return True

    @property
    def is_random(self) -> bool:
        return bool(self.resume_spread_ms or self.scale_up_spread_ms)

    @property
    def serving_rule(self) -> Dispatch:
        return Dispatch.FIRST_READY

    @property
    def pods_bought_together(self) -> int:
        """Of the buffer's."""
        return 1

    @property
    def unneeded_for_ms(self) -> int:
        """How long room is still paid for once a buffer has shrunk."""
        return 0

    @property
    def resume_range_ms(self) -> tuple[int, int]:
        return self.resume_latency_ms, self.resume_latency_ms + self.resume_spread_ms

    @property
    def scale_up_range_ms(self) -> tuple[int, int]:
        return self.scale_up_latency_ms, self.scale_up_latency_ms + self.scale_up_spread_ms

    def with_scale_up(self, least_ms: int, most_ms: int) -> Self:
        return replace(self, scale_up_latency_ms=least_ms, scale_up_spread_ms=most_ms - least_ms)

    def with_scale_up_times(self, factor: float) -> Self:
        return self.with_scale_up(*(max(int(ms * factor), 1) for ms in self.scale_up_range_ms))

    @property
    def longest_pull_ms(self) -> int:
        return 0

    @property
    def relative_pod_price(self) -> float:
        """Of the pod that costs are counted in, to add up those of different workloads."""
        return 1

    @property
    def buffer_size(self) -> FrozenSize:
        """Of the pods that the buffers are counted in. Empty: not known."""
        return NO_SIZE

    @property
    def buffer_worth(self) -> float:
        """Of one of its pods, in those that costs are counted in."""
        return 1

    def without_limit(self) -> Self:
        return self

    def without_pulls(self) -> Self:
        return self

    def with_pre_pulling(self) -> Self:
        return self

    def buffer_pods_to_try(self) -> list[FrozenSize]:
        return [NO_SIZE]

    @property
    def has_balloons(self) -> bool:
        return False

    def how_to_stop_evictions(self, kinds: Kinds) -> str:
        return ""

    def with_buffer_pod(self, size: FrozenSize) -> Self:
        return self

    @abc.abstractmethod
    def stresses(self, has_standby: bool) -> Iterator[Variation]:
        """Its own rules that could well be otherwise."""

    def guesses(self) -> Iterator[Variation]:
        """Its own settings that may explain a history which the model does not reproduce."""
        return iter(())

    @abc.abstractmethod
    def assumptions(self, has_standby: bool) -> Iterator[str]:
        """What its figures rest on, as sentences."""

    def untried_rules(self) -> list[str]:
        """Those that no recording of the real programs covers."""
        return []

    def _about_standby(self) -> str:
        return (
            f"A suspended pod costs {self.standby_cost * 100:.3g}% of a running one, and is "
            f"suspended after {format_ms(self.idle_timeout_ms)} idle."
        )
