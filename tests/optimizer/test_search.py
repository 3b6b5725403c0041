"""Contour tracing against the full grid."""

from hypothesis import given, settings

from support.scenarios import scenarios
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.model import Buffers
from turboroom.optimizer.plan import judge, make_plan


def plan_for(case, full_grid=False):
    return make_plan(case, full_grid, Interrupt(), lambda fraction: None)


@settings(max_examples=settings().max_examples // 2)
@given(scenarios(most_clumps=6, largest_clump=7, with_targets=True))
def test_the_search_against_every_pair_of_buffers(case):
    plan, grid_plan = plan_for(case), plan_for(case, full_grid=True)
    span = range(plan.peak + 1)
    grid = {(a, s): judge(case, Buffers(a, s), Interrupt()) for a in span for s in span}
    valid = {buffers: verdict.outcome for buffers, verdict in grid.items() if not verdict.missed}
    lowest = min(outcome.total_pods for outcome in valid.values())
    best = min(buffers for buffers, outcome in valid.items() if outcome.total_pods <= lowest + 1e-9)
    assert grid_plan.best == grid[best]

    assert plan.best == grid[plan.best.outcome.buffers]
    assert plan.no_buffer == grid[0, 0]
    assert plan.active_only == grid[min(b for b in valid if b[1] == 0)]
    for outcome in plan.frontier:
        active, standby = outcome.buffers
        assert outcome == valid[active, standby]
        assert (active, standby - 1) not in valid

    # Tracing is exact where more pods never hurt.
    if all((a + 1, s) in valid or a == plan.peak for a, s in valid) and all(
        (a, s + 1) in valid or s == plan.peak for a, s in valid
    ):
        assert plan.frontier == grid_plan.frontier
        assert plan.best == grid_plan.best
