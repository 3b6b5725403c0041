"""The formats whose JSON records mean something of their own."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from turboroom.traces.allowance import POD_RECORDS
from turboroom.traces.formats import audit, pod_list, prometheus, saved_history
from turboroom.traces.formats.json_records import Record
from turboroom.traces.formats.source import Source
from turboroom.traces.table import Table


class RecordFormat(Protocol):
    def recognizes(self, first_values: Sequence[Any]) -> bool: ...
    def read(self, records: Iterable[Record], source: Source) -> Table: ...


# The first that recognizes a file's records reads them. Any other records are a plain table.
RECORD_FORMATS: tuple[RecordFormat, ...] = (saved_history, prometheus, audit, pod_list)
# Those whose records stand each on its own, so that a log service may wrap them.
EVENT_FORMATS: tuple[RecordFormat, ...] = (audit, pod_list)


def within_allowance(records: Iterable[Record], source: Source) -> Iterator[Record]:
    for count, record in enumerate(records, 1):
        source.allowance.check(count, POD_RECORDS)
        yield record
