"""The search for the node model, in which a larger buffer can be slower, or cheaper.

The contour is then only a start. A coarse lattice looks at the rest of the plane, and the search
goes on around the cheapest valid points until none of them has a cheaper neighbour.
"""

import heapq
import math
from collections.abc import Callable, Iterable
from itertools import product

from opentelemetry import trace

from turboroom.optimizer.domain.scenario import Buffers, Runs
from turboroom.optimizer.models.interface import Evaluator, Found
from turboroom.optimizer.models.nodes.neighbours import neighbours, same_sum, thinned, within
from turboroom.optimizer.search import contour
from turboroom.optimizer.search.conclusions import judged
from turboroom.optimizer.search.grid import last_resort
from turboroom.optimizer.models.work import OnProgress

# Each candidate is simulated on its own, so the effort falls as the requests grow.
# These are the work in requests, and the least and the most that it buys.
_FRONTIER_POINTS = 10_000_000, 24, 200
_CENTRES = 500_000, 3, 24
_LAST_RESORT_WORK = 200_000_000  # Setting a run up counts as 500 requests.
_STEPS_A_CENTRE = 4
_LATTICE_LINES = 8

_tracer = trace.get_tracer(__name__)


def search_around_contour(
    evaluator: Evaluator, most: Buffers, runs: Runs, on_progress: OnProgress, prunes: bool = False
) -> Found:
    """Pruning leaves out some simulations, and changes nothing else."""
    assert runs.first.cluster.nodes
    search = LocalSearch(
        evaluator, most, runs.first.cluster.nodes.pods_per_node, runs.request_count
    )
    with _tracer.start_as_current_span("search.contour"):
        actives = search.trace_contour(lambda fraction: on_progress(0.4 * fraction))
    if prunes:
        search.prune(actives, runs.first.cluster.standby_cost)
    with _tracer.start_as_current_span("search.around"):
        search.look_around(lambda fraction: on_progress(0.4 + 0.55 * fraction))
    if not search.total_pods:
        affordable = _LAST_RESORT_WORK // (runs.request_count + 500 * len(runs.scenarios))
        return last_resort(evaluator, most, affordable, on_progress)
    best = contour.cheapest(search.total_pods)
    least = {point.active: point for point in sorted(search.total_pods, reverse=True)}
    points = {active: least[active] for active in actives if active in least} | {best.active: best}
    alone = {point: total for point, total in search.total_pods.items() if not point.standby}
    return judged(
        evaluator,
        sorted(points.values()),
        best,
        contour.cheapest(alone) if alone else None,
        is_thinned=bool(actives) and len(actives) <= actives[-1] - actives[0],
    )


class LocalSearch:
    def __init__(
        self, evaluator: Evaluator, most: Buffers, pods_per_node: int, request_count: int
    ) -> None:
        self._evaluator, self._most, self._slots = evaluator, most, pods_per_node
        self._point_count, self._centre_count = (
            min(max(work // request_count, least), most)
            for work, least, most in (_FRONTIER_POINTS, _CENTRES)
        )
        self._tried: set[Buffers] = set()
        self.total_pods: dict[Buffers, float] = {}  # Of the valid ones.
        self._least_cost: Callable[[Buffers], float] = lambda _: 0

    def trace_contour(self, on_progress: OnProgress) -> list[int]:
        """Returns the active counts that it has solved."""
        if self._visit([self._most]):
            return []  # There is no contour to start from.
        first, last = contour.frontier_ends(self._evaluator, self._most)
        end = self._most.active if last is None else last
        actives = sorted({first, *contour.spread(first, end, self._point_count - 2), end})
        points = contour.FrontierTracer(self._evaluator, self._most.standby, first, last).solve(
            actives, on_progress
        )
        # Contour tracing infers some points from others, which can be wrong here.
        step = 1
        while points := self._visit(points):
            points = [Buffers(a, s + step) for a, s in points if s + step <= self._most.standby]
            step *= 2
        return actives

    def prune(self, shown_actives: Iterable[int], standby_cost: float) -> None:
        """From now on, passes over buffers that must cost too much to be a centre, or be shown."""
        if not self.total_pods:
            return
        verdict = self._evaluator.verdicts([contour.cheapest(self.total_pods)])[0]
        serving, shown = verdict.outcome.serving_pods, set(shown_actives)

        def least_cost(point: Buffers) -> float:
            if point.active in shown or not point.standby:
                return 0
            # Beside all that serves, `active` slots are always awake, and `standby` more exist.
            return serving + point.active + standby_cost * point.standby

        self._least_cost = least_cost

    def look_around(self, on_progress: OnProgress) -> None:
        lines = ([0, *contour.spread(0, most, _LATTICE_LINES)] for most in self._most)
        self._visit(Buffers(*point) for point in product(*lines))
        # Where a buffer fills whole nodes, none of their room is wasted.
        whole = (thinned(range(0, most + 1, self._slots), _LATTICE_LINES) for most in self._most)
        self._visit(Buffers(*point) for point in product(*whole))
        self._descend(lambda _: True, on_progress)
        self._visit(Buffers(active, 0) for active in contour.spread(-1, self._most.active + 1, 32))
        self._descend(lambda point: point.standby == 0, lambda _: None)

    def _descend(self, is_allowed: Callable[[Buffers], bool], on_progress: OnProgress) -> None:
        done: set[Buffers] = set()
        while len(done) < _STEPS_A_CENTRE * self._centre_count:
            valid = [
                (total, point) for point, total in self.total_pods.items() if is_allowed(point)
            ]
            centres = [
                point
                for _, point in heapq.nsmallest(self._centre_count, valid)
                if point not in done
            ]
            if not centres:
                return
            if centres[0] == min(valid)[1] or len(done) < self._centre_count // 2:
                self._visit(filter(is_allowed, same_sum(centres[0])))
            # The cheapest first: its neighbours often push the others out of the ranking.
            done.add(centres[0])
            self._visit(filter(is_allowed, neighbours(centres[0], self._most, self._slots)))
            on_progress(len(done) / (len(done) + self._centre_count))

    def _visit(self, points: Iterable[Buffers]) -> list[Buffers]:
        """Returns those that miss a target."""
        wanted = within(points, self._most)
        centres = heapq.nsmallest(self._centre_count, self.total_pods.values())
        ceiling = centres[-1] + contour.COST_TIE if len(centres) == self._centre_count else math.inf
        new = sorted(point for point in wanted - self._tried if self._least_cost(point) <= ceiling)
        valid = [point for point, ok in zip(new, self._evaluator.valid(new), strict=True) if ok]
        self.total_pods.update(zip(valid, self._evaluator.total_pods(valid), strict=True))
        self._tried |= wanted
        return sorted(wanted - self.total_pods.keys())
