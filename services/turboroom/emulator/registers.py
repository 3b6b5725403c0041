"""The state of an emulated machine's punits, and the frequencies that follow from it."""

import math
import uuid
from dataclasses import dataclass, field

from turboroom.api.emulator.v1 import platform_pb2 as pb
from turboroom.emulator.platform import MAX_MHZ, Core, Platform
from turboroom.runtime.cpuset import NO_CPUS, CpuSet

CP_ENABLED, CP_ORDERED = 1, 2
FEATURE_BF, FEATURE_TF = 1, 2


@dataclass
class Switches:
    """A control register, and the status register that the firmware updates from it later."""

    status: int
    control: int = 0
    stale_reads: int | None = None  # None: the status is up to date.

    def write(self, value: int, delay_reads: int) -> None:
        self.control, self.stale_reads = value, delay_reads

    @property
    def settled(self) -> int:
        """What the status will be once the firmware has caught up."""
        return self.status if self.stale_reads is None else self.control

    def read(self) -> int:
        if self.stale_reads == 0:
            self.status, self.stale_reads = self.control, None
        elif self.stale_reads:
            self.stale_reads -= 1
        return self.status


@dataclass
class Punit:
    spec: pb.Punit
    cores: list[Core]
    core_power: Switches
    features: Switches
    # Minimum MHz, maximum MHz and weight of each CLOS.
    limits: list[tuple[int, int, int]] = field(default_factory=lambda: [(0, MAX_MHZ, 0)] * 4)
    clos: list[int] = field(default_factory=lambda: [0] * 64)
    energy_preferences: list[int] = field(default_factory=lambda: [0] * 4)
    pm_config: int = 0
    hp_cores_at_power_on: int = 0

    @property
    def hp_cores(self) -> int:
        return sum(self.clos[core.id] <= 1 for core in self.cores)


Punits = dict[tuple[int, int], Punit]


@dataclass
class State:
    """All that can change on an emulated machine."""

    punits: Punits
    boot_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    offline: CpuSet = NO_CPUS
    msrs: dict[str, int] = field(default_factory=dict)  # By "CPU:address".


def power_on(platform: Platform) -> State:
    punits = {}
    for spec in platform.spec.punits:
        key = (spec.package, spec.id)
        punit = punits[key] = Punit(
            spec=spec,
            cores=[core for core in platform.cores if (core.package, core.punit) == key],
            core_power=Switches(CP_ENABLED * spec.cp_enabled | CP_ORDERED * spec.cp_ordered),
            pm_config=int(spec.cp_enabled),
            features=Switches(FEATURE_TF if spec.tf_enabled else 0),
        )
        for clos in (*platform.spec.clos, *spec.clos):
            punit.limits[clos.id] = (clos.min_mhz, clos.max_mhz, clos.weight)
            members = CpuSet.parse(clos.cpus)
            for core in punit.cores:
                if any(cpu in members for cpu in core.threads):
                    punit.clos[core.id] = clos.id
        punit.hp_cores_at_power_on = punit.hp_cores if spec.tf_enabled else 0
    return State(punits)


def busy_mhz(platform: Platform, punits: Punits, core: Core) -> int:
    """The core's frequency while every core is busy, by approximate rules.

    Under TF, an HP core gets the smallest bucket that its punit fits, or else the all-core turbo.
    """
    punit = punits[core.package, core.punit]
    package = [other for other in punits.values() if other.spec.package == core.package]
    clos = punit.clos[core.id]
    mhz = platform.spec.freq_mhz.all_core_turbo

    # A real 6776P is reported to crawl under a maximum of 0, even with CP off.
    if punit.limits[clos][1] < platform.spec.freq_mhz.min:
        return platform.spec.freq_mhz.min
    # CP and its limits take effect only where the whole package has them, IO dies included.
    if not all(other.core_power.status & CP_ENABLED for other in package):
        return mhz
    if punit.features.status & FEATURE_TF:
        if clos > 1:
            mhz = platform.spec.freq_mhz.lp_clip
        else:
            mhz = next((b.mhz for b in punit.spec.tf_buckets if _fits(punit, package, b)), mhz)
    ceiling = max(other.limits[clos][1] for other in package)
    return max(min(mhz, ceiling), platform.spec.freq_mhz.min)


def _fits(punit: Punit, package: list[Punit], bucket: pb.Bucket) -> bool:
    """A punit has an even part of a bucket.

    While the package keeps within the bucket, that part is rounded up, or is as many as the
    firmware starts the punit with. That is stricter than the service, which also trusts an uneven
    split that an operator made later.
    """
    even_part = bucket.cores / sum(bool(other.cores) for other in package)
    if punit.hp_cores <= even_part:
        return True
    most = max(math.ceil(even_part), punit.hp_cores_at_power_on)
    return punit.hp_cores <= most and sum(other.hp_cores for other in package) <= bucket.cores
