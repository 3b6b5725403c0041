import gzip
import io
import json
import sqlite3
import subprocess
import sys

import pytest
from msgspec.structs import replace

from support.checks import ROOT
from support.commands import run
from support.controllers import DAY, JOB, balloon, job, spec
from support.histories import saved
from turboroom.controller.store import balloons, excerpts, lives, progress, retention, seeds, sizes
from turboroom.controller.store.arrivals import Arrivals, drop_others
from turboroom.controller.store.database import CHUNK, Database, StoreError
from turboroom.kube import history_file
from turboroom.kube.history import Caveat, Gap, History
from turboroom.kube.lives import NodeLife
from turboroom.optimizer.domain.scenario import Buffers

T = 1_790_000_000


@pytest.fixture
def db(tmp_path):
    opened = Database(tmp_path / "state")
    yield opened
    opened.close()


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


def test_sightings_of_a_pod_are_one_life(db):
    watched(db, T, T + 100)
    new = job("a", T + 1)
    later = replace(new, node="n", scheduled=T + 5.0, labels={"app": "done", "late": "x"})
    assert times(db) == []
    put(db, new, later, new, lives.gone(later, T + 9.0), later)
    assert whole(db).pods == [replace(later, deleted=T + 9.0, labels=JOB | {"late": "x"})]
    assert times(db) == times(db, selector={"matchLabels": {"late": "x"}}) == [1]
    put(db, replace(new, uid="the same name again"))
    assert times(db) == [1, 1]


def test_a_new_selector_finds_each_earlier_pod_once(db):
    count = 2 * CHUNK + 500
    put(
        db,
        *(job(f"{n}", T + n // 700, labels=JOB if n % 3 else {"x": "job"}) for n in range(count)),
    )
    arrivals = Arrivals(db, spec().selection)
    assert len(arrivals.times(T + 6)) == 200
    assert arrivals.indexed_since > T
    put(db, job("1", T, node="n"))
    assert times(db) == [n // 700 for n in range(count) if n % 3]

    drop_others(db, [])
    assert db.rows("SELECT count(*) FROM arrivals") == [(0,)]
    with pytest.raises(StoreError):  # An empty answer would read as a quiet spell.
        arrivals.times(0)


def test_pods_that_are_still_waiting_or_gave_up_are_late(db):
    put(
        db,
        job("quick", T, scheduled=T + 0.0, ready=T + 30.0),
        job("slow to start", T, scheduled=T + 0.0, ready=T + 31.0),
        job("too short to be seen ready", T, scheduled=T + 1.0, finished=T + 3.0),
        job("never ready", T, scheduled=T + 1.0, finished=T + 50.0),
        job("gave up", T, deleted=T + 60.0),
        job("withdrawn", T, deleted=T + 5.0),
        job("waiting", T),
        job("just come", T + 90),
    )
    arrivals = Arrivals(db, spec().selection)
    arrivals.index_back_to(0)
    assert arrivals.lateness(T, T + 100, [30, 70], of_waits_alone=False) == (8, [4, 1])
    assert arrivals.lateness(T, T + 100, [30], of_waits_alone=True) == (8, [2])


def test_what_ended_before_the_retention_is_forgotten(db):
    watched(db, T, T + DAY)
    watched(db, T + 2 * DAY, T + 9 * DAY)
    kept = [job("running", T), job("recent", T + 1, deleted=T + 6.0 * DAY)]
    put(db, *kept, *(job(f"{n}", T + 2, deleted=T + 9.0) for n in range(450)))
    put(db, NodeLife("old", created=T + 0.0, deleted=T + 9.0))
    for day in range(7):
        sizes.note(db, "b", Buffers(day // 2, 0), T + day * DAY)
    assert len(times(db)) == 452
    retention.forget_before(db, T + 5 * DAY)
    left = whole(db)
    assert (left.pods, left.nodes, left.start, left.gaps) == (kept, [], T + 5 * DAY, [])
    assert times(db) == [0, 1]
    assert sizes.changes(db, "b") == [(T + 4 * DAY, (2, 0)), (T + 6 * DAY, (3, 0))]


def test_a_seed_and_the_watch_do_not_count_a_pod_twice(db):
    watched(db, T + 500, T + 900)
    put(db, job("both", T + 100))
    pods = [job("both", T + 100, uid=""), job("gone since", T + 200, cluster="prod")]
    pods = [replace(each, cluster="prod") for each in pods]
    caveat = Caveat("SHORT_PODS_MISSED", "some")
    seed = History("Prometheus", pods, (), T, T + 400, [Gap(T + 10, T + 20)], [caveat], 30)
    assert [seeds.add(db, seed, lambda: T + 900) for _ in range(2)] == [1, 0]
    found = whole(db)
    assert found.pods == [job("both", T + 100), job("gone since", T + 200, deleted=T + 400)]
    assert found.gaps == [(T + 10, T + 20), (T + 400, T + 500)]
    assert (found.caveats[0], found.scrape_seconds) == (caveat, 30)
    assert [each.reason for each in found.caveats[1:]] == ["STARTS_UNKNOWN"]
    assert times(db) == [100, 200]


def test_a_seed_closes_a_gap_only_for_the_namespaces_and_labels_that_it_has(db):
    watched(db, T, T + 100)
    watched(db, T + 200, T + 300)
    pods = [job("a", T + 150, labels={"team_io_name": "x"})]
    seeds.add(db, History("Prometheus", pods, (), T, T + 300))

    def gaps(namespace, key):
        selection = spec(namespace, selector={"matchLabels": {key: "y"}}).selection
        return progress.coverage(db, selection).gaps(T, T + 300)

    assert gaps("ci", "team.io/name") == []
    assert gaps("ci", "app") == gaps("shop", "team.io/name") == [(T + 100, T + 200)]
    assert whole(db).gaps == [(T + 100, T + 200)]


def test_saving_and_seeding_keeps_what_was_not_recorded(db, tmp_path):
    seeds.add(db, History("Prometheus", [job("a", T + 1)], (), T, T + 200))
    watched(db, T + 200, T + 300)
    put(db, job("old", T + 1, namespace="shop"), job("new", T + 250, namespace="shop"))
    file = whole(db)
    assert file.caveats[-1].message.endswith("looks quiet there: shop")

    seeds.add(copy := Database(tmp_path / "copy"), file)
    selections = [spec(), spec("shop"), spec("idle"), spec(selector={"matchLabels": {"a": "b"}})]
    spans = [progress.coverage(copy, each.selection).spans for each in selections]
    assert spans == [((T, T + 300),), *3 * [((T + 200, T + 300),)]]
    assert whole(copy) == file
    assert file.caveats[-1] not in seeds.notes(copy, T).caveats


def test_a_seed_without_starts_is_not_judged(db):
    started = job("a", T + 1, scheduled=T + 1.0, ready=T + 2.0)
    seeds.add(db, History("Prometheus", [started], (), T, T + 100))
    assert seeds.starts_known_since(db) == 0
    seeds.add(db, History("Prometheus", [replace(started, ready=None)], (), T, T + 200))
    assert seeds.starts_known_since(db) == T + 200
    watched(db, T + 150, T + 300)
    assert seeds.starts_known_since(db) == T + 150


def test_the_pods_of_a_buffer(db):
    [ref] = spec().refs
    assert balloons.first_creation(db, "ci", ref) is None
    put(
        db,
        balloon("of another", T, owner_name="balloons-two-5d8f7c9b6d"),
        balloon("elsewhere", T, namespace="shop"),
        balloon("placed", T + 1, node="a", scheduled=T + 2.0),
        balloon("withdrawn", T + 2, deleted=T + 9.0),
        balloon("stuck", T + 3),
        balloon("new", T + 50),
    )
    assert balloons.first_creation(db, "ci", ref) == T + 1
    assert balloons.pending_count(db, "ci", ref, created_before=T + 10) == 1


@pytest.mark.parametrize("order", [1, -1], ids=["log first", "watch first"])
@pytest.mark.parametrize("uid", ["uid-a", ""])
def test_an_audit_log_may_date_a_creation_a_moment_earlier(db, order, uid):
    watched(db, T, T + 100)
    pod, node = job("a", T + 5), NodeLife("n", created=T + 5.0)
    logged = replace(pod, created=T + 4.98, uid=uid), replace(node, created=T + 4.98)
    put(db, *[*logged, pod, node][::order])
    assert (whole(db).pods, whole(db).nodes, times(db)) == ([pod], [node], [5])


def test_a_plan_gets_the_objects_pods_and_their_neighbours(db, monkeypatch):
    watched(db, T, T + 900)
    owned = {"owner_kind": "ReplicaSet", "owner_name": "balloons-5d8f7c9b6d"}
    put(
        db,
        *[job("own", T + 200, node="a"), job("pending", T + 200), job("running", T, node="a")],
        job("over", T, node="a", deleted=T + 50.0),
        job("neighbour", T + 200, node="a", namespace="shop", labels={"counts": "yes"}),
        job("stranger", T + 200, node="b", namespace="shop"),
        *(job(f"balloons-5d8f7c9b6d-{node}", T, node=node, **owned) for node in "ac"),
        *(NodeLife(node, created=T + 0.0) for node in "abc"),
    )
    arrivals, coverage = Arrivals(db, spec().selection), progress.coverage(db, spec().selection)
    arrivals.index_back_to(0)

    def excerpt():
        content = excerpts.for_planning(db, arrivals, coverage, T + 100, T + 900)
        return parsed(gzip.decompress(content))

    assert [pod.node for pod in excerpt().pods if pod.is_placeholder] == ["a", "c"]
    marks = {pod.name: bool(pod.labels) for pod in excerpt().pods if not pod.is_placeholder}
    assert marks == {"own": True, "pending": True, "running": True, "neighbour": False}
    assert [node.name for node in excerpt().nodes] == ["a", "c"]
    monkeypatch.setattr(excerpts, "_MOST_OTHER_PODS", 1)
    assert (len(excerpt().pods), excerpt().caveats[0].reason) == (3, "NEIGHBOURS_LEFT_OUT")


def test_a_write_that_is_killed_leaves_no_trace(db):
    put(db, job("kept", T))
    script = (
        "import os, sys, pathlib\n"
        "from turboroom.controller.store import database, lives\n"
        "db = database.Database(pathlib.Path(sys.argv[1]))\n"
        "db.rows('PRAGMA cache_size = 1')\n"  # So that pages reach the file before the commit.
        "with db.transaction():\n"
        "    writer = lives.Writer(db)\n"
        "    for n in range(3000): writer.put(lives.PodLife('ci', str(n), created=1.0))\n"
        "    os.kill(os.getpid(), 9)"
    )
    size = db.path.stat().st_size
    assert subprocess.run([sys.executable, "-c", script, db.path.parent]).returncode == -9
    assert db.path.stat().st_size > size
    assert db.rows("SELECT name FROM pods") == [("kept",)]


def test_a_store_of_version_1_opens_whole(tmp_path):
    with sqlite3.connect(tmp_path / "history.db") as raw:
        raw.executescript((ROOT / "tests/vectors/store-v1.sql").read_text())
    db = Database(tmp_path)
    found = whole(db)
    assert [(pod.name, pod.ended) for pod in found.pods] == [("seeded", T + 90), ("live", None)]
    assert ([node.name for node in found.nodes], found.gaps) == (["a"], [(T + 100, T + 200)])
    assert (times(db), len(db.rows("SELECT * FROM selections"))) == ([10, 210], 1)
    assert progress.coverage(db, spec().selection).start == T
    assert progress.cursor(db, "pods") == ("2", T + 200, T + 300)
    assert sizes.changes(db, spec().buffers_key) == [(T + 200, (3, 0))]


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("PRAGMA user_version = 2", "is of version 2"),
        ("PRAGMA application_id = 0", "of another program"),
        (None, "not a database"),
    ],
)
def test_a_file_that_cannot_be_used_is_left_alone(db, statement, named):
    if statement:
        db.rows(statement)
    else:
        db.path.write_bytes(b"something else" * 100)
    before = db.path.read_bytes()
    with pytest.raises(StoreError, match=named):
        Database(db.path.parent)
    assert db.path.read_bytes() == before


SEED = History(
    "Prometheus", [job(f"{n}", T + n, deleted=T + 99.0) for n in range(9)], (), T, T + 99
)


@pytest.mark.parametrize(
    "pack",
    [bytes, gzip.compress, lambda text: text.decode().replace("\n", "\r\n").encode("utf-16")],
    ids=["plain", "gzip", "powershell"],
)
def test_seeding_and_saving(tmp_path, pack):
    (tmp_path / "in").write_bytes(pack(saved(SEED)))
    state = ["--state-dir", tmp_path / "state"]
    assert run("controller", "seed", tmp_path / "in", *state).out.startswith("Added 9 pods")
    run("controller", "save", tmp_path / "out", *state)
    assert parsed((tmp_path / "out").read_bytes()).pods == SEED.pods
    assert (
        json.loads(run("traffic", tmp_path / "out", "--json").out)["summary"]["requestCount"] == "9"
    )


def test_a_seed_says_what_it_did_not_do(tmp_path):
    (tmp_path / "in").write_bytes(saved(SEED))
    first, second = (
        run("controller", "seed", tmp_path / "in", "--state-dir", tmp_path) for _ in "ab"
    )
    assert ["a new store" in each.err for each in (first, second)] == [True, False]
    assert second.out.startswith("Added 0 pods")
    assert "nothing is recorded from" in second.err
    assert "scheduled and ready" in second.err


@pytest.mark.slow
def test_a_real_audit_log_and_the_watch_of_the_same_hour_have_the_same_arrivals(tmp_path):
    def seeded_with(*names):
        folder = tmp_path / "+".join(names)
        for name in names:
            file = ROOT / "tests/cases/history/real-exports" / name
            assert run("controller", "seed", file, "--state-dir", folder).status == 0
        return len(Arrivals(Database(folder), spec("default", selector={}).selection).times(1))

    audit, watch = "audit.jsonl.gz", "watch.json.gz"
    assert seeded_with(audit) == seeded_with(watch) == seeded_with(audit, watch) == 688


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (saved(SEED)[:-40], "cut short"),
        (b"time\n1\n2\n", "not as a saved history"),
        (saved(History("", [job("a", T, labels={})], (), T, T + 9)), "--metric-labels-allowlist"),
        (saved(History("", [job(c, T, cluster=c) for c in "ab"], (), T, T + 9)), "2 clusters"),
    ],
    ids=["cut", "table", "no labels", "clusters"],
)
def test_a_bad_seed_changes_nothing(tmp_path, content, named):
    (tmp_path / "in").write_bytes(content)
    assert named in fails("controller", "seed", tmp_path / "in", "--state-dir", tmp_path / "state")
    assert "no history.db" in fails("controller", "save", "-", "--state-dir", tmp_path / "state")


def fails(*arguments):
    result = run(*arguments)
    assert result.status == 1
    return result.err
