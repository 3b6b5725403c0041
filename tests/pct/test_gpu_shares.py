"""How the GPUs of a socket with several NUMA nodes divide its HP cores."""

import contextlib
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.nodes import ASSOC, HP, LP, MemoryStore, WatchedMachine, case, node
from turboroom.emulator.registers import busy_mhz
from turboroom.pct.allocator import Allocator
from turboroom.pct.books import LeaseRequest
from turboroom.pct.config import Config, CpuClass
from turboroom.pct.devices import find_device
from turboroom.pct.hardware import Hardware
from turboroom.pct.offers import offers
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.errors import NoRoom

MANAGED = Config((CpuClass("hp", 0, True), CpuClass("lp", 3, True)))


def started(machine):
    allocator = Allocator(Hardware(machine, confirm_pause_seconds=0), MemoryStore())
    allocator.start(MANAGED)
    return allocator


def by_numa_node(machine, cpus):
    return Counter(core.numa_node for core in machine.platform.cores if core.threads[0] in cpus)


@pytest.mark.parametrize(
    ("name", "shares"),
    [
        ("snc3-gpus-12", [{0: 2, 1: 1}, {0: 2, 1: 1}, {2: 2, 1: 1}, {2: 2, 1: 1}]),
        ("snc3-gpus-8", [{0: 2}, {0: 1, 1: 1}, {2: 2}, {2: 1, 1: 1}]),
        ("xeon-6980p-snc3-gpus", [{0: 5, 1: 2}, {0: 5, 1: 2}, {2: 5, 1: 2}, {2: 5, 1: 2}]),
        ("b300-four-numa-nodes", [{0: 2}, {0: 2}, {1: 2}, {1: 2}]),
    ],
)
def test_the_layouts_of_real_servers(name, shares):
    with node(case(name)) as pct:
        pct.configure(ASSOC if name.startswith("b300") else [HP, LP])
        for gpu in (1, 3, 0, 2):
            reply = pct.acquire(str(gpu), 0, nearDevice=str(gpu))
            assert by_numa_node(pct.machine, CpuSet.parse(reply.lease.cpus)) == shares[gpu]
            shared = by_numa_node(pct.machine, CpuSet.parse(reply.shared_cpus))
            assert list(shared) == [pct.machine.platform.spec.gpus[gpu].numa_node]


def test_a_count_takes_the_own_node_first_and_other_gpus_nodes_last():
    with node(case("snc3-gpus-12")) as pct:
        pct.configure()
        leases = [pct.lease(str(count), count, nearDevice="0") for count in (6, 4, 10)]
        found = [by_numa_node(pct.machine, CpuSet.parse(cpus)) for cpus in leases]
        assert found == [{0: 3}, {0: 1, 1: 1}, {1: 3, 2: 2}]


def test_a_share_whose_cores_others_hold_comes_from_the_rest_of_the_package():
    with node(case("snc3-gpus-12")) as pct:
        pct.configure()
        pct.lease("other", 8, numaNode=1)
        cpus = CpuSet.parse(pct.lease("a", 0, nearDevice="0"))
        assert by_numa_node(pct.machine, cpus) == {0: 3}


@pytest.mark.parametrize(("name", "cores"), [("snc3-gpus-8", 1), ("snc3-gpus-12", 2)])
@pytest.mark.parametrize("order", ["01", "10"])
def test_ranks_that_are_confined_to_their_numa_node_divide_that(name, cores, order):
    with node(case(name)) as pct:
        pct.configure()
        for gpu in order:
            cpus = CpuSet.parse(pct.lease(gpu, 0, nearDevice=gpu, within="0-23,144-167"))
            assert by_numa_node(pct.machine, cpus) == {0: cores}


@st.composite
def sockets(draw):
    """Its NUMA nodes are one for each punit, or several in each, or each has two punits."""
    punit_count, threads = draw(st.integers(1, 4)), draw(st.integers(1, 2))
    nodes_in_punit = draw(st.sampled_from([1, 1, 2, 0.5]))
    cores = range(8 * punit_count)
    node_of = [int(core // 8 * nodes_in_punit + core % 8 * nodes_in_punit / 8) for core in cores]
    gpu_nodes = draw(st.lists(st.sampled_from(sorted(set(node_of))), min_size=1, max_size=6))
    bucket = draw(st.integers(len(gpu_nodes), 6 * punit_count))
    punits = [
        {
            "id": id,
            "cores": [str(CpuSet.of(range(c, 32 * threads, 32))) for c in cores[8 * id :][:8]],
            "tf_buckets": [{"cores": bucket, "mhz": 4600}],
        }
        for id in range(punit_count)
    ]
    return {
        "freq_mhz": {"min": 800, "base": 2300, "turbo": 4600},
        "punits": punits,
        "numa_nodes": [
            {"id": id, "cpus": str(CpuSet.of(c for c in cores if node_of[c] == id))}
            for id in set(node_of)
        ],
        "gpus": [
            {"pci_address": f"0000:1{n}:00.0", "numa_node": at} for n, at in enumerate(gpu_nodes)
        ],
    }


@pytest.mark.slow
@given(sockets(), st.data())
def test_each_gpu_gets_the_same_share_in_any_order(socket, data):
    machine = WatchedMachine(socket)
    if siblings := [cpu for core in machine.platform.cores for cpu in core.threads[1:]]:
        machine.set_offline(CpuSet.of(data.draw(st.sets(st.sampled_from(siblings), max_size=3))))
    allocator = started(machine)
    homes = [gpu["numa_node"] for gpu in socket["gpus"]]
    gpus, bucket = range(len(homes)), socket["punits"][0]["tf_buckets"][0]["cores"]

    def start(order):
        for gpu in order:
            allocator.acquire(LeaseRequest(str(gpu), "hp", 0, near=find_device(machine, str(gpu))))
        leases = allocator.node.books.leases
        return [by_numa_node(machine, leases[str(gpu)].cpus) for gpu in gpus]

    shares = start(gpus)
    assert {share.total() for share in shares} == {bucket // len(homes)}
    leased = [c for c in machine.platform.cores if c.threads[0] in allocator.node.leased]
    assert {busy_mhz(machine.platform, machine.state.punits, core) for core in leased} == {4600}

    free = by_numa_node(machine, allocator.node.topology.cpus_of(_on_offer(allocator.node)))
    assert len(_on_offer(allocator.node)) == bucket % len(homes)
    for share, home in zip(shares, homes, strict=True):
        neighbours = [other[home] for other, at in zip(shares, homes, strict=True) if at == home]
        assert max(neighbours) - min(neighbours) <= 1
        if share[home] < share.total():  # Then its node has nothing left, and gave nothing away.
            assert not free[home]
            assert sum(neighbours) == sum(other[home] for other in shares)

    restarted = data.draw(st.permutations(gpus))[: data.draw(st.integers(1, len(homes)))]
    for gpu in restarted:
        allocator.release(str(gpu))
    assert start(restarted) == shares


@pytest.mark.slow
@given(sockets(), st.data())
def test_confined_ranks_fare_the_same_in_any_order(socket, data):
    def start(order):
        machine, got = WatchedMachine(socket), {}
        allocator = started(machine)
        for gpu in order:
            device = find_device(machine, str(gpu))
            own = allocator.node.topology.numa_nodes[device.numa_node]
            with contextlib.suppress(NoRoom):
                lease, _ = allocator.acquire(
                    LeaseRequest(str(gpu), "hp", 0, near=device, within=own)
                )
                got[gpu] = len(lease.cores)
        return got

    gpus = range(len(socket["gpus"]))
    assert start(data.draw(st.permutations(gpus))) == start(gpus)


def _on_offer(node):
    return [core for offer in offers(node, "hp") for core in offer.cores]
