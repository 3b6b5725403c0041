"""How a plan from the earlier part of the traffic does on the rest."""

from dataclasses import replace

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.defaults import HOLDOUT_SHARE
from turboroom.optimizer.domain.plan import Holdout
from turboroom.optimizer.domain.policy import Policy, Sizing
from turboroom.optimizer.domain.results import Outcome, TargetResult, Verdict, combined
from turboroom.optimizer.domain.scenario import Runs, Scenario, Target
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.latencies import ListedLatencies
from turboroom.optimizer.models.work import RUNS_AT_ONCE, Work
from turboroom.runtime.durations import DAY_MS
from turboroom.runtime.errors import bad_field
from turboroom.traffic.arrivals import Arrivals

_FEWEST_DAYS = 3  # For a holdout that nobody asked for.


def where_to_cut(whole: Scenario, held_share: float) -> int | None:
    """With no share: at a whole day near the usual one, if there is to be a holdout at all."""
    if held_share:
        return min(round(whole.window_ms * (1 - held_share)), whole.window_ms - 1)
    days = round(whole.window_ms / DAY_MS)
    if whole.capacity.needs_margin and days >= _FEWEST_DAYS:
        return round(days * (1 - HOLDOUT_SHARE)) * DAY_MS
    return None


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


def hold_out(
    model: Model,
    cut_ms: int,
    earlier_plan: tuple[Runs, Sizing],
    today: tuple[Runs, Sizing] | None,
    work: Work,
) -> Holdout:
    """The runs are of all the traffic."""

    def on_the_rest(runs: Runs, sizing: Sizing) -> Verdict:
        with work.pool(RUNS_AT_ONCE) as pool:
            verdicts = pool.map(
                lambda run: _one_run(model, run, cut_ms, sizing, work.interrupt), runs.scenarios
            )
            return combined(list(verdicts), runs.needed)

    runs, sizing = earlier_plan
    best = on_the_rest(runs, sizing)
    is_near_miss = not best.is_met and on_the_rest(runs.changed(_with_leeway), sizing).is_met
    current = on_the_rest(*today) if today else None
    return Holdout(cut_ms, best, current, isinstance(sizing, Policy), is_near_miss)


def _with_leeway(run: Scenario) -> Scenario:
    targets = (
        Target(max(round(100 * (1 - each.near_miss_share), 9), 1e-9), each.max_latency_ms)
        for each in run.targets
    )
    return replace(run, targets=tuple(targets))


def _one_run(
    model: Model, whole: Scenario, cut_ms: int, sizing: Sizing, interrupt: Interrupt
) -> Verdict:
    run = model.simulate(whole, sizing, interrupt)
    before = model.judge(earlier_part(whole, cut_ms), sizing, interrupt).outcome
    total, rest_ms = run.verdict.outcome, whole.window_ms - cut_ms

    def later(of_whole: float, of_earlier: float) -> float:
        return max(0, (of_whole * whole.window_ms - of_earlier * cut_ms) / rest_ms)

    least_ms = whole.capacity.active_latency_ms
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
    return run.verdict._replace(
        outcome=outcome, results=tuple(map(TargetResult, whole.targets, at_targets))
    )
