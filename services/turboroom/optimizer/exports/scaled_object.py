"""A KEDA ScaledObject whose cron triggers carry out a schedule.

KEDA takes the largest of the triggers that apply, whereas a policy takes its first period, so
overlapping periods are rewritten. No size changes at a time that the clock skips or repeats, since
a trigger could then be wrong for days.
"""

from dataclasses import replace
from typing import NamedTuple

from turboroom.optimizer.domain.question import PolicyLimits
from turboroom.optimizer.exports.interface import Traits
from turboroom.optimizer.exports.objects import Object
from turboroom.optimizer.exports.week import Counts, spans_of, windows_of

LONGEST_NAME = 63 - len("keda-hpa-")  # KEDA names its HPA so.

_POLL_SECONDS = 15
_HPA_SECONDS = 15  # The controller manager's default.
# From 0, KEDA sets 1 at its next poll, and the HPA the rest at its next sync.
_DELAY_SECONDS = _POLL_SECONDS + _HPA_SECONDS
# A fall must come no sooner than it was simulated. The wait counts from the last look before it.
_HOLD_SECONDS = _DELAY_SECONDS + max(_POLL_SECONDS, _HPA_SECONDS)

_LIMITS = PolicyLimits(
    why_no_follow="KEDA's cron triggers follow only the clock",
    # The HPA's default tolerance. To set another needs a feature gate on many clusters.
    ignored_change=0.1,
    avoids_clock_changes=True,
)


class ScaleTarget(NamedTuple):
    api_version: str
    kind: str
    name: str


def under_keda(traits: Traits) -> Traits:
    return replace(traits, limits=_LIMITS, policy_delay_ms=1000 * _DELAY_SECONDS)


def scaled_object(metadata: Object, target: ScaleTarget, counts: Counts, zone: str) -> Object:
    """A constant has one too, so that applying it replaces an earlier schedule."""
    least, most = int(counts.min()), max(int(counts.max()), 1)
    triggers = [
        _trigger(zone, window.start_cron, window.end_cron, window.size)
        for window in windows_of(spans_of(counts))
    ]
    if not counts.any():  # Neither a trigger nor the maximum can be 0.
        metadata = metadata | {"annotations": {"autoscaling.keda.sh/paused-replicas": "0"}}
    # These two concern only the way from and to 0.
    waits = {} if least else {"pollingInterval": _POLL_SECONDS, "cooldownPeriod": _HOLD_SECONDS}
    return {
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": metadata,
        "spec": {
            "scaleTargetRef": {
                "apiVersion": target.api_version,
                "kind": target.kind,
                "name": target.name,
            },
            "minReplicaCount": least,
            "maxReplicaCount": most,
            **waits,
            "advanced": {"horizontalPodAutoscalerConfig": {"behavior": _in_one_step(most)}},
            # KEDA needs a trigger even where the bounds leave it no choice.
            "triggers": triggers or [_trigger("UTC", "0 0 * * *", "0 12 * * *", most)],
        },
    }


def _trigger(zone: str, start: str, end: str, size: int) -> Object:
    return {
        "type": "cron",
        "metadata": {"timezone": zone, "start": start, "end": end, "desiredReplicas": str(size)},
    }


def _in_one_step(most: int) -> Object:
    """By default the HPA at most doubles at each sync, and waits five minutes before a fall."""

    def rule(wait_seconds: int, unit: str, value: int) -> Object:
        limit = {"type": unit, "value": value, "periodSeconds": _HPA_SECONDS}
        return {"stabilizationWindowSeconds": wait_seconds, "policies": [limit]}

    return {"scaleUp": rule(0, "Pods", most), "scaleDown": rule(_HOLD_SECONDS, "Percent", 100)}
