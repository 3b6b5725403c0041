"""The pool's kernel for policies and random delays, against its plain twin."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.checks import refused
from support.event_reference import EventReference
from support.scenarios import (
    buffer_pairs,
    policies,
    report_of,
    scenario,
    scenarios,
    simulate_request,
    with_random_delays,
    with_settings,
)
from turboroom.core.interrupt import Interrupt, Interrupted
from turboroom.optimizer.domain.capacity import Dispatch
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS
from turboroom.optimizer.domain.policy import Policy, Steps
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.pool.events import simulate_events
from turboroom.optimizer.models.steps import steps_in
from turboroom.runtime.durations import MAX_MS

FIRST_READY = {"dispatch": Dispatch.FIRST_READY}


def assert_matches_the_twin(case, sizing):
    steps, found = steps_in(case, sizing), simulate_events(case, sizing, Interrupt())
    twin = EventReference(case, steps.first, steps.later.tolist())
    assert found.latencies_ms.tolist() == twin.latencies
    assert list(found.requests_by_tier) == twin.tiers
    assert found.verdict.outcome.total_pods == pytest.approx(twin.total_ms / case.window_ms)
    report = report_of(case, steps, 5)
    assert (report.outcome, report.peak_node_count) == (found.verdict.outcome, None)
    assert sum(report.cost_by_state) == pytest.approx(report.outcome.total_pods)


@given(
    scenarios(),
    buffer_pairs | policies(),
    st.sampled_from([0, 3, 9000]),
    st.sampled_from([0, 3000]),
    st.integers(0, 2**32 - 1),
)
def test_the_kernel_is_the_model(case, sizing, spread, delay, seed):
    ranges = {"resume_spread_ms": spread, "scale_up_spread_ms": 2 * spread, "seed": seed}
    case = with_settings(case, policy_delay_ms=delay, **ranges, **FIRST_READY)
    assert_matches_the_twin(replace(case, start_time_ms=seed % 60 * 1000), sizing)


@pytest.mark.parametrize("seed", range(40))
def test_steps_so_close_that_warm_and_kept_pods_mix(seed):
    random = np.random.default_rng(seed)
    settings = {
        "active_latency_ms": 1,
        "resume_latency_ms": 3,
        "scale_up_latency_ms": 8,
        "scale_up_spread_ms": 20 * (seed % 2),
        "idle_timeout_ms": int(random.choice([1, 20, 90])),
    }
    case = scenario(random.integers(0, 900, 400), 9, **settings, **FIRST_READY)
    times = np.unique([0, *random.integers(1, 1000, 60)])
    rows = np.column_stack([times, random.integers(0, 40, (len(times), 2))])
    assert_matches_the_twin(case, Steps(rows))


@pytest.mark.parametrize("seed", range(6))
def test_realistic_pools(seed):
    assert_matches_the_twin(with_random_delays(seed), Buffers(6 * seed, 40 - seed))


@given(scenarios(), buffer_pairs)
def test_a_policy_that_never_changes_is_first_ready(case, buffers):
    case = with_settings(case, **FIRST_READY)
    assert report_of(case, Policy(buffers), 7) == report_of(case, buffers, 7)


def test_the_largest_buffers_for_ten_years():
    case = scenario([0], window_ms=MAX_MS, standby_cost=1, **FIRST_READY)
    found = simulate_events(case, Buffers(MAX_BUFFER_PODS, MAX_BUFFER_PODS), Interrupt())
    assert found.verdict.outcome.total_pods == pytest.approx(2 * MAX_BUFFER_PODS)


def test_an_interrupt_stops_the_kernel():
    interrupt = Interrupt()
    interrupt.set()
    with pytest.raises(Interrupted):
        simulate_events(with_random_delays(0), Buffers(0, 0), interrupt)


def test_latencies_are_drawn_evenly_from_their_range_by_the_seed(optimizer):
    def latency(seed):
        traffic = {"arrivals": {"timeMs": list(range(0, 10**9, 500_000))}}
        cluster = {"scaleUpLatencyMax": "120s", "seed": seed}
        request = simulate_request(traffic=traffic, cluster=cluster)
        return optimizer.Simulate(request).outcome.latency

    found = latency(1)
    assert (found.p50_seconds, found.p90_seconds, found.max_seconds) == pytest.approx(
        (90, 114, 120), abs=2
    )
    assert latency(1) == found != latency(2)


@pytest.mark.parametrize(
    ("cluster", "words"),
    [
        ({"scaleUpLatencyMax": "90s", "dispatch": "DISPATCH_TIERED"}, "first-ready"),
        ({"scaleUpLatency": "60s", "scaleUpLatencyMax": "59s"}, "cluster.scale_up_latency_max"),
        ({"resumeLatencyMax": "61s"}, "cluster.resume_latency_max is '61s'"),
    ],
)
def test_bad_ranges(optimizer, cluster, words):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", words):
        optimizer.Simulate(simulate_request(cluster=cluster))
