"""The best buffers for a scenario, and the frontier that they lie on."""

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from opentelemetry import trace

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.scenario import Buffers, Outcome, Scenario, TargetResult, Verdict
from turboroom.optimizer.models.nodes.search import Survey
from turboroom.optimizer.models.nodes.simulation import NodeEvaluator
from turboroom.optimizer.models.pods.evaluators import Evaluator, best_evaluator
from turboroom.optimizer.models.search import contour
from turboroom.optimizer.models.search.contour import OnProgress
from turboroom.optimizer.models.search.runs import Runs, RunsEvaluator
from turboroom.runtime.cores import usable_cores
from turboroom.runtime.errors import WrongState, over_limit
from turboroom.traffic.arrivals import fullest_stretch

MAX_FULL_GRID_PEAK = 5000
_POINTS_A_REPORT = 512

_tracer = trace.get_tracer(__name__)


@dataclass(frozen=True)
class Plan:
    best: Verdict
    frontier: list[Outcome]
    frontier_thinned: bool
    active_only: Verdict | None
    peak: int
    simulation_count: int

    @property
    def warnings(self) -> list[str]:
        if not self.frontier_thinned:
            return []
        count = self.frontier[-1].buffers.active - self.frontier[0].buffers.active + 1
        return [f"the frontier is thinned to {len(self.frontier):,} of {count:,} points"]


class _Found(NamedTuple):
    frontier: list[Verdict]
    best: Verdict
    active_only: Verdict | None
    is_thinned: bool


def make_plan(
    runs: Runs,
    full_grid: bool,
    interrupt: Interrupt,
    on_progress: OnProgress,
    threads: int | None = None,
) -> Plan:
    scenario = runs.first
    for index, target in enumerate(scenario.targets):
        if target.max_latency_ms < (least_ms := scenario.cluster.active_latency_ms):
            result = TargetResult(target, least_ms)
            raise _unreachable(index, result, "the active latency of every start")

    with ThreadPoolExecutor(threads or usable_cores(), thread_name_prefix="lanes") as pool:
        with _tracer.start_as_current_span("search.prepare"):
            each = [_evaluator(run, pool, interrupt) for run in runs.scenarios]
        evaluator = RunsEvaluator(runs, each, interrupt) if len(each) > 1 else each[0][0]
        peak = max(its_peak for _, its_peak in each)
        most = Buffers(*(min(peak, bound) for bound in scenario.bounds))
        # On nodes, smaller buffers may meet targets that the largest miss.
        if most.active < peak and not scenario.cluster.nodes and not evaluator.valid([most])[0]:
            raise _out_of_reach(evaluator, most)
        if full_grid:
            found = _by_grid(evaluator, most, on_progress)
        elif scenario.cluster.nodes:
            found = _around_contour(evaluator, most, runs, on_progress)
        else:
            found = _by_contour(evaluator, most, on_progress)
    return Plan(
        best=found.best,
        frontier=[point.outcome for point in found.frontier],
        frontier_thinned=found.is_thinned,
        active_only=found.active_only,
        peak=peak,
        simulation_count=evaluator.simulation_count,
    )


def _evaluator(scenario: Scenario, pool: Executor, interrupt: Interrupt) -> tuple[Evaluator, int]:
    """With the scenario's peak."""
    if not scenario.cluster.nodes:
        return best_evaluator(scenario, pool, interrupt)
    longest_ms = scenario.cluster.scale_up_range_ms[1]
    _, peak = fullest_stretch(scenario.arrivals.times_ms, longest_ms, interrupt)
    return NodeEvaluator(scenario, pool, interrupt), peak


def _by_contour(evaluator: Evaluator, most: Buffers, on_progress: OnProgress) -> _Found:
    with _tracer.start_as_current_span("search.bounds"):
        first, last = contour.frontier_ends(evaluator, most)
        evaluator.focus(first)
    with _tracer.start_as_current_span("search.contour"):
        staircase = contour.Staircase(evaluator, most.standby, first, last)
        actives = contour.thinned(first, most.active if last is None else last)
        points = staircase.solve(actives, lambda fraction: on_progress(0.1 + 0.5 * fraction))
    with _tracer.start_as_current_span("search.costs"):
        frontier: dict[Buffers, Verdict] = {}
        for start in range(0, len(points), _POINTS_A_REPORT):
            on_progress(0.6 + 0.3 * start / len(points))
            some = points[start : start + _POINTS_A_REPORT]
            frontier.update(zip(some, evaluator.verdicts(some), strict=True))
        on_progress(0.9)
        totals = {point: each.outcome.total_pods for point, each in frontier.items()}
        best = contour.cheapest_between(evaluator, staircase, totals)
        if best not in frontier:
            (frontier[best],) = evaluator.verdicts([best])
    verdicts = [frontier[point] for point in sorted(frontier)]
    active_only = verdicts[-1] if points[-1].standby == 0 else None
    return _Found(verdicts, frontier[best], active_only, len(actives) <= actives[-1] - first)


def _around_contour(
    evaluator: Evaluator, most: Buffers, runs: Runs, on_progress: OnProgress
) -> _Found:
    assert runs.first.cluster.nodes
    request_count = sum(len(run.arrivals) for run in runs.scenarios)
    survey = Survey(evaluator, most, runs.first.cluster.nodes.pods_per_node, request_count)
    with _tracer.start_as_current_span("search.contour"):
        actives = survey.trace_contour(lambda fraction: on_progress(0.4 * fraction))
    with _tracer.start_as_current_span("search.around"):
        survey.look_around(lambda fraction: on_progress(0.4 + 0.55 * fraction))
    if not survey.total_pods:
        raise _out_of_reach(evaluator, most)
    best = contour.cheapest(survey.total_pods)
    least = {point.active: point for point in sorted(survey.total_pods, reverse=True)}
    points = {active: least[active] for active in actives if active in least} | {best.active: best}
    alone = {point: total for point, total in survey.total_pods.items() if not point.standby}
    return _judged(
        evaluator,
        sorted(points.values()),
        best,
        contour.cheapest(alone) if alone else None,
        is_thinned=bool(actives) and len(actives) <= actives[-1] - actives[0],
    )


def _by_grid(evaluator: Evaluator, most: Buffers, on_progress: OnProgress) -> _Found:
    if (peak := max(most)) > MAX_FULL_GRID_PEAK:
        raise over_limit("full_grid", f"the peak is {peak:,}; the limit is {MAX_FULL_GRID_PEAK:,}")
    with _tracer.start_as_current_span("search.grid"):
        points, best, active_only = contour.search_grid(evaluator, most, on_progress)
        if not best:
            raise _out_of_reach(evaluator, most)
        kept = {best.active, *contour.thinned(points[0].active, points[-1].active)}
        frontier = [point for point in points if point.active in kept]
        return _judged(evaluator, frontier, best, active_only, len(frontier) < len(points))


def _judged(
    evaluator: Evaluator,
    frontier: list[Buffers],
    best: Buffers,
    active_only: Buffers | None,
    is_thinned: bool,
) -> _Found:
    *verdicts, of_best, alone = evaluator.verdicts([*frontier, best, active_only or best])
    return _Found(verdicts, of_best, alone if active_only else None, is_thinned)


def _out_of_reach(evaluator: Evaluator, most: Buffers) -> WrongState:
    why = f"with {most.active:,} active and {most.standby:,} standby pods"
    for index, result in enumerate(evaluator.verdicts([most])[0].results):
        if not result.met:
            return _unreachable(index, result, why)
    return WrongState("TARGET_UNREACHABLE", f"too few runs meet all targets at once, even {why}")


def _unreachable(index: int, result: TargetResult, why: str) -> WrongState:
    return WrongState(
        "TARGET_UNREACHABLE",
        f"no buffer reaches {result.target}; the lowest reachable {result}, {why}",
        field=f"targets[{index}].max_latency",
        percentile=f"{result.target.percentile:.12g}",
        reachable_ms=str(result.latency_ms),
    )
