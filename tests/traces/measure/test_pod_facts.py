"""What a pod's spec and its fate change in the traffic."""

import pytest
from msgspec.structs import replace

from support.checks import ROOT
from support.exports import audit_event, json_lines, left_out, lives, notices, pod, read, told
from support.histories import ZERO, saved
from turboroom.kube.history import History
from turboroom.kube.lives import NodeLife, PodLife, PodSpec

SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
ON_DISK = {"volumes": [{"name": "tmp", "emptyDir": {}}]}


def life(name, created, ended, wait=0, **facts):
    times = {"created": ZERO + created, "scheduled": ZERO + created + wait, "deleted": ZERO + ended}
    return PodLife("shop", name, **{"node": "a", "size": {"cpu": 1.0}} | times | facts)


def read_lives(*pods, nodes=(), **options):
    return read(saved(History("test", pods, nodes, ZERO)), **options)


@pytest.mark.parametrize(
    ("owner", "annotations", "spec", "by_autoscaler", "by_karpenter"),
    [
        ("Job", {}, {}, True, True),
        ("Workflow", {}, {}, False, True),
        ("Workflow", {SAFE: "true"}, ON_DISK, True, True),
        ("ReplicaSet", {SAFE: "false"}, {}, False, True),
        ("ReplicaSet", {}, ON_DISK, False, True),
        ("ReplicaSet", {f"{SAFE}-local-volumes": "tmp"}, ON_DISK, True, True),
        ("ReplicaSet", {}, {"volumes": [{"emptyDir": {"medium": "Memory"}}]}, True, True),
        ("ReplicaSet", {"karpenter.sh/do-not-disrupt": "true"}, {}, True, False),
    ],
)
def test_who_may_evict_a_pod(owner, annotations, spec, by_autoscaler, by_karpenter):
    body = pod("web-a", 0, owner=owner, priority=7, **spec)
    body["metadata"]["annotations"] = annotations
    (kind,) = read([body]).traffic.kinds
    assert (kind.evictable_by_cluster_autoscaler, kind.evictable_by_karpenter, kind.priority) == (
        by_autoscaler,
        by_karpenter,
        7,
    )


@pytest.mark.parametrize(
    ("owner", "successor", "expected"),
    [
        ("ReplicaSet", "web-b", [(0, 500_000)]),
        ("Job", "web-b", [(0, 398_000)]),  # It started over, so its first run was for nothing.
        ("StatefulSet", "web-a", [(0, 500_000)]),
        ("StatefulSet", "web-b", [(0, 100_000), (102_000, 398_000)]),
    ],
)
def test_a_replacement_is_no_new_request(owner, successor, expected):
    owned = {"owner_kind": owner, "owner_name": "web"}
    first = life("web-a", 0, 100, evicted=ZERO + 100, **owned)
    reply = read_lives(first, life(successor, 102, 500, wait=30, **owned))
    assert lives(reply) == expected
    assert sum(reply.traffic.history.wait_ms) == 30_000


def test_only_the_same_owner_replaces_a_pod_and_only_once_and_soon():
    web = {"owner_kind": "ReplicaSet", "owner_name": "web"}
    evicted = [life("web-a", at, at + 100, evicted=ZERO + at + 100, **web) for at in (0, 1000)]
    others = [life("web-b", at, 2000, **web) for at in (102, 103, 1300)]
    reply = read_lives(*evicted, *others, life("api", 101, 2000, **web | {"owner_name": "api"}))
    assert [time // 1000 for time, _ in lives(reply)] == [0, 101, 103, 1000, 1300]


def test_a_drained_node_shows_evictions_that_the_source_does_not_mark():
    web = {"owner_kind": "ReplicaSet", "owner_name": "web"}
    pods = life("web-a", 0, 110, **web), life("web-b", 101, 500, node="b", **web)
    drained = NodeLife("a", retired=ZERO + 100, deleted=ZERO + 120)
    assert (len(lives(read_lives(*pods))), len(lives(read_lives(*pods, nodes=[drained])))) == (2, 1)


def test_an_eviction_in_an_audit_log():
    log = [
        audit_event("create", "web-a", 0) | {"responseObject": pod("web-a", 0)},
        audit_event("create", "web-a", 100, subresource="eviction"),
        audit_event("create", "web-b", 101) | {"responseObject": pod("web-b", 101)},
    ]
    reply = read(json_lines(log))
    assert (reply.summary.request_count, left_out(reply)["replacement"]) == (1, 1)


def test_a_pod_behind_a_gate_is_requested_when_the_gate_opens():
    usual = [life("usual", 0, 200, wait=60, unschedulable=ZERO)] * 3
    fits = life("fits", 10, 1100, wait=990)
    waits = life("waits", 20, 2100, wait=2040, unschedulable=ZERO + 2000)
    reply = read_lives(*usual, fits, waits)
    assert lives(reply)[3:] == [(1_000_000, 100_000), (2_000_000, 100_000)]
    assert reply.traffic.history.wait_ms[3:] == [0, 60_000]
    assert "40% of the pods were held back" in told(reply)


def test_rules_that_the_model_lacks_are_named_and_are_no_doubt():
    apart = {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "host"}]}
    by_zone = {"topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule"}
    pods = [
        pod("web-a", 0, affinity={"podAntiAffinity": apart}),
        pod("web-b", 1, topologySpreadConstraints=[by_zone]),
        pod(
            "web-c",
            2,
            topologySpreadConstraints=[by_zone | {"whenUnsatisfiable": "ScheduleAnyway"}],
        ),
        pod("web-d", 3),
    ]
    reply = read(pods)
    assert ("RULES_NOT_MODELLED", False) in notices(reply.traffic)
    assert "50%" in told(reply)
    assert "anti-affinity and zone spread" in told(reply)


def test_pods_that_the_kubelet_rejected():
    reply = read((ROOT / "tests/cases/verdicts/rejected-pods.json").read_bytes())
    assert "the kubelet rejected 20 of the 40 pods for lack of CPU" in told(reply)
    assert ("REJECTED_BY_KUBELET", True) in notices(reply.traffic)


def test_each_image_has_its_own_pull():
    pods, nodes = [], []
    for number in range(4):
        joined, name = 1000 * (number + 1), f"n{number}"
        nodes.append(NodeLife(name, created=ZERO + joined))
        for image, at, start in (
            ("big", 0, 102),
            ("small", 0, 12),
            ("big", 200, 2),
            ("small", 200, 2),
        ):
            each = life(image, joined + at, joined + 500, node=name, spec=PodSpec(images=(image,)))
            pods.append(replace(each, ready=each.scheduled + start))
    traffic = read_lives(*pods, nodes=nodes).traffic
    assert traffic.history.measured.new_node_start.median.seconds == 102
    shares = {k.image: k.pull_share if k.HasField("pull_share") else 1 for k in traffic.kinds}
    assert shares == {"big": 1, "small": 0.1}


def test_other_pods_are_background_from_the_first_request_on():
    others = [life("old", -50, 300), life("later", 150, 400, wait=20), life("after", 900, 999)]
    chosen = [life("mine", 100, 200), life("mine", 500, 600)]
    traffic = read_lives(*others, *chosen, where=["name=mine"]).traffic
    found = traffic.history.background
    assert (found.running_ms, found.arrivals.time_ms, found.arrivals.duration_ms) == (
        [200_000],
        [50_000],
        [230_000],
    )
    assert [kind.background for kind in traffic.kinds] == [False, True]
