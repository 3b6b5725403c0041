"""The node model's shortcuts for long traffic, against its thorough search."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.long_cases import long_on_nodes, thorough_search
from support.scenarios import buffer_pairs, on_nodes, plan_for, scenarios
from turboroom.core.interrupt import Interrupt, Interrupted
from turboroom.optimizer.domain.cluster import Dispatch, Nodes
from turboroom.optimizer.domain.results import combined
from turboroom.optimizer.domain.scenario import Buffers, Runs, Target
from turboroom.optimizer.models import nodes
from turboroom.optimizer.models.nodes.simulation import simulate_nodes
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.search.buffers import find_buffers
from turboroom.runtime.errors import WrongState

SHORT = 4000


@pytest.fixture
def all_is_long(monkeypatch):
    monkeypatch.setattr(nodes, "LONG_TRAFFIC", 0)


@pytest.fixture
def case(all_is_long):
    return replace(long_on_nodes(6, SHORT), targets=(Target(90, 1000), Target(97, 30_000)))


def verdict(case, buffers):
    return simulate_nodes(case, buffers, Interrupt(), case.window_ms).verdict


def assert_is_thorough(case):
    found, (thorough, _) = plan_for(case), thorough_search(case)
    assert (found.verdicts, found.best, found.active_only) == thorough[:3]


@pytest.mark.parametrize("bounds", [(9999, 9999), (9999, 0), (9999, 5), (20, 9999)])
def test_all_that_is_returned_is_valid_within_bounds_and_as_simulate_gives_it(case, bounds):
    case = replace(case, bounds=Buffers(*bounds))
    found = plan_for(case)
    assert found.simulation_count < 150
    for each in filter(None, [*found.verdicts, found.active_only]):
        buffers = each.outcome.buffers
        assert each.is_met
        assert each == verdict(case, buffers)
        assert all(count <= bound for count, bound in zip(buffers, bounds, strict=True))
    actives = [outcome.buffers.active for outcome in found.frontier]
    assert actives == sorted(set(actives))
    assert found.best.outcome == min(found.frontier, key=lambda outcome: outcome.total_pods)


def test_several_runs_are_judged_together(case):
    each = [replace(case, cluster=replace(case.cluster, seed=seed)) for seed in range(4)]
    found = find_buffers(nodes.NodeModel(), Runs(each, 3), False, Work(Interrupt()))
    assert found.best.is_met
    assert found.best == combined([verdict(run, found.best.outcome.buffers) for run in each], 3)


def test_the_plan_is_the_same_on_any_number_of_threads(case):
    assert plan_for(case, threads=1) == plan_for(case, threads=5)


def test_progress_rises_and_an_interrupt_stops_the_search(case):
    seen, interrupt = [], Interrupt()
    plan_for(case, on_progress=seen.append)
    assert len(seen) > 5
    assert [0, *seen, 1] == sorted([0, *seen, 1])
    with pytest.raises(Interrupted):
        plan_for(case, interrupt=interrupt, on_progress=lambda _: interrupt.set())


def test_the_thorough_search_decides_what_is_out_of_reach(case):
    with pytest.raises(WrongState, match="no buffer reaches"):
        plan_for(replace(case, bounds=Buffers(1, 1)))


def test_a_target_that_few_requests_decide_gets_the_thorough_search(case):
    assert_is_thorough(replace(case, targets=(Target(90, 1000), Target(100, 45_000))))


def test_short_traffic_gets_the_thorough_search():
    case = replace(on_nodes(3), targets=(Target(50, 1000),))
    assert plan_for(case).simulation_count == thorough_search(case)[1]
    assert_is_thorough(case)


@pytest.mark.parametrize("seed", range(4))
def test_pruning_only_saves_simulations(seed):
    case = long_on_nodes(seed, SHORT)
    (found, count), (pruned, pruned_count) = (thorough_search(case, each) for each in (False, True))
    assert pruned == found
    assert pruned_count <= count


@given(
    scenarios(),
    buffer_pairs,
    buffer_pairs,
    st.builds(Nodes, st.integers(1, 6), st.sampled_from([None, 0, 70, 40_000])),
)
def test_the_least_cost_that_pruning_relies_on(case, buffers, other, on):
    case = replace(case, cluster=replace(case.cluster, dispatch=Dispatch.FIRST_READY, nodes=on))
    least = verdict(case, other).outcome.serving_pods + buffers.active
    least += case.cluster.standby_cost * buffers.standby
    assert verdict(case, buffers).outcome.total_pods >= least - 1e-9


@pytest.mark.slow
def test_rough_traffic_gets_the_thorough_search():
    """One hour again and again, on nodes so large that each is half of the cost."""
    assert_is_thorough(long_on_nodes(118))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2001, 2003, 2004, 2008])
def test_the_plan_is_within_one_percent_of_the_thorough_one(seed):
    """tests/benchmarks/long_search.py measures this on many more cases."""
    case = long_on_nodes(seed)
    found, (thorough, count) = plan_for(case), thorough_search(case)
    assert found.best.outcome.total_pods <= 1.01 * thorough.best.outcome.total_pods
    assert found.simulation_count < count / 4
