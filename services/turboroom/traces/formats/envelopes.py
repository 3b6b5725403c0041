"""Takes events out of whatever a log service has wrapped them in.

An event may be a nested object, JSON within a text, or a row whose columns are its fields. The
record formats say what an event is, so no service's layout has to be known.

The tests have made-up exports of CloudWatch (filter-log-events, Logs Insights and S3), Azure
(diagnostic records, log_s, and AKSAudit with ISO 8601 times), Loki and Elasticsearch.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from turboroom.core.paths import dig
from turboroom.runtime.errors import Invalid
from turboroom.traces.allowance import SEARCHED_VALUES
from turboroom.traces.formats.json_records import Record, records_of
from turboroom.traces.formats.json_shapes import titled_rows
from turboroom.traces.formats.record_formats import EVENT_FORMATS, RecordFormat, within_allowance
from turboroom.traces.formats.source import Source
from turboroom.traces.table import Table

_MAX_DEPTH = 10
_GLANCE_VALUES = 50_000
_DECODED_FOR_ONE = 10  # So many values are decoded in the time that one is looked at.
_EVENTS_TO_JUDGE = 20
_OBJECT_START = re.compile(r'\{\s*"')
_DECODER = json.JSONDecoder()
# In every audit event about a pod, as `objectRef` or `ObjectRef`.
_AUDIT_MARK = b"bjectRef"
# Where Azure's tables differ from the event by more than a capital.
_FIELD_OF_COLUMN = {
    "AuditId": "auditID",
    "RequestUri": "requestURI",
    "RequestReceivedTime": "requestReceivedTimestamp",
    "StageReceivedTime": "stageTimestamp",
}


class Opened(NamedTuple):
    table: Table
    entry_count: int  # Events, and the log's other lines.


def mentions_audit_events(source: Source) -> bool:
    return any(_AUDIT_MARK in chunk for chunk in source.chunks())


def format_at_start(first: Iterable[Record], source: Source) -> RecordFormat | None:
    """That of the wrapped events, by a glance that costs a plain table little."""
    return _format_within(first, _Search(EVENT_FORMATS, source, _GLANCE_VALUES))


def format_anywhere(records: Iterable[Record], source: Source) -> RecordFormat | None:
    """For a log whose events may come after many other lines."""
    return _format_within(records, _Search(EVENT_FORMATS, source))


def _format_within(records: Iterable[Record], search: "_Search") -> RecordFormat | None:
    values = (each.value for each in search.events(records) if each.value is not None)
    first = list(islice(values, _EVENTS_TO_JUDGE))
    return next((format for format in EVENT_FORMATS if first and format.recognizes(first)), None)


def read(format: RecordFormat, records: Iterable[Record], source: Source) -> Opened:
    search = _Search([format], source)
    try:
        table = format.read(within_allowance(search.events(records), source), source)
    except Invalid as error:
        # A whole reply may stand in one line.
        place = f"line {search.last_line}"
        if search.count_in_line > 1 and str(error).startswith(f"{place}:"):
            error.args = (f"{place}, event {search.count_in_line}{str(error).removeprefix(place)}",)
        raise
    left_out = table.left_out + Counter(other_entry=search.other_count)
    return Opened(replace(table, left_out=left_out), search.event_count + search.other_count)


class _Search:
    def __init__(
        self, formats: Sequence[RecordFormat], source: Source, most_values: float = math.inf
    ) -> None:
        self._formats, self._source, self._most_values = formats, source, most_values
        self._value_count = 0
        self.event_count = self.other_count = self.last_line = self.count_in_line = 0

    def events(self, records: Iterable[Record]) -> Iterator[Record]:
        """One that is damaged has the value None."""
        for record in records:
            count_before = self.event_count
            found = [record] if record.value is None else self._within(*record, depth=0)
            for event in found:
                self.event_count += 1
                self.count_in_line = self.count_in_line + 1 if event.line == self.last_line else 1
                self.last_line = event.line
                yield event
            self.other_count += self.event_count == count_before
            if not self._may_look_at(1):
                return

    def _may_look_at(self, count: int) -> bool:
        self._source.interrupt.check()
        self._value_count += count
        if self._most_values == math.inf:
            self._source.allowance.check(self._value_count, SEARCHED_VALUES)
        return self._value_count <= self._most_values

    def _within(self, line: int, value: Any, depth: int) -> Iterator[Record]:
        if depth > _MAX_DEPTH:
            return
        if isinstance(value, str):
            for each in self._objects_in(value):
                if each is None:
                    yield Record(line, None)
                yield from self._within(line, each, depth + 1)
        elif isinstance(value, list) and _are_named_cells(value):
            yield from self._within(line, {cell["field"]: cell["value"] for cell in value}, depth)
        elif isinstance(value, list):
            yield from self._within_entries(records_of(value, line), depth)
        elif isinstance(value, dict) and self._may_look_at(1 + len(value) // 8):
            yield from self._within_object(line, value, depth)

    def _within_object(self, line: int, value: dict[str, Any], depth: int) -> Iterator[Record]:
        if self._is_event(value):
            yield Record(line, value)
        elif (rows := titled_rows(value)) is not None:
            yield from self._within_entries((Record(line, row) for row in rows), depth)
        else:
            fields = {_field_name(key): self._decoded(cell) for key, cell in value.items()}
            if fields != value and self._is_event(fields):
                yield Record(line, fields)
                return
            for inner in fields.values():
                yield from self._within(line, inner, depth + 1)

    def _within_entries(self, entries: Iterable[Record], depth: int) -> Iterator[Record]:
        """Entries that stand beside events, and hold none, are the log's other lines."""
        count_at_start, others = self.event_count, 0
        for line, entry in entries:
            if not self._may_look_at(1):
                break
            count_before = self.event_count
            yield from self._within(line, entry, depth + 1)
            others += self.event_count == count_before and isinstance(entry, dict | list)
        if self.event_count > count_at_start:
            self.other_count += others

    def _is_event(self, value: dict[str, Any]) -> bool:
        """A mere mention, such as {"kind": "Pod", "name": "a"}, is none."""
        if not any(isinstance(each, dict) for each in value.values()):
            return False
        body = dig(value, "object") or value
        is_mention = dig(body, "kind") == "Pod" and not dig(body, "metadata")
        return not is_mention and any(f.recognizes([value]) for f in self._formats)

    def _decoded(self, cell: Any) -> Any:
        if isinstance(cell, str) and cell.startswith("{"):
            found = list(islice(self._objects_in(cell), 2))
            if len(found) == 1 and found[0] is not None:
                return found[0]
        return cell

    def _objects_in(self, text: str) -> Iterator[Any]:
        """After any prefix, such as a time. None stands for an audit event that is cut short."""
        start = _OBJECT_START.search(text)
        if not start or not self._may_look_at(_count_values(text) // _DECODED_FOR_ONE):
            return
        while start and self._may_look_at(1):
            try:
                value, end = _DECODER.raw_decode(text, start.start())
            except (ValueError, RecursionError):
                if '"auditID"' in text[start.start() :]:
                    yield None
                return
            yield value
            start = _OBJECT_START.search(text, end)


def _count_values(text: str) -> int:
    return text.count(",") + text.count("[") + 2 * text.count("{")


def _are_named_cells(cells: list[Any]) -> bool:
    """A row as CloudWatch Logs Insights gives it."""
    return bool(cells) and all(
        isinstance(dig(cell, "field"), str) and "value" in cell for cell in cells
    )


def _field_name(column: str) -> str:
    name = column.removesuffix(" [UTC]")
    return _FIELD_OF_COLUMN.get(name) or name[:1].lower() + name[1:]
