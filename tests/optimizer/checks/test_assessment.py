"""What a plan says besides its buffers."""

from collections import Counter
from dataclasses import replace
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.checks import refused
from support.plans import reasons_of, rows_of
from support.scenarios import optimize_request, plan_for, plan_of, scenarios, simulate_request
from turboroom.optimizer import planner
from turboroom.optimizer.checks import assessment
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.runtime.errors import WrongState

HOUR_MS = 3_600_000
INSTANT = [{"percentile": 100, "maxLatency": "1s"}]
# Google's own example.
STEADY = {
    "traffic": {"patterns": {"length": "3600s", "parts": [{"steady": {"ratePerSecond": 2}}]}},
    "cluster": {"scaleUpLatency": "90s"},
}


def pair(comparison):
    return comparison.outcome.buffers.active, comparison.outcome.buffers.standby


def test_the_settings_side_by_side_in_money(optimizer):
    today = {"active": 10, "standby": 500}
    plan = plan_of(
        optimizer, optimize_request(**STEADY, targets=INSTANT, current=today, pricePerPodHour=0.5)
    )
    rows = [
        rows_of(plan)[name] for name in ("rule_of_thumb", "active_only", "current", "no_buffer")
    ]
    assert [(pair(row), row.meets_targets) for row in rows] == [
        ((60, 120), True),
        ((180, 0), True),
        ((10, 500), False),
        ((0, 0), False),
    ]
    simulated = optimizer.Simulate(simulate_request(**STEADY, buffers=today)).outcome
    assert rows_of(plan)["current"].outcome.latency == simulated.latency
    assert rows_of(plan)["current"].outcome.cost.total_per_month == pytest.approx(
        simulated.cost.total_pods * 365
    )
    assert "PRICED_FROM_A_SHORT_WINDOW" in reasons_of(plan)
    assert "730 hours" in plan.assumptions[-1]


def test_a_day_is_priced_without_a_warning(optimizer):
    traffic = {"arrivals": {"timeMs": [0]}, "window": "86400s"}
    assert not plan_of(
        optimizer, optimize_request(traffic=traffic, targets=INSTANT, pricePerPodHour=1)
    ).warnings


def test_the_plan_under_stress_is_what_simulate_gives(optimizer):
    plan = plan_of(optimizer, optimize_request(**STEADY, targets=INSTANT))
    buffers = {"active": 60, "standby": 120}
    more = STEADY | {"traffic": STEADY["traffic"] | {"scale": 1.2}}
    slower = STEADY | {"cluster": {"scaleUpLatency": "135s"}}
    for row, case in (
        (rows_of(plan)["more_traffic"], more),
        (rows_of(plan)["slower_scale_up"], slower),
    ):
        assert row.outcome == optimizer.Simulate(simulate_request(**case, buffers=buffers)).outcome
        assert not row.meets_targets
    assert rows_of(plan)["more_traffic"].outcome.request_count == 8640


def test_a_percentile_that_holds_does_not_hide_an_incident(optimizer):
    quiet = list(range(0, 100 * HOUR_MS, HOUR_MS // 10))
    bursts = [5 * HOUR_MS + 100_000] * 4 + [50 * HOUR_MS + 100_000] * 7
    request = optimize_request(
        traffic={"arrivals": {"timeMs": quiet + bursts}, "startTime": "2026-01-01T00:00:00Z"},
        targets=[{"percentile": 90, "maxLatency": "1s"}],
        current={"active": 1, "standby": 4},
    )
    plan = plan_of(optimizer, request)

    def told(incidents):
        stretches = [incidents.worst_hour, *incidents.dry_spells]
        found = [
            (each.start_seconds, each.affected_request_count, each.request_count)
            for each in stretches
        ]
        return incidents.late_request_count, incidents.dry_spell_count, found

    assert (plan.best.buffers.active, plan.best.buffers.standby) == (1, 0)
    assert told(plan.incidents) == (9, 2, [(180_100, 6, 17), (18_100, 3, 4), (180_100, 6, 7)])
    # Of each burst two start at once, on the warm pod and the active one, and two are resumed.
    assert told(plan.current_incidents) == (7, 1, [(180_100, 5, 17), (180_100, 3, 7)])
    assert plan.start_time == request.traffic.start_time


@pytest.mark.slow
@given(scenarios(with_targets=True), st.integers(0, 12), st.integers(0, 12))
def test_a_bounded_search_finds_what_the_bounded_grid_does(case, active, standby):
    case = replace(case, bounds=Buffers(active, standby))

    def best(full_grid):
        try:
            return plan_for(case, full_grid).best
        except WrongState as error:
            return error.reason

    found = best(False)
    assert found == best(True)
    if found != "TARGET_UNREACHABLE":
        assert found.outcome.buffers.active <= active
        assert found.outcome.buffers.standby <= standby


def test_bounds(optimizer):
    plan = plan_of(optimizer, optimize_request(**STEADY, targets=INSTANT, maxStandby=0))
    assert (plan.best.buffers.active, pair(rows_of(plan)["rule_of_thumb"]), len(plan.frontier)) == (
        180,
        (180, 0),
        1,
    )
    with refused("FAILED_PRECONDITION", "TARGET_UNREACHABLE", "59 active"):
        plan_of(optimizer, optimize_request(**STEADY, targets=INSTANT, maxActive=59))


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"maxActive": -1}, "max_active"),
        ({"current": {"standby": -1}}, "current.standby"),
        ({"pricePerPodHour": "NaN"}, "price_per_pod_hour"),
        ({"traffic": {"arrivals": {"timeMs": [0]}, "scale": 0}}, "traffic.scale"),
    ],
)
def test_bad_fields(optimizer, fields, path):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", path):
        plan_of(optimizer, optimize_request(targets=INSTANT, **fields))


@pytest.mark.parametrize("current", [{"active": 0}, {"active": 7}, {"active": 180}])
def test_comparisons_that_share_buffers_share_one_simulation(optimizer, monkeypatch, current):
    spy = mock.Mock()

    def assess(model, *rest):
        spy.simulate.side_effect, spy.judge.side_effect = model.simulate, model.judge
        return assessment.assess(spy, *rest)

    monkeypatch.setattr(planner, "assess", assess)
    plan = plan_of(optimizer, optimize_request(**STEADY, targets=INSTANT, current=current))
    calls = [call.args[:2] for call in spy.method_calls]
    tried = Counter((buffers, run.capacity, len(run.arrivals)) for run, buffers in calls)
    assert (set(tried.values()), len(rows_of(plan))) == ({1}, 7)
