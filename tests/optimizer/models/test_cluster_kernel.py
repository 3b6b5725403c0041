"""The cluster model's kernels against their plain twin, which also checks every slot."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.autoscaler_reference import AutoscalerReference
from support.scenarios import in_cluster, policies, report_of, under_an_autoscaler
from turboroom.core.interrupt import Interrupt, Interrupted
from turboroom.optimizer.domain.cluster import BufferKind, Placement, System
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS
from turboroom.optimizer.domain.policy import EVERY_DAY, Period, Policy
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.cluster.simulation import kernels_for, simulate_cluster
from turboroom.optimizer.models.steps import steps_in
from turboroom.runtime.durations import MAX_MS


def assert_matches_the_twin(case, sizing):
    steps = steps_in(case, sizing)
    scheduler, autoscaler = kernels_for(case, steps, Interrupt())
    scheduler.keep_choices()
    autoscaler.run()
    twin = AutoscalerReference(case, steps.first, scheduler.chosen_nodes, steps.later.tolist())
    assert scheduler.latencies_ms.tolist() == twin.latencies
    assert (*autoscaler.bill_ms, scheduler.serving_ms, autoscaler.peak_node_count) == (
        twin.awake_ms,
        twin.suspended_ms,
        twin.serving_ms,
        twin.peak_node_count,
    )
    assert all(pod.starts is not None for pod in twin.requests)

    found = report_of(case, sizing, 5)
    assert sum(found.tiers) == len(case.arrivals)
    assert sum(found.cost_by_state) == pytest.approx(found.outcome.total_pods)
    assert found.outcome.serving_pods == pytest.approx(twin.serving_ms / case.window_ms)
    return twin


@st.composite
def cases(draw):
    """Whole seconds make events meet in one instant, where their order matters."""
    tick = draw(st.sampled_from([1000, 1000, 333]))
    clump = st.tuples(
        st.integers(0, 30) | st.integers(0, 700), st.integers(1, 25), st.integers(0, 3)
    )
    times, now = [], 0
    for gap, size, spacing in draw(st.lists(clump, min_size=1, max_size=6)):
        now += gap * tick
        times += [now + index * spacing * tick for index in range(size)]
    life = (st.integers(0, 30) | st.integers(0, 900)).map(lambda ticks: ticks * tick)
    lives = draw(st.lists(life, min_size=1, max_size=9))
    system = draw(st.sampled_from(System))
    case = in_cluster(
        times,
        np.resize(lives, len(times)),
        draw(st.integers(1, max(times) + 1_500_000)),
        active_latency_ms=draw(st.sampled_from([0, 1000, 9000])),
        resume_latency_ms=draw(st.sampled_from([9000, 30_000])),
        scale_up_latency_ms=draw(st.sampled_from([30_000, 60_000])),
        resume_spread_ms=draw(st.sampled_from([0, 5000])),
        scale_up_spread_ms=draw(st.sampled_from([0, 60_000])),
        idle_timeout_ms=draw(st.sampled_from([1000, 120_000])),
        pods_per_node=draw(st.integers(1, 9)),
        scale_down_delay_ms=draw(st.sampled_from([0, 20_000, 120_000])),
        seed=draw(st.integers(0, 2**32 - 1)),
        system=system,
        placement=draw(st.sampled_from(Placement)),
        buffer_kind=draw(st.sampled_from(BufferKind)),
        can_evict=draw(st.booleans()),
        has_frequent_loops=system is not System.KARPENTER and draw(st.booleans()),
        claims_booting_first=draw(st.booleans()),
    )
    running = np.array(draw(st.lists(life, max_size=12)), np.int64)
    standby = draw(st.integers(0, 30)) if system is System.GKE else 0
    buffers = Buffers(draw(st.integers(0, 30)), standby)
    return replace(case, arrivals=case.arrivals.with_running(running)), buffers


@given(cases())
def test_the_kernel_is_the_model(case):
    assert_matches_the_twin(*case)


@given(cases(), st.data())
def test_the_kernel_is_the_model_while_the_buffers_change(case, data):
    case = replace(case[0], start_time_ms=data.draw(st.integers(0, 59)) * 1000)
    assert_matches_the_twin(case, data.draw(policies(case.cluster.has_standby_tier)))


def test_balloons_that_are_deleted_on_a_leaving_node_stay_deleted():
    """Their node is under half full, so it is drained, and a step falls into its last seconds."""
    case = in_cluster([170_000], 0, 180_000, pods_per_node=7, scale_down_delay_ms=0)
    case = replace(case, arrivals=case.arrivals.with_running(np.array([10**6] * 4 + [1] * 3)))
    policy = Policy(Buffers(0, 0), (Period(EVERY_DAY, 0, 1, Buffers(2, 0)),))
    twins = [
        assert_matches_the_twin(replace(case, start_time_ms=second * 1000), policy)
        for second in range(32, 56, 3)
    ]
    assert any(twin.had_spare_balloons for twin in twins)
    assert not any(twin.balloons or twin.spare_balloons for twin in twins)


@pytest.mark.parametrize("seed", range(9))
def test_realistic_clusters(seed):
    case = under_an_autoscaler(seed)
    assert_matches_the_twin(case, Buffers(3 * seed, min(20, case.bounds.standby)))


def test_an_evicted_pod_can_wait_again():
    """Its room is taken in the five seconds between the taint and the eviction."""
    running = np.array([400_000, 1000, 1000] * 2)
    twins = []
    for seed in range(8):  # In some, the loop comes at the right moment.
        case = in_cluster(
            [17_000] * 2,
            200_000,
            500_000,
            pods_per_node=3,
            scale_down_delay_ms=0,
            can_evict=True,
            seed=seed,
        )
        case = replace(case, arrivals=case.arrivals.with_running(running))
        twins.append(assert_matches_the_twin(case, Buffers(0, 0)))
    assert any(pod.was_evicted and pod.waited > 60_000 for twin in twins for pod in twin.pods)


def test_a_loop_orders_at_most_a_thousand_nodes():
    case = in_cluster([0] * 2001, 10**6, pods_per_node=1, scale_down_delay_ms=0, system=System.GKE)
    waits = np.unique(simulate_cluster(case, Buffers(0, 0), Interrupt()).latencies_ms)
    assert np.diff(waits).tolist() == [10_000, 10_000]


@pytest.mark.parametrize("system", System)
def test_the_largest_buffers_for_ten_years(system):
    case = in_cluster([0], 0, MAX_MS, pods_per_node=100_000, scale_down_delay_ms=0, system=system)
    found = simulate_cluster(case, Buffers(MAX_BUFFER_PODS, 0), Interrupt())
    assert found.verdict.outcome.total_pods == pytest.approx(MAX_BUFFER_PODS)


def test_an_interrupt_stops_the_kernel():
    interrupt = Interrupt()
    interrupt.set()
    with pytest.raises(Interrupted):
        simulate_cluster(under_an_autoscaler(0), Buffers(0, 0), interrupt)
