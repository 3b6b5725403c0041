"""The outline of planning: search, compare, check on unseen traffic, and say what to know."""

from dataclasses import replace
from functools import partial
from typing import Any

from opentelemetry import trace

from turboroom.optimizer.analysis import wording
from turboroom.optimizer.checks.assessment import Assessment, assess
from turboroom.optimizer.checks.comparisons import Basis
from turboroom.optimizer.exports.peak_pods import peak_pod_count
from turboroom.optimizer.analysis.plan_notices import plan_notices
from turboroom.optimizer.domain.plan import Holdout, Plan, Replication
from turboroom.optimizer.domain.policy import Policy, Sizing
from turboroom.optimizer.domain.question import Question
from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.domain.scenario import Runs, Scenario
from turboroom.optimizer.models import model_for
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.planning import checks
from turboroom.optimizer.planning.confirmed_search import search_and_confirm
from turboroom.optimizer.planning.hindsight import look_back, refuse_targets_below_the_start
from turboroom.optimizer.checks.holdout import (
    cut_at_a_day,
    cut_at_share,
    earlier_part,
    has_both_parts,
    on_the_rest,
)
from turboroom.optimizer.policies.choice import check_search, with_policy
from turboroom.optimizer.checks.further_runs import draws_for
from turboroom.optimizer.models.scenarios import scenario_of
from turboroom.optimizer.search.buffers import Searched, find_buffers
from turboroom.traffic.sources import Traffic

_NO_DURATION = "the pods have no duration"

_tracer = trace.get_tracer(__name__)


def make_plan(traffic: Traffic, question: Question, work: Work) -> Plan:
    model, interrupt = model_for(question.cluster), work.interrupt
    refuse_targets_below_the_start(question)
    whole = replace(
        scenario_of(traffic, question.cluster, interrupt),
        targets=question.targets,
        bounds=question.bounds,
        fills_whole_nodes=question.fills_whole_nodes,
        least_active=question.least_active,
    )
    if question.policy_search:
        check_search(question.policy_search, whole)
    holdout_ms, backtest_ms = _cuts(model, question, whole.window_ms)

    def planned_part(run: Scenario) -> Scenario:
        return run if holdout_ms is None else earlier_part(run, holdout_ms)

    def search(runs: Runs, part: Work, full_grid: bool = False) -> Searched:
        if not question.policy_search:
            return find_buffers(model, runs, full_grid, part)
        first, then = part.parts(1, 1)
        found = find_buffers(model, runs, full_grid, first)
        return with_policy(model, runs, found, question.policy_search, then)

    draws = draws_for(traffic, whole, question.replicates, model.plans_with_margin)
    searching, checking, comparing, backtesting, for_bursts = work.parts(
        3,
        1 if traffic.observed else 0,
        2 if model.plans_with_margin else 0.1,
        0 if backtest_ms is None else 2.5,
        3 if whole.may_hide_bursts else 0,
    )

    whole_runs, runs, found, replication, days = search_and_confirm(
        model, draws, whole, planned_part, partial(search, full_grid=question.full_grid), searching
    )
    hindsight = look_back(model, traffic, question, found.sizing, checking)
    with _tracer.start_as_current_span("search.compare"):
        assessment = _assess(model, runs, found, question, comparing)
        plan = Plan(
            question=question,
            window_ms=runs.first.window_ms,
            start_time_ns=traffic.start_time_ns,
            best=found.best,
            frontier=found.frontier,
            frontier_thinned=found.frontier_thinned,
            peak_request_count=found.peak,
            peak_node_count=assessment.best.peak_node_count,
            simulation_count=found.simulation_count,
            comparisons=assessment.comparisons,
            incidents=assessment.best.incidents,
            current_incidents=assessment.current.incidents if assessment.current else None,
            replication=_with_margin_cost(replication, found, assessment),
            days=days,
            history_check=hindsight.check,
            doubt=hindsight.doubt or (_NO_DURATION if whole.frees_room_at_once else ""),
            choice=found.choice,
            peak_pod_count=peak_pod_count(runs.first.arrivals, found.best.outcome)
            if question.is_for_export
            else 0,
            assumptions=[
                *model.assumptions(runs.first),
                *wording.common_assumptions(runs, question.price),
            ],
        )
        if holdout_ms is not None and has_both_parts(whole_runs, holdout_ms):
            holdout = _holdout(model, whole_runs, plan, found.sizing, assessment, work)
            plan = replace(plan, holdout=holdout)
        if backtest_ms is not None:
            backtest = checks.backtest(model, search, runs, backtest_ms, backtesting)
            plan = replace(plan, backtest=backtest)
        if whole.may_hide_bursts:
            plan = replace(plan, plan_for_bursts=checks.plan_for_bursts(model, runs, for_bursts))
        notices = plan_notices(model, runs.first, plan, found.sizing, assessment, interrupt)
        return replace(plan, notices=[*hindsight.notices, *notices])


def _cuts(model: Model[Any], question: Question, window_ms: int) -> tuple[int | None, int | None]:
    """Where the traffic is cut for a holdout, and where for a backtest."""
    if question.holdout_share:
        cut_ms = cut_at_share(window_ms, question.holdout_share)
        # What is applied to a cluster should know all that there is to know.
        return (None, cut_ms) if question.is_for_export else (cut_ms, None)
    return None, cut_at_a_day(window_ms) if model.plans_with_margin else None


def _assess(
    model: Model[Any], runs: Runs, found: Searched, question: Question, work: Work
) -> Assessment:
    constant = found.choice.constant if found.choice and isinstance(found.sizing, Policy) else None
    basis = Basis(
        runs,
        best=found.sizing,
        most=found.best.outcome.buffers,
        constant=constant.outcome.buffers if constant else None,
        active_only=found.active_only.outcome.buffers if found.active_only else None,
        current=question.current,
        peak=found.peak,
        without_margin=found.without_margin,
        is_for_pool=question.is_for_pool,
    )
    known = filter(None, [*found.verdicts, constant, found.active_only])
    verdicts: dict[Sizing, Verdict] = {each.outcome.buffers: each for each in known}
    return assess(model, basis, verdicts | {found.sizing: found.best}, work)


def _with_margin_cost(
    replication: Replication | None, found: Searched, assessment: Assessment
) -> Replication | None:
    if not replication or not found.without_margin:
        return replication
    without = assessment.verdict_of("no_margin") or found.best
    cost = found.best.outcome.total_pods - without.outcome.total_pods
    return replication._replace(margin_cost_pods=cost)


def _holdout(
    model: Model[Any], whole: Runs, plan: Plan, best: Sizing, assessment: Assessment, work: Work
) -> Holdout:
    current, today = plan.question.current, assessment.verdict_of("current")
    before = {best: plan.best} | ({current: today} if current and today else {})
    later = {
        sizing: on_the_rest(model, whole, plan.window_ms, sizing, verdict.outcome, work)
        for sizing, verdict in before.items()
    }
    return Holdout(plan.window_ms, later[best], later[current] if current else None)
