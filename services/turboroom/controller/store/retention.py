"""Forgets what ended before a time. The file keeps its size, and new rows reuse the room."""

import time

from turboroom.controller.store.database import Database
from turboroom.kube.karpenter import LONGEST_BOOT_SECONDS

# Few enough that the journal of a full disk has room for them.
_ROWS_AT_ONCE = 200
_PAUSE_SECONDS = 0.01


def forget_before(db: Database, cutoff: float) -> None:
    # First, so that no time ever seems recorded whose pods are gone.
    with db.transaction():
        db.rows("DELETE FROM spans WHERE until < ?", cutoff)
        db.rows("UPDATE OR REPLACE spans SET since = ?1 WHERE since < ?1", cutoff)
        db.rows("UPDATE cursors SET since = ?1 WHERE since < ?1", cutoff)
        db.rows("DELETE FROM seeds WHERE until < ?", cutoff)
        db.rows("DELETE FROM pools WHERE seen < ?", cutoff)
        db.rows(
            "DELETE FROM sizes WHERE since < (SELECT max(since) FROM sizes AS later "
            "WHERE later.buffers = sizes.buffers AND later.since <= ?)",
            cutoff,
        )
    _delete(db, "pods", "id", "deleted < ?", cutoff)
    _delete(db, "nodes", "id", "deleted < ?", cutoff)
    _delete(db, "specs", "id", "NOT EXISTS (SELECT 1 FROM pods WHERE pods.spec = specs.id)")
    has_node = "EXISTS (SELECT 1 FROM nodes WHERE name = node AND created < time + ?)"
    _delete(
        db, "orders", "node, time", f"time < ? AND NOT {has_node}", cutoff, LONGEST_BOOT_SECONDS
    )


def _delete(db: Database, table: str, key: str, condition: str, *values: object) -> None:
    old = f"SELECT {key} FROM {table} WHERE {condition} LIMIT {_ROWS_AT_ONCE}"
    while db.rows(old, *values):
        with db.transaction():
            db.rows(f"DELETE FROM {table} WHERE ({key}) IN ({old})", *values)
            if db.rows("SELECT changes()") == [(0,)]:  # A damaged index lists rows that are gone.
                return
        time.sleep(_PAUSE_SECONDS)
