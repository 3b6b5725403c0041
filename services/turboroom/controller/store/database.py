"""The database file: its schema, its version and its transactions."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from turboroom.controller.store.files import FILE_NAME
from turboroom.runtime.errors import WrongState

FORMAT_VERSION = 1
# Long reads and writes come in parts of so many rows, so that others get their turn.
CHUNK = 2000

_APPLICATION_ID = 0x54524F4D  # "TROM"
_BUSY_SECONDS = 20

_SCHEMA = """
-- `life` is a line's value of the history file. The other columns repeat parts of it, for finding
-- it. `created` is in whole seconds, and 0 if it is not known. Nodes have no namespace or node.
CREATE TABLE pods (
    id INTEGER PRIMARY KEY, namespace TEXT NOT NULL, created INTEGER NOT NULL, name TEXT NOT NULL,
    node TEXT NOT NULL, deleted REAL, life TEXT NOT NULL);
CREATE INDEX pods_by_creation ON pods (namespace, created, name);
CREATE INDEX pods_by_node ON pods (node, namespace, name);
CREATE INDEX pods_by_deletion ON pods (deleted);
CREATE TABLE nodes (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, created INTEGER NOT NULL, deleted REAL,
    life TEXT NOT NULL, UNIQUE (name, created));
CREATE INDEX nodes_by_deletion ON nodes (deleted);

-- Where each watch goes on, and the start of the span that it extends.
CREATE TABLE cursors (
    kind TEXT PRIMARY KEY, version TEXT NOT NULL, since REAL NOT NULL, until REAL NOT NULL);
-- Earlier times in which no pod was missed. Those of the watch have an empty namespace. Those of a
-- seed hold for one namespace, and for the keys of the labels that it had there, a JSON list.
CREATE TABLE spans (
    namespace TEXT NOT NULL, since REAL NOT NULL, until REAL NOT NULL, label_keys TEXT NOT NULL,
    UNIQUE (namespace, since, until, label_keys));
CREATE TABLE seeds (
    since REAL NOT NULL, until REAL NOT NULL, added REAL NOT NULL, scrape_seconds REAL NOT NULL,
    caveats TEXT NOT NULL);
CREATE TABLE sizes (
    buffers TEXT NOT NULL, since REAL NOT NULL, active INTEGER NOT NULL, standby INTEGER NOT NULL,
    PRIMARY KEY (buffers, since)) WITHOUT ROWID;

-- An index of the pods that count for each object. It is complete from `indexed_since` on.
CREATE TABLE selections (
    id INTEGER PRIMARY KEY AUTOINCREMENT, namespace TEXT NOT NULL, selection TEXT NOT NULL UNIQUE,
    indexed_since INTEGER NOT NULL);
CREATE TABLE arrivals (
    selection INTEGER NOT NULL REFERENCES selections ON DELETE CASCADE, created REAL NOT NULL,
    pod INTEGER NOT NULL REFERENCES pods ON DELETE CASCADE, placed REAL, started REAL,
    PRIMARY KEY (selection, created, pod)) WITHOUT ROWID;
CREATE INDEX arrivals_by_pod ON arrivals (pod);
"""


class StoreError(WrongState):
    def __init__(self, message: str) -> None:
        super().__init__("BAD_STATE_FOLDER", message)


class Database:
    """One connection for all threads. Other processes may have the file open too."""

    def __init__(self, folder: Path, *, create: bool = True) -> None:
        self.path = folder / FILE_NAME
        self._lock = threading.RLock()
        if not create and not self.path.exists():
            raise StoreError(f"there is no {FILE_NAME} in {folder}")
        with self._naming_failures():
            folder.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                self.path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._check_format()
            # Unlike a write-ahead log, this journal lets a full disk be read, and it keeps the
            # room that it takes to delete old rows.
            self._db.execute("PRAGMA journal_mode = PERSIST")
            self._db.execute("PRAGMA foreign_keys = ON")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._lock, self._naming_failures():
            return self._db.execute(query, values).fetchall()

    def rows_by_id(self, query: str, *values: object) -> Iterator[Any]:
        """In chunks. The query ends in a condition, and its first column is `id`."""
        last = 0
        while rows := self.rows(f"{query} AND id > ? ORDER BY id LIMIT {CHUNK}", *values, last):
            last = rows[-1][0]
            yield from rows

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._naming_failures():
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield

    def _check_format(self) -> None:
        if not self.rows("SELECT 1 FROM sqlite_master"):
            with self.transaction():
                if not self.rows("SELECT 1 FROM sqlite_master"):  # Another process may be first.
                    self._create()
        if self.rows("PRAGMA application_id") != [(_APPLICATION_ID,)]:
            raise StoreError(f"{self.path} is a database of another program")
        [(version,)] = self.rows("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{self.path} is of version {version}, and this release of Turboroom reads up to "
                f"{FORMAT_VERSION}"
            )

    def _create(self) -> None:
        for statement in _SCHEMA.split(";"):
            self.rows(statement)
        self.rows(f"PRAGMA application_id = {_APPLICATION_ID}")
        self.rows(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextlib.contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise StoreError(f"cannot use {self.path}: {cause}") from None
