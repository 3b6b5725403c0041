"""The kernel and its report against the pod-by-pod model."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.reference import Reference
from support.scenarios import buffer_pairs, bursty, report_of, scenario, scenarios, simulate_request
from turboroom.core.interrupt import Interrupt, Interrupted
from turboroom.optimizer.domain.capacity import Dispatch
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS
from turboroom.optimizer.domain.percentiles import rank
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.pool.simulation import simulate_pods
from turboroom.optimizer.report.timeline import MAX_BINS
from turboroom.runtime.durations import MAX_MS

each_rule = pytest.mark.parametrize("dispatch", Dispatch)


def summary(latencies):
    ordered = sorted(latencies)
    places = [math.ceil(Fraction(p * len(ordered), 100)) for p in (50, 90, 95, 99, 100)]
    return (*(ordered[place - 1] for place in places), sum(ordered) / len(ordered))


def assert_matches_the_model(case, buffers, points):
    model, found = Reference(case, buffers), report_of(case, buffers, points)
    assert simulate_pods(case, buffers, Interrupt()).latencies_ms.tolist() == model.latencies
    assert found.outcome.latency == summary(model.latencies)
    assert found.tiers == tuple(model.tiers[tier] for tier in found.tiers._fields)

    cost = [ms / case.window_ms for ms in model.pod_ms(0, case.window_ms)]
    cost[2] *= case.pool.standby_cost
    assert found.cost_by_state == pytest.approx([*cost, 0], rel=1e-12)
    assert found.outcome.serving_pods == pytest.approx(cost[-1], rel=1e-12)
    assert found.outcome.overhead_pods == pytest.approx(sum(cost[:-1]), rel=1e-12)

    assert 1 <= len(found.timeline) <= points
    assert [point.start_ms for point in found.timeline] == [
        *range(0, case.window_ms, found.step_ms)
    ]
    for point in found.timeline:
        start, end = point.start_ms, min(point.start_ms + found.step_ms, case.window_ms)
        assert point.pods[:7] == pytest.approx(
            [ms / (end - start) for ms in model.pod_ms(start, end)]
        )
        assert sum(point.pods[:5]) == pytest.approx(sum(buffers))
        arrived = [
            ms for ms, t in zip(model.latencies, model.times, strict=True) if start <= t < end
        ]
        assert point.arrival_count == len(arrived)
        assert point.latency == (summary(arrived) if arrived else None)

    assert len(found.distribution) <= MAX_BINS
    assert sum(count for _, _, count in found.distribution) == len(model.latencies)
    for low, high, count in found.distribution:
        assert count == sum(low <= ms <= high for ms in model.latencies)


@given(scenarios(), buffer_pairs, st.integers(1, 8))
def test_random_scenarios(case, buffers, points):
    assert_matches_the_model(case, buffers, points)


@each_rule
@pytest.mark.parametrize("seed", range(3))
def test_busy_scenarios_with_many_different_latencies(dispatch, seed):
    random = np.random.default_rng(seed)
    times = np.concatenate([random.integers(0, 900_000, 900), random.integers(0, 20_000, 300)])
    case = scenario(times, random.integers(0, 99_000, len(times)), dispatch=dispatch)
    assert_matches_the_model(case, Buffers(10 + seed, 45), 5)


@each_rule
@pytest.mark.parametrize("buffers", [Buffers(0, 0), Buffers(1, 0), Buffers(0, 1), Buffers(3, 3)])
def test_one_request(dispatch, buffers):
    assert_matches_the_model(scenario([0], dispatch=dispatch), buffers, 10)


@each_rule
def test_the_longest_window_with_the_longest_delays(dispatch):
    case = scenario(
        [0, 0, 1, MAX_MS // 2, MAX_MS - 1, MAX_MS, MAX_MS],
        MAX_MS,
        MAX_MS,
        resume_latency_ms=MAX_MS // 3,
        scale_up_latency_ms=MAX_MS,
        idle_timeout_ms=MAX_MS,
        dispatch=dispatch,
    )
    assert_matches_the_model(case, Buffers(1, 2), 50)


@each_rule
def test_a_million_requests_in_one_instant(dispatch):
    # With all in one instant, scaling the requests and the buffers scales every count.
    few = Reference(scenario([5] * 100, 7000, 600_000, dispatch=dispatch), Buffers(20, 72))
    case = scenario(np.full(1_000_000, 5), 7000, 600_000, dispatch=dispatch, standby_cost=1)
    found = report_of(case, Buffers(200_000, 720_000), 300)
    assert found.outcome.latency == summary(few.latencies)
    assert found.tiers == tuple(few.tiers[tier] * 10_000 for tier in found.tiers._fields)
    assert found.cost_by_state[:7] == pytest.approx([ms / 60 for ms in few.pod_ms(0, 600_000)])


@pytest.mark.slow
def test_sums_that_pass_63_bits():
    count = 30_000_000
    case = scenario(np.zeros(count, np.int64), MAX_MS, MAX_MS, standby_cost=0.5)
    assert count * MAX_MS > 2**63
    found = report_of(case, Buffers(MAX_BUFFER_PODS, MAX_BUFFER_PODS), 1)
    assert found.outcome.serving_pods == pytest.approx(count)
    assert found.cost_by_state.serving == pytest.approx(count)
    assert found.outcome.overhead_pods == pytest.approx(1.5 * MAX_BUFFER_PODS)


@pytest.mark.parametrize(
    ("percentile", "count", "place"),
    [(99.9, 1000, 999), (99.9, 1001, 1000), (7.0, 100, 7), (100.0, 3, 3), (1e-9, 5, 1)],
)
def test_ranks_are_exact(percentile, count, place):
    assert rank(percentile, count) == place


@each_rule
def test_an_interrupt_stops_the_kernel(dispatch):
    interrupt = Interrupt()
    interrupt.set()
    with pytest.raises(Interrupted):
        simulate_pods(scenario([0], dispatch=dispatch), Buffers(0, 0), interrupt)


def test_the_interruptible_sort_gives_the_same_report(monkeypatch):
    case = bursty(3, Dispatch.FIRST_READY)
    expected = report_of(case, Buffers(2, 9), 5)
    monkeypatch.setattr("turboroom.optimizer.models.latencies._MOST_UNINTERRUPTED", 3)
    assert report_of(case, Buffers(2, 9), 5) == expected


def test_a_timeline_of_a_part_has_finer_steps_and_the_same_pods(optimizer):
    def timeline(**fields):
        patterns = {"length": "3600s", "parts": [{"steady": {"ratePerSecond": 1}}]}
        traffic = {"patterns": patterns, "podDuration": "20s"}
        return optimizer.Simulate(simulate_request(traffic=traffic, **fields)).timeline

    part = timeline(timelineStart="101s", timelineEnd="119s", maxTimelinePoints=10)
    assert part.points == timeline(maxTimelinePoints=1800).points[50:60]
    assert timeline(timelineStart="9000s") == timeline()
