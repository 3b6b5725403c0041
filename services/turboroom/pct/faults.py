"""Settings that keep CPUs from their speed, and their cures. Nothing here has an effect."""

import enum
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from turboroom.core.sst.types import NO_LIMIT_MHZ, STEP_MHZ
from turboroom.pct.config import FALLBACK_CLOS, HP_CLOS, Mode
from turboroom.pct.cpufreq import PSTATE_DIR
from turboroom.pct.node import HARDWARE_HP_CLOSES, Node
from turboroom.pct.speed import top_mhz
from turboroom.pct.topology import Punit
from turboroom.runtime.cpuset import NO_CPUS, CpuSet


class Cause(enum.StrEnum):
    CLOS_MAX = "clos_max"
    SCALING_MAX_FREQ = "scaling_max_freq"
    NO_TURBO = "no_turbo"
    MAX_PERF_PCT = "max_perf_pct"


class Fault(NamedTuple):
    cause: Cause
    cpus: CpuSet
    problem: str
    cure: str

    def __str__(self) -> str:
        return f"{self.problem}; {self.cure}"


def faults(node: Node) -> list[Fault]:
    """In any mode, and whoever made the settings."""
    return [*clos_faults(node), *cpufreq_faults(node)]


def faults_of(node: Node, cpus: CpuSet) -> list[Fault]:
    return [fault for fault in faults(node) if fault.cpus & cpus]


def clos_faults(node: Node) -> Iterator[Fault]:
    held: dict[tuple[int, int, str], CpuSet] = defaultdict(lambda: NO_CPUS)
    for punit in node.topology.compute_punits:
        for clos, members in enumerate(node.clos_cpus):
            if (cpus := members & punit.cpus) and (effect := _harm_of_limit(node, punit, clos)):
                held[clos, node.registers.limits[punit.id, clos].max_mhz, effect] |= cpus
    for (clos, max_mhz, effect), cpus in held.items():
        problem = f"CLOS {clos} has a maximum of {max_mhz} MHz, so its {_named(cpus)} {effect}"
        cure = f"run `intel-speed-select core-power config --clos {clos} --max {NO_LIMIT_MHZ}`"
        if _is_ours(node, clos):
            cure = "raise the maximum of its class in the node file"
        yield Fault(Cause.CLOS_MAX, cpus, problem, cure)


def _harm_of_limit(node: Node, punit: Punit, clos: int) -> str | None:
    max_mhz = node.registers.limits[punit.id, clos].max_mhz
    # Also with CP off: a real machine is reported to have run at 500 MHz so.
    if max_mhz < max(node.topology.frequencies.min_mhz, STEP_MHZ):
        return "can be held at the lowest frequency or below"
    if node.clos_cpus[clos] & punit.cpus & node.fast_cpus and max_mhz < top_mhz(punit):
        # A limit may well be on purpose, unless it leaves PCT nothing to give.
        all_core_mhz = 0 if _is_ours(node, clos) else punit.features.all_core_mhz
        if max_mhz <= max(all_core_mhz, node.topology.frequencies.base_mhz):
            return f"gain nothing from PCT, where they could have {top_mhz(punit)} MHz"
    return None


def _is_ours(node: Node, clos: int) -> bool:
    return node.mode is Mode.MANAGED and clos in (HP_CLOS, FALLBACK_CLOS)


def _hp_speeds(node: Node) -> dict[int, int]:
    """In MHz, for each CPU that is HP, or that managed mode would make so for a lease."""
    speeds: dict[int, int] = {}
    for punit in filter(lambda each: each.has_tf, node.topology.compute_punits):
        limits = [node.registers.limits[punit.id, clos] for clos in HARDWARE_HP_CLOSES]
        tops = [min(top_mhz(punit), each.max_mhz) for each in limits]
        if node.mode is Mode.MANAGED and node.hp_classes:
            # Linux may raise its own maximum only once the core is HP.
            own, top = node.cpufreq.cpuinfo_max_mhz, tops[HP_CLOS]
            speeds |= {cpu: min(top, own.get(cpu, top)) for cpu in punit.cpus & node.leasable}
        for clos, top in zip(HARDWARE_HP_CLOSES, tops, strict=True):
            speeds |= dict.fromkeys(punit.cpus & node.fast_cpus & node.clos_cpus[clos], top)
    return speeds


def cpufreq_faults(node: Node) -> Iterator[Fault]:
    cpufreq, wanted_mhz = node.cpufreq, _hp_speeds(node)
    if not (cpus := CpuSet.of(wanted_mhz)):
        return
    if cpufreq.no_turbo:  # It lowers every scaling_max_freq too.
        cure = f"write 0 to {PSTATE_DIR}/no_turbo, or enable turbo in the BIOS"
        yield Fault(Cause.NO_TURBO, cpus, "turbo is off, so no CPU passes the base frequency", cure)
        return
    if cpufreq.max_perf_pct < 100:
        problem = f"intel_pstate holds every CPU to {cpufreq.max_perf_pct}% of its top speed"
        yield Fault(Cause.MAX_PERF_PCT, cpus, problem, f"write 100 to {PSTATE_DIR}/max_perf_pct")
    found = cpufreq.scaling_max_mhz
    # Linux derives its figures from ratios of its own, so a part of a step is no limit.
    low = [cpu for cpu, mhz in wanted_mhz.items() if found.get(cpu, mhz) <= mhz - STEP_MHZ]
    if capped := CpuSet.of(low):
        least, most = min(found[cpu] for cpu in low), max(found[cpu] for cpu in low)
        limit = f"between {least} and {most}" if least < most else least
        wanted = max(wanted_mhz[cpu] for cpu in low)
        yield Fault(
            Cause.SCALING_MAX_FREQ,
            capped,
            f"scaling_max_freq is {limit} MHz on {_named(capped)}, where an HP core has {wanted}",
            f"run `cpupower --cpu {capped} frequency-set --max {wanted}MHz`",
        )


def _named(cpus: CpuSet) -> str:
    return f"{len(cpus)} CPUs ({cpus})" if len(cpus) > 1 else f"CPU {cpus}"
