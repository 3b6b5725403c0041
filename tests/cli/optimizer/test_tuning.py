"""Tuning, through a real optimizer service and the command line."""

import dataclasses
import functools
import gzip
import itertools
import json

import numpy as np
import pytest
from distributed import LocalCluster
from msgspec.structs import replace

from support.checks import ROOT, slow_after
from support.commands import planned, run
from support.exports import read
from support.histories import in_pool, joined, saved
from support.plans import doubts_of, notices_of, objects_in, rows_of
from support.recordings import RECORDINGS
from support.tuning_grid import on_the_grid, small_case, tuned
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.kube import history_file
from turboroom.kube.karpenter import pool_settings
from turboroom.kube.lives import Autoscaler, NodeLife, PodLife, PodSpec, PoolSettings
from turboroom.optimizer.service import calls
from turboroom.optimizer.tuning import choice
from turboroom.traffic.arrivals import Arrivals, Running

EXAMPLE = ROOT / "examples/history.jsonl.gz"
P95 = "--p95", "10s"
FEW_RUNS = "--replicates", 10
DELAY, TYPES = "cluster.nodes.scale_down_delay", "cluster.nodes.types"
M4 = "--node-type", "m4:cpu=4,memory=16Gi"
GI = 2.0**30


def changes_of(plan):
    return {each.field: each.new_value for each in plan.changes}


@functools.cache
def all_knobs():
    return planned(EXAMPLE, *P95, *M4, "--tune-only", "delay,types,placement")


@pytest.mark.slow
def test_it_finds_what_the_real_autoscaler_ran_more_cheaply_with():
    """The recording ca-tuned has these settings, and the example's traffic."""
    plan, rows = all_knobs(), rows_of(all_knobs())
    assert changes_of(plan) == {DELAY: "60s", "cluster.placement": "pack", TYPES: "m4"}
    assert [each.old_value for each in plan.changes] == ["10m", "spread", "m8"]
    assert (plan.cluster.placement, plan.cluster.nodes.scale_down_delay.seconds) == (
        pb.PLACEMENT_PACK,
        60,
    )
    assert min(each.saving_share for each in plan.changes) >= 0.02
    assert plan.best.cost.total_cpus < 0.85 * rows["buffer_alone"].outcome.cost.total_cpus
    assert [row.name for row in plan.report.table.rows] == ["current", "buffer_alone", "best"]
    assert rows["buffer_alone"].outcome == planned(EXAMPLE, *P95).best


def test_the_plan_s_cluster_meets_the_target_with_seeds_that_it_never_saw():
    plan, traffic = all_knobs(), read(EXAMPLE.read_bytes()).traffic
    request = pb.SimulateRequest(traffic=traffic, cluster=plan.cluster, buffers=plan.best.buffers)
    met = 0
    for request.cluster.seed in range(5000, 5040):
        met += calls.simulate(request, Interrupt()).outcome.latency.p95_seconds <= 10
    assert met >= 36


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (("--placement", "pack", "--scale-down-delay", "0s"), "FAR_FROM_TODAY"),
        (("--scale-down-delay", "4m"), "AGREES_WITH_HISTORY"),
    ],
)
def test_a_what_if_is_checked_only_if_the_history_bears_it_out(flags, reason):
    assert planned(EXAMPLE, "--p95", "30s", *flags, *FEW_RUNS).trust.reasons[0] == reason


@pytest.mark.slow
def test_a_plan_far_from_today_is_unchecked_and_stressed():
    plan = all_knobs()
    assert (plan.trust.level, plan.trust.reasons) == (pb.TRUST_LEVEL_UNCHECKED, ["FAR_FROM_TODAY"])
    assert {"untuned", "less_room", "no_scale_down_delay"} <= rows_of(plan).keys()
    assert "TODAY_ASSUMED" in notices_of(plan)
    near = planned(RECORDINGS / "ca-groups/audit.jsonl.gz", *P95, "--tune-only", "delay")
    assert (changes_of(near), near.trust.level) == ({DELAY: "60s"}, pb.TRUST_LEVEL_CHECKED)


def test_looser_targets_cost_less_and_tighter_ones_more():
    tighter, looser = all_knobs().other_targets
    assert [each.targets[0].target.max_latency.seconds for each in (tighter, looser)] == [0, 20]
    costs = [each.cost.total_pods for each in (looser.outcome, all_knobs().best, tighter.outcome)]
    assert costs == sorted(set(costs))


@pytest.mark.slow
def test_packing_is_tried_only_on_gke_or_if_asked_for():
    plain = planned(EXAMPLE, *P95, *FEW_RUNS, "--tune")
    assert changes_of(plain).keys() == {DELAY}
    assert any("packing was not tried" in each.message for each in plain.notices)
    on_gke = planned(EXAMPLE, *P95, *FEW_RUNS, "--tune", "--autoscaler=gke", "--max-standby=0")
    assert changes_of(on_gke)["cluster.placement"] == "pack"


@pytest.mark.parametrize(
    ("flags", "field", "value"),
    slow_after(
        2,
        [
            (["--tune", "--placement=pack"], "cluster.placement", "pack"),
            (["--tune", "--scale-down-delay=1m"], DELAY, "60s"),
            (["--tune-only=delay", "--placement=pack"], "cluster.placement", "pack"),
            (["--tune-only=placement", "--scale-down-delay=90s"], DELAY, "90s"),
            (["--tune-only=delay", *M4], TYPES, "m4"),
            (["--tune", *M4, "--pods-per-node=4"], TYPES, "m4"),
        ],
    ),
)
def test_a_given_setting_that_is_not_today_s_is_among_the_changes(flags, field, value):
    plan = planned(EXAMPLE, *P95, *FEW_RUNS, *flags)
    (change,) = (each for each in plan.changes if each.field == field)
    assert (change.old_value in ("spread", "10m", "m8"), change.new_value) == (True, value)
    assert (plan.trust.level, doubts_of(plan)) == (pb.TRUST_LEVEL_UNCHECKED, [])


@pytest.mark.slow
def test_given_pre_pulling_is_exported_unless_the_history_shows_it():
    asked = RECORDINGS / "ca-pull/audit.jsonl.gz", "--p95=100s", *FEW_RUNS, "--pre-pulled"
    assert "kind: DaemonSet" in run("optimize", *asked, "--tune-only=delay", "--emit=balloon").out
    asked = RECORDINGS / "karpenter-when-empty/audit.jsonl.gz", *P95, *FEW_RUNS, "--pre-pulled"
    assumed = notices_of(planned(*asked, "--tune-only=pull"))["TODAY_ASSUMED"]
    assert assumed.message == "the savings assume no pre-pulling today"


@pytest.mark.slow
def test_smaller_nodes_that_fill_the_limit_are_a_warning():
    plan = planned(EXAMPLE, *P95, *FEW_RUNS, *M4, "--tune", "--node-limit=nodes=30")
    assert "all 30 nodes" in notices_of(plan)["AT_THE_NODE_LIMIT"].message


class TestHarm:
    ASKED = (
        RECORDINGS / "karpenter-defaults-ci/arrivals.csv",
        "--autoscaler=karpenter",
        *P95,
        *FEW_RUNS,
    )

    @pytest.mark.slow
    def test_by_default_no_more_pods_are_evicted(self):
        asked = *self.ASKED, "--consolidation=when-empty", "--tune"
        careful, free = planned(*asked), planned(*asked, "--max-evictions", 1000)
        assert (careful.best.eviction_count, free.best.eviction_count > 50) == (0, True)
        assert changes_of(free)["cluster.consolidation"] == "when-empty-or-underutilized"
        assert free.best.cost.total_pods < careful.best.cost.total_pods

    @pytest.mark.slow
    def test_a_limit_is_kept_even_at_a_cost(self):
        plan = planned(*self.ASKED, "--tune", "--max-evictions", 0)
        alone = rows_of(plan)["buffer_alone"].outcome
        assert plan.best.eviction_count == 0 < alone.eviction_count
        assert plan.best.cost.total_pods > alone.cost.total_pods
        assert not all(each.HasField("saving_pods") for each in plan.changes)

    @pytest.mark.slow
    def test_node_starts_can_be_limited(self):
        free, limited = (planned(*self.ASKED, "--tune", *f) for f in ((), ["--max-node-starts=25"]))
        assert 0 < limited.best.node_start_count <= 25 < free.best.node_start_count

    @pytest.mark.slow
    def test_a_limit_out_of_reach_is_named(self):
        result = run("optimize", *self.ASKED, "--tune", "--max-node-starts=0", "--max-active=64")
        assert (result.status, "at most 0 node starts" in result.err) == (1, True)
        assert "--max-node-starts" in result.err


def example_as(tmp_path, pod=dict, node=dict, more=lambda history: {}):
    """The example, with these fields for each pod and node."""
    history = history_file.from_text([gzip.decompress(EXAMPLE.read_bytes())])
    pods = [each if each.role else replace(each, **pod()) for each in history.pods]
    history = dataclasses.replace(
        history, pods=pods, nodes=[replace(n, **node()) for n in history.nodes]
    )
    (path := tmp_path / "history.jsonl").write_bytes(
        saved(dataclasses.replace(history, **more(history)))
    )
    return path


def with_daemon_sets(history):
    """They take 4 CPUs beside the 8 that are left, which makes a third of each node."""
    daemon = {
        "size": {"cpu": 4.0, "memory": 16 * GI},
        "owner_kind": "DaemonSet",
        "owner_name": "logs",
    }
    nodes = [
        replace(n, allocatable={"cpu": 12.0, "memory": 48 * GI})
        for n in history.nodes
        if n.allocatable
    ]
    daemons = [
        PodLife(
            "logs",
            n.name,
            node=n.name,
            created=n.created,
            scheduled=n.created,
            deleted=n.deleted,
            **daemon,
        )
        for n in nodes
    ]
    return {"pods": [*history.pods, *daemons], "nodes": nodes}


@pytest.mark.slow
def test_small_nodes_pay_for_their_daemon_sets(tmp_path):
    asked = *P95, *FEW_RUNS, "--node-type=m2:cpu=2,memory=8Gi", "--tune-only=delay,types"
    plain = planned(EXAMPLE, *asked)
    assert changes_of(plain)[TYPES] == "m2"
    burdened = planned(example_as(tmp_path, more=with_daemon_sets), *asked)
    assert TYPES not in changes_of(burdened)
    today = [rows_of(each)["current"].outcome.cost.total_cpus for each in (plain, burdened)]
    assert today[1] == pytest.approx(1.5 * today[0], rel=0.02)


def in_a_node_pool(tmp_path, **pod):
    """Another pool has a node of m2, and the NodePool allows that and one that nobody has run."""
    other = NodeLife(
        "other", allocatable={"cpu": 2.0, "memory": 8 * GI}, instance_type="m2", pool="b"
    )
    pools = [PoolSettings("ci", consolidate_after_seconds=600, instance_types=("m8", "m2", "x9"))]
    marks = {
        "pool": "ci",
        "pool_label": "karpenter.sh/nodepool",
        "autoscaler": Autoscaler.KARPENTER,
    }
    return example_as(
        tmp_path, lambda: pod, lambda: marks, lambda h: {"nodes": [*h.nodes, other], "pools": pools}
    )


@pytest.mark.slow
def test_the_node_pool_s_types_are_tried_if_their_size_is_known(tmp_path):
    plan = planned(in_a_node_pool(tmp_path), *P95, *FEW_RUNS, "--tune-only=delay,types")
    assert (changes_of(plan)[TYPES], plan.pool.instance_types) == ("m2", ["m8", "m2", "x9"])
    assert "allows x9," in notices_of(plan)["TYPES_OF_UNKNOWN_SIZE"].message


@pytest.mark.slow
def test_types_stay_if_the_pods_select_what_only_some_may_have(tmp_path):
    path = in_a_node_pool(tmp_path, spec=PodSpec(node_selector=(("kubernetes.io/arch", "arm64"),)))
    plan = planned(path, *P95, *FEW_RUNS, "--tune")
    assert TYPES not in changes_of(plan)
    assert any("by kubernetes.io/arch" in each.message for each in plan.notices)


def test_a_type_must_meet_each_of_the_node_pool_s_requirements():
    key = "node.kubernetes.io/instance-type"
    both = [{"key": key, "operator": "In", "values": each} for each in (["a", "b"], ["b", "c"])]
    pool = {"metadata": {"name": "p"}, "spec": {"template": {"spec": {"requirements": both}}}}
    assert pool_settings(pool).named_types == ["b"]


@pytest.mark.slow
def test_pre_pulling_reaches_what_no_buffer_does_and_is_exported():
    asked = RECORDINGS / "karpenter-when-empty/audit.jsonl.gz", *P95, *FEW_RUNS
    assert run("optimize", *asked).status == 1
    result = run("optimize", *asked, "--tune-only=pull", "--emit=balloon")
    assert "Pre-pulled images  no    yes  needed" in result.err
    assert [each["kind"] for each in objects_in(result.out)][1:] == ["Deployment", "DaemonSet"]


@pytest.mark.slow
def test_a_type_that_is_dropped_is_named_and_savings_say_what_they_weigh():
    asked = RECORDINGS / "karpenter-when-empty/audit.jsonl.gz", *P95, "--pre-pulled"
    plan = planned(*asked, "--scale-down-delay=30s", "--tune-only=types")
    assert plan.report.changes.rows[-1].cells[2] == "without r8"
    assert "SAVINGS_WEIGH_SHAPES" in notices_of(plan)


def test_pods_with_ever_new_images_are_not_pre_pulled(tmp_path):
    tags = itertools.count()
    path = example_as(tmp_path, lambda: {"spec": PodSpec(images=(f"build:{next(tags)}",))})
    plan = planned(path, "--p95=40s", *FEW_RUNS, "--pull-time=20s", "--tune-only=pull")
    assert (changes_of(plan), len(plan.pool.images)) == ({}, 10)
    assert "10 commonest images" in notices_of(plan)["KNOB_NOT_TRIED"].message


@pytest.mark.slow
def test_a_scenario_file_asks_a_server_for_it(tmp_path, optimizer):
    scenario = {"trace": {"file": str(EXAMPLE)}, "tune": {"only": ["delay"], "max_evictions": 0}}
    (path := tmp_path / "s.yaml").write_text(json.dumps(scenario))
    request = pb.OptimizeRequest(
        traffic=read(EXAMPLE.read_bytes()).traffic,
        targets=[{"percentile": 95, "max_latency": {"seconds": 10}}],
        replicates={"count": 10},
        tune={"only": [pb.KNOB_DELAY]},
    )
    *updates, last = optimizer.Optimize(request)
    assert last.plan.changes == planned(path, *P95, *FEW_RUNS).changes != []
    assert updates[-1].progress.fraction == 1


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--tune-only=delay,size"], "some of delay,types,placement,pull"),
        (["--tune-only="], "some of delay"),
        (["--max-evictions=3"], "needs --tune"),
        (["--tune", "--dispatch=tiered"], "this is a pool"),
        (["--tune", "--full-grid"], "not both"),
        (["--tune", "--group-by=namespace"], "not both"),
        (["--tune", "--emit=jupyterhub"], "cannot hold a plan's changes"),
        (["--tune", "--node-type=a:cpu=4"], "give memory too"),
    ],
)
def test_what_cannot_be_tuned_is_an_error(flags, words):
    result = run("optimize", EXAMPLE, *P95, *flags)
    assert (result.status, words in result.err) == (1, True), result.err


def test_several_pools_are_tuned_one_at_a_time(tmp_path):
    history = history_file.from_text([gzip.decompress(EXAMPLE.read_bytes())])
    (path := tmp_path / "h.jsonl").write_bytes(saved(joined(*(in_pool(history, n) for n in "ab"))))
    assert "--where pool=NAME" in run("optimize", path, *P95, "--tune").err


@pytest.mark.slow
def test_dask_gives_the_same_plan():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    asked = EXAMPLE, *P95, *FEW_RUNS, *M4, "--tune"
    with LocalCluster(2, 1, scheduler_port=0, **settings) as cluster:
        assert planned(*asked, "--dask", cluster.scheduler_address) == planned(*asked)
        assert len(cluster.scheduler.task_prefixes)


@pytest.mark.slow
def test_a_schedule_comes_on_top_of_the_settings():
    asked = (
        ROOT / "examples/sessions.yaml",
        "--p95=30s",
        "--policy=auto",
        "--time-zone=Europe/Berlin",
    )
    plan = planned(*asked, "--tune")
    assert plan.policy.periods
    assert DELAY in changes_of(plan)
    alone = rows_of(plan)["buffer_alone"].outcome
    assert alone == planned(*asked, "--autoscaler=cluster-autoscaler").best
    assert plan.best.cost.total_pods <= 0.98 * alone.cost.total_pods


@pytest.mark.slow
@pytest.mark.parametrize("seed", [11, 31])
def test_it_comes_near_the_full_grid_where_changes_pay_only_together(seed):
    request = small_case(seed)
    assert tuned(request).best.cost.total_pods <= 1.02 * on_the_grid(request)[1]


def test_a_part_of_the_traffic_starts_with_the_pods_that_outlast_its_start():
    def pods(times, lives, kinds):
        return Arrivals(np.array(times), np.array(lives), kind_numbers=np.array(kinds, np.uint8))

    whole = dataclasses.replace(
        pods([0, 5, 10, 19, 20], [10, 8, 1, 50, 1], [0, 1, 0, 1, 0]),
        running=Running(np.array([9, 30])),
        background=pods([2], [9], [2]),
    )
    part = whole.between(10, 20)
    assert (part.times_ms.tolist(), part.durations_ms.tolist(), part.background) == (
        [0, 9],
        [1, 50],
        None,
    )
    assert (part.running.left_ms.tolist(), part.running.kind_of.tolist()) == ([20, 3, 1], [0, 1, 2])


@pytest.mark.slow
def test_long_traffic_is_screened_on_its_busiest_day_and_confirmed_on_all(monkeypatch):
    stream = {"steady": {"rate_per_second": 0.25}, "spacing": "SPACING_POISSON"}
    bursts = {
        "burst": {"count": 150, "every": {"seconds": 1800}},
        "start": {"seconds": 4 * 86_400},
        "end": {"seconds": 5 * 86_400},
    }
    patterns = {"length": {"seconds": 7 * 86_400}, "parts": [stream, bursts]}
    request = pb.OptimizeRequest(
        traffic={"patterns": patterns, "pod_duration": {"seconds": 200}},
        targets=[{"percentile": 98, "max_latency": {"seconds": 10}}],
        tune={"only": [pb.KNOB_DELAY, pb.KNOB_PLACEMENT]},
    )
    samples, real = [], choice.sample_of
    monkeypatch.setattr(choice, "sample_of", lambda *a: samples.append(real(*a)) or samples[-1])
    plan = tuned(request)
    (part,) = samples[0].scenarios
    assert part.window_ms <= 4 * 86_400_000
    assert np.unique(part.arrivals.times_ms, return_counts=True)[1].max() >= 150
    assert plan.replication.fresh_met_run_count >= 0.9 * plan.replication.run_count
    assert plan.best.cost.total_pods <= 0.98 * rows_of(plan)["buffer_alone"].outcome.cost.total_pods


def with_only(tmp_path, make, *flags):
    scenario = {"trace": {"file": str(EXAMPLE)}, "tune": {"make": make}}
    (path := tmp_path / "scenario.json").write_text(json.dumps(scenario))
    return path, *P95, *M4, "--tune-only", "delay,types,placement", *flags


def test_some_of_the_changes_get_a_plan_of_their_own(tmp_path):
    plan = planned(*with_only(tmp_path, {"scale_down_delay": "60s", "types": ["m4"]}, *FEW_RUNS))
    assert changes_of(plan) == {DELAY: "60s", TYPES: "m4"}
    assert plan.cluster.placement == pb.PLACEMENT_SPREAD
    alone = next(each for each in plan.alternatives if each.name == "buffer_alone")
    costs = [each.cost.total_cpus for each in (plan.best, alone.comparison.outcome)]
    assert all_knobs().best.cost.total_cpus < costs[0] < costs[1]
    assert "FAR_FROM_TODAY" in plan.trust.reasons


def test_with_none_of_the_changes_a_value_to_try_is_not_counted_on(tmp_path):
    plan = planned(*with_only(tmp_path, {}, *FEW_RUNS, "--scale-down-delay", "45s"))
    plain = planned(EXAMPLE, *P95, *FEW_RUNS)
    assert (changes_of(plan), plan.cluster.nodes.scale_down_delay.seconds) == ({}, 600)
    assert plan.best.buffers == plain.best.buffers


@pytest.mark.parametrize(
    ("make", "flags", "words"),
    [
        ({"types": ["m2"]}, (), "tune.make.types is 'm2'"),
        ({"consolidation": "when-empty"}, (), "only Karpenter has it"),
        ({"scale_down_delay": "60s"}, ("--max-node-starts", 5), "at most 5 node starts"),
    ],
)
def test_changes_that_cannot_be_made_are_refused(tmp_path, make, flags, words):
    result = run("optimize", *with_only(tmp_path, make, *FEW_RUNS, *flags))
    assert (result.out, words in " ".join(result.err.split())) == ("", True), result.err
