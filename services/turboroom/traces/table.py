"""What every format is turned into."""

import enum
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from turboroom.traces.database import Database

SAMPLE_ROWS = 2000

Sample = dict[str, list[str]]  # The first rows' cells that are not empty, by column.


class RowState(enum.IntEnum):
    WHOLE = 0
    EMPTY = 1
    BROKEN = 2


@dataclass(frozen=True)
class Layout:
    """What the rows are, and which columns matter."""

    kind: int  # A RowKind.
    time: str
    clock: str | None = None  # The time of day, where `time` has only the date.
    end: str | None = None
    duration: str | None = None
    values: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()  # Rows that agree in these are one series.


@dataclass(frozen=True)
class Table:
    format: str
    columns: Sequence[str]
    # A query with each row's `state`, and the cells of the given columns as text: c0, c1 and so on.
    query: Callable[[Sequence[str]], str]
    place: Callable[[int], str]  # Where a row is, such as "line 7".
    why_broken: str = ""
    # Whether 1.200 could be twelve hundred.
    may_group_by_points: bool = False
    # The rest is for formats that know what they hold.
    layout: Layout | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    warnings: Sequence[str] = ()


def sample(db: Database, table: Table, columns: Sequence[str], where: str = "true") -> Sample:
    query = f"FROM ({table.query(columns)}) WHERE state = {RowState.WHOLE} AND {where}"
    rows = db.execute(f"{query} LIMIT {SAMPLE_ROWS}").fetchall()
    return {
        name: [cell for row in rows if (cell := (row[index] or "").strip())]
        for index, name in enumerate(columns, 1)
    }


def distinct_names(names: Sequence[str]) -> list[str]:
    """A column without a name of its own goes by its number."""
    seen: set[str] = set()
    found = []
    for number, name in enumerate((name.strip() for name in names), 1):
        while not name or name in seen:
            name = f"{name} {number}".strip()
        seen.add(name)
        found.append(name)
    return found
