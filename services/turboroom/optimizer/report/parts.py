"""What a report is made of, and how it writes figures. Clients only lay these out."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from turboroom.kube.sizes import NO_SIZE, Size
from turboroom.notices import Notice
from turboroom.optimizer.domain.plan import Plan
from turboroom.optimizer.domain.pod_size import size_in_brief
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.runtime.durations import format_ms


class Sentence(NamedTuple):
    text: str
    fields: Sequence[str] = ()
    is_warning: bool = False


class Row(NamedTuple):
    cells: Sequence[str]
    name: str = ""
    is_warning: bool = False


class Table(NamedTuple):
    titles: Sequence[str]  # One that starts with > is of a column of figures.
    rows: Sequence[Row]


class Series(NamedTuple):
    name: str
    title: str
    x: Sequence[float]
    y: Sequence[float]
    labels: Sequence[str] = ()
    group: str = ""


class Chart(NamedTuple):
    x_title: str
    y_title: str
    series: Sequence[Series]


class Section(NamedTuple):
    name: str
    title: str
    table: Table | None = None
    sentences: Sequence[Sentence] = ()
    chart: Chart | None = None


class Report(NamedTuple):
    advice: str
    cost: str
    verdict: Sentence
    table: Table
    notes: Sequence[Sentence]
    details: Sequence[Section]
    policy: Sequence[str] = ()
    export_format: str = ""
    changes: Table | None = None


def sentence(clause: str) -> str:
    is_key = clause.partition(" ")[0][1:] != clause.partition(" ")[0][1:].lower()  # As maxRunners.
    return f"{clause if is_key else clause[:1].upper() + clause[1:]}."


def told(notice: Notice) -> Sentence:
    return Sentence(sentence(notice.message), notice.fields, notice.is_warning)


def plain(texts: Iterable[str]) -> list[Sentence]:
    return [*map(Sentence, texts)]


def without_repeats(rows: Iterable[Row]) -> list[Row]:
    """Whatever their titles. The first of each stays."""
    found: dict[tuple[str, ...], Row] = {}
    for row in rows:
        found.setdefault(tuple(row.cells[1:]), row)
    return [*found.values()]


def amount(value: float) -> str:
    """To about three digits."""
    return f"{value:z,.{0 if abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2}f}"


def buffer_title(all_buffers: Iterable[Buffers]) -> str:
    return ">Active + standby" if any(each.standby for each in all_buffers) else ">Buffer"


def buffer_cell(buffers: Buffers, changes: bool = False, pod: Size = NO_SIZE) -> str:
    standby = f" + {buffers.standby:,}" if buffers.standby else ""
    size = f" x {size_in_brief(pod)}" if pod and any(buffers) else ""
    return f"{'up to ' if changes else ''}{buffers.active:,}{standby}{size}"


def moment(ms: int, plan: Plan) -> str:
    if plan.start_time_ns is None:
        return f"{format_ms(round(ms, -3))} in"
    # In the policy's zone, so that it can be set beside the periods.
    zone = ZoneInfo((plan.policy and plan.policy.time_zone) or "UTC")
    start = datetime.fromtimestamp(plan.start_time_ns // 10**9, UTC)
    return f"{(start + timedelta(milliseconds=ms)).astimezone(zone):%a %Y-%m-%d %H:%M %Z}"
