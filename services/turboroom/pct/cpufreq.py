"""The limits that Linux sets on a CPU's frequency, on top of the hardware's. We only read them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from turboroom.pct.host import CPU_DIR, Host, read_mhz, read_number
from turboroom.runtime.cpuset import CpuSet

PSTATE_DIR = f"{CPU_DIR}/intel_pstate"


@dataclass(frozen=True)
class Cpufreq:
    no_turbo: bool = False
    max_perf_pct: int = 100
    # These two are by CPU, for those that were read.
    scaling_max_mhz: Mapping[int, int] = field(default_factory=dict)
    cpuinfo_max_mhz: Mapping[int, int] = field(default_factory=dict)


def read_cpufreq(host: Host, cpus: CpuSet) -> Cpufreq:
    def by_cpu(name: str) -> dict[int, int]:
        return {cpu: mhz for cpu in cpus if (mhz := read_mhz(host, cpu, name))}

    return Cpufreq(
        no_turbo=bool(read_number(host, f"{PSTATE_DIR}/no_turbo")),
        max_perf_pct=read_number(host, f"{PSTATE_DIR}/max_perf_pct") or 100,
        scaling_max_mhz=by_cpu("scaling_max_freq"),
        cpuinfo_max_mhz=by_cpu("cpuinfo_max_freq"),
    )
