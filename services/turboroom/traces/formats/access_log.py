"""Web servers' access logs, in the Common or the Combined Log Format."""

import re
from collections.abc import Sequence

from turboroom.api.optimizer.v1.trace_pb2 import ROW_KIND_ARRIVALS
from turboroom.notices import catalogue
from turboroom.runtime.errors import show
from turboroom.traces.allowance import LOG_LINES
from turboroom.traces.database import literal
from turboroom.traces.formats import lines
from turboroom.traces.formats.source import Source
from turboroom.traces.table import Layout, Table

_COLUMNS = ("client", "user", "time", "method", "path", "status", "bytes", "referer", "agent")
_QUOTED = r'(?:[^"\\]|\\.)*'
_WORD = r'(?:[^"\\ ]|\\.)*'
_TIME = r"[0-9]{1,2}/[A-Za-z]{3}/[0-9]{4}:[^\]]{1,40}"
# A virtual host may come first, and a server's own fields last.
_LINE = (
    rf'^(?:\S+ )?(\S+) \S+ (\S+) \[({_TIME})\] "({_WORD}) ?({_WORD}){_QUOTED}" (\S+) (\S+)'
    rf'(?: "({_QUOTED})" "({_QUOTED})")?'
)
_START = re.compile(rf'(?:[^\s,;"]+ ){{3,4}}\[{_TIME}\] "'.encode())


def recognizes(head: bytes) -> bool:
    """The first line may have been cut, as by `tail -c`."""
    first = [line for line in head.split(b"\n", 50)[:50] if line.strip() and line[:1] != b"#"]
    return 2 * sum(bool(_START.match(line)) for line in first) >= len(first) > 0


def read(source: Source) -> Table:
    if source.allowance.is_small:
        source.allowance.check(source.count(b"\n"), LOG_LINES)
    parts = f"regexp_extract(line, {literal(_LINE)}, {list(_COLUMNS)})"
    rows = f"SELECT line, {parts} AS parts FROM ({lines.lines_query(source, 0)})"
    state = lines.state_sql("parts.time <> ''")

    def query(wanted: Sequence[str]) -> str:
        cells = [f'parts."{name}" AS c{index}' for index, name in enumerate(wanted)]
        return f"SELECT {state} AS state, {', '.join(cells)} FROM ({rows})"

    return Table(
        format="access log",
        columns=_COLUMNS,
        query=query,
        place=lambda row: lines.place(source, 0, row),
        why_broken="it is not in the Common Log Format",
        layout=Layout(ROW_KIND_ARRIVALS, "time"),
        warnings=[catalogue.EVERY_ROW_COUNTS(column=show("path"))],
    )
