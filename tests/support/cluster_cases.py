"""Small clusters of every sort, for tests of properties."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from support.scenarios import GI, in_cluster, of_sizes
from turboroom.kube.sizes import GPU, FrozenSize
from turboroom.optimizer.domain.cluster import BufferKind, Consolidation, Placement, System
from turboroom.optimizer.domain.nodes import NodeType
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.traffic.arrivals import Running
from turboroom.traffic.kinds import Owner, PodKind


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
