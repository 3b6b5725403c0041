"""The search for a pool with random delays, against a simulation of every pair of buffers."""

from dataclasses import replace
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.scenarios import plan_for, scenarios, with_random_delays, with_settings
from turboroom.core.interrupt import Interrupt, Interrupted
from turboroom.optimizer.domain.capacity import Dispatch
from turboroom.optimizer.domain.results import combined
from turboroom.optimizer.domain.scenario import Buffers, Runs, Target
from turboroom.optimizer.models import model_for
from turboroom.optimizer.models.pool.events import simulate_events
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.search import columns
from turboroom.optimizer.search.buffers import find_buffers
from turboroom.optimizer.search.contour import cheapest
from turboroom.runtime.errors import WrongState


def judge(runs, buffers):
    each = [simulate_events(run, buffers, Interrupt()).verdict for run in runs.scenarios]
    return combined(each, runs.needed)


@pytest.fixture
def as_if_long(monkeypatch):
    monkeypatch.setattr(columns, "_ALL_COLUMNS_STEPS", 0)
    monkeypatch.setattr(columns, "_SEARCH_STEPS", 0)
    monkeypatch.setattr(columns, "_TASK_STEPS", 0)


@settings(max_examples=settings().max_examples // 2)
@given(
    scenarios(most_clumps=4, largest_clump=6, with_targets=True),
    st.sampled_from([3, 9000]),
    st.sampled_from([(1, 1), (3, 2)]),
    st.builds(Buffers, st.integers(0, 30), st.integers(0, 30)),
)
def test_the_plan_is_the_cheapest_valid_pair(case, spread, counts, bounds):
    ranges = {"resume_spread_ms": spread, "scale_up_spread_ms": 2 * spread}
    case = replace(with_settings(case, dispatch=Dispatch.FIRST_READY, **ranges), bounds=bounds)
    runs = Runs([with_settings(case, seed=seed) for seed in range(counts[0])], counts[1])
    pairs = product(*(range(min(bound, len(case.arrivals)) + 1) for bound in bounds))
    verdicts = [judge(runs, Buffers(*pair)) for pair in pairs]
    valid = {each.outcome.buffers: each for each in verdicts if each.is_met}
    model, work = model_for(case.capacity), Work(Interrupt(), threads=1)
    try:
        found = find_buffers(model, runs, False, work)
    except WrongState:
        assert not valid
        return
    totals = {pair: v.outcome.total_pods for pair, v in valid.items() if max(pair) <= found.peak}
    assert found.best == valid[cheapest(totals)]
    assert found.active_only == valid.get(min((p for p in valid if not p.standby), default=None))
    assert found.best in found.verdicts
    assert all(each == valid[each.outcome.buffers] for each in found.verdicts)


@pytest.mark.parametrize("seed", range(12))
def test_a_few_columns_come_near_all_of_them(as_if_long, seed):
    case = with_random_delays(seed)
    found, whole = plan_for(case, threads=1), plan_for(case, full_grid=True, threads=1)
    assert 1 <= found.best.outcome.total_pods / whole.best.outcome.total_pods <= 1.005
    assert found.best == judge(Runs([case]), found.best.outcome.buffers)
    assert found.simulation_count <= 60
    assert found == plan_for(case, threads=3)


def test_a_target_is_called_unreachable_only_after_every_column(as_if_long):
    case = replace(with_random_delays(0), targets=(Target(100, 1000),), bounds=Buffers(0, 5))
    with pytest.raises(WrongState, match="no buffer reaches"):
        plan_for(case)
    with pytest.raises(WrongState, match="no buffer that was tried reaches"):
        plan_for(replace(case, bounds=Buffers(0, 1000)))


def test_an_interrupt_stops_the_search_midway():
    interrupt = Interrupt()
    with pytest.raises(Interrupted):
        plan_for(with_random_delays(0), interrupt=interrupt, on_progress=lambda _: interrupt.set())
