import pytest

from turboroom.kube.lives import Autoscaler, merged
from turboroom.kube.sightings import node_life, pod_life
from turboroom.kube.times import format_time

T = 1_790_000_000


@pytest.mark.parametrize(("scheduled", "lived"), [("False", 1200), ("True", 7)])
def test_a_failed_pod_that_never_found_room_waited_until_it_was_deleted(scheduled, lived):
    times = {"creationTimestamp": format_time(T), "deletionTimestamp": format_time(T + 1200)}
    placement = {"type": "PodScheduled", "status": scheduled}
    placement["lastTransitionTime"] = format_time(T + 7)
    pod = pod_life({"metadata": times, "status": {"phase": "Failed", "conditions": [placement]}})
    assert pod.ended == T + lived


def node(labels=(), taints=()):
    spec = {"taints": [{"key": key} for key in taints]}
    return node_life({"metadata": {"labels": dict.fromkeys(labels, "x")}, "spec": spec})


GKE, TAINT = "cloud.google.com/gke-nodepool", "DeletionCandidateOfClusterAutoscaler"


@pytest.mark.parametrize(
    ("labels", "taints", "expected"),
    [
        ([GKE, "karpenter.sh/nodepool"], [TAINT], Autoscaler.KARPENTER),
        ([], ["karpenter.sh/disrupted"], Autoscaler.KARPENTER),
        ([GKE], [TAINT], Autoscaler.GKE),
        (["eks.amazonaws.com/nodegroup"], [TAINT], Autoscaler.CLUSTER_AUTOSCALER),
        (["eks.amazonaws.com/nodegroup"], [], None),
    ],
)
def test_a_node_s_autoscaler_however_its_marks_are_seen(labels, taints, expected):
    one, other = node(labels=labels), node(taints=taints)
    for seen in node(labels, taints), merged(one, other), merged(other, one):
        assert seen.autoscaler is expected
