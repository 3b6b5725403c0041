"""What earlier releases have stored still opens."""

import contextlib
import sqlite3
import subprocess
import sys
from dataclasses import replace

import pytest

from support.checks import ROOT
from support.commands import run
from support.controllers import job, spec
from support.stores import T, parsed, put, restore_sample, times, whole
from turboroom.controller.store import progress, sizes
from turboroom.controller.store.database import FORMAT_VERSION, Database
from turboroom.kube.lives import PodSpec, PoolSettings, Protection, Rule, Toleration

HISTORY = ROOT / "tests/vectors/history-v2.jsonl"
SPEC = PodSpec(
    100,
    ("example.com/build:1",),
    (("team", "ci"),),
    (Toleration("ci", "Equal", "yes", "NoSchedule"),),
    (Rule.ZONE_SPREAD,),
    (Protection.DO_NOT_DISRUPT,),
)

# Opens each store in a process of its own, and kills the nth before its nth statement.
KILLER = """
import itertools, os, pathlib, sqlite3, sys
from turboroom.controller.store.database import Database

def connect(*arguments, connect=sqlite3.connect, **settings):
    db, count = connect(*arguments, **settings), itertools.count()
    db.execute("PRAGMA cache_size = 1")  # So that pages reach the file before the commit.
    is_time = lambda: db.in_transaction and next(count) == n
    db.set_trace_callback(lambda _: is_time() and os.kill(os.getpid(), 9))
    return db

sqlite3.connect = connect
for n, folder in enumerate(sys.argv[1:]):
    if not os.fork():
        Database(pathlib.Path(folder))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def dump(path):
    with contextlib.closing(sqlite3.connect(path)) as raw:
        assert raw.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return raw.execute("PRAGMA user_version").fetchone()[0], list(raw.iterdump())


def test_a_store_of_version_1_opens_whole(tmp_path):
    db = Database(restore_sample(tmp_path, 1).parent)
    found = whole(db)
    assert [(pod.name, pod.ended) for pod in found.pods] == [("seeded", T + 90), ("live", None)]
    assert ([node.name for node in found.nodes], found.gaps) == (["a"], [(T + 100, T + 200)])
    assert (times(db), len(db.rows("SELECT * FROM selections"))) == ([10, 210], 1)
    assert progress.coverage(db, spec().selection).start == T
    assert progress.cursor(db, "pods") == ("2", T + 200, T + 300)
    assert sizes.changes(db, spec().buffers_key, {"cpu": 4}) == [(T + 200, (3, 0))]
    put(db, job("live", T + 210, spec=SPEC))
    assert [pod.spec for pod in whole(db).pods] == [None, SPEC]


def test_a_migration_that_is_killed_leaves_version_1_and_is_repeated(tmp_path):
    sample = restore_sample(tmp_path, 1)
    before, content = dump(sample), sample.read_bytes()
    Database(tmp_path).close()
    after = dump(sample)
    assert (before[0], after[0]) == (1, FORMAT_VERSION)

    copies = [tmp_path / f"{n}/history.db" for n in range(20)]
    for each in copies:
        each.parent.mkdir()
        each.write_bytes(content)
    command = [sys.executable, "-c", KILLER, *(each.parent for each in copies)]
    statuses = subprocess.check_output(command, text=True).split()
    killed = copies[: statuses.count("-9")]
    assert (len(killed) > 10, statuses[-1]) == (True, "0")
    half_written = [each for each in killed if each.read_bytes() != content]
    assert len(half_written) > 1
    assert dump(half_written[0]) == before
    for each in killed:
        Database(each.parent).close()
        assert dump(each) == after


def test_a_store_of_version_2_opens_whole(tmp_path):
    db = Database(restore_sample(tmp_path, 2).parent)
    assert whole(db) == parsed(HISTORY.read_bytes())
    assert times(db) == [10, 210, 260, 270]
    assert sizes.changes(db, spec().buffers_key, {"cpu": 1}) == [(T + 200, (6, 0))]
    put(db, job("seeded", T + 10))  # Its end was a guess.
    assert whole(db).pods[0].deleted is None


@pytest.mark.parametrize("version", [1, 2])
def test_every_store_ends_up_with_the_columns_of_a_new_one(tmp_path, version):
    def columns(folder):
        query = (
            "SELECT m.name, c.* FROM sqlite_master AS m LEFT JOIN pragma_table_info(m.name) AS c"
        )
        return set(Database(folder).rows(query))

    assert columns(restore_sample(tmp_path / "old", version).parent) == columns(tmp_path / "new")


def test_a_history_file_of_version_2_opens_whole_and_survives_a_store(tmp_path):
    found = parsed(HISTORY.read_bytes())
    assert [(pod.spec, pod.evicted, pod.rejection) for pod in found.pods] == [
        (SPEC, None, ""),
        (SPEC, T + 250, ""),
        (SPEC, None, "OutOfcpu"),
        (None, None, ""),
    ]
    [node] = found.nodes
    assert (node.pool, node.instance_type, node.capacity_type) == ("ci", "c6i.2xlarge", "spot")
    assert (node.pool_label, node.ordered, node.price) == ("karpenter.sh/nodepool", T - 40, 0.17)
    assert found.pools == [PoolSettings("ci", "", None, True, {"cpu": 64}, ("c6i.2xlarge",))]
    assert run("controller", "seed", HISTORY, "--state-dir", tmp_path).status == 0
    assert replace(whole(Database(tmp_path)), caveats=found.caveats) == found
