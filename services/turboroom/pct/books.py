"""What the service must remember. It is saved before any change is acknowledged."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from turboroom.core.sst.types import CoreId
from turboroom.pct.config import Config
from turboroom.pct.devices import Device
from turboroom.pct.processes import Process
from turboroom.pct.settings import Settings
from turboroom.runtime.cpuset import NO_CPUS, CpuSet

# The ids of the leases that a kubelet front end holds for pods start with this.
POD_LEASE_PREFIX = "kubelet/"


@dataclass(frozen=True)
class LeaseRequest:
    id: str
    class_name: str
    cpu_count: int  # 0: the share of the GPU that it is near.
    cpus: CpuSet = NO_CPUS
    numa_node: int | None = None
    process: Process | None = None
    near: Device | None = None
    span_packages: bool = False
    within: CpuSet = NO_CPUS  # What the caller can run on. Empty: all CPUs.


@dataclass(frozen=True)
class Lease:
    request: LeaseRequest
    cpus: CpuSet
    cores: tuple[CoreId, ...]
    # The CLOS to go back to. A core drops out of this when the operator moves it.
    previous: Mapping[CoreId, int]


@dataclass(frozen=True)
class Books:
    """Kept by core and not by CPU, because a core keeps its CLOS while its threads come and go."""

    boot_id: str = ""
    # Every core and thread that has been online since the boot. Offline ones will be back.
    # A core that has not been is here too, without threads, since it may count against the bucket.
    threads_of: Mapping[CoreId, CpuSet] = field(default_factory=dict)
    config: Config = field(default_factory=Config)
    class_of: Mapping[CoreId, str] = field(default_factory=dict)  # A lease lies on top of this.
    leases: Mapping[str, Lease] = field(default_factory=dict)
    # What each register held before we first took charge of it. Shutdown puts this back.
    original: Settings = field(default_factory=Settings)
    # Values that are still to be put back: after a change that did not finish, or for a package
    # that was offline when its turn came.
    owed: Settings = field(default_factory=Settings)
