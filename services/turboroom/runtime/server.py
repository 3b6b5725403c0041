"""A gRPC server with health and reflection, and a clean stop."""

import contextlib
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from turboroom.runtime.addresses import Address, TcpAddress, UnixAddress
from turboroom.runtime.errors import Invalid, WrongState
from turboroom.runtime.interceptor import Observer

GRACE_SECONDS = 3.0

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Service:
    name: str
    register: Callable[[grpc.Server], None]
    workers: int
    max_request_bytes: int


@dataclass(frozen=True)
class Listener:
    address: Address
    insecure: bool = False


@contextlib.contextmanager
def serving(
    service: Service, listener: Listener, prepare: Callable[[], None] = lambda: None
) -> Iterator[Address]:
    """Serve until the block ends. Yields the address, with the port that was chosen.

    `prepare` runs once the address is ours, and before the first call is answered.
    """
    server = grpc.server(
        ThreadPoolExecutor(service.workers, thread_name_prefix="rpc"),
        interceptors=[Observer()],
        options=[
            ("grpc.max_receive_message_length", service.max_request_bytes),
            # Otherwise a second server would share the port in silence.
            ("grpc.so_reuseport", 0),
        ],
    )
    service.register(server)
    checker = health.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checker, server)
    checker.set(service.name, health_pb2.HealthCheckResponse.SERVING)
    names = [service.name, health.SERVICE_NAME, reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server)

    address = _bind(server, listener)
    prepare()
    server.start()
    _log.info("listening", extra={"address": str(address)})
    try:
        yield address
    finally:
        checker.enter_graceful_shutdown()
        server.stop(GRACE_SECONDS).wait()
        _log.info("stopped", extra={"address": str(address)})


def stop_signal() -> threading.Event:
    """An event that SIGTERM and SIGINT set."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # Setting it from the handler could deadlock on a lock that the main thread holds.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def _bind(server: grpc.Server, listener: Listener) -> Address:
    address = listener.address
    try:
        if isinstance(address, UnixAddress):
            _bind_unix(server, address)
            return address
        return _bind_tcp(server, address, listener)
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or "the address cannot be bound"
        raise WrongState("CANNOT_LISTEN", f"cannot listen on {address}: {cause}") from None


def _bind_tcp(server: grpc.Server, address: TcpAddress, listener: Listener) -> TcpAddress:
    if not address.is_loopback and not listener.insecure:
        raise Invalid(
            "INSECURE_LISTENER",
            f"anyone who can reach {address} could call this server; --insecure allows that",
        )
    # gRPC does not say why a bind failed; a plain socket does.
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    with socket.socket(family) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind((address.host, address.port))
    return TcpAddress(address.host, server.add_insecure_port(str(address)))


def _bind_unix(server: grpc.Server, address: UnixAddress) -> None:
    address.path.parent.mkdir(parents=True, exist_ok=True)
    # gRPC replaces whatever socket is there, even a live one.
    if address.path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe, contextlib.suppress(ConnectionRefusedError):
            probe.connect(str(address.path))
            raise OSError(0, "another server is listening there")
    elif address.path.exists():
        raise OSError(0, "a file that is not a socket is there")
    # The socket must never exist with wider rights, so a later chmod would not do.
    previous = os.umask(0o177)
    try:
        server.add_insecure_port(str(address))
    finally:
        os.umask(previous)
