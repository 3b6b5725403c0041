"""The times in Kubernetes objects."""

from datetime import UTC, datetime
from typing import Any

from turboroom.core.paths import dig
from turboroom.runtime.errors import show

LATEST_TIME = 4.2e9  # In the year 2103.


def read_time(value: object, name: str) -> float:
    """In seconds since the epoch. Raises ValueError, with a message that names the field."""
    try:
        time = datetime.fromisoformat(str(value).removesuffix(" UTC"))
        seconds = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        seconds = -1
    if not 0 < seconds < LATEST_TIME:
        shown = "missing" if value is None else f"{show(value)}, which is not a time"
        raise ValueError(f"{name} is {shown}")
    return seconds


def time_at(value: Any, *keys: str) -> float | None:
    """Containers that never ran have the epoch itself for their times, which means none."""
    found = dig(value, *keys)
    if not found or str(found).startswith(("1970-01-01T00:00:00", "0001-01-01")):
        return None
    return read_time(found, keys[-1])


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
