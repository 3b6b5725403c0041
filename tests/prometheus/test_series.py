"""The ways in which clusters are scraped, and the pods that are hard to read."""

import math
import random
import re

import pytest
from msgspec.structs import replace

from support.kube_state_metrics import Series, Target, pod_series
from support.made_up_cluster import made_up_history
from support.prometheus import HOUR, START, fetch, scraped
from turboroom.kube.history import History
from turboroom.kube.lives import Autoscaler, NodeLife, PodLife

END = START + 4 * HOUR
TRUTH = made_up_history(START, END, 200, node_count=2)


def lines(history=TRUTH, extra_series=(), **target):
    return scraped(history, Target(**target), START, END, extra_series)


def pod(name, created, deleted=None, **fields):
    times = {"created": START + created, "scheduled": START + created + 1}
    deleted = deleted and START + deleted
    return PodLife("shop", name, f"{name}-{created}", deleted=deleted, **(times | fields))


def series(of, name, value, since=0, **labels):
    own = {"namespace": of.namespace, "pod": of.name, "uid": of.uid}
    until = of.deleted or math.inf
    return Series(f"kube_pod_{name}", own | labels, value, max(of.created, START + since), until)


def read_pods(serve, pods, extra_series=(), **target):
    url = serve(lines(History("", pods, TRUTH.nodes), extra_series, **target))
    return fetch(url, START, END).pods


def but_for_ends(history):
    return [
        replace(each, deleted=None, cluster="") for each in history.pods if each.created < END - 200
    ]


def test_labels_of_the_target_do_not_hide_those_of_the_pod(serve):
    own = {"namespace": "monitoring", "pod": "ksm-0", "container": "ksm", "node": "system"}
    history = History("", [*TRUTH.pods, pod("pending", 100, scheduled=None)], TRUTH.nodes)
    url = serve(
        lines(history, labels={"cluster": "a"}), lines(history, labels={"cluster": "b"} | own)
    )
    plain, renamed = (fetch(url, START, END, f"cluster={name}") for name in "ab")
    assert but_for_ends(renamed) == but_for_ends(plain)
    assert [(node.cluster, node.name) for node in renamed.nodes] == [
        ("b", "node-0"),
        ("b", "node-1"),
    ]
    assert len(fetch(url, START, END).pods) == 2 * len(plain.pods)


def test_replicas_count_once_and_fill_each_others_gaps(serve):
    url = serve(
        lines(labels={"cluster": "one"}),
        lines(
            labels={"cluster": "two", "replica": "0"}, outages=[(START + HOUR, START + 2 * HOUR)]
        ),
        lines(labels={"cluster": "two", "replica": "1"}, offset=21),
    )
    one, two = (fetch(url, START, END, f"cluster={name}") for name in ("one", "two"))
    assert but_for_ends(two) == but_for_ends(one)
    assert two.gaps == []


def test_shards_that_are_scraped_at_other_times_and_fail_apart(serve):
    outage = START + HOUR, START + 2 * HOUR
    first = [pod("stays-0", -50), pod("ends-unseen", 3000, 4000)]
    second = [pod("stays-1", -50), pod("ends-seen", 3001, 5000)]
    url = serve(
        lines(History("", first), labels={"instance": "0"}, offset=1, outages=[outage]),
        lines(History("", second), labels={"instance": "1"}, offset=29),
    )
    history = fetch(url, START, END)
    assert history.gaps == [pytest.approx(outage, abs=30)]
    assert {each.name: each.deleted for each in history.pods} == {
        "stays-0": None,
        "stays-1": None,
        "ends-unseen": history.gaps[0].end,
        "ends-seen": pytest.approx(START + 5000, abs=15),
    }


def test_a_new_interval_and_a_failed_scrape_are_no_gaps(serve):
    middle = START + 3 * HOUR
    quick = Target(15, outages=[(START + 100, START + 115)])
    url = serve(scraped(TRUTH, quick, START, middle), scraped(TRUTH, Target(60), middle, END))
    assert fetch(url, START, END).gaps == []


@pytest.mark.parametrize("dropped", [[], ["uid"]])
def test_a_name_that_is_used_again(serve, dropped):
    pods = [
        pod("db-0", created, created + 995, node=f"node-{n}", size={"cpu": n + 1.0})
        for n, created in enumerate((100, 1100, 2100))
    ]
    read = read_pods(serve, pods, dropped=dropped)
    assert [(each.created, each.scheduled, each.node, each.size) for each in read] == [
        (each.created, each.scheduled, each.node, each.size) for each in pods
    ]
    assert [each.deleted for each in read] == pytest.approx([each.deleted for each in pods], abs=15)


def test_sizes_count_init_containers_sidecars_and_overhead(serve):
    big = pod("big", 100, size={"cpu": 1, "memory": 100, "nvidia.com/gpu": 2})
    requests = "init_container_resource_requests"
    extra = [
        series(big, "container_resource_requests", 0.5, container="second", resource="cpu"),
        series(big, requests, 0.25, container="mesh", resource="cpu"),
        series(big, "init_container_info", 1, container="mesh", restart_policy="Always"),
        series(big, requests, 500, container="setup", resource="memory"),
        series(big, "init_container_info", 1, container="setup"),
        series(big, "overhead_cpu_cores", 0.125),
        series(big, "overhead_memory_bytes", 7),
    ]
    (read,) = read_pods(serve, [big], extra)
    assert read.size == {"cpu": 1.875, "memory": 507, "nvidia.com/gpu": 2}


def test_ends_and_starts_that_the_series_could_mislead_about(serve):
    pods = restarts, stuck, evicted, flaps, gated = [
        pod("restarts", 100),
        pod("stuck", 101, 5000),
        pod("evicted", 102),
        pod("flaps", 103),
        pod("gated", 104, scheduled=START + 3000),
    ]
    first_ready = series(flaps, "status_ready_time", START + 110, 110)
    extra = [
        series(restarts, "completion_time", START + 500, 500),
        series(stuck, "deletion_timestamp", START + 2030, 2000),
        series(evicted, "status_phase", 0, phase="Failed")._replace(until=START + 900),
        series(evicted, "status_phase", 1, 900, phase="Failed"),
        first_ready._replace(until=START + 600),
        series(flaps, "status_ready_time", START + 700, 700),
        series(gated, "status_unscheduled_time", gated.created)._replace(until=gated.scheduled),
    ]
    restarts, stuck, evicted, flaps, gated = read_pods(serve, pods, extra)
    assert restarts.ended is None
    assert stuck.deleted == START + 2030
    assert evicted.finished == pytest.approx(START + 900, abs=15)
    assert flaps.ready == START + 110
    assert gated.unschedulable is None


def test_a_pod_that_runs_only_pause(serve):
    pods = [pod("a", 1, runs_only_pause=True), pod("b", 2, runs_only_pause=True)]
    extra = [series(pods[1], "container_info", 1, container="app", image="shop/app")]
    read = read_pods(serve, [*pods, pod("pending", 3, scheduled=None)], extra)
    assert [each.runs_only_pause for each in read] == [True, False, None]


def test_nodes(serve):
    def node(name, created, retired=None, deleted=None, cpu=4):
        times = (time and START + time for time in (created, created + 50, retired, deleted))
        return NodeLife(name, "", *times, {"cpu": cpu, "ephemeral-storage": 1e9})

    nodes = [node("a", 100, 900, 960), node("b", 200), node("a", 2000, None, 3000, cpu=8)]
    taint = {"node": "b", "key": "ToBeDeletedByClusterAutoscaler", "value": str(START + 500)}
    extra = [
        Series("kube_node_spec_taint", taint, 1, START + 500, START + 600),
        Series(
            "kube_node_deletion_timestamp", {"node": "a"}, START + 2900, START + 2900, START + 3000
        ),
    ]
    read = fetch(serve(lines(History("", TRUTH.pods, nodes), extra)), START, END).nodes
    nodes[2] = replace(nodes[2], retired=START + 2900)
    nodes[:2] = (replace(each, autoscaler=Autoscaler.CLUSTER_AUTOSCALER) for each in nodes[:2])
    for found, true in zip(read, nodes, strict=True):
        assert replace(found, ready=true.ready, deleted=true.deleted) == true
        assert (found.ready, found.deleted) == pytest.approx((true.ready, true.deleted), abs=15)


def test_the_nodes_autoscalers(serve):
    nodes = [NodeLife(name, created=START + 100) for name in "abcd"]
    nodes[0] = replace(nodes[0], retired=START + 900, deleted=START + 960)
    extra = [
        Series(f"kube_node_{name}", {"node": node, label: text}, 1, START + 500, START + 900)
        for name, node, label, text in [
            ("info", "a", "kubelet_version", "v1.34.1-gke.1200"),
            ("spec_taint", "b", "key", "karpenter.sh/disrupted"),
            ("spec_taint", "c", "key", "DeletionCandidateOfClusterAutoscaler"),
            ("info", "d", "kubelet_version", "v1.34.1"),
        ]
    ]
    read = fetch(serve(lines(History("", TRUTH.pods, nodes), extra)), START, END).nodes
    marks = [Autoscaler.GKE, Autoscaler.KARPENTER, Autoscaler.CLUSTER_AUTOSCALER, None]
    assert [node.autoscaler for node in read] == marks
    assert [node.retired for node in read] == [START + 900, None, None, None]


def test_lacking_series_are_named(serve):
    dropped = ["kube_pod_status_ready_time", "kube_pod_completion_time", "kube_node_created"]
    history = fetch(serve(lines(dropped=dropped)), START, END)
    messages = [each.message for each in history.caveats if each.reason == "SERIES_LACKING"]
    assert sorted(re.search(r"kube_\w+", each)[0] for each in messages) == sorted(dropped)
    finished = {each.uid: each.finished for each in TRUTH.pods if (each.finished or END) < END - 30}
    read = {each.uid: each.finished for each in history.pods if each.uid in finished}
    assert read == pytest.approx(finished, abs=15.01)


def test_owners_are_known_without_kube_pod_info(serve):
    history = fetch(serve(lines(dropped=["kube_pod_info"])), START, END)
    owners = {each.uid: (each.owner_kind, each.owner_name) for each in TRUTH.pods}
    assert all(owners[each.uid] == (each.owner_kind, each.owner_name) for each in history.pods)
    assert [each.reason for each in history.caveats if each.is_warning] == ["SERIES_LACKING"]


@pytest.mark.parametrize(
    ("lifetime", "replicas"),
    [
        (lambda draw: draw.expovariate(1 / 60), 1),
        (lambda draw: draw.expovariate(1 / 60), 2),
        (lambda draw: draw.expovariate(1 / 300), 1),
        (lambda draw: draw.choice([8, 200, 200, 200]), 1),
        (lambda draw: draw.uniform(31, 200), 1),
    ],
)
def test_the_share_of_short_pods_that_were_missed(serve, lifetime, replicas):
    draw = random.Random(1)
    times = (draw.uniform(0, 3.5 * HOUR) for _ in range(6000))
    pods = [pod("short", time, time + lifetime(draw)) for time in times]
    creations = [next(pod_series(each)) for each in pods]
    nodes = History("", [], TRUTH.nodes)
    url = serve(*(lines(nodes, creations, labels={"replica": str(n)}) for n in range(replicas)))
    history = fetch(url, START, END)
    missed = 1 - len(history.pods) / len(pods)
    (caveat,) = (each for each in history.caveats if each.reason == "SHORT_PODS_MISSED")
    assert "a scrape every 30s" in caveat.message
    assert caveat.is_warning == (missed > 0.01)
    percent = int(re.search(r"(\d+)%", caveat.message)[1])
    assert percent == pytest.approx(100 * missed, rel=0.25, abs=2)
