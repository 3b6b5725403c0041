"""Planning on the earlier part of the traffic, and judging the plan on the rest."""

from dataclasses import replace
from typing import Any

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.defaults import HOLDOUT_SHARE
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.results import Outcome, TargetResult, Verdict, combined
from turboroom.optimizer.domain.scenario import Runs, Scenario
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.latencies import ListedLatencies
from turboroom.optimizer.models.work import RUNS_AT_ONCE, Work
from turboroom.runtime.durations import DAY_MS
from turboroom.runtime.errors import bad_field
from turboroom.traffic.arrivals import Arrivals

_FEWEST_DAYS = 3  # For a backtest that nobody asked for.


def cut_at_share(window_ms: int, held_share: float) -> int:
    return min(round(window_ms * (1 - held_share)), window_ms - 1)


def cut_at_a_day(window_ms: int) -> int | None:
    """Near the usual share. None if there are too few days."""
    days = round(window_ms / DAY_MS)
    return round(days * (1 - HOLDOUT_SHARE)) * DAY_MS if days >= _FEWEST_DAYS else None


def earlier_part(whole: Scenario, cut_ms: int) -> Scenario:
    arrivals = whole.arrivals
    count = int(np.searchsorted(arrivals.times_ms, cut_ms))
    if not count:
        raise bad_field("holdout_share", "the earlier part has no request")
    part = Arrivals(arrivals.times_ms[:count], arrivals.durations_ms[:count], arrivals.running_ms)
    return replace(whole, arrivals=part, window_ms=cut_ms)


def has_both_parts(runs: Runs, cut_ms: int) -> bool:
    return all(
        run.arrivals.times_ms[0] < cut_ms <= run.arrivals.times_ms[-1] for run in runs.scenarios
    )


def on_the_rest(
    model: Model[Any], whole: Runs, cut_ms: int, sizing: Sizing, before: Outcome, work: Work
) -> Verdict:
    """Each run goes on from the earlier part, whose outcome is `before`."""
    with work.pool(RUNS_AT_ONCE) as pool:
        verdicts = pool.map(
            lambda run: _one_run(model, run, cut_ms, sizing, before, work.interrupt),
            whole.scenarios,
        )
        return combined(list(verdicts), whole.needed)


def _one_run(
    model: Model[Any],
    whole: Scenario,
    cut_ms: int,
    sizing: Sizing,
    before: Outcome,
    interrupt: Interrupt,
) -> Verdict:
    run = model.simulate(whole, sizing, interrupt)
    total, rest_ms = run.verdict.outcome, whole.window_ms - cut_ms

    def later(of_whole: float, of_earlier: float) -> float:
        return max(0, (of_whole * whole.window_ms - of_earlier * cut_ms) / rest_ms)

    least_ms = whole.cluster.active_latency_ms
    first = np.searchsorted(whole.arrivals.times_ms, cut_ms)
    latencies = ListedLatencies.of(run.latencies_ms[first:], least_ms, interrupt)
    latency, at_targets = latencies.summary([target.percentile for target in whole.targets])
    outcome = Outcome(
        total.buffers,
        latencies.count,
        latency,
        later(total.serving_pods, before.serving_pods),
        later(total.overhead_pods, before.overhead_pods),
    )
    return Verdict(
        outcome, whole.cluster.dispatch, tuple(map(TargetResult, whole.targets, at_targets))
    )
