"""With no flag but a target, the answer is right or says that it is in doubt."""

import functools
import gzip
import json
import re
import zlib
from datetime import datetime, timedelta

import pytest
import yaml

from support.checks import ROOT, public_trace, slow_after
from support.commands import run
from turboroom.notices.catalogue import ENTRIES

CASES = ROOT / "tests/cases/verdicts"
EXAMPLE = ROOT / "examples/history.jsonl.gz"
KARPENTER_TABLE = ROOT / "tests/recordings/karpenter-none/pods.csv"
LAUNCH = ROOT / "examples/launch.yaml"
TARGETS = ["--p95", "10s", "--p99", "60s"]
IN_A_CLUSTER = ["--autoscaler", "cluster-autoscaler"]
FEW_RUNS = ["--replicates", "20"]


@functools.cache  # Many tests compare a plan with the same plain one.
def optimized(file, *flags):
    return run("optimize", CASES / file, *flags)


def plan(file, *flags):
    status, out, err = optimized(file, *flags, "--json")
    assert status == 0, err
    return json.loads(out)


def trust(found):
    return found["trust"]["level"].removeprefix("TRUST_LEVEL_"), found["trust"]["reasons"]


def today(found):
    return next(each["comparison"] for each in found["alternatives"] if each["name"] == "current")


def balloons(file, *flags):
    status, out, err = optimized(file, *flags, "--emit", "balloon")
    assert status == 0, err
    spec = list(yaml.safe_load_all(out))[1]["spec"]
    return spec["replicas"], spec["template"]["spec"]["containers"][0]["resources"]["requests"]


def assert_refused(file, *flags):
    status, out, err = run(
        "optimize", CASES / file, *TARGETS, *flags, "--emit=balloon", "--details"
    )
    assert (status, out) == (3, "")
    assert "\nIn doubt: " in err
    assert not re.search(r"\bmet\b|^Keep", err, re.MULTILINE)
    return " ".join(err.split())


def edited_example(folder, edit):
    """`edit` changes a line of the history, or returns False to leave it out."""
    header, *lines = map(json.loads, gzip.decompress(EXAMPLE.read_bytes()).splitlines())
    lines = [line for line in lines if edit(line) is not False]
    path = folder / "history.jsonl"
    path.write_text("\n".join(map(json.dumps, [header | {"line_count": len(lines)}, *lines])))
    return path


def test_a_history_and_a_target_give_a_checked_plan():
    found = plan(EXAMPLE, "--p99", "60s")
    assert trust(found) == ("CHECKED", ["AGREES_WITH_HISTORY"])
    assert found["bestDoubt"] == ""
    assert found["cluster"]["autoscaler"] == "AUTOSCALER_CLUSTER_AUTOSCALER"
    assert today(found)["outcome"]["buffers"] == {"active": 64, "standby": 0}
    assert 16 < found["best"]["buffers"]["active"] < 64
    assert found["best"]["buffers"]["standby"] == 0


@pytest.mark.parametrize(
    ("file", "flags", "reason"),
    slow_after(
        7,
        [
            ("recorded-waits.csv", ["--pods-per-node", "16"], "DISAGREES_WITH_HISTORY"),
            ("no-duration.csv", [], "PODS_TAKE_NO_TIME"),
            ("pod-list.json", [], "DELETED_PODS_MISSING"),
            ("counts-10m.csv", ["--pod-duration", "4m"], "ASSUMES_NO_BURSTS"),
            ("growing.csv", [], "MISSED_IN_HOLDOUT"),
            ("audit-hole.jsonl.gz", [], "GAP_IN_HISTORY"),
            (EXAMPLE, ["--scale-up-latency", "60s"], "DIFFERS_FROM_MEASURED"),  # Near the measured.
            (EXAMPLE, ["--current", "0,0"], "DISAGREES_WITH_HISTORY"),
            ("one-duration.csv", [], "PODS_TAKE_NO_TIME"),
            ("growing.csv", ["--holdout"], "MISSED_IN_HOLDOUT"),
            (EXAMPLE, ["--scale-up-latency", "10s"], "DIFFERS_FROM_MEASURED"),
        ],
    ),
)
def test_a_plan_in_doubt_is_not_met_and_not_exported(file, flags, reason):
    level, reasons = trust(plan(file, *TARGETS, *FEW_RUNS, *flags, *IN_A_CLUSTER))
    assert level == "IN_DOUBT"
    assert reason in reasons
    assert_refused(file, *FEW_RUNS, *flags)


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--dispatch", "first-ready"], "it is for a pool"),
    ],
)
def test_the_export_that_is_asked_for_is_the_one_that_is_judged(flags, why):
    assert why in assert_refused(EXAMPLE, *flags)


def test_an_accepted_doubt_stays_in_the_file():
    flags = [*TARGETS, *FEW_RUNS, "--emit", "balloon", "--accept-doubt"]
    status, out, _ = run("optimize", CASES / "pod-list.json", *flags)
    assert status == 0
    assert out.startswith("# In doubt: a pod list lacks")
    assert [each["kind"] for each in yaml.safe_load_all(out)] == ["PriorityClass", "Deployment"]


@pytest.mark.parametrize("flags", [[], ["--dispatch", "first-ready"]])
def test_waits_that_missed_the_target_speak_against_no_buffer(flags):
    found = plan("recorded-waits.csv", "--p95", "90s", "--scale-up-latency", "60s", *flags)
    assert found["best"]["buffers"] == {"active": 0, "standby": 0}
    assert "MISSED_IN_HISTORY" in trust(found)[1]
    assert found["bestDoubt"]
    assert all(
        e["comparison"]["doubt"] for e in found["stresses"] if e["comparison"]["meetsTargets"]
    )


def test_waits_that_no_buffer_explains_speak_against_a_pools_plan():
    found = plan("recorded-waits.csv", "--p95", "30s", "--dispatch", "first-ready")
    assert found["best"]["buffers"]["active"] > 0
    assert trust(found) == ("IN_DOUBT", ["DISAGREES_WITH_HISTORY"])
    flags = "--p95", "30s", "--dispatch", "first-ready", "--scale-up-latency", "4m"
    assert trust(plan("recorded-waits.csv", *flags))[0] == "UNCHECKED"


@pytest.mark.parametrize("late_seconds", [0, 400])
def test_a_time_of_readiness_alone_shows_the_waits(tmp_path, late_seconds):
    def row(number):
        created = datetime(2026, 1, 5) + timedelta(seconds=50 * number + number**2 % 37)
        ready = created + timedelta(seconds=1 + late_seconds * (number % 4 == 0))
        return f"{created}Z,{ready}Z,{ready + timedelta(minutes=5)}Z"

    path = tmp_path / "pods.csv"
    path.write_text("\n".join(["created,ready,deleted", *map(row, range(200))]))
    level, reasons = trust(plan(path, "--p95", "30s", "--dispatch", "first-ready"))
    assert level == ("IN_DOUBT" if late_seconds else "UNCHECKED")
    assert ("DISAGREES_WITH_HISTORY" in reasons) == bool(late_seconds)


@pytest.mark.slow
def test_today_begins_on_the_nodes_that_were_there():
    log = ROOT / "tests/cases/history/real-exports/audit.jsonl.gz"
    found = plan(log, "--p99", "60s", "--since", "2026-12-26T08:55:00Z", *FEW_RUNS)
    assert trust(found)[0] == "CHECKED"
    assert today(found)["meetsTargets"]  # As it really did.
    assert "SIZED_FOR_THE_START" not in [each["reason"] for each in found["notices"]]


@pytest.mark.slow
def test_a_resource_that_fills_no_node_does_not_count(tmp_path):
    def edit(line):
        pod = line.get("pod", {})
        line.get("node", {}).get("allocatable", {})["memory"] = 512 * 2**30
        if pod and not pod.get("runs_only_pause") and zlib.crc32(pod["name"].encode()) % 2:
            pod["size"]["memory"] = 2 * 2**30

    found = plan(edited_example(tmp_path, edit), "--p99", "60s")
    assert trust(found)[0] == "CHECKED"
    assert found["best"]["buffers"] == plan(EXAMPLE, "--p99", "60s")["best"]["buffers"]


def test_a_table_with_kubernetes_quantities_gives_the_size(tmp_path):
    rows = [f"{1_767_571_200 + 20 * n},400,4,8Gi" for n in range(100)]
    (path := tmp_path / "pods.csv").write_text("\n".join(["created,duration_s,cpu,memory", *rows]))
    assert balloons(path, *TARGETS, *FEW_RUNS)[1] == {"cpu": "4", "memory": "8Gi"}


@pytest.mark.slow
def test_alibabas_pods_are_in_doubt():
    found = plan(public_trace("alibaba-gpu-2023-pods.csv"), "--p95", "30s", "--pods-per-node", "16")
    assert "DISAGREES_WITH_HISTORY" in trust(found)[1]


@pytest.mark.slow
def test_balloons_have_the_size_of_the_pods():
    assert balloons("pods-4cpu.jsonl.gz", *TARGETS) == (32, {"cpu": "4", "memory": "16Gi"})
    _, size = balloons("gpu-gke.jsonl.gz", "--p95", "60s", *FEW_RUNS)
    assert size == {"cpu": "6", "memory": "24Gi", "nvidia.com/gpu": "1"}


@pytest.mark.slow
def test_larger_balloons_are_fewer():
    count, size = balloons(EXAMPLE, *TARGETS, "--requests", "cpu=4,memory=4Gi")
    assert 4 * count == pytest.approx(balloons(EXAMPLE, *TARGETS)[0], abs=8)
    assert size == {"cpu": "4", "memory": "4Gi"}


def test_a_size_that_is_not_known_is_asked_for():
    flags = [CASES / "no-duration.csv", *TARGETS, *FEW_RUNS, "--pod-duration", "5m"]
    status, out, err = run("optimize", *flags, "--emit", "balloon")
    assert (status, out) == (1, "")
    assert "--requests" in err.splitlines()[-1]
    assert balloons(*flags, "--requests", "cpu=2")[1] == {"cpu": "2"}


def test_gke_has_no_standby_pods_with_gpus():
    flags = ["--autoscaler", "gke", "--p95", "120s", *FEW_RUNS]
    found = plan("gpu-gke.jsonl.gz", *flags)
    assert (found["best"]["buffers"]["standby"], found["maxStandby"]) == (0, 0)
    status, _, err = run("optimize", CASES / "gpu-gke.jsonl.gz", *flags, "--max-standby", "4")
    assert status == 1
    assert "GPUs" in err


@pytest.mark.parametrize(
    "what_if",
    slow_after(
        2,
        [
            ["--scale-down-delay", "1m"],
            ["--placement", "pack"],  # The history does not show this one.
            ["--pods-per-node", "4"],
            ["--scale-up-latency", "5m"],
            ["--active-latency", "10s"],
            ["--evictable"],
            ["--scale", "2"],
        ],
    ),
)
def test_a_what_if_does_not_reprice_today(what_if):
    flags = ["--p95", "30s", "--price", "0.08", "--replicates", "5", "--until", "2026-01-07"]
    plain, changed = (plan("whatif-today.jsonl.gz", *flags, *more) for more in ([], what_if))
    assert today(changed)["outcome"] == today(plain)["outcome"]
    assert changed["historyCheck"]["agrees"]
    assert changed["best"] != plain["best"]
    reason = "TODAY_ASSUMED" if what_if[0] == "--placement" else "DIFFERS_FROM_MEASURED"
    is_noted = reason in [each["reason"] for each in changed["notices"]]
    assert is_noted == (what_if[0] != "--active-latency")  # A longer start is merely careful.


@pytest.mark.slow
def test_another_autoscaler_is_a_what_if_too():
    flags = [EXAMPLE, *TARGETS, *FEW_RUNS]
    plain, changed = plan(*flags), plan(*flags, "--autoscaler", "karpenter")
    assert today(changed)["outcome"] == today(plain)["outcome"]
    assert trust(changed)[0] != "CHECKED"


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "most"), [([], 56), (["--dedicated-nodes"], 63)])
def test_an_export_is_never_above_the_maximum(flags, most):
    assert 0 < balloons(EXAMPLE, "--p99", "60s", "--max-active", "63", *flags)[0] <= most


def test_a_maximum_within_a_node_is_named_as_the_cause():
    flags = [*TARGETS, *FEW_RUNS, "--max-active", "31", "--emit", "balloon"]
    status, out, err = run("optimize", EXAMPLE, *flags)
    assert (status, out) == (1, "")
    assert "max_active (--max-active) allows no more; the buffer comes in steps of 8 pods" in err


def test_a_wrong_buffer_for_today_is_named():
    found = plan(EXAMPLE, *TARGETS, *FEW_RUNS, "--current", "0,0")
    assert found["historyCheck"]["likeliestField"] == "current"
    assert "balloons, a buffer of 64" in found["bestDoubt"]


@pytest.mark.slow
def test_a_history_without_its_autoscalers_mark_says_what_it_assumes(tmp_path):
    path = edited_example(tmp_path, lambda line: line.get("node", {}).pop("autoscaler", None))
    found = plan(path, *TARGETS)
    assert trust(found)[0] == "CHECKED"
    assumed = next(each for each in found["notices"] if each["reason"] == "ASSUMED_SETTINGS")
    assert "cluster.autoscaler" in assumed["fields"]


def test_a_history_without_balloons_had_no_buffer(tmp_path):
    path = edited_example(tmp_path, lambda line: not line.get("pod", {}).get("runs_only_pause"))
    found = plan(path, *TARGETS, *FEW_RUNS)
    assert today(found)["outcome"]["buffers"]["active"] == 0
    assert trust(found)[0] == "IN_DOUBT"  # Its waits are those of 64 balloons.


@pytest.mark.parametrize(
    ("file", "flags", "autoscaler"),
    [
        (LAUNCH, [], None),
        (LAUNCH, ["--scale-up-latency-max", "2m"], None),
        (EXAMPLE, ["--dispatch", "first-ready"], None),
        (EXAMPLE, [], "CLUSTER_AUTOSCALER"),
        (EXAMPLE, ["--standby", "8"], "GKE"),
        (LAUNCH, ["--preset", "gke"], "GKE"),
        (LAUNCH, ["--pods-per-node", "4"], "GKE"),  # The file asks for standby pods.
        (LAUNCH, ["--pods-per-node", "4", "--standby", "0"], "CLUSTER_AUTOSCALER"),
        (LAUNCH, ["--scale-down-delay", "1m", "--standby", "0"], "CLUSTER_AUTOSCALER"),
    ],
)
def test_the_choice_of_the_model(file, flags, autoscaler):
    cluster = json.loads(run("simulate", file, *flags, "--json").out)["cluster"]
    assert cluster.get("autoscaler") == (autoscaler and f"AUTOSCALER_{autoscaler}")


@pytest.mark.slow
def test_a_plan_may_not_rest_on_a_guessed_autoscaler():
    """The real Karpenter made this table, which the Cluster Autoscaler's rules reproduce too."""
    flags = KARPENTER_TABLE, "--p99", "10s"
    guessed, named = plan(*flags), plan(*flags, "--autoscaler", "karpenter", "--not-evictable")
    evicting = plan(*flags, "--autoscaler", "karpenter")
    assert evicting["historyCheck"]["likeliestField"] == "cluster.evictable"
    assert trust(guessed) == ("IN_DOUBT", ["DEPENDS_ON_AUTOSCALER"])
    assert trust(named)[0] == "CHECKED"
    assert int(named["best"]["buffers"]["active"]) > 1.3 * int(guessed["best"]["buffers"]["active"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "is_tried"),
    [
        ("../history/real-exports/pods.csv", False),  # Its waits rule Karpenter out.
        (KARPENTER_TABLE, True),  # The plan holds there too.
    ],
)
def test_an_unknown_autoscaler_is_not_always_a_doubt(file, is_tried):
    found = plan(file, "--p95", "60s", "--current", 0 if is_tried else 37)
    assert trust(found)[0] != "IN_DOUBT"
    assert ("other_autoscaler" in [each["name"] for each in found["stresses"]]) == is_tried


def test_what_today_is_only_assumed_to_have_is_told_as_such():
    flags = "--p99", "10s", "--current", "0", *IN_A_CLUSTER, *FEW_RUNS
    out = " ".join(run("optimize", KARPENTER_TABLE, *flags, "--scale-down-delay", "5m").out.split())
    assert "today's cost assumes a scale-down delay of 10m, which the history does not show" in out


def test_traffic_alone_is_unchecked_and_for_a_pool():
    found = plan("no-duration.csv", "--p95", "1s")
    assert trust(found) == ("UNCHECKED", ["NOT_CHECKED_AGAINST_HISTORY", "ASSUMED_SETTINGS"])
    assert "assumes scale-ups of 60s" in found["report"]["verdict"]["text"]
    assert "for a pool" in found["report"]["notes"][0]["text"]


@pytest.mark.parametrize(
    ("file", "flags"),
    slow_after(
        3,
        [
            (EXAMPLE, ["--p99", "60s", *FEW_RUNS]),
            (EXAMPLE, [*TARGETS, *FEW_RUNS, "--emit", "keda", "--price", "1", "--current", "3,0"]),
            (EXAMPLE, [f"--target={90 + n / 2}=100s" for n in range(16)] + FEW_RUNS),
            (EXAMPLE, [*TARGETS, "--replicates", "5", "--group-by", "node"]),
            ("audit-hole.jsonl.gz", [*TARGETS, *FEW_RUNS, "--holdout", "--pod-duration", "1m"]),
            ("no-duration.csv", ["--p95", "1s", "--policy", "auto", "--price", "1"]),
            (ROOT / "examples/classes.yaml", []),
        ],
    ),
)
def test_the_report_fits_one_screen(file, flags):
    _, out, err = run("optimize", CASES / file, *flags)
    lines = (err + out).splitlines()
    assert 6 < len(lines) <= 25
    assert max(map(len, lines)) <= 80


def test_the_servers_words_name_no_flag_and_no_field():
    for entry in ENTRIES:
        words = re.sub(r"\{.*?\}", "", entry.template)
        assert not re.search(r"--\w|\w_\w|\b(cluster|traffic|options)\.\w", words), entry
    report = json.dumps(plan("pod-list.json", *TARGETS, *FEW_RUNS)["report"])
    assert "--" not in report
