"""Fills and reads the controller's store."""

import contextlib
import io
import json
import sqlite3

from support.checks import ROOT
from support.controllers import spec
from turboroom.controller.store import excerpts, lives, progress
from turboroom.controller.store.arrivals import Arrivals
from turboroom.kube import history_file

T = 1_790_000_000


def put(db, *seen):
    with db.transaction():
        writer = lives.Writer(db)
        for life in seen:
            writer.put(life)


def watched(db, since, until):
    progress.begin_anew(db, "pods", "1", since)
    progress.advance(db, "pods", "2", until)


def parsed(content):
    return history_file.from_lines(enumerate(map(json.loads, content.splitlines())))


def whole(db):
    excerpts.save_all(db, out := io.BytesIO(), db.path.parent)
    return parsed(out.getvalue())


def times(db, **changes):
    return [each - T for each in Arrivals(db, spec(**changes).selection).times(0)]


def restore_sample(folder, version):
    """Returns the file, which no release has opened yet."""
    folder.mkdir(exist_ok=True)
    with contextlib.closing(sqlite3.connect(folder / "history.db")) as raw:
        raw.executescript((ROOT / f"tests/vectors/store-v{version}.sql").read_text())
    return folder / "history.db"
