"""Explains what a machine can do, and what is missing. It only reads."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from turboroom.pct import changes, diagnosis
from turboroom.pct.books import Books
from turboroom.pct.config import Mode, read_config
from turboroom.pct.cpufreq import read_cpufreq
from turboroom.pct.devices import list_gpus
from turboroom.pct.drift import noting_threads
from turboroom.pct.faults import Fault, clos_faults, cpufreq_faults, faults, mild_limits
from turboroom.pct.fitting_mode import Fit, fitting_mode
from turboroom.pct.hardware import Hardware
from turboroom.pct.host import DEVICE_PATH, Host
from turboroom.pct.node import Node
from turboroom.pct.speed import top_mhz
from turboroom.pct.trade import SpeedChange, trade
from turboroom.runtime.errors import Unavailable


class Finding(NamedTuple):
    verdict: Literal["ok", "note", "missing"]
    topic: str
    text: str


class Examination(NamedTuple):
    findings: list[Finding]
    faults: Sequence[Fault] = ()
    fit: Fit | None = None  # None: the machine has no PCT.
    trade: list[SpeedChange] | None = None  # Where managed mode fits.

    @property
    def is_ready(self) -> bool:
        return not self.faults and all(each.verdict != "missing" for each in self.findings)


def examine(host: Host) -> Examination:
    with contextlib.closing(Hardware(host, needs_cp=False)) as hardware:
        hardware.discover_if_changed()
        findings, topology = list(_about_access(host, hardware)), hardware.topology
        if reason := diagnosis.why_no_clos(topology):
            findings.append(Finding("missing", "CP", reason))
        if reason or hardware.absent_reason:
            return Examination(findings)
        books, cpufreq = noting_threads(Books(), topology), read_cpufreq(host, topology.cpus)
        node = Node(topology, hardware.read(), books, cpufreq)
    findings += [*_about_punits(node), *_about_gpus(host)]
    findings.append(
        Finding("note", "BIOS", "whether the firmware blocks writes shows only on Configure")
    )
    if not any(punit.has_tf for punit in topology.punits):
        return Examination(findings, faults(node))
    fit = fitting_mode(node)
    after = changes.configure(node, read_config(fit.request, topology)).applied_to(node)
    # Linux's limits count also on the cores that only a lease would make HP.
    found = [*clos_faults(node), *(list(cpufreq_faults(after)) or cpufreq_faults(node))]
    return Examination(
        findings, found, fit, trade(node, after) if after.mode is Mode.MANAGED else None
    )


def _about_access(host: Host, hardware: Hardware) -> Iterator[Finding]:
    if hardware.absent_reason:
        yield Finding("missing", "driver", hardware.absent_reason)
    else:
        yield Finding("ok", "driver", f"{DEVICE_PATH} answers, through {hardware.interface}")

    if diagnosis.has_sys_admin(host):
        yield Finding("ok", "permissions", "this process has CAP_SYS_ADMIN")
    else:
        yield Finding("missing", "permissions", "writing needs CAP_SYS_ADMIN: run as root")
    if diagnosis.has_hwp(host):
        yield Finding("ok", "HWP", "hardware P-states are on")
    else:
        advice = "hardware P-states are off or absent; enable them in the BIOS and in intel_pstate"
        yield Finding("missing", "HWP", advice)


def _about_punits(node: Node) -> Iterator[Finding]:
    with_tf = [budget for budget in node.budgets if budget.punit.has_tf]
    if not with_tf:
        advice = (
            "no punit has TF at this performance level; enable SST-TF in the BIOS, if it is there"
        )
        yield Finding("missing", "BIOS", advice)
        return
    for budget in node.budgets:
        if budget.punit.has_tf:
            count, top = len(budget.punit.cpus), top_mhz(budget.punit)
            text = f"{min(budget.guaranteed, count)} of its {count} CPUs can have {top} MHz"
            yield Finding("ok", str(budget.punit.id), text)
        else:
            yield Finding("note", str(budget.punit.id), "it has no TF")
    is_on = any(node.tf_enabled(budget.punit) for budget in with_tf)
    text = f"on, with the HP CPUs {node.fast_cpus or 'none'}" if is_on else "off"
    yield Finding("note", "PCT", text)
    yield from (Finding("note", "CLOS", limit) for limit in mild_limits(node))


def _about_gpus(host: Host) -> Iterator[Finding]:
    try:
        counts = Counter(gpu.numa_node for gpu in list_gpus(host))
    except Unavailable as error:
        yield Finding("note", "GPUs", str(error))
        return
    places = [
        f"{count} on {'no known NUMA node' if node is None else f'NUMA node {node}'}"
        for node, count in counts.items()
    ]
    if places:
        yield Finding("note", "GPUs", ", ".join(places))
