"""Points in time as people type them. A trace's cells are read by the same patterns, in SQL."""

import contextlib
import functools
import re
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo, available_timezones

from turboroom.runtime.errors import bad_value

# From 1998 to 2103, a time since the epoch has a size of its own in each unit.
EPOCH_NS = (9 * 10**17, 42 * 10**17)

# Abbreviations that mean one thing only. CST, IST and BST do not.
ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2}
ZONE_HOURS |= {"EEST": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "EST": -5, "EDT": -4}
ZONE_HOURS |= {"MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
PARTS = ("day", "hour", "minute", "second", "fraction", "half", "sign", "hours", "minutes", "zone")
SPELLED = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?([^:]*?[0-9])"
    r"(?:(?:[t_:]|,? +(?:at |@ )?)([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]+))?)?"
    "[ \u202f]?([ap]m)? ?"
    r"(?:(?:utc|gmt)?([+-])([0-9]{1,2})(?::?([0-9]{2}))?(?: [a-z]{3,4})?"
    f"|({'|'.join(ZONE_HOURS)}))?)?$"
)
# As C's ctime and `date` write it, with the year last: Mon Mar  2 09:00:00 UTC 2026.
YEAR_LAST = (
    r"(?i)^(?:[a-z]{3} )?([a-z]{3}) +([0-9]{1,2}) ([0-9:.]{5,18}(?: [^ ]+){0,2}) ([0-9]{4})$"
)
YEAR_BEFORE_TIME = r"\1 \2 \4 \3"

_NAMED_OR_YEAR_FIRST = (
    *("%d-%b-%y", "%d-%b-%Y", "%d/%b/%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
    *("%b %d %Y", "%B %d %Y", "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"),
)
_LONGEST = 80
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def day_formats(is_day_first: bool | None) -> list[str]:
    """For strptime. Where the order is not known, only dots show it."""
    if is_day_first is False:
        return ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y", "%m.%d.%y", "%m.%d.%Y", *_NAMED_OR_YEAR_FIRST]
    ordered = ["%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y"] if is_day_first else []
    return [*ordered, "%d.%m.%y", "%d.%m.%Y", *_NAMED_OR_YEAR_FIRST]


def parts_of(text: str) -> dict[str, str] | None:
    if len(text) >= _LONGEST:
        return None
    found = re.match(SPELLED, re.sub(YEAR_LAST, YEAR_BEFORE_TIME, text))
    return dict(zip(PARTS, found.groups(""), strict=True)) if found else None


def parse_time_ns(text: str, path: str, zone: str = "", is_day_first: bool | None = None) -> int:
    """Since the epoch. `zone` is for a time that states none, and is UTC if it is empty."""
    if ns := _epoch_ns(text.strip()):
        return ns
    parts = parts_of(text.strip())
    days = _days(parts["day"], is_day_first) if parts else set()
    if len(days) > 1:
        raise bad_value(path, text, "clear about its day and its month, as 2026-01-31 is")
    if not parts or not days or (ns := _spelled_ns(days.pop(), parts, zone)) is None:
        raise bad_value(path, text, "a date, or a time such as 2026-01-31T08:00:00Z")
    return ns


def _epoch_ns(text: str) -> int | None:
    if not re.fullmatch(r"[0-9]{1,19}(?:[.,][0-9]{1,18})?(?:[eE]\+?[0-9]{1,2})?", text):
        return None
    readings = (int(Decimal(text.replace(",", ".")) * 1000**power) for power in range(4))
    return next((ns for ns in readings if EPOCH_NS[0] <= ns < EPOCH_NS[1]), None)


def _days(text: str, is_day_first: bool | None) -> set[datetime]:
    """Those that it may stand for."""

    def read(order: bool | None) -> set[datetime]:
        for form in day_formats(order):
            with contextlib.suppress(ValueError):
                return {datetime.strptime(text, form)}
        return set()

    if is_day_first is None:
        return read(None) or read(True) | read(False)
    return read(is_day_first)


def _spelled_ns(day: datetime, parts: dict[str, str], zone: str) -> int | None:
    hour, minute, second, hours, minutes = (
        int(parts[name] or 0) for name in ("hour", "minute", "second", "hours", "minutes")
    )
    if hour > (12 if parts["half"] else 23) or minute > 59 or second > 60 or hours > 14:
        return None
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
    if not 1900 < day.year < 2260:  # What 64 bits of nanoseconds hold.
        return None
    local = day + timedelta(hours=hour, minutes=minute, seconds=second)
    if parts["zone"]:
        offset = timedelta(hours=ZONE_HOURS[parts["zone"].upper()])
    elif parts["sign"]:
        offset = timedelta(hours=hours, minutes=minutes) * (-1 if parts["sign"] == "-" else 1)
    else:  # Where summer time starts or ends, the later of two readings, as in a trace.
        offsets = (zone_named(zone).utcoffset(local.replace(fold=fold)) for fold in (0, 1))
        offset = min(each or timedelta() for each in offsets)
    seconds = (local.replace(tzinfo=UTC) - offset - _EPOCH) // timedelta(seconds=1)
    return seconds * 10**9 + int(parts["fraction"][:9].ljust(9, "0"))


@functools.lru_cache(maxsize=8)
def zone_named(name: str) -> tzinfo:
    if not name:
        return UTC
    for known in available_timezones():
        if known.lower() == name.lower():
            return ZoneInfo(known)
    raise bad_value("the time zone", name, "a zone such as Europe/Berlin or UTC")
