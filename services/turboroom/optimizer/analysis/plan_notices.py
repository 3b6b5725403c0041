"""All that a person should know about a plan, in the order in which it is told."""

from collections.abc import Iterator
from typing import Any

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.analysis import policy_wording, verdict_wording, wording
from turboroom.optimizer.analysis.assessment import Assessment
from turboroom.optimizer.analysis.bursts import deciding_bursts
from turboroom.optimizer.domain.notices import Notice
from turboroom.optimizer.domain.plan import Plan
from turboroom.optimizer.domain.policy import Policy, Sizing
from turboroom.optimizer.domain.scenario import Buffers, Scenario
from turboroom.optimizer.models.interface import Model


def plan_notices(
    model: Model[Any],
    scenario: Scenario,
    plan: Plan,
    best: Sizing,
    assessment: Assessment,
    interrupt: Interrupt,
) -> Iterator[Notice]:
    question, runs = plan.question, plan.replication
    yield from question.notices
    if plan.choice:
        yield from policy_wording.saving_notices(plan.choice, plan.best.outcome, question.price)
        yield from plan.choice.notices
    yield from wording.assessment_notices(assessment)
    yield from wording.frontier_notices(plan.frontier, plan.frontier_thinned)
    yield from wording.scenario_notices(scenario)
    yield from wording.price_notices(scenario.window_ms, question.price)
    if runs:
        yield from verdict_wording.replication_notices(runs)
    if runs and model.plans_with_margin:
        without = assessment.verdict_of("no_margin") or plan.best
        yield from verdict_wording.margin_notices(
            runs, without, question.price, isinstance(best, Policy)
        )
        stresses = [each for each in plan.comparisons if each.assumption]
        yield from verdict_wording.stress_notices(stresses, runs.run_count)
        if isinstance(best, Buffers):  # A policy has been judged on days without its bursts.
            yield from verdict_wording.burst_notices(
                deciding_bursts(model, scenario, best, interrupt)
            )
        yield from verdict_wording.day_notices(plan.days, runs)
    if plan.backtest:
        yield from verdict_wording.backtest_notices(plan.backtest)
    elif question.holdout_share:
        yield from verdict_wording.holdout_notices(len(scenario.arrivals), plan.holdout)
    yield from verdict_wording.hidden_burst_notices(scenario, plan.plan_for_bursts)
    yield from model.notices(question.cluster, best)
    if question.supply:
        yield from question.supply.notices(plan.peak_node_count or 0)
