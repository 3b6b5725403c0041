"""The history file."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from turboroom.kube import history_file
from turboroom.traces.allowance import POD_RECORDS
from turboroom.traces.formats.json_records import Record
from turboroom.traces.formats.pods import ReadingNotes, pod_table
from turboroom.traces.formats.source import Source
from turboroom.traces.table import Table

_PIECE_BYTES = 1 << 20


def recognizes(first_values: Sequence[Any]) -> bool:
    return history_file.is_header(first_values[0])


def read(records: Iterable[Record], source: Source) -> Table:
    history = history_file.from_text(_pieces(source)) or history_file.from_lines(records)
    return pod_table(history, ReadingNotes(skip_bad_rows=False), source)


def _pieces(source: Source) -> Iterator[bytes]:
    count = 0
    with source.path.open("rb") as file:
        while piece := file.read(_PIECE_BYTES) + file.readline():
            source.interrupt.check()
            source.allowance.check(count := count + piece.count(b"\n"), POD_RECORDS)
            yield piece
