"""Which cores a new lease could have, and which of them it gets."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from turboroom.core.sst.types import CoreId
from turboroom.pct.node import HARDWARE_HP_CLOSES, Node, PunitBudget
from turboroom.runtime.cpuset import CpuSet


class Offer(NamedTuple):
    """The cores of one punit that leases of a class could take together, best first."""

    budget: PunitBudget
    cores: list[CoreId]
    cpu_count: int
    in_place_cpu_count: int  # Those already in the class's CLOS.
    free_cpu_count: int  # Before the HP budget is applied.


def free_cores(node: Node) -> list[CoreId]:
    """Cores that UseClass made HP have an owner too."""
    return node.topology.cores_of(node.allowed - node.leased - node.hp_in_use)


def offers(node: Node, class_name: str, among: CpuSet | None = None) -> list[Offer]:
    """One for each punit. `among` narrows the cores that are looked at."""
    free = [c for c in free_cores(node) if among is None or node.topology.cores[c] & among]
    return [
        _offer(node, class_name, budget, [core for core in free if core in budget.punit.cores])
        for budget in node.budgets
    ]


def _offer(node: Node, class_name: str, budget: PunitBudget, free: list[CoreId]) -> Offer:
    clos, punit, now = node.clos_of[class_name], budget.punit, node.registers.clos
    is_hp = class_name in node.hp_classes
    cores = sorted(
        free,
        key=lambda core: (
            now[core] != clos,
            (core in node.charged_cores) != is_hp,
            core in node.books.class_of,
            (core.core in punit.features.bf_cores) != is_hp,
        ),
    )
    if is_hp and not budget.eligible:
        cores = []
    elif is_hp or (clos in HARDWARE_HP_CLOSES and budget.eligible):
        cores = _within_budget(node, budget, cores, is_hp)
    cpus_of = node.topology.cpus_of
    in_place = cpus_of(core for core in cores if now[core] == clos)
    return Offer(budget, cores, len(cpus_of(cores)), len(in_place), len(cpus_of(free)))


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


def core_count_if_empty(node: Node, class_name: str, offer: Offer) -> int:
    """With the cores in use that it competes with: those of HP classes, or other leased ones."""
    punit = offer.budget.punit
    if class_name not in node.hp_classes:
        return len(offer.cores) + sum(
            c[:2] == punit.id for c in node.lease_of.keys() - node.hp_cores
        )
    count = len(offer.cores) + sum(core[:2] == punit.id for core in node.hp_cores)
    return min(count, offer.budget.guaranteed // punit.threads_per_core) * offer.budget.eligible


def choose(node: Node, class_name: str, found: Sequence[Offer], count: int) -> list[CoreId] | None:
    """Cores for `count` CPUs, from one punit if that can be, else from one package."""
    is_hp = class_name in node.hp_classes

    def merit(group: Sequence[Offer]) -> tuple[int, ...]:
        """The order of the hints; lower is better. Ties stay in the order of the ids."""
        return (
            sum(offer.in_place_cpu_count for offer in group) < count,
            not is_hp and any(offer.budget.punit.cpus & node.hp_in_use for offer in group),
            -sum(offer.cpu_count for offer in group),
            -sum(offer.free_cpu_count for offer in group),
        )

    for groups in ([[offer] for offer in found], by_package(found)):
        fitting = [group for group in groups if sum(offer.cpu_count for offer in group) >= count]
        if fitting:
            best = sorted(min(fitting, key=merit), key=lambda offer: merit([offer]))
            cores = [core for offer in best for core in offer.cores]
            cores.sort(key=lambda core: node.registers.clos[core] != node.clos_of[class_name])
            return _first_cores(node, cores, count)
    return None


def by_package(found: Sequence[Offer]) -> list[list[Offer]]:
    return [list(group) for _, group in groupby(found, lambda offer: offer.budget.punit.id.package)]


def _first_cores(node: Node, cores: list[CoreId], count: int) -> list[CoreId]:
    taken = []
    for core in cores:
        if count > 0:
            taken.append(core)
            count -= len(node.topology.cores[core])
    return taken


def shared_cpus_near(node: Node, cpus: CpuSet) -> CpuSet:
    """Ordinary CPUs in the same NUMA nodes, or else in the same package."""
    ordinary = node.allowed - node.leased - node.hp_in_use - node.fast_cpus
    numa = CpuSet.union(members for members in node.topology.numa_nodes.values() if members & cpus)
    packages = {core.package for core in node.topology.cores_of(cpus)}
    package = CpuSet.union(p.cpus for p in node.topology.punits if p.id.package in packages)
    return ordinary & numa & package or ordinary & package
