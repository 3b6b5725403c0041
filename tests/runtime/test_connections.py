"""Idle connections: they are capped and timed out, and keep nobody out."""

import contextlib
import http.client
import json
import resource
import urllib.request
from dataclasses import replace

import grpc
import pytest
import trustme
import yaml
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from support import servers, wire
from support.checks import ROOT
from support.crowds import GRPC_IDLERS, HALF_A_TLS_HELLO, HTTP_IDLERS, Crowd, connect, is_dropped
from support.nodes import Client
from support.scenarios import ENDLESS_SEARCH, optimize_request
from support.servers import Daemon, eventually, turboroom
from turboroom.api.optimizer.v1.optimizer_pb2_grpc import OptimizerServiceStub
from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.kubelet.front_end import PluginSocket
from turboroom.optimizer.service.servicer import optimizer_service
from turboroom.runtime import connections, health, server
from turboroom.runtime.addresses import TcpAddress, UnixAddress
from turboroom.runtime.pct_nodes import PctNodes
from turboroom.runtime.server import Listener, serving
from turboroom.runtime.tls import Tls
from turboroom.web.server import serving_pages

LOOPBACK = TcpAddress("127.0.0.1", 0)
PCT = ("pct", "serve", "--emulate", "xeon-6776p", "--config", ROOT / "examples/node.yaml")
CAP = 8
OWN_CONNECTION = [("grpc.use_local_subchannel_pool", 1)]


@pytest.fixture
def small_cap(monkeypatch):
    monkeypatch.setattr(connections, "_raise_file_limit", lambda: 16 * CAP)
    monkeypatch.setattr(connections, "PATIENT_SECONDS", 0.5)
    monkeypatch.setattr(connections, "SILENT_SECONDS", 0.5)
    monkeypatch.setattr(connections, "LEAST_ADMISSIONS_A_SECOND", 1)


@pytest.fixture
def short_timeouts(monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.2)
    monkeypatch.setattr(connections, "_CHECK_SECONDS", 0.05)
    monkeypatch.setattr(server, "HANDSHAKE_SECONDS", 0.5)


@pytest.fixture
def quiet_searches(monkeypatch):
    monkeypatch.setattr("turboroom.optimizer.service.calls.PROGRESS_SECONDS", 1.5)


def optimizer(address=LOOPBACK, **more):
    return serving(optimizer_service(1), Listener(address, **more))


@contextlib.contextmanager
def pages(folder):
    with (
        optimizer(UnixAddress(folder / "s")) as backend,
        serving_pages(LOOPBACK, set(), backend, PctNodes()) as site,
    ):
        yield site


def is_healthy(channel):
    reply = HealthStub(channel).Check(HealthCheckRequest(), timeout=20)
    return reply.status == reply.SERVING


def answers(address):
    with grpc.insecure_channel(str(address), OWN_CONNECTION) as channel:
        return is_healthy(channel)


def slow_but_for(name, kinds):
    return [pytest.param(kind, marks=[] if kind == name else pytest.mark.slow) for kind in kinds]


@pytest.mark.parametrize("kind", slow_but_for("a health watch", GRPC_IDLERS))
def test_more_idle_callers_than_the_cap_keep_nobody_out(small_cap, kind):
    with optimizer() as address, Crowd(address, [GRPC_IDLERS[kind]] * (CAP + 4)) as crowd:
        assert answers(address)
        eventually(lambda: crowd.drop_count >= 4)


@pytest.mark.slow
def test_unfinished_tls_handshakes_keep_nobody_out(small_cap):
    identity = (authority := trustme.CA()).issue_cert("127.0.0.1")
    files = identity.cert_chain_pems[0], identity.private_key_pem, authority.cert_pem
    tls = Tls(*(each.bytes() for each in files))
    with (
        optimizer(tls=tls) as address,
        Crowd(address, [HALF_A_TLS_HELLO] * (CAP + 4)) as crowd,
        grpc.secure_channel(str(address), tls.for_client()) as channel,
    ):
        assert is_healthy(channel)
        eventually(lambda: crowd.drop_count >= 4)


@pytest.mark.parametrize("kind", slow_but_for("no body", HTTP_IDLERS))
def test_idle_callers_keep_nobody_from_the_pages(small_cap, kind, tmp_path, caplog):
    with pages(tmp_path) as site, Crowd(site, [HTTP_IDLERS[kind]] * (CAP + 4)):
        with urllib.request.urlopen(f"http://{site}/", timeout=15) as reply:
            assert reply.status == 200
        assert "closing idle connections" in caplog.text
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


@pytest.mark.slow
def test_callers_that_have_sent_nothing_make_room_before_one_that_is_slow(monkeypatch, tmp_path):
    monkeypatch.setattr(connections, "_raise_file_limit", lambda: 16 * CAP)
    with pages(tmp_path) as site, Crowd(site, [b""] * (4 * CAP)) as crowd:
        eventually(lambda: crowd.drop_count > 4 * CAP)
        with connect(site, HTTP_IDLERS["half the headers"]) as slow:
            goal = crowd.drop_count + 8 * CAP
            eventually(lambda: crowd.drop_count > goal)
            slow.sendall(b"\r\n")
            assert slow.recv(12) == b"HTTP/1.1 200"


def test_a_server_that_is_stopping_takes_no_new_caller():
    def while_stopping():
        with pytest.raises(ConnectionRefusedError):
            connect(address)

    service = replace(optimizer_service(1), end_streams=while_stopping)
    with serving(service, Listener(LOOPBACK)) as address:
        assert answers(address)


@pytest.mark.slow
def test_a_search_is_not_cut_for_a_crowd(small_cap, quiet_searches):
    with optimizer() as address, grpc.insecure_channel(str(address)) as channel:
        search = OptimizerServiceStub(channel).Optimize(optimize_request(**ENDLESS_SEARCH))
        next(search)
        with Crowd(address, [b""] * (2 * CAP)) as crowd:
            eventually(lambda: crowd.drop_count > 2 * CAP)
        assert not search.done()
        search.cancel()


@pytest.mark.slow
def test_a_search_of_the_pages_is_not_cut_for_a_crowd(small_cap, quiet_searches, tmp_path):
    with pages(tmp_path) as site, contextlib.closing(http.client.HTTPConnection(str(site))) as web:
        web.request("POST", "/api/v1/optimize", json.dumps(ENDLESS_SEARCH))
        assert web.getresponse().status == 200
        with Crowd(site, [b""] * (2 * CAP)) as crowd:
            eventually(lambda: crowd.drop_count > 2 * CAP)
        assert not is_dropped(web.sock)


@pytest.mark.slow
def test_idle_connections_time_out_but_not_a_stream(short_timeouts):
    with optimizer() as address, grpc.insecure_channel(str(address), OWN_CONNECTION) as watching:
        next(watch := HealthStub(watching).Watch(HealthCheckRequest()))
        with grpc.insecure_channel(str(address), OWN_CONNECTION) as idle, connect(address) as mute:
            assert is_healthy(idle)
            states = []
            idle.subscribe(states.append)
            eventually(lambda: grpc.ChannelConnectivity.IDLE in states and is_dropped(mute))
            assert is_healthy(idle)
        assert not watch.done()


def test_half_a_request_to_the_pages_times_out(short_timeouts, tmp_path):
    with pages(tmp_path) as site, connect(site, HTTP_IDLERS["half the headers"]) as caller:
        eventually(lambda: is_dropped(caller))


@pytest.mark.slow
def test_the_kubelet_s_idle_connection_is_never_closed(small_cap, short_timeouts, tmp_path):
    plugin = PluginSocket(tmp_path / "s", "plugin", lambda _: None)
    plugin.keep_open()
    address = UnixAddress(plugin.path)
    with contextlib.closing(plugin), grpc.insecure_channel(str(address)) as kubelet:
        grpc.channel_ready_future(kubelet).result(20)
        states = []
        kubelet.subscribe(states.append)
        with Crowd(address, [wire.channel()] * (2 * CAP)) as crowd:
            eventually(lambda: crowd.drop_count > 2 * CAP)
            assert answers(address)
        assert states == [grpc.ChannelConnectivity.READY]


def test_one_health_watcher_too_many_ends_the_oldest(monkeypatch):
    monkeypatch.setattr(health, "MAX_WATCHERS", 1)
    with optimizer() as address, grpc.insecure_channel(str(address)) as channel:
        next(oldest := HealthStub(channel).Watch(HealthCheckRequest(), timeout=20))
        assert is_healthy(channel)
        next(newest := HealthStub(channel).Watch(HealthCheckRequest()))
        assert (oldest.code(), newest.done()) == (grpc.StatusCode.CANCELLED, False)


def limited(monkeypatch, files):
    monkeypatch.setattr(servers, "TURBOROOM", ["prlimit", f"--nofile={files}", *servers.TURBOROOM])


@pytest.mark.slow
def test_1100_idle_callers_on_every_listener_with_1024_files(monkeypatch, tmp_path):
    if connections._raise_file_limit() < 4096:
        pytest.skip("the callers need 4,096 files")
    limited(monkeypatch, 1024)
    flags = ("--read-only-listen", f"unix:{tmp_path}/ro", "--metrics-listen", "127.0.0.1:0")
    idlers = ([*GRPC_IDLERS.values()] * 1100)[:1100]
    with (
        Daemon(*PCT, *flags, listen=f"unix:{tmp_path}/s") as daemon,
        daemon.channel() as channel,
    ):
        eventually((tmp_path / "ro").exists)
        metrics = daemon.wait_for("serving metrics")["address"]
        next(watch := Client(channel).stub.WatchStatus(pb.WatchStatusRequest(), timeout=90))
        with (
            Crowd(daemon.address, idlers),
            Crowd(f"unix:{tmp_path}/ro", idlers),
            Crowd(metrics, [b""] * 1100),
        ):
            # The command gives up after 20 s.
            acquire = ("pct", "acquire", "--id", "a", "--class", "hp", "--cpus", "1")
            turboroom(*acquire, "--server", daemon.address, check=True)
            assert any(update.status.leases for update in watch)
            assert answers(f"unix:{tmp_path}/ro")
            with urllib.request.urlopen(f"http://{metrics}/metrics", timeout=20) as reply:
                assert b"turboroom_pct" in reply.read()
        assert not [entry for entry in daemon.logs() if entry["level"] == "error"]
        assert daemon.stop() == 0


@pytest.mark.slow
def test_a_server_raises_its_own_file_limit(monkeypatch):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    limited(monkeypatch, f"256:{hard}")
    with Daemon(*PCT) as daemon:
        soft, _ = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
        assert soft == min(hard, connections.FILE_LIMIT)


def test_the_unit_and_the_compose_file_set_that_limit():
    unit = (ROOT / "deploy/turboroom-pct.service").read_text()
    assert f"\nLimitNOFILE={connections.FILE_LIMIT}\n" in unit
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    for name in ("pct", "optimizer"):
        assert services[name]["ulimits"]["nofile"] == connections.FILE_LIMIT
