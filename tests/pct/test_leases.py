import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from support.checks import refused
from support.nodes import ASSOC, DELIVERED, HP, INTERFACES, LP, node, small, two_packages, warns
from support.servers import eventually
from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.emulator import tpmi
from turboroom.pct.processes import find_process
from turboroom.pct.watchers import MAX_WATCHERS
from turboroom.runtime.cpuset import CpuSet


@pytest.fixture
def xeon():
    with node("xeon-6776p") as pct:
        pct.configure()
        yield pct


def acquirable(pct):
    return [punit.acquirable_hp_cpus for punit in pct.status().punits]


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("delivered", [False, True])
def test_a_lease_from_start_to_end(interface, delivered):
    with node(two_packages(interface, delivered)) as pct:
        found = pct.machine.registers()
        pct.configure(ASSOC if delivered else (HP, LP))
        configured = pct.machine.registers()
        assert (pct.lease("a"), pct.lease("b")) == ("0,8", "4,12")
        assert pct.frequencies()["0,8"] == 4600
        with refused("RESOURCE_EXHAUSTED", "NO_ROOM"):
            pct.acquire("c")
        for lease in "aba":
            pct.call("Release", id=lease)
        assert (pct.leases(), pct.machine.registers()) == ({}, configured)
        pct.call("Shutdown")
        assert pct.machine.registers() == found


def test_a_count_is_rounded_up_to_whole_cores(xeon):
    reply = xeon.acquire("a", 3)
    assert reply.lease.cpus == "0-1,128-129"
    assert warns(reply, "3 CPUs were rounded up to 4")
    assert not xeon.acquire("b", 4).warnings


def test_leases_go_where_there_is_most_room_as_the_hints_do(xeon):
    assert [xeon.lease(id) for id in "abcde"] == ["0,128", "32,160", "64,192", "96,224", "1,129"]
    assert acquirable(xeon) == [4, 6, 6, 6]
    assert {each.name: each.acquirable for each in xeon.status().classes} == {"hp": 22, "lp": 246}
    assert xeon.capacity("hp") == 32
    hints = xeon.call("Hints", className="hp", freeCpus="0-31", requestedCount=2)
    assert [list(hint.cpus) for hint in hints.prefer] == [["2-31"]]


def test_a_lease_may_span_punits_but_never_packages(xeon):
    reply = xeon.acquire("a", 10)
    assert reply.lease.cpus == "0-3,32,128-131,160"
    assert warns(reply, "more than one punit")
    free = "0 on package 0 punit 0, 6 on package 0 punit 1, 8 on package 1 punit 0"
    with refused("RESOURCE_EXHAUSTED", "NO_ROOM", "18 CPUs in one package", free):
        xeon.acquire("b", 18)


def test_a_low_priority_lease_avoids_the_punits_in_hp_use(xeon):
    xeon.lease("a")
    assert xeon.lease("b", 64, "lp") == "32-63,160-191"


def test_a_numa_node_can_be_asked_for():
    description = small()
    description["punits"][1] |= {"numa_node": 2}
    with node(description) as pct:
        pct.configure()
        reply = pct.acquire("a", numaNode=2)
        assert (reply.lease.cpus, reply.shared_cpus) == ("4,12", "5-7,13-15")
        with refused("RESOURCE_EXHAUSTED", "NO_ROOM", "NUMA node 2"):
            pct.acquire("b", numaNode=2)
        with refused("INVALID_ARGUMENT", "INVALID_FIELD", "numa_node is 1", "one of 0,2"):
            pct.acquire("b", numaNode=1)


def test_exact_cpus_can_be_asked_for(xeon):
    assert xeon.lease("a", 0, cpus="7,168") == "7,40,135,168"
    with refused("RESOURCE_EXHAUSTED", "NO_ROOM", "CPUs 135 are leased"):
        xeon.acquire("b", 0, cpus="135")
    with refused("RESOURCE_EXHAUSTED", "NO_ROOM", "guaranteed", "6 on package 0 punit 0"):
        xeon.acquire("b", 0, cpus="0-3")
    assert xeon.leases() == {"a": "7,40,135,168"}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"id": ""}, "id is ''"),
        ({"id": "a\nb"}, "printable"),
        ({"count": 0}, "cpu_count is 0"),
        ({"count": -2}, "cpu_count is -2"),
        ({"class_name": "HP"}, "did you mean 'hp'?"),
        ({"cpus": "0-3"}, "0 or 4"),
        ({"cpus": "0,64"}, "in one package"),
        ({"cpus": "0,300"}, "CPUs 300 are not among"),
        ({"cpus": "0,1", "numaNode": 1}, "not in NUMA node 1"),
        ({"pid": -1}, "pid is -1"),
    ],
)
def test_a_bad_request_names_its_field(xeon, fields, words):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", words):
        xeon.acquire(**{"id": "a"} | fields)


def test_hp_cores_that_others_set_count_inside_allowed_or_not():
    with node(small()) as pct:
        pct.configure(allowed="1-7,9-15")
        pct.use("hp", "5")
        assert acquirable(pct) == [0, 0]
        with refused("RESOURCE_EXHAUSTED", "NO_ROOM", "'0,8' outside allowed"):
            pct.acquire("a")
        pct.machine.move(0, 2)
        assert pct.lease("a") == "1,9"


def test_the_room_that_others_leave_is_counted_core_by_core(xeon):
    xeon.configure(allowed="3-127,131-255")
    xeon.machine.move(0, 0)
    xeon.machine.move(1, 1)
    assert acquirable(xeon) == [4, 8, 8, 8]


def test_the_dgx_is_leased_as_delivered_without_a_write():
    with node("dgx-b300") as pct:
        pct.configure(ASSOC)
        leased = CpuSet.union(CpuSet.parse(pct.lease(id, 8)) for id in "abcd")
        assert list(leased) == [cpu for cpu in range(256) if cpu % 16 < 2]
        with refused("RESOURCE_EXHAUSTED", "NO_ROOM"):
            pct.acquire("e")
        pct.call("Release", id="a")
        assert acquirable(pct) == [8, 0, 0, 0]
        assert pct.machine.writes() == []


def test_association_only_promotes_only_into_free_room_and_puts_the_core_back():
    with node(DELIVERED) as pct:
        pct.configure(ASSOC)
        pct.machine.move(4, 2)
        assert pct.lease("a") == "0,8"
        assert pct.lease("b") == "4,12"
        assert pct.members()[0] == "0,4,8,12"
        pct.call("Release", id="b")
        assert pct.members()[2] == "4,12"


def test_a_core_that_will_go_back_to_hp_stays_charged():
    with node(DELIVERED) as pct:
        pct.configure(ASSOC)
        pct.lease("slow", 0, "lp", cpus="0")
        assert acquirable(pct) == [0, 2]


def test_an_overfull_punit_is_not_promised_beyond_its_guarantee():
    with node(small(tf_enabled=True, cp_enabled=True)) as pct:
        pct.configure(ASSOC)
        assert acquirable(pct) == [2, 2]
        assert warns(pct.acquire("a"), "has 8 HP CPUs")


def test_repeating_is_harmless_and_other_arguments_are_refused(xeon):
    first = xeon.acquire("a", 3)
    xeon.machine.requests.clear()
    assert xeon.acquire("a", 3) == first
    xeon.call("Release", id="never")
    assert xeon.machine.writes() == []
    for other in ({"count": 4}, {"class_name": "lp"}, {"numaNode": 0}, {"pid": os.getpid()}):
        with refused("ALREADY_EXISTS", "LEASE_EXISTS", "0-1,128-129"):
            xeon.acquire("a", **{"count": 3} | other)


def test_disabled_mode_says_why():
    with node() as pct, refused("FAILED_PRECONDITION", "DISABLED", "no class"):
        pct.acquire("a")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda pct: pct.use("lp", "5,128"), "CPUs 0-3,128-131 belong to"),
        (lambda pct: pct.configure([LP]), "class hp would be gone"),
        (lambda pct: pct.configure(ASSOC), "the mode would change"),
        (lambda pct: pct.configure([LP | {"name": "hp"}]), "priority of its class"),
        (lambda pct: pct.configure(allowed="0-130"), "131 would not be allowed"),
        (lambda pct: pct.configure([LP], validateOnly=True), "stranded"),
        (lambda pct: pct.call("Shutdown"), "force"),
    ],
)
def test_a_lease_is_not_disturbed(xeon, call, words):
    xeon.lease("a", 8)
    before = xeon.status()
    with refused("FAILED_PRECONDITION", "LEASE_IN_THE_WAY", "'a'", words):
        call(xeon)
    assert xeon.status() == before


def test_a_smaller_guarantee_would_strand_a_lease(xeon):
    xeon.configure(bucketScope="BUCKET_SCOPE_PUNIT")
    xeon.lease("a", 10)
    with refused("FAILED_PRECONDITION", "LEASE_IN_THE_WAY", "guarantee only 8"):
        xeon.configure()


def test_a_lease_survives_a_harmless_configure_but_not_a_forced_shutdown():
    with node() as pct:
        found = pct.machine.registers()
        pct.configure()
        pct.lease("a")
        pct.configure([HP | {"pctMaxFreq": "4GHz"}], allowed="0-3,8-11")
        assert (pct.leases(), pct.frequencies()["0,8"]) == ({"a": "0,8"}, 4000)
        pct.call("Shutdown", force=True)
        assert (pct.leases(), pct.machine.registers()) == ({}, found)


def test_validate_only_gives_the_reply_and_changes_nothing():
    with node(DELIVERED) as pct:
        before, preview = pct.status(), pct.configure(validateOnly=True)
        assert (pct.status(), pct.machine.writes()) == (before, [])
        assert warns(preview, "demotes")
        assert pct.configure() == preview


def test_a_lease_ends_with_its_process_even_before_that_is_collected(xeon):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as child:
        assert xeon.acquire("a", pid=child.pid).lease.pid == child.pid
        with refused("FAILED_PRECONDITION", "NO_SUCH_PROCESS", "PID namespace"):
            xeon.acquire("b", pid=child.pid, processStartTicks=1)
        xeon.allocator.check(thorough=False)
        assert xeon.leases() == {"a": "0,128"}
        child.kill()
        eventually(lambda: not find_process(child.pid))
        xeon.allocator.check(thorough=False)
        assert (xeon.leases(), xeon.members()) == ({}, {3: "0-255"})


def test_clients_at_once_never_share_a_core(xeon):
    def attempt(number):
        try:
            return xeon.lease(str(number))
        except grpc.RpcError as error:
            return error.code().name

    with ThreadPoolExecutor(32) as pool:
        results = list(pool.map(attempt, range(32)))
    assert (results.count("RESOURCE_EXHAUSTED"), len(set(results))) == (16, 17)


def test_moving_64_cores_takes_one_request_and_one_to_confirm(xeon):
    xeon.machine.requests.clear()
    xeon.use("hp", "32-95")
    assert [(request, data[2]) for request, data in xeon.machine.requests] == [
        (tpmi.CLOS_ASSOC, 1),
        (tpmi.CLOS_ASSOC, 0),
    ]


def test_the_stream_tells_of_each_change_and_of_nothing_else():
    with node() as pct:
        stream = pct.stub.WatchStatus(pb.WatchStatusRequest())
        assert next(stream).status == pct.status()
        pct.configure()
        assert next(stream).status.mode == pb.MODE_MANAGED
        pct.configure()
        pct.allocator.check()
        pct.lease("a")
        assert next(stream).status.leases[0].id == "a"


def test_streams_are_limited_and_leave_room_for_calls():
    def admitted():
        try:
            return next(pct.stub.WatchStatus(pb.WatchStatusRequest()))
        except grpc.RpcError:
            return None

    with node() as pct:
        streams = [pct.stub.WatchStatus(pb.WatchStatusRequest()) for _ in range(MAX_WATCHERS)]
        assert all(map(next, streams))
        with refused("RESOURCE_EXHAUSTED", "TOO_MANY_WATCHERS"):
            next(pct.stub.WatchStatus(pb.WatchStatusRequest()))
        assert not pct.call("Active").active
        streams[0].cancel()
        eventually(admitted)
