"""Tries every pair of buffers: a slow check on the other searches."""

from opentelemetry import trace

from turboroom.optimizer.domain.scenario import SINGLE_PODS, Buffers
from turboroom.optimizer.models.interface import Evaluator
from turboroom.optimizer.models.work import OnProgress
from turboroom.optimizer.search.conclusions import Found, judged, out_of_reach
from turboroom.optimizer.search.contour import COST_TIE, cheapest, thinned
from turboroom.runtime.errors import over_limit

MAX_FULL_GRID_PEAK = 5000

_tracer = trace.get_tracer(__name__)


def search_grid(
    evaluator: Evaluator, most: Buffers, on_progress: OnProgress, strides: Buffers = SINGLE_PODS
) -> Found:
    check_grid_size(most)
    with _tracer.start_as_current_span("search.grid"):
        points, best, active_only = _try_all(evaluator, most, strides, on_progress)
        if not best:
            raise out_of_reach(evaluator, most)
        kept = {best.active, *thinned(points[0].active, points[-1].active)}
        frontier = [point for point in points if point.active in kept]
        return judged(evaluator, frontier, best, active_only, len(frontier) < len(points))


def check_grid_size(most: Buffers) -> None:
    if (peak := max(most)) > MAX_FULL_GRID_PEAK:
        raise over_limit("full_grid", f"the peak is {peak:,}; the limit is {MAX_FULL_GRID_PEAK:,}")


def counts_to_try(most: Buffers, strides: Buffers) -> tuple[range, list[int]]:
    """Of active pods, and of standby pods."""
    standbys = [*range(0, most.standby, strides.standby), most.standby]
    return range(0, most.active + 1, strides.active), standbys


def last_resort(
    evaluator: Evaluator,
    most: Buffers,
    affordable_count: int,
    on_progress: OnProgress,
    strides: Buffers,
) -> Found:
    """For a search that found nothing. Where more buffer can hurt, only the grid proves that."""
    if not fits_grid(most, affordable_count, strides):
        raise out_of_reach(evaluator, most, is_certain=False)
    return search_grid(evaluator, most, on_progress, strides)


def fits_grid(most: Buffers, affordable_count: int, strides: Buffers = SINGLE_PODS) -> bool:
    count = (most.active // strides.active + 1) * (-(-most.standby // strides.standby) + 1)
    return count <= affordable_count and max(most) <= MAX_FULL_GRID_PEAK


def _try_all(
    evaluator: Evaluator, most: Buffers, strides: Buffers, on_progress: OnProgress
) -> tuple[list[Buffers], Buffers | None, Buffers | None]:
    """The frontier, the best plan and the best without standby pods, from every pair of buffers."""
    alone: dict[Buffers, float] = {}
    frontier: list[Buffers] = []
    near_best: dict[Buffers, float] = {}
    actives, standbys = counts_to_try(most, strides)
    for active in actives:
        row = [Buffers(active, standby) for standby in standbys]
        valid = [buffers for buffers, ok in zip(row, evaluator.valid(row), strict=True) if ok]
        if valid:
            if not frontier or frontier[-1].standby > 0:
                frontier.append(valid[0])
            near_best.update(zip(valid, evaluator.total_pods(valid), strict=True))
            if not valid[0].standby:
                alone[valid[0]] = near_best[valid[0]]
            ceiling = min(near_best.values()) + COST_TIE
            near_best = {buffers: cost for buffers, cost in near_best.items() if cost <= ceiling}
        on_progress((active + 1) / (most.active + 1))
    return frontier, cheapest(near_best) if near_best else None, cheapest(alone) if alone else None
