"""The outline of planning: search, compare, check on unseen traffic, and say what to know."""

from dataclasses import replace

from opentelemetry import trace

from turboroom.optimizer.analysis import wording
from turboroom.optimizer.analysis.assessment import Assessment, assess
from turboroom.optimizer.analysis.comparisons import Basis
from turboroom.optimizer.domain.plan import Plan
from turboroom.optimizer.domain.question import Question
from turboroom.optimizer.domain.scenario import Runs
from turboroom.optimizer.models import model_for
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.planning.holdout import check_on_the_rest, earlier_part
from turboroom.optimizer.planning.replicates import check_in_fresh_runs, seeded_runs
from turboroom.optimizer.planning.scenarios import scenario_of
from turboroom.optimizer.planning.search import Searched, find_buffers
from turboroom.traffic.sources import Traffic

_tracer = trace.get_tracer(__name__)


def make_plan(traffic: Traffic, question: Question, work: Work) -> Plan:
    model, interrupt = model_for(question.cluster), work.interrupt
    whole = replace(
        scenario_of(traffic, question.cluster, interrupt),
        targets=question.targets,
        bounds=question.bounds,
    )
    scenario = earlier_part(whole, question.holdout_share) if question.holdout_share else whole
    runs = seeded_runs(traffic, scenario, question.replicates, interrupt)

    found = find_buffers(model, runs, question.full_grid, work)
    with _tracer.start_as_current_span("search.compare"):
        assessment = _assess(model, runs, found, question, work)
        replication = check_in_fresh_runs(model, traffic, runs, found.best, interrupt)
        holdout = check_on_the_rest(model, whole, scenario, found.best, assessment, interrupt)

    notices = [
        *question.notices,
        *wording.assessment_notices(assessment),
        *wording.frontier_notices(found.frontier, found.frontier_thinned),
        *wording.scenario_notices(scenario),
        *wording.price_notices(scenario.window_ms, question.price),
    ]
    if replication:
        notices += wording.replication_notices(replication)
    if question.holdout_share:
        notices += wording.holdout_notices(len(scenario.arrivals), holdout)
    if question.supply:
        notices += question.supply.notices(assessment.best.peak_node_count or 0)
    return Plan(
        question=question,
        window_ms=scenario.window_ms,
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
        replication=replication,
        holdout=holdout,
        assumptions=[
            *model.assumptions(scenario),
            *wording.common_assumptions(runs, question.price),
        ],
        notices=notices,
    )


def _assess(
    model: Model, runs: Runs, found: Searched, question: Question, work: Work
) -> Assessment:
    alone = found.active_only.outcome.buffers if found.active_only else None
    basis = Basis(runs, found.best.outcome.buffers, alone, question.current, found.peak)
    known = filter(None, [*found.verdicts, found.best, found.active_only])
    return assess(model, basis, known, work)
