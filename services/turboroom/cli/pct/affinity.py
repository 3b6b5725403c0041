"""The CPUs that a process may run on."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from turboroom.runtime.cpuset import ALL_CPUS, NO_CPUS, CpuSet


class OwnCpus(NamedTuple):
    cpus: CpuSet
    is_bound: bool  # By taskset or a launcher, to fewer CPUs than its cpuset has.


def cpuset_cpus(pid: int) -> CpuSet:
    """All that it could move to."""
    own = CpuSet.of(os.sched_getaffinity(pid))
    widest = pin(pid, ALL_CPUS)
    pin(pid, own)
    return widest


def own_cpus(pid: int) -> OwnCpus:
    own = CpuSet.of(os.sched_getaffinity(pid))
    if cpuset_cpus(pid) != own:
        return OwnCpus(own, True)
    # Only what its cpuset bars is left out, since an emulated node has more CPUs than this one.
    online = CpuSet.parse(Path("/sys/devices/system/cpu/online").read_text().strip())
    return OwnCpus(ALL_CPUS - (online - own), False)


def pin(pid: int, cpus: CpuSet) -> CpuSet:
    """The CPUs that the process really gets: the kernel drops others in silence."""
    with contextlib.suppress(OSError):
        os.sched_setaffinity(pid, cpus)
        return CpuSet.of(os.sched_getaffinity(pid))
    return NO_CPUS
