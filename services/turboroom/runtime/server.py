"""A gRPC server with health and reflection, and a clean stop."""

import contextlib
import logging
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from turboroom.runtime import connections, health, memory, sockets
from turboroom.runtime.addresses import Address, TcpAddress
from turboroom.runtime.errors import Cancelled, Invalid, TurboroomError, stopping
from turboroom.runtime.expansion import RequestLimits, read_request
from turboroom.runtime.interceptor import Observer, is_standard, refuse
from turboroom.runtime.signals import stop_signal as stop_signal
from turboroom.runtime.stalls import WAITING_THREADS, Read, StallGuard
from turboroom.runtime.tls import Tls

GRACE_SECONDS = 3.0
# After that, for the calls to notice that they were stopped, and to say so.
FAREWELL_SECONDS = 2.0
HANDSHAKE_SECONDS = 20.0
# At once on a connection, unless the service has more workers. Further calls wait in the client.
MAX_STREAMS = 32

_STANDARD_LIMITS = RequestLimits(1 << 16)  # For health checks and reflection.
_ONE_CALLER_CONNECTIONS = 32

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Service:
    name: str
    register: Callable[[grpc.Server], None]
    workers: int
    max_request_bytes: int
    end_streams: Callable[[], None] = lambda: None  # Those that would never end on their own.
    checks: health.Checks | None = None  # Unset: it is healthy until it stops.
    max_list_length: int = sys.maxsize  # Of numbers, in a request.


def health_service(checks: health.Checks) -> Service:
    """For a process that has no calls of its own."""
    return Service(
        health.SERVICE_NAME, lambda _: None, 2, _STANDARD_LIMITS.max_bytes, checks=checks
    )


@dataclass(frozen=True)
class Listener:
    address: Address
    insecure: bool = False
    tls: Tls | None = None  # For TCP.
    group_id: int | None = None  # For a unix socket.
    # The kubelet or our gateway, whose connection stays open. The kubelet takes a closed one for a
    # plugin that has gone.
    has_one_caller: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.address, TcpAddress) and not self.tls:
            check_exposure(self.address, self.insecure, "mutual TLS (--tls-cert) or --insecure")


def check_exposure(address: TcpAddress, insecure: bool, remedy: str) -> None:
    if not address.is_loopback and not insecure:
        raise Invalid("INSECURE_LISTENER", f"{address} is beyond loopback, so it needs {remedy}")


@contextlib.contextmanager
def serving(
    service: Service, listener: Listener, prepare: Callable[[], None] = lambda: None
) -> Iterator[Address]:
    """Serve until the block ends. Yields the address, with the port that was chosen.

    `prepare` runs once the address is ours, and before the first call is answered.
    """
    if listener.has_one_caller:
        callers = connections.Connections(_ONE_CALLER_CONNECTIONS, kept_count=8)
    else:
        callers = connections.Connections(connections.MAX_CONNECTIONS + service.workers)
    is_past_grace = threading.Event()
    stalls, observer = StallGuard(_reader(service, is_past_grace), callers.working), Observer()
    server = grpc.server(
        ThreadPoolExecutor(service.workers + WAITING_THREADS, thread_name_prefix="rpc"),
        interceptors=[stalls, observer],
        options=_options(service, listener),
    )
    service.register(server)
    checker = health.Health(service.name, service.checks)
    health_pb2_grpc.add_HealthServicer_to_server(checker, server)
    names = {service.name, health.SERVICE_NAME, reflection.SERVICE_NAME}
    reflection.enable_server_reflection(names, server)

    with contextlib.ExitStack() as stack:
        address, listeners = _listen(listener, stack)
        path = stack.enter_context(sockets.private_socket(lambda at: _bind(server, at, listener)))
        prepare()
        server.start()
        stack.enter_context(callers.accepting(listeners, callers.relay_to(path)))
        stack.enter_context(stalls.watching())
        _log.info("listening", extra={"address": str(address)})
        try:
            yield address
        finally:
            callers.stop_accepting()
            checker.stop()
            service.end_streams()
            stopped = server.stop(GRACE_SECONDS + FAREWELL_SECONDS)
            if not stopped.wait(GRACE_SECONDS):
                is_past_grace.set()
                stalls.cancel_all()
                observer.stop_calls()
                stopped.wait()
            _log.info("stopped", extra={"address": str(address)})


def _options(service: Service, listener: Listener) -> list[tuple[str, int]]:
    options = {
        "grpc.max_receive_message_length": service.max_request_bytes,
        # gRPC would unpack every call's request to that length, all at once.
        "grpc.per_message_decompression": 0,
        "grpc.server_handshake_timeout_ms": int(HANDSHAKE_SECONDS * 1000),
        "grpc.max_concurrent_streams": max(MAX_STREAMS, service.workers),
        # It counts calls that have ended until they are freed, and refuses honest ones for them.
        "grpc.http.overload_protection": 0,
    }
    if not listener.has_one_caller:
        options["grpc.max_connection_idle_ms"] = int(connections.IDLE_SECONDS * 1000)
    return list(options.items())


def _reader(service: Service, is_past_grace: threading.Event) -> Read:
    limits = RequestLimits(service.max_request_bytes, service.max_list_length)

    def read(
        method: str, sent: bytes, parse: Callable[[bytes], Any], context: grpc.ServicerContext
    ) -> Any:
        def check() -> None:
            if is_past_grace.is_set():
                raise stopping()
            if not context.is_active():
                raise Cancelled("CANCELLED", "the call was cancelled")

        try:
            return read_request(
                sent, parse, _STANDARD_LIMITS if is_standard(method) else limits, check
            )
        except DecodeError:
            memory.release_soon()
            context.abort(grpc.StatusCode.INTERNAL, "the request is not a valid message")
        except TurboroomError as error:
            refuse(method, context, error)

    return read


def _listen(listener: Listener, stack: contextlib.ExitStack) -> tuple[Address, list[socket.socket]]:
    address = listener.address
    if not isinstance(address, TcpAddress):
        return address, stack.enter_context(sockets.listening(address, listener.group_id))
    # As with any gRPC server, it stands for IPv6 too, which a cluster's probes may use.
    is_wildcard = address.host == "0.0.0.0" and socket.has_dualstack_ipv6()
    bound = TcpAddress("::", address.port) if is_wildcard else address
    listeners = stack.enter_context(sockets.listening(bound))
    return sockets.with_chosen_port(address, listeners), listeners


def _bind(server: grpc.Server, path: str, listener: Listener) -> None:
    if listener.tls and isinstance(listener.address, TcpAddress):
        server.add_secure_port(f"unix:{path}", listener.tls.for_server())
    else:
        server.add_insecure_port(f"unix:{path}")
