"""The best buffers for a scenario, and the frontier that they lie on."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from opentelemetry import trace

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer import search
from turboroom.optimizer.evaluators import Evaluator, best_evaluator
from turboroom.optimizer.model import (
    Buffers,
    Outcome,
    Scenario,
    TargetResult,
    Verdict,
)
from turboroom.optimizer.search import OnProgress
from turboroom.runtime.cores import usable_cores
from turboroom.runtime.errors import WrongState, over_limit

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


def make_plan(
    scenario: Scenario, full_grid: bool, interrupt: Interrupt, on_progress: OnProgress
) -> Plan:
    for target in scenario.targets:
        if target.max_latency_ms < (least_ms := scenario.cluster.active_latency_ms):
            raise _unreachable(TargetResult(target, least_ms), "the active latency of every start")

    frontier, best, peak, simulation_count = _search(scenario, full_grid, interrupt, on_progress)
    first, last = frontier[0].outcome.buffers, frontier[-1].outcome.buffers
    return Plan(
        best=best,
        frontier=[point.outcome for point in frontier],
        frontier_thinned=last.active - first.active >= search.MAX_FRONTIER_POINTS,
        active_only=frontier[-1] if last.standby == 0 else None,
        peak=peak,
        simulation_count=simulation_count,
    )


def _search(
    scenario: Scenario, full_grid: bool, interrupt: Interrupt, on_progress: OnProgress
) -> tuple[list[Verdict], Verdict, int, int]:
    """The frontier, the best plan, the peak and the count of simulations."""
    with ThreadPoolExecutor(usable_cores(), thread_name_prefix="lanes") as pool:
        with _tracer.start_as_current_span("search.prepare"):
            evaluator, peak = best_evaluator(scenario, pool, interrupt)
        most = Buffers(*(min(peak, bound) for bound in scenario.bounds))
        if most.active < peak and (missed := evaluator.verdicts([most])[0].missed):
            why = f"with {most.active:,} active and {most.standby:,} standby pods"
            raise _unreachable(missed[0], why)
        frontier, best = (_by_grid if full_grid else _by_contour)(evaluator, most, on_progress)
    return frontier, best, peak, evaluator.simulation_count


def _by_contour(
    evaluator: Evaluator, most: Buffers, on_progress: OnProgress
) -> tuple[list[Verdict], Verdict]:
    with _tracer.start_as_current_span("search.bounds"):
        first, last = search.frontier_ends(evaluator, most)
        evaluator.focus(first)
    with _tracer.start_as_current_span("search.contour"):
        staircase = search.Staircase(evaluator, most.standby, first, last)
        actives = search.thinned(first, most.active if last is None else last)
        points = staircase.solve(actives, lambda fraction: on_progress(0.1 + 0.5 * fraction))
    with _tracer.start_as_current_span("search.costs"):
        frontier: dict[Buffers, Verdict] = {}
        for start in range(0, len(points), _POINTS_A_REPORT):
            on_progress(0.6 + 0.3 * start / len(points))
            some = points[start : start + _POINTS_A_REPORT]
            frontier.update(zip(some, evaluator.verdicts(some), strict=True))
        on_progress(0.9)
        totals = {point: each.outcome.total_pods for point, each in frontier.items()}
        best = search.cheapest_between(evaluator, staircase, totals)
        if best not in frontier:
            (frontier[best],) = evaluator.verdicts([best])
    return [frontier[point] for point in sorted(frontier)], frontier[best]


def _by_grid(
    evaluator: Evaluator, most: Buffers, on_progress: OnProgress
) -> tuple[list[Verdict], Verdict]:
    if (peak := max(most)) > MAX_FULL_GRID_PEAK:
        raise over_limit("full_grid", f"the peak is {peak:,}; the limit is {MAX_FULL_GRID_PEAK:,}")
    with _tracer.start_as_current_span("search.grid"):
        points, best = search.search_grid(evaluator, most, on_progress)
        kept = {best.active, *search.thinned(points[0].active, points[-1].active)}
        *frontier, verdict = evaluator.verdicts([*(p for p in points if p.active in kept), best])
    return frontier, verdict


def _unreachable(result: TargetResult, why: str) -> WrongState:
    return WrongState(
        "TARGET_UNREACHABLE",
        f"no buffer reaches {result.target}; the lowest reachable {result}, {why}",
        percentile=f"{result.target.percentile:.12g}",
        reachable_ms=str(result.latency_ms),
    )
