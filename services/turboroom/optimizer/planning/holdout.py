"""Planning on the earlier part of the traffic, and judging the plan on the rest."""

from dataclasses import replace

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.scenario import Buffers, Outcome, Scenario, TargetResult, Verdict
from turboroom.optimizer.models.latencies import ListedLatencies
from turboroom.optimizer.models.search.runs import simulation
from turboroom.runtime.errors import bad_field
from turboroom.traffic.arrivals import Arrivals


def earlier_part(whole: Scenario, held_share: float) -> Scenario:
    cut_ms = min(round(whole.window_ms * (1 - held_share)), whole.window_ms - 1)
    times, durations = whole.arrivals.times_ms, whole.arrivals.durations_ms
    count = int(np.searchsorted(times, cut_ms))
    if not count:
        raise bad_field("holdout_share", "the earlier part has no request")
    return replace(whole, arrivals=Arrivals(times[:count], durations[:count]), window_ms=cut_ms)


def on_the_rest(
    whole: Scenario, earlier: Scenario, buffers: Buffers, interrupt: Interrupt
) -> Verdict:
    """The run goes on from the earlier part, with the pods that it left running."""
    run = simulation(whole, buffers, interrupt)
    total, before = run.verdict.outcome, simulation(earlier, buffers, interrupt).verdict.outcome
    rest_ms = whole.window_ms - earlier.window_ms

    def later(of_whole: float, of_earlier: float) -> float:
        return max(0, (of_whole * whole.window_ms - of_earlier * earlier.window_ms) / rest_ms)

    least_ms = whole.cluster.active_latency_ms
    latencies = ListedLatencies.of(run.latencies_ms[len(earlier.arrivals) :], least_ms, interrupt)
    latency, at_targets = latencies.summary([target.percentile for target in whole.targets])
    outcome = Outcome(
        buffers,
        latencies.count,
        latency,
        later(total.serving_pods, before.serving_pods),
        later(total.overhead_pods, before.overhead_pods),
    )
    return Verdict(
        outcome, whole.cluster.dispatch, tuple(map(TargetResult, whole.targets, at_targets))
    )
