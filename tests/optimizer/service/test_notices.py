"""Notices, and the warnings that are filled from them."""

import re

from support.checks import ROOT
from support.commands import run
from support.scenarios import optimize_request, plan_of, simulate_request
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

INSTANT = [{"percentile": 100, "maxLatency": "1s"}]


def test_a_notice_has_its_reason_and_figures(optimizer):
    plan = plan_of(optimizer, optimize_request(targets=INSTANT, pricePerPodHour=1))
    [notice] = plan.notices
    assert (notice.reason, notice.severity) == ("PRICED_FROM_A_SHORT_WINDOW", pb.SEVERITY_WARNING)
    assert {each.name: each.value for each in notice.figures} == {"window_seconds": 60}
    assert plan.warnings == [notice.message]


def test_the_server_names_a_field_and_the_command_line_its_flag(optimizer, tmp_path):
    [notice] = optimizer.Simulate(simulate_request(cluster={"preset": "PRESET_GKE"})).notices
    assert (notice.fields, "--" in notice.message) == (["traffic.pod_duration"], False)
    assert notice.message.endswith("give traffic.pod_duration")
    (tmp_path / "t.csv").write_text("time_s\n0\n")
    assert "give --pod-duration" in run("simulate", tmp_path / "t.csv", "--preset", "gke").err
    failed = run("simulate", tmp_path / "t.csv", "--standby-cost", 2)
    assert "cluster.standby_cost (--standby-cost) is 2.0" in failed.err


def test_a_plan_for_an_export_says_what_that_changed(optimizer):
    plan = plan_of(optimizer, optimize_request(targets=INSTANT, exportFormat="balloon"))
    assert (plan.cluster.dispatch, plan.HasField("max_standby")) == (pb.DISPATCH_FIRST_READY, True)
    assert [(each.reason, each.severity) for each in plan.notices] == [
        ("DISPATCH_FOR_EXPORT", pb.SEVERITY_INFO),
        ("NO_STANDBY_FOR_EXPORT", pb.SEVERITY_INFO),
    ]
    assert not plan.warnings


def test_the_docs_list_every_reason():
    sources = (ROOT / "services/turboroom").rglob("*.py")
    made = {
        r
        for path in sources
        for r in re.findall(r'(?:Notice|Caveat|_about_verdict)\(\s*"(\w+)"', path.read_text())
    }
    section = (ROOT / "docs/api.md").read_text().split("## Notices")[1].split("\n## ")[0]
    assert made == set(re.findall(r"(?m)^\| `([A-Z_]+)`", section))


def test_a_plan_that_reuses_room_is_in_doubt_until_its_pods_have_a_duration(optimizer):
    def doubt(**traffic):
        traffic["arrivals"] = {"timeMs": [0]}
        cluster = {"autoscaler": "AUTOSCALER_KARPENTER"}
        request = optimize_request(targets=INSTANT, traffic=traffic, cluster=cluster)
        return plan_of(optimizer, request).doubt

    assert (doubt(), doubt(podDuration="60s")) == ("the pods have no duration", "")
