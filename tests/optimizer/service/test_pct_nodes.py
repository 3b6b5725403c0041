"""The optimizer asks real PCT services."""

import contextlib
import json
import socket

import pytest

from support.checks import ROOT, refused
from support.collector import Collector
from support.commands import run
from support.nodes import Client
from support.plans import figures_of, notices_of
from support.scenarios import optimize_request, plan_of, simulate_request
from support.servers import Daemon, channel_to, turboroom
from turboroom.api.optimizer.v1.optimizer_pb2_grpc import OptimizerServiceStub
from turboroom.optimizer.service.servicer import optimizer_service
from turboroom.runtime.addresses import parse_address
from turboroom.runtime.pct_nodes import PctNodes

LAUNCH = ROOT / "examples/launch.yaml"
LASTING = {"arrivals": {"timeMs": [0]}, "podDuration": "60s"}
XEON = ("pct", "serve", "--emulate", "xeon-6776p", "--config", ROOT / "examples/node.yaml")


@pytest.fixture(scope="module")
def nodes():
    """Two on one port, as behind a headless Service. The second has five of its 16 cores leased."""
    with Daemon(*XEON, "--node-name", "a") as first:
        port = first.address.split(":")[1]
        with Daemon(*XEON, "--node-name", "b", listen=f"127.0.0.2:{port}") as second:
            with second.channel() as channel:
                Client(channel).lease("job", 10)
            yield first.address, second.address


@contextlib.contextmanager
def optimizer_of(*addresses, deadline=30):
    known = PctNodes([parse_address(each, "") for each in addresses], deadline_seconds=deadline)
    with channel_to(optimizer_service(1, known)) as channel:
        yield OptimizerServiceStub(channel)


def needing(cores, name="hp", **cluster):
    return {"cluster": {"pct": {"className": name, "coresPerPod": cores}, **cluster}}


@pytest.mark.parametrize(
    ("cores", "fit", "fit_now"), [(1, 16, 27), (2, 8, 13), (3, 4, 7), (8, 2, 3), (12, 1, 1)]
)
def test_how_many_pods_fit(nodes, cores, fit, fit_now):
    with optimizer_of(*nodes) as optimizer:
        found = optimizer.Simulate(simulate_request(traffic=LASTING, **needing(cores)))
    assert (found.pct.pods_per_node, found.cluster.nodes.pods_per_node) == (fit, fit)
    assert (found.pct.free_pod_count, found.pct.node_count, found.warnings) == (fit_now, 2, [])


def test_the_cores_limit_the_pods_on_a_node_of_any_type(nodes):
    traffic = {
        "arrivals": {"timeMs": [0] * 16, "kind": [0, 1] * 8},
        "kinds": [{"requests": {"cpu": "2"}}, {"requests": {"cpu": "4"}}],
        "podDuration": "600s",
    }
    large = {"types": [{"name": "large", "room": {"cpu": "128"}}]}
    with optimizer_of(*nodes) as optimizer:
        found = optimizer.Simulate(simulate_request(traffic=traffic, **needing(3, nodes=large)))
    assert found.peak_node_count == 4


def test_the_plan_is_that_for_so_many_pods_a_node(nodes):
    case = {
        "traffic": {"arrivals": {"timeMs": [0] * 20}},
        "targets": [{"percentile": 100, "maxLatency": "1s"}],
    }
    with optimizer_of(*nodes) as optimizer:
        joined = plan_of(optimizer, optimize_request(**case, **needing(2)))
        plain = plan_of(optimizer, optimize_request(**case, cluster={"nodes": {"podsPerNode": 8}}))
        smaller = optimizer.Simulate(simulate_request(**needing(2, nodes={"podsPerNode": 5})))
    assert (joined.best, joined.pct.needed_node_count) == (plain.best, plain.peak_node_count)
    assert figures_of(notices_of(joined)["TOO_FEW_PCT_NODES"]) == {
        "needed_node_count": plain.peak_node_count,
        "node_count": 2,
    }
    assert smaller.cluster.nodes.pods_per_node == 5


def test_a_name_stands_for_each_of_its_addresses(nodes, monkeypatch):
    def look_up(host, port, **_):
        if host != "pct":
            raise socket.gaierror
        hosts = [
            (socket.AF_INET, "127.0.0.2"),
            (socket.AF_INET6, "::1"),
            (socket.AF_INET, "127.0.0.1"),
        ]
        return [(family, 0, 0, "", (each, port)) for family, each in hosts]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    with optimizer_of(nodes[0].replace("127.0.0.1", "pct"), nodes[0], "gone:1") as optimizer:
        found = optimizer.Simulate(simulate_request(**needing(1))).pct.nodes
    assert [node.name or node.problem for node in found] == ["a", "b", "its name has no address"]


def test_nodes_that_do_not_answer_are_named(nodes):
    with socket.create_server(("127.0.0.1", 0)) as server:
        silent = f"127.0.0.1:{server.getsockname()[1]}"
        with optimizer_of(silent, nodes[0], deadline=2) as optimizer:
            found = optimizer.Simulate(simulate_request(**needing(1)))
    assert found.pct.node_count == 1
    assert f"{silent}: no answer within 2s" in notices_of(found)["PCT_NODES_LEFT_OUT"].message


def test_a_demand_that_cannot_be_met(nodes):
    for addresses, demand, expected in [
        ([], needing(1), ("FAILED_PRECONDITION", "NO_PCT_NODES")),
        (["unix:/no/such"], needing(1), ("UNAVAILABLE", "NO_PCT_NODES", "unix:/no/such")),
        (nodes, needing(17), ("FAILED_PRECONDITION", "NO_PCT_ROOM", "only 16")),
        (nodes, needing(1, "hpp"), ("FAILED_PRECONDITION", "NO_PCT_ROOM", "did you mean 'hp'")),
        (nodes, needing(0), ("INVALID_ARGUMENT", "INVALID_FIELD", "cores_per_pod")),
    ]:
        with optimizer_of(*addresses) as optimizer, refused(*expected):
            optimizer.Simulate(simulate_request(**demand))


@pytest.mark.slow
def test_one_trace_spans_the_command_the_optimizer_and_the_node(nodes):
    collector, demand = Collector(), ("--pct-class", "hp", "--pct-cores", 2, "--json")
    with (
        collector.over_grpc() as env,
        Daemon(*XEON, env=env) as pct,
        Daemon("optimizer", "serve", "--pct-node", pct.address, env=env) as optimizer,
    ):
        result = turboroom("optimize", LAUNCH, *demand, "--server", optimizer.address, env=env)
        assert (optimizer.stop(), pct.stop()) == (0, 0)
    assert collector.ancestry(collector.span("GetStatus")) == [
        "turboroom-cli optimize",
        "turboroom-optimizer Optimize",
        "turboroom-optimizer pct.ask",
        "turboroom-pct GetStatus",
    ]
    here = run("optimize", LAUNCH, *demand, "--pct-node", nodes[0])
    assert json.loads(here.out)["best"] == json.loads(result.stdout)["best"]


def test_a_node_with_two_addresses_counts_once(nodes):
    with optimizer_of(nodes[0], nodes[0].replace("127.0.0.1", "localhost")) as optimizer:
        assert optimizer.Simulate(simulate_request(**needing(1))).pct.node_count == 1


@pytest.mark.slow
def test_a_fleet_s_peaks_are_added_up_against_the_nodes(nodes, tmp_path):
    (tmp_path / "t.csv").write_text("app,time_s\na,0\nb,5\n")
    demand = ("--pct-class", "hp", "--pct-cores", 2, "--pct-node", nodes[0])
    flags = "--p99", "1s", "--pod-duration", "1s", "--replicates", 2, "--group-by", "app"
    report = " ".join(run("optimize", tmp_path / "t.csv", *flags, *demand).out.split())
    assert "2 needed at the peak, 1 present" in report
    assert "but the cluster has 1" in report


def test_the_command_line_names_its_flag_for_the_nodes():
    assert "--pct-node" in run("simulate", LAUNCH, "--pct-class", "hp", "--pct-cores", 2).err
