"""Reads a request's JSON in memory that is a small multiple of its size. Numbers stay text.

Python's objects take up to 25 times the room of their JSON. Only lists of numbers are ever long
in a request, so those are left as text until they are used, and all other values are counted.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from turboroom.runtime.errors import Invalid

# The values that a request may hold, apart from long lists of numbers: these, and more by its size.
MAX_VALUES = 400_000
BYTES_FOR_A_VALUE = 64

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_SPACE = r"[ \t\n\r]*"
_SPACES = re.compile(_SPACE)
# proto3 JSON writes large integers in quotes.
_NUMBER = r'(?:-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|"-?[0-9]+")'
_NUMBERS = re.compile(rf"{_NUMBER}(?:{_SPACE},{_SPACE}{_NUMBER}){{7,1023}}")

Check = Callable[[], None]  # Raises if the work is to stop.


def read_json(content: bytes | str, check: Check) -> Any:
    """Raises ValueError or RecursionError as json.loads does. A long list is a LazyList."""
    if isinstance(content, bytes):
        content = content.decode(json.detect_encoding(content), "surrogatepass")
    return _Reader(content, check).document()


class LazyList:
    """Each of its parts is an item, or the slice of the text that holds a run of numbers."""

    def __init__(self, text: str, parts: list[Any], check: Check) -> None:
        self._text, self._parts, self._check = text, parts, check

    def __iter__(self) -> Iterator[Any]:
        for part in self._parts:
            self._check()
            if isinstance(part, slice):
                yield from _DECODER.decode(f"[{self._text[part]}]")
            else:
                yield part

    def __repr__(self) -> str:
        return "a list"


class _Reader:
    def __init__(self, text: str, check: Check) -> None:
        self._text, self._check, self._at = text, check, 0
        self._value_count, self._max_values = 0, MAX_VALUES + len(text) // BYTES_FOR_A_VALUE

    def document(self) -> Any:
        value = self._value()
        if self._peek():
            raise ValueError("there is more after the value")
        return value

    def _value(self) -> Any:
        self._count_value()
        if self._take("{"):
            return dict(self._member() for _ in self._items("}"))
        if self._take("["):
            parts = [self._numbers() or self._value() for _ in self._items("]")]
            is_lazy = any(isinstance(part, slice) for part in parts)
            return LazyList(self._text, parts, self._check) if is_lazy else parts
        value, self._at = _DECODER.raw_decode(self._text, self._at)
        return value

    def _member(self) -> tuple[str, Any]:
        if self._peek() == '"':
            key, self._at = _DECODER.raw_decode(self._text, self._at)
            if self._take(":"):
                return key, self._value()
        raise ValueError("a key and a colon are missing")

    def _numbers(self) -> slice | None:
        self._peek()
        if not (run := _NUMBERS.match(self._text, self._at)):
            return None
        self._count_value()
        self._at = run.end()
        return slice(*run.span())

    def _items(self, closer: str) -> Iterator[None]:
        """Stops before each item, for the caller to read it."""
        if self._take(closer):
            return
        yield
        while self._take(","):
            yield
        if not self._take(closer):
            raise ValueError(f"a comma or {closer} is missing")

    def _count_value(self) -> None:
        self._check()
        self._value_count += 1
        if self._value_count > self._max_values:
            problem = f"more than {self._max_values:,} values, apart from lists of numbers"
            raise Invalid("LIMIT_EXCEEDED", f"the request holds {problem}")

    def _peek(self) -> str:
        """Skips spaces. Empty at the end."""
        if spaces := _SPACES.match(self._text, self._at):
            self._at = spaces.end()
        return self._text[self._at : self._at + 1]

    def _take(self, mark: str) -> bool:
        if self._peek() != mark:
            return False
        self._at += 1
        return True
