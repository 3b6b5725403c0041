"""Which cores a new lease could have, and which of them it gets."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, zip_longest
from typing import NamedTuple

from turboroom.core.sst.types import CoreId
from turboroom.pct.books import Lease, LeaseRequest
from turboroom.pct.node import HARDWARE_HP_CLOSES, Node, PunitBudget
from turboroom.pct.settings import Settings
from turboroom.runtime.cpuset import ALL_CPUS, CpuSet


class Offer(NamedTuple):
    """The cores of one punit that leases of a class could take together, best first."""

    budget: PunitBudget
    cores: list[CoreId]
    usable: CpuSet  # Their threads that the caller can run on.
    in_place_cpu_count: int  # Those already in the class's CLOS.
    free_cpu_count: int  # Before the HP budget is applied.

    @property
    def cpu_count(self) -> int:
        return len(self.usable)


def free_cores(node: Node) -> list[CoreId]:
    """Cores that UseClass made HP have an owner too."""
    return node.topology.cores_of(node.unleased - node.hp_in_use)


def offers(node: Node, class_name: str, among: CpuSet | None = None) -> list[Offer]:
    """One for each punit. `among` narrows the cores that are looked at, and the CPUs counted."""
    among = node.topology.cpus if among is None else among
    free = [core for core in free_cores(node) if node.topology.cores[core] & among]
    return [_offer(node, class_name, budget, free, among) for budget in node.budgets]


def _offer(
    node: Node, class_name: str, budget: PunitBudget, free: list[CoreId], among: CpuSet
) -> Offer:
    clos, punit, now = node.clos_of[class_name], budget.punit, node.registers.clos
    free = [core for core in free if core in punit.cores]
    is_hp = class_name in node.hp_classes
    cores = sorted(
        free,
        key=lambda core: (
            now[core] != clos,
            (core in node.charged_cores) != is_hp,
            core in node.books.class_of,
            not punit.cores[core] <= among,
            (core in node.delivered_hp) != is_hp,
            (core.core in punit.features.bf_cores) != is_hp,
        ),
    )
    if is_hp and not budget.eligible:
        cores = []
    elif is_hp or (clos in HARDWARE_HP_CLOSES and budget.eligible):
        cores = _within_budget(node, budget, cores, is_hp)
    cpus_of = node.topology.cpus_of
    in_place = cpus_of(core for core in cores if now[core] == clos)
    usable = cpus_of(cores) & among
    return Offer(budget, cores, usable, len(in_place & among), len(cpus_of(free) & among))


def counting_cores(node: Node, class_name: str, offer: Offer) -> Offer:
    """One thread stands for each core, however many it has online."""
    threads = {core: min(node.topology.cores[core] & offer.usable) for core in offer.cores}
    in_place = sum(node.registers.clos[core] == node.clos_of[class_name] for core in offer.cores)
    return offer._replace(usable=CpuSet.of(threads.values()), in_place_cpu_count=in_place)


def _within_budget(
    node: Node, budget: PunitBudget, cores: list[CoreId], is_hp: bool
) -> list[CoreId]:
    punit = budget.punit
    guaranteed = budget.guaranteed // punit.threads_per_core
    room = guaranteed - sum(core[:2] == punit.id for core in node.charged_cores)
    affordable = []
    for core in cores:
        if core in node.charged_cores:
            affordable.append(core)
        elif room > 0:
            affordable.append(core)
            room -= 1
    if not is_hp:
        return affordable
    # Even where others have overfilled the punit, we promise no more than it guarantees.
    promised = sum(core[:2] == punit.id for core in node.hp_cores)
    return affordable[: max(0, guaranteed - promised)]


def core_count_if_empty(node: Node, class_name: str, offer: Offer, among: CpuSet = ALL_CPUS) -> int:
    """With the cores in use that it competes with: those of HP classes, or other leased ones."""
    punit, is_hp = offer.budget.punit, class_name in node.hp_classes
    in_use = node.hp_cores if is_hp else node.lease_of.keys() - node.hp_cores
    count = len(offer.cores) + sum(
        core[:2] == punit.id and bool(node.books.threads_of.get(core, among) & among)
        for core in in_use
    )
    if not is_hp:
        return count
    return min(count, offer.budget.guaranteed // punit.threads_per_core) * offer.budget.eligible


def as_if_leased(node: Node, class_name: str, cores: Sequence[CoreId]) -> Node:
    previous = {core: node.registers.clos[core] for core in cores}
    request = LeaseRequest("", class_name, 0)
    lease = Lease(request, node.topology.cpus_of(cores), tuple(cores), previous)
    # No real lease has a line break in its id.
    leases = {**node.books.leases, f"\n{len(node.books.leases)}": lease}
    moved = Settings(clos=dict.fromkeys(cores, node.clos_of[class_name]))
    return replace(node, registers=node.registers | moved, books=replace(node.books, leases=leases))


def choose(
    node: Node, class_name: str, found: Sequence[Offer], count: int, span_packages: bool = False
) -> list[CoreId] | None:
    """Cores for `count` CPUs: from one punit, else from one package, else evenly from all."""
    is_hp = class_name in node.hp_classes
    usable = CpuSet.union(offer.usable for offer in found)

    def merit(group: Sequence[Offer]) -> tuple[int, ...]:
        """The order of the hints; lower is better. Ties stay in the order of the ids."""
        return (
            sum(offer.in_place_cpu_count for offer in group) < count,
            not is_hp and any(offer.budget.punit.cpus & node.hp_in_use for offer in group),
            -sum(offer.cpu_count for offer in group),
            -sum(offer.free_cpu_count for offer in group),
        )

    def best_first(group: Sequence[Offer]) -> list[CoreId]:
        best = sorted(group, key=lambda offer: merit([offer]))
        cores = [core for offer in best for core in offer.cores]
        return sorted(cores, key=lambda core: node.registers.clos[core] != node.clos_of[class_name])

    for groups in ([[offer] for offer in found], by_package(found)):
        fitting = [group for group in groups if sum(offer.cpu_count for offer in group) >= count]
        if fitting:
            return _first_cores(node, best_first(min(fitting, key=merit)), usable, count)
    if span_packages and len(usable) >= count:
        cores = [core for group in by_package(found) for core in best_first(group)]
        return _first_cores(node, packages_in_turns(cores), usable, count)
    return None


def packages_in_turns(cores: Sequence[CoreId]) -> list[CoreId]:
    """A core of each package, then the next of each, so that any start of the list is even."""
    packages = sorted({core.package for core in cores})
    turns = zip_longest(*([core for core in cores if core.package == each] for each in packages))
    return [core for turn in turns for core in turn if core is not None]


def by_package(found: Sequence[Offer]) -> list[list[Offer]]:
    return [list(group) for _, group in groupby(found, lambda offer: offer.budget.punit.id.package)]


def _first_cores(node: Node, cores: list[CoreId], usable: CpuSet, count: int) -> list[CoreId]:
    taken = []
    for core in cores:
        if count > 0:
            taken.append(core)
            count -= len(node.topology.cores[core] & usable)
    return taken


def shared_cpus_near(node: Node, lease: Lease) -> CpuSet:
    """Ordinary CPUs in the NUMA node of its device or of its cores, or else in the same package."""
    topology, device = node.topology, lease.request.near
    ordinary = node.unleased - node.hp_in_use - node.fast_cpus
    numa = CpuSet.union(members for members in topology.numa_nodes.values() if members & lease.cpus)
    if device and device.numa_node is not None:
        numa = topology.numa_nodes.get(device.numa_node, numa)
    package = topology.packages_around(lease.cpus)
    return ordinary & numa & package or ordinary & package
