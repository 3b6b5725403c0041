"""The figures of four real Xeons. tests/cases/node/README.md has their source."""

import pytest

from support.checks import refused
from support.commands import run
from support.nodes import REAL_MACHINES, WatchedMachine, case, node, small, warns
from support.soak import run_seed
from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.emulator.platform import load_platform
from turboroom.emulator.registers import FEATURE_TF


@pytest.mark.parametrize(("name", "bucket"), [("xeon-6980p", 30), ("gnr-64c-snc2", 16)])
def test_each_package_gives_its_first_bucket_at_the_top_frequency(name, bucket):
    with node(case(name)) as pct:
        assert not pct.configure().warnings
        assert pct.capacity("hp") == 4 * bucket
        pct.lease("all", 4 * bucket, spanPackages=True)
        status = pct.status()
        assert {group.frequency_mhz for group in status.core_groups if not group.clos_id} == {3900}
        assert not status.warnings


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("xeon-6746e", "no SST core power"),
        ("xeon-6990e", "no SST core power"),
        ("cp-without-tf", "no punit has TF or BF"),
    ],
)
def test_without_hp_cores_managed_mode_writes_nothing_and_says_why(name, why):
    assert run("pct", "doctor", "--emulate", case(name)).status == 1
    with node(case(name)) as pct:
        reply = pct.configure()
        assert (reply.mode, why in reply.warnings[0]) == (pb.MODE_DISABLED, True)
        assert warns(pct.use("lp", "0-7"), why)
        with refused("FAILED_PRECONDITION", "DISABLED", why):
            pct.acquire("a", class_name="lp")
        pct.allocator.check()
        pct.call("Shutdown")
        assert pct.machine.writes() == []


@pytest.mark.parametrize("api_version", [2, 3])
def test_tf_goes_on_also_for_the_io_dies_that_have_it(api_version):
    description = small(api_version=api_version, level=1)
    description["punits"].append({"package": 0, "id": 4, "no_tf_switch": True})
    with node(description) as pct:
        found = pct.machine.registers()
        pct.configure()
        on = [id for (_, id), now in pct.machine.registers().items() if now[1] & FEATURE_TF]
        assert on == [0, 1, 3]
        pct.call("Shutdown")
        assert pct.machine.registers() == found


@pytest.mark.parametrize("name", REAL_MACHINES)
def test_a_capture_gives_the_same_machine(name, tmp_path):
    first = run("pct", "capture", "--emulate", case(name))
    assert (first.status, first.err) == (0, "")
    (tmp_path / "copy.yaml").write_text(first.out)
    assert run("pct", "capture", "--emulate", tmp_path / "copy.yaml") == first
    real, copy = load_platform(case(name)), load_platform(str(tmp_path / "copy.yaml"))
    assert (copy.cores, copy.spec.freq_mhz) == (real.cores, real.spec.freq_mhz)
    assert copy.spec.no_cp == (name in ("xeon-6746e", "xeon-6990e"))
    assert [p.tf_buckets for p in copy.spec.punits] == [p.tf_buckets for p in real.spec.punits]
    assert WatchedMachine(str(tmp_path / "copy.yaml")).registers() == (
        WatchedMachine(case(name)).registers()
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", [*REAL_MACHINES, "cp-without-tf"])
def test_the_soak_s_invariants_hold(name):
    assert all(run_seed(seed, name).total() for seed in range(3))
