"""Which nodes make a pool, and what Karpenter's own objects state about it."""

import pytest

from support.exports import at, audit_event, json_lines, notices, pod, read
from support.histories import ZERO, in_pool, joined, saved
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube.history import History
from turboroom.kube.lives import NodeLife, PodLife

ROOM = {"cpu": 8.0, "memory": 2.0**35}


def steady(owner, nodes, count=40, start=0):
    """An owner's pods, which take turns on the nodes."""
    facts = {"owner_kind": "ReplicaSet", "owner_name": owner, "size": {"cpu": 1.0}}
    return [
        PodLife(
            "shop", created=at, scheduled=at, deleted=at + 50, node=nodes[n % len(nodes)], **facts
        )
        for n in range(count)
        for at in [ZERO + start + 10 * n]
    ]


def cluster(pods, **pools):
    nodes = [
        NodeLife(name, created=ZERO - 999, allocatable=ROOM, pool=pools.get(name, ""))
        for name in sorted({each.node for each in pods} - {""})
    ]
    return History("test", pods, nodes, ZERO)


def pools_in(history, **options):
    reply = read(saved(history), **options)
    return {each.name: len(each.traffic.arrivals.time_ms) for each in reply.pools}


def test_labels_part_the_nodes():
    one = cluster(steady("web", "ab"))
    assert pools_in(joined(in_pool(one, "x"), in_pool(one, "y"))) == {"x": 40, "y": 40}


def test_labels_that_the_same_pods_run_on_are_one_pool():
    pods = [*steady("web", "ab"), *steady("ci", "c")]
    history = cluster(pods, a="spot", b="steady", c="ci")
    assert pools_in(history) == {"ci": 40, "spot+steady": 40}
    chosen = read(saved(history), where=["pool=spot+steady"])
    assert (chosen.summary.request_count, len(chosen.pools)) == (40, 0)


def test_a_stray_pod_joins_no_pools():
    pods = [*steady("web", "a" * 39 + "b"), *steady("ci", "b")]
    assert pools_in(cluster(pods, a="web", b="ci")) == {"ci": 41, "web": 39}


def test_a_pod_with_no_node_and_a_node_with_no_label_go_with_their_family():
    pods = [*steady("web", ["a", "a", "old", ""]), *steady("ci", "b")]
    assert pools_in(cluster(pods, a="web", b="ci")) == {"ci": 40, "web": 40}


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (steady("ci", "cd"), {"shop/ci": 40, "shop/web": 40}),
        (steady("ci", "bc"), {}),
        (steady("ci", "cd", start=1000), {}),  # They may be the same pool's later nodes.
        (steady("ci", "cd", count=3), {}),
    ],
)
def test_nodes_with_no_labels_are_apart_only_if_that_is_no_chance(second, expected):
    assert pools_in(cluster([*steady("web", "ab"), *second])) == expected


def node(name, created, type):
    labels = {
        "karpenter.sh/nodepool": "ci",
        "karpenter.sh/capacity-type": "spot",
        "node.kubernetes.io/instance-type": type,
    }
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": at(created + 5)}
    return {
        "kind": "Node",
        "metadata": {"name": name, "creationTimestamp": at(created), "labels": labels},
        "status": {"allocatable": {"cpu": "8", "memory": "32Gi"}, "conditions": [ready]},
    }


def claim(name, ordered):
    metadata = {"name": f"claim-{name}", "creationTimestamp": at(ordered)}
    return {"kind": "NodeClaim", "metadata": metadata, "status": {"nodeName": name}}


def placed(name, created, node, **facts):
    scheduled = {"type": "PodScheduled", "status": "True", "lastTransitionTime": at(created)}
    return pod(name, created, nodeName=node, **facts) | {"status": {"conditions": [scheduled]}}


NODE_POOL = {
    "kind": "NodePool",
    "metadata": {"name": "ci"},
    "spec": {
        "template": {
            "spec": {
                "requirements": [
                    {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["m8"]}
                ]
            }
        },
        "disruption": {"consolidateAfter": "7m", "consolidationPolicy": "WhenEmpty"},
        "limits": {"cpu": "80"},
    },
}
# Each node is ready 75 s after its order, and no pod waited for it.
OBJECTS = [(0, NODE_POOL)] + [
    each
    for name, ordered, type in (
        ("a", 10, "m8"),
        ("b", 100, "m8"),
        ("c", 200, "m8"),
        ("d", 300, "x"),
    )
    for each in (
        (ordered + 70, node(name, ordered + 70, type)),
        (ordered + 71, claim(name, ordered)),
        (ordered + 72, placed(f"agent-{name}", ordered + 72, name, owner="DaemonSet", cpu="1")),
        (ordered + 90, placed(f"web-{name}", ordered + 90, name)),
    )
]


def entry(seconds, body):
    resource = f"{body['kind'].lower()}s"
    group = {} if resource in ("pods", "nodes") else {"apiGroup": "karpenter.sh"}
    verb = "patch" if resource == "nodeclaims" else "create"
    event = audit_event(verb, body["metadata"]["name"], seconds, resource=resource, **group)
    return event | {"responseObject": body}


@pytest.mark.parametrize(
    "content",
    [
        {"kind": "List", "items": [placed("web-0", 0, "z"), *(body for _, body in OBJECTS)]},
        json_lines(entry(*each) for each in [(0, placed("web-0", 0, "z")), *OBJECTS]),
    ],
    ids=["list", "audit log"],
)
def test_karpenter_s_objects_give_the_settings_outright(content):
    history = read(content).traffic.history
    found = history.measured
    assert (found.scale_up.low.seconds, found.scale_up.high.seconds) == (75, 75)
    assert (found.scale_down_delay.low.seconds, found.scale_down_delay.is_upper_bound) == (
        420,
        False,
    )
    assert found.consolidation == pb.CONSOLIDATION_WHEN_EMPTY
    (allowed,) = found.node_types.value
    assert (allowed.name, allowed.room["cpu"], allowed.allocatable["cpu"]) == ("m8/spot", "7", "8")
    assert found.limit == {"cpu": "70"}
    assert (history.pool.label, history.pool.names) == ("karpenter.sh/nodepool", ["ci"])


def type_rule(operator, *values):
    rule = {"key": "node.kubernetes.io/instance-type", "operator": operator, "values": values}
    return {"template": {"spec": {"requirements": [rule]}}}


@pytest.mark.parametrize(
    ("spec", "allows_none"),
    [
        (type_rule("NotIn", "x"), False),
        (type_rule("NotIn", "x", "m8"), True),
        (type_rule("In", "c4"), True),
        ({"limits": {"cpu": 0}}, True),
        ({"limits": {"cpu": 4}}, True),
        ({"limits": {"nodes": 0}}, True),
        ({"limits": {"nvidia.com/gpu": 0}}, False),
    ],
)
def test_a_node_pool_that_allows_none_of_its_nodes_is_a_doubt(spec, allows_none):
    changed = NODE_POOL | {"spec": NODE_POOL["spec"] | spec}
    traffic = read({"kind": "List", "items": [changed, *(body for _, body in OBJECTS[1:])]}).traffic
    assert (("NODES_NOT_ALLOWED", True) in notices(traffic)) == allows_none
    assert len(traffic.history.measured.node_types.value) == 1 + allows_none


def pool_for(*nodes_and_specs):
    pods = [placed(f"p{at}", at, node, **spec) for at, (node, spec) in enumerate(nodes_and_specs)]
    traffic = read([node("a", 0, "m8"), node("b", 0, "m8"), *pods]).traffic
    return traffic.history.pool, ("PODS_NEED_OTHER_NODES", True) in notices(traffic)


def selecting(**labels):
    return {"nodeSelector": labels}


def test_a_buffer_meets_the_needs_of_all_pods_if_a_node_did():
    rule = {"key": "arch", "operator": "In", "values": ["arm64"]}
    terms = {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}
    arm = {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}
    pool, is_doubted = pool_for(("a", selecting(disk="ssd")), ("a", arm), ("b", {}), ("b", {}))
    assert (pool.node_selector, is_doubted) == ({"disk": "ssd"}, False)
    assert [*pool.affinity] == [pb.NodeTerm(match_expressions=[rule])]


def test_pods_whose_needs_no_node_met_together_are_a_doubt():
    of_all = {"kubernetes.io/os": "linux"}, {"karpenter.sh/nodepool": "ci"}
    assert not pool_for(("a", selecting(**of_all[0])), ("b", selecting(**of_all[1])))[1]
    assert pool_for(("a", selecting(arch="amd64")), ("b", selecting(arch="arm64")))[1]


def test_a_buffer_has_the_whole_tolerations_of_the_pods_that_tolerate_least():
    ways = {"operator": "Exists"}, {"value": "yes"}, {"value": "yes", "effect": "NoSchedule"}
    lists = [[{"key": "ci"} | way] for way in ways]
    more = [*lists[0], {"key": "gpu", "operator": "Exists"}]
    pool, _ = pool_for(*(("a", {"tolerations": each}) for each in (more, more, *lists)))
    assert [each.key for each in pool.tolerations] == ["ci"]
