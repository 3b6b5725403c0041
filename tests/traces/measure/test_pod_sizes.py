"""What the pods ask for: the kinds of a history and of a table."""

import random
from collections import Counter

import pytest

from support.checks import ROOT
from support.exports import EPOCH, notices, read, told
from support.histories import saved
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube.history import Caveat, History
from turboroom.kube.lives import PodLife
from turboroom.kube.sizes import read_size

GI, GPU = 2**30, "nvidia.com/gpu"


def pods(count, namespace="shop", owner="", **size):
    size = {GPU if name == "gpu" else name: amount for name, amount in size.items()}
    return [
        PodLife(namespace, created=EPOCH + n, size=size, node="a", owner_kind=owner)
        for n in range(count)
    ]


def sizes(traffic):
    numbers = traffic.arrivals.kind or [0] * len(traffic.arrivals.time_ms)
    return [read_size(dict(traffic.kinds[number].requests)) for number in numbers]


def counted(traffic):
    return sorted((count, dict(size)) for size, count in Counter(map(_key, sizes(traffic))).items())


def _key(size):
    return tuple(size.items())


def test_rare_large_pods_keep_their_size():
    traffic = read(saved(History("test", pods(2000, cpu=2) + pods(1, cpu=64, gpu=1)))).traffic
    assert counted(traffic) == [(1, {"cpu": 64, GPU: 1}), (2000, {"cpu": 2})]
    assert notices(traffic) == []


def of_sizes(asked):
    listed = [PodLife(created=EPOCH + n, size=size, node="a") for n, size in enumerate(asked)]
    traffic = read(saved(History("test", listed))).traffic
    assert len(traffic.kinds) <= 32
    return sizes(traffic)


def test_a_thousand_sizes_become_a_few_that_take_the_same_room():
    draw = random.Random(1)
    asked = [
        {"cpu": draw.randint(100, 8000) / 1000, "memory": draw.randint(256, 16384) * 2**20}
        for _ in range(1000)
    ]
    found = of_sizes(asked)
    for name in "cpu", "memory":
        total = sum(size[name] for size in asked)
        assert sum(size[name] for size in found) == pytest.approx(total, rel=0.01)
        assert sum(abs(a[name] - b[name]) for a, b in zip(asked, found, strict=True)) < total / 8


def test_a_common_size_and_one_far_from_the_others_stay_as_they_are():
    common, far = {"cpu": 1.1, "memory": 2200 * 2**20}, {"cpu": 60, "memory": 200 * GI}
    tail = [{"cpu": n / 20, "memory": (2000 + 30 * n) * 2**20} for n in range(1, 60)]
    found = of_sizes([*[common] * 900, far, *tail])
    assert (found[0], found[900]) == (common, far)


def test_a_pod_s_owner_is_part_of_its_kind():
    listed = pods(3, cpu=1) + pods(2, owner="Job", cpu=1) + pods(1, owner="ReplicaSet", cpu=1)
    kinds = read(saved(History("test", listed))).traffic.kinds
    assert {each.owner for each in kinds} == {0, pb.OWNER_JOB, pb.OWNER_REPLICA_SET}


def test_pods_with_a_gpu():
    reply = read((ROOT / "tests/cases/verdicts/gpu-gke.jsonl.gz").read_bytes())
    assert sizes(reply.traffic)[0] == {"cpu": 6, "memory": 24 * GI, GPU: 1}


def test_each_workload_has_its_own_sizes_and_the_source_s_notices():
    listed = pods(9, "a", cpu=1) + pods(8, "b", cpu=4) + pods(9, "b", cpu=8)
    reply = read(saved(History("test", listed, caveats=[Caveat("X", "x")])), group_by="namespace")
    one, other = (each.traffic for each in reply.workloads)
    assert (counted(one), counted(other)) == ([(9, {"cpu": 1})], [(8, {"cpu": 4}), (9, {"cpu": 8})])
    assert notices(one) == notices(other) == notices(reply.traffic) == [("X", True)]


def table(header, *rows):
    return f"time_s,duration_s,{header}\n" + "".join(f"{n},7,{row}\n" for n, row in enumerate(rows))


@pytest.mark.parametrize(
    ("header", "row", "size"),
    [
        ("cpu,memory", "500m,2Gi", {"cpu": 0.5, "memory": 2 * GI}),
        ("cpu_milli,memory_mib,num_gpu", "1500,512,0", {"cpu": 1.5, "memory": GI / 2}),
        (f"cpus,mem_gib,{GPU}", "2,8,1", {"cpu": 2, "memory": 8 * GI, GPU: 1}),
        ("cpu,memory_gi,gpu", "2,8,1", {"cpu": 2, "memory": 8 * GI, GPU: 1}),
        ("cpu,memory", "1,8GiB", {"cpu": 1, "memory": 8 * GI}),
        ("cpu,memory", "1,1.5 GB", {"cpu": 1, "memory": 1.5e9}),
        ("cpu,memory", ",2Gi", {"memory": 2 * GI}),
        ("cpu,memory_gib", "600,8", {"memory": 8 * GI}),  # No pod has 600 CPUs.
        ("cpus,memory", "2,8", {"cpu": 2}),  # Nor 8 bytes.
    ],
)
def test_a_table_s_columns_give_the_size(header, row, size):
    traffic = read(table(header, row, row)).traffic
    assert (sizes(traffic), notices(traffic)) == ([size, size], [])


def test_sizes_that_differ_in_an_unknown_unit_are_a_doubt():
    reply = read(table("cpu,memory", "2,8", "2,64"))
    assert notices(reply.traffic) == [("SEVERAL_SIZES", True)]
    assert "'memory', whose unit is not known" in told(reply)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (["2,8Gi", "2,n/a"], "the memory of 1 of the pods is no quantity"),
        (["2,8Gi", "-1,8Gi"], "the cpu of 1 of the pods is no quantity"),
        (["2,large", "2,small"], "'memory', whose unit is not known"),
        (["2,8Gi", ",", ","], "only 33.3% of the pods show a size"),
    ],
)
def test_sizes_that_cannot_be_used_are_a_doubt(rows, words):
    reply = read(table("cpu,memory", *rows))
    assert notices(reply.traffic) == [("SEVERAL_SIZES", True)]
    assert words in told(reply)


def test_only_a_table_s_chosen_rows_count():
    content = table("team,cpu,gpu", *["a,2,0"] * 2500, *["b,12,0"] * 100, *["c,2,1"] * 99)
    assert counted(read(content, where=["team!=a"]).traffic) == [
        (99, {"cpu": 2, GPU: 1}),
        (100, {"cpu": 12}),
    ]
