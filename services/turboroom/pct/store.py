"""The state folder: one daemon at a time, and books that are on disk whole or not at all."""

import fcntl
import os
from pathlib import Path
from typing import Protocol

from turboroom.pct import state_format
from turboroom.pct.books import Books
from turboroom.runtime.errors import Unavailable, WrongState
from turboroom.runtime.files import replace_file

FILE_NAME = "state.json"


class Store(Protocol):
    def load(self) -> Books: ...

    def save(self, books: Books) -> None:
        """After an error, either the old books or the new ones are there."""


class StateFolder:
    def __init__(self, folder: Path, emulated: bool) -> None:
        self._path, self._emulated = folder / FILE_NAME, emulated
        try:
            folder.mkdir(mode=0o755, parents=True, exist_ok=True)
            # Not on the folder itself, which any user could open and lock.
            self._lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT | os.O_CLOEXEC, 0o600)
        except OSError as error:
            message = f"cannot use the state folder {folder}: {error.strerror}"
            raise WrongState("BAD_STATE_FOLDER", message) from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            message = f"another PCT service is using the state folder {folder}"
            raise WrongState("BAD_STATE_FOLDER", message) from None

    def close(self) -> None:
        os.close(self._lock)

    def load(self) -> Books:
        try:
            return state_format.decode(self._path.read_bytes(), self._emulated)
        except FileNotFoundError:
            return Books()
        except OSError as error:
            problem = f"cannot be read: {error.strerror}"
        except state_format.UnusableState as error:
            problem = str(error)
        raise WrongState(
            "BAD_STATE_FILE",
            f"{self._path} {problem}. It and the hardware are left as they are; "
            "to start afresh without its leases, move the file away",
        )

    def save(self, books: Books) -> None:
        try:
            replace_file(
                self._path, state_format.encode(books, self._emulated), 0o600, durable=True
            )
        except OSError as error:
            raise Unavailable(
                "STATE_NOT_SAVED", f"cannot save {self._path}: {error.strerror}"
            ) from None
