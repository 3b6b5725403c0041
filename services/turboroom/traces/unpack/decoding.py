"""Turns a file's bytes into UTF-8 with plain line ends."""

import codecs
import contextlib
import encodings.aliases
import io
import re
from collections.abc import Iterator
from itertools import chain

from turboroom.notices import Notice, catalogue
from turboroom.runtime.errors import Invalid, show

_SAMPLE_BYTES = 1 << 16
# Python also has codecs that unpack, or take quadratic time.
_TEXT_ENCODINGS = re.compile(
    r"utf_8(?:_sig)?|utf_(?:16|32)(?:_[lb]e)?|ascii|latin_1|iso8859_[0-9]{1,2}|cp[0-9]{3,4}"
    r"|koi8_[rtu]|mac_(?:roman|latin2|cyrillic|greek|turkish|iceland)|tis_620|kz1048|johab"
    r"|shift_jis(?:_2004)?|euc_(?:jp|kr|jis_2004)|iso2022_(?:jp|kr)|gb2312|gbk|gb18030"
    r"|big5(?:hkscs)?"
)


class Decoder:
    def __init__(self, stated: str) -> None:
        self._encoding = _text_encoding(stated) if stated else ""
        self.warnings: list[Notice] = []

    def utf8(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        line = 1
        decoder = codecs.getincrementaldecoder(self._encoding or "utf-8")()
        lines = io.IncrementalNewlineDecoder(None, translate=True)
        for chunk in chain(chunks, [b""]):
            is_plain = chunk.isascii() and b"\0" not in chunk
            if not is_plain and not self._encoding:
                chunk += next(chunks, b"")  # The first such character may be cut in two.
                self._recognize(chunk)
                decoder = codecs.getincrementaldecoder(self._encoding)()
            is_between_characters = not decoder.getstate()[0] and not lines.getstate()[1] & 1
            is_utf8 = self._encoding in ("", "utf-8")
            if not (is_plain and is_utf8 and is_between_characters and b"\r" not in chunk):
                try:
                    text = lines.decode(decoder.decode(chunk), final=not chunk)
                except UnicodeError as error:
                    raise self._misfit(line, error) from None
                # Joined files have a byte-order mark in the middle, and padded ones have NULs.
                chunk = text.replace("\ufeff", "").replace("\0", "").encode()
            line += chunk.count(b"\n")
            yield chunk
        try:
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise self._misfit(line, error) from None

    @contextlib.contextmanager
    def noted_in_errors(self) -> Iterator[None]:
        """A garbled name may be why a column or a value is not found."""
        try:
            yield
        except Invalid as error:
            notes = [f"{each.message} (see {each.fields[0]})" for each in self.warnings]
            error.args = ("; ".join([str(error), *notes]),)
            raise

    def _recognize(self, chunk: bytes) -> None:
        import chardet  # It takes a while to load, and most files are ASCII.

        found = chardet.detect(_sample(chunk), encoding_era=chardet.EncodingEra.MODERN_WEB)
        name = found["encoding"] or "ascii"
        self._encoding = codecs.lookup("utf-8" if name == "ascii" else name).name
        if not self._encoding.startswith("utf"):
            self.warnings.append(catalogue.ENCODING_GUESSED(encoding=name))

    def _misfit(self, line: int, error: UnicodeError) -> Invalid:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        message = (
            f"line {line}: the text is not {self._encoding}; pass options.encoding with the "
            "file's own, such as windows-1252, or latin-1, which takes any bytes"
        )
        return Invalid("INVALID_FILE", message, option="encoding")


def _sample(chunk: bytes) -> bytes:
    """The first cells that are not ASCII, once each. Digits and repeats would drown a few names."""
    first = re.search(rb"[\0\x80-\xff]", chunk)
    start = max(first.start() - 1024, 0) if first else 0
    part = chunk[start - start % 4 :][:_SAMPLE_BYTES]
    if b"\0" in part:  # A separator may be more than one byte.
        return part
    cells = dict.fromkeys(re.split(rb'[,;|"\t\r\n]', part))
    return b"".join(cell + b"\n" for cell in cells if not cell.isascii())


def _text_encoding(stated: str) -> str:
    name = encodings.normalize_encoding(stated[:40].lower())
    name = encodings.aliases.aliases.get(name, name)
    try:
        return codecs.lookup(name if _TEXT_ENCODINGS.fullmatch(name) else "").name
    except LookupError:
        message = (
            f"options.encoding is {show(stated)}; it must be a text encoding such as utf-8, "
            "utf-16, windows-1251 or shift_jis"
        )
        raise Invalid(
            "INVALID_FIELD", message, field="options.encoding", option="encoding"
        ) from None
