"""What the names of columns say."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from turboroom.runtime.errors import Invalid, show, suggestion

UNITS = {
    "ns": "ns nanos nanoseconds",
    "us": "us μs usec micros microseconds",
    "ms": "ms msec millis milliseconds",
    "s": "s sec secs second seconds",
    "m": "m min mins minute minutes",
    "h": "h hr hour hours",
    "d": "d day days",
}
_UNIT_OF = {word: unit for unit, words in UNITS.items() for word in words.split()}
_SUFFIX = r"(?: (?:at|on|date|time|time stamp|timestamp|ts))*"
_PREFIX = r"(?:(?:pod|job|task|event) )?"


def _names(stems: str) -> re.Pattern[str]:
    return re.compile(f"{_PREFIX}(?:{stems})(?:time|timestamp|at)?{_SUFFIX}")


# Each from the best name to the least good.
TIME = (
    _names("arrival|arrived|creation|created?|submit|submitted|submission|requested|queued"),
    _names("time|time stamp|timestamp|ts|t|datetime|date|request time"),
    _names("start|started|begin"),
)
END = (
    _names("end|ended|finish|finished|completion|completed|stop|stopped|terminated|termination"),
    _names("deletion|deleted?"),
)
DURATION = (
    _names("duration|run time|runtime|life time|lifetime|elapsed"),
    _names("(?:exec|execution|wall) ?(?:time|duration)"),
)
SCHEDULED = (_names("scheduled|bound"), _names("start|started"))
READY = (_names("ready"),)
NODE = (re.compile("node(?: name)?"),)
_OF_PODS = r"(?:(?:num|number of|n) )?(?:{})(?: count)?"
COUNT = (
    re.compile(_OF_PODS.format("counts?|requests?|arrivals?|(?:new|created) pods|pods created")),
)
LEVEL = (re.compile(_OF_PODS.format("replicas?|level|running|running pods|pods running")),)
VALUE = (re.compile(_OF_PODS.format("values?|pods?|total|n")),)
IDENTITY = (re.compile(r"(?:.* )?(?:id|uid|index|row|seq|no|number)"),)
SIZE = re.compile(r"(?:request(?:ed|s)? )?(?:cpus?|memory|mem)(?: (?:milli|mib|gib|requests?))?")


def words(name: str) -> str:
    """`metadata.creationTimestamp` becomes `creation timestamp`."""
    name = unicodedata.normalize("NFKC", name)
    if re.fullmatch(r"\w+(?:\.\w+)+", name):
        name = name.rpartition(".")[2]
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return " ".join(re.findall(r"[^\W_]+", spaced))


def split_unit(name: str) -> tuple[str, str | None]:
    """The name's words without a unit or `UTC`, and the unit."""
    parts = words(name).split()
    unit = _UNIT_OF[parts.pop()] if len(parts) > 1 and parts[-1] in _UNIT_OF else None
    while len(parts) > 1 and parts[-1] in ("in", "utc", "unix", "epoch"):
        parts.pop()
    return " ".join(parts), unit


def named_like(patterns: Iterable[re.Pattern[str]], columns: Sequence[str]) -> list[str]:
    """The columns that match the first pattern that any does."""
    stems = {name: split_unit(name)[0] for name in columns}
    for pattern in patterns:
        if found := [name for name in columns if pattern.fullmatch(stems[name])]:
            return found
    return []


def may_hold_times(columns: Sequence[str], stated: Iterable[str]) -> list[str]:
    """Those that the user names, or that are named like a time, an end or a duration."""
    wanted = {words(name) for name in stated if name}
    patterns = (*TIME, *END, *DURATION)
    return [name for name in columns if words(name) in wanted or named_like(patterns, [name])]


def find_column(wanted: str, columns: Sequence[str], option: str) -> str:
    return find_columns([wanted], columns, option)[0]


def find_columns(wanted: Sequence[str], columns: Sequence[str], option: str) -> list[str]:
    by_words: dict[str, list[str]] = {}
    for name in columns if wanted else ():
        by_words.setdefault(words(name), []).append(name)

    def find(name: str) -> str:
        if name in columns:
            return name
        alike = by_words.get(words(name), [])
        if len(alike) == 1:
            return alike[0]
        hint = suggestion(name, alike or columns)[:400]
        message = f"options.{option}: there is no column {show(name)}; {hint}"
        raise Invalid("INVALID_FIELD", message, field=f"options.{option}", option=option)

    return [find(name.strip()) for name in wanted]


def listing(names: Sequence[str]) -> str:
    return ", ".join(map(show, names[:8])) + (", ..." if len(names) > 8 else "")
