"""The index of the pods that count for each object, so that a minute's work reads only those."""

import time
from collections.abc import Collection, Sequence

import msgspec
import numpy as np

from turboroom.controller.coverage import Times
from turboroom.controller.selection import Selection
from turboroom.controller.store.database import CHUNK, Database, Moment, StoreError
from turboroom.controller.store.rows import POD, pod_in
from turboroom.kube.lives import PodLife
from turboroom.kube.times import LATEST_TIME

_PAUSE_SECONDS = 0.002  # Locks are not fair, so a loop that never pauses would keep this one.


class Indexer:
    """For one transaction, within which the selections stay the same."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._selections: dict[str, list[tuple[int, Selection]]] = {}

    def index(self, row_id: int, pod: PodLife, is_new: bool) -> None:
        if pod.namespace not in self._selections:
            query = "SELECT id, selection FROM selections WHERE namespace = ?"
            rows = self._db.rows(query, pod.namespace)
            self._selections[pod.namespace] = [
                (id, self._db.decoded(Selection, text, "selections", id)) for id, text in rows
            ]
        if not is_new:
            self._db.rows("DELETE FROM arrivals WHERE pod = ?", row_id)
        for id, selection in self._selections[pod.namespace]:
            if selection.counts(pod):
                _add(self._db, id, row_id, pod)


class Arrivals:
    """Those of one selection. A new one begins with the pods that are written from then on."""

    def __init__(self, db: Database, selection: Selection) -> None:
        self._db, self.selection = db, selection
        query, text = "SELECT id FROM selections WHERE selection = ?", _encoded(selection)
        if not db.rows(query, text):
            values = selection.namespace, text, int(LATEST_TIME)
            db.rows("INSERT OR IGNORE INTO selections VALUES (NULL, ?, ?, ?)", *values)
        if not (rows := db.rows(query, text)):
            raise StoreError("the object's selector has changed")
        self.id: int = rows[0][0]

    @property
    def indexed_since(self) -> int:
        query = "SELECT indexed_since FROM selections WHERE id = ?"
        if not (rows := self._db.read(list[tuple[Moment]], "selections", query, self.id)):
            raise StoreError("the object's selector has changed")
        return int(rows[0][0])

    def index_back_to(self, since: float) -> None:
        while self.indexed_since > max(since, 0):
            with self._db.transaction():
                self._index_a_chunk()
            time.sleep(_PAUSE_SECONDS)

    def times(self, since: float) -> Times:
        self.index_back_to(since)
        query = "SELECT created FROM arrivals WHERE selection = ? AND created >= ? ORDER BY created"
        rows = self._db.read(list[tuple[Moment]], "arrivals", query, self.id, since)
        return np.array([created for (created,) in rows], float)

    def lateness(
        self, since: float, now: float, limits_seconds: Sequence[float], of_waits_alone: bool
    ) -> tuple[int, list[int]]:
        """How many pods came, and how many passed each limit, with those that are still waiting."""
        end = "placed" if of_waits_alone else "started"
        sums = f", total(coalesce({end}, ?) - created > ?)" * len(limits_seconds)
        query = f"SELECT count(*){sums} FROM arrivals WHERE selection = ? AND created >= ?"
        values = [value for limit in limits_seconds for value in (now, limit)]
        [(count, *late)] = self._db.rows(query, *values, self.id, since)
        return count, [int(each) for each in late]

    def count(self, since: float, until: float) -> int:
        query = "SELECT count(*) FROM arrivals WHERE selection = ? AND created >= ? AND created < ?"
        return int(self._db.rows(query, self.id, since, until)[0][0])

    def first_of_the_last(self, count: int, since: float) -> float | None:
        query = "SELECT created FROM arrivals WHERE selection = ? AND created >= ?"
        query = f"SELECT min(created) FROM ({query} ORDER BY created DESC LIMIT ?)"
        rows = self._db.read(list[tuple[Moment | None]], "arrivals", query, self.id, since, count)
        return rows[0][0]

    def _index_a_chunk(self) -> None:
        db, namespace, until = self._db, self.selection.namespace, self.indexed_since
        older = "FROM pods WHERE namespace = ? AND created < ?"
        query = f"SELECT created {older} ORDER BY created DESC LIMIT 1 OFFSET {CHUNK}"
        [(since,)] = db.read(list[tuple[Moment]], "pods", query, namespace, until) or [(0,)]
        query = f"SELECT {POD} {older} AND created >= ? AND instr(life, ?)"
        for row in db.rows(query, namespace, until, since, self._telltale_text):
            if self.selection.counts(pod := pod_in(db, row)):
                _add(db, self.id, row[0], pod)
        db.rows("UPDATE selections SET indexed_since = ? WHERE id = ?", since, self.id)

    @property
    def _telltale_text(self) -> str:
        """What the JSON of each of its pods holds. It spares parsing most of the others."""
        for each in self.selection.requirements:
            if each.operator == "In" and len(each.values) == 1:
                return msgspec.json.encode(each.values[0]).decode()
        return "{"


def drop_others(db: Database, wanted: Collection[Selection]) -> None:
    """Also any that is damaged, which is then made anew."""
    texts = {_encoded(each).encode() for each in wanted}
    for id, text in db.rows("SELECT id, CAST(selection AS BLOB) FROM selections"):
        if text not in texts:
            db.rows("DELETE FROM selections WHERE id = ?", id)


def _add(db: Database, selection_id: int, row_id: int, pod: PodLife) -> None:
    # A pod that never got so far took as long as it lived.
    placed, started = pod.scheduled or pod.ended, pod.ready or pod.ended
    if pod.rejection:  # It ends at once, but it never got any room.
        placed = started = LATEST_TIME
    values = selection_id, pod.created or 0, row_id, placed, started
    db.rows("INSERT OR REPLACE INTO arrivals VALUES (?, ?, ?, ?, ?)", *values)


def _encoded(selection: Selection) -> str:
    return msgspec.json.encode(selection).decode()
