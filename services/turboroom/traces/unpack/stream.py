"""Copies a stream to a file that is Parquet, or UTF-8 with plain line ends."""

import gzip
import io
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from turboroom.core.interrupt import Interrupt
from turboroom.runtime.errors import Invalid
from turboroom.traces.allowance import TEXT, Allowance
from turboroom.traces.problems import no_effect, unreadable
from turboroom.traces.unpack.decoding import Decoder

PARQUET_MARK = b"PAR1"

_CHUNK_BYTES = 1 << 20
_GZIP_MARK = b"\x1f\x8b"
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or a spreadsheet",
    b"\xd0\xcf\x11\xe0": "a spreadsheet",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zX": "compressed with xz",
    b"BZh9": "compressed with bzip2",
}


class _Counted:
    """A stream that knows how much of it was read, since a pipe has no size."""

    def __init__(self, stream: IO[bytes], sent_bytes: int | None) -> None:
        self._sent_bytes = sent_bytes
        self._stream, self._size = io.BufferedReader(stream), 0  # type: ignore[type-var]
        self.is_gzip = self._stream.peek(2).startswith(_GZIP_MARK)

    def read(self, size: int) -> bytes:
        chunk = self._stream.read(size)
        self._size += len(chunk)
        return chunk

    @property
    def allowance(self) -> Allowance:
        return Allowance(min(self._size, self._sent_bytes or self._size))


def unpack(
    stream: IO[bytes],
    target: Path,
    decoder: Decoder,
    max_bytes: int | None,
    interrupt: Interrupt,
    sent_bytes: int | None = None,
) -> Allowance:
    """`sent_bytes` is for a stream that came in a compressed request, and was unpacked once."""
    given = _Counted(stream, sent_bytes)
    chunks = _chunks(given, max_bytes, interrupt)
    head = next(chunks, b"")
    if other := _OTHER_FORMATS.get(head[:4]):
        raise unreadable(f"the file is {other}; unpack it, or save it as CSV")
    is_parquet = head.startswith(PARQUET_MARK)
    if is_parquet and decoder.is_stated:
        raise no_effect("encoding", "the text in a Parquet file is always UTF-8")
    with target.open("wb") as file:
        whole = chain([head], chunks)
        for chunk in whole if is_parquet else decoder.utf8(whole):
            file.write(chunk)
            given.allowance.check(file.tell(), TEXT)
    return given.allowance


def too_large(max_bytes: int) -> Invalid:
    return Invalid("LIMIT_EXCEEDED", f"the file unpacks to more than {max_bytes >> 20} MiB")


def _chunks(given: _Counted, max_bytes: int | None, interrupt: Interrupt) -> Iterator[bytes]:
    source = gzip.GzipFile(fileobj=given, mode="rb") if given.is_gzip else given  # type: ignore[call-overload]
    size = 0
    try:
        for chunk in iter(partial(source.read, _CHUNK_BYTES), b""):
            interrupt.check()
            size += len(chunk)
            if max_bytes and size > max_bytes:
                raise too_large(max_bytes)
            given.allowance.check(size, TEXT)
            yield chunk
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise unreadable("the gzip file is cut short or damaged") from None
