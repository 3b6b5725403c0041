"""The Helm chart and the example pods, from an image that is built here."""

import json

import pytest
import yaml

from support import cluster as clusters
from support import docker
from support.checks import ROOT
from support.cluster import ALL_CPUS, BUSYBOX, PLATFORM, answers, client_at, pod, soon
from support.nodes import WatchedMachine
from turboroom.runtime.cpuset import CpuSet

CHART = ROOT / "deploy/helm/turboroom"


@pytest.fixture(scope="module")
def cluster():
    with clusters.cluster() as made:
        docker.load_image(made)
        made.start(pod("plain"))
        yield made


def helm(cluster, *arguments, **settings):
    return cluster.run("helm", "--namespace", "turboroom", *arguments, **settings)


def roll_out(cluster, what):
    cluster.run("kubectl", "-n", "turboroom", "rollout", "status", what, "--timeout", "3m")


def start_example(cluster, name):
    *others, example = yaml.safe_load_all((ROOT / "examples/kubernetes" / name).read_text())
    example["spec"] |= {"hostNetwork": True, "terminationGracePeriodSeconds": 1}
    container = example["spec"]["containers"][0]
    container["image"], container["resources"]["requests"]["cpu"] = BUSYBOX, "1"
    cluster.apply(*others, example)
    cluster.wait_for("fast")


@pytest.mark.parametrize("mode", ["device-plugin", "dra"])
def test_install_use_and_uninstall(cluster, mode):
    repository, _, tag = docker.IMAGE.rpartition(":")
    state = cluster.folder / f"state-{mode}"
    values = {
        "image": {"repository": repository, "tag": tag},
        "hostNetwork": True,
        "pct": {"mode": mode, "emulate": PLATFORM, "hostPaths": {"state": str(state)}},
    }
    install = ["install", "turboroom", CHART, "--create-namespace", "--values", "-"]
    helm(cluster, *install, input=json.dumps(values))
    roll_out(cluster, "daemonset/turboroom-pct")
    roll_out(cluster, "deployment/turboroom-optimizer")
    in_optimizer = ["kubectl", "-n", "turboroom", "exec", "deployment/turboroom-optimizer", "--"]
    assert cluster.run(*in_optimizer, "id", "-u") == "10001"
    service = "turboroom-optimizer.turboroom.svc:8080"
    assert "Turboroom" in clusters.fetch(cluster, "http://127.0.0.1:8080/", service)
    in_pct = ["kubectl", "-n", "turboroom", "exec", "daemonset/turboroom-pct", "--"]
    pct = client_at(cluster.folder / "state/run/turboroom/pct.sock")
    soon(lambda: answers(pct) and cluster.offered(mode) == 1)

    start_example(cluster, f"pod-{mode}.yaml")
    core = CpuSet.parse(pct.members()[0])
    assert (cluster.cpus("fast"), cluster.cpus("plain")) == (core, ALL_CPUS - core)
    soon(lambda: "pod default/fast" in cluster.run(*in_pct, "turboroom", "pct", "leases"))
    assert not pct.status().warnings
    if mode == "dra":
        assert_holds_the_node_to_its_own_slices(cluster, in_pct)
    cluster.delete("pod", "fast")
    if mode == "device-plugin":
        start_example(cluster, "pod-hot-threads.yaml")
        id = "$(pidof sleep | xargs -n 1 | sort -n | head -n 1)"
        hot = f"grep Cpus_allowed_list /proc/{id}/status | cut -f2"
        soon(lambda: cluster.inside("fast", hot) == str(core))
        other = "grep Cpus_allowed_list /proc/1/status | cut -f2"
        soon(lambda: cluster.inside("fast", other) == str(ALL_CPUS - core))
    else:
        pct.lease("by-hand", 1)
    soon(lambda: cluster.cpus("plain") == ALL_CPUS - core)

    # The steps of docs/kubernetes.md.
    helm(cluster, "upgrade", "turboroom", CHART, "--reuse-values", "--set", "pct.retire=true")
    roll_out(cluster, "daemonset/turboroom-pct")
    if mode == "device-plugin":
        soon(lambda: "CoresLost" in cluster.events("fast"))
    helm(cluster, "uninstall", "turboroom", "--wait", "--cascade", "foreground")

    assert cluster.cpus("plain") == ALL_CPUS
    left = WatchedMachine(PLATFORM, state / "emulated").registers()
    assert left == WatchedMachine(PLATFORM).registers()
    soon(lambda: cluster.offered(mode) == 0)
    cluster.delete("pod", "fast", "--ignore-not-found")


def assert_holds_the_node_to_its_own_slices(cluster, in_pct):
    script = (
        "from turboroom.kubelet import api_server, slices;"
        "[(name, spec)] = slices.specs('other-node', [{'name': 'core'}], 1).items();"
        "api_server.ApiServer('other-node').put_slice({'metadata': {'name': name}, 'spec': spec})"
    )
    assert "its own node" in cluster.run(*in_pct, "python", "-c", script, check=False).stderr


def test_the_values_for_real_hardware_are_accepted(cluster):
    values = "image.repository=turboroom,pct.mode=dra,otlpEndpoint=http://collector:4317"
    rendered = helm(cluster, "template", "turboroom", CHART, "--set", values)
    cluster.run("kubectl", "apply", "--dry-run=server", "-f", "-", input=rendered)
    assert "privileged: true" in rendered
    assert "--emulate" not in rendered


@pytest.mark.parametrize(
    ("values", "named"),
    [("pct.mode=dra", "image.repository"), ("image.repository=a,pct.retyre=true", "retyre")],
)
def test_bad_values_are_named(cluster, values, named):
    assert named in helm(cluster, "template", CHART, "--set", values, check=False).stderr
