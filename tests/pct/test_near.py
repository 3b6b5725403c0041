"""Cores beside a device, across packages, and among the caller's own."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.checks import refused
from support.nodes import (
    ASSOC,
    DGX_HP,
    DGX_SOCKETS,
    HP,
    LP,
    MemoryStore,
    WatchedMachine,
    node,
    small,
    warns,
)
from turboroom.pct.devices import list_gpus
from turboroom.pct.replies import gpus_response
from turboroom.runtime.cpuset import CpuSet


def with_gpus(*numa_nodes, nodes_of_punits=(0, 1)):
    """One package of two punits, with one HP core each."""
    first, second, io = small()["punits"]
    punits = [first | {"numa_node": nodes_of_punits[0]}, second | {"numa_node": nodes_of_punits[1]}]
    gpus = [{"pci_address": f"0000:1{n}:00.0", "numa_node": at} for n, at in enumerate(numa_nodes)]
    return small(punits=[*punits, io], gpus=gpus)


@pytest.fixture
def dgx():
    with node("dgx-b300") as pct:
        pct.configure(ASSOC)
        yield pct


def test_a_device_goes_by_each_of_its_names(dgx):
    gpus = dgx.call("ListGpus").gpus
    assert [gpu.numa_node for gpu in gpus] == [0] * 4 + [1] * 4
    uuid = gpus[5].uuid
    names = ["5", uuid, uuid[:12].upper(), f"MIG-{uuid}/1/0"]
    names += ["0000:bc:00.0", "bc:00.0", "00000000:BC:00.0"]
    # A repeat is refused unless it asks for the same.
    assert {dgx.lease("a", nearDevice=name) for name in names} == {"64,192"}
    with refused("ALREADY_EXISTS", "LEASE_EXISTS"):
        dgx.acquire("a", nearDevice="4")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("8", "the last GPU has the index 7"),
        ("-1", "neither a PCI address"),
        ("../../0000:1a:00.0", "neither a PCI address"),
        ("0000:ff:00.0", "no PCI device has this address"),
        ("GPU-0000", "no GPUs have a UUID"),
        ("MIG-8932f937-d72c-4106-c12f-20bd9faed9f6", "name that GPU instead"),
    ],
)
def test_an_unknown_device_is_refused(dgx, name, words):
    with refused("INVALID_ARGUMENT", "UNKNOWN_DEVICE", words):
        dgx.acquire("a", nearDevice=name)
    with refused("INVALID_ARGUMENT", "UNKNOWN_DEVICE", words):
        dgx.call("Hints", className="hp", freeCpus="0-255", requestedCount=2, nearDevice=name)


def test_indices_follow_the_addresses_and_pass_over_excluded_gpus():
    description = with_gpus(0, 1, 0)
    description["gpus"].reverse()
    machine = WatchedMachine(description)
    files, first = machine._gpu_files, "/proc/driver/nvidia/gpus/0000:10:00.0/information"
    files[first] = files[first].replace("Excluded:\t No", "Excluded:\t Yes")
    with node(machine=machine) as pct:
        listed = [(gpu.pci_address, gpu.device_file) for gpu in pct.call("ListGpus").gpus]
        assert listed == [("0000:11:00.0", ""), ("0000:12:00.0", "")]
        as_real = gpus_response(list_gpus(machine), emulated=False).gpus
        assert [gpu.device_file for gpu in as_real] == ["/dev/nvidia1", "/dev/nvidia0"]
        pct.configure()
        assert pct.lease("a", nearDevice="0") == "4,12"


def test_a_device_that_is_no_gpu_needs_a_count():
    machine = WatchedMachine(with_gpus())
    machine._gpu_files["/sys/bus/pci/devices/0000:2a:00.1/numa_node"] = "1\n"
    with node(machine=machine) as pct:
        pct.configure()
        with refused("INVALID_ARGUMENT", "UNKNOWN_DEVICE", "lists no GPU"):
            pct.acquire("a", nearDevice="0")
        with refused("INVALID_ARGUMENT", "INVALID_FIELD", "give a count"):
            pct.acquire("a", 0, nearDevice="2a:00.1")
        assert pct.lease("a", nearDevice="2a:00.1") == "4,12"


@pytest.mark.parametrize("classes", [ASSOC, (HP, LP)])
def test_eight_ranks_at_once_each_get_their_share(dgx, classes):
    dgx.configure(classes)
    with ThreadPoolExecutor(8) as pool:
        leases = list(pool.map(lambda n: dgx.lease(str(n), 0, nearDevice=str(n)), range(8)))
    shares = [CpuSet.parse(cpus) for cpus in leases]
    assert [len(cpus & DGX_SOCKETS[rank // 4]) for rank, cpus in enumerate(shares)] == [4] * 8
    assert CpuSet.union(shares) == DGX_HP
    assert dgx.lease("3", 0, nearDevice="3") == leases[3]


def test_a_full_socket_is_a_refusal_and_not_the_other_socket(dgx):
    dgx.acquire("all", 16, nearDevice="7")
    with refused("RESOURCE_EXHAUSTED", "NO_ROOM", "package 1, beside 0000:9a:00.0"):
        dgx.acquire("a", nearDevice="4", spanPackages=True)


def test_a_full_numa_node_gives_way_to_its_package_with_a_warning():
    with node(with_gpus(1, 1)) as pct:
        pct.configure()
        first, second = pct.acquire("a", 0, nearDevice="0"), pct.acquire("b", 0, nearDevice="1")
        assert (first.lease.cpus, second.lease.cpus) == ("4,12", "0,8")
        assert not first.warnings
        assert warns(second, "its NUMA node, 1, had no room")


def test_more_gpus_than_hp_cores_have_no_share():
    with node(with_gpus(0, 0, 1)) as pct:
        pct.configure()
        with refused("RESOURCE_EXHAUSTED", "NO_ROOM", "3 GPUs", "2 HP cores"):
            pct.acquire("a", 0, nearDevice="0")


@pytest.mark.parametrize(
    ("numa_node", "words"),
    [(-1, "gives it no NUMA node"), (0, "several packages"), (5, "no online CPU")],
)
def test_a_device_whose_socket_is_unknown_is_refused(numa_node, words):
    description = with_gpus(numa_node, nodes_of_punits=(0, 0))
    description["punits"][1]["package"] = 1
    with node(description) as pct:
        pct.configure()
        with refused("FAILED_PRECONDITION", "DEVICE_NOT_LOCATED", words):
            pct.acquire("a", nearDevice="0")


def test_with_one_package_a_device_needs_no_numa_node():
    with node(with_gpus(-1)) as pct:
        pct.configure()
        assert pct.lease("a", 0, nearDevice="0") == "0,4,8,12"


def test_hints_keep_to_the_device_s_numa_node_or_else_its_package():
    def prefer(class_name, count):
        fields = {"freeCpus": "0-15", "requestedCount": count, "nearDevice": "0"}
        reply = pct.call("Hints", className=class_name, **fields)
        return {hint.name: list(hint.cpus) for hint in reply.prefer}

    with node(with_gpus(1)) as pct:
        pct.configure()
        assert prefer("hp", 2) == {"sst-hp-reserve": ["4-7,12-15"]}
        assert prefer("hp", 6) == {"sst-hp-reserve": ["0-15"]}
        assert prefer("other", 2) == {"near-device": ["4-7,12-15"]}
        assert prefer("hp", 10) == {}


def test_a_lease_spans_packages_only_when_asked_and_needed(dgx):
    with refused("RESOURCE_EXHAUSTED", "NO_ROOM", "one package"):
        dgx.acquire("a", 32)
    for count, by_socket in ((32, [16, 16]), (20, [10, 10]), (16, [16, 0])):
        cpus = CpuSet.parse(dgx.lease("a", count, spanPackages=True))
        assert [len(cpus & socket) for socket in DGX_SOCKETS] == by_socket
        dgx.call("Release", id="a")
    assert dgx.lease("a", 0, cpus="0,64", spanPackages=True) == "0,64,128,192"
    with refused("RESOURCE_EXHAUSTED", "NO_ROOM", "this machine"):
        dgx.acquire("b", 30, spanPackages=True)


def test_only_the_caller_s_own_threads_count(dgx):
    assert dgx.lease("a", 2, within="16-63") == "32-33,160-161"
    assert dgx.lease("b", 0, within="0-127", nearDevice="4") == "64-65,192-193"
    with refused("RESOURCE_EXHAUSTED", "NO_ROOM", "the caller's own CPUs (2-15)"):
        dgx.acquire("c", 1, within="2-15")


def test_such_leases_outlast_a_restart_and_only_they_need_version_2():
    machine, store = WatchedMachine("dgx-b300"), MemoryStore()
    asked = {"nearDevice": "6", "within": "0-127", "spanPackages": True}
    with node(machine=machine, store=store) as pct:
        pct.configure()
        pct.acquire("plain")
        cpus = pct.lease("a", 0, **asked)
        assert json.loads(store.content)["version"] == 2
    with node(machine=machine, store=store) as pct:
        assert pct.lease("a", 0, **asked) == cpus
        pct.call("Release", id="a")
        assert json.loads(store.content)["version"] == 1
