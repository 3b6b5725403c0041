"""Checked reads of protobuf fields."""

from typing import Any, TypeVar

from google.protobuf.duration_pb2 import Duration

from turboroom.runtime.durations import MAX_MS, format_ms
from turboroom.runtime.errors import bad_field, bad_value

Number = TypeVar("Number", int, float)


def duration_ms(
    message: Any, name: str, parent: str, default: int | None = None, *, positive: bool = False
) -> int:
    """A Duration field in milliseconds. With no default, it is required."""
    path = f"{parent}.{name}" if parent else name
    if not message.HasField(name):
        if default is None:
            raise bad_field(path, "a duration is required")
        return default
    duration = getattr(message, name)
    ms, rest = divmod(int(duration.seconds * 10**9 + duration.nanos), 10**6)
    if rest or not 0 <= ms <= MAX_MS:
        seconds = duration.seconds + duration.nanos / 10**9
        raise bad_value(path, f"{seconds:.12g}s", "whole milliseconds, from 0 to 10 years")
    if positive and ms == 0:
        raise bad_value(path, format_ms(ms), "above 0")
    return ms


def to_duration(ms: int) -> Duration:
    return Duration(seconds=ms // 1000, nanos=ms % 1000 * 10**6)


def in_range(value: Number, path: str, least: float, most: float) -> Number:
    if not least <= value <= most:  # Also true of NaN.
        raise bad_value(path, value, f"{least:,} to {most:,}")
    return value


def known_enum(message: Any, name: str, parent: str = "") -> int:
    enum = message.DESCRIPTOR.fields_by_name[name].enum_type
    value: int = getattr(message, name)
    if value not in enum.values_by_number:
        names = " or ".join(known.name for known in enum.values[1:])
        raise bad_value(f"{parent}.{name}" if parent else name, value, names)
    return value
