"""The table that a history of pods makes, from whichever source."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from turboroom.api.optimizer.v1.trace_pb2 import ROW_KIND_ARRIVALS, TraceOptions
from turboroom.kube.history import Caveat, History
from turboroom.kube.lives import PodLife
from turboroom.notices import Notice, catalogue
from turboroom.runtime.errors import show
from turboroom.traces.census import Census
from turboroom.traces.census.codes import Places
from turboroom.traces.formats.source import Source
from turboroom.traces.problems import bad_row, counted
from turboroom.traces.table import Layout, RowState, Table

# Their pods run until they are deleted.
NEVER_FINISH = {"ReplicaSet", "StatefulSet", "ReplicationController"}

_TIMES = "created", "ended"
_MOST_KEYS = 500  # Of labels, besides those that an option names.

Cells = NDArray[Any]


@dataclass
class ReadingNotes:
    """What a format's reader has to say besides its pods."""

    skip_bad_rows: bool
    format: str = ""
    has_ends: bool = True
    left_out: Counter[str] = field(default_factory=Counter)
    warnings: list[Notice] = field(default_factory=list)
    caveats: list[Caveat] = field(default_factory=list)

    def bad(self, line: int, problem: object) -> None:
        if not self.skip_bad_rows:
            raise bad_row(f"line {line}", str(problem))
        self.left_out["bad"] += 1


def finish_unknown(deleted: Iterable[PodLife]) -> Iterator[Caveat]:
    """For pods of which a source knows the deletion alone."""
    if count := sum(not pod.role and pod.owner_kind not in NEVER_FINISH for pod in deleted):
        yield Caveat.of(catalogue.FINISH_UNKNOWN(pods=counted(count, "pod")))


def pod_table(
    history: History,
    notes: ReadingNotes,
    source: Source,
    own_columns: Sequence[Mapping[str, str]] = (),
) -> Table:
    """`own_columns` are for a source that has more to say of each pod.

    A column is made only when a query wants it, since most are there only to choose pods by.
    """
    census, options = Census(history), source.options
    places = _listed(census, options.all_pods, notes.left_out)
    makers = _column_makers(census, places, own_columns, options)

    @functools.cache
    def view_of(wanted: tuple[str, ...]) -> str:
        source.interrupt.check()
        view = f"pods{view_of.cache_info().misses}"
        source.db.register(view, {f"c{at}": cells_of(name) for at, name in enumerate(wanted)})
        return view

    cells_of = functools.cache(lambda name: makers[name]())

    def query(wanted: Sequence[str]) -> str:
        cells = ", ".join(f"{_as_text(f'c{at}', name)} AS c{at}" for at, name in enumerate(wanted))
        return f"SELECT {RowState.WHOLE} AS state, {cells} FROM {view_of(tuple(wanted))}"

    return Table(
        history.source,
        list(makers),
        query,
        place=lambda row: f"pod {show(history.pods[places[row]].name)}",
        layout=Layout(ROW_KIND_ARRIVALS, "created", end="ended" if notes.has_ends else None),
        left_out=notes.left_out,
        warnings=notes.warnings,
        sampled=() if options.end_column or options.duration_column else _TIMES,
        census=census,
        pod_places=places,
    )


def _listed(census: Census, with_all: bool, left_out: Counter[str]) -> Places:
    pods = census.pods
    is_listed = np.full(len(pods), True) if with_all else ~pods.has_role
    for role, count in pods.roles.counts(np.flatnonzero(~is_listed)):
        assert role
        left_out[role.value] += count
    is_replacement = is_listed & census.requests.is_replacement
    left_out["replacement"] += int(is_replacement.sum())
    places = np.flatnonzero(is_listed & ~is_replacement)
    # Those that were already running come last, since the first rows show how times are written.
    return places[np.argsort(np.isnan(pods.arrival[places]), kind="stable")]


def _column_makers(
    census: Census, places: Places, own: Sequence[Mapping[str, str]], options: TraceOptions
) -> dict[str, Callable[[], Cells]]:
    pods = census.pods
    lives, own_cells = pods.at(places), [own[place] for place in places] if own else []
    labels = [pods.labels.values[code] for code in np.unique(pods.labels.codes[places]).tolist()]

    def of_field(name: str) -> Callable[[], Cells]:
        return lambda: _texts(map(attrgetter(name), lives))

    def of_key(key: str, holders: Sequence[Mapping[str, str]]) -> Callable[[], Cells]:
        return lambda: _texts(map(methodcaller("get", key, ""), holders))

    def of_label(key: str) -> Callable[[], Cells]:
        return lambda: of_key(key, pods.labels.values)()[pods.labels.codes[places]]

    def of_size(name: str) -> Callable[[], Cells]:
        return lambda: pods.sizes.each(lambda size: str(size.get(name, "")), object)[places]

    makers: dict[str, Callable[[], Cells]] = {
        "created": lambda: _microseconds(pods.arrival[places]),
        "ended": lambda: _microseconds(census.requests.ended[places]),
        "namespace": of_field("namespace"),
        "name": of_field("name"),
        "owner": of_field("owner_kind"),
        "workload": of_field("workload"),
        "node": of_field("node"),
        "pool": lambda: _texts(census.pools.labels.values)[census.pools.labels.codes[places]],
        "cpu": of_size("cpu"),
        "memory": of_size("memory"),
    }
    if any(pod.cluster for pod in pods.shapes.values):
        makers["cluster"] = of_field("cluster")
    for key in _keys(labels, options):
        makers[f"label:{_valid(key)}"] = of_label(key)
    for key in _keys(own_cells, options):
        if key not in ("created", "ended", "namespace"):
            makers[_valid(key)] = of_key(key, own_cells)
    return makers


def _keys(holders: Sequence[Mapping[str, str]], options: TraceOptions) -> list[str]:
    keys = list(dict.fromkeys(chain.from_iterable(holders)))
    named = " ".join([*options.where, options.group_by])
    return keys[:_MOST_KEYS] + [key for key in keys[_MOST_KEYS:] if key in named][:_MOST_KEYS]


def _microseconds(seconds: Cells) -> Cells:
    """0 where there is none."""
    whole = np.floor(seconds := np.nan_to_num(seconds))
    return np.asarray(1e6 * whole + np.round(1e6 * (seconds - whole)), np.int64)


def _texts(texts: Iterable[str]) -> Cells:
    return np.array([text if text.isascii() else _valid(text) for text in texts], object)


def _valid(text: str) -> str:
    """JSON can spell half a character."""
    return text.encode(errors="replace").decode()


def _as_text(cell: str, column: str) -> str:
    if column in _TIMES:
        return f"strftime(make_timestamp(nullif({cell}, 0)), '%Y-%m-%dT%H:%M:%S.%f+00:00')"
    return f"nullif({cell}::VARCHAR, '')"
