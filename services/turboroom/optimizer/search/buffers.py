"""The best buffers for a scenario, and the frontier that they lie on."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from opentelemetry import trace

from turboroom.optimizer.domain.plan import PolicyChoice
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.results import Outcome, TargetResult, Verdict, combined
from turboroom.optimizer.domain.scenario import NO_BOUNDS, Buffers, Runs, step_count
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.search.columns import ColumnSearch
from turboroom.optimizer.search.conclusions import Found, from_draws, unreachable
from turboroom.optimizer.search.crossing import search_crossings
from turboroom.optimizer.search.draws import DrawEvaluator
from turboroom.optimizer.search.frontier import search_frontier
from turboroom.optimizer.search.grid import last_resort, search_grid
from turboroom.optimizer.search.lattice import search_lattices
from turboroom.runtime.errors import WrongState

LONG_STEPS = 10_000
_LAST_RESORT_STEPS = 20_000_000

_tracer = trace.get_tracer(__name__)


class Searched(NamedTuple):
    best: Verdict
    active_only: Verdict | None
    verdicts: list[Verdict]  # Of the frontier.
    frontier_thinned: bool
    without_margin: Sizing | None
    peak: int  # In the buffer's pods.
    request_peak: int
    simulation_count: int
    choice: PolicyChoice | None = None  # Set: `best` is of its policy.

    @property
    def sizing(self) -> Sizing:
        if self.choice and not self.choice.policy.is_constant:
            return self.choice.policy
        return self.best.outcome.buffers

    @property
    def constant(self) -> Buffers:
        return (self.choice.constant if self.choice else self.best).outcome.buffers

    @property
    def frontier(self) -> list[Outcome]:
        return [verdict.outcome for verdict in self.verdicts]


Search = Callable[[Runs, Work], Searched]


def find_buffers(
    model: Model, runs: Runs, full_grid: bool, work: Work, near: Buffers | None = None
) -> Searched:
    """`near` is the answer to much the same question."""
    scenario = runs.first
    for index, target in enumerate(scenario.targets):
        if target.max_latency_ms < (least_ms := scenario.capacity.active_latency_ms):
            result = TargetResult(target, least_ms)
            raise unreachable(index, result, "the active latency of every start")

    with work.pool() as pool:
        with _tracer.start_as_current_span("search.prepare"):
            peak, offered, least_active, request_peak = model.prepare(runs, pool, work.interrupt)
        draws = DrawEvaluator(model, runs, pool, work.interrupt)
        evaluator, most = offered or draws, largest_to_try(peak, scenario.strides, scenario.bounds)
        with _blaming_the_bound(most.active < peak and scenario.bounds.active < NO_BOUNDS.active):
            if least_active:
                search = ColumnSearch(least_active, most, runs, pool)
                found = search.run(evaluator, full_grid, work.on_progress)
            elif full_grid:
                found = search_grid(evaluator, most, work.on_progress, scenario.strides)
            elif offered:
                found = search_frontier(offered, most, runs, work.on_progress)
            else:
                found = _search_draws(draws, most, runs, near, work)
        if found.best.outcome.buffers.active < scenario.least_active:
            # Only pools have such a floor, and there more active pods never hurt.
            lifted = found.best.outcome.buffers._replace(active=scenario.least_active)
            each = [model.judge(run, lifted, work.interrupt) for run in runs.scenarios]
            found = found._replace(best=combined(each, runs.needed), active_only=None)
    return Searched(
        found.best,
        found.active_only,
        found.frontier,
        found.is_thinned,
        found.without_margin,
        peak,
        request_peak or peak,
        evaluator.simulation_count + found.simulation_count,
    )


@contextlib.contextmanager
def _blaming_the_bound(is_cut_short: bool) -> Iterator[None]:
    try:
        yield
    except WrongState as error:
        if is_cut_short:
            error.args = (f"{error}; max_active allows no more",)
            error.details["field"] = "max_active"
        raise


def _search_draws(
    draws: DrawEvaluator, most: Buffers, runs: Runs, near: Buffers | None, work: Work
) -> Found:
    if (steps := step_count(runs.first)) < LONG_STEPS:
        search_lattices(draws, most, runs, work.on_progress)
    else:
        search_crossings(draws, most, runs, near, work.on_progress)
    return from_draws(draws) or last_resort(
        draws, most, _LAST_RESORT_STEPS // steps, work.on_progress, runs.first.strides
    )


def largest_to_try(peak: int, strides: Buffers, bounds: Buffers) -> Buffers:
    active, standby = (-(-peak // step) * step for step in strides)
    most_active = bounds.active // strides.active * strides.active
    return Buffers(min(active, most_active), min(standby, bounds.standby))
