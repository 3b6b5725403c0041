import pytest

from turboroom.kube.quantities import parse_quantity
from turboroom.kube.sizes import pod_size


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        (".5", 0.5),
        ("+1", 1),
        ("1e-3", 0.001),
        ("5.", 5),
        ("1E+3", 1000),
        ("1.5Ki", 1536),
        (".", None),
    ],
)
def test_quantities(text, amount):
    assert parse_quantity(text) == amount


def asks(cpu, **more):
    return {"resources": {"requests": {"cpu": cpu}}, **more}


def sidecar(cpu):
    return asks(cpu, restartPolicy="Always")


@pytest.mark.parametrize(
    ("spec", "cpus"),
    [
        ({"containers": [asks("1"), asks(".5")]}, 1.5),
        ({"containers": [asks("1")], "initContainers": [asks("3"), asks("2")]}, 3),
        ({"containers": [asks("1")], "initContainers": [sidecar("250m")]}, 1.25),
        ({"containers": [asks("1")], "initContainers": [sidecar("1"), asks("3"), sidecar("1")]}, 4),
        ({"containers": [asks("1")], "overhead": {"cpu": "100m"}}, 1.1),
        ({"containers": [asks("1")], "overhead": {"cpu": "100m"}, **asks("2")}, 2.1),
        ({"initContainers": [asks(2)]}, 2),
    ],
)
def test_a_pod_s_size_is_the_scheduler_s(spec, cpus):
    assert pod_size(spec) == {"cpu": cpus}
