"""Changes behind the service's back: an operator, CPU hotplug and reboots."""

import os

import pytest

from support.checks import refused
from support.nodes import ASSOC, DELIVERED, INTERFACES, node, two_packages, warns
from turboroom.runtime.cpuset import NO_CPUS, CpuSet

each_interface = pytest.mark.parametrize("interface", INTERFACES)


@each_interface
def test_managed_mode_repairs_and_counts(interface):
    with node(two_packages(interface)) as pct:
        pct.configure(allowed="0-6,8-14")
        pct.lease("a")
        pct.machine.move(7, 2)
        wanted = pct.machine.registers()
        pct.machine.move(0, 3)
        pct.machine.move(1, 0)
        pct.machine.switch_tf_off()
        assert not pct.status().punits[0].tf_enabled
        pct.allocator.check()
        pct.allocator.check()
        assert (pct.machine.registers(), pct.status().drift_repair_count) == (wanted, 1)


def test_a_repair_that_fails_is_reported_and_tried_again():
    with node() as pct:
        pct.configure()
        pct.machine.move(1, 0)
        pct.machine.fails = lambda _, write: write
        pct.allocator.check()
        assert warns(pct.status(), "the last check failed")
        pct.machine.fails = lambda *_: False
        pct.allocator.check()
        assert (pct.members(), pct.status().warnings) == ({3: "0-15"}, [])


@each_interface
def test_association_only_follows_the_operator(interface):
    with node(two_packages(interface, delivered=True)) as pct:
        pct.configure(ASSOC)
        pct.use("hp", "5")
        pct.lease("a")
        pct.machine.move(5, 2)
        pct.machine.move(0, 1)
        pct.machine.switch_tf_off()
        theirs = pct.machine.registers()
        pct.allocator.check()
        assert (pct.capacity("hp"), pct.classes()) == (0, {"hp": "0,8"})
        assert warns(pct.status(), "CPUs 0,8 of the lease 'a' were moved")
        with refused("RESOURCE_EXHAUSTED", "NO_ROOM", "TF is not on"):
            pct.acquire("b")
        pct.call("Release", id="a")
        pct.call("Shutdown")
        assert pct.machine.registers() == theirs


@each_interface
def test_a_core_that_comes_online_is_demoted(interface):
    with node(two_packages(interface)) as pct:
        found = pct.machine.registers()
        pct.machine.set_offline(CpuSet.parse("0,8"))
        pct.configure()
        assert pct.members() == {3: "1-7,9-15"}
        pct.machine.set_offline(NO_CPUS)
        pct.allocator.check(thorough=False)
        assert pct.members() == {3: "0-15"}
        pct.call("Shutdown")
        assert pct.machine.registers() == found


def test_a_lease_keeps_its_core_while_the_threads_come_and_go():
    with node() as pct:
        pct.machine.set_offline(CpuSet.parse("8"))
        pct.configure()
        assert pct.lease("a", 0, cpus="0") == "0"
        pct.machine.set_offline(CpuSet.parse("0"))
        with refused("FAILED_PRECONDITION", "LEASE_IN_THE_WAY"):
            pct.use("lp", "8")
        pct.machine.set_offline(CpuSet.parse("0,8"))
        assert warns(pct.status(), "CPUs 0 of the lease 'a' are offline")
        assert pct.status().punits[0].acquirable_hp_cpus == 0


def test_what_is_offline_at_shutdown_is_restored_when_it_returns():
    with node(two_packages("mailbox")) as pct:
        found = pct.machine.registers()
        pct.configure()
        pct.machine.set_offline(CpuSet.parse("1,9,4-7,12-15"))
        pct.call("Shutdown")
        assert pct.machine.registers() != found
        pct.machine.set_offline(NO_CPUS)
        pct.allocator.check(thorough=False)
        assert pct.machine.registers() == found


def test_a_reboot_starts_from_the_hardware_as_it_is_then():
    with node(DELIVERED) as pct:
        pct.configure()
        pct.lease("kept")
        pct.lease("of a process", pid=os.getpid())
        pct.machine.reboot()
        pct.machine.move(2, 2)
        found = pct.machine.registers()
        pct.allocator.check(thorough=False)
        assert (pct.leases(), pct.members()) == ({"kept": "0,8"}, {0: "0,8", 3: "1-7,9-15"})
        assert pct.status().drift_repair_count == 0
        pct.call("Shutdown", force=True)
        assert pct.machine.registers() == found
