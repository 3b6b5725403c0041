"""A pool: pods that are bought one at a time, and used once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from turboroom.optimizer.domain.capacity import Capacity, Dispatch, Variation
from turboroom.runtime.durations import format_ms, format_range


@dataclass(frozen=True)
class Pool(Capacity):
    dispatch: Dispatch = Dispatch.TIERED  # Policies and random delays need the other.

    @property
    def serving_rule(self) -> Dispatch:
        return self.dispatch

    def stresses(self, has_standby: bool) -> Iterator[Variation]:
        if not self.is_random:
            (other,) = set(Dispatch) - {self.dispatch}
            title = f"{other.value} dispatch"
            yield Variation("other_dispatch", title, replace(self, dispatch=other))

    def assumptions(self, has_standby: bool) -> Iterator[str]:
        yield (
            f"A start takes {format_ms(self.active_latency_ms)} on a running pod, "
            f"{format_range(self.resume_range_ms)} on a suspended one and "
            f"{format_range(self.scale_up_range_ms)} on a new one, and new capacity never runs out."
        )
        if has_standby:
            yield self._about_standby()
        yield (
            "Pods are of one size and are bought one at a time, and each is used once. Dispatch is "
            f"{self.dispatch.value}."
        )
