"""The HTTP side of `optimizer serve`, without a browser."""

import gzip
import http.client
import json
import signal
import socket
import subprocess
from urllib.parse import quote, urlsplit

import pytest

from support import exports
from support.checks import ROOT
from support.collector import Collector
from support.commands import run
from support.scenarios import ENDLESS_SEARCH
from support.servers import TURBOROOM, Pages, eventually, turboroom
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.web import messages

HISTORY = ROOT / "examples/history.jsonl.gz"


@pytest.fixture(scope="module")
def site():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        nodes = [
            "--pct-node",
            f"127.0.0.1:{silent.getsockname()[1]}",
            "--pct-node",
            "unix:/no/such",
        ]
        with Pages("--allowed-host", "Plans.example", *nodes) as daemon:
            yield daemon


def begin(url, route, body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    content = json.dumps(body) if isinstance(body, dict) else body
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(
        "GET" if body is None else "POST", route, content, headers | {"Connection": "close"}
    )
    return connection.getresponse()


def call(site, route, body=None, **headers):
    with begin(site.url, f"/api/v1/{route}", body, **headers) as response:
        return response.status, json.loads(response.read().splitlines()[-1])


def test_a_file_is_read_and_simulated_as_by_the_command(site, tmp_path):
    (tmp_path / "t.csv").write_text(exports.TABLE)
    _, read = call(
        site, "traffic?options=" + quote('{"where": ["team=café"]}'), exports.TABLE.encode()
    )
    request = {
        "packedTraffic": read["packedTraffic"],
        "cluster": {"idle_timeout": "2m"},
        "buffers": {"standby": 1},
    }
    flags = ("--where", "team=café", "--idle-timeout", "2m", "--standby", 1, "--json")
    assert call(site, "simulate", request) == (
        200,
        json.loads(run("simulate", tmp_path / "t.csv", *flags).out),
    )


@pytest.mark.slow
def test_a_fleet_is_planned_as_by_the_command(site, tmp_path):
    (tmp_path / "t.csv").write_text(exports.TABLE)
    _, read = call(site, "traffic?options=" + quote('{"groupBy": "team"}'), exports.TABLE.encode())
    del read["summary"]
    settings = {"targets": [{"percentile": 90, "maxLatency": "1s"}]}
    status, reply = call(site, "optimize-fleet", read | {"settings": settings})
    printed = run("optimize", tmp_path / "t.csv", "--group-by", "team", "--p90", "1s", "--json")
    assert (status, reply["plan"]) == (200, json.loads(printed.out))
    assert [each["name"] for each in reply["plan"]["workloads"]] == ["café", "ops"]


def test_a_plan_keeps_its_sizes_and_its_doubt_on_the_way_to_an_export(site):
    _, read = call(site, "traffic", HISTORY.read_bytes())
    request = {
        "packedTraffic": read["packedTraffic"],
        "targets": [{"percentile": 99, "max_latency": "60s"}],
        "export_format": "balloon",
        "cluster": {"buffer_pod": {"cpu": "2", "memory": "2Gi"}, "scale_up_latency": "20s"},
    }
    plan = call(site, "optimize", request)[1]["plan"]
    assert [each["requests"] for each in plan["sizes"]] == [{"cpu": "1", "memory": "1Gi"}]
    assert plan["cluster"]["bufferPod"] == request["cluster"]["buffer_pod"]
    assert messages.to_dict(messages.from_json(json.dumps(plan), pb.Plan())) == plan

    status, reply = call(site, "export", {"plan": plan, "balloon": {}})
    assert (status, reply["error"]["reason"]) == (400, "PLAN_IN_DOUBT")
    _, reply = call(site, "export", {"plan": plan, "balloon": {}, "accept_doubt": True})
    flags = "--emit", "balloon", "--requests", "cpu=2,memory=2Gi", "--accept-doubt"
    flags += "--scale-up-latency", "20s"
    assert reply["content"] == run("optimize", HISTORY, "--p99", "60s", *flags).out


@pytest.mark.slow
def test_a_history_s_scenario_has_the_plan_of_the_history(site, tmp_path):
    _, read = call(site, "traffic", HISTORY.read_bytes())
    _, reply = call(site, "export", {"scenario": {}, "packedTraffic": read["packedTraffic"]})
    (path := tmp_path / "scenario.yaml").write_text(reply["content"])
    one, other = (run("optimize", each, "--p99", "60s", "--json").out for each in (path, HISTORY))
    assert json.loads(one) == json.loads(other)


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("simulate", b"\xff", "not JSON"),
        ("simulate", b"[" * 100_000, "not JSON"),
        ("simulate", b"[]", "object"),
        ("simulate", {"bufers": {}}, "did you mean 'buffers'"),
        ("simulate", {"packedTraffic": "AAAA"}, "damaged"),
        ("export", {"balloon": {"name": "\ud800"}}, "Unicode"),
        ("optimize", {"traffic": {"arrivals": {"timeMs": [0]}}}, "targets"),
        ("optimize-fleet", {"workloads": [{"packedTraffic": "AAAA"}]}, "workloads[0].packed"),
        ("optimize-fleet", {"workloads": [5]}, "workloads[0]"),
        ("traffic", gzip.compress(b"", mtime=0)[:5], "gzip"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_says_why(site, route, body, words):
    status, reply = call(site, route, body)
    assert (status, reply["error"]["code"]) == (400, "INVALID_ARGUMENT")
    assert words in reply["error"]["message"]


def test_an_upload_that_is_too_large_is_refused_unread(site):
    status, reply = call(site, "traffic", b"", Content_Length=str((256 << 20) + 1))
    assert (status, reply["error"]["reason"]) == (400, "LIMIT_EXCEEDED")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "plans.example"}, 200),
        ({"Origin": "https://plans.example"}, 200),
        ({"Host": "evil.example"}, 403),
        ({"Host": "localhost.evil.example"}, 403),
        ({"Origin": "http://evil.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_foreign_hosts_and_origins(site, headers, status):
    with begin(site.url, "/", **headers) as response:
        assert response.status == status
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_nodes_that_do_not_answer_are_named(site):
    problems = [node["problem"] for node in call(site, "nodes")[1]["nodes"]]
    assert problems == ["no answer within 2s", "it cannot be reached"]


def test_hanging_up_stops_the_search(site):
    with begin(site.url, "/api/v1/optimize", ENDLESS_SEARCH) as response:
        assert "progress" in json.loads(response.readline())
    eventually(lambda: any(entry.get("code") == "CANCELLED" for entry in site.logs()))
    assert not [entry for entry in site.logs() if entry["level"] == "error"]


@pytest.mark.slow
def test_one_trace_covers_the_request():
    collector = Collector()
    with collector.over_grpc() as env, Pages(env=env) as site:
        call(site, "simulate", {"traffic": {"arrivals": {"time_ms": [0]}}})
        assert site.stop() == 0
    steps = [each.split(" ", 1)[1] for each in collector.ancestry(collector.span("simulation"))]
    assert steps == ["simulate", "Simulate", "simulation"]


def test_pages_beyond_loopback_need_a_flag():
    result = turboroom("optimizer", "serve", "--listen", "127.0.0.1:0", "--http", "0.0.0.0:0")
    assert (result.returncode, "--insecure" in result.stderr) == (1, True)


@pytest.mark.slow
def test_up_serves_everything_until_ctrl_c(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [*TURBOROOM, "up", "--http", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            with (
                begin(url, "/api/v1/nodes") as nodes,
                begin(url, "/plotly/plotly.min.js") as script,
            ):
                assert (len(json.load(nodes)["nodes"][0]["status"]["leases"]), script.status) == (
                    2,
                    200,
                )
        finally:
            process.send_signal(signal.SIGINT)
    assert (process.returncode, list(tmp_path.iterdir())) == (0, [])
