"""The search for a cluster with long traffic."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.checks import slow_after
from support.scenarios import a_long_day
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.checks.further_runs import Draws
from turboroom.optimizer.models import model_for
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.search.buffers import find_buffers
from turboroom.optimizer.search.crossing import least_that


@pytest.mark.parametrize("seed", slow_after(1, [2000, 2001, 2002]))
def test_the_search_against_the_full_grid(seed):
    """tests/benchmarks/cluster_search.py measures this on many more."""
    case = a_long_day(seed)
    runs = Draws(count=2, share=1).runs(case, Interrupt())
    found, alone, grid = (
        find_buffers(model_for(case.cluster), runs, full, Work(Interrupt(), threads=threads))
        for full, threads in ((False, 2), (False, 1), (True, 2))
    )
    assert found.best.is_safe
    assert 1 <= found.best.outcome.total_pods / grid.best.outcome.total_pods <= 1.02
    assert found == alone
    assert found.simulation_count < grid.simulation_count / 3


@given(st.integers(0, 60), st.integers(-9, 70))
def test_the_least_that_holds_is_found_from_any_guess(least, guess):
    assert least_that(lambda n: n >= least, guess, 0, 50) == (least if least <= 50 else None)
