"""Files that a command writes whole, or not at all."""

import contextlib
import gzip
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, cast

from turboroom.runtime.errors import Invalid

_OTHER_COMPRESSIONS = (".7z", ".br", ".bz2", ".lz4", ".lzma", ".tgz", ".xz", ".zip", ".zst")


def writer_for(name: Path) -> Callable[[Path], contextlib.AbstractContextManager[IO[bytes]]]:
    """Opens a draft so that it gets the compression which its final name promises."""
    if (suffix := name.suffix.lower()) in _OTHER_COMPRESSIONS:
        message = f"cannot write {name}: the only compression is gzip, so use .gz for {suffix}"
        raise Invalid("UNWRITABLE_FILE", message)
    return _open_gzip if suffix == ".gz" else lambda draft: draft.open("wb")


@contextlib.contextmanager
def _open_gzip(draft: Path) -> Iterator[IO[bytes]]:
    # With no name, since the header would keep the draft's.
    with draft.open("wb") as file, gzip.GzipFile("", "wb", 6, file) as packed:
        yield cast("IO[bytes]", packed)


@contextlib.contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A file that takes the place of `path` if all goes well. Making it shows early that it can."""
    with naming_failures(path):
        if path.exists() and not path.is_file():
            raise Invalid("UNWRITABLE_FILE", f"cannot write {path}: it is not a regular file")
        draft = path.with_name(f".turboroom-{secrets.token_hex(4)}.new")
        draft.touch(exist_ok=False)
    try:
        yield draft
        with naming_failures(path):
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Invalid("UNWRITABLE_FILE", f"cannot write {path}: {error.strerror}") from None
