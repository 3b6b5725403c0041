"""Settings that keep CPUs from their speed, and their cures. Nothing here has an effect."""

import enum
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from turboroom.core.sst.types import NO_LIMIT_MHZ, STEP_MHZ
from turboroom.pct.config import FALLBACK_CLOS, HP_CLOS, Mode
from turboroom.pct.cpufreq import PSTATE_DIR, Cpufreq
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
    return _clos_limits(node, _harm_of_limit)


def mild_limits(node: Node) -> list[str]:
    """Limits that cost speed, but that the operator may well have meant."""
    return [limit.problem for limit in _clos_limits(node, _cost_of_mild_limit)]


def _clos_limits(node: Node, judge: Callable[[Node, Punit, int], str | None]) -> Iterator[Fault]:
    held: dict[tuple[int, int, str], CpuSet] = defaultdict(lambda: NO_CPUS)
    for punit in node.topology.compute_punits:
        for clos, members in enumerate(node.clos_cpus):
            if (cpus := members & punit.cpus) and (effect := judge(node, punit, clos)):
                held[clos, node.registers.limits[punit.id, clos].max_mhz, effect] |= cpus
    for (clos, max_mhz, effect), cpus in held.items():
        problem = f"CLOS {clos} has a maximum of {max_mhz} MHz, so its {_named(cpus)} {effect}"
        cure = f"run `intel-speed-select core-power config --clos {clos} --max {NO_LIMIT_MHZ}`"
        if _is_ours(node, clos):
            cure = "raise the maximum of its class in the node file"
        elif max_mhz and node.mode is Mode.DISABLED:  # The doctor does not know the node file.
            cure += ", or raise it in the node file if that sets it"
        yield Fault(Cause.CLOS_MAX, cpus, problem, cure)


def _harm_of_limit(node: Node, punit: Punit, clos: int) -> str | None:
    max_mhz = node.registers.limits[punit.id, clos].max_mhz
    # Also with CP off: a real machine is reported to have run at 500 MHz in that state.
    if max_mhz < max(node.topology.frequencies.min_mhz, STEP_MHZ):
        return "can be held at the lowest frequency or below"
    if _is_below_the_top(node, punit, clos):
        all_core_mhz = 0 if _is_ours(node, clos) else punit.features.all_core_mhz
        if max_mhz <= max(all_core_mhz, node.topology.frequencies.base_mhz):
            return f"can gain nothing from PCT, which offers {top_mhz(punit)} MHz"
    return None


def _cost_of_mild_limit(node: Node, punit: Punit, clos: int) -> str | None:
    if _is_ours(node, clos) or _harm_of_limit(node, punit, clos):
        return None
    if _is_below_the_top(node, punit, clos):
        return f"cannot reach the {top_mhz(punit)} MHz that PCT offers"
    is_in_force = not node.punit_without_cp(punit.id.package)
    base_mhz = node.topology.frequencies.base_mhz
    if is_in_force and node.registers.limits[punit.id, clos].max_mhz < base_mhz:
        return f"cannot reach the base frequency, {base_mhz} MHz"
    return None


def _is_below_the_top(node: Node, punit: Punit, clos: int) -> bool:
    has_hp_cores = bool(node.clos_cpus[clos] & punit.cpus & node.fast_cpus)
    return has_hp_cores and node.registers.limits[punit.id, clos].max_mhz < top_mhz(punit)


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
    yield from _scaling_faults(cpufreq, wanted_mhz)


def _scaling_faults(cpufreq: Cpufreq, wanted_mhz: dict[int, int]) -> Iterator[Fault]:
    def too_low(found: Mapping[int, int]) -> CpuSet:
        # Linux derives its figures from ratios of its own, so a part of a step is no limit.
        return CpuSet.of(c for c, mhz in wanted_mhz.items() if found.get(c, mhz) <= mhz - STEP_MHZ)

    capped, unnoticed = too_low(cpufreq.scaling_max_mhz), too_low(cpufreq.cpuinfo_max_mhz)
    for cpus in filter(None, (capped - unnoticed, capped & unnoticed)):
        limits = [cpufreq.scaling_max_mhz[cpu] for cpu in cpus]
        least, most = min(limits), max(limits)
        limit = f"between {least} and {most}" if least < most else least
        wanted = max(wanted_mhz[cpu] for cpu in cpus)
        problem = (
            f"scaling_max_freq is {limit} MHz on {_named(cpus)}, where an HP core has {wanted}"
        )
        cure = f"run `cpupower --cpu {cpus} frequency-set --max {wanted}MHz`"
        if cpus & unnoticed:
            problem += ", and cpuinfo_max_freq shows that Linux has not noticed the higher limit"
            cure = f"if that lasts, take the CPUs offline and online again, and then {cure}"
        yield Fault(Cause.SCALING_MAX_FREQ, cpus, problem, cure)


def _named(cpus: CpuSet) -> str:
    return f"{len(cpus)} CPUs ({cpus})" if len(cpus) > 1 else f"CPU {cpus}"
