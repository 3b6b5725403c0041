"""What the pods ask for, and whether they are alike."""

import pytest

from support.checks import ROOT
from support.exports import EPOCH, notices, read, told
from support.histories import saved
from turboroom.kube.history import Caveat, History
from turboroom.kube.lives import NodeLife, PodLife

GI, GPU = 2**30, "nvidia.com/gpu"
SEVERAL = [("SEVERAL_SIZES", True)]


def pods(count, namespace="shop", **size):
    size = {GPU if name == "gpu" else name: amount for name, amount in size.items()}
    return [PodLife(namespace, created=EPOCH + n, size=size, node="a") for n in range(count)]


@pytest.mark.parametrize(
    ("listed", "size", "is_several"),
    [
        (pods(90, cpu=0.9) + pods(10, cpu=1), {"cpu": 1}, False),
        (pods(2000, cpu=2) + pods(1, cpu=64, gpu=1), {"cpu": 2}, False),
        (pods(96, cpu=2) + pods(4, cpu=0.1), {"cpu": 2}, False),
        (pods(96, cpu=2) + pods(4, cpu=12), {"cpu": 2.4}, True),
        (pods(96, cpu=2) + pods(4, cpu=2, gpu=1), {"cpu": 2}, True),
        (pods(4, cpu=2) + pods(96, cpu=2, gpu=1), {"cpu": 2, GPU: 1}, True),
        (pods(50, gpu=1) + pods(50, gpu=2), {GPU: 2}, True),
        (pods(9) + pods(1, cpu=1), {}, False),
    ],
)
def test_the_size_of_a_history_s_pods(listed, size, is_several):
    traffic = read(saved(History("test", listed))).traffic
    assert (traffic.history.pod_size, notices(traffic)) == (size, SEVERAL if is_several else [])
    assert traffic.history.HasField("measured")


def test_pods_may_differ_in_what_never_fills_a_node():
    listed = pods(50, cpu=1, memory=GI / 4) + pods(50, cpu=1, memory=GI)
    node = NodeLife("a", allocatable={"cpu": 8, "memory": 32 * GI})
    traffic = read(saved(History("test", listed, [node]))).traffic
    assert (traffic.history.pod_size, notices(traffic)) == ({"cpu": 1, "memory": GI}, [])


def test_pods_with_a_gpu():
    reply = read((ROOT / "tests/cases/verdicts/gpu-gke.jsonl.gz").read_bytes())
    assert reply.traffic.history.pod_size == {"cpu": 6, "memory": 24 * GI, GPU: 1}


def test_each_workload_has_its_own_size_and_the_source_s_notices():
    listed = pods(9, "a", cpu=1) + pods(9, "b", cpu=4) + pods(9, "b", cpu=8)
    reply = read(saved(History("test", listed, caveats=[Caveat("X", "x")])), group_by="namespace")
    one, other = (each.traffic for each in reply.workloads)
    assert (one.history.pod_size, notices(one)) == ({"cpu": 1}, [("X", True)])
    assert notices(other) == notices(reply.traffic) == [("X", True), *SEVERAL]


def table(header, *rows):
    return f"time_s,duration_s,{header}\n" + "".join(f"{n},7,{row}\n" for n, row in enumerate(rows))


@pytest.mark.parametrize(
    ("header", "row", "size"),
    [
        ("cpu,memory", "500m,2Gi", {"cpu": 0.5, "memory": 2 * GI}),
        ("cpu_milli,memory_mib,num_gpu", "1500,512,0", {"cpu": 1.5, "memory": GI / 2}),
        (f"cpus,mem_gib,{GPU}", "2,8,1", {"cpu": 2, "memory": 8 * GI, GPU: 1}),
        ("cpus,mem_gib,gpus", "2,8,1", {}),
        ("cpu,memory_gib", "600,8", {}),
        ("cpus,memory", "2,8", {}),
        ("cpus", "2", {}),
    ],
)
def test_a_table_gives_a_size_only_if_all_of_it_is_certain(header, row, size):
    history = read(table(header, row, row)).traffic.history
    assert (history.pod_size, history.notices) == (size, [])
    assert not history.HasField("measured")
    assert not history.wait_ms


def test_all_of_a_table_s_chosen_rows_are_judged():
    content = table("team,cpu,gpu", *["a,2,0"] * 2500, *["b,12,0"] * 100, *["c,2,1"] * 100)
    assert "differ 6-fold in 'cpu'" in told(read(content, where=["team!=c"]))
    assert "only some pods ask for 'gpu'" in told(read(content, where=["team!=b"]))
    assert not any(notices(each.traffic) for each in read(content, group_by="team").workloads)
