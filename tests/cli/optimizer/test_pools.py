"""A history of several node pools, and of pods that share one."""

import dataclasses
import json

import pytest
from distributed import LocalCluster
from msgspec.structs import replace

from support.commands import planned, run
from support.histories import in_pool, joined, like_the_recording, saved
from support.plans import objects_in, reasons_of
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube.lives import PodSpec, Toleration

TARGET = "--p95", "30s", "--replicates", 8


@pytest.fixture(scope="module")
def pools():
    ci, web = (
        in_pool(like_the_recording("karpenter-sizes"), "ci"),
        in_pool(like_the_recording("ca-groups"), "web"),
    )
    spec = PodSpec(node_selector=(("disk", "ssd"),), tolerations=(Toleration("ci", "Exists"),))
    return dataclasses.replace(ci, pods=[replace(pod, spec=spec) for pod in ci.pods]), web


@pytest.fixture(scope="module")
def file(pools, tmp_path_factory):
    (path := tmp_path_factory.mktemp("pools") / "both.jsonl").write_bytes(saved(joined(*pools)))
    return path


@pytest.fixture(scope="module")
def side_by_side(file):
    result = run("optimize", file, *TARGET, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


@pytest.mark.slow
def test_each_pool_has_its_own_autoscaler_and_check(side_by_side):
    plans = {each["name"]: each["plan"] for each in side_by_side["workloads"]}
    assert {name: plan["cluster"]["autoscaler"] for name, plan in plans.items()} == {
        "ci": "AUTOSCALER_KARPENTER",
        "web": "AUTOSCALER_CLUSTER_AUTOSCALER",
    }
    assert {plan["trust"]["level"] for plan in plans.values()} == {"TRUST_LEVEL_CHECKED"}
    assert [row["cells"][0] for row in side_by_side["report"]["table"]["rows"]] == ["ci", "web"]
    assert "shared" not in side_by_side


@pytest.mark.slow
def test_one_pool_is_planned_as_if_the_history_had_no_other(file, pools, tmp_path):
    (alone := tmp_path / "ci.jsonl").write_bytes(saved(pools[0]))
    chosen = planned(file, *TARGET, "--where", "pool=ci")
    assert chosen.best == planned(alone, *TARGET).best


@pytest.mark.parametrize("format", ["balloon", "capacity-buffer"])
@pytest.mark.slow
def test_an_export_is_for_one_pool_and_runs_there(file, format):
    flags = "optimize", file, *TARGET, "--emit", format, "--accept-doubt"
    refusal = run(*flags)
    assert (refusal.out, "'ci' and 'web'; choose one with --where pool=" in refusal.err) == (
        "",
        True,
    )
    objects = objects_in(run(*flags, "--where", "pool=ci").out)
    (template,) = filter(None, (each.get("spec", each).get("template") for each in objects))
    assert template["spec"]["nodeSelector"] == {"disk": "ssd", "karpenter.sh/nodepool": "ci"}
    assert template["spec"]["tolerations"] == [{"key": "ci", "operator": "Exists"}]


def test_the_pool_model_gives_one_plan_which_is_in_doubt(file):
    assert "SEVERAL_POOLS" in planned(file, "--p95", "30s", "--dispatch", "tiered").trust.reasons


@pytest.mark.slow
def test_dask_gives_the_same(file, side_by_side):
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with LocalCluster(n_workers=1, scheduler_port=0, **settings) as cluster:
        result = run("optimize", file, *TARGET, "--json", "--dask", cluster.scheduler_address)
    assert json.loads(result.out) == side_by_side


def test_pods_that_are_left_out_hold_their_room_and_do_not_count(file, pools):
    large = planned(file, *TARGET, "--where", "pool=web,cpu!=1")
    assert large.best.request_count == sum(pod.size["cpu"] != 1 for pod in pools[1].pods)
    assert "BACKGROUND_PODS" in reasons_of(large)
    assert large.trust.level == pb.TRUST_LEVEL_CHECKED
    check = large.history_check
    assert check.predicted.mean_node_count == pytest.approx(
        check.observed.mean_node_count, rel=0.15
    )


@pytest.mark.parametrize(
    "flag", [("--price", 1), ("--requests", "cpu=1"), ("--node-type", "m:cpu=8,memory=32Gi")]
)
def test_what_describes_one_pool_is_refused_for_several(file, flag):
    assert f"{flag[0]} is for one node pool" in run("optimize", file, *TARGET, *flag).err


@pytest.mark.slow
def test_pods_that_never_preempt_need_a_capacity_buffer(pools, tmp_path):
    pods = [replace(pod, spec=PodSpec(never_preempts=True)) for pod in pools[1].pods]
    (path := tmp_path / "h.jsonl").write_bytes(saved(dataclasses.replace(pools[1], pods=pods)))
    assert "BALLOONS_DO_NOT_FIT" in planned(path, *TARGET).trust.reasons
    other = planned(path, *TARGET, "--buffer-kind", "capacity-buffer")
    assert other.trust.level == pb.TRUST_LEVEL_CHECKED


@pytest.mark.slow
def test_a_buffer_must_not_fit_in_the_room_that_full_nodes_have_to_spare(tmp_path):
    """These nodes took 8 pods of one CPU, and are given room for 20."""
    history = like_the_recording("karpenter-none")
    nodes = [replace(node, allocatable={"cpu": 20, "memory": 2**40}) for node in history.nodes]
    (path := tmp_path / "h.jsonl").write_bytes(saved(dataclasses.replace(history, nodes=nodes)))
    plan = planned(path, *TARGET)
    assert (plan.cluster.buffer_pod["cpu"], plan.trust.level) == ("13", pb.TRUST_LEVEL_CHECKED)
    assert "BUFFER_IN_SPARE_ROOM" in planned(path, *TARGET, "--requests", "cpu=1").trust.reasons
