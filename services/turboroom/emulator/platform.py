"""Platform files: what an emulated machine is made of, and how it is set when it starts."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from turboroom.api.emulator.v1 import platform_pb2 as pb
from turboroom.runtime import documents
from turboroom.runtime.cpuset import MAX_CPUS, CpuSet, parse_ranges
from turboroom.runtime.errors import Invalid, bad_field, bad_value, over_limit, show
from turboroom.runtime.fields import in_range

FORMAT_VERSION = 1
BUILT_IN_DIR = Path(__file__).parent / "platforms"
MAX_MHZ = 25500

_PCI_ADDRESS = re.compile(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[01][0-9a-f]\.[0-7]")


@dataclass(frozen=True)
class Core:
    package: int
    punit: int
    id: int
    threads: tuple[int, ...]
    numa_node: int
    has_bf: bool


@dataclass(frozen=True)
class Platform:
    """A checked platform file, with the defaults filled in."""

    name: str
    spec: pb.Platform
    cores: tuple[Core, ...]


def load_platform(name_or_file: str) -> Platform:
    built_in = {path.stem: path for path in sorted(BUILT_IN_DIR.glob("*.yaml"))}
    path = built_in.get(name_or_file, Path(name_or_file))
    if not path.exists():
        raise Invalid(
            "UNREADABLE_FILE",
            f"{show(name_or_file)} is neither a platform file nor one of {', '.join(built_in)}",
        )
    with documents.naming_file(path):
        return parse_platform(path.stem, documents.read_mapping(path))


def parse_platform(name: str, document: dict[str, Any]) -> Platform:
    documents.take_version(document, FORMAT_VERSION)
    spec = pb.Platform(api_version=3, status_delay_reads=2)
    documents.fill(spec, document, also=("version",))
    in_range(spec.api_version, "api_version", 2, 3)
    in_range(spec.level, "level", 0, 4)
    in_range(spec.status_delay_reads, "status_delay_reads", 0, 1_000_000)
    in_range(spec.batch_limit, "batch_limit", 0, 64)
    if spec.busy_every:
        in_range(spec.busy_every, "busy_every", 2, 1_000_000)
    _complete_frequencies(spec.freq_mhz)
    if spec.no_cp and (spec.cp_enabled or spec.clos):
        raise bad_field("no_cp", "it does not go with cp_enabled or clos")

    has_mailbox = spec.interface == pb.INTERFACE_MAILBOX
    cores: list[Core] = []
    seen_cpus, seen_punits = CpuSet(), set()
    for index, punit in enumerate(spec.punits):
        path = f"punits[{index}]"
        if (punit.package, punit.id) in seen_punits:
            raise bad_field(path, f"package {punit.package} has punit {punit.id} twice")
        seen_punits.add((punit.package, punit.id))
        _check_turbo(punit, spec, path)
        _complete_core_power(punit, spec, path)
        if has_mailbox and (punit.id or not (punit.cpus or punit.cores)):
            raise bad_field(path, "with the mailbox, a package has one punit, with id 0 and CPUs")
        if has_mailbox and punit.tf_enabled and not punit.cp_enabled:
            raise bad_field(f"{path}.tf_enabled", "with the mailbox, TF needs cp_enabled")
        # The interface has one bit, or three, for the number of a thread.
        for core in _cores(punit, path, max_threads=2 if has_mailbox else 8):
            for cpu in core.threads:
                if cpu in seen_cpus:
                    raise bad_field(path, f"CPU {cpu} is listed twice")
                seen_cpus |= CpuSet.of([cpu])
            cores.append(core)
    if not cores:
        raise bad_field("punits", "at least one must have CPUs")
    _check_clos(spec, cores, seen_cpus)
    _check_gpus(spec)
    _check_cpufreq(spec.cpufreq, seen_cpus)
    return Platform(name, spec, _in_numa_nodes(spec, cores, seen_cpus))


def _mhz(value: int, path: str, least: int = 100, most: int = MAX_MHZ) -> None:
    if in_range(value, path, least, most) % 100:
        raise bad_value(path, value, "a multiple of 100")


def _complete_frequencies(mhz: pb.Frequencies) -> None:
    _mhz(mhz.min, "freq_mhz.min")
    _mhz(mhz.base, "freq_mhz.base", mhz.min)
    _mhz(mhz.turbo, "freq_mhz.turbo", mhz.base)
    mhz.all_core_turbo = mhz.all_core_turbo or (mhz.base + mhz.turbo) // 200 * 100
    mhz.lp_clip = mhz.lp_clip or mhz.base
    _mhz(mhz.all_core_turbo, "freq_mhz.all_core_turbo", mhz.base, mhz.turbo)
    _mhz(mhz.lp_clip, "freq_mhz.lp_clip", mhz.min, mhz.turbo)


def has_tf_switch(punit: pb.Punit, spec: pb.Platform) -> bool:
    if punit.tf_buckets or punit.cpus or punit.cores or punit.no_tf_switch:
        return bool(punit.tf_buckets)
    return any(other.tf_buckets for other in spec.punits if other.package == punit.package)


def _check_turbo(punit: pb.Punit, spec: pb.Platform, path: str) -> None:
    if len(punit.tf_buckets) > 8:
        raise bad_field(f"{path}.tf_buckets", "a punit has at most 8")
    if punit.no_tf_switch and punit.tf_buckets:
        raise bad_field(f"{path}.no_tf_switch", "a punit with tf_buckets has TF")
    if punit.tf_enabled and not has_tf_switch(punit, spec):
        raise bad_field(f"{path}.tf_enabled", "a punit without tf_buckets has no TF")
    least = 1
    for index, bucket in enumerate(punit.tf_buckets):
        least = in_range(bucket.cores, f"{path}.tf_buckets[{index}].cores", least, 255)
        _mhz(bucket.mhz, f"{path}.tf_buckets[{index}].mhz")


def _complete_core_power(punit: pb.Punit, spec: pb.Platform, path: str) -> None:
    punit.no_cp |= spec.no_cp
    if not punit.HasField("cp_enabled"):
        punit.cp_enabled = spec.cp_enabled and not punit.no_cp
    if punit.no_cp and (punit.cp_enabled or punit.clos):
        raise bad_field(path, "with no_cp, there is no CP to switch on, and no CLOS")
    if not punit.HasField("cp_ordered"):
        punit.cp_ordered = punit.cp_enabled
    _complete_limits(punit.clos, f"{path}.clos")
    if any(clos.cpus for clos in punit.clos):
        raise bad_field(f"{path}.clos", "it takes limits only; list CPUs in the platform's clos")


def _complete_limits(closes: Iterable[pb.Clos], list_path: str) -> None:
    seen_ids = set()
    for index, clos in enumerate(closes):
        path = f"{list_path}[{index}]"
        if in_range(clos.id, f"{path}.id", 0, 3) in seen_ids:
            raise bad_field(path, f"CLOS {clos.id} is listed twice")
        seen_ids.add(clos.id)
        if not clos.HasField("max_mhz"):
            clos.max_mhz = MAX_MHZ
        _mhz(clos.min_mhz, f"{path}.min_mhz", 0)
        _mhz(clos.max_mhz, f"{path}.max_mhz", 0)
        in_range(clos.weight, f"{path}.weight", 0, 15)


def _listed(text: str, path: str) -> list[int]:
    ranges = parse_ranges(text, path)
    if (count := sum(last - first + 1 for first, last in ranges)) > MAX_CPUS:
        raise over_limit(path, f"{count:,} numbers; the limit is {MAX_CPUS:,}")
    return [cpu for first, last in ranges for cpu in range(first, last + 1)]


def _paired_threads(punit: pb.Punit, path: str) -> list[tuple[int, ...]]:
    cpus = _listed(punit.cpus, f"{path}.cpus")
    siblings = _listed(punit.siblings, f"{path}.siblings")
    if len(cpus) > 64:
        raise bad_value(f"{path}.cpus", punit.cpus, "at most 64 CPUs")
    if len(siblings) not in (0, len(cpus)):
        raise bad_value(f"{path}.siblings", punit.siblings, f"{len(cpus)} CPUs, one for each core")
    return [(cpu, *siblings[index : index + 1]) for index, cpu in enumerate(cpus)]


def _listed_threads(punit: pb.Punit, path: str, max_threads: int) -> list[tuple[int, ...]]:
    if punit.cpus or punit.siblings:
        raise bad_field(f"{path}.cores", "give either this or cpus and siblings, not both")
    if len(punit.cores) > 64:
        raise bad_field(f"{path}.cores", "a punit has at most 64")
    cores = []
    for index, text in enumerate(punit.cores):
        threads = _listed(text, f"{path}.cores[{index}]")
        if not 1 <= len(threads) <= max_threads:
            raise bad_value(f"{path}.cores[{index}]", text, f"1 to {max_threads} CPUs")
        cores.append(tuple(threads))
    return cores


def _cores(punit: pb.Punit, path: str, max_threads: int) -> Iterator[Core]:
    in_range(punit.package, f"{path}.package", 0, 255)
    in_range(punit.id, f"{path}.id", 0, 15)
    node = punit.numa_node if punit.HasField("numa_node") else punit.package
    in_range(node, f"{path}.numa_node", 0, 1023)
    cores = (
        _listed_threads(punit, path, max_threads) if punit.cores else _paired_threads(punit, path)
    )
    ids = _listed(punit.core_ids, f"{path}.core_ids") or list(range(len(cores)))
    bf_cpus = CpuSet.parse(punit.bf_cpus, f"{path}.bf_cpus")
    if not len(cores) == len(ids) == len(set(ids)) or max(ids, default=0) > 63:
        raise bad_value(f"{path}.core_ids", punit.core_ids, f"{len(cores)} different ids up to 63")
    if not bf_cpus <= CpuSet.union(map(CpuSet.of, cores)):
        raise bad_value(f"{path}.bf_cpus", punit.bf_cpus, "CPUs of this punit")
    for core_id, threads in zip(ids, cores, strict=True):
        has_bf = any(cpu in bf_cpus for cpu in threads)
        yield Core(punit.package, punit.id, core_id, threads, node, has_bf)


def _check_clos(spec: pb.Platform, cores: list[Core], all_cpus: CpuSet) -> None:
    _complete_limits(spec.clos, "clos")
    placed = CpuSet()
    for index, clos in enumerate(spec.clos):
        path = f"clos[{index}]"
        cpus = CpuSet.parse(clos.cpus, f"{path}.cpus")
        if not cpus <= all_cpus - placed:
            accepted = "CPUs of this platform whose cores are in no other CLOS"
            raise bad_value(f"{path}.cpus", clos.cpus, accepted)
        placed |= CpuSet.union(t for core in cores if (t := CpuSet.of(core.threads)) & cpus)


def _in_numa_nodes(spec: pb.Platform, cores: list[Core], all_cpus: CpuSet) -> tuple[Core, ...]:
    core_of = {cpu: core for core in cores for cpu in core.threads}
    node_of: dict[Core, int] = {}
    for index, node in enumerate(spec.numa_nodes):
        path = f"numa_nodes[{index}]"
        in_range(node.id, f"{path}.id", 0, 1023)
        cpus = CpuSet.parse(node.cpus, f"{path}.cpus")
        if not cpus or not cpus <= all_cpus or any(core_of[cpu] in node_of for cpu in cpus):
            accepted = "CPUs of this platform whose cores are in no other entry"
            raise bad_value(f"{path}.cpus", node.cpus, accepted)
        node_of |= {core_of[cpu]: node.id for cpu in cpus}
    return tuple(replace(core, numa_node=node_of.get(core, core.numa_node)) for core in cores)


def _check_gpus(spec: pb.Platform) -> None:
    seen = set()
    for index, gpu in enumerate(spec.gpus):
        if not _PCI_ADDRESS.fullmatch(gpu.pci_address) or gpu.pci_address in seen:
            accepted = "an address of its own, such as 0000:1a:00.0"
            raise bad_value(f"gpus[{index}].pci_address", gpu.pci_address, accepted)
        seen.add(gpu.pci_address)
        in_range(gpu.numa_node, f"gpus[{index}].numa_node", -1, 1023)


def _check_cpufreq(cpufreq: pb.Cpufreq, all_cpus: CpuSet) -> None:
    if cpufreq.HasField("max_perf_pct"):
        in_range(cpufreq.max_perf_pct, "cpufreq.max_perf_pct", 1, 100)
    for index, limit in enumerate(cpufreq.scaling_max):
        path = f"cpufreq.scaling_max[{index}]"
        in_range(limit.mhz, f"{path}.mhz", 1, MAX_MHZ)
        cpus = CpuSet.parse(limit.cpus, f"{path}.cpus")
        if not cpus or not cpus <= all_cpus:
            raise bad_value(f"{path}.cpus", limit.cpus, "CPUs of this platform in no other entry")
        all_cpus -= cpus
