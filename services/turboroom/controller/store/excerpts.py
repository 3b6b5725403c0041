"""Writes the record, or an object's part of it, as a history file. Rows pass through in chunks."""

import gzip
import io
import math
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, islice
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from turboroom.controller.coverage import Coverage
from turboroom.controller.store import pools, progress, seeds
from turboroom.controller.store.arrivals import Arrivals
from turboroom.controller.store.database import CHUNK, Database, StoreDamaged, StoreError
from turboroom.controller.store.rows import NODE, POD, node_in, pod_in
from turboroom.kube import history_file
from turboroom.kube.history import Caveat, History
from turboroom.kube.lives import NodeLife, PodLife
from turboroom.notices import catalogue

# These bound the memory of the controller and of the optimizer, however long the history is.
_MOST_OWN_PODS, MOST_PODS = 200_000, 300_000
# The optimizer reads up to 256 MiB.
_MOST_OWN_BYTES, _MOST_BYTES = 160 << 20, 250 << 20

_OWN, _BALLOON = {"counts": "yes"}, {"component": "placeholder"}
OWN_PODS_FILTER = "label:counts=yes"

_WAS_THERE = "created < ? AND coalesce(deleted > ?, 1)"

_SOURCE = "the controller's record"


class Excerpt(NamedTuple):
    content: bytes
    since: float
    has_neighbours: bool


def save_all(db: Database, out: IO[bytes], spare_folder: Path) -> int:
    """Returns the number of pods. The header needs it, so the lines wait in `spare_folder`."""
    coverage = progress.overall_coverage(db)
    since, until = coverage.start, coverage.end
    if not (since and until):
        raise StoreError(f"nothing is recorded in {db.path} yet")
    node_count = pod_count = 0
    recorded, namespaces = progress.all_recorded(db), set()
    with tempfile.TemporaryFile(dir=spare_folder) as body:
        for row in db.rows_by_id(f"SELECT {NODE} FROM nodes WHERE 1"):
            body.write(history_file.line_of(pools.with_its_order(db, node_in(db, row))))
            node_count += 1
        for row in db.rows_by_id(f"SELECT {POD} FROM pods WHERE 1"):
            body.write(history_file.line_of(pod := pod_in(db, row)))
            namespaces.add(pod.namespace)
            pod_count += 1
        caveats = seeds.partly_recorded(namespaces, recorded, coverage)
        header = replace(_header(db, coverage, since, until, caveats), recorded=recorded)
        out.write(history_file.header_of(header, node_count + pod_count))
        body.seek(0)
        shutil.copyfileobj(body, out)
    return pod_count


def most_own_pods(db: Database, arrivals: Arrivals) -> int:
    """That a plan reads. They are fewer if their records are long."""
    sample = [_marked(pod, _OWN) for pod in islice(_own_pods(db, arrivals, 0), CHUNK)]
    size = sum(len(history_file.line_of(pod)) for pod in sample)
    return min(_MOST_OWN_PODS, _MOST_OWN_BYTES * len(sample) // size) if size else _MOST_OWN_PODS


def for_planning(
    db: Database, arrivals: Arrivals, coverage: Coverage, since: float, until: float
) -> Excerpt:
    """The object's pods, and unless they are too many, their pool's nodes with all that ran there.

    It is gzip, whose parts can simply be joined. OWN_PODS_FILTER chooses the object's pods.
    """
    own, others, node_names = _Part(), _Part(), set[str]()
    for pod in _own_pods(db, arrivals, since):
        if (pod.created or 0) < until and (pod.ended or until) > since:
            own.add(_marked(pod, _OWN))
            node_names.add(pod.node)
    node_names.discard("")
    fits = not _are_too_many(db, node_names, since, until)  # Counting is far quicker than reading.
    for life in _neighbours(db, arrivals, node_names, since, until) if fits else ():
        others.add(life)
        if own.count + others.count > MOST_PODS or own.size + others.size > _MOST_BYTES:
            fits = False
            break
    caveats = []
    if not fits:
        count = others.count - 1 if others.count else MOST_PODS - own.count
        caveats, others = [Caveat.of(catalogue.NEIGHBOURS_LEFT_OUT(pod_count=count))], _Part()
    header = _header(db, coverage, since, until, caveats)
    first_line = history_file.header_of(header, own.count + others.count)
    content = b"".join([gzip.compress(first_line), own.packed(), others.packed()])
    return Excerpt(content, since, has_neighbours=not caveats)


def _are_too_many(db: Database, nodes: set[str], since: float, until: float) -> bool:
    query = f"SELECT count(*) FROM pods WHERE node = ? AND {_WAS_THERE}"
    counts = (db.rows(query, name, until, since)[0][0] for name in nodes)
    return any(total > MOST_PODS for total in accumulate(counts))


class _Part:
    def __init__(self) -> None:
        self.count, self.size, self._packed = 0, 0, io.BytesIO()
        self._file = gzip.GzipFile(fileobj=self._packed, mode="wb", compresslevel=1)

    def add(self, life: PodLife | NodeLife) -> None:
        self.size += self._file.write(history_file.line_of(life))
        self.count += 1

    def packed(self) -> bytes:
        self._file.close()
        return self._packed.getvalue()


def _own_pods(db: Database, arrivals: Arrivals, since: float) -> Iterator[PodLife]:
    """The newest first, without those that were deleted by then."""
    query = (
        f"SELECT {POD}, arrivals.created FROM arrivals JOIN pods ON pods.id = pod "
        "WHERE selection = ? AND (arrivals.created, pod) < (?, ?) AND coalesce(deleted > ?, 1) "
        f"ORDER BY arrivals.created DESC, pod DESC LIMIT {CHUNK}"
    )
    last = math.inf, 0
    while rows := db.rows(query, arrivals.id, *last, since):
        if not isinstance(rows[-1][-1], float) or (rows[-1][-1], rows[-1][0]) >= last:
            raise StoreDamaged(db.path, "its arrivals are out of order")
        last = rows[-1][-1], rows[-1][0]
        yield from (pod_in(db, row) for row in rows)


def _neighbours(
    db: Database, arrivals: Arrivals, used: set[str], since: float, until: float
) -> Iterator[PodLife | NodeLife]:
    """The used nodes' pool has those with the same label, and those with the same balloons."""
    balloons, labels = set(), set()
    for name in sorted(used):
        for life in _on_node(db, arrivals, name, since, until):
            if isinstance(life, NodeLife):
                labels.add(life.pool)
            elif life.is_placeholder:
                balloons.add(life.workload)
            yield life
    holds = (
        "SELECT 1 FROM pods WHERE node = ?1 AND namespace = ?2 AND name BETWEEN ?3 AND ?3 || '~'"
    )

    def is_of_the_pool(node: NodeLife) -> bool:
        if node.pool and node.pool in labels:
            return True
        return any(db.rows(f"{holds} LIMIT 1", node.name, *each.split("/", 1)) for each in balloons)

    for row in db.rows_by_id(f"SELECT {NODE} FROM nodes WHERE {_WAS_THERE}", until, since):
        if (node := node_in(db, row)).name not in used and is_of_the_pool(node):
            used.add(node.name)
            yield from _on_node(db, arrivals, node.name, since, until)


def _on_node(
    db: Database, arrivals: Arrivals, name: str, since: float, until: float
) -> Iterator[PodLife | NodeLife]:
    """The node itself, and the pods on it that are not the object's own."""
    query = f"SELECT {NODE} FROM nodes WHERE name = ? AND {_WAS_THERE}"
    for row in db.rows(query, name, until, since):
        yield pools.with_its_order(db, node_in(db, row))
    is_own = "EXISTS (SELECT 1 FROM arrivals WHERE pod = pods.id AND selection = ?)"
    query = f"SELECT {POD} FROM pods WHERE node = ? AND {_WAS_THERE} AND NOT {is_own}"
    for row in db.rows_by_id(query, name, until, since, arrivals.id):
        pod = pod_in(db, row)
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
        pools=pools.settings(db),
    )
