"""An Agones FleetAutoscaler, whose buffer is of the game servers that are not allocated."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from turboroom.notices import Notice, catalogue
from turboroom.optimizer.domain.clock import WEEK_MINUTES, changing_minutes, largest_change_minutes
from turboroom.optimizer.domain.question import PolicyLimits
from turboroom.optimizer.exports.interface import Advice, Traits
from turboroom.optimizer.exports.kubernetes import POOL, KubernetesExport
from turboroom.optimizer.exports.objects import (
    SUBDOMAIN,
    Object,
    checked_name,
    go_duration,
    metadata,
)
from turboroom.optimizer.exports.week import (
    Span,
    Window,
    changes_in,
    format_minute_of_week,
    spans_of,
    windows_of,
)
from turboroom.runtime.durations import MINUTE_MS
from turboroom.runtime.errors import bad_value

_SYNC_SECONDS = 30  # Agones' default.
_EARLY_SECONDS = 90  # Agones starts each period so long before its time.
_NO_BOUND = 2**31 - 1  # Agones needs a maxReplicas.

_TRAITS = replace(
    POOL,
    least_active=1,
    refill_delay_ms=1000 * _SYNC_SECONDS,
    limits=PolicyLimits(
        why_no_follow="Agones' schedules follow only the clock", avoids_clock_changes=True
    ),
    refuses_waits=True,
)


@dataclass(frozen=True)
class Agones(KubernetesExport):
    name: str = ""
    namespace: str = ""
    max_replicas: int = _NO_BOUND

    def traits(self) -> Traits:
        return _TRAITS

    def objects(self, advice: Advice) -> list[Object]:
        name = checked_name(self.name, "agones.name", SUBDOMAIN, 63)
        if self.max_replicas < (needed := max(advice.peak_pod_count, self.replicas(advice))):
            accepted = f"at least {needed:,}, the plan's most allocated and idle servers at once"
            raise bad_value("agones.max_replicas", self.max_replicas, accepted)
        autoscaler = {
            "apiVersion": "autoscaling.agones.dev/v1",
            "kind": "FleetAutoscaler",
            "metadata": metadata(name, self.namespace, "agones"),
            "spec": {
                "fleetName": name,
                "policy": self._policy(advice),
                "sync": {"type": "FixedInterval", "fixedInterval": {"seconds": _SYNC_SECONDS}},
            },
        }
        return [autoscaler]

    def _policy(self, advice: Advice) -> Object:
        """The first active entry wins. With the largest first, no early start lowers the buffer."""
        counts, clock = self.week(advice)[:, 0], _ClockChanges.of(advice)
        lowest = self._buffer(int(counts.min()))
        windows = windows_of(part for span in spans_of(counts) for part in clock.parts_of(span))
        if not windows:
            return lowest
        entries = [
            {"id": f"period-{number}", **self._schedule(window, advice.time_zone)}
            for number, window in enumerate(windows, 1)
        ]
        # With no active entry, Agones would stop refilling.
        return {"type": "Chain", "chain": [*entries, {"id": "otherwise", **lowest}]}

    def _schedule(self, window: Window, zone: str) -> Object:
        duration = go_duration(window.minute_count * MINUTE_MS)
        period = {"timezone": zone, "startCron": window.start_cron, "duration": duration}
        schedule = {"activePeriod": period, "policy": self._buffer(window.size)}
        return {"type": "Schedule", "schedule": schedule}

    def _buffer(self, size: int) -> Object:
        return {"type": "Buffer", "buffer": {"bufferSize": size, "maxReplicas": self.max_replicas}}

    def notices(self, advice: Advice) -> Iterator[Notice]:
        counts, clock = self.week(advice)[:, 0], _ClockChanges.of(advice)
        if self.max_replicas != _NO_BOUND and not advice.peak_pod_count:
            yield catalogue.MAX_REPLICAS_NOT_CHECKED()
        if gained := int((counts - np.roll(counts, 1)).clip(min=0).sum()):
            pods = gained * (_EARLY_SECONDS + _SYNC_SECONDS) / (60 * WEEK_MINUTES)
            yield catalogue.PERIODS_START_EARLY(
                early_seconds=_EARLY_SECONDS, late_seconds=_SYNC_SECONDS, cost_pods=pods
            )
        if span := next(filter(clock.moves_end_of, spans_of(counts)), None):
            end = format_minute_of_week(span.end)
            yield catalogue.END_MOVES_WITH_CLOCK(end=end, shift_seconds=60 * clock.shift)
        yield from super().notices(advice)


@dataclass(frozen=True)
class _ClockChanges:
    """A duration is elapsed time, so one that spans a change of the clock ends at a wrong time."""

    ends: list[int]  # The first minute after each stretch that is skipped or repeated.
    shift: int  # In minutes.

    @staticmethod
    def of(advice: Advice) -> "_ClockChanges":
        is_changing = changing_minutes(advice.time_zone, advice.now_ms)
        ends = [minute for minute in changes_in(is_changing) if not is_changing[minute]]
        return _ClockChanges(ends, largest_change_minutes(advice.time_zone, advice.now_ms))

    def parts_of(self, span: Span) -> Iterator[Span]:
        """A new part starts after each change. The one before overlaps it, so no gap opens."""
        cuts = self._within(span)
        ends = [*(min(cut + self.shift, span.end) for cut in cuts), span.end]
        for start, end in zip([span.start, *cuts], ends, strict=True):
            if start < end:
                yield Span(start % WEEK_MINUTES, start % WEEK_MINUTES + end - start, span.size)

    def moves_end_of(self, span: Span) -> bool:
        """Whether it ends too soon after a change for that overlap."""
        return any(span.end < cut + 2 * self.shift for cut in self._within(span))

    def _within(self, span: Span) -> list[int]:
        in_two_weeks = [*self.ends, *(minute + WEEK_MINUTES for minute in self.ends)]
        return [minute for minute in in_two_weeks if span.start < minute <= span.end]
