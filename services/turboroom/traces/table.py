"""What every format is turned into."""

import enum
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from turboroom.core.interrupt import Interrupt
from turboroom.kube.history import History
from turboroom.notices import Notice
from turboroom.traces.allowance import READ_CELLS, SAMPLED_CELLS, SAMPLED_TEXT, Allowance
from turboroom.traces.census import Census
from turboroom.traces.census.codes import Places
from turboroom.traces.database import Database

SAMPLE_ROWS = 2000
MAX_COLUMNS = 2000

Sample = Mapping[str, list[str]]  # The first rows' cells that are not empty, by column.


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
    time_is_end: bool = False  # A pod starts its duration before `time`.
    values: tuple[str, ...] = ()  # Of arrivals: how many pods a row stands for.
    labels: tuple[str, ...] = ()  # Rows that agree in these are one series.
    event: str | None = None  # Says whether a row is a start or a stop.
    names: tuple[str, ...] = ()  # A start and its stop agree in these.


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
    # Refuses columns that hold more text than the file's size allows.
    check_text: Callable[[Sequence[str]], None] = lambda _: None
    # The rest is for formats that know what they hold.
    layout: Layout | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    warnings: Sequence[Notice] = ()
    sampled: Sequence[str] = ()  # Set: no other column says anything of how to read it.
    census: Census | None = None  # With the pods that were set aside, and the nodes.
    pod_places: Places | None = None  # In the census, for each row.

    @property
    def history(self) -> History | None:
        return self.census.history if self.census else None


@dataclass(frozen=True)
class TableLimits:
    """Checks what a query would take before it is run."""

    table: Table
    allowance: Allowance
    row_count: int  # 0 if nothing needs it.

    def check_reading(self, columns: Sequence[str], cells_a_row: int) -> None:
        self.allowance.check(self.row_count * cells_a_row, READ_CELLS)
        self.table.check_text(columns)


def sample(
    db: Database, table: Table, columns: Sequence[str], allowance: Allowance, where: str = "true"
) -> Sample:
    query = f"FROM ({table.query(columns)}) WHERE state = {RowState.WHOLE} AND {where}"
    result = db.execute(f"{query} LIMIT {SAMPLE_ROWS}")
    found: dict[str, list[str]] = {name: [] for name in columns}
    cell_count = size = 0
    while row := result.fetchone():
        for name, cell in zip(columns, row[1:], strict=True):
            if cell and (text := cell.strip()):
                found[name].append(text)
                cell_count, size = cell_count + 1, size + len(cell)
        allowance.check(cell_count, SAMPLED_CELLS)
        allowance.check(size, SAMPLED_TEXT)
    return found


class StoppableSample(Sample):
    """Judging 2,000 columns takes seconds, in many loops. Each goes through here for a column."""

    def __init__(self, cells: Sample, interrupt: Interrupt) -> None:
        self._cells, self._interrupt = cells, interrupt

    def __getitem__(self, column: str) -> list[str]:
        self._interrupt.check()
        return self._cells[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)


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
