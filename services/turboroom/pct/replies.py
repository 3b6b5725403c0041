"""Turns a node's state into protobuf messages."""

import uuid
from collections.abc import Iterable, Iterator, Mapping

from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.core.sst.types import CLOS_COUNT
from turboroom.pct import offers, warnings
from turboroom.pct.allocator import Configured, Status
from turboroom.pct.books import Lease
from turboroom.pct.config import Mode
from turboroom.pct.devices import Gpu
from turboroom.pct.faults import faults
from turboroom.pct.node import Node, PunitBudget
from turboroom.pct.placement import Hints
from turboroom.pct.speed import busy_mhz

MODES = {
    Mode.DISABLED: pb.MODE_DISABLED,
    Mode.MANAGED: pb.MODE_MANAGED,
    Mode.ASSOC_ONLY: pb.MODE_ASSOC_ONLY,
}


def configure_response(result: Configured) -> pb.ConfigureResponse:
    trade = [pb.SpeedChange(**change._asdict()) for change in result.trade]
    return pb.ConfigureResponse(mode=MODES[result.mode], warnings=result.warnings, trade=trade)


def hints_response(hints: Hints) -> pb.HintsResponse:
    reply = pb.HintsResponse()
    for name, candidates in hints.prefer.items():
        reply.prefer.add(name=name, cpus=map(str, candidates))
    for name, candidates in hints.avoid.items():
        reply.avoid.add(name=name, cpus=map(str, candidates))
    return reply


def gpus_response(gpus: Iterable[Gpu], emulated: bool) -> pb.ListGpusResponse:
    reply = pb.ListGpusResponse()
    for address, id, numa_node, device_file in gpus:
        # A file of an emulated GPU's name would be another GPU's, on the caller's real machine.
        file = "" if emulated else device_file
        reply.gpus.add(pci_address=address, uuid=id, numa_node=numa_node, device_file=file)
    return reply


_INSTANCE_ID = uuid.uuid4().hex


def status_response(status: Status, node_name: str = "") -> pb.GetStatusResponse:
    node = status.node
    # Classes that share a CLOS have the same offers.
    one_of = {clos: name for name, clos in node.clos_of.items()}
    by_clos = {clos: offers.offers(node, name) for clos, name in one_of.items()}
    offered = {name: by_clos[clos] for name, clos in node.clos_of.items()}
    for_hp = [0] * len(node.budgets)
    if node.hp_classes:
        for_hp = [offer.cpu_count for offer in offered[min(node.hp_classes)]]
    return pb.GetStatusResponse(
        node_name=node_name,
        instance_id=_INSTANCE_ID,
        mode=MODES[node.mode],
        emulated=status.emulated,
        punits=[
            _punit(node, budget, count) for budget, count in zip(node.budgets, for_hp, strict=True)
        ],
        clos=[_clos(node, clos) for clos in range(CLOS_COUNT)] if node.budgets else [],
        warnings=status.warnings,
        allowed=str(node.allowed),
        reserved=str(node.reserved),
        classes=[
            _class(node, each.name, offered.get(each.name, []))
            for each in node.books.config.classes
        ],
        core_groups=_core_groups(status),
        leases=leases(node, status.holders),
        drift_repair_count=status.repair_count,
        cores=_cores(node),
        faults=[
            pb.Fault(cause=fault.cause, cpus=str(fault.cpus), message=str(fault))
            for fault in faults(node)
        ],
    )


def leases(node: Node, holders: Mapping[str, str]) -> list[pb.Lease]:
    return [_lease(lease, holders.get(id, "")) for id, lease in sorted(node.books.leases.items())]


def acquire_response(lease: Lease, node: Node, emulated: bool) -> pb.AcquireResponse:
    return pb.AcquireResponse(
        lease=_lease(lease),
        warnings=warnings.about_lease(node, lease),
        shared_cpus=str(offers.shared_cpus_near(node, lease)),
        emulated=emulated,
    )


def _lease(lease: Lease, holder: str = "") -> pb.Lease:
    request = lease.request
    pid = request.process.pid if request.process else 0
    return pb.Lease(
        id=request.id, class_name=request.class_name, cpus=str(lease.cpus), pid=pid, holder=holder
    )


def _cores(node: Node) -> Iterator[pb.Core]:
    numa_node_of = {cpu: id for id, cpus in node.topology.numa_nodes.items() for cpu in cpus}
    for core, cpus in node.topology.cores.items():
        yield pb.Core(
            cpus=str(cpus),
            numa_node=numa_node_of.get(min(cpus), 0),
            clos_id=node.registers.clos[core],
            class_name=node.class_of.get(core, ""),
            lease_id=node.lease_of[core].request.id if core in node.lease_of else "",
        )


def _punit(node: Node, budget: PunitBudget, acquirable: int) -> pb.Punit:
    punit = budget.punit
    return pb.Punit(
        package_id=punit.id.package,
        punit_id=punit.id.punit,
        cpus=str(punit.cpus),
        tf_enabled=node.tf_enabled(punit),
        cp_enabled=node.registers.core_power[punit.id].enabled,
        guaranteed_hp_cpus=min(budget.guaranteed, len(punit.cpus)),
        max_hp_cpus=min(max(budget.maximum, budget.guaranteed), len(punit.cpus)),
        hp_eligible=budget.eligible,
        hp_cpus_in_use=str(punit.cpus & node.hp_in_use),
        acquirable_hp_cpus=acquirable,
    )


def _clos(node: Node, clos: int) -> pb.Clos:
    limits, cpus = node.limits(clos), node.clos_cpus[clos]
    return pb.Clos(id=clos, min_mhz=limits.min_mhz, max_mhz=limits.max_mhz, cpus=str(cpus))


def _class(node: Node, name: str, offered: list[offers.Offer]) -> pb.ClassStatus:
    return pb.ClassStatus(
        name=name,
        clos_id=node.books.config.clos_of.get(name),
        high_priority=name in node.hp_classes,
        cpus=str(node.topology.cpus_of(c for c, its in node.class_of.items() if its == name)),
        acquirable=sum(offer.cpu_count for offer in offered),
        packages=[
            pb.PackageRoom(
                package_id=group[0].budget.punit.id.package,
                core_count=sum(offers.core_count_if_empty(node, name, each) for each in group),
                free_core_count=sum(len(each.cores) for each in group),
            )
            for group in offers.by_package(offered)
        ],
    )


def _core_groups(status: Status) -> Iterator[pb.CoreGroup]:
    topology = status.node.topology
    for budget in status.node.budgets:
        punit = budget.punit
        for clos, members in enumerate(status.node.clos_cpus):
            if cpus := punit.cpus & members:
                yield pb.CoreGroup(
                    package_id=punit.id.package,
                    punit_id=punit.id.punit,
                    clos_id=clos,
                    cpus=str(cpus),
                    frequency_mhz=max(status.core_mhz[core] for core in topology.cores_of(cpus)),
                    promised_mhz=busy_mhz(status.node, budget, clos),
                )
