"""What a person should know about a result. docs/api.md lists the reasons."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field


class Severity(enum.Enum):
    INFO = "info"
    WARNING = "warning"  # The result may mislead.


@dataclass(frozen=True)
class Notice:
    reason: str  # Programs branch on it, so it never changes.
    message: str
    figures: Mapping[str, float] = field(default_factory=dict)
    fields: tuple[str, ...] = ()  # The request's fields that the message names.
    severity: Severity = Severity.WARNING
    is_about_verdict: bool = False  # It says how far "met" can be trusted.
