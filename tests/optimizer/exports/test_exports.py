"""Export. tests/cluster has the check by a real API server."""

import csv
import io

import pytest
import yaml
from google.protobuf.json_format import ParseDict

from support.checks import ROOT, refused
from support.scenarios import optimize_request, plan_of
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.service import scenario_file


def export(optimizer, standby=7, idle="90061.5s", plan=None, **format):
    kind = "BUFFER_KIND_BALLOON" if "balloon" in format else "BUFFER_KIND_CAPACITY_BUFFER"
    cluster = {
        "idleTimeout": idle,
        "preset": "PRESET_GKE",
        "nodes": {"podsPerNode": 3},
        "bufferKind": kind,
    }
    whole = {"best": {"buffers": {"active": 3, "standby": standby}}, "cluster": cluster}
    return optimizer.Export(ParseDict({"plan": whole | (plan or {}), **format}, pb.ExportRequest()))


def objects(reply):
    return list(yaml.safe_load_all(reply.content))


def test_capacity_buffers(optimizer):
    reply = export(optimizer, capacityBuffer={"podTemplate": "web", "namespace": "shop"})
    active, standby = objects(reply)
    assert active["spec"] == {
        "provisioningStrategy": "buffer.x-k8s.io/active-capacity",
        "podTemplateRef": {"name": "web"},
        "replicas": 3,
    }
    assert standby["spec"] == active["spec"] | {
        "provisioningStrategy": "buffer.gke.io/standby-capacity",
        "replicas": 7,
    }
    assert standby["metadata"]["annotations"] == {
        "buffer.gke.io/standby-capacity-init-time": "25h1m1s500ms"
    }
    assert [each["metadata"]["name"] for each in (active, standby)] == ["web-active", "web-standby"]
    (notice,) = reply.notices
    assert "Cluster Autoscaler 1.35 or Karpenter 1.14" in notice.message
    assert "--capacity-buffer-controller-enabled" in reply.content.partition("apiVersion")[0]


def test_an_empty_tier_is_written_unless_the_cluster_has_none(optimizer):
    format = {"capacityBuffer": {"podTemplate": "web"}}
    assert [each["spec"]["replicas"] for each in objects(export(optimizer, 0, **format))] == [3, 0]
    assert len(objects(export(optimizer, 0, plan={"maxStandby": 0}, **format))) == 1


def test_balloon(optimizer):
    sizes = {"cpu": "2", "nvidia.com/gpu": "1"}
    priority, deployment = objects(export(optimizer, 0, balloon={"requests": sizes}))
    pod = deployment["spec"]["template"]["spec"]
    assert (priority["value"], deployment["spec"]["replicas"]) == (-10, 3)
    assert (pod["priorityClassName"], pod["terminationGracePeriodSeconds"]) == (
        priority["metadata"]["name"],
        0,
    )
    assert pod["containers"][0]["resources"] == {"requests": sizes, "limits": sizes}


@pytest.mark.parametrize("name", ["1e3", "y", "null", "010", "on"])
def test_a_name_stays_text(optimizer, name):
    content = export(optimizer, capacityBuffer={"podTemplate": name}).content.replace("'", '"')
    assert f'name: "{name}"\n' in content


@pytest.mark.parametrize(
    ("format", "words"),
    [
        ({"capacityBuffer": {}}, "cluster.buffer_pod"),
        ({"capacityBuffer": {"podTemplate": "a\nkind: Secret"}}, "pod_template"),
        ({"capacityBuffer": {"podTemplate": "a\n"}}, "pod_template"),
        ({"capacityBuffer": {"podTemplate": "a" * 250}}, "name"),
        ({"capacityBuffer": {"podTemplate": "a", "namespace": "a.b"}}, "namespace"),
        ({"balloon": {}}, "standby pods"),
        ({"standby": 0, "balloon": {}}, "balloon.requests"),
        ({"standby": 0, "balloon": {"name": "system-x"}}, "system-"),
        ({"standby": 0, "balloon": {"image": "a b"}}, "image"),
        ({"standby": 0, "balloon": {"requests": {"cpus": "1"}}}, "cpus"),
        ({"standby": 0, "balloon": {"requests": {"memory": "1GB"}}}, "1GB"),
        ({"standby": 0, "balloon": {"requests": {"memory": "512m"}}}, "means 0.512 bytes"),
        ({"standby": 0, "balloon": {"requests": {"ephemeral-storage": "20"}}}, "means 20 bytes"),
        ({}, "give one of"),
    ],
)
def test_bad_names(optimizer, format, words):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", words):
        export(optimizer, **format)


def test_the_frontier(optimizer):
    request = optimize_request(
        traffic={"arrivals": {"timeMs": [0, 0, 40_000, 40_000]}},
        targets=[{"percentile": 100, "maxLatency": "1s"}],
        pricePerPodHour=2,
    )
    plan = plan_of(optimizer, request)
    content = optimizer.Export(pb.ExportRequest(plan=plan, frontier={})).content
    rows = list(csv.DictReader(io.StringIO(content)))
    assert [(row["active"], row["standby"], row["best"]) for row in rows] == [
        ("2", "2", "1"),
        ("3", "1", "0"),
        ("4", "0", "0"),
    ]
    assert float(rows[0]["total_per_month"]) == pytest.approx(plan.best.cost.total_pods * 2 * 730)


def test_a_scenario_reads_back(optimizer, tmp_path):
    scenario, _ = scenario_file.load(ROOT / "examples/launch.yaml")
    extra = {
        "traffic": {"startTime": "2026-01-01T00:00:00.5Z", "scale": 1e-5},
        "maxStandby": 0,
        "current": {},
    }
    scenario.MergeFrom(ParseDict(extra, pb.Scenario()))
    (tmp_path / "s.yaml").write_text(optimizer.Export(pb.ExportRequest(scenario=scenario)).content)
    assert scenario_file.load(tmp_path / "s.yaml") == (scenario, None)


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"scenario": {"targets": [{}] * 17}}, "scenario.targets"),
        ({"scenario": {"traffic": {"arrivals": {"duration_ms": [1] * 500_001}}}}, "traffic"),
        ({"plan": {"best": {}, "frontier": [{}] * 100_001}, "frontier": {}}, "plan.frontier"),
    ],
)
def test_what_would_take_long_to_write_is_refused(optimizer, fields, path):
    with refused("INVALID_ARGUMENT", "LIMIT_EXCEEDED", path):
        optimizer.Export(pb.ExportRequest(**fields))
