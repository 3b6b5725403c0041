"""Which CPUs lie beside a device, and how the GPUs of a package divide its HP cores."""

from collections import Counter
from collections.abc import Mapping

from turboroom.core.sst.types import PunitId
from turboroom.pct import offers
from turboroom.pct.devices import Device
from turboroom.pct.node import Node
from turboroom.pct.topology import Neighbourhood, Topology
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.errors import WrongState

Shares = dict[int, Counter[CpuSet]]  # By the GPU's index, its cores in each place.


def neighbourhood(topology: Topology, device: Device) -> Neighbourhood:
    if found := topology.neighbourhoods.get(device.numa_node):
        return found
    if device.numa_node is None:
        why = "the firmware gives it no NUMA node"
    elif device.numa_node in topology.numa_nodes:
        why = f"its NUMA node, {device.numa_node}, covers several packages"
    else:
        why = f"its NUMA node, {device.numa_node}, has no online CPU"
    raise WrongState(
        "DEVICE_NOT_LOCATED", f"cannot tell which CPUs are near {device.address}: {why}"
    )


def gpus_beside(topology: Topology, device: Device) -> dict[int, CpuSet]:
    """The NUMA node of each GPU of its package, by index. Empty if it is no GPU itself."""
    package, known = neighbourhood(topology, device).package, topology.neighbourhoods
    return {
        index: known[numa_node].numa
        for index, numa_node in enumerate(device.gpu_nodes)
        if numa_node in known and known[numa_node].package == package
    }


def places_beside(topology: Topology, device: Device) -> list[CpuSet]:
    """Its NUMA node, then its package's nodes without GPUs, then the rest of the package."""
    own, package = neighbourhood(topology, device)
    with_gpus = CpuSet.union(gpus_beside(topology, device).values())
    return [place for place in (own, package - own - with_gpus, with_gpus - own) if place]


def hp_cores_if_empty(node: Node, class_name: str, among: CpuSet) -> Counter[PunitId]:
    """How many of these CPUs' cores each punit could give, with its HP leases released."""
    found = offers.offers(node, class_name, among)
    counts = {
        o.budget.punit.id: offers.core_count_if_empty(node, class_name, o, among) for o in found
    }
    return Counter(counts)


def shares_of(
    node: Node, class_name: str, area: CpuSet, homes: Mapping[int, CpuSet], size: int
) -> Shares:
    """Where each GPU gets its `size` cores, its own NUMA node first.

    It is worked out for all GPUs of the area at once, and as if nothing were leased. So the order
    in which the ranks start has no effect.
    """
    numa_nodes = [cpus & area for cpus in node.topology.numa_nodes.values() if cpus & area]
    numa_nodes.sort(key=lambda cpus: cpus in homes.values())
    # A punit can hold several NUMA nodes, and a NUMA node several punits: each has its own limit.
    in_punit = hp_cores_if_empty(node, class_name, area)
    in_place = {
        cpus: hp_cores_if_empty(node, class_name, cpus) for cpus in {*numa_nodes, *homes.values()}
    }
    shares: Shares = {index: Counter() for index in homes}

    def take_a_core(index: int, place: CpuSet) -> None:
        punit = min(in_place[place] & in_punit, default=None)
        if punit and shares[index].total() < size:
            in_punit[punit] -= 1
            in_place[place][punit] -= 1
            shares[index][place] += 1

    for _ in range(size):
        for index, home in homes.items():
            take_a_core(index, home)
    for place in numa_nodes:
        for index in homes:
            for _ in range(size):
                take_a_core(index, place)
    return shares
