"""Writes the reading of a machine as a platform file.

A value that the format cannot hold gets the nearest that it can. The file is then emulated and read
again, so every such value is named in a warning, whatever the cause.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from turboroom.cli.pct.capture_reading import Reading, differences, read_machine
from turboroom.core.sst.types import CLOS_COUNT, STEP_MHZ, CorePower, Limits
from turboroom.emulator.machine import EmulatedMachine
from turboroom.emulator.platform import FORMAT_VERSION, MAX_MHZ, parse_platform
from turboroom.pct.cpufreq import Cpufreq
from turboroom.pct.topology import Punit, Topology
from turboroom.runtime import documents
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.yaml_reader import read_yaml

_HEADER = """\
# A capture of {machine}, for `turboroom pct serve --emulate FILE`.
# These are not read, and have the emulator's defaults: the performance level, whether BF is on,
# and whether the firmware refuses or delays writes.
"""
_USUAL_MIN_MHZ = 800

Document = dict[str, Any]


def platform_file(reading: Reading) -> tuple[str, list[str]]:
    """The file's text, and the ways in which it differs from the machine."""
    body = yaml.safe_dump(_platform(reading), sort_keys=False, default_flow_style=None, width=100)
    with documents.naming_file("no platform file can describe this machine"):
        platform = parse_platform("capture", read_yaml(body.encode()))
    warnings = reading.left_out + differences(reading, read_machine(EmulatedMachine(platform)))
    header = _HEADER.format(machine="an emulated machine" if reading.emulated else "a real machine")
    return header + "".join(f"# Warning: {warning}.\n" for warning in warnings) + body, warnings


def _platform(reading: Reading) -> Document:
    topology, registers = reading.topology, reading.registers
    # What the first punit with CP has stands for the machine. Others state how they differ.
    with_cp = [punit.id for punit in topology.compute_punits if punit.features.core_power]
    first = next(iter([*with_cp, *registers.core_power]), None)
    cp_enabled = bool(first and registers.core_power[first].enabled)
    limits = [registers.limits[first, clos] for clos in range(CLOS_COUNT) if first]

    document: Document = {"version": FORMAT_VERSION}
    if reading.has_mailbox:
        document |= {"interface": "mailbox"} | _if_set(no_mmio=not reading.has_mmio)
    else:
        document |= {"interface": "tpmi", "api_version": reading.api_version}
    document |= _if_set(hwp_disabled=reading.hwp_disabled)
    document["freq_mhz"] = frequencies = _frequencies(topology)
    document |= _if_set(cpufreq=_cpufreq(reading.cpufreq, frequencies))
    document |= {"cp_enabled": cp_enabled} if first else {"no_cp": True}
    document["punits"] = [
        {"package": punit.id.package, "id": punit.id.punit}
        | _cores(punit, topology.numa_nodes)
        | _turbo(punit, reading)
        | _own_core_power(punit, reading, cp_enabled, limits)
        for punit in topology.punits
    ]
    for clos, its_limits in enumerate(limits):
        cpus = topology.cpus_of(core for core, its in registers.clos.items() if its == clos)
        document.setdefault("clos", []).append(_clos(clos, its_limits) | _if_set(cpus=str(cpus)))
    if any(len(_nodes_of(punit, topology.numa_nodes)) > 1 for punit in topology.punits):
        nodes = topology.numa_nodes.items()
        document["numa_nodes"] = [{"id": id, "cpus": str(cpus)} for id, cpus in nodes]
    gpus = [
        {"pci_address": address, "numa_node": -1 if node is None else node}
        for address, node in reading.gpu_nodes.items()
    ]
    return document | _if_set(gpus=gpus)


def _if_set(**values: object) -> Document:
    return {key: value for key, value in values.items() if value}


def _nearest_mhz(mhz: int, least: int = STEP_MHZ) -> int:
    return min(max(round(mhz / STEP_MHZ) * STEP_MHZ, least), MAX_MHZ)


def _frequencies(topology: Topology) -> Document:
    found, features = topology.frequencies, topology.compute_punits[0].features
    least = _nearest_mhz(found.min_mhz or _USUAL_MIN_MHZ)
    base = _nearest_mhz(found.base_mhz, least)
    turbo = _nearest_mhz(found.turbo_mhz, base)
    clip = next((punit.features.lp_clip_mhz for punit in topology.punits if punit.has_tf), 0)
    return {"min": least, "base": base, "turbo": turbo} | _if_set(
        all_core_turbo=features.all_core_mhz
        and min(_nearest_mhz(features.all_core_mhz, base), turbo),
        lp_clip=clip and min(_nearest_mhz(clip, least), turbo),
    )


def _cpufreq(found: Cpufreq, frequencies: Document) -> Document:
    usual = frequencies["base" if found.no_turbo else "turbo"]
    lower: dict[int, list[int]] = defaultdict(list)
    for cpu, mhz in found.scaling_max_mhz.items():
        if mhz < usual:
            lower[mhz].append(cpu)
    return _if_set(
        no_turbo=found.no_turbo,
        max_perf_pct=found.max_perf_pct if found.max_perf_pct < 100 else None,
        scaling_max=[{"cpus": str(CpuSet.of(cpus)), "mhz": mhz} for mhz, cpus in lower.items()],
    )


def _nodes_of(punit: Punit, numa_nodes: Mapping[int, CpuSet]) -> list[int]:
    return [node for node, cpus in numa_nodes.items() if cpus & punit.cpus]


def _cores(punit: Punit, numa_nodes: Mapping[int, CpuSet]) -> Document:
    if not punit.cores:
        return {}
    document: Document
    if {len(cpus) for cpus in punit.cores.values()} in ({1}, {2}):
        columns = zip(*punit.cores.values(), strict=True)
        document = dict(zip(("cpus", "siblings"), map(_in_order, columns), strict=False))
    else:
        document = {"cores": [str(cpus) for cpus in punit.cores.values()]}
    document["core_ids"] = _in_order(core.core for core in punit.cores)
    if len(nodes := _nodes_of(punit, numa_nodes)) == 1:
        document["numa_node"] = nodes[0]
    with_bf = [cpus for core, cpus in punit.cores.items() if core.core in punit.features.bf_cores]
    return document | _if_set(bf_cpus=str(CpuSet.union(with_bf)))


def _in_order(numbers: Iterable[int]) -> str:
    """A CPU list that keeps the order, which pairs each number with its core."""
    runs = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    return ",".join(str(CpuSet.of(number for _, number in run)) for _, run in runs)


def _turbo(punit: Punit, reading: Reading) -> Document:
    if not punit.has_tf:
        if punit.id in reading.registers.turbo:
            return _if_set(tf_enabled=reading.registers.turbo[punit.id])
        beside_tf = any(id.package == punit.id.package for id in reading.registers.turbo)
        return _if_set(no_tf_switch=beside_tf and not punit.cores)
    enabled = reading.registers.turbo[punit.id]
    if reading.has_mailbox:  # Its emulated firmware never has TF on without CP.
        enabled &= reading.registers.core_power.get(punit.id, CorePower(False, False)).enabled
    buckets = sorted(punit.features.tf_buckets, key=lambda bucket: bucket.cores)
    listed = [{"cores": cores, "mhz": _nearest_mhz(mhz)} for cores, mhz in buckets]
    return {"tf_buckets": listed, "tf_enabled": enabled}


def _own_core_power(
    punit: Punit, reading: Reading, cp_enabled: bool, limits: list[Limits]
) -> Document:
    if not punit.features.core_power:
        return _if_set(no_cp=bool(limits))
    document: Document = {}
    power = reading.registers.core_power[punit.id]
    if power.enabled != cp_enabled:
        document["cp_enabled"] = power.enabled
    if power.ordered != power.enabled:
        document["cp_ordered"] = power.ordered
    own = [reading.registers.limits[punit.id, clos] for clos in range(CLOS_COUNT)]
    differing = [_clos(clos, own[clos]) for clos in range(CLOS_COUNT) if own[clos] != limits[clos]]
    return document | _if_set(clos=differing)


def _clos(id: int, limits: Limits) -> Document:
    least, most = _nearest_mhz(limits.min_mhz, 0), _nearest_mhz(limits.max_mhz, 0)
    return {"id": id, "min_mhz": least, "max_mhz": most} | _if_set(weight=limits.weight)
