"""Planning on the earlier part of the traffic, and judging the plan on the rest."""

from dataclasses import replace

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.analysis.assessment import Assessment
from turboroom.optimizer.domain.plan import Holdout
from turboroom.optimizer.domain.results import Outcome, TargetResult, Verdict
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.latencies import ListedLatencies
from turboroom.runtime.errors import bad_field
from turboroom.traffic.arrivals import Arrivals


def earlier_part(whole: Scenario, held_share: float) -> Scenario:
    cut_ms = min(round(whole.window_ms * (1 - held_share)), whole.window_ms - 1)
    times, durations = whole.arrivals.times_ms, whole.arrivals.durations_ms
    count = int(np.searchsorted(times, cut_ms))
    if not count:
        raise bad_field("holdout_share", "the earlier part has no request")
    return replace(whole, arrivals=Arrivals(times[:count], durations[:count]), window_ms=cut_ms)


def check_on_the_rest(
    model: Model,
    whole: Scenario,
    earlier: Scenario,
    best: Verdict,
    assessment: Assessment,
    interrupt: Interrupt,
) -> Holdout | None:
    if len(earlier.arrivals) == len(whole.arrivals):
        return None
    today = [each.verdict.outcome for each in assessment.comparisons if each.name == "current"]
    later = {
        before.buffers: _on_the_rest(model, whole, earlier, before, interrupt)
        for before in {best.outcome, *today}
    }
    return Holdout(later[best.outcome.buffers], later[today[0].buffers] if today else None)


def _on_the_rest(
    model: Model, whole: Scenario, earlier: Scenario, before: Outcome, interrupt: Interrupt
) -> Verdict:
    """The run goes on from the earlier part, with the pods that it left running."""
    run = model.simulate(whole, before.buffers, interrupt)
    total = run.verdict.outcome
    rest_ms = whole.window_ms - earlier.window_ms

    def later(of_whole: float, of_earlier: float) -> float:
        return max(0, (of_whole * whole.window_ms - of_earlier * earlier.window_ms) / rest_ms)

    least_ms = whole.cluster.active_latency_ms
    latencies = ListedLatencies.of(run.latencies_ms[len(earlier.arrivals) :], least_ms, interrupt)
    latency, at_targets = latencies.summary([target.percentile for target in whole.targets])
    outcome = Outcome(
        before.buffers,
        latencies.count,
        latency,
        later(total.serving_pods, before.serving_pods),
        later(total.overhead_pods, before.overhead_pods),
    )
    return Verdict(
        outcome, whole.cluster.dispatch, tuple(map(TargetResult, whole.targets, at_targets))
    )
