"""Pools, prices, specs, gates and evictions, from the series that only some servers have."""

import json
import math

import pytest

from support.commands import run
from support.histories import saved
from support.kube_state_metrics import Series, Target
from support.made_up_cluster import ALLOCATABLE
from support.prometheus import HOUR, START, fetch, scraped
from turboroom.kube.history import History
from turboroom.kube.lives import Autoscaler, NodeLife, PodLife, PodSpec, Protection, Toleration

END = START + 2 * HOUR
NODES = [NodeLife(name, "", START - 99, START - 90, allocatable=ALLOCATABLE) for name in "abcde"]
KSM = Target(labels={"job": "ksm"})
# Without honor_labels, the labels of its own pod take the place of the series'.
OTHER = Target(offset=19, labels={"job": "other", "namespace": "system", "pod": "x", "node": "z"})
OFFERING = "karpenter_cloudprovider_instance_type_offering_price_estimate"
DO_NOT_DISRUPT = {"annotation_karpenter_sh_do_not_disrupt": "true"}
NOT_SAFE = {"annotation_cluster_autoscaler_kubernetes_io_safe_to_evict": "false"}


def pod(name, created=100, deleted=None, scheduled=1, **fields):
    created += START
    usual = {"size": {"cpu": 1}, "node": "a", "scheduled": scheduled and created + scheduled}
    uid, deleted = f"{name}-{created}", deleted and START + deleted
    return PodLife("shop", name, uid, created=created, deleted=deleted, **usual | fields)


def of_pod(life, name, value=1, /, since=0, until=math.inf, **labels):
    own = {"namespace": life.namespace, "pod": life.name, "uid": life.uid}
    times = max(life.created, START + since), min(life.deleted or math.inf, START + until)
    return Series(f"kube_pod_{name}", own | labels, value, *times)


def by_scheduler(life, amount, resource="cpu", priority="0"):
    return of_pod(life, "resource_request", amount, uid="", resource=resource, priority=priority)


def always(name, value, **labels):
    return Series(name, labels, value, START, END)


def state(life, reason, since, until=math.inf):
    """As before kube-state-metrics 2.20, it is 0 at all other times."""
    spans = (0, 0, since), (1, since, until), (0, until, math.inf)
    return [of_pod(life, "status_reason", *each, reason=reason) for each in spans]


@pytest.fixture
def read(serve):
    def call(pods, own=(), others=(), nodes=NODES, selector="job=ksm"):
        url = serve(
            scraped(History("", pods, nodes), KSM, START, END, own),
            scraped(History("", []), OTHER, START, END, others),
        )
        return fetch(url, START, END, selector)

    return call


def reasons(history):
    found = (each for each in history.caveats if each.reason.endswith(("UNSEEN", "UNKNOWN")))
    return [(each.reason, each.is_warning) for each in found]


def test_the_nodes_pools_types_and_prices(read):
    def offering(price, capacity_type, zone="1"):
        return always(OFFERING, price, instance_type="m8", capacity_type=capacity_type, zone=zone)

    def of_karpenter(node, capacity_type):
        labels = {"nodepool": "ci", "instance_type": "m8", "capacity_type": capacity_type}
        name = "karpenter_nodes_allocatable"
        return always(name, 8, node_name=node, resource_type="cpu", **labels)

    allowed = {
        "label_eks_amazonaws_com_nodegroup": "web",
        "label_eks_amazonaws_com_capacity_type": "SPOT",
        "label_node_kubernetes_io_instance_type": "m8",
    }
    others = [
        of_karpenter("b", "on-demand"),
        of_karpenter("c", "reserved"),
        always("node_total_hourly_cost", 0.25, node="d", instance_type="m8"),
        always("kubecost_node_is_spot", 1, node="d"),
        always("kubecost_node_is_spot", 0, node="e"),
        always("node_total_hourly_cost", "NaN", node="e"),
        *(offering(0.4, "on-demand"), offering(4e-8, "reserved")),
        *(offering(price, "spot", zone) for price, zone in ((0.1, "1"), (0.2, "2"), (0, "3"))),
    ]
    own = [always("kube_node_labels", 1, node="a", **allowed)]
    nodes = read([pod("p")], own, others, selector="job=ksm,namespace=shop").nodes
    assert [(n.pool_label, n.pool, n.instance_type, n.capacity_type, n.price) for n in nodes] == [
        ("eks.amazonaws.com/nodegroup", "web", "m8", "spot", 0.15),
        ("karpenter.sh/nodepool", "ci", "m8", "on-demand", 0.4),
        ("karpenter.sh/nodepool", "ci", "m8", "reserved", 0.4),
        ("", "", "m8", "spot", 0.25),
        ("", "", "", "", 0),
    ]
    assert [node.name for node in nodes if node.autoscaler is Autoscaler.KARPENTER] == ["b", "c"]


def test_nodes_of_one_name_keep_their_own_types_and_prices(read):
    spans = {"m4": (START + 100, START + 900), "m8": (START + 2000, END)}
    nodes = [NodeLife("a", created=first, deleted=last) for first, last in spans.values()]
    others = [
        Series(name, {label: "a", "instance_type": type, **more}, int(type[1]), *spans[type])
        for type in spans
        for name, label, more in [
            ("node_total_hourly_cost", "node", {}),
            (
                "karpenter_nodes_allocatable",
                "node_name",
                {"nodepool": type, "resource_type": "cpu"},
            ),
        ]
    ]
    found = read([pod("p")], others=others, nodes=nodes).nodes
    assert [(n.pool, n.instance_type, n.price) for n in found] == [("m4", "m4", 4), ("m8", "m8", 8)]


def test_a_pod_s_spec(read):
    pods = first, _, _ = pod("a", priority_class="hi"), pod("b", priority_class="hi"), pod("c")
    selector = {"kubernetes_io_arch": "arm64", "example_com_team": "ci", "disk": "ssd", "a_b": "c"}
    own = [
        of_pod(first, "container_info", container="mesh", image_spec="mesh:2"),
        of_pod(first, "tolerations", key="example.com/team", value="ci", effect="NoSchedule"),
        of_pod(first, "tolerations", operator="Exists"),
        of_pod(first, "tolerations", key="node.kubernetes.io/not-ready", operator="Exists"),
        of_pod(first, "nodeselectors", **{f"nodeselector_{k}": v for k, v in selector.items()}),
    ]
    history = read(pods, own, [by_scheduler(first, 1, priority="1000")])
    assert [each.spec for each in history.pods] == [
        PodSpec(
            1000,
            ("mesh:2", "shop/app:1"),
            (("disk", "ssd"), ("example.com/team", "ci"), ("kubernetes.io/arch", "arm64")),
            (Toleration(operator="Exists"), Toleration("example.com/team", "", "ci", "NoSchedule")),
        ),
        PodSpec(1000, ("shop/app:1",)),
        PodSpec(0, ("shop/app:1",)),
    ]
    assert reasons(history) == [("SELECTORS_UNKNOWN", False)]
    assert "a_b" in history.caveats[-1].message


@pytest.mark.parametrize(
    ("annotations", "is_karpenter", "expected"),
    [
        (DO_NOT_DISRUPT, True, [(Protection.DO_NOT_DISRUPT,), (), None]),
        (NOT_SAFE, False, [(Protection.NOT_SAFE_TO_EVICT,), (), None]),
        (NOT_SAFE, True, [None] * 3),
        ({"annotation_team": "ci"}, False, [None] * 3),
    ],
)
def test_protections_are_known_only_if_they_are_allow_listed(
    read, annotations, is_karpenter, expected
):
    pods = pod("a"), pod("b"), pod("c")
    own = [of_pod(pods[0], "annotations", **annotations), of_pod(pods[1], "annotations")]
    if is_karpenter:
        own.append(always("kube_node_labels", 1, node="a", label_karpenter_sh_nodepool="ci"))
    assert [each.spec.protections for each in read(pods, own).pods] == expected


def test_evictions_and_rejections(read):
    pods = drained, pressed, rejected, plain = [pod(name, deleted=3000) for name in "abcd"]
    own = [
        of_pod(drained, "status_disruption_reason", since=2900, reason="EvictionByEvictionAPI"),
        *state(pressed, "Evicted", 1000),
        *state(rejected, "OutOfcpu", 102),
        *(of_pod(plain, "status_reason", 0, reason=each) for each in ("Evicted", "OutOfcpu")),
    ]
    found = read(pods, own).pods
    times = [each.evicted and each.evicted - START for each in found]
    assert times == [pytest.approx(2900, abs=15), pytest.approx(1000, abs=15), None, None]
    assert [each.rejection for each in found] == ["", "", "OutOfcpu", ""]


def gated(name, released, scheduled):
    life = pod(name, 100, scheduled=scheduled and scheduled - 100, unschedulable=START + 100)
    return life, state(life, "SchedulingGated", 0, released)


def test_time_behind_a_gate_is_no_lack_of_room(read):
    pods, states = zip(
        *(gated(f"fits-{n}", 1000, 1001) for n in range(3)),
        gated("held", math.inf, None),
        gated("waits", 1000, 1200),
        strict=True,
    )
    history = read(pods, [each for its in states for each in its])
    *fit, held, waits = history.pods
    assert [each.scheduled - each.unschedulable for each in fit] == [0] * 3
    assert held.unschedulable is None
    assert waits.unschedulable == pytest.approx(START + 1000, abs=16)


def test_the_scheduler_gives_pod_level_requests_also_for_a_name_that_is_used_again(read):
    pods = [pod("db-0", 100, 1000, size={}), pod("db-0", 1001, 2000, size={})]
    pods.append(pod("gpu", 1002, size={"cpu": 0.1, "example.io/gpu": 1}))
    others = [by_scheduler(life, cpus) for life, cpus in zip(pods, (8, 2, 4), strict=True)]
    history = read(pods, others=[*others, by_scheduler(pods[2], 2**30, "memory")])
    assert [each.size for each in history.pods] == [
        {"cpu": 8},
        {"cpu": 2},
        {"cpu": 4, "memory": 2**30, "example.io/gpu": 1},
    ]
    assert reasons(history) == []


@pytest.mark.parametrize(
    ("sized_count", "is_best_effort", "expected"),
    [(20, False, [True]), (200, False, [False]), (20, True, []), (0, False, [])],
)
def test_pods_that_show_no_requests_put_a_plan_in_doubt(
    read, tmp_path, sized_count, is_best_effort, expected
):
    bare = pod("bare", size={})
    pods = [bare, *(pod(f"p{n}", 30 * n, 30 * n + 200) for n in range(sized_count))]
    qos = of_pod(bare, "status_qos_class", int(is_best_effort), qos_class="BestEffort")
    history = read(pods, [qos])
    assert reasons(history) == [("REQUESTS_UNSEEN", each) for each in expected]
    (path := tmp_path / "history.jsonl").write_bytes(saved(history))
    plan = json.loads(run("optimize", path, "--p90", "5m", "--replicates", 2, "--json").out)
    assert ("REQUESTS_UNSEEN" in plan["trust"]["reasons"]) == any(expected)
