"""The search for the pod model, in which the cheapest plan lies on the frontier."""

from opentelemetry import trace

from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.interface import Evaluator, Found
from turboroom.optimizer.models.search import contour
from turboroom.optimizer.models.work import OnProgress

_POINTS_A_REPORT = 512

_tracer = trace.get_tracer(__name__)


def search_contour(evaluator: Evaluator, most: Buffers, on_progress: OnProgress) -> Found:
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
