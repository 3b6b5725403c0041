"""One moment of a node: its topology, its registers and our books, and what follows from them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from turboroom.core.sst.types import CLOS_COUNT, CoreId, Limits, PunitId
from turboroom.pct.books import Books, Lease
from turboroom.pct.config import FALLBACK_CLOS, HP_CLOS, Mode
from turboroom.pct.cpufreq import Cpufreq
from turboroom.pct.settings import Settings
from turboroom.pct.shares import divide_bucket, even_split
from turboroom.pct.topology import Punit, Topology
from turboroom.runtime.cpuset import CpuSet

# Under TF, the hardware treats these as high-priority, whatever a configuration calls them.
HARDWARE_HP_CLOSES = (0, 1)


@dataclass(frozen=True)
class PunitBudget:
    """HP counts are in logical CPUs."""

    punit: Punit
    leasable: CpuSet
    eligible: bool
    guaranteed: int  # Sure of the top frequency. It follows the split that the machine came with.
    even_share: int  # Of the smallest bucket, rounded down.
    maximum: int  # Its share of the largest.


@dataclass(frozen=True)
class Node:
    topology: Topology
    registers: Settings
    books: Books
    cpufreq: Cpufreq = field(default_factory=Cpufreq)  # It covers at least the HP CPUs.

    @cached_property
    def mode(self) -> Mode:
        is_usable = self.topology.punits and not self.has_nothing_to_manage
        return self.books.config.mode if is_usable else Mode.DISABLED

    @cached_property
    def has_nothing_to_manage(self) -> bool:
        """Managed mode was asked for, but would slow every core down for no HP core."""
        is_asked = self.books.config.mode is Mode.MANAGED
        return is_asked and bool(self.topology.punits) and not self.topology.can_have_hp_cores

    @cached_property
    def buckets_per_punit(self) -> bool:
        return self.books.config.buckets_per_punit and not self.topology.why_buckets_span_punits

    @cached_property
    def allowed_cores(self) -> frozenset[CoreId]:
        """Those with all of their threads allowed, online or not."""
        allowed, known = self.books.config.allowed, self.books.threads_of.items()
        return frozenset(
            core for core, threads in known if not allowed or (threads and threads <= allowed)
        )

    @cached_property
    def allowed(self) -> CpuSet:
        return self.topology.cpus_of(self.allowed_cores)

    @cached_property
    def leasable_cores(self) -> frozenset[CoreId]:
        """The allowed ones with no reserved thread, online or not."""
        reserved, threads_of = self.books.config.reserved, self.books.threads_of
        return frozenset(core for core in self.allowed_cores if not threads_of[core] & reserved)

    @cached_property
    def leasable(self) -> CpuSet:
        return self.topology.cpus_of(self.leasable_cores)

    @cached_property
    def reserved(self) -> CpuSet:
        return self.allowed - self.leasable

    @cached_property
    def clos_of(self) -> Mapping[str, int]:
        """The PCT classes that are in effect."""
        return {} if self.mode is Mode.DISABLED else self.books.config.clos_of

    @cached_property
    def clos_cpus(self) -> list[CpuSet]:
        found = self.registers.clos.items()
        return [
            self.topology.cpus_of(core for core, its_clos in found if its_clos == clos)
            for clos in range(CLOS_COUNT)
        ]

    def limits(self, clos: int) -> Limits:
        """Those of the first punit with CPUs: a tool may have passed the IO dies over."""
        return self.registers.limits[self.topology.compute_punits[0].id, clos]

    @cached_property
    def hp_classes(self) -> frozenset[str]:
        hp_clos = HP_CLOS
        if self.mode is Mode.ASSOC_ONLY:
            hp_clos = max(
                self.clos_of.values(), key=lambda clos: (self.limits(clos).max_mhz, -clos)
            )
        return frozenset(name for name, clos in self.clos_of.items() if clos == hp_clos)

    @cached_property
    def lease_of(self) -> dict[CoreId, Lease]:
        return {core: lease for lease in self.books.leases.values() for core in lease.cores}

    @cached_property
    def leased(self) -> CpuSet:
        return self.topology.cpus_of(self.lease_of)

    @cached_property
    def unleased(self) -> CpuSet:
        return self.leasable - self.leased

    @cached_property
    def class_of(self) -> dict[CoreId, str]:
        """With the leases, and with the cores that are offline."""
        leased = {core: lease.request.class_name for core, lease in self.lease_of.items()}
        return {**self.books.class_of, **leased}

    @cached_property
    def hp_cores(self) -> frozenset[CoreId]:
        return frozenset(core for core, name in self.class_of.items() if name in self.hp_classes)

    @cached_property
    def hp_in_use(self) -> CpuSet:
        return self.topology.cpus_of(self.hp_cores)

    def closes_after(self, lease: Lease) -> dict[CoreId, int]:
        """Where its cores go on release. A new configuration may have moved the class below."""
        if self.has_nothing_to_manage:
            return {}
        books, managed = self.books, self.books.config.mode is Mode.MANAGED
        return {
            core: books.config.clos_of.get(
                books.class_of.get(core, ""), FALLBACK_CLOS if managed else clos
            )
            for core, clos in lease.previous.items()
        }

    @cached_property
    def charged_cores(self) -> frozenset[CoreId]:
        """The cores that use up the HP budget, or will again once they are released or online."""
        closes = [self.registers.clos, self.books.owed.clos]
        for lease in self.books.leases.values():
            # A configuration that is being checked may lack the lease's class.
            held = self.books.config.clos_of.get(lease.request.class_name, FALLBACK_CLOS)
            closes += [self.closes_after(lease), dict.fromkeys(lease.previous, held)]
        found = {
            core for each in closes for core, clos in each.items() if clos in HARDWARE_HP_CLOSES
        }
        return self.hp_cores | found

    @cached_property
    def delivered_hp(self) -> frozenset[CoreId]:
        """The cores that the firmware or the operator made HP, whatever we have done since."""
        found = self.registers | self.books.original
        return frozenset(
            core
            for core, clos in found.clos.items()
            if clos in HARDWARE_HP_CLOSES and found.turbo.get(PunitId(*core[:2]))
        )

    @cached_property
    def fast_cpus(self) -> CpuSet:
        """The CPUs that have HP frequencies now."""
        punits = [punit for punit in self.topology.compute_punits if self.tf_enabled(punit)]
        on = [punit.cpus for punit in punits if not self.punit_without_cp(punit.id.package)]
        return CpuSet.union(on) & self.hardware_hp

    @cached_property
    def hardware_hp(self) -> CpuSet:
        """The CPUs that count against the TF buckets, whoever put them there."""
        return CpuSet.union(self.clos_cpus[clos] for clos in HARDWARE_HP_CLOSES)

    @cached_property
    def hardware_hp_cores(self) -> list[CoreId]:
        """Their cores, and those that are offline."""
        return [core for core, clos in self.registers.clos.items() if clos in HARDWARE_HP_CLOSES]

    def punit_without_cp(self, package: int) -> PunitId | None:
        """CP takes effect only where the whole package has it, IO dies included."""
        powers = self.registers.core_power.items()
        return next((id for id, cp in powers if id.package == package and not cp.enabled), None)

    def tf_enabled(self, punit: Punit) -> bool:
        return self.registers.turbo.get(punit.id, False)

    @cached_property
    def budgets(self) -> list[PunitBudget]:
        return [self._budget(punit) for punit in self.topology.compute_punits]

    def _budget(self, punit: Punit) -> PunitBudget:
        even_share, maximum = self.topology.hp_cpu_counts(punit, self.buckets_per_punit)
        guaranteed = even_share
        if punit.has_tf and not self.buckets_per_punit:
            shares = self._shares(punit)
            guaranteed = shares[punit.id] * punit.threads_per_core
            # Hints go by the maximum, so they do not follow a split such as 8 and 0.
            if min(shares.values()) * punit.threads_per_core >= even_share:
                maximum = max(maximum, guaranteed)  # It only adds what rounding left over.
        leasable, eligible = punit.cpus & self.leasable, self._is_eligible(punit)
        return PunitBudget(punit, leasable, eligible, guaranteed, even_share, maximum)

    def _shares(self, punit: Punit) -> dict[PunitId, int]:
        sharers = self.topology.bucket_sharers(punit)

        def counts(cores: frozenset[CoreId]) -> list[int]:
            by_punit = Counter(core[:2] for core in cores)
            return [by_punit[sharer] for sharer in sharers]

        delivered, charged = counts(self.delivered_hp), counts(self.charged_cores)
        shares = divide_bucket(punit.smallest_bucket, delivered, charged)
        even = even_split(punit.smallest_bucket, len(sharers))
        if self.mode is Mode.MANAGED and min(shares) < min(even):
            shares = even  # That mode demotes the cores that the machine came with.
        return dict(zip(sharers, shares, strict=True))

    def _is_eligible(self, punit: Punit) -> bool:
        if self.mode is Mode.MANAGED:
            return punit.has_tf or bool(punit.features.bf_cores)
        return self.mode is Mode.ASSOC_ONLY and self.tf_enabled(punit)
