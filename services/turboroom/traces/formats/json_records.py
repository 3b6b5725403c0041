"""Walks JSON one record at a time, so that a long list is never in memory as objects."""

import json
import re
from collections.abc import Generator, Iterator
from itertools import repeat
from typing import Any, NamedTuple

from turboroom.traces.problems import unreadable

# The keys under which an object holds the records.
_WRAPPERS = {"items", "entries", "records", "rows", "results", "data"}
_SPACE = re.compile(r"\s*")
_NESTED_RECORDS = re.compile(r"\[\s*(?:\[\s*)?\{")
_MOST_LISTED = 100_000  # A longer array is decoded at once, which is quicker but loses the lines.
_DECODER = json.JSONDecoder()


class Record(NamedTuple):
    line: int
    value: Any


class _Listed(list[Any]):
    """An array that knows on which line each of its items starts."""

    def __init__(self) -> None:
        self.lines: list[int] = []


def records_of(items: list[Any], line: int) -> Iterator[Record]:
    """Of an array within the record of this line."""
    lines = items.lines if isinstance(items, _Listed) else repeat(line)
    return map(Record, lines, items)


class Walker:
    """Takes an array, a wrapped array, one value, or several of these in a row."""

    def __init__(self, text: str) -> None:
        self._text, self._counted, self._line = text, 0, 1
        self._is_wrapped = False
        # The last object whose records were walked, with its array left empty.
        self.last_wrapper: dict[str, Any] | None = None

    def records(self) -> Iterator[Record]:
        at = first = self._skip(0)
        try:
            while at < len(self._text):
                if self._text[at] == "[":
                    at = yield from self._array(at)
                elif self._text[at] == "{":
                    at = yield from self._object(at)
                else:
                    raise json.JSONDecodeError("Expecting an object or an array", self._text, at)
        except json.JSONDecodeError as error:
            is_last = "\n{" not in self._text[error.pos :]
            if at > first and is_last and self._text[at] == "{" and not self._is_wrapped:
                yield Record(self._line_at(max(at, self._counted)), None)  # A watch was stopped.
                return
            cut = ", the file is cut short" if self._skip(error.pos) == len(self._text) else ""
            raise unreadable(f"line {error.lineno}: not valid JSON: {error.msg}{cut}") from None
        except (RecursionError, ValueError):
            raise unreadable(f"line {self._line}: the JSON is nested or long beyond use") from None

    def _array(self, at: int) -> Generator[Record, None, int]:
        at = self._skip(at + 1)
        while not self._text.startswith("]", at):
            line = self._line_at(at)
            value, at = _DECODER.raw_decode(self._text, at)
            yield Record(line, value)
            at = self._after_item(at, "]")
        return self._skip(at + 1)

    def _object(self, at: int) -> Generator[Record, None, int]:
        line, is_wrapper = self._line_at(at), False
        members: dict[str, Any] = {}
        at = self._skip(at + 1)
        while not self._text.startswith("}", at):
            key, at = _DECODER.raw_decode(self._text, at)
            at = self._skip(at)
            if not isinstance(key, str) or not self._text.startswith(":", at):
                raise json.JSONDecodeError("Expecting a key and a colon", self._text, at)
            at = self._skip(at + 1)
            if key in _WRAPPERS and self._starts_records(at):
                is_wrapper = self._is_wrapped = True
                members[key] = []
                at = yield from self._array(at)
            elif _NESTED_RECORDS.match(self._text, at):
                members[key], at = self._listed(at)
            else:
                members[key], at = _DECODER.raw_decode(self._text, at)
            at = self._after_item(at, "}")
        self.last_wrapper = members if is_wrapper else None
        if not is_wrapper:
            yield Record(line, members)
        return self._skip(at + 1)

    def _listed(self, at: int) -> tuple[list[Any], int]:
        items, records = _Listed(), self._array(at)
        try:
            while len(items) < _MOST_LISTED:
                line, value = next(records)
                items.append(value)
                items.lines.append(line)
        except StopIteration as end:
            return items, end.value
        return _DECODER.raw_decode(self._text, at)

    def _starts_records(self, at: int) -> bool:
        return self._text.startswith("[", at) and self._text.startswith(
            ("{", "]"), self._skip(at + 1)
        )

    def _after_item(self, at: int, closer: str) -> int:
        at = self._skip(at)
        if self._text.startswith(",", at):
            return self._skip(at + 1)
        if not self._text.startswith(closer, at):
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", self._text, at)
        return at

    def _skip(self, at: int) -> int:
        space = _SPACE.match(self._text, at)
        return space.end() if space else at

    def _line_at(self, at: int) -> int:
        self._line += self._text.count("\n", self._counted, at)
        self._counted = at
        return self._line


def filled_lines(lines: Iterator[str]) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def line_records(lines: Iterator[str]) -> Iterator[Record]:
    """JSON Lines. A line that is not JSON has the value None."""
    for number, line in filled_lines(lines):
        try:
            yield Record(number, json.loads(line))
        except (ValueError, RecursionError):
            yield Record(number, None)
