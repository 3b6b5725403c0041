import gzip
import json
import subprocess
import sys

import pytest
from msgspec.structs import replace

from support.checks import ROOT
from support.commands import run
from support.controllers import DAY, JOB, balloon, job, spec
from support.histories import saved
from support.stores import T, parsed, put, times, watched, whole
from turboroom.controller.store import (
    balloons,
    excerpts,
    lives,
    pools,
    progress,
    retention,
    seeds,
    sizes,
)
from turboroom.controller.store.arrivals import Arrivals, drop_others
from turboroom.controller.store.database import CHUNK, Database, StoreError
from turboroom.kube.history import Caveat, Gap, History
from turboroom.kube.karpenter import Order
from turboroom.kube.lives import NodeLife, PodSpec, PoolSettings
from turboroom.optimizer.domain.scenario import Buffers


@pytest.fixture
def db(tmp_path):
    opened = Database(tmp_path / "state")
    yield opened
    opened.close()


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


def test_pods_that_are_still_waiting_or_gave_up_or_were_rejected_are_late(db):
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
        job("rejected", T, scheduled=T + 0.0, finished=T + 1.0, rejection="OutOfcpu"),
    )
    arrivals = Arrivals(db, spec().selection)
    arrivals.index_back_to(0)
    assert arrivals.lateness(T, T + 100, [30, 70], of_waits_alone=False) == (9, [5, 2])
    assert arrivals.lateness(T, T + 100, [30], of_waits_alone=True) == (9, [3])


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
        found = excerpts.for_planning(db, arrivals, coverage, T + 100, T + 900)
        history = parsed(gzip.decompress(found.content))
        assert found.has_neighbours == (not history.caveats)
        return history

    assert [pod.node for pod in excerpt().pods if pod.is_placeholder] == ["a", "c"]
    marks = {pod.name: bool(pod.labels) for pod in excerpt().pods if not pod.is_placeholder}
    assert marks == {"own": True, "pending": True, "running": True, "neighbour": False}
    assert [node.name for node in excerpt().nodes] == ["a", "c"]

    put(db, *(NodeLife(node, created=T + 0.0, pool=pool) for node, pool in ("ax", "bx", "dy")))
    put(db, job("stranger", T + 200, namespace="shop", spec=PodSpec(7)))
    pools.note_order(db, Order("", "b", T - 30.0))
    pools.note_settings(db, PoolSettings("x"), T)
    found = excerpt()
    assert [(n.name, n.ordered) for n in found.nodes] == [("a", None), ("b", T - 30), ("c", None)]
    assert [(pod.name, pod.spec) for pod in found.pods if pod.spec] == [("stranger", PodSpec(7))]
    assert found.pools == [PoolSettings("x")]

    for limit in ("MOST_PODS", "_MOST_BYTES"):
        with monkeypatch.context() as changed:
            changed.setattr(excerpts, limit, 4)
            assert (len(excerpt().pods), excerpt().caveats[0].reason) == (3, "NEIGHBOURS_LEFT_OUT")


def test_a_plan_reads_fewer_pods_if_their_records_are_long(db):
    arrivals = Arrivals(db, spec().selection)
    put(db, job("short", T))
    assert excerpts.most_own_pods(db, arrivals) == 200_000
    put(db, job("long", T, spec=PodSpec(images=("x" * 4000,))))
    assert 70_000 < excerpts.most_own_pods(db, arrivals) < 80_000


def test_a_spec_is_stored_once_and_forgotten_with_its_last_pod(db):
    watched(db, T, T + 900)
    full, partial = PodSpec(1, protections=()), PodSpec(1)
    put(db, job("a", T, spec=full, deleted=T + 9.0), job("b", T, spec=PodSpec(2), deleted=T + 9.0))
    put(db, job("c", T, spec=full), job("c", T, spec=partial))
    assert db.rows("SELECT count(*) FROM specs") == [(2,)]
    retention.forget_before(db, T + 100)
    assert db.rows("SELECT count(*) FROM specs") == [(1,)]
    assert [pod.spec for pod in whole(db).pods] == [full]


def test_a_pool_is_as_last_seen_and_an_order_lasts_as_long_as_its_node(db):
    watched(db, T, T + 9 * DAY)
    pools.note_settings(db, PoolSettings("kept", only_when_empty=True), T + 9 * DAY)
    old = [PoolSettings("gone", "prod"), PoolSettings("kept", "prod")]
    seeds.add(db, History("", [job("a", T)], (), T, T + 9, pools=old))
    assert whole(db).pools == [PoolSettings("gone"), PoolSettings("kept", only_when_empty=True)]
    put(db, NodeLife("lasting", created=T + 9.0), NodeLife("reused", created=T + 8.0 * DAY))
    for name in ("lasting", "reused", "gone"):
        pools.note_order(db, Order("", name, T))
    retention.forget_before(db, T + DAY)
    assert db.rows("SELECT node FROM orders") == [("lasting",)]
    assert [each.name for each in whole(db).pools] == ["kept"]


def test_past_sizes_count_todays_pod(db):
    for second, pod in enumerate([{}, {"cpu": 4, "memory": 8}, {}, {"cpu": 1, "memory": 4}]):
        sizes.note(db, "b", Buffers(3, 1), T + second, pod)
    found = [each for _, each in sizes.changes(db, "b", {"cpu": 1, "memory": 4})]
    assert found == [(6, 2), (6, 2), (6, 2), (3, 1)]


@pytest.mark.parametrize("order", ["12", "21", "1212"])
def test_what_a_later_seed_no_longer_has_is_ended(tmp_path, order):
    files = {n: ROOT / f"tests/cases/controller/seed-{n}.jsonl.gz" for n in "12"}
    for n in order:
        assert run("controller", "seed", files[n], "--state-dir", tmp_path).status == 0
    first, second = (parsed(gzip.decompress(each.read_bytes())) for each in files.values())
    found = whole(Database(tmp_path))

    def open_in(history):
        return sorted(each.name for each in [*history.pods, *history.nodes] if not each.deleted)

    assert len(open_in(first)) > 130
    assert open_in(found) == open_in(second)
    ends = {pod.name: pod.deleted for pod in found.pods if (pod.created or 0) < first.end}
    assert {ends[pod.name] for pod in first.pods if not pod.deleted} == {first.end}


def test_a_seed_ends_no_pod_that_it_cannot_know_of(db):
    def seed(until, *pods):
        seeds.add(db, History("", pods, (), T, T + until))
        return {pod.name: pod.deleted and pod.deleted - T for pod in whole(db).pods}

    quiet, shop = job("quiet", T + 1), job("shop", T + 1, namespace="shop")
    seed(100, quiet)
    assert seed(200, shop) == {"quiet": None, "shop": None}
    assert seed(300, job("b", T + 2)) == {"quiet": 100, "shop": None, "b": None}
    assert seed(250, quiet)["quiet"] == 250
    put(db, quiet)  # The watch finds that it is still there.
    watched(db, T + 400, T + 500)
    assert seed(600, job("b", T + 2))["quiet"] is None


def test_a_seed_knows_better_when_a_pod_ended_in_a_gap(db):
    watched(db, T, T + 100)
    put(db, job("a", T + 1))
    with db.transaction():
        lives.Writer(db).close_absent("pods", (), T + 100.0)
    watched(db, T + 200, T + 300)
    seeds.add(db, History("", [job("a", T + 1, deleted=T + 150.0)], (), T, T + 300))
    assert whole(db).pods[0].deleted == T + 150


@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("PRAGMA user_version = 3", "is of version 3"),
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
