"""The estimates beside the truth: that of the recordings, and that of the reference autoscaler."""

import dataclasses
import gzip
import json

import pytest
from msgspec.structs import asdict, replace

from support import recordings
from support.checks import ROOT, slow_after
from support.commands import run
from support.exports import json_lines, read
from support.histories import ZERO, real_export, recorded_history, saved, simulated_history
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube.history import History
from turboroom.kube.lives import NodeLife, PodLife
from turboroom.optimizer.domain.scenario import Buffers

RECORDINGS = ROOT / "tests/recordings"


def measured(history, **options):
    return read(saved(history), **options).traffic.history.measured


def seconds(time):
    return [each.ToMilliseconds() / 1000 for each in (time.low, time.high)]


def near(truth):
    return pytest.approx(truth, rel=0.15)


def simulated(name="ca-tuned", active=56, **changes):
    cluster = recordings.true_cluster(recordings.run_of(RECORDINGS / name))
    cluster.nodes.scale_down_delay.seconds = 120
    cluster.MergeFrom(pb.Cluster(**changes))
    return simulated_history(recordings.scenario(RECORDINGS / name, cluster), Buffers(active, 0))


@pytest.mark.parametrize("name", ["audit.jsonl.gz", "watch.json.gz"])
def test_the_real_exports(name):
    history = real_export(name).traffic.history
    found = history.measured
    assert seconds(found.scale_up) == near([60, 120])
    assert max(history.wait_ms) < 40_000  # So no pod's own wait shows it.
    assert (found.pods_per_node.value, found.placement.value) == (8, pb.PLACEMENT_SPREAD)
    assert seconds(found.warm_start)[1] <= 1
    if name.startswith("audit"):
        assert seconds(found.scale_down_delay)[0] == near(600)
        assert not found.scale_down_delay.is_upper_bound
    else:
        assert "when nodes were removed" in found.scale_down_delay.why_unknown


def test_a_table_with_nodes():
    path = RECORDINGS / "karpenter-none/pods.csv"
    found = read(path.read_text()).traffic.history.measured
    assert (seconds(found.scale_up), found.pods_per_node.value) == (near([40, 70]), 8)
    lines = [line.split()[:5] for line in run("traffic", path).out.splitlines()]
    assert ["Pods", "a", "node", str(found.pods_per_node.sample_count), "8"] in lines
    assert not read(path.read_text(), where=["name=job-1*"]).traffic.history.HasField("measured")


@pytest.mark.parametrize("folder", recordings.folders(), ids=lambda folder: folder.name)
def test_a_history_that_lacks_its_balloons_gives_no_wrong_figure(folder):
    run, found = recordings.run_of(folder), measured(recorded_history(folder))
    rooms = [str(each["cpu"]) for each in run["node_types"]]
    assert {each.room["cpu"] for each in found.node_types.value} <= {*rooms}
    if run["active"]:
        assert (found.scale_up.sample_count, found.placement.sample_count) == (0, 0)


@pytest.mark.parametrize(
    "log",
    slow_after(1, sorted(RECORDINGS.glob("*/audit.jsonl.gz"))),
    ids=lambda log: log.parent.name,
)
def test_the_audit_log_of_a_recording(log):
    run, found = recordings.run_of(log.parent), read(log.read_bytes()).traffic.history.measured
    is_karpenter = run["autoscaler"] == "karpenter"
    assert (found.autoscaler.value == pb.AUTOSCALER_KARPENTER) == is_karpenter
    assert found.scale_up.median.seconds == near(sum(run["boot_s"]) / 2)
    assert sum(seconds(found.scale_up)) == near(sum(run["boot_s"]))
    assert seconds(found.scale_down_delay)[0] == near(run["scale_down_s"])
    assert (found.evictable.value, found.evictable.why_unknown) == (False, "")
    assert (found.consolidation == pb.CONSOLIDATION_WHEN_EMPTY) == ("consolidation" in run)
    rooms = {
        each["name"]: (str(each["cpu"]), f"{each['memory_gi']}Gi") for each in run["node_types"]
    }
    used = {row["type"] for row in recordings.rows(log.parent / "nodes.csv") if row["ready_s"]}
    types = {each.name: (each.room["cpu"], each.room["memory"]) for each in found.node_types.value}
    assert types == {name: rooms[name] for name in used}
    if pull := run.get("pull_s"):
        assert found.new_node_start.median.seconds == near(pull)


@pytest.mark.parametrize(
    "name", slow_after(1, ["ca-groups", "karpenter-mixed-none", "karpenter-sizes"])
)
def test_pods_of_several_sizes_that_are_evicted(name):
    run = recordings.run_of(RECORDINGS / name)
    case = recordings.scenario(
        RECORDINGS / name, recordings.true_cluster(run | {"evictable": True})
    )
    found = measured(simulated_history(case, Buffers(run["active"], 0), has_sizes=True))
    assert sum(seconds(found.scale_up)) == near(sum(run["boot_s"]))
    assert seconds(found.scale_down_delay)[0] == near(run["scale_down_s"])
    assert found.evictable.value


@pytest.mark.slow
def test_a_cluster_unlike_the_defaults():
    history = simulated(
        nodes={"pods_per_node": 3},
        active_latency={"seconds": 7},
        scale_up_latency={"seconds": 150},
        scale_up_latency_max={"seconds": 200},
    )
    found = measured(history)
    assert (seconds(found.scale_up), seconds(found.warm_start)) == (near([150, 200]), [7, 7])
    assert (found.pods_per_node.value, found.placement.value) == (3, pb.PLACEMENT_PACK)
    assert seconds(found.scale_down_delay)[0] == near(120)

    early = measured(history, until="2026-12-26T08:50:00Z")
    assert 0 < early.scale_up.sample_count < found.scale_up.sample_count


@pytest.mark.slow
def test_a_source_that_lacks_pods_or_ends_gives_no_figure_that_needs_them():
    log = gzip.decompress(
        (ROOT / "tests/cases/history/real-exports/audit.jsonl.gz").read_bytes()
    ).splitlines()
    events = [json.loads(line) for line in log[:1500]]
    without_bodies = [e | {"responseObject": None} if e["verb"] == "delete" else e for e in events]
    bodies = [e["responseObject"] for e in events if e["objectRef"].get("subresource") == "status"]
    for content, has_scale_up in ((without_bodies, True), (bodies, False)):
        found = read(json_lines(content)).traffic.history.measured
        assert (found.placement.sample_count, bool(found.scale_up.sample_count)) == (
            0,
            has_scale_up,
        )


def renamed(history, name, slower=1):
    """The same once more, in a pool of its own."""

    def changed(life, **names):
        times = {key: value for key, value in asdict(life).items() if isinstance(value, float)}
        return replace(life, **names, **{k: ZERO + slower * (v - ZERO) for k, v in times.items()})

    pods = [changed(pod, namespace=name, node=name + pod.node) for pod in history.pods]
    return pods, [changed(node, name=name + node.name) for node in history.nodes]


@pytest.mark.slow
def test_each_pool_is_measured_alone():
    history = simulated()
    pods, nodes = renamed(history, "slow", slower=3)
    both = History("test", [*history.pods, *pods], [*history.nodes, *nodes], ZERO)
    reply = read(saved(both), group_by="namespace")
    assert not reply.traffic.history.measured.scale_up.sample_count
    assert [notice.reason for notice in reply.traffic.history.notices] == ["SEVERAL_POOLS"]
    usual, slow = (seconds(each.traffic.history.measured.scale_up) for each in reply.workloads)
    assert usual == seconds(measured(history).scale_up)
    assert slow == near([3 * each for each in usual])


@pytest.mark.slow
def test_what_has_other_causes_does_not_spoil_the_figures():
    history = simulated()
    pods = [
        replace(p, unschedulable=p.created) if p.scheduled > p.created else p for p in history.pods
    ]
    gated = [
        replace(pod, created=pod.created - 200) if n % 7 == 0 and not pod.unschedulable else pod
        for n, pod in enumerate(pods)
    ]
    flapped = PodLife(
        "shop", created=ZERO - 9000, scheduled=ZERO - 9000, ready=ZERO - 7000, node="node-0"
    )
    on_spot = PodLife("shop", created=ZERO, scheduled=ZERO, deleted=ZERO + 1, node="spot")
    spots = [NodeLife("spot", created=ZERO - 99, deleted=ZERO + 30)]
    noisy = History(
        "test", [*gated, *[flapped] * 99, on_spot], [*history.nodes, *spots], ZERO - 300
    )
    found = measured(noisy)
    assert (seconds(found.scale_up), seconds(found.warm_start)) == (near([60, 120]), [0, 0])
    assert seconds(found.scale_down_delay)[0] == near(120)


def test_nodes_that_no_pod_waited_for_give_no_scale_up():
    found = measured(simulated(buffer_kind=pb.BUFFER_KIND_CAPACITY_BUFFER))
    assert "CapacityBuffer" in found.scale_up.why_unknown


def test_nodes_that_were_asleep_give_no_scale_up():
    history = simulated(active=0)
    asleep = [replace(node, created=ZERO + 1) for node in history.nodes]
    assert measured(history).scale_up.sample_count
    assert not measured(dataclasses.replace(history, nodes=asleep)).scale_up.sample_count


def test_a_node_s_room_and_its_first_starts():
    size, pods, nodes = {"cpu": 0.5, "memory": 3.0}, [], []
    for number in range(4):
        name, joined = f"n{number}", ZERO + 1000 * (number + 1)
        nodes.append(NodeLife(name, created=joined, allocatable={"cpu": 8.0, "memory": 32.0}))
        pods.append(PodLife(owner_kind="DaemonSet", node=name, size={"memory": 4.0}))
        for at, start in ((10, 40), (20, 30), (100, 2), (200, 3)):
            at += joined
            pods.append(PodLife(created=at, scheduled=at, ready=at + start, node=name, size=size))
    found = measured(History("test", pods, nodes, ZERO))
    assert (found.pods_per_node.value, found.pods_per_node.sample_count) == (9, 4)
    assert (seconds(found.warm_start), seconds(found.new_node_start)) == ([2, 3], [40, 40])
