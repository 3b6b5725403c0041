"""Writes pods and nodes. Writing one twice changes nothing. The caller has the transaction."""

from collections.abc import Container, Iterator
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from turboroom.controller.store.arrivals import Indexer
from turboroom.controller.store.database import Database
from turboroom.controller.store.rows import NODE, POD, node_in, pod_in
from turboroom.kube.lives import NodeLife, PodLife, PodSpec, merged

Kind = Literal["pods", "nodes"]
Life = PodLife | NodeLife
T = TypeVar("T", bound=Life)

# An audit log dates a creation by its request, and the object by when that was admitted.
_LOG_SKEW_SECONDS = 3


class _Row(NamedTuple):
    id: int | None = None
    life: Any = None  # None: it is new to the store.
    end_is_guessed: bool = False


def identity_of(life: Life) -> str:
    if isinstance(life, PodLife):
        return life.uid
    return f"{life.name} {_second(life)}"


class Writer:
    """For one transaction."""

    def __init__(self, db: Database) -> None:
        self._db, self._indexer = db, Indexer(db)
        self._spec_ids: dict[PodSpec, int] = {}
        self.new_pod_count = 0

    def put(self, life: Life, last_seen: float | None = None) -> int:
        """Returns its row's id. `last_seen` is for a source that is older than the store's newest.

        If that newest one did not have it, it is taken to have ended then.
        """
        known = self._known(life)
        return self._write(known, _updated(known, life, last_seen))

    def end(self, row_id: int, life: Life, last_seen: float) -> None:
        """For one that a newer source lacks. It is a guess, which a later sighting undoes."""
        self._write(_Row(row_id, life), _Row(row_id, gone(life, last_seen), end_is_guessed=True))

    def close_absent(self, kind: Kind, present: Container[str], last_seen: float) -> None:
        """For those that a listing no longer has."""
        for row_id, life in undeleted(self._db, kind):
            if identity_of(life) not in present:
                self.end(row_id, life, last_seen)

    def _known(self, life: Life) -> _Row:
        """A seed may lack the uid, and a pod's name may be used twice in a second."""
        db, named = self._db, "name = ? AND created BETWEEN ? AND ?"
        values = life.name, *_around_creation(life)
        if isinstance(life, NodeLife):
            rows = db.rows(f"SELECT {NODE}, end_is_guessed FROM nodes WHERE {named}", *values)
            return _Row(rows[0][0], node_in(db, rows[0]), bool(rows[0][-1])) if rows else _Row()
        query = f"SELECT {POD}, end_is_guessed FROM pods WHERE namespace = ? AND {named}"
        for row in db.rows(query, life.namespace, *values):
            known = pod_in(db, row)
            if known.uid == life.uid or not (known.uid and life.uid):
                return _Row(row[0], known, bool(row[-1]))
        return _Row()

    def _write(self, known: _Row, row: _Row) -> int:
        if known.id and row == known:
            return known.id
        life = row.life
        cells = {"name": life.name, "created": _second(life), "deleted": life.deleted}
        cells["end_is_guessed"] = row.end_is_guessed
        if isinstance(life, NodeLife):
            return self._store("nodes", row.id, cells | {"life": _json(life)})
        cells |= {"namespace": life.namespace, "node": life.node}
        cells["life"] = _json(replace(life, spec=None))
        cells["spec"] = self._id_of(life.spec) if life.spec else None
        row_id = self._store("pods", row.id, cells)
        self._indexer.index(row_id, life, is_new=not row.id)
        self.new_pod_count += not row.id
        return row_id

    def _id_of(self, spec: PodSpec) -> int:
        if spec not in self._spec_ids:
            cells = {"spec": _json(spec)}
            rows = self._db.rows("SELECT id FROM specs WHERE spec = ?", cells["spec"])
            self._spec_ids[spec] = rows[0][0] if rows else self._store("specs", None, cells)
        return self._spec_ids[spec]

    def _store(self, table: str, row_id: int | None, cells: dict[str, Any]) -> int:
        db, names, marks = self._db, ", ".join(cells), ", ".join("?" * len(cells))
        if row_id:
            query = f"UPDATE {table} SET ({names}) = ({marks}) WHERE id = ?"
            db.rows(query, *cells.values(), row_id)
            return row_id
        db.rows(f"INSERT INTO {table} ({names}) VALUES ({marks})", *cells.values())
        return int(db.rows("SELECT last_insert_rowid()")[0][0])


def gone(life: T, at: float) -> T:
    """Deleted by then, but not before anything else that is known of it."""
    later = (life.scheduled, life.finished) if isinstance(life, PodLife) else (life.retired,)
    last_seen = max(filter(None, [at, life.created, life.ready, *later]))
    return replace(life, deleted=min(last_seen, life.deleted or last_seen))


def undeleted(db: Database, kind: Kind) -> Iterator[tuple[int, Life]]:
    """Each with its row's id."""
    columns, life_in = (POD, pod_in) if kind == "pods" else (NODE, node_in)
    for row in db.rows_by_id(f"SELECT {columns} FROM {kind} WHERE deleted IS NULL"):
        yield row[0], life_in(db, row)


def _updated(known: _Row, life: Life, last_seen: float | None) -> _Row:
    guess = known.life.deleted if known.end_is_guessed else None
    if known.life:
        life = _joined(replace(known.life, deleted=None) if guess else known.life, life)
    if last_seen and not life.deleted and (guess or not known.life):
        return _Row(known.id, gone(life, max(last_seen, guess or 0)), end_is_guessed=True)
    return _Row(known.id, life)


def _joined(known: Any, seen: Any) -> Life:
    """Of two seconds of creation, it keeps the object's own, which has no fraction."""
    both: Life = merged(known, seen)
    if isinstance(known, PodLife):
        # A pod counts by the labels that it came with, and by those that it got later.
        both = replace(both, labels=seen.labels | known.labels)
        if known.spec and seen.spec and seen.spec.protections is None:  # It shows only a part.
            both = replace(both, spec=known.spec)
    if _second(known) == _second(seen):
        return both
    return replace(both, created=seen.created if seen.created == _second(seen) else known.created)


def _around_creation(life: Life) -> tuple[int, int]:
    return _second(life) - _LOG_SKEW_SECONDS, _second(life) + _LOG_SKEW_SECONDS


def _second(life: Life) -> int:
    return int(life.created or 0)


def _json(value: Life | PodSpec) -> str:
    return msgspec.json.encode(value).decode()
