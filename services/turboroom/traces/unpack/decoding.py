"""Turns a file's bytes into UTF-8 with plain line ends."""

import codecs
import contextlib
import io
from collections.abc import Iterator
from itertools import chain

from turboroom.notices import Notice, catalogue
from turboroom.runtime.errors import Invalid, show
from turboroom.runtime.text import encoding_of


class Decoder:
    def __init__(self, stated: str) -> None:
        self.is_stated = bool(stated)
        self._encoding = _text_encoding(stated) if stated else ""
        self.warnings: list[Notice] = []

    def utf8(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        line = 1
        decoder = codecs.getincrementaldecoder(self._encoding or "ascii")()
        line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        for chunk in chain(chunks, [b""]):
            # A large file may be ASCII for gigabytes before its first name shows the encoding.
            if not self._encoding and (not chunk.isascii() or b"\0" in chunk):
                self._encoding = encoding_of(chunk, "windows-1251", "cp932", "gb18030")
                decoder = codecs.getincrementaldecoder(self._encoding)()
                if not self._encoding.startswith("utf"):
                    self.warnings.append(catalogue.ENCODING_GUESSED(encoding=self._encoding))
            try:
                text = line_ends.decode(decoder.decode(chunk, final=not chunk), final=not chunk)
            except UnicodeError as error:
                raise self._misfit(line, error) from None
            # Joined files have a byte-order mark in the middle, and padded ones have NULs.
            plain = text.replace("\ufeff", "").replace("\0", "").encode()
            line += plain.count(b"\n")
            yield plain

    @contextlib.contextmanager
    def noted_in_errors(self) -> Iterator[None]:
        """A garbled name may be why a column or a value is not found."""
        try:
            yield
        except Invalid as error:
            notes = [f"{each.message} (see {each.fields[0]})" for each in self.warnings]
            error.args = ("; ".join([str(error), *notes]),)
            raise

    def _misfit(self, line: int, error: UnicodeError) -> Invalid:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        message = (
            f"line {line}: the text is not {self._encoding}; pass options.encoding with the "
            "file's own, such as windows-1252, or latin-1, which takes any bytes"
        )
        return Invalid("INVALID_FILE", message, option="encoding")


def _text_encoding(stated: str) -> str:
    """Python also has codecs that unpack, or take quadratic time, as UTF-7 does."""
    from chardet.registry import lookup_encoding  # It takes a while to load.

    if lookup_encoding(stated[:40]) not in (None, "utf-7"):
        with contextlib.suppress(LookupError):
            return codecs.lookup(stated).name
    message = (
        f"options.encoding is {show(stated)}; it must be a text encoding such as utf-8, "
        "utf-16, windows-1251 or shift_jis"
    )
    raise Invalid("INVALID_FIELD", message, field="options.encoding", option="encoding")
