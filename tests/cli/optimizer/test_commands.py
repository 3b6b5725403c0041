import json
import os
import pty
import signal
import subprocess

import pytest

from support.checks import ROOT, public_trace
from support.commands import planned, run
from support.plans import reasons_of, rows_of
from support.scenarios import ENDLESS_SEARCH
from support.servers import TURBOROOM, Daemon, eventually, turboroom

LAUNCH = ROOT / "examples/launch.yaml"


@pytest.fixture(scope="module")
def server():
    with Daemon("optimizer", "serve") as daemon:
        yield daemon


def reply(*arguments):
    result = run(*arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def test_the_azure_trace():
    plan = planned(public_trace("azure-llm-2023-code.csv"), "--p90", "1s", "--p99", "30s")
    assert plan.report.advice == "Keep 34 active and 637 standby pods."
    alone = rows_of(plan)["active_only"].outcome
    assert (alone.buffers.active, round(alone.cost.total_pods, 2)) == (653, 657.01)
    assert "MISSED_UNDER_OTHER_DISPATCH" in reasons_of(plan)


@pytest.mark.parametrize("command", ["simulate", "optimize"])
def test_a_server_gives_the_same_result(server, command):
    assert reply(command, LAUNCH) == reply(command, LAUNCH, "--server", server.address)
    assert run(command, LAUNCH) == run(command, LAUNCH, "--server", server.address)
    bad = (command, LAUNCH, "--resume-latency", "5m")
    assert run(*bad) == run(*bad, "--server", server.address)


def test_flags_override_the_scenario():
    flags = ("--standby", 0, "--resume-latency", "1500ms", "--dispatch", "first-ready")
    found = reply("simulate", LAUNCH, *flags, "--standby-cost", 0, "--window", "1h")
    assert found["outcome"]["buffers"] == {"active": 40, "standby": 0}
    assert found["window"] == "3600s"
    assert found["cluster"] == {
        "activeLatency": "1s",
        "resumeLatency": "1.500s",
        "scaleUpLatency": "90s",
        "idleTimeout": "300s",
        "standbyCost": 0,
        "dispatch": "DISPATCH_FIRST_READY",
        "bufferPod": {},
    }
    targets = reply("optimize", LAUNCH, "--p90", "30s", "--target", "99.9=1m")["targets"]
    limits = {each["target"]["percentile"]: each["target"]["maxLatency"] for each in targets}
    assert limits == {90: "30s", 99: "30s", 99.9: "60s"}


def test_a_scenario_can_name_a_trace_beside_it(tmp_path):
    (tmp_path / "t.csv").write_text("at\n5\n10005\n")
    (tmp_path / "s.yaml").write_text("trace: {file: t.csv, time_column: at, time_unit: ms}")
    assert reply("simulate", tmp_path / "s.yaml")["window"] == "70s"


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (None, ["--p90", "1s"], "s.yaml: No such file"),
        ("cluster: {resume_latancy: 1s}", [], "cluster.resume_latancy: unknown key; did you mean"),
        ("cluster: {idle_timeout: soon}", [], "cluster.idle_timeout is 'soon'"),
        ("buffers: {active: 1.5}", [], "buffers.active is '1.5'; it must be a whole number"),
        ("traffic: {arrivals: {}, counts: {}}", [], "give either this or arrivals"),
        ("targets: 90", [], "targets is '90'; it must be a list"),
        ("version: 9", [], "version is '9'"),
        ("version: 1", [], "give a target"),
        ("version: 1", ["--p90", "fast"], "--p90 is 'fast'"),
        ("version: 1", ["--target", "99"], "PERCENTILE=LIMIT"),
        ("version: 1", ["--dispatch", "fifo"], "tiered or first-ready"),
        ("traffic: {arrivals: {time_ms: [0]}}", ["--p50", "0.2"], "reachable P50 is 1s"),
    ],
)
def test_an_error_is_one_line(tmp_path, text, flags, message):
    if text:
        (tmp_path / "s.yaml").write_text(text)
    result = run("optimize", tmp_path / "s.yaml", *flags, "--json")
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert message in result.err


@pytest.mark.slow
@pytest.mark.parametrize("remote", [False, True])
def test_a_terminal_shows_progress_and_ctrl_c_stops_the_work(server, tmp_path, remote):
    path = tmp_path / "s.json"
    path.write_text(json.dumps({key: ENDLESS_SEARCH[key] for key in ("traffic", "targets")}))
    screen, terminal = pty.openpty()
    command = [*TURBOROOM, "optimize", path, "--full-grid", *["--server", server.address] * remote]
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        try:
            shown = b""
            while b"0%" not in shown:
                shown += os.read(screen, 4096)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
    assert b"Traceback" not in os.read(screen, 65536)
    os.close(screen)
    if remote:
        eventually(lambda: any(entry.get("code") == "CANCELLED" for entry in server.logs()))


@pytest.mark.slow
def test_the_demo(tmp_path):
    result = turboroom("demo", cwd=tmp_path, env={"TMPDIR": str(tmp_path)})
    assert result.returncode == 0, result.stderr
    rows = [line.split() for line in result.stdout.split("\n")]
    assert ["0", "0", "0", "0-3,128-131", "4600"] in rows
    assert ["0", "0", "3", "4-31,132-159", "2300"] in rows
    assert sum(row[:1] == ["Best"] for row in rows) == 2
    assert "1 present. One has cores for 8 such pods, and there is room for 6 now" in " ".join(
        result.stdout.split()
    )
    assert list(tmp_path.iterdir()) == []
