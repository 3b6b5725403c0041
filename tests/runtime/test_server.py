"""What both servers share."""

import socket
import stat

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from support.checks import refused, slow_after
from support.nodes import node
from support.scenarios import ENDLESS_SEARCH, optimize_request
from support.servers import Daemon
from turboroom.api.optimizer.v1.optimizer_pb2_grpc import OptimizerServiceStub
from turboroom.optimizer.service.servicer import optimizer_service
from turboroom.runtime.addresses import TcpAddress, UnixAddress
from turboroom.runtime.errors import TurboroomError
from turboroom.runtime.server import Listener, serving


def serve(address):
    return serving(optimizer_service(max_jobs=1), Listener(address))


@pytest.mark.parametrize(
    ("command", "service"),
    slow_after(
        1,
        [
            (["pct", "serve", "--emulate", "xeon-6776p"], "turboroom.api.pct.v1.AllocatorService"),
            (["optimizer", "serve"], "turboroom.api.optimizer.v1.OptimizerService"),
        ],
    ),
)
def test_health_reflection_and_a_clean_stop(command, service, tmp_path):
    path = tmp_path / "s"
    with Daemon(*command, env={"TURBOROOM_LISTEN": f"unix:{path}"}, listen=None) as daemon:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        with daemon.channel() as channel:
            for name in ("", service):
                request = health_pb2.HealthCheckRequest(service=name)
                reply = health_pb2_grpc.HealthStub(channel).Check(request)
                assert reply.status == reply.SERVING
            reflected = ProtoReflectionDescriptorDatabase(channel)
            assert service in reflected.get_services()
            assert reflected.FindFileContainingSymbol(service).service[0].method
        assert daemon.stop() == 0
        assert daemon.logs()[-1]["message"] == "stopped"
    assert not path.exists()


@pytest.mark.slow
def test_sigterm_ends_a_running_search():
    with Daemon("optimizer", "serve") as daemon, daemon.channel() as channel:
        search = OptimizerServiceStub(channel).Optimize(optimize_request(**ENDLESS_SEARCH))
        next(search)
        assert daemon.stop() == 0


@pytest.mark.parametrize("unix", [True, False])
def test_an_address_in_use_is_not_taken_over(unix, tmp_path):
    with (
        serve(UnixAddress(tmp_path / "s") if unix else TcpAddress("127.0.0.1", 0)) as address,
        pytest.raises(TurboroomError, match=r"another server|already in use"),
        serve(address),
    ):
        pass


def test_a_stale_socket_is_replaced_but_a_file_is_not(tmp_path):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(tmp_path / "s"))
    with serve(UnixAddress(tmp_path / "s")) as address:
        assert address.path.is_socket()
    (tmp_path / "f").write_text("mine")
    with pytest.raises(TurboroomError, match="not a socket"), serve(UnixAddress(tmp_path / "f")):
        pass
    assert (tmp_path / "f").read_text() == "mine"


def test_tcp_beyond_loopback_must_be_asked_for():
    with pytest.raises(TurboroomError, match="--insecure"), serve(TcpAddress("0.0.0.0", 0)):
        pass


def test_a_bug_is_logged_and_not_shown_to_the_caller(caplog):
    with node() as pct:
        pct.machine.fails = lambda *_: {}["secret"]
        with refused("INTERNAL", "INTERNAL", "unexpected KeyError; see the server's log"):
            pct.status()
    assert "secret" in caplog.text
