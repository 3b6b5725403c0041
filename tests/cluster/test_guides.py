"""The guides that need a cluster, from top to bottom, with the chart's own defaults."""

import re
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from guides.runner import GUIDES, Cluster, run_page, steps
from msgspec import structs

from support.checks import ROOT
from support.controllers import WEEK_BALLOONS, agreeable_week
from support.histories import saved
from support.ordinary_cluster import REGISTRY, ordinary_cluster

FOLLOWED = ["keep-it-sized.md", "pods.md", "size-a-buffer.md"]
VARIABLES = {"REPOSITORY": f"{REGISTRY}/turboroom", "NAMESPACE": "team", "NODE": "test-node"}


@pytest.fixture(scope="module")
def shared_cluster():
    with ordinary_cluster() as made:
        yield made


@pytest.fixture
def cluster(shared_cluster):
    """Each guide starts with no release, and with no balloons on the one node."""
    yield shared_cluster
    wait = "--wait", "--cascade", "foreground", "--ignore-not-found"
    shared_cluster.run("helm", "uninstall", "turboroom", "--namespace", "turboroom", *wait)
    shared_cluster.delete("deployments", "--all", "--all-namespaces")


def page(name):
    return (ROOT / "docs/guides" / name).read_text()


def follow(cluster, name, files):
    environment = {key: cluster.env[key] for key in cluster.env if re.match("DOCKER|CLUSTER", key)}
    environment["PATH"] = f"{Path(sys.executable).parent}:{cluster.env['PATH']}"
    run_page(page(name), Cluster(cluster.command("exec"), environment | VARIABLES, files))


def edited(example, old, new):
    name = f"examples/kubernetes/{example}"
    text = (ROOT / name).read_text()
    assert old in text
    return {name: text.replace(old, new).encode()}


def test_every_guide_with_blocks_for_a_cluster_is_followed():
    marks = {each.name: {step.mark for step in steps(each.read_text())} for each in GUIDES}
    assert [name for name in marks if "in a cluster" in marks[name]] == FOLLOWED


def test_keep_it_sized(cluster):
    cluster.run("kubectl", "create", "namespace", "team")
    # This reader has had too many balloons for the last week.
    files = edited("buffer-autoscaler.yaml", "spec:  # No", f"spec:\n  replicas: {WEEK_BALLOONS} #")
    week = agreeable_week(time.time(), "team")
    pods = [structs.replace(pod, size={"cpu": 0.5, "memory": 2.0**30}) for pod in week.pods]
    files["history.json"] = saved(replace(week, pods=pods))  # Of the example's size.
    follow(cluster, "keep-it-sized.md", files)

    assert cluster.get("-n", "team", "deployment", "balloons")["spec"]["replicas"] < WEEK_BALLOONS


def test_pods(cluster):
    blocks = re.findall(r"(?s)```yaml\n(.*?)```", page("pods.md"))
    values = blocks[0] + next(each for each in blocks if "emulate:" in each)
    assert set(yaml.safe_load(values)) == {"pct"}
    files = edited("pod-device-plugin.yaml", 'cpu: "2"', 'cpu: "1"')
    follow(cluster, "pods.md", files | {"pct-values.yaml": values.encode()})


def test_size_a_buffer(cluster):
    follow(cluster, "size-a-buffer.md", {})
    assert cluster.get("deployment", "turboroom-balloon")["spec"]["replicas"] == 56
