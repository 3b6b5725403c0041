"""Protobuf and HTTP/2 written by hand, for what no client library would send."""

HEALTH = "/grpc.health.v1.Health"
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
OPTIMIZER = "/turboroom.api.optimizer.v1.OptimizerService"
PCT = "/turboroom.api.pct.v1.AllocatorService"

_DATA, _HEADERS, _SETTINGS = 0, 1, 4
_END_STREAM, _ACK, _END_HEADERS = 1, 1, 4


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def field(*numbers, content=b""):
    """The content, within the fields of these numbers, outermost first."""
    for number in reversed(numbers):
        content = varint(number << 3 | 2) + varint(len(content)) + content
    return content


def _frame(kind, flags=0, stream=0, content=b""):
    return len(content).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + content


def preface(is_deaf=False):
    """A deaf client gives the server no room for a reply."""
    settings = b"\0\4\0\0\0\0" if is_deaf else b""
    return b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + _frame(_SETTINGS, content=settings)


def channel(is_deaf=False):
    return preface(is_deaf) + _frame(_SETTINGS, _ACK)


def calls(method, count=1, has_request=False):
    headers = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "localhost"}
    headers |= {"content-type": "application/grpc", "te": "trailers"}
    block = b"".join(
        bytes([0, len(key), *key.encode(), len(value), *value.encode()])
        for key, value in headers.items()
    )
    return b"".join(
        _frame(_HEADERS, _END_HEADERS, stream, block)
        + (_frame(_DATA, _END_STREAM, stream, bytes(5)) if has_request else b"")
        for stream in range(1, 2 * count, 2)
    )
