"""The outline of planning: look back, search or tune, compare, and check on unseen traffic."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from opentelemetry import trace

from turboroom.notices import Notice, catalogue
from turboroom.optimizer.checks import findings
from turboroom.optimizer.checks.assessment import COMPARISON_STEPS, Assessment, assess
from turboroom.optimizer.checks.buffer_pods import with_best_buffer_pod, with_question
from turboroom.optimizer.checks.bursts import deciding_bursts
from turboroom.optimizer.checks.comparisons import Trial, with_bursts, with_capacity
from turboroom.optimizer.checks.cures import if_pre_pulled, saying_what_would_help
from turboroom.optimizer.checks.further_runs import (
    Confirmed,
    Decided,
    Draws,
    draws_for,
    search_and_confirm,
)
from turboroom.optimizer.checks.history import against_the_plan, look_back
from turboroom.optimizer.checks.holdout import (
    HOLDOUT_STEPS,
    earlier_part,
    grows,
    has_both_parts,
    hold_out,
    where_to_cut,
)
from turboroom.optimizer.checks.spending import scaled_to
from turboroom.optimizer.domain.plan import HistoryCheck, Holdout, Plan, Replication
from turboroom.optimizer.domain.question import Question
from turboroom.optimizer.domain.results import HOURS_A_MONTH, TargetResult, Verdict
from turboroom.optimizer.domain.scenario import Buffers, Runs, Scenario
from turboroom.optimizer.domain.settings import START, Origin
from turboroom.optimizer.domain.tuning import Knob
from turboroom.optimizer.exports.peak_pods import peak_pod_count
from turboroom.optimizer.models import model_for
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.scenarios import scenario_of
from turboroom.optimizer.models.work import RUNS_AT_ONCE, Work
from turboroom.optimizer.policies.choice import check_search, with_policy
from turboroom.optimizer.search.buffers import Searched, find_buffers
from turboroom.optimizer.search.conclusions import NoRoomForAMargin, unreachable
from turboroom.optimizer.search.memory import Remembering
from turboroom.optimizer.tuning.choice import tune
from turboroom.optimizer.tuning.origin import from_today
from turboroom.runtime.durations import format_span
from turboroom.runtime.errors import WrongState
from turboroom.traffic.sources import Traffic

_tracer = trace.get_tracer(__name__)


def make_plan(traffic: Traffic, question: Question, work: Work) -> Plan:
    model = Remembering(model_for(question.capacity))
    _refuse_targets_below_the_start(question)
    looking_back, work = work.parts(1 if traffic.observed else 0, 30 if question.tuning else 7)
    hindsight = look_back(model, traffic, question, looking_back)
    # Today's idle nodes say nothing of those of other types, so then all start without any.
    tunes_types = question.tuning and Knob.TYPES in question.tuning.knobs
    if hindsight.running is not None and not tunes_types:
        traffic = replace(traffic, running=hindsight.running)
    question = replace(question, other_autoscaler=hindsight.other_autoscaler)
    question = from_today(question, hindsight.today)
    # For a cluster's history, a scale is a what-if. Other traffic is today's as it is given.
    growth = traffic.scale if traffic.observed and hindsight.today.reuses_room else 1
    as_recorded = replace(traffic, scale=1) if growth != 1 else traffic
    as_today = scenario_of(as_recorded, hindsight.today, work.interrupt)
    whole = _scenario(traffic, question, as_today, growth != 1, work)
    cut_ms = where_to_cut(whole, question.holdout_share)
    # What is applied to a cluster should know all that there is to know.
    is_of_a_part = bool(question.holdout_share) and not question.export_format

    def planned_part(run: Scenario) -> Scenario:
        return earlier_part(run, cut_ms) if is_of_a_part and cut_ms is not None else run

    deciding, comparing, holding_out, for_bursts = work.parts(
        (len(question.capacity.buffer_pods_to_try()) + 2) * (4 if question.tuning else 1),
        2 if whole.capacity.needs_margin else 0.1,
        0 if cut_ms is None or is_of_a_part else 2.5,
        3 if whole.may_hide_bursts else 0,
    )
    draws = draws_for(traffic, whole, question.replicates)
    decide, tuned = partial(_decide, model, draws, whole, planned_part), None
    with saying_what_would_help(model, draws, planned_part(whole), work):
        if question.tuning:
            runs = draws.runs(whole, work.interrupt, COMPARISON_STEPS).changed(planned_part)
            tuned = tune(model, runs, question, decide, deciding)
        question, confirmed, other_pods = (
            tuned.decided if tuned else decide(question, None, deciding)
        )
    whole = with_question(whole, question)
    whole_runs, runs, found, replication, days = confirmed
    with _tracer.start_as_current_span("search.compare"), work.pool(RUNS_AT_ONCE) as beside:
        today = _today(question, whole_runs, as_today, hindsight.check)
        on_planned_part = today and today._replace(
            runs=runs if today.runs is whole_runs else today.runs.changed(planned_part)
        )
        holdout = beside.submit(
            contextvars.copy_context().run,
            partial(_holdout, model, question, confirmed, cut_ms, today, holding_out),
        )
        rivals = [*filter(None, (on_planned_part, tuned and tuned.buffer_alone))]
        assessment = assess(model, runs, found, rivals, question, comparing)
        plan = _plan(traffic, question, runs, found, assessment)
        plan = replace(
            plan,
            today=today.sizing if today else None,
            replication=_with_margin_cost(replication, found, plan),
            days=days,
            history_check=hindsight.check,
            comparisons=[*plan.comparisons, *other_pods],
        )
        if tuned:
            plan = tuned.added_to(plan, work.unseen)
        else:
            plan = replace(plan, comparisons=[*plan.comparisons, *if_pre_pulled(model, runs, work)])
        # The bounds may leave no valid buffers for the bursts.
        with contextlib.suppress(WrongState):
            if whole.may_hide_bursts:
                plan = replace(plan, plan_for_bursts=_plan_for_bursts(model, runs, for_bursts))
        about_size = [*_about_size(model, runs.first, found, assessment, work)]
        plan = replace(plan, holdout=holdout.result())
        notices = [
            *question.notices,
            *hindsight.notices,
            *against_the_plan(model, traffic, question, found.sizing, work),
            *findings.about_model(traffic, whole, found.best.outcome),
            *findings.about_plan(plan, whole, hindsight.today, growth),
            *about_size,
            *plan.notices,
            *(found.choice.notices if found.choice else ()),
        ]
        if whole.has_margin and not runs.first.has_margin:
            notices.append(catalogue.NO_ROOM_FOR_A_MARGIN())
        return replace(plan, notices=notices)


def _refuse_targets_below_the_start(question: Question) -> None:
    """The search would too, but could not say where a start that nobody typed comes from."""
    start_ms = question.capacity.active_latency_ms
    if any(each.field == START and each.origin is Origin.MEASURED for each in question.settings):
        for index, target in enumerate(question.targets):
            if target.max_latency_ms < start_ms:
                why = (
                    "which 9 in 10 of the history's pods took to start once they had a node; for "
                    f"targets on the wait for room alone, set {START} to 0"
                )
                raise unreachable(index, TargetResult(target, start_ms), why)


def _scenario(
    traffic: Traffic, question: Question, as_today: Scenario, is_scaled: bool, work: Work
) -> Scenario:
    """Today's window serves for both, so that no what-if changes it."""
    scenario = replace(as_today, capacity=question.capacity)
    if is_scaled or question.capacity.active_latency_ms != as_today.capacity.active_latency_ms:
        within = replace(traffic, window_ms=as_today.window_ms)
        scenario = scenario_of(within, question.capacity, work.interrupt)
    scenario = replace(with_question(scenario, question), has_margin=question.capacity.needs_margin)
    if question.policy_search:
        check_search(question.policy_search, scenario)
    return scenario


def _decide(
    model: Model,
    draws: Draws,
    whole: Scenario,
    planned_part: Callable[[Scenario], Scenario],
    question: Question,
    near: Buffers | None,
    work: Work,
) -> Decided:
    """The buffer's pod, its size or policy, and the further runs."""
    choosing, searching = work.parts(len(question.capacity.buffer_pods_to_try()) - 1, 3)
    question, other_pods, start = with_best_buffer_pod(
        model, question, draws, whole, planned_part, choosing
    )
    whole = with_question(whole, question)
    search = partial(_search, model, question, full_grid=question.full_grid, near=near or start)
    try:
        confirmed = search_and_confirm(model, draws, whole, planned_part, search, searching)
    except NoRoomForAMargin:
        whole = replace(whole, has_margin=False)
        confirmed = search_and_confirm(model, draws, whole, planned_part, search, searching)
    return Decided(question, confirmed, other_pods)


def _holdout(
    model: Model,
    question: Question,
    confirmed: Confirmed,
    cut_ms: int | None,
    today: Trial | None,
    work: Work,
) -> Holdout | None:
    runs, found, sizing = confirmed.whole_runs, confirmed.found, confirmed.found.sizing
    if cut_ms is None or not has_both_parts(runs, cut_ms):
        return None
    steps = runs.step_count
    if not question.holdout_share:  # It only looks for a trend then.
        steps = HOLDOUT_STEPS
        if isinstance(sizing, Buffers):
            question = replace(question, policy_search=None)
        elif not grows(runs.first, cut_ms):  # A policy has been tried on unseen days already.
            return None
    runs, earlier = runs.first_few(steps), confirmed.runs
    if earlier.first.window_ms != cut_ms:
        earlier = runs.changed(partial(earlier_part, cut_ms=cut_ms))
        try:
            sizing = _search(model, question, earlier, work, near=found.constant).sizing
        except WrongState:  # The bounds leave no valid buffers for the earlier part.
            return None
    beside = today and (today.runs.first_few(steps), today.sizing)
    return hold_out(model, cut_ms, (runs, sizing), earlier, beside, work)


def _search(
    model: Model,
    question: Question,
    runs: Runs,
    work: Work,
    full_grid: bool = False,
    near: Buffers | None = None,
) -> Searched:
    first, then = work.parts(1, 1 if question.policy_search else 0)
    try:
        found = find_buffers(model, runs, full_grid, first, near)
    except WrongState as error:
        if question.max_active and question.max_active % (stride := question.active_stride):
            error.args = (f"{error}; the buffer comes in steps of {stride:,} pods",)
        raise
    if not question.policy_search:
        return found
    return with_policy(model, runs, found, question.policy_search, then)


def _today(
    question: Question, runs: Runs, as_today: Scenario, check: HistoryCheck | None
) -> Trial | None:
    if question.present_policy:
        return Trial("current", "Today", runs, question.present_policy)
    if not question.past or (question.past.may_be_larger and not (check and check.agrees)):
        return None

    def as_it_was(run: Scenario) -> Scenario:
        # A history's durations depend on the start, and only the first run's are not drawn.
        arrivals = as_today.arrivals if run.arrivals is runs.first.arrivals else run.arrivals
        return with_capacity(replace(run, arrivals=arrivals), as_today.capacity)

    is_same = as_today.capacity == question.capacity and as_today.arrivals is runs.first.arrivals
    its_runs = runs if is_same else runs.changed(as_it_was)
    return Trial("current", "Today", its_runs, question.past.buffers)


def _plan(
    traffic: Traffic, question: Question, runs: Runs, found: Searched, assessment: Assessment
) -> Plan:
    scenario, outcome, today = runs.first, found.best.outcome, assessment.today
    return Plan(
        question=question,
        window_ms=scenario.window_ms,
        start_time_ns=traffic.start_time_ns,
        best=found.best,
        late_share=assessment.best.late_share,
        frontier=found.frontier,
        frontier_thinned=found.frontier_thinned,
        peak_request_count=found.request_peak,
        sizes=assessment.best.sizes,
        current_sizes=today.sizes if today else (),
        spending=scaled_to(outcome.total_pods, assessment.best.spending),
        current_spending=today.spending if today else None,
        peak_node_count=assessment.best.peak_node_count,
        simulation_count=found.simulation_count,
        comparisons=assessment.comparisons,
        incidents=assessment.best.incidents,
        current_incidents=today.incidents if today else None,
        choice=found.choice,
        peak_pod_count=peak_pod_count(scenario.arrivals, outcome) if question.export_format else 0,
        assumptions=[*_assumptions(runs, question.price)],
    )


def _assumptions(runs: Runs, price: float) -> Iterator[str]:
    scenario = runs.first
    yield from scenario.capacity.assumptions(has_standby=scenario.bounds.standby > 0)
    if running := len(scenario.arrivals.running):
        yield f"The run starts with {running:,} pods running."
    if scenario.arrivals.longest_duration_ms == 0:
        yield "Pods serve for no time, so the total is all overhead."
    if price:
        month = f"{HOURS_A_MONTH} hours like these {format_span(scenario.window_ms)}"
        yield f"A pod costs {price:.4g} an hour; a month is {month}."
    if scenario.has_margin:
        yield "The plan leaves room for more late requests than the model predicts, for its error."
    if len(runs.scenarios) > 1:
        yield (
            f"Costs and late shares are the mean of {len(runs.scenarios)} runs, and each latency "
            f"is one that {runs.needed} of them stay within. Incidents and the peak of nodes are "
            "those of the first run."
        )


def _with_margin_cost(runs: Replication | None, found: Searched, plan: Plan) -> Replication | None:
    if not runs or not found.without_margin:
        return runs
    without = plan.comparison("no_margin")
    cost = plan.best.outcome.total_pods - without.verdict.outcome.total_pods if without else 0
    return runs._replace(margin_cost_pods=cost)


def _plan_for_bursts(model: Model, runs: Runs, work: Work) -> Verdict:
    if not runs.first.capacity.is_random:  # Only the times differed, so all runs are now alike.
        runs = Runs([runs.first])
    return find_buffers(model, runs.changed(with_bursts), False, work).best


def _about_size(
    model: Model, scenario: Scenario, found: Searched, assessment: Assessment, work: Work
) -> Iterator[Notice]:
    if assessment.is_sized_for_the_start:
        yield catalogue.SIZED_FOR_THE_START()
    # A policy has been judged on days without its bursts.
    if not scenario.capacity.needs_margin or not isinstance(best := found.sizing, Buffers):
        return
    if count := deciding_bursts(model, scenario, best, work.interrupt):
        yield catalogue.FEW_BURSTS(bursts="one burst" if count == 1 else f"{count} bursts")
