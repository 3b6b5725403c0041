"""The plugin's end of an NRI connection: ttrpc, on two channels of one unix socket."""

import contextlib
import logging
import socket
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from google.protobuf.message import DecodeError, Message

from turboroom.api.kubelet import nri_pb2 as pb
from turboroom.runtime.errors import TurboroomError

Handler = Callable[[bytes], Message]

_OUTER = struct.Struct(">II")  # Channel, length.
_INNER = struct.Struct(">IIBB")  # Length, stream, kind, flags.
_PLUGIN_CHANNEL, _RUNTIME_CHANNEL = 1, 2
_REQUEST, _RESPONSE = 1, 2
_FAILED_PRECONDITION, _UNIMPLEMENTED = 9, 12
_MAX_FRAME_BYTES = (4 << 20) + _INNER.size

_log = logging.getLogger(__name__)


class Connection:
    """Every failure of the connection is an OSError."""

    def __init__(self, path: Path, timeout: float | None = None) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(timeout)
        try:
            self._socket.connect(str(path))
        except OSError:
            self._socket.close()
            raise

    def set_timeout(self, seconds: float | None) -> None:
        self._socket.settimeout(seconds)

    def close(self) -> None:
        """Also ends `serve`, from any thread."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def serve(self, plugin: pb.RegisterPluginRequest, handlers: Mapping[str, Handler]) -> None:
        """Register, then answer the runtime's calls until the connection ends."""
        register = pb.TtrpcRequest(
            service=f"{pb.DESCRIPTOR.package}.Runtime",
            method="RegisterPlugin",
            payload=plugin.SerializeToString(),
        )
        self._send(_RUNTIME_CHANNEL, 1, _REQUEST, register)
        try:
            for channel, stream, kind, body in self._messages():
                if (channel, kind) == (_PLUGIN_CHANNEL, _REQUEST):
                    reply = _answer(pb.TtrpcRequest.FromString(body), handlers)
                    self._send(channel, stream, _RESPONSE, reply)
                elif (
                    kind == _RESPONSE and (status := pb.TtrpcResponse.FromString(body).status).code
                ):
                    raise ConnectionError(f"the runtime refused the plugin: {status.message}")
        except DecodeError:
            raise ConnectionError("the other end does not speak NRI") from None

    def _send(self, channel: int, stream: int, kind: int, message: Message) -> None:
        body = message.SerializeToString()
        inner = _INNER.pack(len(body), stream, kind, 0) + body
        self._socket.sendall(_OUTER.pack(channel, len(inner)) + inner)

    def _messages(self) -> Iterator[tuple[int, int, int, bytes]]:
        # Outer and inner frames need not line up.
        pending: dict[int, bytearray] = defaultdict(bytearray)
        while True:
            channel, length = _OUTER.unpack(self._read(_OUTER.size))
            buffer = pending[channel]
            if max(length, len(buffer)) > _MAX_FRAME_BYTES:
                raise ConnectionError("the other end does not speak NRI")
            buffer += self._read(length)
            while len(buffer) >= _INNER.size:
                length, stream, kind, _ = _INNER.unpack_from(buffer)
                if len(buffer) < (end := _INNER.size + length):
                    break
                body = bytes(buffer[_INNER.size : end])
                del buffer[:end]
                yield channel, stream, kind, body

    def _read(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not (part := self._socket.recv(size - len(data))):
                raise ConnectionError("the runtime closed the connection")
            data += part
        return data


def _answer(request: pb.TtrpcRequest, handlers: Mapping[str, Handler]) -> pb.TtrpcResponse:
    # Newer runtimes try methods that we lack, and fall back on exactly this code.
    if request.method not in handlers:
        return _failure(_UNIMPLEMENTED, request.method)
    try:
        reply = handlers[request.method](request.payload)
    except TurboroomError as error:
        return _failure(_FAILED_PRECONDITION, str(error))
    except Exception:
        # An error reply would keep every container of the node from starting. Hanging up does
        # not, and the next connection starts from the runtime's own account.
        _log.exception("unexpected error in %s", request.method)
        raise ConnectionError("the plugin failed; see its log") from None
    return pb.TtrpcResponse(payload=reply.SerializeToString())


def _failure(code: int, message: str) -> pb.TtrpcResponse:
    return pb.TtrpcResponse(status=pb.TtrpcResponse.Status(code=code, message=message))
