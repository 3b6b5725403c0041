"""A pod's size in Kubernetes' words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turboroom.kube.quantities import quantities
from turboroom.kube.sizes import is_gpu, read_size
from turboroom.optimizer.domain.pod_size import size_in_words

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


def test_in_words():
    assert size_in_words({"cpu": 120.2}) == "120.2 CPUs"
    assert size_in_words(POD | {"nvidia.com/gpu": 1}) == "2 CPUs, 4Gi and 1 GPU"
    assert size_in_words({"cpu": 0.5, "example.com/hp": 2}) == "500m CPU and 2 example.com/hp"


def test_what_counts_as_a_gpu():
    assert all(map(is_gpu, ("amd.com/gpu", "nvidia.com/mig-1g.5gb")))
    assert not any(map(is_gpu, (*POD, "example.com/hp")))
