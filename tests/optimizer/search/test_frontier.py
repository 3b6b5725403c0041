"""The search and its shortcuts against the full grid."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.scenarios import bursty, optimize_request, plan_for, plan_of, scenario, scenarios
from turboroom.core.interrupt import Interrupt, Interrupted
from turboroom.optimizer.domain.capacity import Dispatch
from turboroom.optimizer.domain.scenario import Buffers, Target
from turboroom.optimizer.models.pool import evaluators
from turboroom.optimizer.models.pool.simulation import simulate_pods, without_buffers
from turboroom.optimizer.search import contour

each_rule = pytest.mark.parametrize("dispatch", Dispatch)


def scalar(case, *buffers):
    return simulate_pods(case, Buffers(*buffers), Interrupt()).verdict


@settings(max_examples=settings().max_examples // 2)
@given(scenarios(most_clumps=6, largest_clump=7, with_targets=True))
@pytest.mark.slow
def test_both_searches_against_the_scalar_kernel_on_every_pair(case):
    plan, grid_plan = plan_for(case), plan_for(case, full_grid=True)
    span = range(plan.peak + 1)
    grid = {(a, s): scalar(case, a, s) for a in span for s in span}
    valid = {buffers: verdict.outcome for buffers, verdict in grid.items() if not verdict.missed}
    lowest = min(outcome.total_pods for outcome in valid.values())
    best = min(buffers for buffers, outcome in valid.items() if outcome.total_pods <= lowest + 1e-9)
    assert grid_plan.best == grid[best]

    assert plan.best == grid[plan.best.outcome.buffers]
    assert without_buffers(case, Interrupt()) == grid[0, 0]
    assert plan.active_only == grid[min(b for b in valid if b[1] == 0)]
    for outcome in plan.frontier:
        active, standby = outcome.buffers
        assert outcome == valid[active, standby]
        assert (active, standby - 1) not in valid

    # The search relies on the first, and is exact where the second holds.
    assert all((a + 1, s) in valid or a == plan.peak for a, s in valid)
    if all((a, s + 1) in valid or s == plan.peak for a, s in valid):
        assert plan.frontier == grid_plan.frontier
        assert plan.best == grid_plan.best


@each_rule
@pytest.mark.parametrize("seed", range(20))
def test_excerpts_and_thinning_keep_the_best_plan_of_the_full_grid(dispatch, seed):
    case = bursty(seed, dispatch, length=3000, largest_burst=70)
    expected = plan_for(case, full_grid=True)
    assert plan_for(case).best == expected.best
    with mock.patch.object(contour, "MAX_FRONTIER_POINTS", 4):
        thinned = plan_for(case)
    assert (thinned.best, thinned.active_only) == (expected.best, expected.active_only)
    assert thinned.best.outcome in thinned.frontier
    assert len(thinned.frontier) <= 4


@given(st.lists(st.booleans(), min_size=144, max_size=144))
def test_the_search_ends_on_a_boundary_even_where_more_standby_hurts(noise):
    least_active = [sum(noise[s * 12 : s * 12 + 11]) for s in range(12)]
    evaluator = mock.Mock(valid=lambda tried: [a >= least_active[s] for a, s in tried])
    first, last = contour.frontier_ends(evaluator, Buffers(11, 11))
    tracer = contour.FrontierTracer(evaluator, 11, first, last)
    for active, standby in tracer.solve(range(first, last + 1), lambda _: None):
        assert active >= least_active[standby]
        assert standby == 0 or active < least_active[standby - 1]


@pytest.mark.parametrize(("size", "points"), [(2000, 2000), (2001, 1999)])
def test_the_frontier_is_whole_up_to_2000_points(optimizer, size, points):
    traffic = {"arrivals": {"timeMs": [0] * (size - 1)}}
    targets = [{"percentile": 100, "maxLatency": "30s"}]
    plan = plan_of(optimizer, optimize_request(traffic=traffic, targets=targets))
    assert (len(plan.frontier), plan.frontier_thinned) == (points, size > 2000)
    assert ("FRONTIER_THINNED" in {each.reason for each in plan.notices}) == (size > 2000)


@each_rule
def test_a_thinned_frontier_has_the_best_plan_of_the_whole_one(dispatch):
    random = np.random.default_rng(3)
    times = [
        start + random.integers(0, span, 6000) for start, span in ((0, 50_000), (10**6, 90_000))
    ]
    targets = [Target(40, 1000), Target(99, 30_000)]
    case = scenario(np.concatenate(times), 0, 10**8, targets, dispatch=dispatch, standby_cost=0.3)
    plan = plan_for(case)
    with mock.patch.object(contour, "MAX_FRONTIER_POINTS", 10**6):
        whole = plan_for(case)
    assert (plan.frontier_thinned, whole.frontier_thinned) == (True, False)
    assert plan.best == whole.best
    assert set(plan.frontier) < set(whole.frontier)


@each_rule
def test_the_plan_is_the_same_on_any_machine(dispatch, monkeypatch):
    case = bursty(5, dispatch, largest_burst=400)
    monkeypatch.setattr(evaluators, "_TASK_STEPS", 1)
    plans = []
    for cores, no_avx2 in ((1, ""), (2, "1"), (7, "")):
        monkeypatch.setattr(
            "turboroom.optimizer.models.work.usable_cores", lambda cores=cores: cores
        )
        monkeypatch.setenv("TURBOROOM_NO_AVX2", no_avx2)
        plans.append(plan_for(case))
    monkeypatch.setattr(evaluators, "MAX_RING_BYTES", 0)
    assert plans == [plan_for(case)] * 3


@each_rule
def test_an_interrupt_stops_the_search_midway(dispatch):
    interrupt = Interrupt()
    with pytest.raises(Interrupted):
        plan_for(bursty(5, dispatch), interrupt=interrupt, on_progress=lambda _: interrupt.set())


@pytest.mark.slow
def test_a_dip_in_a_flat_cost_curve_is_found_between_the_points():
    def total_pods(tried):
        return [a + s - 0.5 * (a == 15_008) for a, s in tried]

    evaluator = mock.Mock(
        valid=lambda tried: [a + s >= 20_000 for a, s in tried], total_pods=total_pods
    )
    tracer = contour.FrontierTracer(evaluator, 20_000, 0, 20_000)
    points = tracer.solve(contour.thinned(0, 20_000), lambda _: None)
    assert (15_008, 4992) not in points
    totals = dict(zip(points, total_pods(points), strict=True))
    assert contour.cheapest_between(evaluator, tracer, totals) == (15_008, 4992)
