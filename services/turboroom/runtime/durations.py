"""Durations as people type and read them."""

import re
from decimal import Decimal

from turboroom.runtime.errors import bad_value

SECOND_MS = 1000
MINUTE_MS = 60 * SECOND_MS
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
MAX_MS = 3653 * DAY_MS  # Ten years.

_UNIT_MS = {"d": DAY_MS, "h": HOUR_MS, "ms": 1, "m": MINUTE_MS, "s": SECOND_MS}
_NUMBER = r"[0-9]{1,20}(?:\.[0-9]{1,20})?|\.[0-9]{1,20}"
_PART = re.compile(rf"({_NUMBER}) ?({'|'.join(_UNIT_MS)}) ?")


def parse_ms(text: str, path: str) -> int:
    spelled = text.strip().lower()
    if re.fullmatch(_NUMBER, spelled):
        spelled += "s"
    if not spelled or _PART.sub("", spelled):
        raise bad_value(path, text, "a duration such as 500ms, 30s, 5m, 1h30m or 7d")
    total = sum(Decimal(number) * _UNIT_MS[unit] for number, unit in _PART.findall(spelled))
    if total != int(total):
        raise bad_value(path, text, "a whole number of milliseconds")
    if total > MAX_MS:
        raise bad_value(path, text, "at most 10 years")
    return int(total)


def format_ms(ms: int) -> str:
    """The exact duration, in a form that parse_ms reads."""
    if 0 < ms < SECOND_MS:
        return f"{ms}ms"
    if ms <= 2 * MINUTE_MS:
        return f"{ms / SECOND_MS:g}s"
    text = ""
    for unit in "dhm":
        count, ms = divmod(ms, _UNIT_MS[unit])
        text += f"{count}{unit}" if count else ""
    return text + (f"{ms / SECOND_MS:g}s" if ms else "")


def format_range(range_ms: tuple[int, int]) -> str:
    return " to ".join(map(format_ms, sorted(set(range_ms))))


def rounded_ms(ms: float) -> int:
    """For what was measured: tenths of a second, and from 10 s on whole ones."""
    return int(round(ms, -3 if ms >= 10 * SECOND_MS else -2))


def format_span(ms: int) -> str:
    """Of a history: to about two digits."""
    for unit, name in ((DAY_MS, "days"), (HOUR_MS, "hours"), (MINUTE_MS, "minutes")):
        if ms >= 1.95 * unit:
            return f"{ms / unit:,.{1 if ms < 10 * unit else 0}f} {name}".replace(".0 ", " ")
    return format_rounded(ms)


def format_rounded(ms: float) -> str:
    return format_ms(rounded_ms(ms))
