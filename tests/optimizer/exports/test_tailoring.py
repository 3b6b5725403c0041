"""Naming a format picks the model and limits the search, so the plan is what is exported."""

from datetime import UTC, datetime

import numpy as np
import pytest
from google.protobuf.json_format import ParseDict

from support.checks import ROOT, refused
from support.commands import run
from support.plans import doubts_of, export_request, figures_of, notices_of, objects_in, reasons_of
from support.scenarios import optimize_request, plan_of, simulate_request
from support.schedulers import under_agones, under_keda, under_the_cronjob
from support.servers import Daemon
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.domain.clock import format_minute
from turboroom.optimizer.domain.cluster import Placement, System
from turboroom.optimizer.domain.nodes import NO_MIX
from turboroom.optimizer.domain.pool import Pool
from turboroom.optimizer.service.requests import read_question

TARGETS = [{"percentile": 95, "maxLatency": "5s"}]
LAUNCH = ROOT / "examples/launch.yaml"
MONDAY = int(datetime(2025, 5, 5, tzinfo=UTC).timestamp())


def request_for(format, **fields):
    return optimize_request(**{"targets": TARGETS, "exportFormat": format} | fields)


def assumed_in(question):
    notice = notices_of(question).get("ASSUMED_SETTINGS")
    return notice.fields if notice else ()


def question_for(format, history=None, **fields):
    measured = ParseDict(history or {}, pb.History())
    return read_question(request_for(format, **fields), measured, NO_MIX, None)


@pytest.mark.parametrize(
    ("format", "fields", "system", "placement", "delay_seconds"),
    [
        ("keda", {}, System.CLUSTER_AUTOSCALER, Placement.SPREAD, 30),
        ("cronjob", {}, System.GKE, Placement.SPREAD, 60),
        ("balloon", {}, System.CLUSTER_AUTOSCALER, Placement.SPREAD, 0),
        ("capacity_buffer", {}, System.CLUSTER_AUTOSCALER, Placement.SPREAD, 0),
        ("capacity_buffer", {"maxStandby": 9}, System.GKE, Placement.SPREAD, 0),
        ("jupyterhub", {}, System.CLUSTER_AUTOSCALER, Placement.PACK, 0),
        (
            "keda",
            {"scaleTarget": "StatefulSet/user-placeholder"},
            System.CLUSTER_AUTOSCALER,
            Placement.PACK,
            30,
        ),
    ],
)
def test_room_gets_the_cluster_model(format, fields, system, placement, delay_seconds):
    question = question_for(format, cluster={"nodes": {"podsPerNode": 4}}, **fields)
    cluster = question.capacity
    assert (cluster.system, cluster.placement) == (system, placement)
    assert (cluster.pods_per_node, question.active_stride) == (4, 4)
    assert cluster.policy_delay_ms == 1000 * delay_seconds
    assert bool(question.policy_search) == bool(delay_seconds)
    assert "cluster.autoscaler" in assumed_in(question)


def test_what_the_user_chose_or_the_history_shows_stays():
    assert question_for("keda", cluster={"preset": "PRESET_GKE"}).capacity.system is System.GKE
    pool = question_for("keda", cluster={"dispatch": "DISPATCH_FIRST_READY"})
    assert (type(pool.capacity), "NOT_PLANNED_FOR_EXPORT" in reasons_of(pool)) == (Pool, True)
    given = question_for(
        "keda", cluster={"autoscaler": "AUTOSCALER_KARPENTER", "policyDelay": "0s"}
    )
    assert (given.capacity.system, given.capacity.policy_delay_ms) == (System.KARPENTER, 0)
    assert "cluster.autoscaler" not in assumed_in(given)
    spread = {"measured": {"placement": {"sampleCount": 50, "value": "PLACEMENT_SPREAD"}}}
    for fields in ({"history": spread}, {"cluster": {"placement": "PLACEMENT_SPREAD"}}):
        assert question_for("jupyterhub", **fields).capacity.placement is Placement.SPREAD


@pytest.mark.parametrize(
    ("format", "fields", "added_seconds"),
    [
        ("agones", {}, 30),
        ("arc", {}, 0),
        ("sandbox_warm_pool", {}, 0),
        ("keda", {"scaleTarget": "SandboxWarmPool/a"}, 0),
    ],
)
def test_a_pool_gets_the_pool_model(optimizer, format, fields, added_seconds):
    assumed = question_for(format, **fields)
    assert (type(assumed.capacity), assumed.max_standby) == (Pool, 0)
    assert assumed.capacity.dispatch.value == "first-ready"
    assert "cluster.scale_up_latency" in assumed_in(assumed)
    given = question_for(
        format, cluster={"scaleUpLatency": "5s", "scaleUpLatencyMax": "9s"}, **fields
    )
    assert given.capacity.scale_up_range_ms == tuple(1000 * (s + added_seconds) for s in (5, 9))
    assert "cluster.scale_up_latency" not in assumed_in(given)
    for name, value in [
        ("autoscaler", "AUTOSCALER_GKE"),
        ("preset", "PRESET_GKE"),
        ("nodes", {"podsPerNode": 8}),
    ]:
        with refused("INVALID_ARGUMENT", "INVALID_FIELD", f"cluster.{name}", "not room on nodes"):
            plan_of(optimizer, request_for(format, cluster={name: value}, **fields))


def test_agones_plans_at_least_one_server(optimizer):
    request = request_for("agones", targets=[{"percentile": 50, "maxLatency": "600s"}])
    plan = plan_of(optimizer, request)
    assert (plan.best.buffers.active, plan.peak_pod_count) == (1, 2)
    assert doubts_of(plan) == ["ALLOCATIONS_DO_NOT_WAIT"]
    request = pb.ExportRequest(plan=plan, agones={"name": "a"}, accept_doubt=True)
    assert reasons_of(optimizer.Export(request)) == ["PLAN_IN_DOUBT"]


@pytest.mark.parametrize(
    ("format", "fields", "words"),
    [
        ("balloon", {"policySearch": {"kind": "POLICY_KIND_SCHEDULE"}}, "format keda"),
        ("capacity_buffer", {"policySearch": {"kind": "POLICY_KIND_SCHEDULE"}}, "format cronjob"),
        ("keda", {"policySearch": {"kind": "POLICY_KIND_FOLLOW"}}, "only the clock"),
        ("agones", {"maxActive": 0}, "at least 1"),
        ("arc", {"maxStandby": 5}, "cannot sleep"),
        ("arc", {"cluster": {"dispatch": "DISPATCH_TIERED"}}, "first-ready"),
        ("balloon", {"scaleTarget": "Deployment/a"}, "export_format keda"),
        ("keda", {"scaleTarget": "Fleet/a"}, "format agones"),
        ("balloon", {"cluster": {"bufferPod": {"cpu": "x"}}}, "cluster.buffer_pod[cpu]"),
        (
            "balloon",
            {"cluster": {"bufferKind": "BUFFER_KIND_CAPACITY_BUFFER"}},
            "cluster.buffer_kind",
        ),
    ],
)
def test_a_question_that_the_format_cannot_answer(optimizer, format, fields, words):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", words):
        plan_of(optimizer, request_for(format, **fields))


def classes():
    """Two weeks of a trickle, with two rushes on each weekday."""
    random = np.random.default_rng(1)
    rushes = [
        (day * 24 + hour) * 3_600_000 + random.integers(0, 600_000, count)
        for day in range(14)
        for hour, count in ((7, 90), (12, 40))
        if day % 7 < 5
    ]
    return np.sort(np.concatenate([*rushes, random.integers(0, 14 * 86_400_000, 30)])).tolist()


def as_policy(sizes):
    """From the sizes in each minute of a week of UTC."""
    policy = pb.Policy()
    for weekday, day in enumerate(sizes.reshape(7, 1440, -1), 1):
        starts = [0, *(np.flatnonzero(np.diff(day, axis=0).any(axis=1)) + 1).tolist()]
        for start, end in zip(starts, [*starts[1:], 1440], strict=True):
            times = {"start": format_minute(start), "end": format_minute(end)}
            buffers = dict(zip(("active", "standby"), day[start].tolist(), strict=False))
            policy.periods.add(weekdays=[weekday], buffers=buffers, **times)
    return policy


def planned_and_exported(optimizer, format, scheduler, **fields):
    """The plan, the outcome of its policy, and that of what the system makes of its export."""
    traffic = {
        "arrivals": {"timeMs": classes()},
        "startTime": "2025-05-05T00:00:00Z",
        "podDuration": "1800s",
    }
    search = {"timeZone": "Europe/Berlin"}
    request = request_for(format, traffic=traffic, policySearch=search, **fields)
    export = export_request(format, options={"requests": {"cpu": "1"}} if format == "keda" else {})
    export.plan.CopyFrom(plan := plan_of(optimizer, request))
    assert plan.policy.periods
    export.accept_doubt = list(plan.trust.reasons) == ["DEPENDS_ON_STANDBY_ORDER"]
    reply = optimizer.Export(export)
    assert "NOT_PLANNED_FOR_EXPORT" not in reasons_of(reply)
    sizes = scheduler(objects_in(reply.content)[-1], MONDAY + 60 * np.arange(7 * 1440))
    own, exported = (
        optimizer.Simulate(
            pb.SimulateRequest(traffic=request.traffic, cluster=plan.cluster, policy=policy)
        ).outcome
        for policy in (plan.policy, as_policy(sizes))
    )
    return plan, own, exported, reply


def test_what_keda_carries_out_has_the_plans_outcome(optimizer):
    plan, _, exported, _ = planned_and_exported(optimizer, "sandbox_warm_pool", under_keda)
    assert exported == plan.best


@pytest.mark.slow
def test_the_same_under_an_autoscaler(optimizer):
    """The plan's outcome is then over many runs, of which Simulate gives the first."""
    plan, own, exported, _ = planned_and_exported(optimizer, "keda", under_keda)
    assert (exported, exported.buffers) == (own, plan.best.buffers)


def test_agones_adds_no_more_than_it_says(optimizer):
    plan, own, exported, reply = planned_and_exported(
        optimizer, "agones", under_agones, targets=[{"percentile": 95, "maxLatency": "1s"}]
    )
    cost = figures_of(notices_of(reply)["PERIODS_START_EARLY"])["cost_pods"]
    assert own == plan.best
    assert 0 < exported.cost.total_pods - own.cost.total_pods <= cost
    assert exported.latency.mean_seconds <= own.latency.mean_seconds


@pytest.mark.slow
def test_the_cronjob_adds_little(optimizer):
    plan, own, exported, _ = planned_and_exported(optimizer, "cronjob", under_the_cronjob)
    assert exported.buffers == plan.best.buffers
    assert exported.cost.total_pods == pytest.approx(own.cost.total_pods, rel=0.02)
    assert exported.latency.p95_seconds <= 5


@pytest.mark.slow
def test_the_command_line_gives_a_schedule_its_zone(tmp_path):
    times = (str(MONDAY + ms // 1000) for ms in classes())
    (tmp_path / "t.csv").write_text("\n".join(["timestamp", *times]))
    flags = "--scale-target", "SandboxWarmPool/a", "--time-zone", "Asia/Tokyo"
    result = run("optimize", tmp_path / "t.csv", "--p95", "5s", "--emit", "keda", *flags)
    [scaler] = objects_in(result.out)
    assert scaler["spec"]["triggers"][0]["metadata"]["timezone"] == "Asia/Tokyo"
    assert "--scale-up-latency" in result.err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--emit", "agones"], "needs --name NAME, the name of the Fleet"),
        (["--emit", "sandbox-warm-pool"], "SandboxTemplate"),
        (["--emit", "arc", "--namespace", "a"], "--namespace: it needs --emit capacity-buffer or"),
        (["--emit", "balloon", "--scale-target", "Deployment/a"], "it needs --emit keda"),
        (["--emit", "arc", "--autoscaler", "gke"], "cluster.autoscaler (--autoscaler)"),
        (
            ["--emit", "agones", "--name", "a", "--max-replicas", "9", "--accept-doubt"],
            "it must be at least",
        ),
    ],
)
def test_bad_flags(flags, words):
    result = run("optimize", LAUNCH, *flags)
    assert (result.status, result.out) == (1, "")
    assert words in " ".join(result.err.split())


@pytest.mark.slow
def test_a_server_may_pick_the_autoscaler():
    command = "optimize", LAUNCH, "--scale", "0.05", "--emit", "jupyterhub"
    with Daemon("optimizer", "serve") as server:
        assert "podPriority" in run(*command, "--server", server.address).out


@pytest.mark.parametrize("format", ["agones", "arc", "balloon", "cronjob", "jupyterhub", "keda"])
def test_a_simulation_for_a_format_has_the_cluster_of_its_plan(optimizer, format):
    plan = plan_of(optimizer, request_for(format))
    sizing = {"policy": {}} if plan.HasField("policy") else {}
    run = optimizer.Simulate(simulate_request(exportFormat=format, **sizing))
    assert run.cluster == plan.cluster
    assert run.cluster != optimizer.Simulate(simulate_request()).cluster


def test_a_placement_that_the_format_picked_is_not_called_given(optimizer):
    settings = plan_of(optimizer, request_for("jupyterhub")).settings
    assert [(s.value, s.origin) for s in settings if s.title == "Placement"] == [
        ("pack", pb.ORIGIN_ASSUMED)
    ]


def test_a_pool_is_not_stressed_with_a_dispatch_rule_that_it_cannot_have(optimizer):
    def stresses(format):
        return [each.name for each in plan_of(optimizer, request_for(format)).stresses]

    assert ("other_dispatch" in stresses(""), "other_dispatch" in stresses("arc")) == (
        True,
        False,
    )
