"""What a person should know about a result. `catalogue` has the words of each notice."""

import enum
import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from turboroom.runtime.durations import format_rounded


class Effect(enum.Enum):
    """The weightiest first."""

    DOUBT = "doubt"  # The plan may miss its targets.
    WARNING = "warning"  # Something else may mislead.
    NOTE = "note"
    DETAIL = "detail"  # The short report leaves it out.


@dataclass(frozen=True)
class Notice:
    reason: str  # Programs branch on it, so it never changes.
    effect: Effect
    message: str  # Without a capital or a full stop.
    figures: Mapping[str, float] = field(default_factory=dict)
    fields: tuple[str, ...] = ()  # Of the request: those that would settle it.

    @property
    def is_warning(self) -> bool:
        return self.effect in (Effect.DOUBT, Effect.WARNING)


class _Formatter(string.Formatter):
    def format_field(self, value: Any, spec: str) -> Any:
        if spec == "time":
            return format_rounded(1000 * value)
        return format_share(value) if spec == "share" else super().format_field(value, spec)


@dataclass(frozen=True)
class Phrase:
    """A format string that also knows `:time`, for seconds, and `:share`."""

    template: str

    def __call__(self, **values: object) -> str:
        return _Formatter().format(self.template, **values)


@dataclass(frozen=True)
class Entry:
    reason: str
    effect: Effect
    template: str  # As in a Phrase.
    fields: tuple[str, ...] = ()

    def __call__(self, fields: Sequence[str] = (), **values: object) -> Notice:
        """The values that are numbers become its figures."""
        figures = {name: each for name, each in values.items() if isinstance(each, int | float)}
        message = Phrase(self.template)(**values)
        return Notice(self.reason, self.effect, message, figures, (*self.fields, *fields))


def format_share(share: float) -> str:
    """One above 0 is never shown as 0, nor one below 1 as all."""
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.995 <= share < 1:
        return ">99%"
    return f"{share:.1%}".replace(".0%", "%") if share < 0.0995 else f"{share:.0%}"


def listed(parts: Sequence[str], most: int | None = None) -> str:
    """Beyond `most` they are only counted, unless that is just one."""
    if most and len(parts) > most + 1:
        parts = [*parts[:most], f"{len(parts) - most:,} more"]
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last
