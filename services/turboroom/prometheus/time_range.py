"""The time to read, from --since and --until."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from turboroom.runtime.durations import SECOND_MS, parse_ms
from turboroom.runtime.errors import Invalid, bad_field, bad_value
from turboroom.runtime.times import parse_time_ns, zone_named

DEFAULT_SINCE = "14d"  # Prometheus keeps 15 days unless it is told otherwise.
MAX_DAYS = 400
DAY = 24 * 3600


class TimeRange(NamedTuple):
    """In whole seconds since the epoch."""

    start: int
    end: int

    @property
    def seconds(self) -> int:
        return self.end - self.start

    def pieces(self, seconds: int) -> Iterator["TimeRange"]:
        for start in range(self.start, self.end, seconds):
            yield TimeRange(start, min(start + seconds, self.end))

    def __str__(self) -> str:
        return f"from {show_time(self.start)} to {show_time(self.end)}"


def show_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def read_range(since: str | None, until: str | None, zone: str | None, now: float) -> TimeRange:
    zone = zone or ""
    try:
        zone_named(zone)
    except Invalid:
        raise bad_value("--time-zone", zone, "a name such as Europe/Berlin") from None
    end = min(now, _time("--until", until, now, zone)) if until else now
    asked = TimeRange(int(_time("--since", since or DEFAULT_SINCE, end, zone)), int(end))
    if asked.seconds <= 0:
        raise bad_value("--since", since, "before --until, and in the past")
    if asked.seconds > MAX_DAYS * DAY or asked.start <= 0:
        raise bad_field(
            "--since", f"at most {MAX_DAYS} days are read at once, and none before 1970"
        )
    return asked


def _time(flag: str, text: str, back_from: float, zone: str) -> float:
    text = text.strip()
    if text == "now":
        return back_from
    if weeks := re.fullmatch(r"([0-9]{1,3})w", text):
        return back_from - int(weeks[1]) * 7 * DAY
    if re.fullmatch(r"([0-9.]+ ?[dhms] ?)+", text):
        return back_from - parse_ms(text, flag) / SECOND_MS
    try:
        return parse_time_ns(text, flag, zone) / 1e9
    except Invalid:
        accepted = "a duration such as 14d or 36h, or a time such as 2026-12-01T08:00Z"
        raise bad_value(flag, text, accepted) from None
