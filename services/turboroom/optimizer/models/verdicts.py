"""Sums a run up: its cost, and how it meets the targets."""

from typing import NamedTuple

from turboroom.optimizer.domain.results import Outcome, TargetResult, Verdict
from turboroom.optimizer.domain.scenario import Buffers, Scenario
from turboroom.optimizer.models.latencies import Latencies


class Bill(NamedTuple):
    """Pod-milliseconds within the window. The other states' follow from these."""

    starting_ms: int
    serving_ms: int
    suspended_ms: int
    awake_ms: int | None = None  # In the node model: all slots that are billed in full.


def costs(scenario: Scenario, buffers: Buffers, bill: Bill) -> tuple[float, float]:
    """Serving and overhead."""
    if bill.awake_ms is None:  # The pods not promised to a request always number active + standby.
        idle_ms = bill.starting_ms + sum(buffers) * scenario.window_ms - bill.suspended_ms
    else:
        idle_ms = bill.awake_ms - bill.serving_ms
    overhead_ms = idle_ms + scenario.cluster.standby_cost * bill.suspended_ms
    return bill.serving_ms / scenario.window_ms, overhead_ms / scenario.window_ms


def verdict_of(scenario: Scenario, buffers: Buffers, latencies: Latencies, bill: Bill) -> Verdict:
    latency, at_targets = latencies.summary([target.percentile for target in scenario.targets])
    return Verdict(
        Outcome(buffers, latencies.count, latency, *costs(scenario, buffers, bill)),
        scenario.cluster.dispatch,
        tuple(map(TargetResult, scenario.targets, at_targets)),
    )
