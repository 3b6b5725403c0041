"""The cluster model's kernels against their plain twin.

The twin also checks after every event that no node is overfull, and that every pod is served.
"""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.cluster_cases import LARGEST, SIZES, TYPES, cases
from support.scenarios import in_cluster, of_sizes, policies, report_of, under_an_autoscaler
from support.twin import run_twin
from turboroom.core.interrupt import Interrupt, Interrupted
from turboroom.kube.sizes import FrozenSize
from turboroom.optimizer.domain.cluster import BufferKind, System
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.cluster.simulation import kernels_for, layout_in, simulate_cluster
from turboroom.optimizer.models.steps import steps_in
from turboroom.runtime.durations import DAY_MS, MAX_MS
from turboroom.runtime.errors import Invalid
from turboroom.traffic.kinds import PodKind


def assert_matches_the_twin(case, sizing):
    steps = steps_in(case, sizing)
    scheduler, autoscaler = kernels_for(case, layout_in(case), steps, Interrupt())
    scheduler.keep_choices()
    autoscaler.run()
    twin = run_twin(case, steps, scheduler.chosen_nodes)
    assert scheduler.latencies_ms.tolist() == [pod.latency for pod in twin.requests]
    assert (autoscaler.awake_ms, autoscaler.suspended_ms) == (twin.billed_ms(2), twin.billed_ms(3))
    assert (scheduler.serving_ms, scheduler.eviction_count, autoscaler.peak_node_count) == (
        twin.serving_ms(),
        twin.eviction_count,
        twin.peak_node_count,
    )

    found = report_of(case, sizing, 5)
    assert sum(found.tiers) == len(case.arrivals)
    assert sum(found.cost_by_state) == pytest.approx(found.outcome.total_pods)
    assert found.cost_by_state.serving == pytest.approx(found.outcome.serving_pods, abs=1e-6)
    return twin


@given(cases())
def test_the_kernel_is_the_model(case):
    assert_matches_the_twin(*case)


@pytest.mark.slow
@given(cases(), st.data())
def test_the_kernel_is_the_model_while_the_buffers_change(case, data):
    case = replace(case[0], start_time_ms=data.draw(st.integers(0, 59)) * 1000)
    assert_matches_the_twin(case, data.draw(policies(case.cluster.has_standby_tier)))


def busy(seed, **settings):
    """Enough nodes for Karpenter's budget to allow several at once."""
    random = np.random.default_rng(seed)
    times = [*random.integers(0, 900_000, 60), *random.integers(100_000, 130_000, 70)]
    lives = random.exponential(300_000, len(times)).astype(int)
    settings = {
        "scale_down_delay_ms": 0,
        "can_evict": True,
        "scale_up_spread_ms": 30_000,
    } | settings
    case = in_cluster(times, lives, 1_200_000, seed=seed, **settings)
    kinds = tuple(map(PodKind, SIZES[1:5]))
    return of_sizes(case, kinds, random.integers(0, 4, len(times)), (*TYPES[:2], LARGEST), SIZES[3])


@pytest.mark.slow
@pytest.mark.parametrize("kind", BufferKind)
@pytest.mark.parametrize("limit", [{}, {"cpu": 120}])
@pytest.mark.parametrize("system", System)
def test_busy_clusters(system, limit, kind):
    cases = (busy(n, system=system, buffer_kind=kind, limit=FrozenSize(limit)) for n in (4, 5, 6))
    twins = [assert_matches_the_twin(case, Buffers(6, 0)) for case in cases]
    assert any(twin.eviction_count for twin in twins)
    if system is System.KARPENTER and not limit:
        retired = [[node.retired_at for node in t.all_nodes if node.retired_at] for t in twins]
        assert any(twin.replacement_count for twin in twins)
        assert any(len(set(times)) < len(times) for times in retired)  # Several at once.


@pytest.mark.parametrize("system", System)
def test_the_nodes_stay_within_the_limit(system):
    case = busy(2, system=system, limit=FrozenSize(nodes=9), can_evict=False)
    found = simulate_cluster(case, Buffers(0, 0), Interrupt())
    assert found.peak_node_count == 9
    assert found.verdict.outcome.latency.max_ms < DAY_MS


@pytest.mark.parametrize("system", System)
def test_a_pod_that_the_limit_keeps_out_for_ever_is_given_up(system):
    case = in_cluster([0, 1], MAX_MS, pods_per_node=1, limit=FrozenSize(nodes=1), system=system)
    first, second = simulate_cluster(case, Buffers(0, 0), Interrupt()).latencies_ms
    assert first < 80_000 < 30 * DAY_MS < second < 31 * DAY_MS


def test_a_loop_orders_at_most_a_thousand_nodes():
    case = in_cluster([0] * 2001, 10**6, pods_per_node=1, has_frequent_loops=False)
    waits = np.unique(simulate_cluster(case, Buffers(0, 0), Interrupt()).latencies_ms)
    assert np.diff(waits).tolist() == [10_000, 10_000]


@pytest.mark.parametrize("kind", BufferKind)
@pytest.mark.parametrize("system", System)
def test_a_large_buffer_for_ten_years(system, kind):
    case = in_cluster(
        [0], 0, MAX_MS, pods_per_node=1000, scale_down_delay_ms=0, system=system, buffer_kind=kind
    )
    found = simulate_cluster(case, Buffers(100_000, 0), Interrupt())
    assert found.verdict.outcome.total_pods == pytest.approx(100_000)


def test_too_many_nodes_are_an_error():
    case = in_cluster(
        [0], pods_per_node=1, system=System.KARPENTER, buffer_kind=BufferKind.CAPACITY_BUFFER
    )
    with pytest.raises(Invalid, match="more than 524,288 nodes"):
        simulate_cluster(case, Buffers(MAX_BUFFER_PODS, 0), Interrupt())


def test_an_interrupt_stops_the_kernel():
    interrupt = Interrupt()
    interrupt.set()
    with pytest.raises(Interrupted):
        simulate_cluster(under_an_autoscaler(0), Buffers(0, 0), interrupt)
