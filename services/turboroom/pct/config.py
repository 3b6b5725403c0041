"""A node's configuration: its classes, and the CPUs that it may touch."""

import enum
from dataclasses import dataclass
from functools import cached_property

from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.core.sst.types import CLOS_COUNT
from turboroom.pct.frequency import Frequency, is_above, parse_frequency
from turboroom.pct.topology import Frequencies, Topology
from turboroom.runtime.cpuset import NO_CPUS, CpuSet
from turboroom.runtime.errors import bad_field, bad_value, over_limit, show
from turboroom.runtime.fields import in_range, known_enum

HP_CLOS = 0
FALLBACK_CLOS = 3
MAX_CLASSES = 256
MAX_NAME_LENGTH = 253

_MANAGED_CLOS = {"high": HP_CLOS, "low": FALLBACK_CLOS}


class Mode(enum.Enum):
    DISABLED = "disabled"
    MANAGED = "managed"
    ASSOC_ONLY = "association-only"


@dataclass(frozen=True)
class CpuClass:
    name: str
    clos: int | None = None  # None: not a PCT class.
    managed: bool = False
    min_freq: Frequency = None
    max_freq: Frequency = None
    published: bool = False


@dataclass(frozen=True)
class Config:
    classes: tuple[CpuClass, ...] = ()
    allowed: CpuSet = NO_CPUS  # Empty: all online CPUs.
    demote_outside_allowed: bool = False
    buckets_per_punit: bool = False
    reserved: CpuSet = NO_CPUS  # Never leased, but classes apply to them.

    @cached_property
    def clos_of(self) -> dict[str, int]:
        """The PCT classes."""
        return {each.name: each.clos for each in self.classes if each.clos is not None}

    @cached_property
    def mode(self) -> Mode:
        if not self.clos_of:
            return Mode.DISABLED
        return Mode.MANAGED if any(each.managed for each in self.classes) else Mode.ASSOC_ONLY


def read_config(request: pb.ConfigureRequest, machine: Topology, key: str = "classes") -> Config:
    """`key` is what the list of classes is called where the request came from."""
    per_punit = known_enum(request, "bucket_scope") == pb.BUCKET_SCOPE_PUNIT
    if per_punit and (why := machine.why_buckets_span_punits):
        raise bad_field(
            "bucketScope", f"a bucket counts for the package, since {why}; leave it out"
        )
    if len(request.classes) > MAX_CLASSES:
        raise over_limit(key, f"{len(request.classes):,} classes; the limit is {MAX_CLASSES}")
    classes: list[CpuClass] = []
    for index, message in enumerate(request.classes):
        path = f"{key}[{index}]"
        cpu_class = _read_class(message, path, machine.frequencies)
        for earlier in classes:
            _check_pair(earlier, cpu_class, path)
        classes.append(cpu_class)
    return Config(
        classes=tuple(classes),
        allowed=CpuSet.parse(request.allowed, "allowed"),
        demote_outside_allowed=request.demote_outside_allowed,
        buckets_per_punit=per_punit,
        reserved=CpuSet.parse(request.reserved, "reserved"),
    )


def _read_class(message: pb.CpuClass, path: str, machine: Frequencies) -> CpuClass:
    if not message.name.strip() or len(message.name) > MAX_NAME_LENGTH:
        raise bad_value(f"{path}.name", message.name, f"1 to {MAX_NAME_LENGTH} characters")
    clos = _read_clos(message, path)
    if message.publish_extended_resource and clos is None:
        raise bad_field(f"{path}.publishExtendedResource", "needs pctPriority or sstClosID")
    min_freq, max_freq = _read_limits(message, path, machine)
    return CpuClass(
        name=message.name,
        clos=clos,
        managed=bool(message.pct_priority),
        min_freq=min_freq,
        max_freq=max_freq,
        published=message.publish_extended_resource,
    )


def _read_clos(message: pb.CpuClass, path: str) -> int | None:
    if message.HasField("sst_clos_id"):
        if message.pct_priority:
            raise bad_field(path, "give either pctPriority or sstClosID, not both")
        return in_range(message.sst_clos_id, f"{path}.sstClosID", 0, CLOS_COUNT - 1)
    if message.pct_priority and message.pct_priority not in _MANAGED_CLOS:
        raise bad_value(f"{path}.pctPriority", message.pct_priority, "high or low")
    return _MANAGED_CLOS.get(message.pct_priority)


def _read_limits(
    message: pb.CpuClass, path: str, machine: Frequencies
) -> tuple[Frequency, Frequency]:
    texts = {
        "minFreq": message.min_freq,
        "maxFreq": message.max_freq,
        "pctMinFreq": message.pct_min_freq,
        "pctMaxFreq": message.pct_max_freq,
    }
    values = {key: parse_frequency(text, f"{path}.{key}") for key, text in texts.items()}
    for key in ("pctMinFreq", "pctMaxFreq"):
        if values[key] and not message.pct_priority:
            raise bad_field(f"{path}.{key}", "needs pctPriority")
    min_key = "pctMinFreq" if values["pctMinFreq"] else "minFreq"
    max_key = "pctMaxFreq" if values["pctMaxFreq"] else "maxFreq"
    for low, high in (("minFreq", "maxFreq"), (min_key, max_key)):
        if is_above(values[low], values[high], machine):
            raise bad_value(f"{path}.{low}", texts[low], f"at most {high}, {show(texts[high])}")
    return values[min_key], values[max_key]


def _check_pair(earlier: CpuClass, later: CpuClass, path: str) -> None:
    other = show(earlier.name)
    if earlier.name == later.name:
        raise bad_value(f"{path}.name", later.name, "unique")
    if earlier.clos is None or later.clos is None:
        return
    if earlier.managed != later.managed:
        problem = (
            f"one configuration cannot hold both pctPriority and sstClosID (see class {other})"
        )
        raise bad_field(path, problem)
    if later.managed and earlier.clos == later.clos:
        raise bad_field(f"{path}.pctPriority", f"class {other} already has this priority")
