"""Where `controller save` writes, and where it must not."""

import gzip
import os
import subprocess

import pytest

from support.commands import run
from support.controllers import job
from support.servers import TURBOROOM
from turboroom.controller.store import seeds
from turboroom.controller.store.database import Database
from turboroom.kube.history import History

T = 1_790_000_000


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("saving")
    for name in ("state", "other"):
        seeds.add(db := Database(home / name), History("", [job("a", T + 1)], (), T, T + 9))
        db.close()
    (home / "linked-folder").symlink_to("state")
    (home / "link").symlink_to("state/history.db")
    (home / "link-to-come").symlink_to("state/history.db-wal")
    os.link(home / "state/history.db", home / "hard")
    os.link(home / "state/history.db-journal", home / "hard-journal")
    (home / "backup").write_bytes((home / "state/history.db").read_bytes())
    return home


def contents(home):
    return {each: each.read_bytes() for each in home.rglob("*") if each.is_file()}


@pytest.mark.parametrize(
    "name",
    [
        *(f"state/history.db{suffix}" for suffix in ("", "-journal", "-wal", "-shm")),
        *("state/lock", "other/../state/history.db", "linked-folder/history.db"),
        *("link", "link-to-come", "hard", "hard-journal"),
        *("other/history.db", "other/history.db-journal", "backup"),
    ],
)
def test_no_file_of_a_store_is_written_over(home, name):
    before, state = contents(home), ["--state-dir", home / "state"]
    fetching = ["seed", "--prometheus", "http://127.0.0.1:1", "--save"]
    for command in (["save"], fetching):
        result = run("controller", *command, home / name, *state)
        assert (result.status, "belongs to a store" in result.err) == (1, True)
    assert contents(home) == before


@pytest.mark.slow
def test_standard_output_may_not_be_the_store(home):
    before = contents(home)
    with (home / "state/history.db").open("ab") as out:
        command = [*TURBOROOM, "controller", "save", "-", "--state-dir", home / "state"]
        result = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True)
    assert "belongs to a store" in result.stderr
    assert contents(home) == before


def test_a_files_name_says_how_it_is_compressed(home):
    def saved_as(name):
        return run("controller", "save", home / "state" / name, "--state-dir", home / "state")

    assert [saved_as(name).status for name in ("x.jsonl", "x.jsonl.gz", "X.GZ")] == [0, 0, 0]
    plain = (home / "state/x.jsonl").read_bytes()
    assert plain.startswith(b'{"kind":"TurboroomHistory"')
    for name in ("x.jsonl.gz", "X.GZ"):
        assert gzip.decompress((home / "state" / name).read_bytes()) == plain
    for name in ("x.zst", "x.xz", "x.bz2", "x.zip"):
        assert "the only compression is gzip" in saved_as(name).err
        assert not (home / "state" / name).exists()
