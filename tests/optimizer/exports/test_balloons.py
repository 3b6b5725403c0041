"""The size of a balloon, and how many there are."""

import pytest

from support.checks import refused
from support.plans import (
    doubts_of,
    export_request,
    objects_in,
    on_nodes,
    period,
    reasons_of,
    schedule,
)
from support.scenarios import optimize_request, plan_of
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

POD = {"cpu": 0.5, "memory": 2**30}
FOUR_PODS = {"cpu": "2", "memory": "4Gi"}


@pytest.fixture
def export(optimizer):
    def call(format="balloon", policy=None, requests=None, **plan):
        usual = {"best": {"buffers": {"active": 16}}, "cluster": on_nodes(8), "pod_size": POD}
        options = {"requests": requests or {}}
        return optimizer.Export(export_request(format, policy, options, **usual | plan))

    return call


def balloons_in(reply):
    spec = objects_in(reply.content)[1]["spec"]
    return spec.get("replicas"), spec["template"]["spec"]["containers"][0]["resources"]["requests"]


def test_the_size_is_the_export_s_or_the_plan_s_or_the_pods(export):
    two_pods = {"cpu": "1", "memory": "2Gi"}
    assert balloons_in(export()) == (16, {"cpu": "500m", "memory": "1Gi"})
    assert balloons_in(export(balloon_requests=two_pods)) == (8, two_pods)
    assert balloons_in(export(requests=FOUR_PODS, balloon_requests=two_pods)) == (4, FOUR_PODS)
    assert balloons_in(export(requests=FOUR_PODS, pod_size={})) == (16, FOUR_PODS)


@pytest.mark.parametrize("format", ["balloon", "keda"])
def test_a_size_is_never_guessed(export, format):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", f"{format}.requests"):
        export(format, pod_size={})


def test_the_count_is_rounded_up(export):
    reply = export(requests={"cpu": "1500m", "memory": "3Gi"})
    assert (balloons_in(reply)[0], reasons_of(reply)) == (6, ["BALLOONS_COST_MORE"])


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        ({"requests": {"cpu": "250m", "memory": "1Gi"}}, "does not hold"),
        ({"requests": FOUR_PODS, "pod_size": POD | {"nvidia.com/gpu": 1}}, "1 GPU"),
        ({"requests": {"cpu": "8", "memory": "16Gi"}}, "fit on no node"),
        ({"pct": {}}, "PCT cores"),
    ],
)
@pytest.mark.parametrize("format", ["balloon", "keda"])
def test_balloons_that_would_not_keep_the_room_are_a_doubt(export, format, plan, words):
    with refused("FAILED_PRECONDITION", "PLAN_IN_DOUBT", words):
        export(format, **plan)


def test_the_name_of_a_resource_cannot_leave_the_comment(export):
    reply = export(requests=FOUR_PODS, pod_size={"a/b\n---\nkind": 1}, accept_doubt=True)
    assert [each["kind"] for each in objects_in(reply.content)] == ["PriorityClass", "Deployment"]


def test_keda_counts_balloons(export):
    reply = export("keda", schedule(8, period("08:00", "09:00", 40)), FOUR_PODS)
    spec = objects_in(reply.content)[-1]["spec"]
    assert (spec["minReplicaCount"], spec["maxReplicaCount"]) == (2, 10)
    assert [each["metadata"]["desiredReplicas"] for each in spec["triggers"]] == ["10"]
    assert balloons_in(reply) == (None, FOUR_PODS)


def test_a_change_that_the_hpa_ignores_in_balloons_is_refused(export):
    policy = schedule(64, period("08:00", "09:00", 72))
    export("keda", policy)
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "from 22 to 24"):
        export("keda", policy, {"cpu": "1500m", "memory": "3Gi"})


def plan_for_five(optimizer, requests):
    traffic = {"arrivals": {"timeMs": [0] * 5}, "podDuration": "60s", "history": {"podSize": POD}}
    request = optimize_request(
        traffic=traffic,
        cluster={"nodes": {"podsPerNode": 4}},
        targets=[{"percentile": 100, "maxLatency": "1s"}],
        replicates={"count": 2},
        exportFormat="balloon",
        dedicatedNodes=True,
        balloonRequests=requests,
    )
    return plan_of(optimizer, request)


def test_the_plan_is_in_whole_balloons(optimizer):
    plan = plan_for_five(optimizer, FOUR_PODS)
    reply = optimizer.Export(pb.ExportRequest(plan=plan, balloon={"dedicated_nodes": True}))
    assert (plan.best.buffers.active, balloons_in(reply)) == (8, (2, FOUR_PODS))
    assert plan.report.advice == "Keep 2 balloon pods of 2 CPUs and 4Gi, the room of 8 pods."


def test_a_plan_for_balloons_that_are_too_small_is_in_doubt(optimizer):
    assert doubts_of(plan_for_five(optimizer, {"cpu": "2"})) == ["BALLOONS_DO_NOT_FIT"]
