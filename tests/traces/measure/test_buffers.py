"""Today's buffer, from a history's balloons, and the autoscaler, from its nodes."""

import random

import pytest
from msgspec.structs import replace

from support.checks import ROOT
from support.exports import EPOCH, read
from support.histories import real_export, saved
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube.history import Gap, History
from turboroom.kube.lives import Autoscaler, NodeLife, PodLife
from turboroom.kube.times import format_time
from turboroom.traces.convert import to_cluster

GI, GPU = 2**30, "nvidia.com/gpu"
ONE = {"cpu": 1, "memory": GI}


def jobs(size=ONE, namespace="shop", node="a", until=3600):
    return [
        PodLife(namespace, f"job-{t}", created=EPOCH + t, size=size, node=node)
        for t in range(0, until + 1, until // 6)
    ]


def balloons(count, since=-100, until=None, size=ONE, node="a", owner="spare"):
    life = PodLife("ops", f"{owner}-x", size=size, node=node, runs_only_pause=True)
    times = {"created": since and EPOCH + since, "deleted": until and EPOCH + until}
    return [replace(life, owner_kind="ReplicaSet", owner_name=owner, **times)] * count


def changes_of(traffic):
    return [(each.time_ms / 1000, each.buffers.active) for each in traffic.history.buffer_changes]


def changes(pods, options=None, **history):
    return changes_of(read(saved(History("test", pods, **history)), **options or {}).traffic)


@pytest.mark.parametrize("name", ["audit.jsonl.gz", "watch.json.gz"])
def test_a_real_buffer_that_never_changed(name):
    assert changes_of(real_export(name).traffic) == [(0, 37)]


def test_a_file_without_the_autoscaler_s_mark():
    history = read((ROOT / "tests/cases/verdicts/pods-4cpu.jsonl.gz").read_bytes()).traffic.history
    assert [each.buffers.active for each in history.buffer_changes] == [37]
    assert history.buffer_pod == {"cpu": "4", "memory": "16Gi"}
    assert not history.measured.autoscaler.value
    assert "label or taint" in history.measured.autoscaler.why_unknown


@pytest.mark.parametrize(
    ("pod", "balloon", "expected"),
    [
        (ONE, {"cpu": 4, "memory": 2 * GI}, {"cpu": "4", "memory": "2Gi"}),
        ({"cpu": 4, "memory": 4 * GI}, {"cpu": 1}, {"cpu": "1"}),
        (ONE | {GPU: 1}, {GPU: 2}, {GPU: "2"}),
    ],
)
def test_a_buffer_is_counted_in_its_own_pods(pod, balloon, expected):
    traffic = read(saved(History("test", jobs(pod) + balloons(8, size=balloon)))).traffic
    assert (changes_of(traffic), traffic.history.buffer_pod) == ([(0, 8)], expected)


def test_only_what_fills_a_node_counts():
    pods = jobs() + balloons(8, size={"cpu": 1, "memory": GI / 8})
    assert changes(pods, nodes=[NodeLife("a", allocatable={"cpu": 8, "memory": 64 * GI})]) == [
        (0, 8)
    ]


RESIZED = jobs() + balloons(5, 600, 3000) + balloons(3, 1200, 1800, node="")


def test_a_buffer_starts_grows_shrinks_and_stops():
    assert changes(jobs()) == []
    assert changes(RESIZED) == [(0, 0), (600, 5), (1200, 8), (1800, 5), (3000, 0)]
    part = {"since": format_time(EPOCH + 1000), "until": format_time(EPOCH + 2500)}
    assert changes(RESIZED, part) == [(0, 8), (600, 5)]


def test_whose_balloons_they_are():
    others = jobs(namespace="ci", node="b") + balloons(9, node="b", owner="more")
    pods = jobs() + balloons(4, since=None) + others
    reply = read(saved(History("test", pods)), group_by="namespace")
    parts = [reply.traffic, *(each.traffic for each in reply.workloads)]
    assert list(map(changes_of, parts)) == [[(0, 13)], [(0, 9)], [(0, 4)]]
    assert changes(pods, {"all_pods": True, "where": ["namespace=shop"]}) == [(0, 4)]
    assert changes(jobs() + balloons(4), {"all_pods": True}) == []  # They are requests then.


def preempted(count, late, seed=1):
    """Each is replaced every few minutes. Its end is seen up to so many seconds late."""
    draw, found = random.Random(seed), []
    for _ in range(count):
        since = -100
        while (until := since + draw.uniform(60, 400)) < 3500:
            found += balloons(1, since, until + draw.uniform(*late))
            since = until + 0.1
        found += balloons(1, since)
    return found


@pytest.mark.parametrize(("late", "scrape"), [((0, 0), 0), ((30, 30), 0), ((-30, 30), 60)])
def test_replacements_do_not_show(late, scrape):
    assert changes(jobs() + preempted(40, late), scrape_seconds=scrape) == [(0, 40)]


def test_a_resize_shows_amid_replacements():
    found = changes(jobs() + preempted(40, (0, 0)) + balloons(10, 2000))
    assert found == [(0, 40), (pytest.approx(2000, abs=5), 50)]


def test_replacements_in_a_gap_do_not_show():
    pods = jobs() + balloons(5, until=1500) + balloons(5, since=1100)
    assert changes(pods, gaps=[Gap(EPOCH + 1000, EPOCH + 1500)]) == [(0, 5)]


def test_the_changes_are_bounded(monkeypatch):
    monkeypatch.setattr(to_cluster, "_MOST_CHANGES", 4)
    pulses = [each for t in range(1, 3600, 200) for each in balloons(10, t, t + 100)]
    found = changes(jobs() + pulses)
    assert len(found) <= 4
    assert {pods for _, pods in found} <= {4, 5, 6}


def test_the_autoscaler_is_that_of_the_chosen_pods_nodes(monkeypatch):
    real = real_export("audit.jsonl.gz").traffic.history.measured.autoscaler
    assert real.value == pb.AUTOSCALER_CLUSTER_AUTOSCALER

    monkeypatch.setattr(to_cluster, "_SPARE_PODS", 0)  # So that nothing else is measured.
    nodes = [
        NodeLife("a", autoscaler=Autoscaler.GKE),
        NodeLife("b", autoscaler=Autoscaler.KARPENTER),
    ]
    pods = jobs() + jobs(namespace="ci", node="b") + jobs(namespace="x", node="")
    reply = read(saved(History("test", pods, nodes)), group_by="namespace")
    found = [each.traffic.history.measured for each in reply.workloads]
    assert [each.autoscaler.value for each in found] == [
        pb.AUTOSCALER_KARPENTER,
        pb.AUTOSCALER_GKE,
        0,
    ]
    assert all(each.scale_up.why_unknown for each in found)
