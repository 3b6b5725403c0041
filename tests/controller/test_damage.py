"""A damaged store is an error with a message, wherever it is read."""

import contextlib
import io
import random
import sqlite3

import pytest

from support.checks import ROOT
from support.commands import run
from support.controllers import job, spec
from support.stores import T, put, restore_sample
from turboroom.controller.store import balloons, excerpts, progress, retention, seeds, sizes
from turboroom.controller.store.arrivals import Arrivals, drop_others
from turboroom.controller.store.database import Database, StoreError
from turboroom.kube.history import History
from turboroom.kube.lives import NodeLife

SPEC, OTHER = spec(), spec(selector={})
SEED = History("", [job("evicted", T + 210)], [NodeLife("a", created=T + 0.0)], T, T + 400)


def read_for_a_plan(db):
    arrivals, coverage = Arrivals(db, SPEC.selection), progress.coverage(db, SPEC.selection)
    since = arrivals.first_of_the_last(excerpts.most_own_pods(db, arrivals), 0)
    excerpts.for_planning(db, arrivals, coverage, since or T, T + 300)


USES = [
    lambda db: excerpts.save_all(db, io.BytesIO(), db.path.parent),
    read_for_a_plan,
    lambda db: Arrivals(db, SPEC.selection).times(0),
    lambda db: Arrivals(db, SPEC.selection).lateness(0, T + 300, [30], False),
    lambda db: Arrivals(db, OTHER.selection).times(0),
    lambda db: (seeds.starts_known_since(db), seeds.last_added(db)),
    lambda db: sizes.changes(db, SPEC.buffers_key, {"cpu": 1}),
    lambda db: balloons.pending_count(db, "ci", SPEC.refs[0], T + 300),
    lambda db: put(db, job("live", T + 270, node="a")),
    lambda db: seeds.add(db, SEED),
    lambda db: drop_others(db, [SPEC.selection]),
    lambda db: retention.forget_before(db, T + 50),
]


def failures(folder):
    """The messages of the usual errors. Any other one is raised."""
    try:
        db = Database(folder)
    except StoreError as error:
        return [str(error)]
    found = []
    with contextlib.closing(db):
        for use in [lambda db: db.rows("PRAGMA synchronous = OFF"), *USES]:
            try:
                use(db)
            except StoreError as error:
                found.append(str(error))
    return found


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)


def test_any_cell_may_be_damaged(tmp_path):
    path = restore_sample(tmp_path, 2)
    content, named = path.read_bytes(), set()
    assert failures(tmp_path) == []
    query = "SELECT m.name, c.name FROM sqlite_master AS m, pragma_table_info(m.name) AS c"
    with contextlib.closing(sqlite3.connect(path)) as raw:
        cells = raw.execute(f"{query} WHERE c.name != 'id'").fetchall()
    for table, column in cells:
        for value in ("'{\"x'", "CAST(x'7bff7d' AS TEXT)", "1e300"):
            path.write_bytes(content)
            with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as raw:
                raw.execute("PRAGMA synchronous = OFF")
                raw.execute(f"UPDATE OR IGNORE {table} SET {column} = {value}")
            if any(f"table {table} cannot be read" in each for each in failures(tmp_path)):
                named.add(table)
    assert named == {table for table, _ in cells} - {"sqlite_sequence"}


@pytest.mark.slow
def test_any_byte_may_be_damaged(tmp_path):
    path, draw = restore_sample(tmp_path, 2), random.Random(1)
    content, noticed = path.read_bytes(), 0
    for place in draw.sample([place for place, byte in enumerate(content) if byte], 1000):
        changed = content[place] ^ 1 << draw.randrange(8)
        path.write_bytes(content[:place] + bytes([changed]) + content[place + 1 :])
        noticed += bool(failures(tmp_path))
    assert noticed > 300


@pytest.mark.parametrize("command", ["save", "seed"])
@pytest.mark.parametrize("byte", [b"!", b"\xff"])
def test_the_commands_name_the_damaged_row(tmp_path, command, byte):
    path = restore_sample(tmp_path, 2)
    path.write_bytes(path.read_bytes().replace(b':"evicted"', b":" + byte + b'evicted"'))
    file = tmp_path / "out" if command == "save" else ROOT / "tests/vectors/history-v2.jsonl"
    result = run("controller", command, file, "--state-dir", tmp_path)
    assert (result.status, (tmp_path / "out").exists()) == (1, False)
    assert "is damaged: the row with id 2 of the table pods" in " ".join(result.err.split())
