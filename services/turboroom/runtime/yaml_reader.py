"""Reads YAML into lists, dicts and text, within limits on what it may expand to.

Every scalar stays text, since the schema knows its type and YAML only guesses. A guess would read
the class name `off` as false, and the CPU list `010` as 8.
"""

from collections.abc import Iterator
from typing import Any

import yaml

from turboroom.runtime.errors import Invalid, show
from turboroom.runtime.text import encoding_of

MAX_DEPTH = 100
# What aliases may repeat, in characters, beyond the size of the file.
MAX_REPEATED_CHARACTERS = 1_000_000

# libyaml is ten times quicker. Only its events are used: its own builder overflows the C stack.
_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_SEPARATOR_CHARACTERS = 2


def read_yaml(content: bytes) -> Any:
    try:
        events = yaml.parse(content.decode(encoding_of(content)), _PARSER)
        return _Builder(events, MAX_REPEATED_CHARACTERS + len(content)).document()
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise Invalid("INVALID_FILE", f"{line}not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, UnicodeError):
        raise Invalid("INVALID_FILE", "not a YAML text file") from None


class _Builder:
    def __init__(self, events: Iterator[Any], max_repeated: int) -> None:
        self._events, self._max_repeated = events, max_repeated
        self._anchors: dict[str, tuple[Any, int]] = {}  # Each value with its size.
        # In characters: of all values so far with their aliases written out, and of those alone.
        self._size = self._repeated = 0

    def document(self) -> Any:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        if not next(starts, None):
            return None
        value = self._value(next(self._events), 0)
        if second := next(starts, None):
            raise _fault(second, "the file holds a second document")
        return value

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._aliased(event)
        if depth > MAX_DEPTH:
            raise _over_limit(event, f"the values are nested more than {MAX_DEPTH} deep")
        before = self._size
        self._size += _SEPARATOR_CHARACTERS
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = None if not event.style and event.value in ("", "~", "null") else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._items()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before
        return value

    def _items(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self._items():
            key = self._value(event, depth)
            if isinstance(key, list | dict):
                raise _fault(event, "a key must be a single value")
            key = "null" if key is None else key
            if key in mapping:
                raise _fault(event, f"the key {show(key)} is given twice")
            mapping[key] = self._value(next(self._events), depth)
        return mapping

    def _aliased(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _fault(event, f"the alias {show(event.anchor)} has no value before it")
        value, size = self._anchors[event.anchor]
        self._size += size
        self._repeated += size
        if self._repeated > self._max_repeated:
            limit = f"{self._max_repeated:,} characters"
            raise _over_limit(event, f"the aliases repeat more than {limit}; write the values out")
        return value


def _fault(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _over_limit(event: Any, problem: str) -> Invalid:
    return Invalid("LIMIT_EXCEEDED", f"line {event.start_mark.line + 1}: {problem}")
