"""Sums a run up: its cost, and how it meets the targets."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from turboroom.optimizer.domain.results import Outcome, TargetResult, Verdict
from turboroom.optimizer.domain.scenario import Buffers, Scenario, Target
from turboroom.optimizer.models.latencies import Latencies, ListedLatencies

_SERVING_COLUMN = 6
# How far the cluster model may be from a real cluster in the number of late requests: by this
# share, and by the chance that is in any such count, which is its root.
LATE_ERROR = 0.1


class Bill(NamedTuple):
    """Pod-milliseconds within the window. The other states' follow from these.

    It leaves out the pods that were already running, which cost the same whatever the buffers.
    """

    starting_ms: int
    serving_ms: int
    suspended_ms: int
    awake_ms: int | None = None  # All that is billed in full. None: the buffers imply it.


def costs(scenario: Scenario, buffers: Buffers, bill: Bill) -> tuple[float, float]:
    """Serving and overhead."""
    if bill.awake_ms is None:  # The pods not promised to a request always number active + standby.
        idle_ms = bill.starting_ms + sum(buffers) * scenario.window_ms - bill.suspended_ms
    else:
        idle_ms = bill.awake_ms - bill.serving_ms
    overhead_ms = idle_ms + scenario.capacity.standby_cost * bill.suspended_ms
    serving_ms = bill.serving_ms + scenario.running_pod_ms
    return serving_ms / scenario.window_ms, overhead_ms / scenario.window_ms


def verdict_of(scenario: Scenario, buffers: Buffers, latencies: Latencies, bill: Bill) -> Verdict:
    return verdict_at_cost(scenario, buffers, latencies, *costs(scenario, buffers, bill))


def verdict_at_cost(
    scenario: Scenario, buffers: Buffers, latencies: Latencies, serving: float, overhead: float
) -> Verdict:
    latency, at_targets = latencies.summary([target.percentile for target in scenario.targets])
    return Verdict(
        Outcome(buffers, latencies.count, latency, serving, overhead),
        scenario.capacity.serving_rule,
        tuple(map(TargetResult, scenario.targets, at_targets)),
    )


def strain_of(scenario: Scenario, latencies: ListedLatencies) -> float:
    """As in Verdict. The halves keep it above 0 and finite."""

    def strain(target: Target) -> float:
        late_count = int(np.count_nonzero(latencies.slower_ms > target.max_latency_ms))
        error = LATE_ERROR * late_count + math.sqrt(late_count) if scenario.has_margin else 0
        return (late_count + error + 0.5) / (target.allowed_late(latencies.count) + 0.5)

    return max(map(strain, scenario.targets), default=0)


def with_running_pods(pod_ms: NDArray[Any], scenario: Scenario, step_ms: int) -> NDArray[Any]:
    """Adds the pods that were already running to a timeline that lacks them."""
    if not len(scenario.arrivals.running):
        return pod_ms
    ends = np.sort(scenario.arrivals.running.left_ms)
    edges = np.minimum(np.arange(len(pod_ms) + 1) * step_ms, scenario.window_ms)
    ended = np.searchsorted(ends, edges)
    served_ms = (
        np.append(0, np.cumsum(ends, dtype=float))[ended] + (len(ends) - ended) * 1.0 * edges
    )
    found = pod_ms.astype(float)
    found[:, _SERVING_COLUMN] += np.diff(served_ms)
    return found
