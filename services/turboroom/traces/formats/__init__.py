"""The formats of a trace file. Each is a module that turns a file into a table."""

from typing import Protocol

from turboroom.traces.formats import access_log, json_file, other_files, parquet, text_file
from turboroom.traces.formats.source import Source
from turboroom.traces.table import Table

_HEAD_BYTES = 1 << 16


class Format(Protocol):
    def recognizes(self, head: bytes) -> bool: ...
    def read(self, source: Source) -> Table: ...


# The first that recognizes a file reads it. Those within JSON are listed in record_formats.
FORMATS: tuple[Format, ...] = (parquet, json_file, access_log, text_file)


def open_table(source: Source) -> Table:
    with source.path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    other_files.refuse_by_head(head)
    return next(format for format in FORMATS if format.recognizes(head)).read(source)
