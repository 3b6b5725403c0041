"""The Helm chart and the example pods, from an image that is built here."""

import json
import os
import re
import time

import pytest
import yaml

from support import cluster as clusters
from support import docker
from support.charts import CHART, with_released_values
from support.checks import ROOT
from support.cluster import ALL_CPUS, BUSYBOX, PLATFORM, answers, client_at, pod, soon
from support.controller_cluster import Team
from support.controllers import FOLLOW, WEEK_BALLOONS, agreeable_week
from support.histories import saved
from support.nodes import WatchedMachine, warns
from turboroom.runtime.cpuset import CpuSet

IN_PCT = ["kubectl", "-n", "turboroom", "exec", "daemonset/turboroom-pct", "--"]

# As on GKE, pods of this class are admitted only where a quota covers them.
CRITICAL = {"scopeName": "PriorityClass", "operator": "In", "values": ["system-node-critical"]}
ADMISSION = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "AdmissionConfiguration",
    "plugins": [
        {
            "name": "ResourceQuota",
            "configuration": {
                "apiVersion": "apiserver.config.k8s.io/v1",
                "kind": "ResourceQuotaConfiguration",
                "limitedResources": [{"resource": "pods", "matchScopes": [CRITICAL]}],
            },
        }
    ],
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    admission = tmp_path_factory.mktemp("api-server") / "admission.json"
    admission.write_text(json.dumps(ADMISSION))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("API_SERVER_FLAGS", f"--admission-control-config-file={admission}")
        with clusters.cluster() as made:
            made.apply(stand_in_for("PodMonitor"), stand_in_for("PrometheusRule"))
            docker.load_image(made)
            made.start(pod("plain"))
            yield made


def stand_in_for(kind):
    """Lets the cluster keep such an object of the Prometheus Operator, whatever it holds."""
    group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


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


def install(cluster, chart, **values):
    repository, _, tag = docker.IMAGE.rpartition(":")
    values |= {"image": {"repository": repository, "tag": tag}, "hostNetwork": True}
    command = ["install", "turboroom", chart, "--create-namespace", "--values", "-"]
    helm(cluster, *command, input=json.dumps(values))
    if values["pct"].get("enabled", True):
        roll_out(cluster, "daemonset/turboroom-pct")


@pytest.mark.parametrize("mode", ["device-plugin", "dra"])
def test_install_use_and_uninstall(cluster, mode, tmp_path):
    state = cluster.folder / f"state-{mode}"
    values = {"mode": mode, "emulate": PLATFORM, "hostPaths": {"state": str(state)}}
    if mode == "dra":
        monitoring = {"podMonitor": True, "alerts": True, "dashboard": True}
        install(cluster, CHART, pct=values, monitoring=monitoring)
    else:  # The upgrade below then finds none of the later values.
        install(cluster, with_released_values(tmp_path), pct=values)
    roll_out(cluster, "deployment/turboroom-optimizer")
    in_optimizer = ["kubectl", "-n", "turboroom", "exec", "deployment/turboroom-optimizer", "--"]
    assert cluster.run(*in_optimizer, "id", "-u") == "10001"
    service = "turboroom-optimizer.turboroom.svc:8080"
    assert "Turboroom" in clusters.fetch(cluster, "http://127.0.0.1:8080/", service)
    pct = client_at(cluster.folder / "state/run/turboroom/pct.sock")
    soon(lambda: answers(pct) and cluster.offered(mode) == 1)

    start_example(cluster, f"pod-{mode}.yaml")
    core = CpuSet.parse(pct.members()[0])
    assert (cluster.cpus("fast"), cluster.cpus("plain")) == (core, ALL_CPUS - core)
    soon(lambda: "pod default/fast" in cluster.run(*IN_PCT, "turboroom", "pct", "leases"))
    assert not pct.status().warnings
    if mode == "dra":
        assert_holds_the_node_to_its_own_slices(cluster)
        assert_the_pod_monitor_leads_to_the_metrics(cluster)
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

    # The steps of docs/guides/pods.md.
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


def assert_holds_the_node_to_its_own_slices(cluster):
    script = (
        "from turboroom.kubelet import api_server, slices;"
        "[(name, spec)] = slices.specs('other-node', [{'name': 'core'}], 1).items();"
        "api_server.ApiServer('other-node').put_slice({'metadata': {'name': name}, 'spec': spec})"
    )
    assert "its own node" in cluster.run(*IN_PCT, "python", "-c", script, check=False).stderr


def assert_the_pod_monitor_leads_to_the_metrics(cluster):
    [monitor] = cluster.get("-n", "turboroom", "podmonitors")["items"]
    [endpoint] = monitor["spec"]["podMetricsEndpoints"]
    selector = ",".join(map("=".join, monitor["spec"]["selector"]["matchLabels"].items()))
    [found] = cluster.get("-n", "turboroom", "pods", "--selector", selector)["items"]
    ports = {
        each["name"]: each["containerPort"] for each in found["spec"]["containers"][0]["ports"]
    }
    url = f"http://{found['status']['podIP']}:{ports[endpoint['port']]}/metrics"
    assert re.search(r'turboroom_pct_leases\{class="hp".* 1\.0', clusters.fetch(cluster, url))


def test_the_controller_plans_acts_and_keeps_its_history_through_an_upgrade(cluster):
    state = cluster.folder / "state-controller"
    state.mkdir()
    os.chown(state, 10001, 10001)
    # This cluster has no proxy for Services.
    values = {"enabled": True, "optimizer": "127.0.0.1:50052"}
    values["storage"] = {"volume": {"hostPath": {"path": str(state)}}}
    pct = {"enabled": False}
    install(cluster, CHART, controller=values, pct=pct, monitoring={"podMonitor": True})
    roll_out(cluster, "deployment/turboroom-controller")
    inside = ["kubectl", "-n", "turboroom", "exec", "-i", "deployment/turboroom-controller", "--"]
    command = [*inside, "turboroom", "controller"]

    follower, planned = Team(cluster, "follower"), Team(cluster, "planned", WEEK_BALLOONS)
    follower.set(policy=FOLLOW)
    names = follower.add_jobs(2, runs=True)
    planned.set()
    week = saved(agreeable_week(time.time() - 60, "planned")).decode()
    cluster.run(*command, "seed", "-", input=week)
    soon(lambda: planned.reason("Ready") == "Applying")
    assert planned.replicas() < WEEK_BALLOONS

    follower.delete_jobs()
    helm(cluster, "upgrade", "turboroom", CHART, "--reuse-values", "--set=controller.retention=30d")
    names += follower.add_jobs(1)
    roll_out(cluster, "deployment/turboroom-controller")
    soon(lambda: follower.poke()["now"] == {"active": 4})
    history = cluster.run(*command, "save", "-")
    assert [history.count(f'"follower","name":"{name}"') for name in names] == [1, 1, 1]

    alerts = (CHART / "monitoring/controller-alerts.yaml").read_text()
    served = clusters.fetch(cluster, "http://127.0.0.1:9465/metrics")
    watched = set(re.findall(r"turboroom_controller_\w+", alerts))
    assert watched <= set(re.findall(r"(?m)^turboroom_controller_\w+", served))
    helm(cluster, "uninstall", "turboroom", "--wait", "--cascade", "foreground")
    assert follower.replicas() == 4


def test_the_cluster_refuses_a_critical_pod_that_has_no_quota(cluster):
    """Otherwise the installs would show nothing about the chart's quota."""
    critical = pod("critical")
    critical["spec"]["priorityClassName"] = "system-node-critical"
    create = ["kubectl", "create", "--dry-run=server", "-f", "-"]
    refusal = cluster.run(*create, input=json.dumps(critical), check=False).stderr
    assert "insufficient quota" in refusal


@pytest.fixture
def own_dev(cluster):
    """The node gets a /dev of its own, so that this machine's is neither reached nor changed."""
    script = (
        "mkdir /run/dev && mount -t tmpfs -o mode=755 tmpfs /run/dev && cd /dev &&"
        "cp -a null zero full random urandom tty /run/dev && mount --bind /run/dev /dev"
    )
    cluster.run("sh", "-c", script)
    yield
    cluster.run("umount", "--lazy", "/dev", "/run/dev")


def test_the_pod_finds_a_device_that_appears_after_it_has_started(cluster, own_dev):
    values = {"hostPaths": {"state": str(cluster.folder / "state-late")}}
    install(cluster, CHART, pct=values, optimizer={"enabled": False})
    pct = client_at(cluster.folder / "state/run/turboroom/pct.sock")
    assert warns(soon(lambda: answers(pct)), "/dev/isst_interface does not exist")

    # Another name for /dev/null, which opens but knows no request.
    cluster.run("mknod", "/dev/isst_interface", "c", "1", "3")
    soon(lambda: warns(pct.status(), "Inappropriate ioctl"))
    assert "termination-log" not in cluster.run("ls", "/dev")
    helm(cluster, "uninstall", "turboroom", "--wait", "--cascade", "foreground")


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
