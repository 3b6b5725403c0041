"""The history file."""

from collections.abc import Iterable, Sequence
from typing import Any

from turboroom.kube import history_file
from turboroom.traces.formats.json_records import Record
from turboroom.traces.formats.pods import ReadingNotes, pod_table
from turboroom.traces.formats.source import Source
from turboroom.traces.table import Table


def recognizes(first_values: Sequence[Any]) -> bool:
    return history_file.is_header(first_values[0])


def read(records: Iterable[Record], source: Source) -> Table:
    return pod_table(history_file.from_lines(records), ReadingNotes(skip_bad_rows=False), source)
