"""The lane kernels and their shortcuts against the scalar kernel, bit for bit."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.scenarios import bursty, scenario, scenarios
from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation.pool import scans
from turboroom.optimizer.domain.capacity import Dispatch
from turboroom.optimizer.domain.scenario import Buffers, Target
from turboroom.optimizer.models.pool import evaluators, lane_traffic
from turboroom.optimizer.models.pool.evaluators import (
    LaneEvaluator,
    ScalarEvaluator,
    best_evaluator,
)
from turboroom.runtime.durations import MAX_MS

POOL = ThreadPoolExecutor(2)
each_rule = pytest.mark.parametrize("dispatch", Dispatch)


@pytest.fixture(params=["avx2_16", "avx2_32", "portable_16", "portable_32"])
def build(request):
    if request.param.startswith("avx2") and not scans.HAS_AVX2:
        pytest.skip("this processor lacks AVX2")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TURBOROOM_NO_AVX2", "1" if request.param.startswith("portable") else "")
        if request.param.endswith("32"):
            patch.setattr(lane_traffic, "NARROW_PEAK", 0)
        traffic = lane_traffic.prepare(scenario([0]), POOL, Interrupt())
        assert evaluators.lane_kernel(traffic).__name__.endswith(request.param)
        yield


def assert_same_as_scalar(case, shares, focus_share=0):
    """Candidates are given as shares of the peak."""
    lanes, peak = best_evaluator(case, POOL, Interrupt())
    assert isinstance(lanes, LaneEvaluator)
    least = round(focus_share * peak)
    lanes.focus(least)
    candidates = [Buffers(least + round(a * (peak - least)), round(s * peak)) for a, s in shares]
    expected = ScalarEvaluator(case, POOL, Interrupt()).verdicts(candidates)
    assert lanes.verdicts(candidates) == expected
    assert lanes.valid(candidates) == [not verdict.missed for verdict in expected]
    assert lanes.total_pods(candidates) == [verdict.outcome.total_pods for verdict in expected]


share = st.integers(0, 20).map(lambda twentieths: twentieths / 20)


@given(scenarios(with_targets=True), st.lists(st.tuples(share, share), min_size=1, max_size=20))
@pytest.mark.slow
def test_random_scenarios(build, case, shares):
    assert_same_as_scalar(case, shares)


@each_rule
@pytest.mark.parametrize("seed", range(12))
def test_long_traffic_that_laps_the_rings(build, dispatch, seed):
    shares = np.random.default_rng(seed).random((19, 2)) ** 2
    assert_same_as_scalar(bursty(seed, dispatch), shares)


@each_rule
@pytest.mark.slow
def test_an_excerpt_has_the_same_late_requests(dispatch):
    shortened = 0
    for seed in range(300):
        case, random = bursty(seed, dispatch), np.random.default_rng(seed)
        focus_share = random.uniform(0.1, 0.8)
        assert_same_as_scalar(case, random.random((8, 2)) ** (4, 1), focus_share)
        whole = lane_traffic.prepare(case, POOL, Interrupt())
        least = round(focus_share * whole.peak)
        shortened += lane_traffic.excerpt(case, whole, least, POOL, Interrupt()) is not whole
    assert shortened > 100


@each_rule
@pytest.mark.parametrize(
    ("times", "bits"),
    [
        ([0], 16),
        (np.repeat(np.arange(30) * 60_000, 10_000)[:30_000], 16),
        (np.repeat(np.arange(30) * 400_000, 10_000), 16),
        (np.zeros(10_001), 32),
        (np.arange(100_000) * 10, 32),
        (np.zeros(1_000_000), 32),
    ],
)
def test_the_edges_of_the_lane_widths(dispatch, times, bits):
    case = scenario(times, targets=[Target(50, 1000), Target(90, 45_000)], dispatch=dispatch)
    assert lane_traffic.prepare(case, POOL, Interrupt()).lane_bits == bits
    assert_same_as_scalar(case, [(0, 0), (1, 1), (0, 1), (1, 0), (0.5, 0.9)])


@each_rule
def test_the_longest_window_with_the_longest_delays(build, dispatch):
    case = scenario(
        [0, 0, 1, MAX_MS // 2, MAX_MS - 1, MAX_MS, MAX_MS],
        MAX_MS,
        MAX_MS,
        [Target(50, MAX_MS // 2)],
        resume_latency_ms=MAX_MS // 3,
        scale_up_latency_ms=MAX_MS,
        idle_timeout_ms=MAX_MS,
        dispatch=dispatch,
    )
    assert_same_as_scalar(case, [(a / 4, s / 4) for a in range(5) for s in range(5)])


def test_the_scalar_kernel_takes_over_where_lanes_would_need_too_much_memory():
    with mock.patch.object(evaluators, "MAX_RING_BYTES", 1000):
        evaluator, peak = best_evaluator(scenario([0, 0]), POOL, Interrupt())
    assert (type(evaluator), peak) == (ScalarEvaluator, 2)
