"""Writes the record, or an object's part of it, as a history file. Rows pass through in chunks."""

import gzip
import io
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import msgspec

from turboroom.controller.coverage import Coverage
from turboroom.controller.store import progress, seeds
from turboroom.controller.store.arrivals import Arrivals
from turboroom.controller.store.database import CHUNK, Database, StoreError
from turboroom.kube import history_file
from turboroom.kube.history import Caveat, History
from turboroom.kube.lives import NodeLife, PodLife
from turboroom.notices import catalogue

# These bound the memory of the controller and of the optimizer, however long the history is.
MOST_OWN_PODS = 200_000
_MOST_OTHER_PODS = 100_000

_OWN, _BALLOON = {"counts": "yes"}, {"component": "placeholder"}
OWN_PODS_FILTER = "label:counts=yes"

_WAS_THERE = "created < ? AND coalesce(deleted > ?, 1)"

_SOURCE = "the controller's record"
_NO_NEIGHBOURS = Caveat.of(catalogue.NEIGHBOURS_LEFT_OUT(pod_count=_MOST_OTHER_PODS))


def save_all(db: Database, out: IO[bytes], spare_folder: Path) -> int:
    """Returns the number of pods. The header needs it, so the lines wait in `spare_folder`."""
    coverage = progress.overall_coverage(db)
    since, until = coverage.start, coverage.end
    if not (since and until):
        raise StoreError(f"nothing is recorded in {db.path} yet")
    node_count = pod_count = 0
    recorded, namespaces = progress.all_recorded(db), set()
    with tempfile.TemporaryFile(dir=spare_folder) as body:
        for _, text in db.rows_by_id("SELECT id, life FROM nodes WHERE 1"):
            body.write(history_file.line_of(msgspec.json.decode(text, type=NodeLife)))
            node_count += 1
        for _, text in db.rows_by_id("SELECT id, life FROM pods WHERE 1"):
            body.write(history_file.line_of(pod := msgspec.json.decode(text, type=PodLife)))
            namespaces.add(pod.namespace)
            pod_count += 1
        caveats = seeds.partly_recorded(namespaces, recorded, coverage)
        header = replace(_header(db, coverage, since, until, caveats), recorded=recorded)
        out.write(history_file.header_of(header, node_count + pod_count))
        body.seek(0)
        shutil.copyfileobj(body, out)
    return pod_count


def for_planning(
    db: Database, arrivals: Arrivals, coverage: Coverage, since: float, until: float
) -> bytes:
    """The object's pods, and for measuring the cluster, their nodes with all that ran there.

    It is gzip, whose parts can simply be joined. OWN_PODS_FILTER chooses the object's pods.
    """
    own, others, node_names = _Part(), _Part(), set[str]()
    for pod in _own_pods(db, arrivals):
        if (pod.created or 0) < until and (pod.ended or until) > since:
            own.add(_marked(pod, _OWN))
            node_names.add(pod.node)
    caveats = []
    for life in _neighbours(db, arrivals, node_names - {""}, since, until):
        others.add(life)
        if others.count > _MOST_OTHER_PODS:
            others, caveats = _Part(), [_NO_NEIGHBOURS]
            break
    header = _header(db, coverage, since, until, caveats)
    first_line = history_file.header_of(header, own.count + others.count)
    return b"".join([gzip.compress(first_line), own.packed(), others.packed()])


class _Part:
    def __init__(self) -> None:
        self.count, self._packed = 0, io.BytesIO()
        self._file = gzip.GzipFile(fileobj=self._packed, mode="wb", compresslevel=1)

    def add(self, life: PodLife | NodeLife) -> None:
        self._file.write(history_file.line_of(life))
        self.count += 1

    def packed(self) -> bytes:
        self._file.close()
        return self._packed.getvalue()


def _own_pods(db: Database, arrivals: Arrivals) -> Iterator[PodLife]:
    query = (
        "SELECT arrivals.created, pod, life FROM arrivals JOIN pods ON pods.id = pod "
        "WHERE selection = ? AND (arrivals.created, pod) > (?, ?) "
        f"ORDER BY arrivals.created, pod LIMIT {CHUNK}"
    )
    last = -1, 0
    while rows := db.rows(query, arrivals.id, *last):
        last = rows[-1][:2]
        yield from (msgspec.json.decode(text, type=PodLife) for *_, text in rows)


def _neighbours(
    db: Database, arrivals: Arrivals, node_names: set[str], since: float, until: float
) -> Iterator[PodLife | NodeLife]:
    """A node that only ever held the same balloons belongs to the pool too."""
    balloons = set()
    for name in sorted(node_names):
        for life in _on_node(db, arrivals, name, since, until):
            if isinstance(life, PodLife) and life.is_placeholder:
                balloons.add(life.workload)
            yield life
    holds = (
        "SELECT 1 FROM pods WHERE node = ?1 AND namespace = ?2 AND name BETWEEN ?3 AND ?3 || '~'"
    )
    for _, name in db.rows_by_id(f"SELECT id, name FROM nodes WHERE {_WAS_THERE}", until, since):
        if name not in node_names and any(
            db.rows(f"{holds} LIMIT 1", name, *each.split("/", 1)) for each in balloons
        ):
            node_names.add(name)
            yield from _on_node(db, arrivals, name, since, until)


def _on_node(
    db: Database, arrivals: Arrivals, name: str, since: float, until: float
) -> Iterator[PodLife | NodeLife]:
    """The node itself, and the pods on it that are not the object's own."""
    query = f"SELECT life FROM nodes WHERE name = ? AND {_WAS_THERE}"
    for (text,) in db.rows(query, name, until, since):
        yield msgspec.json.decode(text, type=NodeLife)
    is_own = "EXISTS (SELECT 1 FROM arrivals WHERE pod = pods.id AND selection = ?)"
    query = f"SELECT id, life FROM pods WHERE node = ? AND {_WAS_THERE} AND NOT {is_own}"
    for _, text in db.rows_by_id(query, name, until, since, arrivals.id):
        pod = msgspec.json.decode(text, type=PodLife)
        yield _marked(pod, _BALLOON if arrivals.selection.is_balloon(pod) else {})


def _marked(pod: PodLife, labels: dict[str, str]) -> PodLife:
    """Without its own labels, each of which would be a column."""
    return msgspec.structs.replace(pod, labels=labels)


def _header(
    db: Database, coverage: Coverage, since: float, until: float, caveats: list[Caveat]
) -> History:
    notes = seeds.notes(db, since)
    return History(
        _SOURCE,
        pods=(),
        start=since,
        end=until,
        gaps=coverage.gaps(since, until),
        caveats=[*notes.caveats, *caveats],
        scrape_seconds=notes.scrape_seconds,
    )
