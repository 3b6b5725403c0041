"""Expected failures. Each has a gRPC status, a stable reason and a message for people."""

import difflib
from collections.abc import Iterable

ERROR_DOMAIN = "turboroom.dev"


class TurboroomError(Exception):
    code = "UNKNOWN"  # The name of a grpc.StatusCode: this module must not load grpc.

    def __init__(self, reason: str, message: str, **details: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.details = details


class Invalid(TurboroomError):
    code = "INVALID_ARGUMENT"


class NoRoom(TurboroomError):
    code = "RESOURCE_EXHAUSTED"


class Exists(TurboroomError):
    code = "ALREADY_EXISTS"


class Denied(TurboroomError):
    code = "PERMISSION_DENIED"


class WrongState(TurboroomError):
    code = "FAILED_PRECONDITION"


class Unavailable(TurboroomError):
    code = "UNAVAILABLE"


class Cancelled(TurboroomError):
    code = "CANCELLED"


def bad_value(path: str, value: object, accepted: str) -> Invalid:
    return Invalid("INVALID_FIELD", f"{path} is {show(value)}; it must be {accepted}", field=path)


def bad_field(path: str, problem: str) -> Invalid:
    return Invalid("INVALID_FIELD", f"{path}: {problem}", field=path)


def over_limit(path: str, problem: str) -> Invalid:
    return Invalid("LIMIT_EXCEEDED", f"{path}: {problem}", field=path)


def show(value: object) -> str:
    """A value for a message. Kept short, since a status travels in a header of limited size."""
    text = repr(value) if isinstance(value, str) else str(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def suggestion(word: str, choices: Iterable[str]) -> str:
    known = list(choices)
    folded = {choice.lower(): choice for choice in known}
    if close := difflib.get_close_matches(word.lower(), folded, n=1):
        return f"did you mean {folded[close[0]]!r}?"
    return f"choose from {', '.join(known)}"
