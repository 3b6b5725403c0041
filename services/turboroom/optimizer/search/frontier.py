"""The search where more active pods never hurt, so that the cheapest plan lies on the frontier."""

from opentelemetry import trace

from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.domain.scenario import Buffers, Runs
from turboroom.optimizer.models.interface import Evaluator
from turboroom.optimizer.models.work import OnProgress
from turboroom.optimizer.search import contour
from turboroom.optimizer.search.conclusions import Found, out_of_reach
from turboroom.optimizer.search.grid import fits_grid, search_grid

_POINTS_A_REPORT = 512
# What may be spent where the largest buffers miss: requests times candidates, and candidates.
_LAST_RESORT_WORK, _LAST_RESORT_COUNT = 20_000_000_000, 300_000

_tracer = trace.get_tracer(__name__)


def search_frontier(
    evaluator: Evaluator, most: Buffers, runs: Runs, on_progress: OnProgress
) -> Found:
    # Without a bound on them, the most active pods make every start instant.
    if most.active == runs.first.bounds.active and not evaluator.valid([most])[0]:
        return _search_smaller_standby(evaluator, most, runs.request_count, on_progress)
    return _search_contour(evaluator, most, on_progress)


def _search_contour(evaluator: Evaluator, most: Buffers, on_progress: OnProgress) -> Found:
    with _tracer.start_as_current_span("search.bounds"):
        first, last = contour.frontier_ends(evaluator, most)
        evaluator.focus(first)
    with _tracer.start_as_current_span("search.contour"):
        frontier_tracer = contour.FrontierTracer(evaluator, most.standby, first, last)
        actives = contour.thinned(first, most.active if last is None else last)
        points = frontier_tracer.solve(actives, lambda fraction: on_progress(0.1 + 0.5 * fraction))
    with _tracer.start_as_current_span("search.costs"):
        frontier: dict[Buffers, Verdict] = {}
        for start in range(0, len(points), _POINTS_A_REPORT):
            on_progress(0.6 + 0.3 * start / len(points))
            some = points[start : start + _POINTS_A_REPORT]
            frontier.update(zip(some, evaluator.verdicts(some), strict=True))
        on_progress(0.9)
        totals = {point: each.outcome.total_pods for point, each in frontier.items()}
        best = contour.cheapest_between(evaluator, frontier_tracer, totals)
        if best not in frontier:
            (frontier[best],) = evaluator.verdicts([best])
    verdicts = [frontier[point] for point in sorted(frontier)]
    active_only = verdicts[-1] if points[-1].standby == 0 else None
    return Found(verdicts, frontier[best], active_only, len(actives) <= actives[-1] - first)


def _search_smaller_standby(
    evaluator: Evaluator, most: Buffers, request_count: int, on_progress: OnProgress
) -> Found:
    """`most` misses a target, but fewer standby pods can leave more of them warm.

    More active pods never hurt, so if any buffers are valid, some with the most active pods are.
    """
    affordable = min(_LAST_RESORT_WORK // request_count, _LAST_RESORT_COUNT)
    if most.standby > affordable:
        raise out_of_reach(evaluator, most, is_certain=False)
    column = [Buffers(most.active, standby) for standby in range(most.standby)]
    valid = [point for point, ok in zip(column, evaluator.valid(column), strict=True) if ok]
    if not valid:
        raise out_of_reach(evaluator, most)
    if fits_grid(valid[-1], affordable):
        return search_grid(evaluator, valid[-1], on_progress)
    return _search_contour(evaluator, valid[-1], on_progress)
