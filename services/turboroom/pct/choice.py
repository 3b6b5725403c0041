"""The cores that a request for a lease gets, or why it gets none."""

from turboroom.core.sst.types import CoreId
from turboroom.pct import nearness, offers
from turboroom.pct.books import LeaseRequest
from turboroom.pct.devices import Device
from turboroom.pct.nearness import Shares, neighbourhood, places_beside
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
    name, count, share = request.class_name, request.cpu_count, {}
    if request.near:
        share = {} if count else _share_of_gpu(node, request, request.near)
        count = count or sum(share.values())
        rest = [(place, count) for place in places_beside(node.topology, request.near)]
        cores = _gather(node, name, [*share.items(), *rest], usable, count, in_cores=bool(share))
    else:
        found = offers.offers(node, name, among)
        cores = offers.choose(node, name, found, count, request.span_packages)
    if not cores:
        wanted = f"{count} {'cores' if share else 'CPUs'}"
        raise _no_room(node, request, among, f"no room for {wanted} in {_where(node, request)}")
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
    node: Node,
    class_name: str,
    places: list[tuple[CpuSet, int]],
    usable: CpuSet,
    count: int,
    in_cores: bool,
) -> list[CoreId] | None:
    """`count` CPUs or cores, from each place in turn, up to the count that comes with it."""
    taken: list[CoreId] = []
    for place, most in places:
        found = offers.offers(node, class_name, place & usable)
        if in_cores:
            found = [offers.counting_cores(node, class_name, offer) for offer in found]
        counted = CpuSet.union(offer.usable for offer in found)
        if part := min(count, most, len(counted)):
            cores = offers.choose(node, class_name, found, part) or []
            taken += cores
            count -= len(node.topology.cpus_of(cores) & counted)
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


def _share_of_gpu(node: Node, request: LeaseRequest, gpu: Device) -> dict[CpuSet, int]:
    """The places that it comes from, each with its count of cores."""
    name, topology = request.class_name, node.topology
    (own, package), homes = neighbourhood(topology, gpu), nearness.gpus_beside(topology, gpu)
    if not homes or name not in node.hp_classes:
        problem = "give a count of CPUs: only a GPU has a share, and only of HP cores"
        raise Invalid("INVALID_FIELD", problem, field="cpu_count")

    def divide(where: str, area: CpuSet, gpus: dict[int, CpuSet], cores: int) -> Shares:
        if cores < len(gpus):
            problem = f"the {len(gpus)} GPUs of {where} cannot share {cores} HP cores"
            raise _no_room(node, request, area, f"{problem}, so give a count")
        return nearness.shares_of(node, name, area, gpus, cores // len(gpus))

    in_package = nearness.hp_cores_if_empty(node, name, package).total()
    shares = divide("the package", package, homes, in_package)
    reach = (request.within or package) | own
    area = package & CpuSet.union(cpus for cpus in topology.numa_nodes.values() if cpus & reach)
    if area != package:
        # It must not make up for the nodes that it cannot reach from its neighbours' part.
        neighbours = {index: home for index, home in homes.items() if home <= area}
        theirs = sum(n for i in neighbours for place, n in shares[i].items() if place <= area)
        shares = divide("the caller's NUMA nodes", area, neighbours, theirs)
    return shares[gpu.gpu_index]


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
