"""Unpacks and parses a request, within limits on what it expands to.

Gzip makes a thousand bytes of one, and the parser makes some fifty of an empty message's two. Both
are bounded by the size that was sent, before the memory is taken.
"""

import contextlib
import functools
import sys
import threading
import time
import zlib
from array import array
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError

from turboroom.core.wire import Finding, Kind, Tally
from turboroom.runtime.errors import Invalid, over_limit

# How gzip and deflate begin. No request does: it would take a number in field 15.
_COMPRESSED = (b"\x1f", b"\x78")
_EITHER_HEADER = 32 + zlib.MAX_WBITS
# Too short to hold more than any service allows.
_TINY_BYTES = 512
# A request that unpacks to no more than this waits for no other.
_SMALL_BYTES = 1 << 14
_KINDS = {
    FieldDescriptor.TYPE_STRING: (Kind.TEXT, Kind.ENTRY),
    FieldDescriptor.TYPE_BYTES: (Kind.TEXT, Kind.ENTRY),
    FieldDescriptor.TYPE_DOUBLE: (Kind.FIXED64, Kind.FIXED64_LIST),
    FieldDescriptor.TYPE_FIXED64: (Kind.FIXED64, Kind.FIXED64_LIST),
    FieldDescriptor.TYPE_SFIXED64: (Kind.FIXED64, Kind.FIXED64_LIST),
    FieldDescriptor.TYPE_FLOAT: (Kind.FIXED32, Kind.FIXED32_LIST),
    FieldDescriptor.TYPE_FIXED32: (Kind.FIXED32, Kind.FIXED32_LIST),
    FieldDescriptor.TYPE_SFIXED32: (Kind.FIXED32, Kind.FIXED32_LIST),
}

_MOST_GROWTH = 100  # In unpacking, beyond what even the least request may take.
_CHECK_SECONDS = 0.2

# The size of the running call's request as it was sent, for a handler that unpacks a part further.
SENT_BYTES: ContextVar[int] = ContextVar("sent_bytes", default=0)


class RequestLimits(NamedTuple):
    max_bytes: int
    max_list_length: int = sys.maxsize  # Of numbers.


class Allowance:
    """What a request of this size may hold. Even the least gets a share of the service's limit."""

    def __init__(self, limits: RequestLimits, sent_bytes: int) -> None:
        most = limits.max_bytes
        self.max_bytes = min(most, max(most // 16, _MOST_GROWTH * sent_bytes))
        self._max_entries = most // 256 + sent_bytes // 16
        self._max_numbers = max(most // 25, 8 * sent_bytes)
        self._limits, self._sent_bytes = limits, sent_bytes
        self._tally = Tally(self._max_entries, self._max_numbers, limits.max_list_length)

    def spend(self, content: bytes, descriptor: Any, path: str = "") -> None:
        """Raises if this message, with the earlier ones, holds too much or is damaged."""
        finding, numbers = self._tally.add(content, *_layout(descriptor))
        if finding != Finding.FITS or len(content) > self.max_bytes:
            field = ".".join(filter(None, [path, *_names(descriptor, numbers)])) or "request"
            raise self._refusal(finding, len(content), field)

    def _refusal(self, finding: Finding, size: int, field: str) -> Invalid | DecodeError:
        if finding == Finding.LIST_TOO_LONG:
            return over_limit(field, f"the limit is {self._limits.max_list_length:,} values")
        if size > self._limits.max_bytes:
            return over_limit(field, f"the limit of a request is {self._limits.max_bytes:,} bytes")
        if finding == Finding.TOO_MANY_ENTRIES:
            limit = f"{self._max_entries:,} entries"
        elif finding == Finding.TOO_MANY_NUMBERS:
            limit = f"{self._max_numbers:,} numbers"
        elif size > self.max_bytes:
            limit = f"{self.max_bytes:,} bytes"
        else:
            return DecodeError(field)
        problem = f"a request of {self._sent_bytes:,} bytes may expand to {limit} at most"
        if size > self._sent_bytes:
            problem += "; uncompressed, it may hold more"
        return over_limit(field, problem)


class _Turns:
    """One at a time, so that many at once take no more memory than one. The cheapest goes first."""

    def __init__(self) -> None:
        self._changed, self._is_taken = threading.Condition(), False
        self._waiting: list[tuple[int, float]] = []

    @contextlib.contextmanager
    def take(self, cost: int, check: Callable[[], None]) -> Iterator[None]:
        with self._changed:
            self._waiting.append(ticket := (cost, time.monotonic()))
            try:
                while self._is_taken or ticket != min(self._waiting):
                    self._changed.wait(_CHECK_SECONDS)
                    check()
            finally:
                self._waiting.remove(ticket)
            self._is_taken = True
        try:
            yield
        finally:
            with self._changed:
                self._is_taken = False
                self._changed.notify_all()


_large_requests = _Turns()


def read_request(
    sent: bytes,
    parse: Callable[[bytes], Any],
    limits: RequestLimits,
    check: Callable[[], None] = lambda: None,
) -> Any:
    """Raises LIMIT_EXCEEDED, or DecodeError. While it waits, `check` may raise to give it up."""
    SENT_BYTES.set(len(sent))
    if len(sent) <= _TINY_BYTES and not sent.startswith(_COMPRESSED):
        return parse(sent)
    if len(_unpack(sent, _SMALL_BYTES)) <= _SMALL_BYTES:
        return _read(sent, parse, limits)
    with _large_requests.take(
        len(sent) * (_MOST_GROWTH if sent.startswith(_COMPRESSED) else 1), check
    ):
        return _read(sent, parse, limits)


def _read(sent: bytes, parse: Callable[[bytes], Any], limits: RequestLimits) -> Any:
    allowance = Allowance(limits, len(sent))
    content = _unpack(sent, allowance.max_bytes)
    allowance.spend(content, _descriptor(parse))
    return parse(content)


def _unpack(sent: bytes, max_bytes: int) -> bytes:
    """Stops one byte past the limit."""
    if not sent.startswith(_COMPRESSED):
        return sent
    stream = zlib.decompressobj(_EITHER_HEADER)
    try:
        content = stream.decompress(sent, max_bytes + 1)
    except zlib.error as error:
        raise DecodeError(str(error)) from None
    if len(content) <= max_bytes and (not stream.eof or stream.unused_data):
        raise DecodeError("the compressed data ends too early or too late")
    return content


@functools.cache
def _descriptor(parse: Callable[[bytes], Any]) -> Any:
    return parse(b"").DESCRIPTOR


@functools.cache
def _layout(root: Any) -> tuple["array[int]", int]:
    """The table that a Tally reads, and its width."""
    types = [root]
    for each in types:
        types += {field.message_type for field in each.fields} - {None, *types}
    width = 1 + max((field.number for each in types for field in each.fields), default=0)
    table = array("i", [Kind.ENTRY]) * (width * len(types))
    for row, each in enumerate(types):
        for field in each.fields:
            single, listed = _KINDS.get(field.type, (Kind.VARINT, Kind.VARINT_LIST))
            kind = listed if field.is_repeated else single
            place = row * width + field.number
            table[place] = types.index(field.message_type) if field.message_type else kind
    return table, width


def _names(descriptor: Any, numbers: list[int]) -> list[str]:
    names = []
    for number in numbers:
        if not (field := descriptor.fields_by_number.get(number)):
            break
        names.append(field.name)
        descriptor = field.message_type
    return names
