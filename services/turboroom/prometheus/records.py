"""Gathers what the series say of each pod and node."""

import math
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Generic, TypeVar

import msgspec

from turboroom.kube.lives import is_pause_image
from turboroom.kube.sightings import (
    CAPACITY_TYPE_LABEL,
    GKE_LABEL,
    INSTANCE_TYPE_LABEL,
    KARPENTER_LABEL,
    REMOVAL_TAINT,
)
from turboroom.kube.times import LATEST_TIME
from turboroom.prometheus import queries
from turboroom.prometheus.queries import Metric, own_label
from turboroom.prometheus.readings import Reading
from turboroom.prometheus.scrapes import Stretch, joined
from turboroom.runtime.errors import Invalid

MAX_RECORDS = 1_000_000
_NO_OWNER = ("", "<none>")
# The labels of Karpenter's and OpenCost's series that repeat a node's own.
_AS_NODE_LABELS = {
    "nodepool": KARPENTER_LABEL,
    "instance_type": INSTANCE_TYPE_LABEL,
    "capacity_type": CAPACITY_TYPE_LABEL,
}

# What series show of a pod's spec, such as an image or a toleration.
Facts = frozenset[tuple[Metric, tuple[str, ...]]]


class Key(msgspec.Struct, frozen=True, gc=False):
    """Without a uid, which nodes never have, several objects may have had the same key in turn."""

    cluster: str
    name: str
    namespace: str = ""
    uid: str = ""

    @property
    def without_uid(self) -> "Key":
        return Key(self.cluster, self.name, self.namespace)


@dataclass(slots=True, eq=False)
class Record:
    key: Key
    created: float
    # Each replica, and each new kube-state-metrics, has a series of its own.
    seen_by_series: dict[int, list[Stretch]] = field(default_factory=dict)
    first_seen: float = math.inf
    last_seen: float = 0
    interval: float = 0  # Between its last scrapes, if there were enough to tell.
    times: dict[Metric, float] = field(default_factory=dict)
    # By metric, container and resource.
    amounts: dict[tuple[Metric, str, str], float] = field(default_factory=dict)

    def see(self, reading: Reading) -> None:
        series = hash(frozenset(reading.labels.items()))
        self.seen_by_series[series] = joined([*self.seen_by_series.get(series, ()), reading.seen])
        self.first_seen = min(self.first_seen, reading.seen.first)
        if reading.seen.last > self.last_seen:
            self.last_seen = reading.seen.last
            self.interval = reading.seen.interval or self.interval

    def stretches(self) -> list[Stretch]:
        return [each for stretches in self.seen_by_series.values() for each in stretches]

    def note(self, metric: Metric, reading: Reading) -> None:
        raise NotImplementedError

    def _note_time(self, metric: Metric, time: float) -> None:
        if 0 < time < LATEST_TIME:
            choose = max if metric is queries.COMPLETION_TIME else min
            self.times[metric] = choose(time, self.times.get(metric, time))

    def _note_amount(self, metric: Metric, container: str, resource: str, amount: float) -> None:
        if 0 < amount < 1e100:
            key = _amount_key(metric, container, resource)
            self.amounts[key] = max(amount, self.amounts.get(key, 0))


@dataclass(slots=True, eq=False)
class PodRecord(Record):
    node: str = ""
    priority_class: str = ""
    owner: tuple[str, str] = ("", "")
    sidecars: tuple[str, ...] = ()
    labels: dict[str, str] | None = None
    runs_only_pause: bool | None = None
    is_over: bool = False
    facts: Facts = frozenset()
    priority: int | None = None
    is_best_effort: bool = False
    rejection: str = ""
    gate_last_seen: float = 0
    unschedulable_last_seen: float = 0
    # kube_pod_created has no `node` of its own, so one that it has is that of the scrape's target.
    target_has_node: bool = False

    def see(self, reading: Reading) -> None:
        Record.see(self, reading)
        self.target_has_node |= "node" in reading.labels

    def note(self, metric: Metric, reading: Reading) -> None:
        labels, value = reading.labels, reading.value
        match metric:
            case queries.UNSCHEDULABLE | queries.FINAL_PHASE:
                self.is_over |= metric is queries.FINAL_PHASE and value == 1
                self._note_state(metric, reading)
            case queries.INFO:
                self._note_info(labels)
            case queries.OWNER:
                if not self.owner[0] or labels.get("owner_is_controller") == "true":
                    self._note_owner(labels.get("owner_kind", ""), labels.get("owner_name", ""))
            case queries.REQUESTS | queries.INIT_REQUESTS:
                container, resource = own_label(labels, "container"), own_label(labels, "resource")
                self._note_amount(metric, container, resource, value)
            case queries.CPU_OVERHEAD | queries.MEMORY_OVERHEAD:
                resource = "cpu" if metric is queries.CPU_OVERHEAD else "memory"
                self._note_amount(metric, "", resource, value)
            case queries.SIDECARS:
                self.sidecars = tuple({*self.sidecars, own_label(labels, "container")})
            case queries.IMAGES:
                if image := labels.get("image_spec") or own_label(labels, "image"):
                    is_pause = is_pause_image(image)
                    self.runs_only_pause = is_pause and self.runs_only_pause is not False
                    self._note_fact(metric, image)
            case queries.LABELS:
                self.labels = (self.labels or {}) | {
                    sys.intern(name.removeprefix("label_")): sys.intern(text)
                    for name, text in labels.items()
                    if name.startswith("label_")
                }
            case queries.POD_REQUESTS:
                self._note_amount(metric, "", own_label(labels, "resource"), value)
                if re.fullmatch(r"-?[0-9]{1,10}", priority := own_label(labels, "priority")):
                    self.priority = int(priority)
            case queries.BEST_EFFORT:
                self.is_best_effort |= value == 1
            case queries.TOLERATIONS | queries.NODE_SELECTOR | queries.ANNOTATIONS:
                self._note_spec(metric, labels)
            case queries.REJECTED:
                if value == 1:
                    self.rejection = own_label(labels, "reason")
            case queries.GATED | queries.EVICTED | queries.DISRUPTED:
                self._note_state(metric, reading)
            case _:
                self._note_time(metric, value)

    def _note_state(self, metric: Metric, reading: Reading) -> None:
        if reading.value != 1 or reading.is_summary:
            return
        self._note_time(metric, reading.seen.first)
        if metric is queries.GATED:
            self.gate_last_seen = max(self.gate_last_seen, reading.seen.last)
        elif metric is queries.UNSCHEDULABLE:
            self.unschedulable_last_seen = max(self.unschedulable_last_seen, reading.seen.last)

    def _note_spec(self, metric: Metric, labels: Mapping[str, str]) -> None:
        if metric is queries.TOLERATIONS:
            self._note_fact(metric, *(own_label(labels, name) for name in metric.labels or ()))
        elif metric is queries.ANNOTATIONS:
            for name, key in queries.ANNOTATION_KEYS.items():
                self._note_fact(metric, key, labels.get(name, ""))
        else:
            for name, text in labels.items():
                if name.startswith("nodeselector_"):
                    self._note_fact(metric, name.removeprefix("nodeselector_"), text)

    def _note_fact(self, metric: Metric, *values: str) -> None:
        self.facts = _with_fact(self.facts, metric, values)

    def _note_info(self, labels: Mapping[str, str]) -> None:
        node = labels.get("exported_node") if self.target_has_node else own_label(labels, "node")
        self.node = sys.intern(node or self.node)
        self.priority_class = sys.intern(labels.get("priority_class", self.priority_class))
        self._note_owner(labels.get("created_by_kind", ""), labels.get("created_by_name", ""))

    def _note_owner(self, kind: str, name: str) -> None:
        if kind not in _NO_OWNER:
            self.owner = sys.intern(kind), sys.intern(name)


@dataclass(slots=True, eq=False)
class NodeRecord(Record):
    tainted: float | None = None
    taint_last_seen: float = 0
    marks: frozenset[str] = frozenset()  # The keys of its labels and taints.
    labels: dict[str, str] = field(default_factory=dict)
    prices: list[float] = field(default_factory=list)

    def note(self, metric: Metric, reading: Reading) -> None:
        match metric:
            case queries.NODE_READY:
                if reading.value == 1:
                    self._note_time(metric, max(reading.seen.first, self.first_seen))
            case queries.GKE_NODE:
                self.marks |= {GKE_LABEL}
            case queries.NODE_TAINT:
                key, text = reading.labels.get("key", ""), reading.labels.get("value", "")
                self.marks |= {key}
                is_time = text.isdecimal() and self.created <= float(text) < LATEST_TIME
                if key == REMOVAL_TAINT and is_time and reading.seen.last >= self.taint_last_seen:
                    self.tainted, self.taint_last_seen = float(text), reading.seen.last
            case queries.ALLOCATABLE:
                self._note_amount(metric, "", own_label(reading.labels, "resource"), reading.value)
            case queries.LABELS_OF_NODE:
                self._note_labels(reading.labels, queries.NODE_LABEL_KEYS)
            case queries.KARPENTER_NODE | queries.NODE_PRICE:
                self._note_labels(reading.labels, _AS_NODE_LABELS)
                if metric is queries.NODE_PRICE and is_price(reading.value):
                    self.prices.append(reading.value)
            case queries.SPOT_NODE:
                if reading.value == 1:
                    self.labels.setdefault(CAPACITY_TYPE_LABEL, "spot")
            case _:
                self._note_time(metric, reading.value)

    def _note_labels(self, labels: Mapping[str, str], keys: Mapping[str, str]) -> None:
        for name, key in keys.items():
            if text := own_label(labels, name):
                self.labels[key] = sys.intern(text)


R = TypeVar("R", PodRecord, NodeRecord)


class Records(Generic[R]):
    """All pods, or all nodes."""

    def __init__(self, kind: type[R]) -> None:
        self.all: list[R] = []
        self.metrics_found: set[Metric] = set()
        self._name_labels: set[str] = set()  # The labels that have held an object's name.
        self._kind: type[R] = kind
        self._name_label = "pod" if kind is PodRecord else "node"
        self._by_key: dict[Key, list[R]] = {}
        self._by_name: dict[Key, list[R]] = {}  # Of the first so many, and only once it is needed.
        self._named_count = 0

    def see(self, creation: Reading) -> R | None:
        key = self.key_of(creation)
        if not key.name or not 0 < creation.value < LATEST_TIME:
            return None
        namesakes = self._by_key.setdefault(key, [])
        record = next((each for each in namesakes[::-1] if each.created == creation.value), None)
        if not record:
            if len(self.all) >= MAX_RECORDS:
                problem = f"there are over {MAX_RECORDS:,} {self._name_label}s"
                raise Invalid("LIMIT_EXCEEDED", f"{problem}; choose with --since or --selector")
            record = self._kind(key, creation.value)
            namesakes.append(record)
            self.all.append(record)
        record.see(creation)
        exported = f"exported_{self._name_label}"
        self._name_labels.add(exported if exported in creation.labels else self._name_label)
        return record

    def note(self, metric: Metric, reading: Reading) -> list[R]:
        """Returns the records that it may be of."""
        self.metrics_found.add(metric)
        namesakes = self._candidates(metric, reading)
        if len(namesakes) > 1:
            first, last, _ = reading.seen
            namesakes = [
                each for each in namesakes if each.first_seen <= last and first <= each.last_seen
            ]
            if reading.is_summary and len(namesakes) > 1:
                return namesakes  # It mixes them up. Their samples are asked for instead.
        for each in namesakes:
            each.note(metric, reading)
        return namesakes

    def _candidates(self, metric: Metric, reading: Reading) -> list[R]:
        key = self.key_of(reading)
        if metric is queries.KARPENTER_NODE:
            key = Key(key.cluster, own_label(reading.labels, "node_name"))
        if metric is not queries.POD_REQUESTS:
            return self._by_key.get(key, [])
        for each in self.all[self._named_count :]:
            self._by_name.setdefault(each.key.without_uid, []).append(each)
        self._named_count = len(self.all)
        return self._by_name.get(key.without_uid, [])

    def name_labels_of(self, metric: Metric) -> list[str]:
        """Another program's target may have other labels than that of kube-state-metrics."""
        if not metric.named_by:
            return sorted(self._name_labels)
        return [metric.named_by[-1], f"exported_{metric.named_by[-1]}"]

    def key_of(self, reading: Reading) -> Key:
        labels = reading.labels
        cluster, name = sys.intern(labels.get("cluster", "")), own_label(labels, self._name_label)
        if self._kind is NodeRecord:
            return Key(cluster, name)
        namespace = sys.intern(own_label(labels, "namespace"))
        return Key(cluster, name, namespace, own_label(labels, "uid"))


def is_price(value: float) -> bool:
    return 1e-9 <= value <= 1e9


@lru_cache(maxsize=10_000)  # So that pods share the sets.
def _with_fact(facts: Facts, metric: Metric, values: tuple[str, ...]) -> Facts:
    return facts | {(metric, values)}


@lru_cache(maxsize=10_000)  # So that pods share the tuples.
def _amount_key(metric: Metric, container: str, resource: str) -> tuple[Metric, str, str]:
    """kube-state-metrics writes nvidia.com/gpu as nvidia_com_gpu."""
    spelled = re.sub(r"^([a-z0-9]+)_(com|io|ai)_", r"\1.\2/", resource).replace("_", "-")
    return metric, container, spelled
