"""The search where a model gives *columns*: for a standby count, the fewest valid active pods.

The cheapest plan is then the cheapest column. Short traffic affords them all. Otherwise the gaps
between columns are split: first those beside the best, then those that may hold the cheapest plan.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import pairwise

from opentelemetry import trace

from turboroom.optimizer.domain.results import Outcome, Verdict
from turboroom.optimizer.domain.scenario import Buffers, Runs, step_count
from turboroom.optimizer.models.interface import Evaluator, LeastActive
from turboroom.optimizer.models.work import RUNS_AT_ONCE, OnProgress
from turboroom.optimizer.search.conclusions import Found, out_of_reach
from turboroom.optimizer.search.contour import cheapest
from turboroom.optimizer.search.grid import check_grid_size

_ALL_COLUMNS_STEPS = 500_000  # All are tried if they take no more.
_SEARCH_STEPS, _LEAST_COLUMNS = 5_000_000, 48
_TASK_STEPS = 20_000  # A shorter column is not worth its hand-over to a thread.
_LUCK = 2  # By how many active pods a column may lie below both of its neighbours.

_tracer = trace.get_tracer(__name__)


class ColumnSearch:
    def __init__(
        self, least_active: LeastActive, most: Buffers, runs: Runs, pool: Executor
    ) -> None:
        self._least_active, self._most, self._runs = least_active, most, runs
        self._steps = step_count(runs.first) * len(runs.scenarios)
        self._map = pool.map if self._steps >= _TASK_STEPS else map
        self._affordable = max(_SEARCH_STEPS // self._steps, _LEAST_COLUMNS)
        self._columns: dict[int, Verdict] = {}
        self._valid: dict[Buffers, float] = {}  # The total pods of the columns within the bounds.

    def run(self, evaluator: Evaluator, full_grid: bool, on_progress: OnProgress) -> Found:
        """The evaluator only explains a failure."""
        count = self._most.standby + 1
        if full_grid:
            check_grid_size(self._most)
        tries_all = full_grid or count * self._steps <= _ALL_COLUMNS_STEPS
        expected = count if tries_all else min(count, self._affordable)
        with _tracer.start_as_current_span("search.columns"):
            for standbys in self._all_rounds() if tries_all else self._chosen_rounds():
                self._add(standbys)
                on_progress(min(len(self._columns) / expected, 1))
        if not self._valid:
            raise out_of_reach(evaluator, self._most, is_certain=len(self._columns) == count)
        return self._conclude()

    def _add(self, standbys: list[int]) -> None:
        for verdict in self._map(self._least_active, standbys):
            buffers = verdict.outcome.buffers
            self._columns[buffers.standby] = verdict
            if buffers.active <= self._most.active:
                self._valid[buffers] = verdict.outcome.total_pods

    def _all_rounds(self) -> Iterator[list[int]]:
        standbys = range(self._most.standby + 1)
        return (list(standbys[first : first + RUNS_AT_ONCE]) for first in standbys[::RUNS_AT_ONCE])

    def _chosen_rounds(self) -> Iterator[list[int]]:
        yield sorted({0, self._most.standby})
        while gaps := self._gaps_to_split()[:RUNS_AT_ONCE]:
            yield [(gap.fewer.buffers.standby + gap.more.buffers.standby) // 2 for gap in gaps]

    def _gaps_to_split(self) -> list["_Gap"]:
        """The most promising first."""
        outcomes = (self._columns[standby].outcome for standby in sorted(self._columns))
        gaps = [gap for pair in pairwise(outcomes) if (gap := _Gap(*pair)).width > 1]
        has_time = len(self._columns) < self._affordable
        if not self._valid:
            return sorted(gaps, key=lambda gap: gap.least_active - gap.width) if has_time else []
        best = cheapest(self._valid)
        gaps = [
            gap
            for gap in sorted(gaps, key=lambda gap: gap.least_cost)
            if gap.least_active <= self._most.active and gap.least_cost < self._valid[best]
        ]
        beside = [gap for gap in gaps if best in (gap.fewer.buffers, gap.more.buffers)]
        return beside + [gap for gap in gaps if has_time and gap not in beside]

    def _conclude(self) -> Found:
        best = cheapest(self._valid)
        points: list[Buffers] = []
        for point in sorted(self._valid):
            if not points or point.standby < points[-1].standby:
                points.append(point)
        points = sorted({point.active: point for point in [*points, best]}.values())
        alone = self._columns[0]
        return Found(
            [self._columns[point.standby] for point in points],
            self._columns[best.standby],
            alone if alone.outcome.buffers in self._valid else None,
            is_thinned=len(points) <= points[-1].active - points[0].active,
            simulation_count=len(self._columns) * len(self._runs.scenarios),
        )


class _Gap:
    """The standby counts between two columns, with estimates from below of what they hold."""

    def __init__(self, fewer: Outcome, more: Outcome) -> None:
        self.fewer, self.more = fewer, more
        self.width = more.buffers.standby - fewer.buffers.standby
        self.least_active = max(min(fewer.buffers.active, more.buffers.active) - _LUCK, 0)
        # A standby pod replaces at most one active pod, and the rest of the cost grows evenly.
        share = min(max(fewer.buffers.active - self.least_active, 1) / self.width, 1)
        first, last = (each.total_pods - each.buffers.active for each in (fewer, more))
        self.least_cost = self.least_active + first + (last - first) * share
