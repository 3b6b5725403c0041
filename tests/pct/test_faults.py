"""A machine is never left slower in silence."""

import json
from unittest import mock

import pytest

from support.checks import refused
from support.commands import run
from support.nodes import (
    ASSOC,
    DELIVERED,
    HP,
    LP,
    MemoryStore,
    WatchedMachine,
    case,
    node,
    small,
    two_packages,
    warns,
)
from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.pct.metrics import held_back, leases_without_hp_frequency
from turboroom.runtime.cpuset import CpuSet

CURE = "intel-speed-select core-power config --clos {} --max 25500"


def doctor(description):
    machine = WatchedMachine(description)
    with mock.patch("turboroom.cli.pct.doctor.open_host", return_value=machine):
        result = run("pct", "doctor")
    assert machine.writes() == []
    return result


def faults(pct):
    status = pct.status()
    assert {fault.message for fault in status.faults} <= set(status.warnings)
    return [(fault.cause, fault.cpus) for fault in status.faults]


def counted(pct):
    return {cause: count for cause, count in held_back(pct.allocator.node).items() if count}


def with_limits(hp_mhz, lp_mhz):
    closes = [{"id": 0, "max_mhz": hp_mhz}, {"id": 3, "max_mhz": lp_mhz, "cpus": "1-3,5-7"}]
    return DELIVERED | {"clos": closes}


@pytest.mark.parametrize(
    ("description", "clos", "count"),
    [
        (case("lp-limit-zero"), 3, 112),
        (case("limits-zero-cp-off"), 0, 128),
        (with_limits(4600, 700), 3, 12),
        (with_limits(3600, 2300), 0, 4),
        (two_packages("mailbox", clos=[{"id": 0, "max_mhz": 0}]), 0, 16),
    ],
)
def test_a_clos_that_holds_its_cpus_back_is_a_fault_in_every_mode(description, clos, count):
    result = doctor(description)
    assert (result.status, "cannot use PCT" in result.out) == (1, True)
    assert CURE.format(clos) in result.out
    with node(description) as pct:
        for classes in ([], ASSOC):
            assert warns(pct.configure(classes), f"CLOS {clos}", f"{count} CPUs", CURE.format(clos))
            assert faults(pct) == [("clos_max", pct.members()[clos])]
            assert counted(pct) == {"clos_max": count}


def test_a_limit_at_the_lowest_frequency_or_on_an_empty_clos_is_no_fault():
    description = with_limits(4600, 800)
    description["clos"].append({"id": 2, "max_mhz": 0})
    assert doctor(description).status == 0
    with node(description) as pct:
        reply = pct.configure([*ASSOC, {"name": "dead", "sstClosID": 2}])
        assert (faults(pct), warns(reply, "CLOS 3", "cannot reach the base frequency")) == (
            [],
            True,
        )
        assert warns(pct.use("dead", "1"), CURE.format(2))
        assert warns(pct.acquire("a", 0, "dead", cpus="2"), CURE.format(2))
        assert not pct.acquire("b").warnings


def test_a_limit_on_one_punit_names_its_cpus_alone():
    first, *others = DELIVERED["punits"]
    with node(
        DELIVERED | {"punits": [first | {"clos": [{"id": 3, "max_mhz": 0}]}, *others]}
    ) as pct:
        assert faults(pct) == [("clos_max", "1-3,9-11")]


def test_a_mild_limit_on_hp_cores_is_named_but_may_be_meant():
    result = doctor(with_limits(4000, 2300))
    assert (result.status, "cannot reach the 4600 MHz" in result.out) == (0, True)
    with node(with_limits(4000, 2300)) as pct:
        assert warns(pct.configure(ASSOC), "4000 MHz", "cannot reach the 4600")
        assert not warns(pct.configure([HP | {"pctMaxFreq": "3GHz"}, LP]), "MHz")
        assert not pct.acquire("a").warnings


def test_a_node_file_s_own_clamp_is_cured_there():
    with node() as pct:
        classes = [HP, {"name": "lp", "pctPriority": "low", "pctMaxFreq": "500MHz"}]
        assert warns(pct.configure(classes, validateOnly=True), "500 MHz", "in the node file")


@pytest.mark.parametrize("name", ["all-limits-zero", "limits-zero-cp-off"])
def test_managed_mode_lifts_a_clamp_and_its_end_says_that_it_is_back(name):
    with node(case(name)) as pct:
        pct.configure()
        assert faults(pct) == []
        assert warns(pct.configure([]), CURE.format(0))
        pct.configure()
        assert warns(pct.call("Shutdown"), "back as it was found, with a fault", CURE.format(0))
        assert set(pct.frequencies().values()) == {800}


CPUFREQ_LIMITS = [
    ({"scaling_max": [{"cpus": "0,8", "mhz": 3900}]}, "scaling_max_freq", "--cpu 0,8 "),
    ({"no_turbo": True}, "no_turbo", "write 0 to"),
    ({"max_perf_pct": 80}, "max_perf_pct", "write 100 to"),
]


@pytest.mark.parametrize(("cpufreq", "cause", "cure"), CPUFREQ_LIMITS)
@pytest.mark.parametrize(("machine", "classes"), [(small(), [HP, LP]), (DELIVERED, ASSOC)])
def test_linux_s_limits_on_an_hp_core_are_faults(cpufreq, cause, cure, machine, classes):
    result = doctor(machine | {"cpufreq": cpufreq})
    assert (result.status, cure in result.out) == (1, True)
    with node(machine | {"cpufreq": cpufreq}) as pct:
        assert warns(pct.configure(classes, validateOnly=True), cure)
        pct.configure(classes)
        assert warns(pct.acquire("a", 0, cpus="0"), cure)
        assert pct.frequencies()["0,8"] < 4600
        assert [found for found, _ in faults(pct)] == [*counted(pct)] == [cause]
        assert leases_without_hp_frequency(pct.allocator.node) == ["a"]

        pct.machine.platform.spec.ClearField("cpufreq")
        pct.allocator.check()
        assert (counted(pct), leases_without_hp_frequency(pct.allocator.node)) == ({}, [])


def test_linux_s_limit_on_an_ordinary_core_is_no_fault():
    description = DELIVERED | {"cpufreq": {"scaling_max": [{"cpus": "1-3", "mhz": 2300}]}}
    assert doctor(description).status == 0
    with node(description) as pct:
        assert not pct.configure(ASSOC).warnings


def test_a_maximum_that_linux_will_raise_counts_only_once_the_core_is_hp():
    machine = WatchedMachine(small())
    read = machine.read_text
    machine.read_text = lambda path: "3900000" if path.endswith("_max_freq") else read(path)
    with node(machine=machine) as pct:
        assert not pct.configure().warnings
        assert warns(pct.acquire("a"), "scaling_max_freq is 3900 MHz", "has not noticed")


def test_managed_mode_lets_go_of_a_machine_that_has_lost_its_tf():
    machine, store = WatchedMachine(small()), MemoryStore()
    found = machine.registers()
    with node(machine=machine, store=store) as pct:
        pct.configure()
        pct.lease("a", class_name="lp")
    machine.switch_tf_off()  # As a change of the performance level does.
    for punit in machine.platform.spec.punits:
        del punit.tf_buckets[:]
    with node(machine=machine, store=store) as pct:
        assert warns(pct.status(), "no punit has TF or BF")
        assert (machine.registers(), list(pct.leases())) == (found, ["a"])
        pct.call("Release", id="a")
        assert (machine.registers(), pct.status().mode) == (found, pb.MODE_DISABLED)


@pytest.mark.parametrize(
    ("description", "settings", "why"),
    [
        (small(), {"classes": [LP]}, "no class has pctPriority: high"),
        (small(), {"reserved": "0-7"}, "all reserved"),
        (small(punits=[{"cpus": "0-3", "bf_cpus": "0"}]), {}, "no punit has TF"),
    ],
)
def test_a_managed_mode_in_which_no_core_gains_keeps_saying_so(description, settings, why):
    with node(description) as pct:
        pct.configure(**settings)
        assert warns(pct.status(), "makes no core faster", why)


@pytest.mark.parametrize("interface", ["tpmi", "mailbox"])
@pytest.mark.parametrize(("settings", "count"), [({}, 1), ({"allowed": "0-2,4-10,12-15"}, 0)])
def test_a_core_that_has_never_been_online_does_not_overfill_the_bucket(interface, settings, count):
    machine = WatchedMachine(two_packages(interface))
    found = machine.registers()
    machine.set_offline(CpuSet.parse("3,11"))
    with node(machine=machine) as pct:
        pct.configure(**settings)
        assert [room.core_count for room in pct.status().classes[0].packages] == [count, 1]
        cpus = pct.lease("a")
        assert pct.frequencies()[cpus] == 4600
        pct.call("Shutdown", force=True)
        assert machine.registers() == found


def traded(reply):
    return [(each.core_count, each.before_mhz, each.after_mhz) for each in reply.trade]


@pytest.mark.parametrize(
    ("description", "settings", "trade"),
    [
        (case("xeon-6980p"), {}, [(60, 3200, 3900), (196, 3200, 2000)]),
        (case("gnr-64c-snc2"), {}, [(32, 3200, 3900), (96, 3200, 2100)]),
        ("dgx-b300", {}, [(16, 4600, 4600), (112, 2300, 2300)]),
        (two_packages("mailbox"), {}, [(2, 3600, 4600), (6, 3600, 2300)]),
        (small(), {"classes": [LP]}, [(8, 3600, 2300)]),
        (small(), {"reserved": "4-7"}, [(1, 3600, 4600), (7, 3600, 2300)]),
        (small(), {"allowed": "0-3,8-11"}, [(1, 3600, 4600), (4, 3600, 3600), (3, 3600, 2300)]),
        (
            small(),
            {"classes": [HP | {"pctMaxFreq": "4GHz"}, LP | {"pctMaxFreq": "1GHz"}]},
            [(2, 3600, 4000), (6, 3600, 1000)],
        ),
    ],
)
def test_the_trade_is_what_the_device_then_does(description, settings, trade):
    def speeds():
        path = "/sys/devices/system/cpu/cpu{}/cpufreq/scaling_cur_freq"
        cores = pct.machine.platform.cores
        return [int(pct.machine.read_text(path.format(c.threads[0]))) // 1000 for c in cores]

    with node(description) as pct:
        before = speeds()
        assert traded(pct.configure(**settings, validateOnly=True)) == trade
        assert pct.machine.writes() == []
        pct.configure(**settings)
        if count := pct.status().classes[0].acquirable * pct.status().classes[0].high_priority:
            pct.lease("all", count, spanPackages=True)
        pairs = list(zip(before, speeds(), strict=True))
        assert {(pairs.count(pair), *pair) for pair in pairs} == set(trade)
        assert all(g.promised_mhz == g.frequency_mhz for g in pct.status().core_groups)


def test_the_doctor_states_the_trade_only_for_managed_mode():
    said = doctor(case("xeon-6980p")).out
    assert "256 cores" in said
    assert "60 gain 700 MHz, from 3200 to 3900\n  196 lose 1200 MHz, from 3200 to 2000" in said
    assert "trade" not in doctor("dgx-b300").out


def test_an_unknown_all_core_turbo_is_not_guessed():
    machine = WatchedMachine(small())
    machine.platform.spec.freq_mhz.all_core_turbo = 0
    with mock.patch("turboroom.cli.pct.doctor.open_host", return_value=machine):
        assert "the trade is not known" in run("pct", "doctor").out


def test_a_bucket_is_not_counted_for_each_punit_where_the_machine_disproves_that():
    with node(case("xeon-6980p")) as pct:
        with refused("INVALID_ARGUMENT", "INVALID_FIELD", "43 cores, but a bucket of 96"):
            pct.configure(bucketScope="BUCKET_SCOPE_PUNIT")
        assert pct.machine.writes() == []
    with node() as pct:
        assert warns(pct.configure(bucketScope="BUCKET_SCOPE_PUNIT"), "miss the top frequency")


def test_a_saved_bucket_scope_that_the_machine_disproves_opens_and_is_ignored():
    machine, store = WatchedMachine(small()), MemoryStore()
    with node(machine=machine, store=store) as pct:
        pct.configure(bucketScope="BUCKET_SCOPE_PUNIT")
        held = pct.lease("a", 4)
    assert json.loads(store.content)["books"]["config"]["buckets_per_punit"]
    for punit in machine.platform.spec.punits[:2]:
        punit.tf_buckets[1].cores = 6
    with node(machine=machine, store=store) as pct:
        assert (pct.leases(), pct.capacity("hp")) == ({"a": held}, 4)
        assert warns(pct.status(), "bucketScope is ignored")
