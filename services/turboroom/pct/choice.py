"""The cores that a request for a lease gets, or why it gets none."""

from turboroom.core.sst.types import CoreId
from turboroom.pct import nearness, offers
from turboroom.pct.books import LeaseRequest
from turboroom.pct.devices import Device
from turboroom.pct.nearness import neighbourhood
from turboroom.pct.node import Node
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.errors import Invalid, NoRoom, bad_field, bad_value, shorten, show


def choose_cores(node: Node, request: LeaseRequest, broken: CpuSet) -> list[CoreId]:
    """`broken` has the CPUs of the packages that are out of order."""
    usable = (request.within or node.topology.cpus) - broken
    among = _place(node, request) & usable
    if request.cpus & broken:
        raise _no_room(node, request, among, "their package is out of order")
    if request.cpus:
        return _exact_cores(node, request, among)
    count = request.cpu_count
    if request.near:
        share = [] if count else _share_of_gpu(node, request, request.near)
        count = count or sum(cpu_count for _, cpu_count in share)
        nearest_first = [
            (place, count) for place in nearness.places_beside(node.topology, request.near)
        ]
        cores = _gather(node, request.class_name, share + nearest_first, usable, count)
    else:
        found = offers.offers(node, request.class_name, among)
        cores = offers.choose(node, request.class_name, found, count, request.span_packages)
    if not cores:
        problem = f"no room for {count} CPUs in {_where(node, request)}"
        raise _no_room(node, request, among, problem)
    return cores


def _place(node: Node, request: LeaseRequest) -> CpuSet:
    topology = node.topology
    if request.near:
        return neighbourhood(topology, request.near).package
    if request.numa_node is None:
        return topology.cpus
    if request.numa_node not in topology.numa_nodes:
        raise bad_value("numa_node", request.numa_node, f"one of {CpuSet.of(topology.numa_nodes)}")
    return topology.numa_nodes[request.numa_node]


def _gather(
    node: Node, class_name: str, places: list[tuple[CpuSet, int]], usable: CpuSet, count: int
) -> list[CoreId] | None:
    """Cores for `count` CPUs, from each place in turn, up to the CPU count that comes with it."""
    taken: list[CoreId] = []
    for place, most in places:
        found = offers.offers(node, class_name, place & usable)
        if part := min(count, most, sum(offer.cpu_count for offer in found)):
            cores = offers.choose(node, class_name, found, part) or []
            taken += cores
            count -= len(node.topology.cpus_of(cores) & usable)
            if count <= 0:
                return taken
            node = offers.as_if_leased(node, class_name, cores)
    return None


def _is_confined(node: Node, request: LeaseRequest) -> bool:
    return bool(request.within) and not node.topology.cpus <= request.within


def _where(node: Node, request: LeaseRequest) -> str:
    where = "this machine" if request.span_packages else "one package"
    if request.near:
        beside = neighbourhood(node.topology, request.near).package
        where = (
            f"package {node.topology.cores_of(beside)[0].package}, beside {request.near.address}"
        )
        where += " (a lease near a device never spans packages)" if request.span_packages else ""
    elif request.numa_node is not None:
        where = f"NUMA node {request.numa_node}"
    if _is_confined(node, request):
        own = shorten(str(request.within & node.topology.cpus or request.within))
        where += f", among the caller's own CPUs ({own})"
    return where


def _share_of_gpu(node: Node, request: LeaseRequest, gpu: Device) -> list[tuple[CpuSet, int]]:
    """The places that it comes from, each with its count of CPUs."""
    name, topology = request.class_name, node.topology
    package, sharers = (
        neighbourhood(topology, gpu).package,
        len(nearness.gpus_beside(topology, gpu)),
    )
    if not sharers or name not in node.hp_classes:
        problem = "give a count of CPUs: only a GPU has a share, and only of HP cores"
        raise Invalid("INVALID_FIELD", problem, field="cpu_count")
    cores = nearness.hp_cores_if_empty(node, name, package).total()
    if cores < sharers:
        problem = (
            f"the {sharers} GPUs of the package cannot share {cores} HP cores, so give a count"
        )
        raise _no_room(node, request, package, problem)
    usable = package & (request.within or package) or package
    threads = max(len(cpus & usable) for cpus in topology.cores.values())
    share = nearness.share_of(node, name, gpu, cores // sharers)
    return [(place, core_count * threads) for place, core_count in share.items()]


def _exact_cores(node: Node, request: LeaseRequest, among: CpuSet) -> list[CoreId]:
    if outside := request.cpus - node.allowed:
        raise bad_field("cpus", f"CPUs {outside} are not among the allowed, online CPUs")
    if reserved := request.cpus & node.reserved:
        raise bad_field("cpus", f"the cores of CPUs {reserved} are reserved")
    if outside := request.cpus - among:
        raise bad_field("cpus", f"CPUs {outside} are not in {_where(node, request)}")
    cores = node.topology.cores_of(request.cpus)
    if len({core.package for core in cores}) > 1 and not request.span_packages:
        raise bad_value("cpus", str(request.cpus), "in one package, unless the lease may span them")
    if taken := request.cpus & (node.leased | node.hp_in_use):
        raise _no_room(node, request, among, f"CPUs {taken} are leased or in HP use")
    found = offers.offers(node, request.class_name, request.cpus)
    if sum(len(offer.cores) for offer in found) < len(cores):
        problem = f"CPUs {request.cpus} would pass the guaranteed HP count"
        raise _no_room(node, request, among, problem)
    return cores


def _no_room(node: Node, request: LeaseRequest, among: CpuSet, problem: str) -> NoRoom:
    found = offers.offers(node, request.class_name, request.within or None)
    free = ", ".join(f"{offer.cpu_count} on {offer.budget.punit.id}" for offer in found)
    whose = "its" if _is_confined(node, request) else "the"
    message = f"{problem}; {whose} free CPUs of class {request.class_name} are {free}"
    if request.class_name in node.hp_classes:
        if not any(budget.eligible for budget in node.budgets):
            message += ", since TF is not on"
        elif others := node.hardware_hp - node.leasable:
            where = (
                "that are reserved or outside allowed"
                if others & node.reserved
                else "outside allowed"
            )
            message += f"; CPUs {show(str(others))} {where} use up HP cores"
    in_reach = offers.offers(node, request.class_name, among)
    spanning = sum(offer.cpu_count for offer in in_reach)
    packages = offers.by_package(in_reach if request.near or request.within else found)
    largest = max(sum(offer.cpu_count for offer in package) for package in packages)
    return NoRoom(
        "NO_ROOM",
        message,
        largest_cpu_count=str(spanning if request.span_packages else largest),
        spanning_cpu_count=str(spanning),
    )
