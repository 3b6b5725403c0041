"""Policies in each model. Their kernels are held to their twins beside their other tests."""

from dataclasses import replace

import pytest

from support.scenarios import scenario
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.capacity import Dispatch
from turboroom.optimizer.domain.cluster import SYSTEM_DEFAULTS, BufferKind, System
from turboroom.optimizer.domain.policy import EVERY_DAY, Period, Policy
from turboroom.optimizer.domain.pool import Pool
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models import model_for
from turboroom.runtime.durations import HOUR_MS, MINUTE_MS

CAPACITIES = {
    "pool": Pool(dispatch=Dispatch.FIRST_READY),
    **{
        f"{system.value} {kind.value}": replace(SYSTEM_DEFAULTS[system], buffer_kind=kind)
        for system in System
        for kind in BufferKind
    },
}


def rush_at_nine(capacity, start_minute):
    case = scenario([9 * HOUR_MS] * 40, 10 * MINUTE_MS, 24 * HOUR_MS)
    case = replace(case, capacity=capacity, start_time_ms=0)
    period = Period(EVERY_DAY, start_minute, 9 * 60 + 5, Buffers(40, 0))
    policy = Policy(Buffers(0, 0), (period,))
    return model_for(capacity).judge(case, policy, Interrupt()).outcome


@pytest.mark.parametrize("name", CAPACITIES)
def test_a_period_helps_only_if_it_starts_early_and_costs_only_for_a_while(name):
    early, on_the_dot = (rush_at_nine(CAPACITIES[name], 9 * 60 - lead) for lead in (3, 0))
    assert early.latency.max_ms == 1000
    assert on_the_dot.latency.p50_ms >= 60_000
    assert early.overhead_pods < 40 * 45 / (24 * 60)  # Far less than an hour of them.


@pytest.mark.parametrize("name", CAPACITIES)
def test_a_delay_in_applying_a_policy_uses_up_its_lead(name):
    delayed = replace(CAPACITIES[name], policy_delay_ms=3 * MINUTE_MS)
    assert rush_at_nine(delayed, 9 * 60 - 3).latency.p50_ms >= 60_000
