import json
from pathlib import Path

import pytest

from support.checks import ROOT
from support.commands import run
from support.nodes import DELIVERED, Client, WatchedMachine, small
from support.servers import Daemon


def test_the_verbs_against_a_real_server():
    with Daemon("pct", "serve", "--emulate", "xeon-6776p") as daemon:

        def pct(*arguments):
            result = run("pct", *arguments, "--server", daemon.address)
            assert result.status == 0, result.err
            return result

        assert pct("active").out == "disabled\n"
        assert pct("configure", ROOT / "examples/node.yaml").out == "Mode: managed\n"
        assert pct("capacity", "--class", "hp").out == "32\n"
        assert "0-31,128-159" in pct("hints", "--class", "hp", "--count", 8).out
        used = pct("use", "--class", "hp", "--cpus", "0-4")
        assert used.out == "Associated CPUs: 0-4,128-132\n"
        assert "warning: package 0 punit 0 has 10 HP CPUs" in used.err

        text = pct("status").out
        assert "Mode: managed (emulated hardware)" in text
        assert ["0", "0", "0", "0-4,128-132", "4200"] in [line.split() for line in text.split("\n")]
        status = json.loads(pct("status", "--json").out)
        assert (status["mode"], status["punits"][0]["packageId"]) == ("MODE_MANAGED", 0)

        leased = pct("acquire", "--id", "job", "--class", "hp", "--cpus", 3, "--numa-node", 1)
        assert (leased.out, "rounded up" in leased.err) == ("Leased CPUs: 64-65,192-193\n", True)
        assert pct("acquire", "--id", "b", "--class", "lp", "--exact", "9").out.endswith(" 9,137\n")
        drawn = pct("status").out
        assert "Package 0 punit 0  hhhhh333 3L333333 33333333 33333333\n" in drawn
        assert "Package 1 punit 0  HH333333 " in drawn
        pct("release", "--id", "b")
        assert pct("leases").out.split("\n")[-2].split() == ["job", "hp", "64-65,192-193", "-"]
        pct("configure", ROOT / "examples/node.yaml", "--allowed", "64-255", "--validate-only")
        assert "Allowed CPUs: 0-255" in pct("status").out
        pct("shutdown", "--force")
        assert json.loads(pct("active", "--json").out) == {"active": False}
        assert run("health", "--server", daemon.address).out == "serving\n"
        assert (
            "lacks this call"
            in run("simulate", ROOT / "examples/launch.yaml", "--server", daemon.address).err
        )
        # The node's memory belongs to its pods.
        assert "numpy" not in Path(f"/proc/{daemon.process.pid}/maps").read_text()


@pytest.mark.skipif(Path("/dev/isst_interface").exists(), reason="this machine has SST")
def test_a_machine_without_sst_starts_disabled_and_says_why():
    with Daemon("pct", "serve", "--config", ROOT / "examples/node.yaml") as daemon:
        assert daemon.wait_for("/dev/isst_interface does not exist")["level"] == "warning"
        with daemon.channel() as channel:
            status = Client(channel).status()
    assert not status.emulated
    assert "/dev/isst_interface does not exist" in status.warnings[0]


def test_a_missing_server_is_one_line(tmp_path):
    result = run("pct", "status", "--server", f"unix:{tmp_path}/s")
    assert (result.status, result.out) == (1, "")
    assert result.err == f"error: no answer from unix:{tmp_path}/s: no server is listening there\n"


@pytest.mark.parametrize(
    ("description", "status", "words"),
    [
        (small(), 0, "classes with pctPriority switch it on"),
        (DELIVERED, 0, "on, with the HP CPUs 0,4,8,12"),
        (small(interface="none"), 1, "/dev/isst_interface does not exist"),
        (small(hwp_disabled=True), 1, "enable them in the BIOS"),
        (small(punits=[{"cpus": "0"}]), 1, "enable SST-TF in the BIOS"),
    ],
)
def test_the_doctor_explains_and_writes_nothing(description, status, words, monkeypatch):
    machine = WatchedMachine(description)
    monkeypatch.setattr("turboroom.cli.pct.doctor.open_host", lambda *_: machine)
    result = run("pct", "doctor")
    assert (result.status, machine.writes()) == (status, [])
    assert words in result.out
