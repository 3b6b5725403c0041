"""Machines that come with PCT on."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.checks import refused
from support.nodes import ASSOC, DGX_HP, HP, LP, case, node, small, warns
from turboroom.pct.shares import divide_bucket
from turboroom.runtime.cpuset import CpuSet

THREE_DIES = case("three-dies")
# Both cores of the bucket are on the first of two punits.
LOPSIDED = small(
    tf_enabled=True,
    cp_enabled=True,
    clos=[{"id": 0, "max_mhz": 4600}, {"id": 3, "max_mhz": 2300, "cpus": "2-7"}],
)


@pytest.mark.parametrize("classes", [ASSOC, (HP, LP)])
def test_all_that_was_delivered_within_the_bucket_is_usable(classes):
    with node(THREE_DIES) as pct:
        assert not warns(pct.configure(classes), "guaranteed")
        assert pct.capacity("hp") == 16
        hints = pct.call("Hints", className="hp", freeCpus="0-143", requestedCount=16)
        assert hints.prefer[-1].name == "sst-hp-reserve"
        assert pct.lease("all", 16) == "0-1,18-19,36-37,54-55,72-73,90-91,108-109,126-127"
        status = pct.status()
        assert not status.warnings
        assert [punit.guaranteed_hp_cpus for punit in status.punits] == [8, 4, 4]
        assert {group.frequency_mhz for group in status.core_groups if not group.clos_id} == {4400}
        with refused("RESOURCE_EXHAUSTED", "NO_ROOM"):
            pct.acquire("more")


def test_a_punit_that_came_with_nothing_cannot_overfill_the_package():
    with node(LOPSIDED) as pct:
        pct.configure(ASSOC)
        with refused("RESOURCE_EXHAUSTED", "NO_ROOM"):
            pct.acquire("a", cpus="4,12")
        assert pct.lease("a", 4) == "0-1,8-9"
        assert pct.frequencies()["0-1,8-9"] == 4600


def test_cores_added_beside_an_uneven_split_get_a_warning():
    with node(LOPSIDED) as pct:
        pct.configure(ASSOC)
        assert warns(pct.use("hp", "4"), "guaranteed")
        assert warns(pct.status(), "package 0 punit 0 has 4 HP CPUs")
        assert pct.frequencies()["0-1,8-9"] < 4600


@pytest.mark.parametrize("reboots", [False, True])
def test_managed_mode_leases_the_firmware_s_hp_cores(reboots):
    with node("dgx-b300") as pct:
        pct.configure()
        if reboots:
            pct.machine.reboot()
        assert not CpuSet.parse(pct.lease("slow", 56, "lp")) & DGX_HP
        assert CpuSet.union(CpuSet.parse(pct.lease(str(n), 4)) for n in range(8)) == DGX_HP


@given(st.integers(1, 20), st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1))
def test_shares_fit_the_bucket_and_stay_put_as_they_are_leased(size, punits):
    delivered, charged = zip(*punits, strict=True)
    shares = divide_bucket(size, delivered, charged)
    assert sum(shares) <= size
    assert divide_bucket(size, delivered, list(map(max, charged, shares))) == shares
    if max(delivered) <= size // len(punits):
        assert (sum(shares), max(shares) - min(shares) <= 1) == (size, True)


def test_a_lease_in_a_clos_that_is_capped_at_base_gets_a_warning():
    with node(LOPSIDED | {"clos": [{"id": 0, "max_mhz": 2300}, LOPSIDED["clos"][1]]}) as pct:
        pct.configure(ASSOC)
        assert warns(pct.acquire("a"), "CLOS 0 is capped at base")
        assert warns(pct.status(), "CLOS 0 is capped at base")


def test_managed_mode_takes_no_punit_s_share_away():
    with node(LOPSIDED) as pct:
        pct.configure(allowed="4-7,12-15", demoteOutsideAllowed=True)
        assert (pct.capacity("hp"), pct.lease("a")) == (2, "4,12")
        assert pct.frequencies()["4,12"] == 4600


def test_an_io_die_without_cp_shows_in_the_lease_and_the_status():
    *compute, io = LOPSIDED["punits"]
    with node(LOPSIDED | {"punits": [*compute, io | {"cp_enabled": False}]}) as pct:
        assert warns(pct.configure(ASSOC), "CP is off on package 0 punit 3")
        assert warns(pct.acquire("a"), "no HP frequencies, since CP is off on package 0 punit 3")
        assert (pct.frequencies()["0-1,8-9"], str(pct.allocator.node.fast_cpus)) == (3600, "")
