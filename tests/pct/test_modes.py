"""The three modes, and each place where we differ from the Go allocator."""

import errno

import pytest

from support.nodes import (
    ASSOC,
    DELIVERED,
    HP,
    LP,
    WatchedMachine,
    machine_that_will_not_open,
    node,
    small,
    warns,
)
from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.emulator import tpmi


@pytest.fixture
def pct():
    with node() as client:
        yield client


def test_hp_cores_run_twice_as_fast(pct):
    assert pct.configure().mode == pb.MODE_MANAGED
    pct.use("hp", "1")
    assert pct.frequencies() == {"1,9": 4600, "0,2-3,8,10-11": 2300, "4-7,12-15": 2300}


def test_cpus_outside_allowed_are_left_alone_with_a_warning(pct):
    pct.configure(allowed="1-7,9-15")
    assert pct.use("lp", "0,8").associated_cpus == ""
    assert pct.members() == {0: "0,8", 3: "1-7,9-15"}
    assert warns(pct.status(), "0,8", "demoteOutsideAllowed")


def test_demote_outside_allowed_moves_them_but_does_not_hand_them_out(pct):
    assert not pct.configure(allowed="1-7,9-15", demoteOutsideAllowed=True).warnings
    assert pct.use("hp", "0").associated_cpus == ""
    assert pct.members() == {3: "0-15"}


def test_the_fallback_is_clos_3_even_without_a_low_class(pct):
    pct.configure([HP])
    pct.use("hp", "0-1")
    pct.use("no such class", "1")
    assert pct.members() == {0: "0,8", 3: "1-7,9-15"}


def test_whole_cores_move_and_a_split_core_is_dropped(pct):
    assert warns(pct.configure(allowed="0-8,10-15"), "CPUs 1 are not used")
    reply = pct.use("hp", "1,12")
    assert reply.associated_cpus == "4,12"
    assert warns(reply, "CPUs 1 are not used")


def test_an_unset_limit_is_no_limit_also_after_one_was_set(pct):
    pct.configure()
    pct.configure([{"name": "hp", "pctPriority": "high", "pctMinFreq": "3GHz"}])
    limits = {clos.id: (clos.min_mhz, clos.max_mhz) for clos in pct.status().clos}
    assert (limits[0], limits[3]) == ((3000, 25500), (0, 25500))


def test_cp_goes_on_before_tf_and_off_after_it_on_every_punit(pct):
    def switches():
        kinds = {tpmi.CORE_POWER_STATE: "CP", tpmi.PERF_SET_FEATURE: "TF"}
        return [kinds[request] for request, _ in pct.machine.writes() if request in kinds]

    pct.configure()
    assert switches() == ["CP"] * 3 + ["TF"] * 3
    pct.machine.requests.clear()
    pct.call("Shutdown")
    assert switches() == ["TF"] * 3 + ["CP"] * 3


def test_a_punit_without_tf_or_bf_is_not_hp_eligible():
    description = small()
    description["punits"][0] |= {"tf_buckets": []}
    description["punits"][1] |= {"tf_buckets": [], "bf_cpus": "4-6"}
    with node(description) as pct:
        assert warns(pct.configure(), "punit 0 has neither TF nor BF")
        found = [(p.hp_eligible, p.guaranteed_hp_cpus, p.max_hp_cpus) for p in pct.status().punits]
        assert found == [(False, 0, 0), (True, 6, 6)]
        assert pct.capacity("hp") == 6


def test_buckets_can_count_per_punit(pct):
    pct.configure()
    assert pct.capacity("hp") == 4
    pct.configure(bucketScope="BUCKET_SCOPE_PUNIT")
    assert pct.capacity("hp") == 8


def test_passing_the_guaranteed_count_warns_and_leaves_the_capacity(pct):
    pct.configure()
    assert not pct.use("hp", "0").warnings
    assert warns(pct.use("hp", "1"), "punit 0 has 4 HP CPUs", "only 2")
    assert warns(pct.use("hp", "4"), "package 0 has 3 HP cores", "only 2")
    assert pct.capacity("hp") == 4


def test_configuring_the_same_again_writes_nothing(pct):
    pct.configure()
    pct.use("hp", "0")
    pct.machine.requests.clear()
    pct.configure()
    assert pct.machine.writes() == []
    assert pct.classes() == {"hp": "0,8"}


def test_cpus_keep_their_class_only_if_it_exists_and_they_are_allowed(pct):
    pct.configure([HP, LP, {"name": "plain"}])
    pct.use("hp", "0,4")
    pct.use("plain", "5")
    pct.configure([HP, LP, {"name": "plain"}], allowed="1-7,9-15")
    assert pct.classes() == {"hp": "4,12", "plain": "5,13"}
    pct.configure([{"name": "plain", "pctPriority": "high"}])
    assert pct.members() == {0: "5,13", 3: "0-4,6-12,14-15"}


@pytest.mark.parametrize("description", [small(), DELIVERED])
@pytest.mark.parametrize(
    "leave",
    [
        lambda pct: pct.call("Shutdown"),
        lambda pct: pct.configure([{"name": "plain"}]),
        lambda pct: pct.configure([{"name": "other", "sstClosID": 1}]),
    ],
)
def test_leaving_managed_mode_restores_what_was_there_at_first(description, leave):
    with node(description) as pct:
        found = pct.machine.registers()
        pct.configure()
        pct.use("hp", "2-3")
        pct.configure([HP], allowed="3,11")
        assert pct.machine.registers() != found
        leave(pct)
        assert pct.machine.registers() == found


def test_a_second_shutdown_writes_nothing(pct):
    pct.configure()
    pct.call("Shutdown")
    pct.machine.requests.clear()
    pct.call("Shutdown")
    assert pct.machine.writes() == []
    assert not pct.call("Active").active


def test_taking_over_names_the_demoted_cores():
    with node(DELIVERED) as pct:
        assert warns(pct.configure(), "already on", "0,4,8,12")
        assert not pct.configure().warnings


def test_association_only_writes_nothing_until_a_pct_class_is_used():
    with node(DELIVERED) as pct:
        found = pct.machine.registers()
        assert pct.configure(ASSOC).mode == pb.MODE_ASSOC_ONLY
        assert pct.use("unknown", "0").associated_cpus == ""
        assert pct.machine.writes() == []
        pct.use("lp", "0")
        pct.use("hp", "1")
        assert pct.members()[0] == "1,4,9,12"
        pct.call("Shutdown")
        assert pct.machine.registers() == found


def test_an_hp_class_on_a_low_clos_gets_a_warning():
    with node(DELIVERED) as pct:
        pct.configure([{"name": "only", "sstClosID": 3}])
        assert warns(pct.status(), "class only counts as HP", "CLOS 3")


def test_association_only_has_no_hp_capacity_while_tf_is_off(pct):
    assert warns(pct.configure(ASSOC), "TF is off")
    assert (pct.capacity("hp"), pct.capacity("lp")) == (0, 16)


def test_cpus_that_do_not_exist_get_a_warning(pct):
    assert warns(pct.configure(allowed="0-19"), "16-19", "do not exist")


def test_without_a_pct_class_the_reply_says_why(pct):
    reply = pct.configure([{"name": "plain"}])
    assert reply.mode == pb.MODE_DISABLED
    assert "no class with pctPriority or sstClosID" in reply.warnings[0]


def test_without_sst_every_call_works_and_the_reply_says_why():
    with node(small(interface="none")) as pct:
        reply = pct.configure()
        assert reply.mode == pb.MODE_DISABLED
        assert "/dev/isst_interface does not exist" in reply.warnings[0]
        assert pct.status().warnings == reply.warnings
        assert (pct.use("hp", "0").associated_cpus, pct.capacity("hp")) == ("", 0)
        pct.call("Shutdown")


def test_a_device_that_root_alone_may_open_is_explained():
    with node(machine=machine_that_will_not_open(errno.EACCES)) as pct:
        assert warns(pct.status(), "run the service as root")


def test_a_device_with_no_back_end_is_closed_again_and_found_once_it_has_one():
    machine, closed = WatchedMachine(small()), []
    machine.platform.spec.api_version = 0
    machine.close = lambda: closed.append(True)
    with node(machine=machine) as pct:
        assert warns(pct.configure(), "no SST back end")
        assert closed
        machine.platform.spec.api_version = 3
        pct.allocator.check()
        assert pct.members() == {3: "0-15"}


def test_a_use_that_may_be_a_mistake_gets_a_warning(pct):
    assert warns(pct.use("hp", "0"), "PCT is disabled")
    pct.configure()
    assert warns(pct.use("HP", "0"), "no class 'HP'", "CLOS 3", "did you mean 'hp'?")
    assert warns(pct.use("hp", "300-310"), "300-310", "do not exist")
    assert not pct.use("", "0").warnings


def test_allowed_without_siblings_says_what_is_missing(pct):
    reply = pct.configure(allowed="0-3")
    assert warns(reply, "no whole core")
    assert warns(reply, "other threads, 8-11")


def test_an_overfull_punit_is_reported_whoever_filled_it():
    with node(DELIVERED) as pct:
        pct.configure(ASSOC)
        pct.use("hp", "1")
        assert warns(pct.configure([{"name": "renamed", "sstClosID": 0}]), "punit 0 has 4 HP CPUs")
