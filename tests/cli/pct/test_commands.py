import json
from pathlib import Path

import pytest

from support.checks import ROOT
from support.commands import run
from support.nodes import DELIVERED, Client, WatchedMachine, case, node, served, small
from support.servers import Daemon
from turboroom.pct.config_file import load_config


def test_the_verbs_against_a_real_server():
    with Daemon("pct", "serve", "--emulate", "xeon-6776p") as daemon:

        def pct(*arguments):
            result = run("pct", *arguments, "--server", daemon.address)
            assert result.status == 0, result.err
            return result

        assert pct("active").out == "disabled\n"
        trade = pct("configure", ROOT / "examples/node.yaml", "--validate-only").out
        assert "16 gain 1000 MHz, from 3600 to 4600\n  112 lose 1300 MHz" in trade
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
        (small(), 0, "Managed mode fits, since PCT is off."),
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


def delivered(*closes):
    return DELIVERED | {"clos": list(closes)}


@pytest.mark.parametrize(
    ("description", "words", "classes"),
    [
        (small(), "Managed mode fits, since PCT is off.", {"hp": 0, "lp": 3}),
        (DELIVERED, "association-only mode fits", {"hp": 0, "lp": 3}),
        (delivered({"id": 2, "cpus": "1-3,5-7"}), "association-only", {"hp": 0, "lp": 2}),
        (
            delivered({"id": 1, "max_mhz": 4600, "cpus": "0,4"}, {"id": 2, "cpus": "1-3,5-7"}),
            "association-only",
            {"hp": 1},
        ),
        (delivered(), "punit 0 has 8 HP CPUs, too many", {"hp": 0, "lp": 3}),
        (delivered({"id": 3, "cpus": "0-7"}), "no CPU is HP", {"hp": 0, "lp": 3}),
        (DELIVERED | {"cp_enabled": False}, "CP is off on package 0 punit 0", {"hp": 0, "lp": 3}),
    ],
)
def test_the_doctor_s_node_file_gives_every_hp_core(description, words, classes, tmp_path):
    (tmp_path / "platform.json").write_text(json.dumps(description))
    said = run("pct", "doctor", "--emulate", tmp_path / "platform.json").out
    assert words in said
    (tmp_path / "node.yaml").write_text(said[said.index("version: 1") :])
    with node(description) as pct:
        pct.stub.Configure(load_config(tmp_path / "node.yaml")[0])
        assert {each.name: each.clos_id for each in pct.status().classes} == classes
        assert pct.lease("all", 4) == "0,4,8,12"
        assert pct.frequencies()["0,8"] == pct.frequencies()["4,12"] == 4600


@pytest.mark.slow
def test_the_verbs_about_gpus_and_packages():
    flags = ("--emulate", "dgx-b300", "--config", ROOT / "examples/node-association-only.yaml")
    with Daemon("pct", "serve", *flags) as daemon:

        def pct(*arguments):
            return run("pct", *arguments, "--server", daemon.address)

        assert ["7", "0000:dc:00.0", "1"] in [
            row.split()[:3] for row in pct("gpus").out.split("\n")
        ]
        hinted = pct("hints", "--class", "hp", "--count", 4, "--near-device", "7").out
        assert "64-95,192-223" in hinted
        assert "0-31,128-159" not in hinted
        acquire = ("acquire", "--class", "hp", "--id")
        assert "it fits with --span-packages" in pct(*acquire, "a", "--cpus", 32).err
        assert "--span-packages" not in pct(*acquire, "a", "--cpus", 34).err
        assert "--near-device is ''" in pct(*acquire, "a", "--cpus", 2, "--near-device", "").err
        assert pct(*acquire, "a", "--near-device", 7).out == "Leased CPUs: 64-65,192-193\n"
        assert pct(*acquire, "b", "--cpus", 28, "--span-packages").status == 0


@pytest.mark.parametrize(
    ("visible", "out", "err"),
    [(None, "0 0 1 1 2 2 3 3\n", ""), ("7,2", "3 1\n", ""), ("", "", "would see no GPU")],
)
def test_the_numa_nodes_for_vllm_and_sglang(visible, out, err, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with served(WatchedMachine(case("b300-four-numa-nodes"))) as (address, _):
        result = run("pct", "gpus", "--numa-nodes", "--server", address)
    assert (result.out, err in result.err, bool(result.status)) == (out, True, bool(err))
