"""Copies a stream to a file that is Parquet, or UTF-8 with plain line ends."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from turboroom.core.interrupt import Interrupt
from turboroom.runtime.errors import Invalid
from turboroom.traces.problems import unreadable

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


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return bytes(error.object[error.start : error.end]).decode("cp1252", "replace"), error.end


codecs.register_error("turboroom-windows", _as_windows_text)


def unpack(stream: IO[bytes], target: Path, max_bytes: int | None, interrupt: Interrupt) -> None:
    chunks = _chunks(stream, max_bytes, interrupt)
    head = next(chunks, b"")
    if other := _OTHER_FORMATS.get(head[:4]):
        raise unreadable(f"the file is {other}; unpack it, or save it as CSV")
    with target.open("wb") as file:
        whole = chain([head], chunks)
        file.writelines(whole if head.startswith(PARQUET_MARK) else _utf8(whole, head))


def too_large(max_bytes: int) -> Invalid:
    return Invalid("LIMIT_EXCEEDED", f"the file unpacks to more than {max_bytes >> 20} MiB")


def _chunks(stream: IO[bytes], max_bytes: int | None, interrupt: Interrupt) -> Iterator[bytes]:
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    is_gzip = buffered.peek(2).startswith(_GZIP_MARK)
    source = gzip.GzipFile(fileobj=buffered) if is_gzip else buffered
    size = 0
    try:
        for chunk in iter(partial(source.read, _CHUNK_BYTES), b""):
            interrupt.check()
            size += len(chunk)
            if max_bytes and size > max_bytes:
                raise too_large(max_bytes)
            yield chunk
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise unreadable("the gzip file is cut short or damaged") from None


def _utf8(chunks: Iterator[bytes], head: bytes) -> Iterator[bytes]:
    encoding = json.detect_encoding(head)
    decoder = codecs.getincrementaldecoder(encoding)("turboroom-windows")
    lines = io.IncrementalNewlineDecoder(decoder, translate=True)
    for chunk in chain(chunks, [b""]):
        is_clean = chunk.isascii() and b"\r" not in chunk and b"\0" not in chunk
        if is_clean and encoding == "utf-8" and lines.getstate() == (b"", 0):
            yield chunk
            continue
        # Joined files have a byte-order mark in the middle, and padded ones have NULs.
        yield lines.decode(chunk, final=not chunk).replace("\ufeff", "").replace("\0", "").encode()
