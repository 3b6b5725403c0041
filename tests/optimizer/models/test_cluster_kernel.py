"""The cluster model's kernels against their plain twin.

The twin also checks after every event that no node is overfull, and that every pod is served.
"""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.scenarios import GI, in_cluster, of_sizes, policies, report_of, under_an_autoscaler
from support.twin import run_twin
from turboroom.core.interrupt import Interrupt, Interrupted
from turboroom.kube.sizes import GPU, FrozenSize
from turboroom.optimizer.domain.cluster import BufferKind, Consolidation, Placement, System
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS
from turboroom.optimizer.domain.nodes import NodeType
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.cluster.simulation import kernels_for, layout_in, simulate_cluster
from turboroom.optimizer.models.steps import steps_in
from turboroom.runtime.durations import DAY_MS, MAX_MS
from turboroom.runtime.errors import Invalid
from turboroom.traffic.arrivals import Running
from turboroom.traffic.kinds import Owner, PodKind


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


def size(cpu, memory_gi, gpus=0):
    return FrozenSize({"cpu": cpu, "memory": memory_gi * GI} | ({GPU: gpus} if gpus else {}))


TYPES = [
    NodeType("m2", size(2, 8), 0.1),
    NodeType("m4", size(4, 16), 0.2),
    NodeType("r4", size(4, 32), 0.26),
    NodeType("few", FrozenSize(size(8, 32), pods=3), 0.39),
    NodeType("m16", size(16, 64), 0.8),
]
LARGEST = NodeType("g8", size(8, 32, 2), 2.0)  # It holds any pod.
SIZES = [size(0.5, 1), size(1, 1), size(1, 8), size(3, 4), size(6, 12), size(2, 4, 1)]

pod_kinds = st.builds(
    PodKind,
    st.sampled_from(SIZES),
    st.sampled_from([0, 0, 0, 5, 9]),
    st.sampled_from(Owner),
    st.none() | st.booleans(),
    st.sampled_from([0, 0, 3000]),
    st.sampled_from(["", "other"]),
    st.sampled_from([None, None, 0, 20_000]),
    st.sampled_from([False, False, False, True]),
)


@st.composite
def cases(draw):
    """Whole seconds make events meet in one instant, where their order matters."""
    tick = draw(st.sampled_from([1000, 1000, 333]))
    clump = st.tuples(
        st.integers(0, 30) | st.integers(0, 400), st.integers(1, 20), st.integers(0, 3)
    )
    times, now = [], 0
    for gap, count, spacing in draw(st.lists(clump, min_size=1, max_size=5)):
        now += gap * tick
        times += [now + index * spacing * tick for index in range(count)]
    life = (st.integers(0, 30) | st.integers(0, 600)).map(lambda ticks: ticks * tick)
    system = draw(st.sampled_from(System))
    case = in_cluster(
        times,
        np.resize(draw(st.lists(life, min_size=1, max_size=9)), len(times)),
        draw(st.integers(1, max(times) + 900_000)),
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
        can_evict=draw(st.none() | st.booleans()),
        evicted_start_over=draw(st.booleans()),
        consolidation=draw(
            st.sampled_from([*Consolidation, Consolidation.WHEN_EMPTY_OR_UNDERUTILIZED])
        ),
        has_frequent_loops=system is not System.KARPENTER and draw(st.booleans()),
        claims_booting_first=draw(st.booleans()),
        pull_ms=draw(st.sampled_from([0, 0, 40_000])),
        is_pre_pulled=draw(st.booleans()),
    )
    left_ms = np.array(draw(st.lists(life, max_size=10)), np.int64)
    running = Running(left_ms, None, draw(st.sampled_from([0, 0, 4])))
    case = replace(case, arrivals=replace(case.arrivals, running=running))
    if draw(st.integers(0, 3)):
        first, *others = draw(st.lists(pod_kinds, min_size=1, max_size=4))
        kinds = replace(first, is_background=False), *others
        numbers = [0, *draw(st.lists(st.integers(0, len(others)), max_size=7))]
        types = (*draw(st.lists(st.sampled_from(TYPES), max_size=3, unique=True)), LARGEST)
        case = of_sizes(case, kinds, numbers, types, draw(st.sampled_from(SIZES)))
    elif draw(st.booleans()):
        limit = FrozenSize(nodes=draw(st.integers(3, 12)))
        case = replace(case, capacity=replace(case.cluster, limit=limit))
    standby = draw(st.integers(0, 20)) if system is System.GKE else 0
    return case, Buffers(draw(st.integers(0, 20)), standby)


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
