"""Turns a node's state into protobuf messages."""

from collections.abc import Iterator

from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.core.sst_types import CLOS_COUNT
from turboroom.pct.allocator import Status
from turboroom.pct.config import Mode
from turboroom.pct.node import Node, PunitBudget
from turboroom.pct.placement import Hints, Preference
from turboroom.runtime.cpuset import NO_CPUS

MODES = {
    Mode.DISABLED: pb.MODE_DISABLED,
    Mode.MANAGED: pb.MODE_MANAGED,
    Mode.ASSOC_ONLY: pb.MODE_ASSOC_ONLY,
}


def hints_response(hints: Hints) -> pb.HintsResponse:
    return pb.HintsResponse(
        prefer=map(_preference, hints.prefer), avoid=map(_preference, hints.avoid)
    )


def _preference(preference: Preference) -> pb.CpuPreference:
    return pb.CpuPreference(name=preference.name, cpus=map(str, preference.candidates))


def status_response(status: Status) -> pb.GetStatusResponse:
    node = status.node
    return pb.GetStatusResponse(
        mode=MODES[node.mode],
        emulated=status.emulated,
        punits=[_punit(node, budget) for budget in node.budgets],
        clos=[_clos(node, clos) for clos in range(CLOS_COUNT)] if node.budgets else [],
        warnings=status.warnings,
        allowed=str(node.allowed),
        classes=[_class(node, cpu_class.name) for cpu_class in node.books.config.classes],
        core_groups=_core_groups(status),
    )


def _punit(node: Node, budget: PunitBudget) -> pb.Punit:
    punit = budget.punit
    return pb.Punit(
        package_id=punit.id.package,
        punit_id=punit.id.punit,
        cpus=str(punit.cpus),
        tf_enabled=node.tf_enabled(punit),
        cp_enabled=node.registers.core_power[punit.id].enabled,
        guaranteed_hp_cpus=budget.guaranteed,
        max_hp_cpus=budget.maximum,
        hp_eligible=budget.eligible,
        hp_cpus_in_use=str(punit.cpus & node.hp_in_use),
    )


def _clos(node: Node, clos: int) -> pb.Clos:
    limits, cpus = node.limits(clos), node.clos_cpus[clos]
    return pb.Clos(id=clos, min_mhz=limits.min_mhz, max_mhz=limits.max_mhz, cpus=str(cpus))


def _class(node: Node, name: str) -> pb.ClassStatus:
    return pb.ClassStatus(
        name=name,
        clos_id=node.books.config.clos_of.get(name),
        high_priority=name in node.hp_classes,
        cpus=str(node.books.members.get(name, NO_CPUS)),
    )


def _core_groups(status: Status) -> Iterator[pb.CoreGroup]:
    topology = status.node.topology
    for punit in topology.compute_punits:
        for clos, members in enumerate(status.node.clos_cpus):
            if cpus := punit.cpus & members:
                yield pb.CoreGroup(
                    package_id=punit.id.package,
                    punit_id=punit.id.punit,
                    clos_id=clos,
                    cpus=str(cpus),
                    frequency_mhz=max(status.core_mhz[core] for core in topology.cores_of(cpus)),
                )
