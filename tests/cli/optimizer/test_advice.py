"""Advice that misled, with the right answers."""

import json
import re

import pytest
import yaml

from support.checks import ROOT, refused
from support.commands import planned, run
from support.plans import doubts_of, rows_of
from support.scenarios import optimize_request, plan_of, simulate_request
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

CASES = ROOT / "tests/cases/advice"
GKE = "--preset", "gke", "--pods-per-node", 8
TARGETS = "--p90", "1s", "--p99", "30s"
QUICK = "--replicates", 5
TWO_RUNS = ROOT / "examples/launch.yaml", "--replicates", 2, "--replicate-share", 1, "--seed", 4
SIZE = "--requests", "cpu=1"
BUFFER = "capacity-buffer", "--pod-template", "a"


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
    assert found["trust"] == {"level": "TRUST_LEVEL_IN_DOUBT", "reasons": ["ASSUMES_NO_BURSTS"]}
    assert "the plan would be 60 active pods" in found["report"]["verdict"]["text"]
    assert "hides bursts" in run("simulate", counted[0]).err
    assert "planForBursts" not in plan(*counted, "--scale-up-latency", "5m")


@pytest.mark.parametrize("format", [("balloon", *SIZE), BUFFER])
@pytest.mark.parametrize("model", [GKE, ()])
def test_an_export_reserves_the_room_that_the_plan_counts_on(format, model):
    command = "optimize", CASES / "bursts-of-16.yaml", *model, *TARGETS, *QUICK, "--max-standby", 0
    shared, dedicated = (
        run(*command, "--emit", *format, *more) for more in ([], ["--dedicated-nodes"])
    )
    assert replicas(shared) == [16]
    assert dedicated.err.startswith(f"Keep {replicas(dedicated)[0]} ")
    assert "--dedicated-nodes" in shared.err
    assert "--dedicated-nodes" not in dedicated.err


@pytest.mark.parametrize("flags", [[], ["--full-grid"]])
def test_under_an_autoscaler_the_exported_plan_is_the_one_that_was_checked(flags):
    model = "--autoscaler", "cluster-autoscaler", "--pods-per-node", 12, *QUICK
    command = (
        "optimize",
        CASES / "bursts-of-16.yaml",
        *model,
        *TARGETS,
        *flags,
        "--emit",
        "balloon",
        *SIZE,
    )
    result = run(*command)
    assert replicas(result) == [24]
    assert result.err.startswith("Keep 24 balloon pods")
    assert "with 12 active" in run(*command, "--max-active", 23).err
    assert "unless the nodes are dedicated" in run(*command, "--max-active", 11).err


def test_whole_nodes_are_shown_and_exported_where_the_plan_has_judged_them(optimizer):
    found = planned(CASES / "bursts-of-16.yaml", *GKE, *TARGETS, *QUICK, "--max-standby", 0)
    rounded = rows_of(found)["whole_nodes"]
    assert found.best.buffers.active < rounded.outcome.buffers.active == 16
    assert [row.name for row in found.report.table.rows] == ["best", "whole_nodes"]

    def exported(**options):
        request = pb.ExportRequest(plan=found, capacity_buffer={"pod_template": "a"} | options)
        return yaml.safe_load(optimizer.Export(request).content)["spec"]["replicas"]

    assert exported() == 16
    rounded.meets_targets = False
    with refused("FAILED_PRECONDITION", "PLAN_IN_DOUBT", "its last node"):
        exported()
    assert exported(dedicated_nodes=True) == found.best.buffers.active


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
    found = plan(path, *GKE, *TARGETS, *QUICK)
    stresses = {each["name"]: each["comparison"]["meetsTargets"] for each in found["stresses"]}
    assert (found["best"]["buffers"]["active"], stresses["no_scale_down_delay"]) == (0, False)
    emit = "--emit", "capacity-buffer", "--pod-template", "a"
    result = run("optimize", path, *GKE, *TARGETS, *QUICK, "--autoscaler", "karpenter", *emit)
    assert replicas(result) == [16]


def test_the_report_and_the_exported_file_have_the_same_doubt():
    command = "optimize", *TWO_RUNS, "--emit", "arc"
    refusal, accepted = run(*command), run(*command, "--accept-doubt")
    doubt = "In doubt: the plan holds in only 1 of 2 further runs."
    assert (refusal.status, refusal.out, accepted.status) == (3, "", 0)
    assert accepted.out.startswith(f"# {doubt}\nminRunners")
    assert (doubt in refusal.err, doubt in accepted.err) == (True, True)


def test_a_doubt_is_on_every_row_that_meets_the_targets():
    found = planned(CASES / "bursts.csv", *GKE, *TARGETS, *QUICK)
    assert {row.doubt for row in rows_of(found).values() if row.meets_targets} == {found.best_doubt}
    assert "PODS_TAKE_NO_TIME" in doubts_of(found)


@pytest.mark.parametrize(("later", "result"), [(2, "met"), (9, "missed")])
def test_today_is_judged_on_the_later_traffic_too(tmp_path, later, result):
    (path := tmp_path / "t.csv").write_text("time_s\n" + "0\n" * 2 + "1000\n" * later)
    flags = "--p99", "1s", "--holdout", "--current", "5,0", "--details"
    assert (
        re.search(r"Today, on the rest .*  (\w+)\n", run("optimize", path, *flags).out)[1] == result
    )


def test_nothing_is_called_met_after_a_missed_holdout(tmp_path):
    (tmp_path / "t.csv").write_text("time_s\n" + "0\n" * 2 + "1000\n" * 9)
    report = run("optimize", tmp_path / "t.csv", "--p99", "1s", "--holdout", "--details").out
    verdicts = re.findall(r"(?m)\d  (met|missed|in doubt)\b", report)
    assert set(verdicts) == {"missed", "in doubt"}


def test_an_export_with_a_holdout_is_planned_on_all_the_traffic(tmp_path):
    (tmp_path / "t.csv").write_text("time_s\n" + "0\n" * 2 + "1000\n" * 9)
    command = "optimize", tmp_path / "t.csv", "--p99", "1s", "--holdout", "--emit", "arc"
    result = run(*command, "--accept-doubt")
    assert (run(*command).status, yaml.safe_load(result.out)) == (3, {"minRunners": 9})
    assert "(2 active pods) misses on the later traffic" in " ".join(result.err.split())


def test_a_plan_for_a_part_of_the_traffic_is_not_exported(optimizer):
    request = optimize_request(
        traffic={"arrivals": {"timeMs": [0] * 2 + [10**6] * 2}},
        cluster={"dispatch": "DISPATCH_FIRST_READY"},
        targets=[{"percentile": 99, "maxLatency": "1s"}],
        holdoutShare=0.3,
        maxStandby=0,
    )
    with refused("FAILED_PRECONDITION", "PLAN_IN_DOUBT", "held out"):
        optimizer.Export(pb.ExportRequest(plan=plan_of(optimizer, request), arc={}))


@pytest.mark.parametrize(
    ("flags", "active"),
    [
        (["--scale-up-latency", "11s", "--max-standby", 0, "--p99", "2s"], 6),
        (["--scale-up-latency", "11s", "--p99", "2s"], 6),
        (["--scale-up-latency", "500ms", "--p99", "2s"], 0),
        (
            [
                "--scale-up-latency",
                "11s",
                "--p99",
                "2s",
                "--preset",
                "gke",
                "--pods-per-node",
                1,
                *QUICK,
            ],
            6,
        ),
        (["--active-latency", "40s", "--max-standby", 0, "--p99", "40s"], 6),
        (["--active-latency", "90s", "--max-standby", 0, "--p99", "90s"], 6),
    ],
)
def test_a_default_causes_no_error(flags, active):
    assert plan(CASES / "fast-pool.yaml", *flags)["best"]["buffers"]["active"] == active


@pytest.mark.parametrize("flags", [[], ["--full-grid"]])
def test_fewer_standby_pods_can_meet_what_the_most_miss(flags):
    found = plan(CASES / "search-miss.yaml", "--max-active", 10, *flags)
    assert found["best"]["buffers"] == {"active": 10, "standby": 7}


def test_a_pool_counts_pods_that_were_already_running(optimizer):
    traffic = {"arrivals": {"timeMs": [500_000]}, "window": "1000s"}
    alone, beside = (
        optimizer.Simulate(simulate_request(traffic=traffic | more))
        for more in ({}, {"runningMs": [100_000] * 4 + [2_000_000] * 4})
    )
    assert beside.outcome.cost.total_pods - alone.outcome.cost.total_pods == pytest.approx(4.4)
    assert beside.cost_by_state.serving_pods == pytest.approx(4.4)
    first, *_, last = (point.pods.serving_pods for point in beside.timeline.points)
    assert (first, last, beside.outcome.latency) == (8, 4, alone.outcome.latency)
    assert (alone.peak_node_count, beside.peak_node_count) == (0, 0)
