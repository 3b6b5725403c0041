"""Expected failures. Each has a gRPC status, a stable reason and a message for people."""

import difflib
import heapq
import reprlib
from collections.abc import Iterable

ERROR_DOMAIN = "turboroom.dev"

_SHOWN_CHARACTERS = 80
_COMPARED_CHOICES = 30
_OUTLINE = reprlib.Repr()
_OUTLINE.maxlevel = 3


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


class DeadlinePassed(TurboroomError):
    code = "DEADLINE_EXCEEDED"


def bad_value(path: str, value: object, accepted: str) -> Invalid:
    return Invalid("INVALID_FIELD", f"{path} is {show(value)}; it must be {accepted}", field=path)


def bad_field(path: str, problem: str) -> Invalid:
    return Invalid("INVALID_FIELD", f"{path}: {problem}", field=path)


def over_limit(path: str, problem: str) -> Invalid:
    return Invalid("LIMIT_EXCEEDED", f"{path}: {problem}", field=path)


def stopping() -> Unavailable:
    return Unavailable("STOPPING", "the server is stopping")


def show(value: object) -> str:
    """A value for a message. Kept short, since a status travels in a header of limited size."""
    if isinstance(value, str):
        return shorten(repr(value[:_SHOWN_CHARACTERS]))
    # Only the start of a collection is looked at: the whole can be far larger than its file.
    return shorten(_OUTLINE.repr(value) if isinstance(value, list | dict) else str(value))


def shorten(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[: _SHOWN_CHARACTERS - 3]}..."


def suggestion(word: str, choices: Iterable[str]) -> str:
    known = list(choices)
    # An exact comparison takes cubic time, so it gets the start of the words, and only a few.
    word = shorten(word).lower()
    folded = {shorten(choice).lower(): choice for choice in known}
    likely = heapq.nlargest(
        _COMPARED_CHOICES,
        folded,
        lambda each: difflib.SequenceMatcher(None, each, word).quick_ratio(),
    )
    if close := difflib.get_close_matches(word, likely, n=1):
        return f"did you mean {show(folded[close[0]])}?"
    return f"choose from {', '.join(known)}"
