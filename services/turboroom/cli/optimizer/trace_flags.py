"""The flags that say how to read a trace."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from turboroom.cli.common.options import flag, flag_named
from turboroom.runtime.errors import TurboroomError

if TYPE_CHECKING:
    from turboroom.api.optimizer.v1.optimizer_pb2 import Scenario

# The user's own text stands in quotes, of which the last is lost if the text is cut short.
_QUOTED = r"""(?<!\w)(['"])(?:(?:\\.|(?!\1)[^\\]){0,78}\1|.{76}\.\.\.)"""
_PATH = r"(?<![\w.])(?:options\.([a-z_]+)|traffic\.(window|scale|pod_duration))\b"

GroupBy = Annotated[
    str | None,
    flag("--group-by", "COLUMN", "Treat each value of this column as a workload of its own."),
]


@dataclass(frozen=True)
class TraceFlags:
    kind: Annotated[
        str | None,
        flag(
            "--kind",
            "KIND",
            "What each row of the table is: arrivals (one request), counts (the requests of an "
            "interval), level (the pods that run), counter (the requests so far), rate (requests a "
            "second) or increase (the requests since the row before).",
        ),
    ] = None
    time_column: Annotated[
        str | None, flag("--time-column", "NAME", "The column that says when a request came.")
    ] = None
    end_column: Annotated[
        str | None, flag("--end-column", "NAME", "The column of the pods' end times, or none.")
    ] = None
    duration_column: Annotated[
        str | None, flag("--duration-column", "NAME", "The column of the pods' durations.")
    ] = None
    value_column: Annotated[
        list[str] | None,
        flag("--value-column", "NAME", "A column of counts, levels or pods. Repeatable."),
    ] = None
    event_column: Annotated[
        str | None,
        flag("--event-column", "NAME", "The column that tells starts from stops, or none."),
    ] = None
    name_column: Annotated[
        list[str] | None,
        flag("--name-column", "NAME", "A column that pairs a start with its stop. Repeatable."),
    ] = None
    time_unit: Annotated[
        str | None,
        flag(
            "--time-unit",
            "UNIT",
            "The unit of times that are plain numbers: ns, us, ms, s, m, h or d.",
        ),
    ] = None
    duration_unit: Annotated[
        str | None, flag("--duration-unit", "UNIT", "The unit of durations that are plain numbers.")
    ] = None
    time_zone: Annotated[
        str | None,
        flag(
            "--time-zone",
            "ZONE",
            "The zone of a schedule, and of times that state none (default UTC).",
        ),
    ] = None
    date_order: Annotated[
        str | None, flag("--date-order", "ORDER", "How to read 01/02: day-first or month-first.")
    ] = None
    decimal_mark: Annotated[
        str | None, flag("--decimal-mark", "MARK", "The decimal mark of numbers: point or comma.")
    ] = None
    encoding: Annotated[
        str | None, flag("--encoding", "NAME", "The file's text encoding, such as windows-1251.")
    ] = None
    interval: Annotated[
        str | None, flag("--interval", "D", "The length of time that one count covers.")
    ] = None
    where: Annotated[
        list[str] | None,
        flag(
            "--where",
            "COLUMN=VALUE",
            "Keep only matching rows, such as namespace=shop. != and the wildcard * work too. "
            "Repeatable.",
        ),
    ] = None
    since: Annotated[
        str | None,
        flag(
            "--since",
            "TIME",
            "Leave out requests before this time, such as 2026-12-01T08:00Z. With --prometheus, a "
            "duration such as 36h works too (default 14d).",
        ),
    ] = None
    until: Annotated[
        str | None,
        flag("--until", "TIME", "Leave out requests from this time on, such as 2026-12-15T08:00Z."),
    ] = None
    all_pods: Annotated[
        bool, flag("--all-pods", None, "Keep DaemonSet, static, kube-system and balloon pods.")
    ] = False
    skip_bad_rows: Annotated[
        bool, flag("--skip-bad-rows", None, "Leave out and count rows that cannot be read.")
    ] = False
    scale: Annotated[
        float | None,
        flag("--scale", "X", "Multiply the number of requests by X, and keep their shape."),
    ] = None

    def lay_over(self, scenario: "Scenario", group_by: str | None) -> None:
        from turboroom.runtime.documents import set_field

        if self.scale is not None:
            scenario.traffic.scale = self.scale
        options = scenario.trace
        for name, value in (
            dataclasses.asdict(self) | {"scale": None, "group_by": group_by}
        ).items():
            if value:
                options.ClearField(name)  # type: ignore[arg-type]
                field = options.DESCRIPTOR.fields_by_name[name]
                set_field(options, field, value, flag_named(name))


def with_flags(text: str) -> str:
    """The reader's errors name the request's fields, which this turns into flags."""
    known = {"group_by", "window", "pod_duration", *TraceFlags.__dataclass_fields__}

    def shown(found: re.Match[str]) -> str:
        name = found[2] or found[3]
        return flag_named(name) if name in known else found[0]

    return re.sub(f"{_QUOTED}|{_PATH}", shown, text)


@contextlib.contextmanager
def errors_with_flags() -> Iterator[None]:
    try:
        yield
    except TurboroomError as error:
        error.args = (with_flags(str(error)),)
        raise
