"""From the store to a plan, through a real optimizer."""

import itertools
import time

import pytest

from support import weeks
from support.closed_loop import WORLD, ClosedLoop
from support.controllers import (
    DAY,
    WEEK_BALLOONS,
    agreeable_week,
    balloon,
    job,
    spec,
    with_long_waits,
)
from support.servers import channel_to
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.controller import advice, past_sizes, tuning
from turboroom.controller.advice import Advice
from turboroom.controller.planner import Job, Planner, plan
from turboroom.controller.status import CheaperPod, PlanSummary
from turboroom.controller.store import excerpts, lives, seeds, sizes
from turboroom.controller.store.database import Database
from turboroom.kube.history import History
from turboroom.optimizer.domain.policy import Policy
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.service.servicer import optimizer_service
from turboroom.runtime import client
from turboroom.runtime.addresses import UnixAddress
from turboroom.runtime.server import Listener, serving

NOW = 1_790_000_000
ONE_CPU = {"cpu": "1"}


def quick(pod=ONE_CPU, **changes):
    """With few runs."""
    asked = spec(**{"dedicatedNodes": True} | changes)
    asked.question.replicates.count = 10
    return asked.with_buffer_pod(pod)


@pytest.fixture(scope="module")
def connect(tmp_path_factory):
    listener = Listener(UnixAddress(tmp_path_factory.mktemp("optimizer") / "s"))
    with serving(optimizer_service(max_jobs=2), listener) as address:
        yield lambda: client.connect(address)


def store_of(folder, history, size=WEEK_BALLOONS):
    db = Database(folder)
    seeds.add(db, history, lambda: history.end)
    sizes.note(db, spec().buffers_key, Buffers(size, 0), history.end)
    return db


def present(active, asked):
    return Advice(Policy(Buffers(active, 0)), PlanSummary("", asked.digest, advice.TRUSTED, ""))


@pytest.mark.parametrize(
    ("new_overhead", "present_meets", "adopted"), [(91, True, 7), (89, True, 5), (120, False, 5)]
)
def test_the_present_policy_stays_unless_the_new_one_is_clearly_better(
    new_overhead, present_meets, adopted
):
    def outcome(overhead):
        return {"request_count": 1000, "cost": {"overhead_pods": overhead}}

    found = pb.Plan(
        policy={"base": {"active": 5}},
        best=outcome(new_overhead),
        incidents={"late_request_count": 5},
        current_incidents={"late_request_count": 7},
        alternatives=[
            {"name": "constant", "comparison": {"outcome": outcome(130)}},
            {
                "name": "current",
                "comparison": {"outcome": outcome(100), "meets_targets": present_meets},
            },
        ],
    )
    result = advice.adopt(spec(), found, present(7, spec()), None, NOW)
    assert result.policy.base.active == adopted
    assert result.summary.predicted_late_share == adopted / 1000
    assert result.summary.saving_pods == 130 - (100 if adopted == 7 else new_overhead)
    assert result.summary.trust == "NotChecked"


@pytest.mark.parametrize(
    ("level", "reason", "trust"),
    [
        ("CHECKED", "AGREES_WITH_HISTORY", advice.TRUSTED),
        ("UNCHECKED", "NOT_CHECKED_AGAINST_HISTORY", "NotChecked"),
        ("UNCHECKED", "TOO_FEW_WAITED", "SettingAssumed"),
        ("IN_DOUBT", "MISSED_IN_FRESH_RUNS", "MissedInFurtherRuns"),
        ("IN_DOUBT", "SEVERAL_SIZES", "InDoubt"),
    ],
)
def test_only_a_checked_plan_is_trusted(level, reason, trust):
    found = pb.Plan(
        policy={},
        best={"request_count": 9},
        trust={"level": f"TRUST_LEVEL_{level}", "reasons": [reason]},
        notices=[
            {"reason": "MARGIN", "message": "other"},
            {"reason": reason, "message": "why", "fields": ["cluster.scale_up_latency"]},
        ],
    )
    summary = advice.adopt(spec(), found, None, None, NOW).summary
    assert (summary.trust, summary.trust_message) == (trust, "why (cluster.scaleUpLatency)")


@pytest.mark.parametrize(
    ("changes", "follow", "why"),
    [
        ({}, None, None),
        ({"maxActive": 5}, None, "maxActive is less"),
        ({"maxActive": 5, "dedicatedNodes": True}, None, None),
        ({}, {"lookback": {"seconds": 900}, "active_cover": {"seconds": 60}}, "following"),
    ],
)
def test_a_plan_that_is_not_in_whole_nodes_says_so(changes, follow, why):
    found = pb.Plan(
        policy={"follow": follow},
        best={"request_count": 9},
        cluster={"nodes": {"pods_per_node": 8}},
    )
    warnings = advice.adopt(spec(**changes), found, None, None, NOW).summary.warnings
    assert [why in each for each in warnings] == ([True] if why else [])


@pytest.mark.parametrize(
    ("known_days", "balloon_days", "days_and_sizes"),
    [
        (1, None, [(0, 4), (9, 4)]),
        (1, 11, [(0, 4), (9, 4)]),
        (1, 5, [(0, 0), (5, 4), (9, 4)]),
        (1, 0.5, [(0, 0), (9, 4)]),
        (3, 5, [(7, 4)]),
        (12, None, [(0, 4)]),
    ],
)
def test_sizes_are_assumed_for_the_past_only_while_few_are_known(
    known_days, balloon_days, days_and_sizes
):
    traffic = pb.Traffic(
        arrivals={"time_ms": [0, 10 * DAY * 1000]}, start_time={"seconds": NOW - 10 * DAY}
    )
    seen = [(NOW - known_days * DAY, Buffers(4, 0)), (NOW, Buffers(6, 0))]
    guesses = past_sizes.assumed(seen, balloon_days and NOW - balloon_days * DAY, traffic)
    history = advice.request_for(spec(), traffic, [*guesses, *seen], None, NOW).traffic.history
    changes = [(each.time_ms / 1000 / DAY, each.buffers.active) for each in history.buffer_changes]
    assert changes == [*days_and_sizes, (10, 6)]


def cpu(amount):
    return {"cpu": amount} if amount else {}


@pytest.mark.parametrize(
    ("shown", "given", "balloon", "pod", "is_in_doubt"),
    [
        ("2", "3", "4", "2", False),
        ("", "3", "4", "3", False),
        ("", "", "4", "4", False),
        ("", "", "", "1", True),
    ],
)
def test_the_plan_is_for_the_pod_that_the_buffer_has(shown, given, balloon, pod, is_in_doubt):
    traffic = pb.Traffic(
        arrivals={"time_ms": range(6), "kind": [0, 0, 0, 1, 1, 2]},
        kinds=[{"requests": cpu(each), "background": each == "9"} for each in "918"],
        start_time={"seconds": NOW - DAY},
        history={"buffer_pod": cpu(balloon)},
    )
    asked = spec(cluster={"bufferPod": cpu(given)}).with_buffer_pod(cpu(shown))
    request = advice.request_for(asked, traffic, [(NOW, Buffers(1, 0))], None, NOW)
    assert request.cluster.buffer_pod == request.traffic.history.buffer_pod == cpu(pod)
    assert bool(request.traffic.history.notices) == is_in_doubt
    found = advice.adopt(asked, pb.Plan(best={"request_count": 9}), None, None, NOW)
    assert ("not for cluster.bufferPod" in str(found.summary.warnings)) == bool(shown)


def test_other_pods_do_not_count_towards_the_two_days_of_known_sizes():
    traffic = pb.Traffic(
        arrivals={"time_ms": [0, 5 * DAY * 1000, 10 * DAY * 1000], "kind": [1, 1, 0]},
        kinds=[{"background": True}, {}],
        start_time={"seconds": NOW - 10 * DAY},
    )
    seen = [(NOW - 4 * DAY, Buffers(4, 0))]
    assert past_sizes.assumed(seen, None, traffic) == [(NOW - 10 * DAY, (4, 0))]


@pytest.mark.parametrize(
    ("overhead", "pod", "active", "level", "is_recommended"),
    [
        (80, "4", 3, "CHECKED", True),
        (91, "4", 3, "CHECKED", False),
        (80, "1100m", 3, "CHECKED", False),
        (80, "4", 0, "CHECKED", False),
        (80, "4", 3, "IN_DOUBT", False),
    ],
)
def test_another_pod_must_be_clearly_cheaper(overhead, pod, active, level, is_recommended):
    def planned(overhead, pod):
        cost = {"overhead_pods": overhead, "overhead_per_month": 2 * overhead}
        return pb.Plan(
            best={"cost": cost, "buffers": {"active": active}},
            cluster={"buffer_pod": cpu(pod)},
            trust={"level": f"TRUST_LEVEL_{level}"},
            price_per_pod_hour=1,
        )

    found = advice.with_cheaper_pod(present(7, spec()), planned(100, "1"), planned(overhead, pod))
    expected = CheaperPod(cpu("4"), 20, 40) if is_recommended else None
    assert (found.summary.cheaper_buffer_pod, found.policy.base.active) == (expected, 7)


@pytest.mark.slow
def test_a_buffer_of_too_large_pods_is_told_of_smaller_ones(tmp_path, connect):
    db = Database(tmp_path)
    seeds.add(db, agreeable_week(NOW), lambda: NOW)
    sizes.note(db, spec().buffers_key, Buffers(WEEK_BALLOONS, 0), NOW, {"cpu": 1})
    fitting, large = (plan(db, connect, quick(cpu(each)), None, NOW).summary for each in "18")
    assert (fitting.trust, fitting.cheaper_buffer_pod) == (advice.TRUSTED, None)
    assert (large.trust, large.cheaper_buffer_pod.requests) == (advice.TRUSTED, ONE_CPU)
    saving = large.overhead_pods - fitting.overhead_pods
    assert large.cheaper_buffer_pod.saving_pods == pytest.approx(saving, abs=0.02)


@pytest.mark.slow
def test_other_settings_are_only_recommended_and_only_once_a_day(tmp_path, connect, monkeypatch):
    db = store_of(tmp_path, agreeable_week(NOW))
    asked = quick(targets=[{"percentile": 99.9, "maxLatency": "2s"}])
    first = plan(db, connect, asked, None, NOW)
    found = first.summary.tuning
    (change,) = found.changes
    assert (change.field, found.saving_pods) == ("cluster.nodes.scaleDownDelay", change.saving_pods)
    assert found.advice[0].startswith("Make one change")
    assert plan(db, connect, asked, first, NOW + 30).summary.tuning == found
    assert not tuning.still_fresh(first, asked, NOW + DAY)
    assert not tuning.still_fresh(first, quick(maxActive=7), NOW)

    monkeypatch.setattr(tuning, "request_for", lambda own: pb.OptimizeRequest())  # It fails.
    assert plan(db, connect, asked, None, NOW) == tuning.with_summary(first, None)


@pytest.mark.slow
def test_a_crowded_pool_shortens_the_history_or_takes_the_trust(tmp_path, connect, monkeypatch):
    week = agreeable_week(NOW)
    db, long_ago = store_of(tmp_path, week), NOW - 20 * DAY
    over = {"node": week.pods[-1].node, "deleted": long_ago + 9.0}
    crowd = [job(f"{n}", long_ago, labels={"app": "other"}, **over) for n in range(500)]
    seeds.add(db, History("", [job("first", long_ago, **over), *crowd], (), long_ago, week.start))
    db.rows("DELETE FROM seeds")  # With its caveat, that it shows no starts.
    monkeypatch.setattr(excerpts, "MOST_PODS", len(week.pods) + len(week.nodes) + 100)
    assert plan(db, connect, quick(), None, NOW).summary.trust == advice.TRUSTED
    monkeypatch.setattr(excerpts, "MOST_PODS", len(week.pods) - 100)
    summary = plan(db, connect, quick(), None, NOW).summary
    assert (summary.trust, "other pods" in summary.trust_message) == ("TooManyPods", True)


@pytest.mark.slow
def test_a_new_buffer_is_not_taken_to_have_been_there_all_along(tmp_path, connect):
    db = store_of(tmp_path, agreeable_week(NOW, balloons=0), size=16)
    summary = plan(db, connect, quick(), None, NOW).summary
    assert summary.trust == "DisagreesWithHistory"
    assert summary.trust_message.startswith("the active buffer's past size is assumed to be 16")
    with db.transaction():
        lives.Writer(db).put(balloon("x", NOW - 5))
    summary = plan(db, connect, quick(), None, NOW).summary
    assert summary.trust == advice.TRUSTED
    assert summary.settings[-1].startswith("Active buffer in the past: 0 from")


@pytest.mark.slow
def test_a_week_that_the_model_agrees_with(tmp_path, connect):
    db, asked = store_of(tmp_path, agreeable_week(NOW)), quick(pricePerPodHour=1)
    first = plan(db, connect, asked, None, NOW)
    assert first.summary.trust == advice.TRUSTED
    assert 0 < first.policy.base.active < WEEK_BALLOONS
    assert first.summary.predicted_late_share <= 0.01
    assert "Pods a node: 8 (measured)" in first.summary.settings
    assert plan(db, connect, asked, present(0, asked), NOW).policy == first.policy
    assert plan(db, connect, asked, present(40, asked), NOW).policy == first.policy
    in_nodes = plan(db, connect, quick(dedicatedNodes=False), None, NOW)
    assert in_nodes.policy.base.active % 8 == 0 != first.policy.base.active % 8


@pytest.mark.slow
def test_what_takes_a_plans_trust(tmp_path, connect, monkeypatch):
    def trust(db, now=NOW, **changes):
        found = plan(db, connect, quick(**changes), None, now)
        return found.summary.trust, found.policy and found.policy.base.active

    week = agreeable_week(NOW)
    db = store_of(tmp_path / "a", week)
    assert trust(db, NOW + DAY)[0] == "TooLittleHistory"  # The last day is a gap.
    assert trust(db, selector={"matchLabels": {"app": "none"}}) == ("TooLittleHistory", None)
    assert trust(db, maxActive=0) == ("MaxTooLow", 0)
    assert trust(db, targets=[{"percentile": 99, "maxLatency": "0s"}]) == (advice.UNREACHABLE, None)
    assert trust(store_of(tmp_path / "b", with_long_waits(week)))[0] == "DisagreesWithHistory"
    assert trust(store_of(tmp_path / "c", week, size=0))[0] == "DisagreesWithHistory"
    monkeypatch.setattr(excerpts, "_MOST_OWN_PODS", 150)
    assert trust(db)[0] == "TooManyPods"


@pytest.mark.slow
def test_an_object_that_fails_waits_and_keeps_its_advice(tmp_path):
    db = store_of(tmp_path, agreeable_week(time.time()))
    nobody, attempted = UnixAddress(tmp_path / "nobody"), []
    planner = Planner(db, lambda: client.connect(nobody), 3600, attempted.append)
    old = Advice(Policy(Buffers(3, 0)), PlanSummary("2026-01-01T00:00:00Z", spec().digest, "", ""))
    unused = spec(selector={"matchLabels": {"app": "none"}})
    planner.jobs = {"a": Job("a", spec(), old), "b": Job("b", unused, None)}
    planner.plan_those_due()
    assert attempted.count("a") == 1
    failed = planner.attempts["a"]
    assert (failed.advice, failed.failure.reason) == (old, "OptimizerUnavailable")
    assert planner.attempts["b"].advice.summary.trust == "TooLittleHistory"


def test_plans_keep_to_a_share_of_a_core(tmp_path, monkeypatch):
    one_job = History("", [job("only", NOW - DAY)], (), NOW - 8 * DAY, NOW)
    db, attempted, now = store_of(tmp_path, one_job), [], [1000.0]
    planner = Planner(db, None, 3600, attempted.append)
    unused = spec(selector={"matchLabels": {"app": "none"}})
    planner.jobs = {name: Job(name, unused, None) for name in "abc"}
    monkeypatch.setattr(time, "thread_time", itertools.count(step=20).__next__)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    for seconds, expected in (0, "a"), (60, "a"), (20, "ab"), (100, "abc"):
        now[0] += seconds
        planner.plan_those_due()
        assert "".join(attempted) == expected


@pytest.mark.slow
def test_four_weeks_beat_the_best_constant():
    asked = quick(targets=[{"percentile": 95, "maxLatency": "30s"}], timeZone=weeks.ZONE)
    traffic = weeks.weeks_of(weeks.classes, seed=7, days=28, size=0.3)
    with channel_to(optimizer_service(max_jobs=1)) as channel:
        loop = ClosedLoop(channel, asked, traffic, plan_days=7)
    ours, constant = loop.result(first_day=8), loop.best_constant(first_day=8)
    assert ours.late_share <= asked.targets[0].near_miss_share
    assert ours.overhead_pods < 0.8 * constant.overhead_pods
    assert [each.summary.trust for each in loop.plans] == ["TooLittleHistory"] + 3 * [
        advice.TRUSTED
    ]
    assert loop.policy_changes <= 1
    first_week = [size.active for at, size in loop.sizes if at < loop.start + 8 * DAY]
    assert first_week == sorted(first_week)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "trust"), [(0, "DisagreesWithHistory"), (40, "SettingAssumed")])
def test_a_cluster_that_is_slower_than_assumed_has_nothing_lowered(size, trust):
    asked = quick(targets=[{"percentile": 95, "maxLatency": "30s"}], maxActive=200)
    # Its last day is no busier than the others, so the holdout adds no doubt of its own.
    traffic = weeks.weeks_of(weeks.classes, seed=3, days=10, size=0.3)
    with channel_to(optimizer_service(max_jobs=1)) as channel:
        loop = ClosedLoop(channel, asked, traffic, WORLD.with_scale_up_times(3), size, plan_days=7)
    assert loop.plans[-1].summary.trust == trust
    active = [size.active for _, size in loop.sizes]
    assert active == sorted(active)
