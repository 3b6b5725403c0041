import pytest

from support.controllers import BALLOONS, FOLLOW, JOB, autoscaler, job, spec
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.controller.autoscalers import conflict, drivers_of, read_autoscaler
from turboroom.controller.policy_documents import policy_document, read_policy_document

BUFFER = {"apiVersion": "autoscaling.x-k8s.io/v1beta1", "kind": "CapacityBuffer", "name": "a"}


def read(name="ci", created="2026-01-01T00:00:00Z", namespace="ci", **changes):
    body = autoscaler(namespace, name, **changes)
    body["metadata"] |= {"uid": name, "generation": 1, "creationTimestamp": created}
    return read_autoscaler(body)


def expression(operator, *values, key="app"):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


def test_the_model_fits_the_buffers():
    balloons = spec(cluster={"nodes": {"podsPerNode": 4}, "scaleUpLatency": "1.5m"}).question
    assert not balloons.cluster.autoscaler  # The history names it.
    assert balloons.cluster.buffer_kind == pb.BUFFER_KIND_BALLOON
    assert (balloons.cluster.nodes.pods_per_node, balloons.cluster.scale_up_latency.seconds) == (
        4,
        90,
    )
    assert (balloons.max_active, balloons.max_standby, balloons.whole_nodes) == (50, 0, True)
    both = spec(activeRef=BUFFER, standbyRef=BUFFER | {"name": "b"}).question
    assert (both.cluster.autoscaler, both.max_standby) == (pb.AUTOSCALER_GKE, 50)
    assert both.cluster.buffer_kind == pb.BUFFER_KIND_CAPACITY_BUFFER


def test_only_the_mode_leaves_a_plan_valid():
    assert not spec(mode=None).applies
    assert spec(mode=None).digest == spec().digest != spec(maxActive=49).digest


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"maxActive": None}, "maxActive"),
        ({"maxActive": -1}, "spec.maxActive"),
        ({"mode": "apply"}, "spec.mode"),
        ({"targets": None}, "either targets or policy"),
        ({"targets": [{"percentile": 99}]}, "targets[0].maxLatency"),
        ({"targets": [{"percentile": 99, "maxLatency": "soon"}]}, "targets[0].maxLatency"),
        ({"targets": [{"percentile": 0.99, "maxLatency": "30s"}]}, "such as 99"),
        ({"policy": {"follow": {"lookback": "1m", "activeCover": "0s"}}}, "adds nothing"),
        ({"timeZone": "America/New_Amsterdam"}, "timeZone is 'America/New_Amsterdam'"),
        ({"cluster": {"scaleUpLatency": "2m", "scaleUpLatencyMax": "1m"}}, "scaleUpLatencyMax"),
        ({"policy": {"follow": {"activeCover": "1m"}}}, "policy.follow.lookback"),
        ({"policy": {"base": {"standby": 1}}}, "need a standbyRef"),
        ({"standbyRef": BALLOONS}, "the same object"),
        ({"standbyRef": BUFFER, "cluster": {"autoscaler": "karpenter"}}, "only the autoscaler gke"),
        ({"selector": expression("In")}, "In takes values"),
        ({"activeRef": BALLOONS | {"name": "../../../other/deployments/a"}}, "activeRef.name"),
        ({"activeRef": BALLOONS | {"apiVersion": "apps/v1/namespaces"}}, "activeRef.apiVersion"),
    ],
)
def test_a_bad_spec_names_its_cause(changes, named):
    reason, message = read(**changes).spec
    assert (reason, named in message) == ("InvalidSpec", True), message


def test_a_policy_in_a_status_can_be_copied_into_a_spec():
    period = {"weekdays": [1, 2], "start": "08:00", "end": "24:00", "buffers": {"active": 9}}
    policy = read_policy_document(FOLLOW | {"periods": [period], "timeZone": "Asia/Kolkata"})
    written = policy_document(policy)
    assert (written["follow"]["activeCover"], written["timeZone"]) == ("15m", "Asia/Kolkata")
    assert spec(policy=written).policy == policy


@pytest.mark.parametrize(
    ("selector", "labels", "counts"),
    [
        ({}, {}, True),
        ({"matchLabels": JOB}, {"app": "Job"}, False),
        ({"matchLabels": {"a": ""}}, {}, False),
        ({"matchLabels": {"a.io/podName": "x"}}, {"a_io_pod_name": "x"}, True),
        (expression("In", "a", "job"), JOB, True),
        (expression("NotIn", "job"), JOB, False),
        (expression("NotIn", "job"), {}, True),
        (expression("Exists"), {"app": ""}, True),
        (expression("DoesNotExist"), JOB, False),
        (expression("Exists") | {"matchLabels": {"tier": "1"}}, JOB, False),
    ],
)
def test_selectors(selector, labels, counts):
    assert spec(selector=selector).selection.counts(job("a", 1, labels=labels)) == counts


@pytest.mark.parametrize(
    ("facts", "counts"),
    [
        ({"namespace": "other"}, False),
        ({"owner_kind": "ReplicaSet", "owner_name": "balloons-5d8f7c9b6d"}, False),
        ({"owner_kind": "ReplicaSet", "owner_name": "balloons-two-5d8f7c9b6d"}, True),
        ({"owner_kind": "Job", "owner_name": "balloons"}, True),
        ({"runs_only_pause": True, "priority_class": "low"}, False),
        ({"runs_only_pause": False, "priority_class": "overprovisioning"}, False),
        ({"runs_only_pause": True}, True),
    ],
)
def test_balloons_never_count(facts, counts):
    assert spec().selection.counts(job("a", 1, **facts)) == counts


def test_the_oldest_object_that_applies_drives_a_buffer():
    objects = [
        read("advises", "2026-01-01T00:00:00Z", mode="Recommend"),
        read("broken", "2026-01-02T00:00:00Z", timeZone="x"),
        read("a-younger", "2026-01-04T00:00:00Z", activeRef=BALLOONS | {"apiVersion": "apps/v2"}),
        read("older", "2026-01-03T00:00:00Z"),
        read("elsewhere", "2026-01-05T00:00:00Z", namespace="shop"),
    ]

    def in_conflict(others):
        drivers, [ref] = drivers_of(others, objects), spec().refs
        return [each.name for each in objects[2:] if conflict(each, ref, drivers)]

    assert in_conflict([]) == ["a-younger"]
    scaler = ("ci", "apps", "Deployment", "balloons"), "HorizontalPodAutoscaler h"
    assert in_conflict([scaler]) == ["a-younger", "older"]
