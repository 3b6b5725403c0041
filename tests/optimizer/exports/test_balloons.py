"""The size of a balloon, and how many there are."""

import pytest

from support.checks import refused
from support.plans import (
    export_request,
    objects_in,
    on_nodes,
    period,
    schedule,
)
from support.scenarios import optimize_request, plan_of
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

POD = {"cpu": "500m", "memory": "1Gi"}
FOUR_PODS = {"cpu": "2", "memory": "4Gi"}


@pytest.fixture
def export(optimizer):
    def call(format="balloon", policy=None, requests=None, **plan):
        usual = {
            "best": {"buffers": {"active": 16}},
            "cluster": on_nodes(8),
            "sizes": [{"requests": POD}],
        }
        options = {"requests": requests or {}}
        return optimizer.Export(export_request(format, policy, options, **usual | plan))

    return call


def balloons_in(reply):
    spec = objects_in(reply.content)[1]["spec"]
    return spec.get("replicas"), spec["template"]["spec"]["containers"][0]["resources"]["requests"]


def for_balloons(requests):
    return on_nodes(8) | {"buffer_pod": requests}


def test_the_size_is_the_plan_s_or_the_pods_or_the_export_s(export):
    assert balloons_in(export()) == (16, POD)
    assert balloons_in(export(cluster=for_balloons(FOUR_PODS))) == (16, FOUR_PODS)
    assert balloons_in(export(requests=FOUR_PODS, sizes=[])) == (16, FOUR_PODS)


@pytest.mark.parametrize("format", ["balloon", "keda"])
def test_a_size_is_never_guessed(export, format):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", f"{format}.requests"):
        export(format, sizes=[])


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        ({"requests": {"cpu": "250m", "memory": "1Gi"}}, "250m CPU"),
        ({"requests": POD, "sizes": [{"requests": POD | {"nvidia.com/gpu": "1"}}]}, "1 GPU"),
        ({"requests": POD, "cluster": for_balloons(FOUR_PODS)}, "2 CPUs"),
        ({"pct": {}}, "PCT cores"),
    ],
)
@pytest.mark.parametrize("format", ["balloon", "keda"])
def test_balloons_that_would_not_keep_the_room_are_a_doubt(export, format, plan, words):
    with refused("FAILED_PRECONDITION", "PLAN_IN_DOUBT", words):
        export(format, **plan)


def test_the_name_of_a_resource_cannot_leave_the_comment(export):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "plan.sizes.requests"):
        export(requests=FOUR_PODS, sizes=[{"requests": {"a/b\n---\nkind": "1"}}])


def test_keda_counts_balloons(export):
    reply = export(
        "keda", schedule(2, period("08:00", "09:00", 10)), cluster=for_balloons(FOUR_PODS)
    )
    spec = objects_in(reply.content)[-1]["spec"]
    assert (spec["minReplicaCount"], spec["maxReplicaCount"]) == (2, 10)
    assert [each["metadata"]["desiredReplicas"] for each in spec["triggers"]] == ["10"]
    assert balloons_in(reply) == (None, FOUR_PODS)


def plan_for_five(optimizer, requests):
    traffic = {"arrivals": {"timeMs": [0] * 5}, "podDuration": "60s", "kinds": [{"requests": POD}]}
    request = optimize_request(
        traffic=traffic,
        cluster={"nodes": {"podsPerNode": 4}, "bufferPod": requests},
        targets=[{"percentile": 100, "maxLatency": "1s"}],
        replicates={"count": 2},
        exportFormat="balloon",
        dedicatedNodes=True,
    )
    return plan_of(optimizer, request)


def test_the_plan_is_in_whole_balloons(optimizer):
    plan = plan_for_five(optimizer, FOUR_PODS)
    reply = optimizer.Export(pb.ExportRequest(plan=plan, balloon={"dedicated_nodes": True}))
    assert (plan.best.buffers.active, balloons_in(reply)) == (2, (2, FOUR_PODS))
    assert plan.report.advice == "Keep 2 balloon pods of 2 CPUs and 4Gi."


def test_a_balloon_that_fits_no_node_is_refused(optimizer):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "cluster.buffer_pod"):
        plan_for_five(optimizer, {"cpu": "3"})
