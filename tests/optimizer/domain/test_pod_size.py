"""A pod's size in Kubernetes' words, and how many pods a balloon stands for."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turboroom.kube.sizes import read_size
from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.pod_size import (
    balloon_notices,
    has_gpus,
    pods_in_a_balloon,
    quantities,
    size_in_words,
)

GI = 2**30
POD = {"cpu": 2, "memory": 4 * GI}


@pytest.mark.parametrize(
    ("name", "amount", "text"),
    [
        ("cpu", 16, "16"),
        ("cpu", 0.1 + 0.2, "300m"),
        ("cpu", 0.0001, "1m"),
        ("memory", 64 * GI, "64Gi"),
        ("memory", 1.5 * GI, "1536Mi"),
        ("memory", GI + 2**10, "1025Mi"),
        ("memory", 500e6, "500M"),
        ("memory", 2e9, "2G"),
        ("nvidia.com/gpu", 0.5, "1"),
    ],
)
def test_a_quantity(name, amount, text):
    assert quantities({name: amount}) == {name: text}


@given(st.integers(1, 10**6), st.integers(2**16, 2**42), st.integers(1, 16))
def test_a_written_size_holds_its_pod(milli, memory, gpus):
    pod = {"cpu": milli / 1000, "memory": memory, "nvidia.com/gpu": gpus}
    balloon = read_size(quantities(pod))
    assert all(balloon[name] >= pod[name] * (1 - 1e-9) for name in pod)
    assert pods_in_a_balloon(balloon, pod) == 1


def test_in_words():
    assert size_in_words(POD | {"nvidia.com/gpu": 1}) == "2 CPUs, 4Gi and 1 GPU"
    assert size_in_words({"cpu": 0.5, "example.com/hp": 2}) == "500m CPU and 2 example.com/hp"


def test_what_counts_as_a_gpu():
    assert all(has_gpus({name: 1}) for name in ("amd.com/gpu", "nvidia.com/mig-1g.5gb"))
    assert not has_gpus(POD | {"example.com/hp": 1})


def times(factor):
    return {name: factor * amount for name, amount in POD.items()}


@pytest.mark.parametrize(
    ("balloon", "pod", "count", "reasons"),
    [
        (POD, POD, 1, []),
        (times(0.99), POD, 1, []),
        (times(4), POD, 4, []),
        (times(8), POD, 8, []),
        (POD, {}, 1, []),
        ({}, POD, 1, []),
        (POD, POD | {"ephemeral-storage": GI}, 1, []),
        (times(0.9), POD, 1, ["BALLOONS_DO_NOT_FIT"]),
        ({"cpu": 8}, POD, 1, ["BALLOONS_DO_NOT_FIT"]),
        (times(4), POD | {"nvidia.com/gpu": 1}, 1, ["BALLOONS_DO_NOT_FIT"]),
        (times(9), POD, 9, ["BALLOONS_DO_NOT_FIT"]),
        (POD | {"cpu": 32}, POD, 1, ["BALLOONS_DO_NOT_FIT"]),
        (times(1.9), POD, 1, ["BALLOONS_COST_MORE"]),
        (times(5), POD, 5, ["BALLOONS_COST_MORE"]),  # Each takes a node.
        (POD | {"cpu": 8}, POD, 1, ["BALLOONS_COST_MORE"]),
    ],
)
def test_a_balloon_on_a_node_for_eight_pods(balloon, pod, count, reasons):
    notices = balloon_notices(balloon, pod, Cluster(pods_per_node=8), needs_pct_cores=False)
    assert (pods_in_a_balloon(balloon, pod), [each.reason for each in notices]) == (count, reasons)


@pytest.mark.parametrize(("more", "count"), [({}, 1), ({"example.com/hp": 2}, 0)])
def test_a_balloon_must_ask_for_the_pct_cores(more, count):
    notices = balloon_notices(POD | more, POD, Cluster(), needs_pct_cores=True)
    assert [each.reason for each in notices] == ["PCT_CORES_NOT_REQUESTED"] * count
