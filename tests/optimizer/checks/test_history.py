"""Measured settings in the model, and the model beside what happened."""

import math

import pytest

from support import recordings
from support.checks import ROOT, refused, slow_after
from support.commands import planned, run
from support.exports import read
from support.histories import recorded_history, saved
from support.plans import doubts_of, notices_of, reasons_of, rows_of
from support.scenarios import plan_of
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.checks.history import look_back
from turboroom.optimizer.domain.nodes import mix_of
from turboroom.optimizer.models import model_for
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.service.requests import read_question
from turboroom.traffic.messages import describe_traffic

RECORDINGS = ROOT / "tests/recordings"
TARGETS = [
    {"percentile": 90, "max_latency": {"seconds": 1}},
    {"percentile": 99, "max_latency": {"seconds": 30}},
]
AUTOSCALER = {"autoscaler": "AUTOSCALER_CLUSTER_AUTOSCALER"}
KARPENTER = {"autoscaler": "AUTOSCALER_KARPENTER", "evictable": False}
TIERED = {"dispatch": "DISPATCH_TIERED"}


def checked(traffic, cluster, active, targets=TARGETS):
    current = None if active is None else {"active": active}
    request = pb.OptimizeRequest(cluster=cluster, targets=targets, current=current)
    described = describe_traffic(traffic, interrupt := Interrupt())
    question = read_question(request, traffic.history, mix_of(described), None)
    return look_back(model_for(question.capacity), described, question, Work(interrupt)).check


def without_a_buffer():
    return read(saved(recorded_history(RECORDINGS / "karpenter-none"))).traffic


@pytest.mark.parametrize(
    "log",
    slow_after(1, sorted(RECORDINGS.glob("*/audit.jsonl.gz"))),
    ids=lambda log: log.parent.name,
)
def test_it_agrees_with_a_recording_and_objects_to_half_its_scale_up(log):
    truth, traffic = recordings.run_of(log.parent), read(log.read_bytes()).traffic
    assert checked(traffic, {}, None).agrees
    right = checked(traffic, recordings.true_cluster(truth), truth["active"])
    assert right.agrees
    assert right.predicted.node_count == pytest.approx(right.observed.node_count, rel=0.15)
    traffic.history.measured.ClearField("scale_up")  # It would stand in for the wrong figure.
    wrong = checked(traffic, recordings.true_cluster(truth, 0.5), truth["active"])
    if "pull_s" not in truth:  # Otherwise the pull makes most of the waits.
        assert not wrong.agrees
        # Where only a few waited, a smaller buffer explains that as well.
        assert wrong.suspect.field == "cluster.scale_up_latency" or right.observed.late_share < 0.05


def test_wrong_buffers_are_suspected_where_the_rest_is_measured():
    traffic = without_a_buffer()
    assert checked(traffic, KARPENTER, 0).agrees
    assert checked(traffic, KARPENTER, 37).suspect == ("current", "a buffer of 0 today", True)


def test_a_scale_and_the_order_of_the_arrivals_change_nothing():
    traffic = without_a_buffer()
    other = pb.Traffic(history=traffic.history, scale=2, arrivals=traffic.arrivals)
    # Equal times keep their order, so only the first arrival moves.
    for listed in (other.arrivals.time_ms, other.arrivals.duration_ms, other.history.wait_ms):
        listed.append(listed.pop(0))
    assert checked(other, KARPENTER, 0) == checked(traffic, KARPENTER, 0)


def steady(count=100, wait_ms=0, **history):
    arrivals = {"time_ms": range(0, 60_000 * count, 60_000), "duration_ms": [50_000] * count}
    history = {"wait_ms": [wait_ms] * count} | history
    return pb.Traffic(arrivals=arrivals, history=history)


def test_the_waits_over_time():
    waits_ms = [-1, -1, 0, 0, 40_000, 7000] + [0] * 94
    traffic = steady()
    traffic.history.wait_ms[:] = waits_ms
    check = checked(traffic, TIERED | {"scale_up_latency": {"seconds": 31}}, active=0)
    assert (check.step_ms, len(check.steps)) == (120_000, 49)
    assert check.steps[:2] == [
        (120_000, 2, 0, 30_000, 30_000, 30_000),
        (240_000, 2, 40_000, 30_000, 30_000, 30_000),
    ]


def test_a_target_that_was_really_missed_is_never_called_met():
    check = checked(steady(wait_ms=1500), AUTOSCALER | {"active_latency": {}}, 8)
    assert (check.off_figures, check.agrees) == ([], False)
    assert checked(steady(wait_ms=1000), AUTOSCALER | {"active_latency": {}}, 8).agrees


def time(low, median, high, count=10, **more):
    times = {"low": low, "median": median, "high": high}
    return {"sample_count": count} | {k: {"seconds": v} for k, v in times.items()} | more


MEASURED = {
    "scale_up": time(40, 50, 70),
    "warm_start": time(2, 3, 5),
    "new_node_start": time(20, 23, 30),
    "scale_down_delay": time(120, 200, 300, is_upper_bound=True),
    "pods_per_node": {"sample_count": 4, "value": 6},
}


def simulate(optimizer, cluster, **history):
    traffic = steady(**{"measured": MEASURED} | history)
    return optimizer.Simulate(
        pb.SimulateRequest(traffic=traffic, cluster=cluster, buffers={"active": 6})
    )


def origins(reply):
    return [(each.value, pb.Origin.Name(each.origin)[7:].lower()) for each in reply.settings]


def test_each_figure_is_given_measured_or_assumed(optimizer):
    reply = simulate(optimizer, AUTOSCALER | {"nodes": {"pods_per_node": 12}})
    assert origins(reply) == [
        ("the Cluster Autoscaler", "given"),
        ("40s to 70s", "measured"),
        ("5s", "measured"),
        ("12", "given"),
        ("20s", "measured"),
        ("spread", "assumed"),
        ("120s", "measured"),
    ]
    assert (reply.cluster.scale_up_latency.seconds, reply.cluster.pull_time.seconds) == (40, 20)
    assert reasons_of(reply) == ["DIFFERS_FROM_MEASURED"]

    quick = simulate(optimizer, {"autoscaler": "AUTOSCALER_KARPENTER", "active_latency": {}})
    assert origins(quick) == [
        ("Karpenter", "given"),
        ("44s to 74s", "measured"),
        ("0s", "given"),
        ("6", "measured"),
        ("spread", "assumed"),
        ("0s", "assumed"),
    ]


def test_a_pool_keeps_its_answers(optimizer):
    reply = simulate(optimizer, TIERED, wait_ms=9000, durations_include_waits=True)
    bare = pb.Traffic(arrivals=steady().arrivals)
    request = pb.SimulateRequest(traffic=bare, cluster=TIERED, buffers={"active": 6})
    assert reply == optimizer.Simulate(request)


def test_a_wait_and_a_start_are_not_counted_twice(optimizer):
    whole, less = (
        simulate(optimizer, AUTOSCALER, wait_ms=20_000, durations_include_waits=includes)
        for includes in (False, True)
    )
    assert less.outcome.cost.serving_pods == pytest.approx(
        whole.outcome.cost.serving_pods / 2, 0.01
    )


def plan(optimizer, traffic, limit_seconds, **more):
    targets = [{"percentile": 99, "max_latency": {"seconds": limit_seconds}}]
    request = pb.OptimizeRequest(
        traffic=traffic, cluster=AUTOSCALER, targets=targets, replicates={"count": 2}, **more
    )
    return list(optimizer.Optimize(request))[-1].plan


def test_starts_that_no_buffer_can_shorten(optimizer):
    measured = {name: each for name, each in MEASURED.items() if name != "new_node_start"}
    traffic = steady(measured=measured, start_ms=[3000] * 95 + [25_000] * 5)
    traffic.kinds.add(requests={"cpu": "1"})
    with refused("FAILED_PRECONDITION", "TARGET_UNREACHABLE", "history's pods", "active_latency"):
        plan(optimizer, traffic, 4)
    doubtful = plan(optimizer, traffic, 10, current={"active": 6})
    assert doubts_of(doubtful) == ["STARTS_MISS_TARGET"]
    request = pb.ExportRequest(plan=doubtful, balloon={})
    with refused("FAILED_PRECONDITION", "PLAN_IN_DOUBT", doubtful.best_doubt):
        optimizer.Export(request)
    request.accept_doubt = True
    export = optimizer.Export(request)
    assert "PLAN_IN_DOUBT" in reasons_of(export)
    assert export.content.startswith("# In doubt")
    assert not doubts_of(plan(optimizer, traffic, 30, current={"active": 6}))


def test_the_check_is_in_the_reply(optimizer):
    found = plan(optimizer, steady(wait_ms=40_000), 30, current={"active": 8})
    check = found.history_check
    assert (check.agrees, check.request_count, check.late_after.seconds) == (False, 100, 29)
    assert (check.observed.late_share, check.observed.p99_seconds) == (1, 40)
    assert (check.predicted.late_share, found.notices[0].reason) == (0, "DISAGREES_WITH_HISTORY")
    unknown = steady(wait_ms=-1)
    assert not plan(optimizer, unknown, 30, current={}).HasField("history_check")


@pytest.mark.parametrize(
    ("history", "path"),
    [
        ({"start_ms": [1]}, "history.start_ms"),
        ({"wait_ms": -2}, "history.wait_ms[0]"),
        ({"mean_node_count": math.nan}, "history.mean_node_count"),
        ({"measured": {"scale_up": time(9, 5, 1)}}, "measured.scale_up.low"),
        ({"measured": {"pods_per_node": {"sample_count": 1}}}, "pods_per_node.value"),
        *(({"buffer_pod": {"cpu": each}}, "history.buffer_pod[cpu]") for each in ("-1", "x")),
    ],
)
def test_a_bad_history_is_refused(optimizer, history, path):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", path):
        simulate(optimizer, AUTOSCALER, **history)


@pytest.mark.parametrize(
    ("history", "path"),
    [
        ({"buffer_pod": {f"example.com/r{n}": "1" for n in range(65)}}, "history.buffer_pod"),
        ({"notices": [{}] * 65}, "history.notices"),
    ],
)
def test_a_history_has_limits(optimizer, history, path):
    with refused("INVALID_ARGUMENT", "LIMIT_EXCEEDED", path, "the limit is"):
        simulate(optimizer, AUTOSCALER, **history)


@pytest.mark.parametrize(
    ("notice", "is_doubt"),
    [
        ({"reason": "GAP_IN_HISTORY", "severity": "SEVERITY_WARNING", "message": "a gap"}, True),
        ({"reason": "GAP_IN_HISTORY", "severity": "SEVERITY_INFO"}, False),
        ({"reason": "STARTS_UNKNOWN", "severity": "SEVERITY_WARNING"}, False),
        ({"reason": "FROM_A_LATER_RELEASE", "message": "a" * 100_000}, True),
        ({}, True),
    ],
)
def test_a_warning_of_the_history_is_a_doubt(optimizer, notice, is_doubt):
    found = plan(optimizer, steady(notices=[notice]), 30, current={"active": 8})
    reason = notice.get("reason", "")
    assert doubts_of(found) == [reason] * is_doubt
    assert 0 < len(notices_of(found)[reason].message) <= 1000


def test_a_history_cannot_call_itself_checked(optimizer):
    claim = {"reason": "AGREES_WITH_HISTORY", "severity": "SEVERITY_INFO"}
    found = plan(optimizer, steady(wait_ms=-1, notices=[claim]), 30)
    assert found.trust.level == pb.TRUST_LEVEL_UNCHECKED


COMMAND = [RECORDINGS / "karpenter-none/pods.csv", "--autoscaler", "karpenter", "--not-evictable"]
COMMAND += ["--p99", "30s", "--current", "0,0", "--replicates", 2]
TOO_QUICK = ["--scale-up-latency", "20s", "--scale-up-latency-max", "35s"]


@pytest.mark.slow
def test_a_setting_that_the_history_contradicts_is_a_doubt_but_leaves_today_alone():
    agreeing, objecting = planned(*COMMAND), planned(*COMMAND, *TOO_QUICK)
    assert agreeing.trust.level == pb.TRUST_LEVEL_CHECKED
    assert doubts_of(objecting) == ["DIFFERS_FROM_MEASURED"]
    assert objecting.history_check == agreeing.history_check
    assert rows_of(objecting)["current"].outcome == rows_of(agreeing)["current"].outcome
    report = run("optimize", *COMMAND, *TOO_QUICK, "--details").out
    assert "--scale-up-latency" in report.split("\n\n")[0]
    assert (" met " in report, "in doubt" in report) == (False, True)


def test_each_workload_has_its_own_settings_and_the_doubt_of_the_whole(optimizer):
    sizes = [{"pods_per_node": {"sample_count": 4, "value": value}} for value in (3, 5)]
    request = pb.OptimizeFleetRequest(
        workloads=[{"traffic": steady(measured=each)} for each in (*sizes, {})],
        shared_traffic=steady(wait_ms=40_000, measured=MEASURED),
        settings={
            "cluster": AUTOSCALER,
            "targets": TARGETS[1:],
            "current": {"active": 8},
            "replicates": {"count": 2},
        },
    )
    fleet = list(optimizer.OptimizeFleet(request))[-1].plan
    plans = [each.plan for each in (fleet.shared, *fleet.workloads)]
    assert [plan.cluster.nodes.pods_per_node for plan in plans] == [6, 3, 5, 8]
    assert [plan.HasField("history_check") for plan in plans] == [True, False, False, False]
    assert all("DISAGREES_WITH_HISTORY" in doubts_of(plan) for plan in plans)


@pytest.mark.slow
def test_a_history_that_begins_in_a_running_cluster():
    content = (ROOT / "tests/cases/history/real-exports/audit.jsonl.gz").read_bytes()
    traffic = read(content, since="2026-12-26T08:55Z").traffic
    assert checked(traffic, AUTOSCALER, 37).agrees
    traffic.history.node_count_at_start = 0
    assert not checked(traffic, AUTOSCALER, 37).agrees


def test_other_pods_on_the_nodes_are_named(optimizer):
    found = plan(optimizer, steady(wait_ms=40_000, other_pods_share=0.5), 30, current={"active": 8})
    assert doubts_of(found)[:2] == ["NODES_ARE_SHARED", "DISAGREES_WITH_HISTORY"]
    assert "the other pods" in notices_of(found)["DISAGREES_WITH_HISTORY"].message


@pytest.mark.parametrize(
    ("cluster", "is_in_doubt"),
    [
        (TIERED, True),
        ({}, True),
        (AUTOSCALER | {"active_latency": {"seconds": 2}}, True),
        (AUTOSCALER | {"active_latency": {}}, False),
    ],
)
def test_real_starts_count_unless_the_targets_are_for_the_wait(optimizer, cluster, is_in_doubt):
    traffic = steady(start_ms=[60_000] * 100)
    request = pb.OptimizeRequest(traffic=traffic, cluster=cluster, targets=TARGETS[1:])
    assert ("STARTS_MISS_TARGET" in doubts_of(plan_of(optimizer, request))) == is_in_doubt


def with_sizes(traffic, *changes):
    changed = pb.Traffic()
    changed.CopyFrom(traffic)
    for time_ms, active in changes:
        changed.history.buffer_changes.add(time_ms=time_ms, buffers={"active": active})
    return changed


def test_recorded_sizes_are_checked_unless_others_are_given():
    traffic = without_a_buffer()
    half_ms = traffic.arrivals.time_ms[len(traffic.arrivals.time_ms) // 2]
    grown = with_sizes(traffic, (0, 0), (1000, 37))
    assert checked(traffic, KARPENTER, None).agrees
    assert not checked(grown, KARPENTER, None).agrees
    assert checked(grown, KARPENTER, 0).agrees
    later = checked(with_sizes(traffic, (half_ms, 0)), KARPENTER, None)
    assert later.request_count == sum(time >= half_ms for time in traffic.arrivals.time_ms)
    assert later.agrees


@pytest.mark.parametrize(("seen", "today"), [(64, "Today you keep at least 64."), (4, "1Gi.")])
def test_balloons_that_may_be_more_are_today_only_if_they_fit_the_waits(optimizer, seen, today):
    traffic = read((ROOT / "examples/history.jsonl.gz").read_bytes()).traffic
    traffic.history.buffer_changes[0].buffers.active = seen
    traffic.history.buffers_may_be_larger = True
    request = pb.OptimizeRequest(traffic=traffic, targets=TARGETS, replicates={"count": 5})
    plan = plan_of(optimizer, request)
    assert plan.report.advice.endswith(today)
    assert ("current" in rows_of(plan)) == plan.history_check.agrees == (seen == 64)


@pytest.mark.parametrize(
    ("sizes", "fields", "named"),
    [
        ([(5, 1), (5, 2)], {}, "later than the one before"),
        ([(0, -1)], {}, "traffic.history.buffer_changes[0]"),
        ([], {"current_policy": {}}, "needs policy_search"),
        ([], {"current_policy": {}, "current": {}, "policy_search": {}}, "not both"),
        ([(0, 10**7 + 1)], {}, "traffic.history.buffer_changes"),
        ([(-1, 1)], {}, "traffic.history.buffer_changes[0]"),
    ],
)
def test_what_is_wrong_about_the_present_buffers(optimizer, sizes, fields, named):
    traffic = with_sizes(without_a_buffer(), *sizes)
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", named):
        list(optimizer.Optimize(pb.OptimizeRequest(traffic=traffic, targets=TARGETS, **fields)))


def test_the_current_policy_is_judged_as_simulate_runs_it(optimizer):
    policy = {"follow": {"lookback": {"seconds": 300}, "active_cover": {"seconds": 60}}}
    asked = {"traffic": without_a_buffer(), "cluster": {"dispatch": "DISPATCH_FIRST_READY"}}
    request = pb.OptimizeRequest(**asked, targets=TARGETS, policy_search={}, current_policy=policy)
    plan = list(optimizer.Optimize(request))[-1].plan
    assert (
        rows_of(plan)["current"].outcome
        == optimizer.Simulate(pb.SimulateRequest(**asked, policy=policy)).outcome
    )
    request.holdout_share = 0.3
    assert list(optimizer.Optimize(request))[-1].plan.holdout.current.outcome.request_count
