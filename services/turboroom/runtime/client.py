"""Channels to our servers, which carry the trace along and raise our own errors."""

import contextlib
import socket
from collections.abc import Callable, Iterator
from typing import Any

import grpc
from google.rpc import error_details_pb2
from grpc_status import rpc_status

from turboroom.runtime import propagation
from turboroom.runtime.addresses import Address, TcpAddress, UnixAddress
from turboroom.runtime.errors import TurboroomError
from turboroom.runtime.tls import Tls

MAX_MESSAGE_BYTES = 256 << 20
CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # Before a server closes the connection as idle, which could lose a call that begins just then.
    ("grpc.client_idle_timeout_ms", 20_000),
)


class RemoteError(TurboroomError):
    """A failed call, with the server's status and reason."""


class _TraceCarrier(grpc.UnaryUnaryClientInterceptor, grpc.UnaryStreamClientInterceptor):
    def _intercept(self, continuation: Callable[..., Any], details: Any, request: Any) -> Any:
        headers: dict[str, str] = {}
        propagation.inject(headers)
        metadata = [*(details.metadata or ()), *headers.items()]
        return continuation(_CallDetails(details, metadata), request)

    intercept_unary_unary = intercept_unary_stream = _intercept  # type: ignore[assignment]


class _CallDetails(grpc.ClientCallDetails):
    def __init__(self, details: grpc.ClientCallDetails, metadata: Any) -> None:
        self.method, self.timeout, self.metadata = details.method, details.timeout, metadata


@contextlib.contextmanager
def connect(address: Address, tls: Tls | None = None) -> Iterator[grpc.Channel]:
    with open_channel(address, tls) as channel:
        try:
            yield channel
        except grpc.RpcError as error:
            raise explain(error, address) from None


def open_channel(address: Address, tls: Tls | None, server_name: str = "") -> grpc.Channel:
    """`server_name` is the name in the server's certificate, if the address has another."""
    options: list[tuple[str, Any]] = [*CHANNEL_OPTIONS]
    if tls and isinstance(address, TcpAddress):
        options.append(("grpc.ssl_target_name_override", server_name or address.host))
        channel = grpc.secure_channel(str(address), tls.for_client(), options)
    else:
        channel = grpc.insecure_channel(str(address), options)
    return grpc.intercept_channel(channel, _TraceCarrier())


def explain(error: Any, address: Address) -> RemoteError:
    status = rpc_status.from_call(error)
    info = error_details_pb2.ErrorInfo()
    if status and any(detail.Unpack(info) for detail in status.details):
        explained = RemoteError(info.reason, status.message, **info.metadata)
    elif error.code() == grpc.StatusCode.UNAVAILABLE:
        cause = (
            _why_unreachable(address) or f"it stopped, or TLS does not match ({error.details()})"
        )
        explained = RemoteError("UNREACHABLE", f"no answer from {address}: {cause}")
    elif error.code() == grpc.StatusCode.UNIMPLEMENTED:
        message = f"the server at {address} lacks this call: it is another service, or is older"
        explained = RemoteError("UNIMPLEMENTED", message)
    else:
        explained = RemoteError(error.code().name, f"{address}: {error.details()}")
    explained.code = error.code().name
    return explained


def _why_unreachable(address: Address) -> str | None:
    """gRPC buries the cause in a long report; a plain socket names it."""
    try:
        if isinstance(address, UnixAddress):
            with socket.socket(socket.AF_UNIX) as probe:
                probe.connect(str(address.path))
        else:
            socket.create_connection((address.host, address.port), timeout=1).close()
    except (FileNotFoundError, ConnectionRefusedError):
        return "no server is listening there"
    except OSError as error:
        return error.strerror or str(error)
    return None
