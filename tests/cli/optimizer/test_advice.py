"""Advice that misled, with the right answers."""

import json
import re

import pytest
import yaml
from google.protobuf import json_format

from support.checks import ROOT
from support.commands import run
from support.scenarios import optimize_request, plan_of, simulate_request
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

CASES = ROOT / "tests/cases/advice"
GKE = "--preset", "gke", "--pods-per-node", 8
TARGETS = "--p90", "1s", "--p99", "30s"
QUICK = "--replicates", 5
TWO_RUNS = ROOT / "examples/launch.yaml", "--replicates", 2, "--replicate-share", 1, "--seed", 3
ON_NODES = ROOT / "examples/history.jsonl.gz", *GKE, "--p95", "30s"


def plan(*arguments):
    result = run("optimize", *arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def replicas(result):
    return [each["spec"]["replicas"] for each in yaml.safe_load_all(result.out) if "spec" in each]


def test_coarse_counts_give_the_plan_for_bursts_too():
    flags = *TARGETS, "--dispatch", "first-ready", "--max-standby", 0
    counted = CASES / "bursts-as-counts.csv", *flags, "--replicates", 20
    found = plan(*counted)
    real = plan(CASES / "bursts.csv", *flags)["best"]["buffers"]
    assert (found["best"]["buffers"]["active"], real["active"]) == (17, 60)
    assert found["planForBursts"]["outcome"]["buffers"] == real
    verdict = run("optimize", *counted).out.split("\n\n")[0]
    assert "assumes no bursts" in verdict
    assert "the plan would be 60 active pods" in verdict
    assert "assumes no bursts" in run("simulate", counted[0]).err
    assert "planForBursts" not in plan(*counted, "--scale-up-latency", "5m")


@pytest.mark.parametrize("format", [["balloon"], ["capacity-buffer", "--pod-template", "a"]])
@pytest.mark.parametrize("model", [GKE, ("--autoscaler", "cluster-autoscaler", *QUICK)])
def test_an_export_reserves_the_room_that_the_plan_counts_on(format, model):
    command = "optimize", CASES / "bursts-of-16.yaml", *model, *TARGETS, "--max-standby", 0
    shared, dedicated = (
        run(*command, "--emit", *format, *more) for more in ([], ["--dedicated-nodes"])
    )
    assert replicas(shared) == [16]
    assert f"Best plan: {replicas(dedicated)[0]} active" in dedicated.err
    assert "--dedicated-nodes" in shared.err
    assert "--dedicated-nodes" not in dedicated.err
    assert ("plan with --autoscaler" in shared.err) == (model == GKE)


@pytest.mark.parametrize("flags", [[], ["--full-grid"]])
def test_under_an_autoscaler_the_exported_plan_is_the_one_that_was_checked(flags):
    model = "--autoscaler", "cluster-autoscaler", "--pods-per-node", 12, *QUICK
    command = "optimize", CASES / "bursts-of-16.yaml", *model, *TARGETS, *flags, "--emit", "balloon"
    result = run(*command)
    assert replicas(result) == [24]
    assert "Best plan: 24 active" in result.err
    assert "with 12 active" in run(*command, "--max-active", 23).err
    assert "unless the nodes are dedicated" in run(*command, "--max-active", 11).err


def test_a_saving_is_also_given_for_whole_nodes():
    flags = *GKE, *TARGETS, "--max-standby", 0, "--current", "16,0"
    report = run("optimize", CASES / "bursts-of-16.yaml", *flags).out
    assert "In whole nodes, as an export has it, it costs 0.00 pods" in report


@pytest.mark.parametrize("start_seconds", [0, 25, 61])
def test_under_an_autoscaler_a_start_comes_on_top_of_the_wait(optimizer, start_seconds):
    cluster = {"autoscaler": "AUTOSCALER_KARPENTER", "scaleUpLatencyMax": "40s"}
    request = simulate_request(
        traffic={"arrivals": {"timeMs": [0]}},
        cluster=cluster | {"activeLatency": f"{start_seconds}s"},
    )
    # Karpenter orders after a second.
    assert optimizer.Simulate(request).outcome.latency.max_seconds == 1 + 40 + start_seconds


def test_the_gke_recipe_shows_what_no_scale_down_delay_would_do(tmp_path):
    burst = "{burst: {count: 16, over: 1s, every: 5m}}"
    (path := tmp_path / "s.yaml").write_text(
        f"traffic: {{pod_duration: 1m, patterns: {{length: 12h, parts: [{burst}]}}}}"
    )
    found = plan(path, *GKE, *TARGETS)
    stresses = {each["name"]: each["comparison"]["meetsTargets"] for each in found["stresses"]}
    assert (found["best"]["buffers"]["active"], stresses["no_scale_down_delay"]) == (0, False)
    emit = "--emit", "capacity-buffer", "--pod-template", "a"
    result = run("optimize", path, *GKE, *TARGETS, *QUICK, "--autoscaler", "karpenter", *emit)
    assert replicas(result) == [16]


@pytest.mark.parametrize(
    ("flags", "doubt"),
    [
        (TWO_RUNS, "the best plan holds in 1 of 2"),
        (ON_NODES, "the export is rounded up"),
        ((*ON_NODES, "--dedicated-nodes"), None),
    ],
)
def test_the_report_and_the_exported_file_have_the_same_doubt(flags, doubt):
    result = run("optimize", *flags, "--emit", "capacity-buffer", "--pod-template", "web")
    best = next(line for line in result.err.splitlines() if line.startswith("Best  "))
    assert (f"in doubt ({doubt}" if doubt else " met") in best
    assert result.out.startswith("# In doubt") == bool(doubt)
    assert ("settle that before you apply" in result.err) == bool(doubt)


def test_rounding_up_does_not_settle_a_doubt():
    found = plan(*TWO_RUNS, *GKE)
    rows = {each["name"]: each["comparison"] for each in found["alternatives"]}
    assert rows["whole_nodes"]["doubt"] == found["bestDoubt"] != ""
    assert (rows["rule_of_thumb"]["meetsTargets"], rows["rule_of_thumb"].get("doubt", "")) == (
        True,
        "",
    )


def test_a_plan_that_was_not_made_for_an_export_is_marked_if_its_whole_nodes_miss(optimizer):
    found = json_format.ParseDict(plan(*ON_NODES), pb.Plan())

    def is_marked(**options):
        request = pb.ExportRequest(plan=found, capacity_buffer={"pod_template": "a"} | options)
        return optimizer.Export(request).content.startswith("# In doubt")

    assert (found.best_doubt, is_marked(), is_marked(dedicated_nodes=True)) == ("", True, False)


@pytest.mark.parametrize("fleet", [(), ("--group-by", "team")])
@pytest.mark.parametrize(
    ("later", "flags", "words"),
    [
        (2, (), "meets the targets"),
        (9, (), "misses the targets on the later traffic"),
        (2, ("--autoscaler", "karpenter", *QUICK), "is in doubt"),  # The pods have no duration.
    ],
)
def test_what_is_said_of_todays_setting(tmp_path, fleet, later, flags, words):
    (path := tmp_path / "t.csv").write_text("time_s,team\n" + "0,a\n" * 2 + "1000,a\n" * later)
    report = run("optimize", path, "--p99", "1s", "--holdout", "--current", "5,0", *flags, *fleet)
    assert (
        re.search(r"(?:Today|today's setting), which ([a-z ]+?)(?:\.|  )", report.out)[1] == words
    )


def test_nothing_is_called_met_after_a_missed_holdout(tmp_path):
    (tmp_path / "t.csv").write_text("time_s\n" + "0\n" * 2 + "1000\n" * 9)
    report = run("optimize", tmp_path / "t.csv", "--p99", "1s", "--holdout").out
    verdicts = re.findall(r"(?m)\d  (met|missed|in doubt)\b", report)
    assert set(verdicts) == {"missed", "in doubt"}


def test_an_export_with_a_holdout_is_planned_on_all_the_traffic(tmp_path, optimizer):
    (tmp_path / "t.csv").write_text("time_s\n" + "0\n" * 2 + "1000\n" * 9)
    result = run("optimize", tmp_path / "t.csv", "--p99", "1s", "--holdout", "--emit", "balloon")
    assert replicas(result) == [9]
    assert "(2 active pods) misses on the later traffic P99 <= 1s" in result.err

    request = optimize_request(
        traffic={"arrivals": {"timeMs": [0] * 2 + [10**6] * 9}},
        targets=[{"percentile": 99, "maxLatency": "1s"}],
        holdoutShare=0.3,
    )
    export = pb.ExportRequest(plan=plan_of(optimizer, request), balloon={})
    assert any("misses its targets on the rest" in w for w in optimizer.Export(export).warnings)


@pytest.mark.parametrize(
    ("flags", "active"),
    [
        (["--scale-up-latency", "11s", "--max-standby", 0, "--p99", "2s"], 6),
        (["--scale-up-latency", "11s", "--p99", "2s"], 6),
        (["--scale-up-latency", "500ms", "--p99", "2s"], 0),
        (["--scale-up-latency", "11s", "--p99", "2s", "--preset", "gke", "--pods-per-node", 1], 6),
        (["--active-latency", "40s", "--max-standby", 0, "--p99", "40s"], 6),
        (["--active-latency", "90s", "--max-standby", 0, "--p99", "90s"], 6),
    ],
)
def test_a_default_causes_no_error(flags, active):
    assert plan(CASES / "fast-pool.yaml", *flags)["best"]["buffers"]["active"] == active


@pytest.mark.parametrize("flags", [[], ["--full-grid"], ["--pods-per-node", 1]])
def test_fewer_standby_pods_can_meet_what_the_most_miss(flags):
    found = plan(CASES / "search-miss.yaml", "--max-active", 10, *flags)
    assert found["best"]["buffers"] == {"active": 10, "standby": 7}


@pytest.mark.parametrize("cluster", [{}, {"nodes": {"podsPerNode": 4}}])
def test_the_older_models_count_pods_that_were_already_running(optimizer, cluster):
    traffic = {"arrivals": {"timeMs": [500_000]}, "window": "1000s"}
    alone, beside = (
        optimizer.Simulate(simulate_request(traffic=traffic | more, cluster=cluster))
        for more in ({}, {"runningMs": [100_000] * 4 + [2_000_000] * 4})
    )
    assert beside.outcome.cost.total_pods - alone.outcome.cost.total_pods == pytest.approx(4.4)
    assert beside.cost_by_state.serving_pods == pytest.approx(4.4)
    first, *_, last = (point.pods.serving_pods for point in beside.timeline.points)
    assert (first, last, beside.outcome.latency) == (8, 4, alone.outcome.latency)
    assert (alone.peak_node_count, beside.peak_node_count) == ((1, 2) if cluster else (0, 0))
