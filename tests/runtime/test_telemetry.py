"""Traces, metrics and logs of the real commands, over real OTLP."""

import socket
import urllib.request

import pytest

from support.checks import ROOT, slow_after
from support.collector import Collector, attributes
from support.nodes import Client
from support.servers import Daemon, turboroom
from turboroom.api.pct.v1 import allocator_pb2 as pb

PCT = ("pct", "serve", "--emulate", "xeon-6776p", "--config", ROOT / "examples/node.yaml")
# Nothing is sent before the exit, so whatever arrives was flushed.
ONLY_AT_EXIT = {"OTEL_BSP_SCHEDULE_DELAY": "600000"}


@pytest.fixture(scope="module")
def run():
    collector = Collector()
    with collector.over_grpc() as env:
        env |= ONLY_AT_EXIT
        with Daemon(*PCT, env=env) as pct, Daemon("optimizer", "serve", env=env) as optimizer:
            use = ("pct", "use", "--server", pct.address, "--class", "hp", "--cpus")
            turboroom(*use, "0-1", env=env, check=True)
            turboroom("pct", "capacity", *use[2:6], "--held", "x", env=env)
            scenario = ROOT / "examples/launch.yaml"
            turboroom("optimize", scenario, "--server", optimizer.address, env=env, check=True)
            with pct.channel() as channel:
                next(watch := Client(channel).stub.WatchStatus(pb.WatchStatusRequest()))
                assert (pct.stop(), optimizer.stop()) == (0, 0)
                watch.cancel()
            return collector, pct.logs()


@pytest.mark.slow
def test_the_callers_trace_reaches_the_hardware_and_the_search(run):
    collector, _ = run
    chains = [collector.ancestry(span) for _, span in collector.spans]
    use = ["turboroom-cli pct UseClass", "turboroom-pct UseClass"]
    assert [*use, "turboroom-pct hardware.associate"] in chains
    optimize = ["turboroom-cli optimize", "turboroom-optimizer Optimize"]
    for phase in ("traffic.prepare", "search.bounds", "search.contour", "search.costs"):
        assert [*optimize, f"turboroom-optimizer {phase}"] in chains


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "code", "reason", "error"),
    [
        ("UseClass", "OK", None, None),
        ("FreeClassCapacity", "INVALID_ARGUMENT", "INVALID_FIELD", None),
        ("WatchStatus", "UNAVAILABLE", "STOPPING", "UNAVAILABLE"),
    ],
)
def test_a_call_counts_as_failed_only_if_the_server_is_at_fault(run, method, code, reason, error):
    collector, _ = run
    span = collector.span(f"/{method}")
    [point] = [
        attributes(point)
        for metric in collector.metrics
        if metric.name == "rpc.server.call.duration"
        for point in metric.histogram.data_points
        if attributes(point)["rpc.method"] == span.name
    ]
    for labels in (attributes(span), point):
        assert labels["rpc.status_code"] == labels["rpc.response.status_code"] == code
    assert (attributes(span).get("error.type"), point.get("error.type")) == (reason, error)
    assert (span.status.code == span.status.STATUS_CODE_ERROR) == bool(error)


@pytest.mark.slow
def test_log_lines_carry_the_trace_id(run):
    collector, logs = run
    (line,) = [entry for entry in logs if entry.get("method", "").endswith("UseClass")]
    assert (line["service"], line["code"]) == ("turboroom-pct", "OK")
    assert line["trace_id"] == collector.span("/UseClass").trace_id.hex()


@pytest.mark.slow
def test_metrics_arrive_over_otlp(run):
    metrics = {metric.name: metric for metric in run[0].metrics}
    in_use = metrics["turboroom.pct.hp_cpus.in_use"].gauge.data_points
    assert [point.as_int for point in in_use] == [4, 0, 0, 0]
    assert metrics["turboroom.simulations"].sum.data_points[0].as_int > 10
    assert metrics["rpc.server.call.duration"].histogram.data_points[0].count == 1


def test_otlp_over_http_and_another_service_name():
    collector = Collector()
    with collector.over_http() as env, Daemon(*PCT, env=env | {"OTEL_SERVICE_NAME": "n1"}) as pct:
        with pct.channel() as channel:
            Client(channel).call("Active")
        pct.stop()
    assert collector.ancestry(collector.span("/Active")) == ["n1 Active"]


@pytest.mark.slow
def test_prometheus_metrics_while_the_collector_never_answers():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        # If the exit waited for the exporter, stop() would give up first.
        env["OTEL_EXPORTER_OTLP_TIMEOUT"] = "3600"
        with Daemon(*PCT, "--metrics-listen", "127.0.0.1:0", env=env) as pct:
            with pct.channel() as channel:
                Client(channel).use("hp", "32")
            address = pct.wait_for("serving metrics")["address"]
            lines = urllib.request.urlopen(f"http://{address}/metrics").read().decode().split("\n")
            assert pct.stop() == 0
    in_use = [line for line in lines if line.startswith("turboroom_pct_hp_cpus_in_use")]
    assert [line.split()[-1] for line in in_use] == ["0.0", "2.0", "0.0", "0.0"]
    assert any("rpc_server_call_duration_seconds_count" in line for line in lines)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    slow_after(
        1,
        [
            ("OTEL_EXPORTER_OTLP_COMPRESSION", "none", ""),
            (
                "OTEL_BSP_MAX_QUEUE_SIZE",
                "100",
                "error: cannot use the OTEL_* variables: max_export",
            ),
            ("OTEL_PROPAGATORS", "unknown", "error: OTEL_PROPAGATORS is 'unknown'"),
        ],
    ),
)
def test_a_setting_works_or_is_named(name, value, error, tmp_path):
    with Collector().over_grpc() as env:
        result = turboroom(
            "pct", "active", "--server", f"unix:{tmp_path}/s", env=env | {name: value}
        )
    assert result.stderr.startswith(error or "error: no answer from")
