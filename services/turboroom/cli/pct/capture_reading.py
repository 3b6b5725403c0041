"""Reads all that a capture holds of a machine, and compares two such readings."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from turboroom.core.sst.driver import Driver
from turboroom.pct import diagnosis
from turboroom.pct.cpufreq import Cpufreq, read_cpufreq
from turboroom.pct.devices import list_gpus
from turboroom.pct.hardware import Hardware
from turboroom.pct.host import CPU_DIR, Host
from turboroom.pct.settings import Settings
from turboroom.pct.topology import Topology
from turboroom.runtime.cpuset import NO_CPUS, CpuSet
from turboroom.runtime.errors import Unavailable


@dataclass(frozen=True)
class Reading:
    """Nothing here identifies the host."""

    emulated: bool
    api_version: int
    has_mmio: bool
    hwp_disabled: bool
    topology: Topology
    registers: Settings
    cpufreq: Cpufreq
    gpu_nodes: dict[str, int | None]  # By PCI address.
    left_out: list[str]  # A sentence for each thing that could not be read or has no key.

    @property
    def has_mailbox(self) -> bool:
        return self.api_version == 1


def read_machine(host: Host) -> Reading:
    with contextlib.closing(Hardware(host, needs_cp=False)) as hardware:
        hardware.discover_if_changed()
        if hardware.absent_reason:
            raise Unavailable("HARDWARE_FAILURE", hardware.absent_reason)
        topology, registers = hardware.topology, hardware.read()
        with contextlib.closing(host.open_device()) as port:
            api_version, _, has_mmio = Driver(port, 0).platform_info()

    left_out = []
    # The device gives stale ids for offline CPUs, so their cores are not known.
    if offline := _present_cpus(host) - topology.cpus:
        left_out.append(f"the CPUs {offline} are offline, and the file leaves them out")
    try:
        gpu_nodes = {gpu.address: gpu.numa_node for gpu in list_gpus(host)}
    except Unavailable as error:
        gpu_nodes = {}
        left_out.append(f"the file has no GPUs: {error}")
    return Reading(
        emulated=host.emulated,
        api_version=api_version,
        has_mmio=has_mmio,
        hwp_disabled=diagnosis.has_hwp(host) is False,
        topology=topology,
        registers=registers,
        cpufreq=read_cpufreq(host, topology.cpus),
        gpu_nodes=gpu_nodes,
        left_out=left_out,
    )


def _present_cpus(host: Host) -> CpuSet:
    try:
        return CpuSet.parse(host.read_text(f"{CPU_DIR}/present").strip())
    except OSError:
        return NO_CPUS


def differences(machine: Reading, copy: Reading) -> list[str]:
    found, copied = dict(_facts(machine)), dict(_facts(copy))
    return [
        f"{name}: the machine has {found.get(name) or 'none'}, "
        f"but the file gives {copied.get(name) or 'none'}"
        for name in found | copied
        if found.get(name) != copied.get(name)
    ]


def _facts(reading: Reading) -> Iterator[tuple[str, str]]:
    topology, registers, mhz = reading.topology, reading.registers, reading.topology.frequencies
    for name, value in (("minimum", mhz.min_mhz), ("base", mhz.base_mhz), ("turbo", mhz.turbo_mhz)):
        yield f"the {name} frequency", f"{value} MHz" if value else "no figure"
    for punit in topology.punits:
        buckets = (f"{cores} cores at {top} MHz" for cores, top in punit.features.tf_buckets)
        yield f"the TF buckets of {punit.id}", ", ".join(buckets)
        yield f"the BF core ids of {punit.id}", str(CpuSet.of(punit.features.bf_cores))
        if punit.cores and punit.features.all_core_mhz:
            yield f"the all-core turbo of {punit.id}", f"{punit.features.all_core_mhz} MHz"
        if punit.has_tf and punit.features.lp_clip_mhz:
            yield f"the low-priority clip of {punit.id}", f"{punit.features.lp_clip_mhz} MHz"
        for core, cpus in punit.cores.items():
            place = f" in CLOS {registers.clos[core]}" if core in registers.clos else ""
            yield f"core {core.core} of {punit.id}", f"CPUs {cpus}{place}"
    for id, enabled in registers.turbo.items():
        yield f"TF of {id}", "it on" if enabled else "it off"
    for id, power in registers.core_power.items():
        priority = "ordered" if power.ordered else "proportional"
        yield f"CP of {id}", f"it {'on' if power.enabled else 'off'} and {priority}"
    for (id, clos), (least, most, weight) in registers.limits.items():
        yield f"CLOS {clos} of {id}", f"{least} to {most} MHz at weight {weight}"
    for node, cpus in topology.numa_nodes.items():
        yield f"NUMA node {node}", f"CPUs {cpus}"
    for address, gpu_node in reading.gpu_nodes.items():
        yield f"the GPU at {address}", f"NUMA node {gpu_node}"
