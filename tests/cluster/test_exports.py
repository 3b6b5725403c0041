"""A real API server accepts what `optimize --emit` prints."""

import pytest

from support import cluster as clusters
from support.checks import ROOT
from support.cluster import BUSYBOX, soon
from support.commands import run

CRD = ROOT.parent / "shared/facts/capacitybuffer-crd.yaml"


@pytest.fixture(scope="module")
def cluster():
    with clusters.cluster() as made:
        yield made


def apply(cluster, *flags):
    result = run("optimize", ROOT / "examples/launch.yaml", "--emit", *flags)
    assert result.status == 0, result.err
    cluster.run(
        "kubectl", "apply", "--validate=strict", "--warnings-as-errors", "-f", "-", input=result.out
    )


def test_capacity_buffers(cluster):
    if not CRD.exists():
        pytest.skip("Kubernetes' CapacityBuffer CRD is not in ../shared/facts")
    cluster.run("kubectl", "apply", "-f", "-", input=CRD.read_text())
    cluster.run("kubectl", "wait", "--for=condition=Established", "crd", "--all")
    cluster.run(
        "kubectl",
        "apply",
        "-f",
        "-",
        input=(ROOT / "examples/kubernetes/pod-template.yaml").read_text(),
    )
    apply(cluster, "capacity-buffer", "--pod-template", "web", "--name", "1e3")
    found = {
        each["metadata"]["name"]: each["spec"] for each in cluster.get("capacitybuffers")["items"]
    }
    assert found.keys() == {"1e3-active", "1e3-standby"}
    assert all(spec["replicas"] > 0 for spec in found.values())


def test_balloon_pods_are_admitted_where_the_rules_are_strictest(cluster):
    cluster.run("kubectl", "create", "namespace", "spare")
    levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
    cluster.run("kubectl", "label", "namespace", "spare", *levels)
    sizes = ["--requests", "cpu=1e3,example.com/gpu=1", "--image", BUSYBOX]
    apply(cluster, "balloon", "--namespace", "spare", "--scale", "0.01", *sizes)
    pods = soon(lambda: cluster.get("pods", "-n", "spare")["items"])
    assert pods[0]["spec"]["priority"] == -10
