"""The files of a state folder, which no command may write over."""

import os
from pathlib import Path

FILE_NAME = "history.db"
LOCK_NAME = "lock"

_SQLITE_SUFFIXES = ("", "-journal", "-wal", "-shm")
_SQLITE_MARK = b"SQLite format 3\0"


def belongs_to_a_store(path: Path, folder: Path) -> bool:
    """To the one in `folder`, by any link and even if it is still to be made, or to another."""
    target = _resolved(path)
    files = _files_in(folder)
    if (target.parent / FILE_NAME).exists():
        files += _files_in(target.parent)
    return any(_is_same(path, each) for each in files) or _is_database(target)


def _files_in(folder: Path) -> list[Path]:
    # SQLite keeps its other files beside the one that a link leads to.
    database = _resolved(folder / FILE_NAME)
    return [folder / LOCK_NAME, *(Path(f"{database}{each}") for each in _SQLITE_SUFFIXES)]


def _is_same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return _resolved(one) == _resolved(other)


def _is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE_MARK)) == _SQLITE_MARK


def _resolved(path: Path) -> Path:
    """Unlike Path.resolve, this does not raise at a loop of links."""
    return Path(os.path.realpath(path))
