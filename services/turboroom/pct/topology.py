"""The machine's online CPUs by core and punit, and what each punit can do."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from turboroom.core.sst.types import CoreId, Features, PunitId
from turboroom.runtime.cpuset import NO_CPUS, CpuSet


@dataclass(frozen=True)
class Frequencies:
    """What `min`, `base` and `turbo` stand for."""

    min_mhz: int
    base_mhz: int
    turbo_mhz: int


@dataclass(frozen=True)
class Punit:
    id: PunitId
    features: Features
    cores: Mapping[CoreId, CpuSet]  # Empty for an IO die.

    @cached_property
    def cpus(self) -> CpuSet:
        return CpuSet.union(self.cores.values())

    @cached_property
    def threads_per_core(self) -> int:
        return max(map(len, self.cores.values()), default=0)

    @property
    def has_tf(self) -> bool:
        return bool(self.features.tf_buckets)

    @property
    def smallest_bucket(self) -> int:
        """In cores."""
        return min(bucket.cores for bucket in self.features.tf_buckets)


class Neighbourhood(NamedTuple):
    numa: CpuSet
    package: CpuSet


@dataclass(frozen=True)
class Topology:
    punits: tuple[Punit, ...]  # By package and id, IO dies included.
    frequencies: Frequencies
    numa_nodes: Mapping[int, CpuSet]

    @cached_property
    def compute_punits(self) -> tuple[Punit, ...]:
        return tuple(punit for punit in self.punits if punit.cores)

    @cached_property
    def cores(self) -> dict[CoreId, CpuSet]:
        return {core: cpus for punit in self.punits for core, cpus in punit.cores.items()}

    @cached_property
    def all_cores(self) -> dict[CoreId, CpuSet]:
        """With the offline ones that could be HP, which have no CPUs here."""
        with_tf = [punit for punit in self.punits if punit.has_tf]
        listed = [CoreId(*punit.id, id) for punit in with_tf for id in punit.features.core_ids]
        return self.cores | {core: NO_CPUS for core in sorted(listed) if core not in self.cores}

    @cached_property
    def cpus(self) -> CpuSet:
        return CpuSet.union(self.cores.values())

    @cached_property
    def packages(self) -> dict[int, CpuSet]:
        ids = sorted({punit.id.package for punit in self.compute_punits})
        return {id: self.cpus_of(core for core in self.cores if core.package == id) for id in ids}

    @cached_property
    def neighbourhoods(self) -> dict[int | None, Neighbourhood]:
        """For each NUMA node that lies in one package. None stands for the whole machine."""
        nodes: list[tuple[int | None, CpuSet]] = [(None, self.cpus), *self.numa_nodes.items()]
        return {
            node: Neighbourhood(cpus, package)
            for node, cpus in nodes
            for package in self.packages.values()
            if cpus <= package
        }

    @cached_property
    def _core_of(self) -> dict[int, CoreId]:
        return {cpu: core for core, cpus in self.cores.items() for cpu in cpus}

    def cores_of(self, cpus: CpuSet) -> list[CoreId]:
        """The cores that have a thread among these CPUs, by their first such thread."""
        return list(dict.fromkeys(self._core_of[cpu] for cpu in cpus & self.cpus))

    def cpus_of(self, cores: Iterable[CoreId]) -> CpuSet:
        return CpuSet.union(self.cores[core] for core in cores if core in self.cores)

    def packages_around(self, cpus: CpuSet) -> CpuSet:
        """All CPUs of the packages that these lie in."""
        return CpuSet.union(package for package in self.packages.values() if package & cpus)

    def bucket_sharers(self, punit: Punit) -> list[PunitId]:
        # An IO die has no TF table, so a punit that has one counts also while its CPUs are offline.
        compute = [other.id for other in self.punits if other.cores or other.has_tf]
        return [other for other in compute if other.package == punit.id.package]

    @cached_property
    def tf_switches(self) -> tuple[PunitId, ...]:
        """The punits with TF, and as in goresctrl, their packages' IO dies that have its switch."""
        packages = {punit.id.package for punit in self.punits if punit.has_tf}
        io_dies = [p for p in self.punits if not p.cores and p.id.package in packages]
        return tuple(
            p.id for p in self.punits if p.has_tf or (p in io_dies and p.features.tf_switch)
        )

    @cached_property
    def can_have_hp_cores(self) -> bool:
        return any(punit.has_tf or punit.features.bf_cores for punit in self.punits)

    @cached_property
    def why_buckets_span_punits(self) -> str | None:
        """The machine's own proof that a bucket counts for the package, if it has one."""
        for punit in self.compute_punits:
            most = max((bucket.cores for bucket in punit.features.tf_buckets), default=0)
            if (
                most > (count := len(punit.features.core_ids)) > 0
                and len(self.bucket_sharers(punit)) > 1
            ):
                return f"{punit.id} has {count} cores, but a bucket of {most}"
        return None

    def hp_cpu_counts(self, punit: Punit, per_punit: bool) -> tuple[int, int]:
        """The punit's even part of the smallest bucket and of the largest, in CPUs."""
        if not punit.has_tf:
            fast = [
                cpus for core, cpus in punit.cores.items() if core.core in punit.features.bf_cores
            ]
            count = len(CpuSet.union(fast))
            return count, count
        sharers = 1 if per_punit else len(self.bucket_sharers(punit))
        counts = [b.cores // sharers * punit.threads_per_core for b in punit.features.tf_buckets]
        return min(counts), max(counts)


NO_TOPOLOGY = Topology((), Frequencies(0, 0, 0), {})
