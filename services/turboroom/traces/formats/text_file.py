"""Tells apart the formats of text that is not JSON."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from turboroom.traces.formats import delimited, envelopes, spaced
from turboroom.traces.formats.json_records import Record, filled_lines
from turboroom.traces.formats.source import Source
from turboroom.traces.formats.text_head import NO_SEPARATOR, SPACES, Head, read_head
from turboroom.traces.table import Table, distinct_names

_HEAD_CHARACTERS = 1 << 20


def recognizes(head: bytes) -> bool:
    """Any text may be a table."""
    return True


def read(source: Source) -> Table:
    with source.path.open(encoding="utf-8") as file:
        text = file.read(_HEAD_CHARACTERS)
    has_json = bool(re.search(r'\{\s*"', text))
    has_events = envelopes.mentions_audit_events(source)
    find_format = envelopes.format_anywhere if has_events else envelopes.format_at_start

    def unwrapped(records: Callable[[], Iterator[Record]]) -> Table | None:
        format = find_format(records(), source) if has_json or has_events else None
        return envelopes.read(format, records(), source).table if format else None

    # Within a quoted cell, JSON has its quotes doubled.
    if not re.search(r'\{\s*""', text) and (table := unwrapped(partial(_lines, source))):
        return table
    head = read_head(text, source.options)
    if head.separator == SPACES:
        whole_lines = Head(NO_SEPARATOR, [""], skipped=0)
        table = unwrapped(partial(delimited.records, source, whole_lines))
        return table or spaced.table(source, distinct_names(head.titles), head.skipped)
    return unwrapped(partial(delimited.records, source, head)) or delimited.table(source, head)


def _lines(source: Source) -> Iterator[Record]:
    with source.path.open(encoding="utf-8") as file:
        yield from (Record(number, line) for number, line in filled_lines(file))
