"""The database file: its schema, its version and its transactions."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from turboroom.controller.problems import Problem
from turboroom.controller.store.files import FILE_NAME
from turboroom.controller.store.schema import STEPS
from turboroom.kube.times import LATEST_TIME
from turboroom.runtime.errors import WrongState

FORMAT_VERSION = len(STEPS)
# Long reads and writes come in parts of so many rows, so that others get their turn.
CHUNK = 2000

Moment = Annotated[float, msgspec.Meta(ge=0, le=LATEST_TIME)]
T = TypeVar("T")

_APPLICATION_ID = 0x54524F4D  # "TROM"
_BUSY_SECONDS = 20


class StoreError(WrongState):
    _condition_reason = "StoreUnwritable"

    def __init__(self, message: str) -> None:
        super().__init__("BAD_STATE_FOLDER", message)

    @property
    def problem(self) -> Problem:
        return Problem(self._condition_reason, str(self))


class StoreDamaged(StoreError):
    _condition_reason = "StoreDamaged"

    def __init__(self, path: Path, what: str) -> None:
        super().__init__(f"{path} is damaged: {what}")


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
            self._bring_up_to_date()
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

    def read(self, shape: type[list[T]], table: str, query: str, *values: object) -> list[T]:
        """Rows that are checked. SQLite has no checksums, and a column may hold any type."""
        try:
            return msgspec.convert(self.rows(query, *values), shape)
        except msgspec.ValidationError:
            raise self._unreadable(table) from None

    def decoded(self, shape: type[T], text: Any, table: str, row_id: int = 0) -> T:
        try:
            return msgspec.json.decode(text, type=shape)
        except (ValueError, TypeError):
            raise self._unreadable(table, row_id) from None

    def rows_by_id(self, query: str, *values: object) -> Iterator[Any]:
        """In chunks. The query ends in a condition, and its first column is `id`."""
        last = 0
        while rows := self.rows(f"{query} AND id > ? ORDER BY id LIMIT {CHUNK}", *values, last):
            if not isinstance(rows[-1][0], int) or rows[-1][0] <= last:
                raise StoreDamaged(self.path, "its rows are out of order")
            last = rows[-1][0]
            yield from rows

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._naming_failures():
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield

    def _bring_up_to_date(self) -> None:
        """In one transaction, so that a crash leaves the old version whole."""
        if self._version() == FORMAT_VERSION:
            return
        with self.transaction():
            for step in STEPS[self._version() :]:  # Another process may have been first.
                for statement in step.split(";"):
                    self.rows(statement)
            self.rows(f"PRAGMA application_id = {_APPLICATION_ID}")
            self.rows(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _version(self) -> int:
        """0 for a new file."""
        if not self.rows("SELECT 1 FROM sqlite_master"):
            return 0
        if self.rows("PRAGMA application_id") != [(_APPLICATION_ID,)]:
            raise StoreError(f"{self.path} is a database of another program")
        [(version,)] = self.rows("PRAGMA user_version")
        if not 1 <= version <= FORMAT_VERSION:
            raise StoreError(
                f"{self.path} is of version {version}, and this release of Turboroom reads up to "
                f"{FORMAT_VERSION}"
            )
        return int(version)

    def _unreadable(self, table: str, row_id: int = 0) -> StoreDamaged:
        row = f"the row with id {row_id}" if row_id else "a row"
        return StoreDamaged(self.path, f"{row} of the table {table} cannot be read")

    @contextlib.contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            if isinstance(error, UnicodeDecodeError) or "decode to UTF-8" in str(error):
                raise StoreDamaged(self.path, "some of its text cannot be read") from None
            if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT:
                raise StoreDamaged(self.path, str(error)) from None
            cause = getattr(error, "strerror", None) or error
            raise StoreError(f"cannot use {self.path}: {cause}") from None
