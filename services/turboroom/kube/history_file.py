"""The history file: JSON Lines, with a header and then a line for each node and pod."""

from collections.abc import Iterable, Iterator
from itertools import chain, starmap
from typing import Annotated, Any, TypeVar

import msgspec

from turboroom.core.paths import dig
from turboroom.core.sharing import Sharer
from turboroom.kube.history import Caveat, Gap, History, Recorded
from turboroom.kube.lives import POD_COMMONS, NodeLife, PodLife, PoolSettings, Time
from turboroom.runtime.errors import Invalid, show

FORMAT_VERSION = 2  # It only adds fields to version 1.
_KIND = "TurboroomHistory"

T = TypeVar("T")


class _Header(msgspec.Struct):
    kind: str
    version: int
    source: str
    start: Time | None
    end: Time | None
    gaps: list[Gap]
    caveats: list[Caveat]
    line_count: int  # After this one, so that a file that is cut short is noticed.
    scrape_seconds: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 0
    recorded: list[Recorded] | msgspec.UnsetType = msgspec.UNSET
    pools: list[PoolSettings] | msgspec.UnsetType = msgspec.UNSET


class _Line(msgspec.Struct, omit_defaults=True, gc=False):
    pod: PodLife | None = None
    node: NodeLife | None = None


def to_lines(history: History) -> Iterator[bytes]:
    yield header_of(history, len(history.nodes) + len(history.pods))
    yield from map(line_of, history.nodes)
    yield from map(line_of, history.pods)


def header_of(history: History, line_count: int) -> bytes:
    header = _Header(
        _KIND,
        FORMAT_VERSION,
        history.source,
        history.start,
        history.end,
        list(history.gaps),
        list(history.caveats),
        line_count,
        history.scrape_seconds,
        list(history.recorded) or msgspec.UNSET,
        list(history.pools) or msgspec.UNSET,
    )
    return msgspec.json.encode(header) + b"\n"


def line_of(life: PodLife | NodeLife) -> bytes:
    line = _Line(pod=life) if isinstance(life, PodLife) else _Line(node=life)
    return msgspec.json.encode(line) + b"\n"


def is_header(value: Any) -> bool:
    return bool(dig(value, "kind") == _KIND)


def from_text(pieces: Iterable[bytes]) -> History | None:
    """The quick way, for pieces of whole lines. None: from_lines must read it, or say why not."""
    rest = iter(pieces)
    first, _, others = next(rest).lstrip().partition(b"\n")
    try:
        header = _header(1, msgspec.json.decode(first))
        lines = map(msgspec.json.Decoder(_Line).decode_lines, chain([others], rest))
        return _history(header, chain.from_iterable(lines))
    except (msgspec.DecodeError, RecursionError, Invalid):
        return None


def from_lines(lines: Iterable[tuple[int, Any]]) -> History:
    """Takes each line's number and its parsed JSON."""

    def line(number: int, value: Any) -> _Line:
        if is_header(value):
            raise _damaged(f"line {number}: a second history begins; give one at a time")
        return _checked(number, value, _Line)

    rest = iter(lines)
    return _history(_header(*next(rest)), starmap(line, rest))


def _history(header: _Header, lines: Iterable[_Line]) -> History:
    pods: list[PodLife] = []
    nodes: list[NodeLife] = []
    sharer = Sharer(*POD_COMMONS)
    for line in lines:
        if line.pod:
            pods.append(sharer.share(line.pod))
        if line.node:
            nodes.append(line.node)
    if (count := len(pods) + len(nodes)) != header.line_count:
        raise _damaged(
            f"the history was saved with {header.line_count:,} pods and nodes, and has {count:,}; "
            "it is cut short or was edited (options.where chooses pods)"
        )
    return History(
        header.source,
        pods,
        nodes,
        header.start,
        header.end,
        header.gaps,
        header.caveats,
        header.scrape_seconds,
        header.recorded or (),
        header.pools or (),
    )


def _header(number: int, value: Any) -> _Header:
    if (version := dig(value, "version")) not in range(1, FORMAT_VERSION + 1):
        raise _damaged(
            f"the history is of version {show(version)}, and this release of Turboroom reads up "
            f"to {FORMAT_VERSION}"
        )
    return _checked(number, value, _Header)


def _checked(number: int, value: Any, shape: type[T]) -> T:
    if value is None:
        raise _damaged(f"line {number} is not JSON; the history is cut short or damaged")
    try:
        return msgspec.convert(value, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise _damaged(f"line {number}: the history is damaged: {str(error)[:200]}") from None


def _damaged(message: str) -> Invalid:
    return Invalid("INVALID_FILE", message)
