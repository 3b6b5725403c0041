"""From a file of past traffic to objects to apply."""

import gzip
import json

import pytest
import yaml

from support import exports
from support.checks import ROOT, refused, slow_after
from support.commands import planned, run
from support.servers import Daemon, turboroom
from turboroom.api.optimizer.v1.optimizer_pb2 import ReadTrafficRequest

LAUNCH = ROOT / "examples/launch.yaml"


@pytest.fixture
def pods(tmp_path):
    (tmp_path / "pods.json").write_text(json.dumps(exports.POD_LIST))
    return tmp_path / "pods.json"


def test_how_a_file_was_read(pods):
    result = run("traffic", pods)
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert {
        "created time dates with their zone",
        "Rows used 3",
        "Left out 1 DaemonSet pods, 1 static pods, 1 kube-system pods, 2 balloon pods",
        "Requests 3 (1 still running)",
        "Span 45s from 2026-01-13 10:00:00 UTC",
        "Peak 3 a minute",
        "Shape █ █ █",
    } <= set(lines)
    assert "deleted" in result.err


@pytest.mark.slow
def test_a_server_reads_the_same(pods):
    with Daemon("optimizer", "serve") as server:
        for flags in (["--json", "--scale", 2], ["--where", "nme=a"]):
            here = run("traffic", pods, *flags)
            there = run("traffic", pods, *flags, "--server", server.address)
            assert (here.out, here.err.replace(f"{pods}: ", "")) == (
                there.out,
                there.err.replace(f"{pods}: ", ""),
            )
        emit = ("optimize", LAUNCH, "--emit", "arc")
        assert run(*emit) == run(*emit, "--server", server.address)


def test_the_call_names_the_option_that_settles_a_doubt(optimizer):
    with refused("INVALID_ARGUMENT", "AMBIGUOUS_FILE", "options.kind"):
        optimizer.ReadTraffic(ReadTrafficRequest(content=exports.GRAFANA.encode()))


@pytest.mark.slow
def test_standard_input_under_an_ascii_locale():
    content = gzip.compress(exports.TABLE.replace("team", "équipe").encode()).decode("latin-1")
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "TZ": "America/New_York"}
    result = turboroom("traffic", "-", input=content, encoding="latin-1", env=env)
    assert "from 2026-01-13 10:00:00 UTC" in result.stdout, result.stderr


def test_flags_lie_over_a_scenario_s_options(pods):
    scenario = pods.with_name("s.json")
    scenario.write_text(json.dumps({"trace": {"file": "pods.json", "where": ["name=api*"]}}))
    counts = [
        json.loads(run("simulate", scenario, "--json", *flags).out)["outcome"]["requestCount"]
        for flags in ([], ["--where", "name=web*"], ["--scale", 5])
    ]
    assert counts == ["1", "2", "5"]


def test_the_details(pods):
    flags = "--p99", "1s", "--current", "1,0", "--price", 0.5, "--dispatch", "tiered"
    result = run("optimize", pods, *flags, "--details")
    text = " ".join(result.out.split())
    for words in (
        "Today 1 60s",
        "20% more traffic",
        "more than today",
        "With today's buffers, 2 of the requests take over 1s",
        "Dry from Tue 2026-01-13 10:00 UTC for 15s: 2 wait, up to 60s",
        "A pod costs 0.5 an hour",
    ):
        assert words in text
    assert "note: read 3 requests" in result.err


@pytest.mark.parametrize(
    ("emit", "flags", "kinds"),
    slow_after(
        1,
        [
            (["balloon", "--requests", "cpu=1"], [], ["PriorityClass", "Deployment"]),
            (
                ["capacity-buffer", "--pod-template", "web"],
                ["--preset", "gke"],
                ["CapacityBuffer"] * 2,
            ),
        ],
    ),
)
def test_only_the_objects_go_to_standard_output(emit, flags, kinds):
    command = LAUNCH, "--scale", 0.2, "--pods-per-node", 4, "--replicates", 3, *flags
    result = run("optimize", *command, "--emit", *emit, "--dedicated-nodes", "--accept-doubt")
    objects, best = list(yaml.safe_load_all(result.out)), planned(*command).best.buffers
    assert [each["kind"] for each in objects] == kinds
    replicas = [each["spec"]["replicas"] for each in objects if "spec" in each]
    assert replicas == [best.active, best.standby][: len(replicas)]
    assert "\nBest " in result.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--emit", "sandbox-warm-pool"], "needs --pod-template"),
        (["--emit", "capacity-buffer", "--pod-template", "Web"], "lower-case"),
        (["--pod-template", "web"], "needs --emit capacity-buffer"),
        (["--emit", "balloon", "--requests", "2"], "cpu=2"),
        (["--emit", "balloon", "--json"], "not both"),
        (["--accept-doubt"], "needs --emit"),
        (["--current", "40;2"], "ACTIVE,STANDBY"),
        (["--where", "a=b"], "names no trace"),
    ],
)
def test_flags_that_do_not_fit(flags, message):
    result = run("optimize", LAUNCH, *flags)
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert message in result.err
