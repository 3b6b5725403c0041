"""Policies through a real server: what it says of them, and what it refuses."""

import pytest

from support.checks import refused
from support.plans import reasons_of
from support.scenarios import optimize_request, plan_of, simulate_request
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

DATED = {"arrivals": {"timeMs": [0, 90_000]}, "startTime": "2026-01-05T07:59:00Z"}
DAY = {"start": "08:00", "end": "18:00"}
TARGETS = [{"percentile": 100, "maxLatency": "1s"}]


def test_a_policy_is_put_into_words(optimizer):
    policy = {
        "base": {"active": 1},
        "periods": [
            DAY | {"weekdays": [7, 1, 2, 3, 5], "buffers": {"active": 4, "standby": 8}},
            {"start": "9:30", "end": "24:00"},
        ],
        "timeZone": "Europe/London",
        "follow": {"lookback": "900s", "activeCover": "45s"},
        "max": {"active": 50, "standby": 6},
    }
    reply = optimizer.Simulate(simulate_request(traffic=DATED, policy=policy))
    assert reply.policy_description == [
        "Mon to Wed, Fri, Sun, 08:00 to 18:00 Europe/London: 4 active and 8 standby pods.",
        "Every day, 09:30 to 24:00 Europe/London: 0 active pods.",
        "At all other times: 1 active pod.",
        "On top of that: active pods for 45s of requests, at the rate of the last 15m.",
        "Never more than 50 active and 6 standby pods.",
    ]
    assert reply.outcome.buffers == pb.Buffers(active=5, standby=6)
    assert reply.cluster.dispatch == pb.DISPATCH_FIRST_READY
    assert not reply.cluster.HasField("nodes")


def test_the_weeks_are_laid_over_one_another_by_the_local_clock(optimizer):
    week_ms = 7 * 86_400_000
    times_ms = [60_000] * 30 + [week_ms + 60_000] * 10  # On two Mondays, at 09:00 in Berlin.
    traffic = DATED | {"arrivals": {"timeMs": times_ms}, "window": f"{2 * week_ms // 1000}s"}
    period = {"weekdays": [1], "start": "09:02", "end": "09:03", "buffers": {"active": 7}}
    policy = {"base": {"active": 1, "standby": 2}, "periods": [period], "timeZone": "Europe/Berlin"}
    week = optimizer.Simulate(simulate_request(traffic=traffic, policy=policy, withWeek=True)).week
    assert (week.time_zone, week.step.seconds, len(week.steps)) == ("Europe/Berlin", 300, 2016)
    assert [step for step in week.steps if step.requests_per_minute or step.active_pods != 1] == [
        pb.WeekStep(start_seconds=9 * 3600, requests_per_minute=4, active_pods=7, standby_pods=2)
    ]


def test_a_week_without_dates_starts_at_time_0_and_shows_the_following(optimizer):
    traffic = {"arrivals": {"timeMs": [0] * 10}, "window": "600s"}
    policy = {"follow": {"lookback": "120s", "activeCover": "60s"}}
    week = optimizer.Simulate(simulate_request(traffic=traffic, policy=policy, withWeek=True)).week
    steps = [(s.start_seconds, s.requests_per_minute, s.active_pods) for s in week.steps]
    assert (week.time_zone, steps) == ("", [(0, 2, 5), (300, 0, 0)])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"policy": {}, "buffers": {"active": 1}}, "either this or buffers"),
        ({"policy": {}, "cluster": {"dispatch": "DISPATCH_TIERED"}}, "first-ready for a policy"),
        ({"policy": {"base": {"active": -1}}}, "policy.base.active"),
        ({"policy": {"max": {"standby": -1}}}, "policy.max.standby"),
        ({"policy": {"timeZone": "Mars/Olympus"}}, "policy.time_zone"),
        ({"policy": {"timeZone": "localtime"}}, "policy.time_zone"),
        ({"policy": {"timeZone": "../zoneinfo/UTC"}}, "policy.time_zone"),
        ({"policy": {"follow": {"activeCover": "1s"}}}, "policy.follow.lookback"),
        ({"policy": {"follow": {"lookback": "0s"}}}, "policy.follow.lookback"),
        ({"policy": {"periods": [DAY | {"weekdays": [0]}]}}, "1 for Monday to 7 for Sunday"),
        ({"policy": {"periods": [DAY, DAY | {"end": "24:01"}]}}, "policy.periods[1].end"),
        ({"policy": {"periods": [DAY | {"start": "8am"}]}}, "policy.periods[0].start"),
        ({"policy": {"periods": [DAY | {"end": "02:00"}]}}, "over midnight, give two periods"),
        ({"policy": {"periods": [DAY]}, "traffic": {"arrivals": {"timeMs": [0]}}}, "start_time"),
        *(
            ({"policy": policy, "cluster": {"autoscaler": "AUTOSCALER_KARPENTER"}}, "no standby")
            for policy in (
                {"base": {"standby": 1}},
                {"periods": [DAY | {"buffers": {"standby": 1}}]},
                {"follow": {"lookback": "60s", "standbyCover": "1s"}},
            )
        ),
    ],
)
def test_a_bad_policy_is_refused_with_its_cause(optimizer, fields, words):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", words):
        optimizer.Simulate(simulate_request(**{"traffic": DATED} | fields))


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ({"periods": [DAY] * 201}, "the limit is 200"),
        (
            {"follow": {"lookback": "60s", "activeCover": "315360000s"}, "base": {"active": 9**7}},
            "reach",
        ),
        ({"periods": [DAY | {"buffers": {"active": 10**7}}]}, "its rises add up to 70,000,000"),
    ],
)
def test_a_policy_that_is_too_much_work_is_refused(optimizer, policy, words):
    with refused("INVALID_ARGUMENT", "LIMIT_EXCEEDED", words):
        optimizer.Simulate(simulate_request(traffic=DATED | {"window": "604800s"}, policy=policy))


def test_parts_of_a_policy_that_do_nothing_are_pointed_out(optimizer):
    inner = {"start": "10:00", "end": "11:00", "buffers": {"active": 30}}

    def warnings(**policy):
        return optimizer.Simulate(simulate_request(traffic=DATED, policy=policy)).warnings

    assert warnings(periods=[inner, DAY], max={"active": 30}) == []
    assert "period 2 never holds" in warnings(periods=[DAY, inner])[0]
    assert "its maximum allows" in warnings(base={"standby": 8}, max={"active": 30})[0]


def test_without_a_search_a_plan_has_no_policy(optimizer):
    plan = plan_of(optimizer, optimize_request(traffic=DATED, targets=TARGETS))
    assert not plan.HasField("policy")
    assert not plan.policy_description


def test_a_short_history_gets_the_constant_and_the_reason(optimizer):
    plan = plan_of(optimizer, optimize_request(traffic=DATED, targets=TARGETS, policySearch={}))
    assert plan.policy == pb.Policy(base=plan.best.buffers)
    assert plan.cluster.dispatch == pb.DISPATCH_FIRST_READY
    assert "TOO_SHORT_FOR_A_POLICY" in reasons_of(plan)
    assert not plan.policy_trials


@pytest.mark.parametrize(
    ("search", "traffic", "reason", "words"),
    [
        ({"kind": "POLICY_KIND_SCHEDULE"}, {}, "INVALID_FIELD", "traffic.start_time"),
        ({"kind": 9}, {}, "INVALID_FIELD", "policy_search.kind"),
        ({"timeZone": "CEST"}, {}, "INVALID_FIELD", "policy_search.time_zone"),
        ({}, {"window": "40000000s"}, "LIMIT_EXCEEDED", "at most 400"),
        ({}, DATED | {"window": "60s"}, "INVALID_FIELD", "before the last request"),
    ],
)
def test_a_bad_search_is_refused(optimizer, search, traffic, reason, words):
    traffic = {"arrivals": {"timeMs": [0]}} | traffic
    with refused("INVALID_ARGUMENT", reason, words):
        plan_of(optimizer, optimize_request(traffic=traffic, targets=TARGETS, policySearch=search))


def test_a_changing_buffer_was_compared_with_a_real_autoscaler(optimizer):
    cluster = {"autoscaler": "AUTOSCALER_CLUSTER_AUTOSCALER"}
    request = simulate_request(traffic=DATED, cluster=cluster, policy={"periods": [DAY]})
    assert "NEVER_COMPARED" not in [each.reason for each in optimizer.Simulate(request).notices]
