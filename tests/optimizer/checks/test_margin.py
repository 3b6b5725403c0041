"""What stands beside a plan of the cluster model, against plain Simulate calls."""

import json

import numpy as np
import pytest

from support.checks import ROOT
from support.commands import planned, run
from support.plans import doubts_of, figures_of, notices_of
from support.scenarios import optimize_request, plan_of, simulate_request
from turboroom.optimizer.checks import further_runs
from turboroom.optimizer.checks.further_runs import needed_to_be_sure
from turboroom.runtime.durations import DAY_MS

CLUSTER = {"autoscaler": "AUTOSCALER_CLUSTER_AUTOSCALER", "nodes": {"podsPerNode": 8}}
TARGETS = [{"percentile": 90, "maxLatency": "1s"}, {"percentile": 99, "maxLatency": "30s"}]
LAUNCH = ROOT / "examples/launch.yaml", "--autoscaler", "cluster-autoscaler", "--pods-per-node", 8
WAVE = ROOT / "tests/recordings/ca-evictable/arrivals.csv"


def daily_bursts(sizes, a_day=6):
    times = [
        day * DAY_MS + burst * DAY_MS // a_day
        for day, size in enumerate(sizes)
        for burst in range(a_day)
        for _ in range(size)
    ]
    window = f"{len(sizes) * 86_400}s"
    return {"arrivals": {"timeMs": times}, "podDuration": "60s", "window": window}


@pytest.mark.slow
def test_a_plan_holds_in_draws_that_it_never_saw_more_often_than_one_without_margin(optimizer):
    rows = np.loadtxt(WAVE, delimiter=",", skiprows=1, usecols=(0, 1))
    times, lives = (1000 * rows).round().astype(int).T.tolist()
    cluster = CLUSTER | {"nodes": {"podsPerNode": 4, "scaleDownDelay": "60s"}}
    case = {"traffic": {"arrivals": {"timeMs": times, "durationMs": lives}}, "cluster": cluster}
    plan = plan_of(optimizer, optimize_request(**case, targets=TARGETS))
    request = simulate_request(**case, maxTimelinePoints=1)

    def met_count(buffers, seeds):
        request.buffers.CopyFrom(buffers)
        count = 0
        for request.cluster.seed in seeds:
            latency = optimizer.Simulate(request).outcome.latency
            count += latency.p90_seconds <= 1 and latency.p99_seconds <= 30
        return count

    runs, best = plan.replication, plan.best.buffers
    assert (runs.run_count, runs.needed_run_count) == (100, 94)
    assert runs.met_run_count == met_count(best, range(100))
    assert runs.fresh_met_run_count == met_count(best, range(100, 200)) >= 90
    [without] = [each.comparison.outcome for each in plan.alternatives if each.name == "no_margin"]
    assert met_count(without.buffers, [0]) == 1
    assert met_count(without.buffers, range(100, 200)) < runs.fresh_met_run_count
    assert runs.margin_cost_pods == plan.best.cost.total_pods - without.cost.total_pods > 0

    assert [each.name for each in plan.stresses] == [
        "more_traffic",
        "slower_scale_up",
        "other_placement",
        "no_scale_down_delay",
    ]
    weakest = notices_of(plan)["WEAKEST_ASSUMPTION"].message
    [named] = [each for each in plan.stresses if f"with {each.title}," in weakest]
    assert all(
        named.comparison.met_run_count <= each.comparison.met_run_count for each in plan.stresses
    )
    assert "NEVER_COMPARED" not in notices_of(plan)


@pytest.mark.slow
def test_a_plan_that_misses_in_fresh_runs_is_searched_for_again(monkeypatch):
    monkeypatch.setattr(further_runs, "needed_to_be_sure", lambda count, _: count - 15)

    def plan(*flags):
        return json.loads(run("optimize", *LAUNCH, *flags, "--json").out)

    once, again = plan("--replicates", 100), plan()
    assert once["replication"]["neededRunCount"] == 85
    assert once["replication"]["freshMetRunCount"] < 90
    assert again["replication"]["runCount"] >= 200
    assert again["replication"]["freshMetRunCount"] >= 0.9 * again["replication"]["runCount"]
    assert again["best"]["buffers"]["active"] > once["best"]["buffers"]["active"]

    bounded = planned(*LAUNCH, "--max-active", once["best"]["buffers"]["active"])
    assert doubts_of(bounded) == ["MISSED_IN_FRESH_RUNS"]


def test_a_plan_for_pods_that_take_no_time_says_so_first():
    flags = "--autoscaler", "karpenter", "--p99", "30s", "--replicates", 5
    plan = planned(ROOT / "tests/cases/advice/bursts.csv", *flags)
    assert doubts_of(plan)[0] == "PODS_TAKE_NO_TIME"


@pytest.mark.parametrize(("count", "needed"), [(20, 20), (40, 39), (100, 94)])
def test_how_many_runs_must_meet_the_targets(count, needed):
    assert needed_to_be_sure(count, 0.9) == needed


def test_traffic_that_grows_misses_on_the_days_that_it_was_not_fitted_on(optimizer):
    request = optimize_request(
        traffic=daily_bursts([8, 8, 8, 24]),
        cluster=CLUSTER,
        targets=TARGETS,
        replicates={"count": 5},
    )
    plan = plan_of(optimizer, request)
    earlier = plan.holdout.best
    assert (plan.best.request_count, plan.holdout.start.seconds) == (288, 3 * 86_400)
    assert (earlier.outcome.request_count, earlier.meets_targets) == (144, False)
    assert earlier.outcome.buffers.active <= 8 < plan.best.buffers.active
    assert doubts_of(plan) == ["MISSED_IN_HOLDOUT"]
    assert [(day.request_count, day.met_run_count) for day in plan.days] == [(48, 5)] * 3 + [
        (144, 5)
    ]
    assert "FEW_BURSTS" not in notices_of(plan)


def test_a_bad_day_shows_though_the_whole_history_meets_the_targets(optimizer):
    request = optimize_request(
        traffic=daily_bursts([8, 12, 8, 8]),
        cluster=CLUSTER,
        targets=[{"percentile": 85, "maxLatency": "1s"}],
        replicates={"count": 5},
    )
    plan = plan_of(optimizer, request)
    found = [(day.late_request_count, day.met_run_count) for day in plan.days]
    assert found == [(0, 5), (24, 0), (0, 5), (0, 5)]
    assert figures_of(notices_of(plan)["MISSED_ON_SOME_DAYS"]) == {
        "missed_day_count": 1,
        "day_count": 4,
    }
    assert "MET_IN_HOLDOUT" in notices_of(plan)


def test_a_plan_for_two_bursts_says_so_in_the_short_report(tmp_path):
    (tmp_path / "t.csv").write_text("time_s,duration_s\n" + "0,60\n5000,60\n" * 30)
    result = run("optimize", tmp_path / "t.csv", "--autoscaler", "karpenter", "--p99", "1s")
    assert "only 2 bursts" in " ".join(result.out.split())


def test_a_standby_plan_says_that_it_depends_on_the_order_of_claims(optimizer):
    traffic = {"arrivals": {"timeMs": [*range(0, 8000, 200)]}, "window": "7200s"}
    request = optimize_request(
        traffic=traffic | {"podDuration": "600s"},
        cluster=CLUSTER | {"autoscaler": "AUTOSCALER_GKE"},
        targets=[{"percentile": 100, "maxLatency": "40s"}],
        replicates={"count": 5},
    )
    plan = plan_of(optimizer, request)
    assert (plan.best.buffers.active, plan.best.buffers.standby) == (0, 40)
    assert doubts_of(plan) == ["DEPENDS_ON_STANDBY_ORDER"]
    request.cluster.booting_standby_first = True
    assert plan_of(optimizer, request).best.buffers.active > 0


@pytest.mark.slow
def test_a_fleet_a_holdout_and_a_scenario_file(tmp_path):
    rows = [f"{app},{hour * 3600},60" for app in "ab" for hour in range(6)] * 4
    (tmp_path / "t.csv").write_text("\n".join(["app,time_s,duration_s", *rows]))
    (tmp_path / "s.yaml").write_text(
        "trace: {file: t.csv}\nreplicates: {count: 4}\n"
        "cluster: {autoscaler: cluster-autoscaler, placement: pack, nodes: {pods_per_node: 2}}"
    )
    flags = "--p99", "1s", "--group-by", "app", "--holdout", "--evictable", "--json"
    fleet = json.loads(run("optimize", tmp_path / "s.yaml", *flags).out)
    plans = [each["plan"] for each in (*fleet["workloads"], fleet["shared"])]
    assert [-(-plan["best"]["buffers"]["active"] // 2) for plan in plans] == [2, 2, 4]
    for plan in plans:
        assert (plan["cluster"]["placement"], plan["cluster"]["evictable"]) == (
            "PLACEMENT_PACK",
            True,
        )
        assert plan["holdout"]["best"]["metRunCount"] == 4
