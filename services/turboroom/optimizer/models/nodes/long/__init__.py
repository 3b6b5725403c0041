"""The search for long traffic, where each simulation is dear and luck mostly evens out.

It runs some tens of simulations to the end, and is guided by how far each misses its targets.
"""

from opentelemetry import trace

from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.interface import Found
from turboroom.optimizer.models.nodes.evaluators import TrialEvaluator
from turboroom.optimizer.models.nodes.long.descent import descend
from turboroom.optimizer.models.nodes.long.frontier import trace_frontier
from turboroom.optimizer.models.nodes.long.luck import try_for_luck
from turboroom.optimizer.models.nodes.long.trials import Trials
from turboroom.optimizer.search.contour import cheapest
from turboroom.optimizer.models.work import OnProgress

_MOST_ROUGHNESS = 0.05
# In a cluster below either size, one pod or node more or less is a large part of the cost.
_FEW_PODS, _FEW_NODES = 100, 10

_tracer = trace.get_tracer(__name__)


def search_long_traffic(
    evaluator: TrialEvaluator, most: Buffers, cluster: Cluster, on_progress: OnProgress
) -> Found | None:
    """None if it finds no valid buffers, or the traffic proves too rough for so few trials."""
    assert cluster.nodes
    trials = Trials(evaluator, most, cluster.nodes.pods_per_node, on_progress)
    with _tracer.start_as_current_span("search.contour"):
        trace_frontier(trials)
    if not trials.valid:
        return None
    with _tracer.start_as_current_span("search.around"):
        try_for_luck(trials)
        is_small = trials.lowest < max(_FEW_PODS, _FEW_NODES * trials.pods_per_node)
        if is_small and trials.roughness <= _MOST_ROUGHNESS:
            descend(trials, cluster.standby_cost)
    if trials.roughness > _MOST_ROUGHNESS:
        return None
    best, frontier = cheapest(trials.valid), _frontier(trials)
    alone = {point: total for point, total in trials.valid.items() if not point.standby}
    return Found(
        [trials.verdicts[point] for point in frontier],
        trials.verdicts[best],
        trials.verdicts[cheapest(alone)] if alone else None,
        is_thinned=len(frontier) <= frontier[-1].active - frontier[0].active,
    )


def _frontier(trials: Trials) -> list[Buffers]:
    """The best, and the valid buffers that no others undercut in both tiers."""
    points: list[Buffers] = []
    for point in sorted(trials.valid):
        if not points or point.standby < points[-1].standby:
            points.append(point)
    return sorted({point.active: point for point in [*points, cheapest(trials.valid)]}.values())
