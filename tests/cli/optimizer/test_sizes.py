"""Pods of several sizes, node types, pulls and evictions, through the command line."""

import json

import pytest
import yaml

from support.checks import ROOT
from support.commands import run
from support.recordings import RECORDINGS

CASES = ROOT / "tests/cases/verdicts"
SMALL, LARGE = "m4:cpu=4,memory=16Gi,price=0.2", "m16:cpu=16,memory=64Gi,price=0.7"
TYPES = ["--node-type", SMALL, "--node-type", LARGE]
EXACT = ["--active-latency", "0", "--scale-up-latency", "60s", "--window", "1h"]
CA, KARPENTER = ["--autoscaler", "cluster-autoscaler"], ["--autoscaler", "karpenter"]


def reply(*arguments):
    status, out, err = run(*arguments, "--json")
    assert status == 0, err
    return json.loads(out)


def said(*arguments):
    _, out, err = run(*arguments)
    return " ".join((out + err).split())


@pytest.fixture
def table(tmp_path):
    def write(*rows, header="time_s,duration_s,cpu,memory"):
        (path := tmp_path / "pods.csv").write_text("\n".join([header, *rows]))
        return path

    return write


@pytest.fixture
def mixed(table):
    """A burst every five minutes, with a large pod in every other one."""
    small = [f"{300 * (n // 6) + n % 6},200,1,2Gi" for n in range(72)]
    return table(*small, *(f"{600 * n + 10},200,12,24Gi" for n in range(6)))


@pytest.mark.parametrize("system", [CA, KARPENTER])
@pytest.mark.parametrize(("size", "cpus", "price"), [("1,2Gi", 4, 0.2), ("1,20Gi", 16, 0.7)])
def test_a_pod_gets_the_least_node_that_holds_it_at_that_node_s_price(
    table, system, size, cpus, price
):
    cost = reply("simulate", table(f"0,7200,{size}"), *system, *TYPES, *EXACT)["outcome"]["cost"]
    assert cost["totalCpus"] == pytest.approx(cpus, rel=0.01)
    assert cost["totalPerMonth"] == pytest.approx(730 * price, rel=0.01)


def test_a_large_pod_pushes_as_many_balloons_aside_as_it_takes(table):
    flags = table("100,60,12,1Gi"), *CA, "--node-type", LARGE, *EXACT, "--requests", "cpu=1"
    assert reply("simulate", *flags, "--active", 16)["outcome"]["latency"]["maxSeconds"] < 2


def test_room_that_is_spread_over_small_nodes_does_not_help_a_large_pod(table):
    flags = table("100,60,12,1Gi"), *KARPENTER, *TYPES, *EXACT, "--requests", "cpu=1"
    assert reply("simulate", *flags, "--active", 4)["outcome"]["latency"]["maxSeconds"] > 60


def test_pods_with_gpus_wait_longer_for_their_order(table):
    def wait(gpus):
        path = table(f"0,60,1,{gpus}", header="time_s,duration_s,cpu,gpu")
        found = reply("simulate", path, *CA, *EXACT, "--node-type", "g:cpu=8,nvidia.com/gpu=1")
        return found["outcome"]["latency"]["maxSeconds"]

    assert (wait(0), wait(1)) == (70, 90)


def test_a_limit_makes_pods_wait_for_each_other(table):
    flags = table(*["0,600,4,1Gi"] * 2), *KARPENTER, "--node-type", SMALL, *EXACT
    free, limited = (reply("simulate", *flags, *more) for more in ([], ["--node-limit", "cpu=4"]))
    assert free["outcome"]["latency"]["maxSeconds"] == 61
    assert limited["outcome"]["latency"]["maxSeconds"] >= 661


def test_a_balloon_pulls_nothing_unless_the_image_is_pre_pulled(table):
    path = table("100,600,1,1Gi", "130,600,1,1Gi", "400,600,1,1Gi")
    flags = path, *CA, "--node-type", LARGE, *EXACT, "--active", 4, "--pull-time", "90s"

    def mean_wait(*more):
        return reply("simulate", *flags, *more)["outcome"]["latency"]["meanSeconds"]

    assert (mean_wait(), mean_wait("--pre-pulled")) == ((90 + 60 + 0) / 3, 0)


@pytest.mark.slow
def test_karpenter_evicts_by_default_and_the_report_says_how_to_stop_it():
    flags = "simulate", RECORDINGS / "karpenter-evictable/arrivals.csv", *KARPENTER, *TYPES

    def count(*more):
        return int(reply(*flags, *more)["outcome"]["evictionCount"])

    assert count() > count("--not-evictable") == count("--consolidation", "when-empty") == 0
    assert "karpenter.sh/do-not-disrupt" in said(*flags)
    served = [reply(*flags, *more)["outcome"]["cost"] for more in ([], ["--evicted-start-over"])]
    assert served[0]["servingPods"] < served[1]["servingPods"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--node-type", SMALL], "pods of 12 CPUs and 24Gi fit on no node"),
        ([*TYPES, "--node-limit", "cpu=8"], "fit on no node within it"),
        ([*TYPES, "--requests", "cpu=17"], "its pods of 17 CPUs fit on no node"),
        ([*TYPES, "--node-type", LARGE], "a name of its own"),
        ([*TYPES, "--node-type", "x:cpu=8,memory=8Gi"], "a price for every type"),
        (["--node-type", "x:cpu=lots"], "--node-type"),
        (["--node-type", "x"], "--node-type"),
        (["--node-type", "x:cpu=16,price=-1"], "price"),
        ([*TYPES, "--consolidation", "when-empty"], "it is for karpenter"),
    ],
)
def test_bad_nodes_are_refused(mixed, flags, words):
    status, out, err = run("simulate", mixed, *CA, *flags)
    assert (bool(status), out) == (True, "")
    assert words in " ".join(err.split())


def test_the_plan_chooses_the_cheapest_buffer_pod_and_exports_it(mixed):
    flags = "optimize", mixed, *KARPENTER, *TYPES, "--p99", "10s", "--replicates", 10
    plan, of_small = reply(*flags), reply(*flags, "--requests", "cpu=1,memory=2Gi")
    assert plan["best"]["cost"]["totalPerMonth"] <= of_small["best"]["cost"]["totalPerMonth"]
    assert [(s["requests"]["cpu"], s["requestCount"]) for s in plan["sizes"]] == [
        ("1", "72"),
        ("12", "6"),
    ]
    out = run(*flags, "--emit", "balloon", "--dedicated-nodes", "--accept-doubt").out
    spec = list(yaml.safe_load_all(out))[1]["spec"]
    requests = spec["template"]["spec"]["containers"][0]["resources"]["requests"]
    assert (spec["replicas"], requests) == (
        plan["best"]["buffers"]["active"],
        plan["cluster"]["bufferPod"],
    )


@pytest.mark.parametrize(
    ("gpus", "types", "unit"),
    [
        ((0, 0), ["c:cpu=8"], "CPUs"),
        ((1, 1), ["c:cpu=8", "g:cpu=8,gpu=2"], "GPUs"),
        ((1, 0), ["g:cpu=8,gpu=2"], "GPUs"),
        ((1, 0), ["c:cpu=8", "g:cpu=8,gpu=2"], "CPUs"),
    ],
)
def test_with_no_price_the_cost_is_in_cpus_or_for_a_gpu_pool_in_gpus(table, gpus, types, unit):
    path = table(*(f"0,7200,3,{each}" for each in gpus), header="time_s,duration_s,cpu,gpu")
    flags = path, *KARPENTER, *EXACT, *(f"--node-type={each}" for each in types)
    paid, key = {"CPUs": 8, "GPUs": 2}[unit], f"total{unit.capitalize()}"
    simulated = reply("simulate", *flags)
    costs = next(each for each in simulated["details"] if each["name"] == "costs")
    assert float(costs["table"]["rows"][-1]["cells"][1]) == pytest.approx(paid, rel=0.01)
    assert simulated["outcome"]["cost"][key] == pytest.approx(paid, rel=0.01)

    flags += "--p99", "5m", "--replicates", 2
    plan = reply("optimize", *flags)
    assert f"as much as {plan['best']['cost'][key]:.2f} {unit}" in plan["report"]["cost"]
    assert plan["report"]["table"]["columns"][-1]["title"] == f"Cost, {unit}"


@pytest.mark.slow
def test_a_fleet_adds_up_the_cpus_of_its_workloads(table):
    flags = *KARPENTER, *EXACT, "--node-type", "c:cpu=8", "--p99", "5m", "--replicates", 2
    path = table("0,7200,1,1Gi", "0,7200,6,1Gi")
    rows = reply("optimize", path, *flags, "--group-by", "cpu")["report"]["table"]["rows"]
    assert [float(row["cells"][3]) for row in rows] == pytest.approx([8, 8, 16, 8], rel=0.01)


def test_a_scenario_keeps_the_sizes_and_the_types(mixed, tmp_path):
    flags = *KARPENTER, *TYPES, "--pull-time", "20s", "--requests", "cpu=4", "--active", 3
    settings = {
        "trace": {"file": mixed.name},
        "buffers": {"active": 3},
        "cluster": reply("simulate", mixed, *flags)["cluster"],
    }
    (path := tmp_path / "s.yaml").write_text(json.dumps(settings))
    assert reply("simulate", path)["outcome"] == reply("simulate", mixed, *flags)["outcome"]


@pytest.mark.slow
def test_a_policy_and_a_fleet_count_in_the_buffer_s_pod(mixed):
    flags = "optimize", mixed, *CA, *TYPES, "--p90", "10s", "--replicates", 4
    plan = reply(*flags, "--policy", "follow", "--requests", "cpu=2,memory=4Gi")
    assert plan["cluster"]["bufferPod"] == {"cpu": "2", "memory": "4Gi"}
    fleet = reply(*flags, "--group-by", "cpu")
    assert {w["name"]: w["plan"]["cluster"]["bufferPod"]["cpu"] for w in fleet["workloads"]} == {
        "1": "1",
        "12": "12",
    }


def test_json_lists_the_resources_in_one_order(mixed):
    names = [f"example.com/{letter}" for letter in "abcdefg"]
    room = ",".join(f"{name}=1" for name in reversed(names))
    found = reply("simulate", mixed, *CA, "--node-type", f"a:cpu=16,{room}")
    assert [*found["cluster"]["nodes"]["types"][0]["room"]] == ["cpu", *names, "pods"]


def test_a_saved_policy_brings_its_pod(mixed, tmp_path):
    saved = {"policy": {"base": {"active": 2}}, "cluster": {"bufferPod": {"cpu": "12"}}}
    (path := tmp_path / "plan.json").write_text(json.dumps(saved))
    flags = "simulate", mixed, *CA, *TYPES, "--policy", path
    assert reply(*flags)["cluster"]["bufferPod"] == {"cpu": "12"}
    assert reply(*flags, "--requests", "cpu=2")["cluster"]["bufferPod"] == {"cpu": "2"}


def test_a_limit_that_keeps_the_targets_out_of_reach_is_named_with_the_pod(mixed):
    flags = *KARPENTER, *TYPES, "--p99", "10s", "--replicates", 4, "--node-limit", "cpu=16"
    words = said("optimize", mixed, *flags)
    assert "without cluster.nodes.limit (--node-limit)" in words
    assert "these buffers are of pods of 12 CPUs and 24Gi" in words


def test_tiny_balloons_get_a_plan_too(table):
    path = table(*(f"{20 * n},3000,2,1Gi" for n in range(60)))
    flags = *KARPENTER, "--node-type", LARGE, "--requests", "cpu=10m", "--replicates", 2
    assert reply("optimize", path, *flags, "--p95", "10s")["best"]["latency"]["p95Seconds"] <= 10


def with_priorities(tmp_path, *priorities):
    traffic = {
        "kinds": [{"requests": {"cpu": "4"}, "priority": each} for each in priorities],
        "arrivals": {"time_ms": [0, 100_000], "kind": [0, 1]},
        "pod_duration": "10m",
    }
    (path := tmp_path / "s.yaml").write_text(json.dumps({"traffic": traffic}))
    return path, *KARPENTER, "--node-type", SMALL, "--not-evictable"


def test_pods_that_cannot_preempt_balloons_put_the_plan_in_doubt(tmp_path):
    flags = *with_priorities(tmp_path, 0, -10), "--p99", "10s", "--replicates", 2
    assert reply("optimize", *flags)["trust"]["reasons"] == ["BALLOONS_DO_NOT_FIT"]


def test_no_protection_is_advised_against_preemption(tmp_path):
    words = said("simulate", *with_priorities(tmp_path, 0, 1))
    assert "a higher priority preempt them" in words
    assert "do-not-disrupt" not in words


def test_pre_pulling_is_advised_where_no_buffer_helps():
    flags = "--p90", "60s", "--scale-down-delay", "10m", "--replicates", 10
    assert "pre-pulling would" in said("optimize", CASES / "pull-whatif.jsonl.gz", *CA, *flags)


@pytest.mark.slow
def test_rare_large_pods_get_a_buffer_that_holds_them():
    flags = "optimize", CASES / "rare-large-pods.jsonl.gz", *CA, "--p99", "15s"
    assert reply(*flags)["cluster"]["bufferPod"]["cpu"] == "12"
    small = reply(*flags, "--requests", "cpu=2,memory=8Gi")
    assert small["best"]["buffers"]["active"] >= 12  # An independent model needs as many.


@pytest.mark.slow
def test_four_sizes_get_one_plan():
    plan = reply("optimize", CASES / "four-sizes.jsonl.gz", *KARPENTER, "--p95", "15s")
    assert plan["trust"]["level"] == "TRUST_LEVEL_CHECKED"
    by_cpus = sorted(plan["sizes"], key=lambda size: float(size["requests"]["cpu"].rstrip("m")))
    assert len(by_cpus) == 4
    assert max(size["lateShare"] for size in by_cpus) > min(size["lateShare"] for size in by_cpus)


@pytest.mark.slow
@pytest.mark.parametrize(
    "log", sorted(RECORDINGS.glob("*/audit.jsonl.gz")), ids=lambda log: log.parent.name
)
def test_a_real_cluster_s_log_gives_a_checked_plan(log):
    limit = "2m" if "pull_s" in (log.parent / "run.json").read_text() else "30s"
    assert reply("optimize", log, "--p95", limit)["trust"]["level"] == "TRUST_LEVEL_CHECKED"
