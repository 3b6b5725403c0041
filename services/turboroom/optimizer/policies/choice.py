"""The outline: fit each kind of policy, judge it on unseen days, and keep the simplest good one."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from opentelemetry import trace

from turboroom.notices import Notice, catalogue
from turboroom.optimizer.domain.clock import WEEK_MINUTES, changing_minutes
from turboroom.optimizer.domain.plan import PolicyChoice, PolicyTrial
from turboroom.optimizer.domain.policy import Policy, no_start_time
from turboroom.optimizer.domain.question import PolicyKind, PolicySearch
from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.domain.scenario import Buffers, Runs, Scenario
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.work import RUNS_AT_ONCE, Work
from turboroom.optimizer.policies import findings
from turboroom.optimizer.policies.fitting import Fit, Fitter
from turboroom.optimizer.policies.history import (
    FEWEST_PARTS,
    History,
    busy_days,
    day_count,
)
from turboroom.optimizer.policies.lateness import measure_lateness
from turboroom.optimizer.policies.schedules import WEEK_SLOTS
from turboroom.optimizer.policies.shapes import Constraints, Shape, Split
from turboroom.optimizer.policies.sizing import Scaling, Sizer
from turboroom.optimizer.search.buffers import Searched
from turboroom.runtime.durations import DAY_MS, MINUTE_MS
from turboroom.runtime.errors import bad_field, over_limit

MOST_DAYS = 400
LEAST_SAVING = 0.05  # Of the constant's overhead, by which a policy must beat each simpler one.
_FEWEST_REQUESTS = 100

_tracer = trace.get_tracer(__name__)


class _Candidate(NamedTuple):
    trial: PolicyTrial
    shape: Shape
    size: Scaling  # With the margin that the unseen days called for.


def check_search(search: PolicySearch, scenario: Scenario) -> None:
    if search.kind is PolicyKind.SCHEDULE and scenario.start_time_ms is None:
        raise no_start_time()
    if (days := scenario.window_ms // DAY_MS) > MOST_DAYS:
        problem = f"the window has {days:,} days; a policy is fitted on at most {MOST_DAYS}"
        raise over_limit("policy_search", problem)
    if scenario.arrivals.times_ms[-1] > scenario.window_ms:
        problem = "it ends before the last request, and a policy changes nothing after it"
        raise bad_field("traffic.window", problem)


def with_policy(
    model: Model, runs: Runs, found: Searched, search: PolicySearch, work: Work
) -> Searched:
    """`found` is the best constant. It stays the best unless a policy beats it."""
    scenario, constant = runs.first, found.best.outcome.buffers
    left_out = findings.kinds_left_out(search, scenario.start_time_ms is not None)
    notices = [*findings.not_tried(left_out)]
    why_not = [*_why_not_to_try(scenario, constant)]
    if why_not or len(left_out) == 2:
        notices += why_not
        return found._replace(choice=PolicyChoice(Policy(constant), found.best, [], notices))

    history, constraints = (
        History(model, scenario, work.interrupt),
        _constraints(scenario, search),
    )
    measuring, trying, finishing = work.parts(1, 8, 3 if len(runs.scenarios) > 1 else 0.1)
    with _tracer.start_as_current_span("search.policy"), work.pool(RUNS_AT_ONCE) as pool:
        sizer = Sizer(history, constraints, sum(constant), pool)
        baseline = _constant_trial(history, sizer, found)
        fitter = Fitter(
            history, constraints, measure_lateness(history, constraints, constant, found.peak, pool)
        )
        measuring.on_progress(1)
        candidates, share = [], constant.active / sum(constant)
        for step, (name, fit) in enumerate(_fits(fitter, left_out), 1):
            # A fit's own estimate is hopeful, so on long traffic that alone rules it out.
            is_hopeless = (
                fit and history.is_long and fit.mean_size > (1 - LEAST_SAVING) * sum(constant)
            )
            if fit and not is_hopeless and (candidate := _try(name, fit, share, history, sizer)):
                candidates.append(candidate)
            trying.on_progress(step / 3)
        trials = [baseline, *(each.trial for each in candidates)]
        winner = _simplest_good(candidates, baseline, history)
        final = winner and sizer.for_runs(winner.shape, winner.size, runs)
        finishing.on_progress(1)

    count = found.simulation_count + history.simulation_count + sizer.other_run_count
    if not (winner and final) or not _is_better(*final, found.best):
        notices.append(findings.no_gain(trials, winner is not None, LEAST_SAVING))
        choice = PolicyChoice(Policy(constant), found.best, trials, notices, baseline)
        return found._replace(choice=choice, simulation_count=count)
    policy, verdict = final
    notices += findings.about_gain(baseline, winner.trial, found.best, verdict)
    notices += findings.about_clock(policy, day_count(scenario))
    return found._replace(
        best=verdict,
        choice=PolicyChoice(policy, found.best, trials, notices, winner.trial),
        without_margin=found.without_margin and sizer.policy(winner.shape, winner.size),
        simulation_count=count,
    )


def _is_better(policy: Policy, verdict: Verdict, constant: Verdict) -> bool:
    return not policy.is_constant and verdict.outcome.total_pods < constant.outcome.total_pods


def _why_not_to_try(scenario: Scenario, constant: Buffers) -> Iterator[Notice]:
    days, requests = min(len(busy_days(scenario)), day_count(scenario)), len(scenario.arrivals)
    if days < FEWEST_PARTS or requests < _FEWEST_REQUESTS:
        yield catalogue.TOO_SHORT_FOR_A_POLICY(
            day_count=days,
            request_count=requests,
            needed_day_count=FEWEST_PARTS,
            needed_request_count=_FEWEST_REQUESTS,
        )
    elif not any(constant):
        yield catalogue.NO_POLICY_IS_BETTER(why=catalogue.NEEDS_NO_BUFFER())


def _constraints(scenario: Scenario, search: PolicySearch) -> Constraints:
    capacity, limits = scenario.capacity, search.limits
    lead_ms = capacity.policy_delay_ms + capacity.reaction_ms + capacity.scale_up_range_ms[1]
    no_change_in = np.zeros(WEEK_MINUTES, bool)
    if limits.avoids_clock_changes:
        end_ms = (scenario.start_time_ms or 0) + scenario.window_ms
        no_change_in = changing_minutes(search.time_zone, end_ms)
    return Constraints(
        search.time_zone,
        math.ceil(lead_ms / MINUTE_MS) + 1,  # The next rush may begin a little sooner.
        math.ceil(capacity.idle_timeout_ms / MINUTE_MS),
        scenario.strides,
        scenario.least_active,
        scenario.bounds,
        limits.ignored_change,
        no_change_in,
    )


def _constant_trial(history: History, sizer: Sizer, found: Searched) -> PolicyTrial:
    """The cheapest for the first run alone, since the other trials have no margin for chance."""
    best = found.best.outcome.buffers
    shape, share = Shape(np.full(WEEK_SLOTS, float(sum(best)))), best.active / sum(best)
    size = None
    if found.best.runs and not history.is_long:
        size = sizer.least(shape, Scaling(0, Split(share, share)), history.all_parts)
    others = [found.without_margin, sizer.policy(shape, size).base if size else None]
    cheapest = min(
        (each for each in [best, *others] if each and history.holds(each, history.all_parts)),
        key=lambda each: history.record(each).total_pods,
        default=best,
    )
    always = [cheapest] * history.part_count
    return PolicyTrial(
        "constant", *history.judge_in_turn(always), history.late_shares_in_turn(always)
    )


def _fits(fitter: Fitter, left_out: findings.LeftOut) -> Iterator[tuple[str, Fit | None]]:
    """Simplest first. Both at once are simulated only if that promises a saving."""
    schedule = None if PolicyKind.SCHEDULE in left_out else fitter.schedule(also_follows=False)
    yield "schedule", schedule
    follow = None if PolicyKind.FOLLOW in left_out else fitter.follow()
    yield "follow", follow
    both = None if left_out else fitter.schedule(also_follows=True)
    to_beat = min((fit.mean_size for fit in (schedule, follow) if fit), default=math.inf)
    yield "schedule_and_follow", both if both and both.mean_size < to_beat else None


def _try(
    name: str, fit: Fit, active_share: float, history: History, sizer: Sizer
) -> _Candidate | None:
    if not (size := sizer.cheapest(fit.shape, active_share)):
        return None
    policies, margin, bare = sizer.on_unseen_parts(fit.unseen, size)
    trial = PolicyTrial(
        name,
        *history.judge_in_turn(policies),
        late_shares_without_margin=history.late_shares_in_turn(bare),
        is_steady=history.holds_in_turn(policies, steadily=True),
    )
    return _Candidate(trial, fit.shape, size.plus(margin))


def _simplest_good(
    candidates: list[_Candidate], constant: PolicyTrial, history: History
) -> _Candidate | None:
    """Pods are whole, so any periods at all can save a part of one. That does not count."""
    outcome, best = constant.unseen.outcome, None
    to_beat = outcome.overhead_pods - history.saving_by_chance(outcome.buffers)
    for candidate in candidates:
        overhead = candidate.trial.unseen.outcome.overhead_pods
        if (
            candidate.trial.unseen.is_met
            and overhead < to_beat - LEAST_SAVING * outcome.overhead_pods
        ):
            best, to_beat = candidate, overhead
    return best
