"""How far each watch has come, and so which time is recorded."""

import json
import math
from collections.abc import Iterable
from typing import NamedTuple

from turboroom.controller.coverage import Coverage, Span
from turboroom.controller.selection import Selection
from turboroom.controller.store.database import Database, Moment
from turboroom.controller.store.lives import Kind
from turboroom.kube.history import Recorded


class Cursor(NamedTuple):
    version: str  # The API's resourceVersion.
    since: Moment  # The listing from which it has gone on without a break.
    until: Moment  # Nothing before this time is still to come.


def cursor(db: Database, kind: Kind) -> Cursor | None:
    query = "SELECT version, since, until FROM cursors WHERE kind = ?"
    return next(iter(db.read(list[Cursor], "cursors", query, kind)), None)


def advance(db: Database, kind: Kind, version: str, until: float) -> None:
    query = "UPDATE cursors SET version = ?, until = max(until, ?) WHERE kind = ?"
    db.rows(query, version, until, kind)


def begin_anew(db: Database, kind: Kind, version: str, at: float) -> None:
    """After a listing. The time since the last cursor is left as a gap."""
    if kind == "pods" and (last := cursor(db, kind)):
        add_span(db, "", last.since, last.until)
    db.rows("INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?)", kind, version, at, at)


def add_span(
    db: Database, namespace: str, since: float, until: float, label_keys: Iterable[str] = ()
) -> None:
    values = namespace, since, until, json.dumps(sorted(label_keys))
    db.rows("INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?)", *values)


def coverage(db: Database, selection: Selection, live_until: float = 0) -> Coverage:
    """`live_until` is for a watch that is up to date, whose cursor may lag by half a minute."""
    seeded = [
        (each.since, each.until)
        for each in _spans(db, "= ?", selection.namespace)
        if selection.can_tell_by(each.label_keys)
    ]
    return Coverage.of([*seeded, *_watched(db, live_until)])


def overall_coverage(db: Database) -> Coverage:
    """A seed may lack some namespaces, so here it does not close a gap of the watch."""
    watched = Coverage.of(_watched(db))
    seeded = Coverage.of((each.since, each.until) for each in _spans(db, "!= ''"))
    return Coverage.of([*seeded.between(0, watched.start or math.inf).spans, *watched.spans])


def all_recorded(db: Database) -> list[Recorded]:
    watched = (Recorded("", *span) for span in Coverage.of(_watched(db)).spans)
    return [*watched, *_spans(db, "!= ''")]


def _watched(db: Database, live_until: float = 0) -> list[Span]:
    earlier = [(each.since, each.until) for each in _spans(db, "= ''")]
    last = cursor(db, "pods")
    return [*earlier, (last.since, max(last.until, live_until))] if last else earlier


def _spans(db: Database, namespace_test: str, *values: str) -> list[Recorded]:
    query = f"SELECT * FROM spans WHERE namespace {namespace_test}"
    rows = db.read(list[tuple[str, Moment, Moment, str]], "spans", query, *values)
    return [
        Recorded(namespace, since, until, db.decoded(tuple[str, ...], keys, "spans"))
        for namespace, since, until, keys in rows
    ]
