"""The formats of a trace file. Each is a module that turns a file into a table."""

import re
from typing import Protocol

from turboroom.traces.formats import delimited, json_file, parquet
from turboroom.traces.formats.source import Source
from turboroom.traces.problems import unreadable
from turboroom.traces.table import Table

_HEAD_BYTES = 1 << 16


class Format(Protocol):
    def recognizes(self, head: bytes) -> bool: ...
    def read(self, source: Source) -> Table: ...


# The first that recognizes a file reads it. The formats within JSON are listed in json_file.
FORMATS: tuple[Format, ...] = (parquet, json_file, delimited)


def open_table(source: Source) -> Table:
    with source.path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if re.match(rb"(?:---\n)?apiVersion:", head):
        raise unreadable("this is YAML; export it with -o json")
    if re.match(rb"\s*(?://|```json)[^\n\[{]*(?:\n\s*)?[\[{]", head):
        raise unreadable("line 1: JSON cannot start with a comment or a code fence")
    return next(format for format in FORMATS if format.recognizes(head)).read(source)
