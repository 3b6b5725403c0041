"""How a plan from the earlier part of the traffic does on the rest."""

from dataclasses import replace
from functools import partial

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.defaults import HOLDOUT_SHARE
from turboroom.optimizer.domain.plan import Holdout
from turboroom.optimizer.domain.policy import Policy, Sizing
from turboroom.optimizer.domain.results import Verdict, combined
from turboroom.optimizer.domain.scenario import Runs, Scenario, Target
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.latencies import ListedLatencies
from turboroom.optimizer.models.verdicts import verdict_at_cost
from turboroom.optimizer.models.work import RUNS_AT_ONCE, Work
from turboroom.runtime.durations import DAY_MS
from turboroom.runtime.errors import bad_field

HOLDOUT_STEPS = 800_000  # What the runs of one that nobody asked for may take.
_FEWEST_DAYS = 3  # For a holdout that nobody asked for.
_GROWTH = 1.1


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
    return replace(whole, arrivals=arrivals.only(slice(count)), window_ms=cut_ms)


def has_both_parts(runs: Runs, cut_ms: int) -> bool:
    return all(
        run.arrivals.times_ms[0] < cut_ms <= run.arrivals.times_ms[-1] for run in runs.scenarios
    )


def hold_out(
    model: Model,
    cut_ms: int,
    earlier_plan: tuple[Runs, Sizing],
    earlier: Runs,
    today: tuple[Runs, Sizing] | None,
    work: Work,
) -> Holdout:
    """The runs are of all the traffic, but for `earlier`, which the plan was made on."""

    def on_the_rest(runs: Runs, sizing: Sizing, parts: Runs | None = None) -> tuple[Verdict, bool]:
        parts = parts or runs.changed(partial(earlier_part, cut_ms=cut_ms))
        with work.pool(RUNS_AT_ONCE) as pool:
            job = partial(_one_run, model, cut_ms, sizing, work.interrupt)
            verdicts, are_near = zip(*pool.map(job, runs.scenarios, parts.scenarios), strict=True)
        return combined(verdicts, runs.needed), 2 * sum(are_near) > len(are_near)

    best, is_near = on_the_rest(*earlier_plan, earlier)
    current = on_the_rest(*today)[0] if today else None
    is_policy = isinstance(earlier_plan[1], Policy)
    # A policy from fewer days knows less of the week, and the final one has its own such check.
    may_be_chance = (is_near or is_policy) and not grows(earlier_plan[0].first, cut_ms)
    return Holdout(cut_ms, best, current, is_policy, may_be_chance)


def grows(whole: Scenario, cut_ms: int) -> bool:
    """By the busiest day of each part, which weekends do not change."""
    counts, cut = np.bincount(whole.arrivals.times_ms // DAY_MS), max(cut_ms // DAY_MS, 1)
    return bool(counts[cut:].max(initial=0) > _GROWTH * counts[:cut].max())


def _one_run(
    model: Model, cut_ms: int, sizing: Sizing, interrupt: Interrupt, whole: Scenario, part: Scenario
) -> tuple[Verdict, bool]:
    """Also whether it is at worst a near miss."""
    run = model.simulate(whole, sizing, interrupt)
    before = model.judge(part, sizing, interrupt).outcome
    total, rest_ms = run.verdict.outcome, whole.window_ms - cut_ms

    def later(of_whole: float, of_earlier: float) -> float:
        return max(0, (of_whole * whole.window_ms - of_earlier * cut_ms) / rest_ms)

    least_ms = whole.capacity.active_latency_ms
    first = np.searchsorted(whole.arrivals.times_ms, cut_ms)
    later_ms = run.latencies_ms[first:]

    def is_near(target: Target) -> bool:
        return bool(np.mean(later_ms > target.max_latency_ms) <= target.near_miss_share)

    latencies = ListedLatencies.of(later_ms, least_ms, interrupt)
    serving = later(total.serving_pods, before.serving_pods)
    overhead = later(total.overhead_pods, before.overhead_pods)
    verdict = verdict_at_cost(whole, total.buffers, latencies, serving, overhead)
    outcome = verdict.outcome._replace(
        total_cpus=later(total.total_cpus, before.total_cpus),
        total_gpus=later(total.total_gpus, before.total_gpus),
        eviction_count=max(total.eviction_count - before.eviction_count, 0),
        node_start_count=max(total.node_start_count - before.node_start_count, 0),
    )
    return verdict._replace(outcome=outcome), all(map(is_near, whole.targets))
