"""The allocator's replies, for people."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from google.protobuf.message import Message

from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.cli.common.output import print_line, print_table, print_warnings
from turboroom.cli.pct.core_map import draw_cores
from turboroom.core.sst.types import NO_LIMIT_MHZ
from turboroom.runtime.cpuset import CpuSet

if TYPE_CHECKING:
    from turboroom.pct.trade import SpeedChange

MODES = {
    pb.MODE_DISABLED: "disabled",
    pb.MODE_MANAGED: "managed",
    pb.MODE_ASSOC_ONLY: "association only",
}


def show(reply: Message) -> None:
    match reply:
        case pb.GetStatusResponse():
            _show_status(reply)
        case pb.ActiveResponse():
            print_line("active" if reply.active else "disabled")
        case pb.ConfigureResponse():
            print_line(f"Mode: {MODES[reply.mode]}")
        case pb.UseClassResponse():
            print_line(f"Associated CPUs: {reply.associated_cpus or 'none'}")
        case pb.FreeClassCapacityResponse():
            print_line(str(reply.capacity))
        case pb.HintsResponse():
            _show_hints(reply)
        case pb.AcquireResponse():
            print_line(f"Leased CPUs: {reply.lease.cpus}")
        case pb.ReleaseResponse():
            print_line("Released.")
        case pb.ListLeasesResponse():
            _show_leases(reply.leases)
        case pb.ListGpusResponse():
            _show_gpus(reply.gpus)
        case pb.ShutdownResponse():
            print_line(
                "Mode: disabled" + ("" if reply.warnings else "; the hardware is as it was found")
            )
    print_warnings(getattr(reply, "warnings", ()))


def show_trade(changes: Sequence["pb.SpeedChange | SpeedChange"]) -> None:
    if not changes:
        print_line("The machine does not tell its all-core turbo, so the trade is not known.")
        return
    total = sum(change.core_count for change in changes)
    print_line(f"The trade for the {total} cores, while all are busy and every HP core is leased:")
    for change in changes:
        count, before, after = change.core_count, change.before_mhz, change.after_mhz
        ending = "s" if count == 1 else ""
        if after == before:
            print_line(f"  {count} stay{ending} at {before} MHz")
        else:
            verb, step = "gain" if after > before else "lose", abs(after - before)
            print_line(f"  {count} {verb}{ending} {step} MHz, from {before} to {after}")


def _show_hints(hints: pb.HintsResponse) -> None:
    rows = [
        (advice, hint.name, cpus)
        for advice, listed in (("prefer", hints.prefer), ("avoid", hints.avoid))
        for hint in listed
        for cpus in hint.cpus
    ]
    if rows:
        print_table(["Advice", "Hint", "CPUs, best set first"], rows)
    else:
        print_line("No hints.")


def _show_status(status: pb.GetStatusResponse) -> None:
    print_line(f"Mode: {MODES[status.mode]}{' (emulated hardware)' if status.emulated else ''}")
    if not status.punits:
        return
    print_line(f"Allowed CPUs: {status.allowed or 'none'}")
    if status.reserved:
        print_line(f"Reserved CPUs: {status.reserved}")
    if status.drift_repair_count:
        print_line(f"Repairs of drift: {status.drift_repair_count}")
    draw_cores(status)
    if status.classes:
        rows = [_class_row(each, status) for each in status.classes]
        print_table(["Class", ">CLOS", "HP", "Limits, MHz", ">Acquirable", "CPUs given"], rows)
    print_table(
        [">Package", ">Punit", "TF", "CP", ">HP CPUs in use", ">Guaranteed", ">At most"],
        map(_punit_row, status.punits),
    )
    show_core_groups(status)
    if status.leases:
        _show_leases(status.leases)


def _show_leases(leases: Sequence[pb.Lease]) -> None:
    rows = [(each.id, each.class_name, each.cpus, _holder(each)) for each in leases]
    if rows:
        print_table(["Lease", "Class", "CPUs", "Held by"], rows)
    else:
        print_line("No leases.")


def _show_gpus(gpus: Sequence[pb.Gpu]) -> None:
    rows = [
        (index, gpu.pci_address, gpu.numa_node if gpu.HasField("numa_node") else "?", gpu.uuid)
        for index, gpu in enumerate(gpus)
    ]
    if rows:
        print_table([">GPU", "PCI address", ">NUMA node", "UUID"], rows)
    else:
        print_line("NVIDIA's driver lists no GPU.")


def _holder(lease: pb.Lease) -> str:
    if lease.holder:
        return f"pod {lease.holder}"
    return f"process {lease.pid}" if lease.pid else "-"


def show_core_groups(status: pb.GetStatusResponse) -> None:
    print_table(
        [">Package", ">Punit", ">CLOS", "CPUs", ">MHz"],
        [
            (g.package_id, g.punit_id, g.clos_id, g.cpus, g.frequency_mhz or "?")
            for g in status.core_groups
        ],
    )


def _class_row(cpu_class: pb.ClassStatus, status: pb.GetStatusResponse) -> tuple[object, ...]:
    if not cpu_class.HasField("clos_id"):
        return cpu_class.name, "-", "no", "-", "-", cpu_class.cpus
    clos = status.clos[cpu_class.clos_id]
    limits = f"{clos.min_mhz} to {'any' if clos.max_mhz == NO_LIMIT_MHZ else clos.max_mhz}"
    return (
        cpu_class.name,
        clos.id,
        "yes" if cpu_class.high_priority else "no",
        limits,
        cpu_class.acquirable,
        cpu_class.cpus,
    )


def _punit_row(punit: pb.Punit) -> tuple[object, ...]:
    switches = ["on" if enabled else "off" for enabled in (punit.tf_enabled, punit.cp_enabled)]
    in_use = len(CpuSet.parse(punit.hp_cpus_in_use))
    counts = (in_use, punit.guaranteed_hp_cpus, punit.max_hp_cpus)
    return punit.package_id, punit.punit_id, *switches, *counts
