"""The series that are asked for, and the PromQL that asks for them.

It keeps to what all servers take: exact names, no subquery, and no function newer than 2.26.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from turboroom.kube.pod_specs import DO_NOT_DISRUPT, SAFE_TO_EVICT
from turboroom.kube.sightings import AUTOSCALER_TAINTS, NODE_LABELS
from turboroom.prometheus.spelling import spellings
from turboroom.runtime.errors import bad_value

ANNOTATION_KEYS = spellings([SAFE_TO_EVICT, DO_NOT_DISRUPT], "annotation_")
NODE_LABEL_KEYS = spellings(NODE_LABELS, "label_")

_POD_LABELS = ("namespace", "pod", "uid")
_TARGET_LABELS = ("job", "instance")
_MATCHER = re.compile(
    r"""\s*([A-Za-z_]\w*)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*"|'[^']*'|[^\s,"'{}]+)\s*(?:,|$)""",
    re.ASCII,
)


class Matcher(NamedTuple):
    label: str
    operator: str
    quoted_value: str

    def __str__(self) -> str:
        return "".join(self)


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    # How the server makes one value of a series' samples. None: their times count, so send all.
    summary: Literal["min", "max", "avg"] | None
    labels: Sequence[str] | None = ()  # Those that count beside the object's own. None: all.
    only: str = ""
    skips_zeros: bool = False  # A summary leaves out the series that are 0 throughout.
    # The labels that name its object, if another program than kube-state-metrics has it.
    named_by: Sequence[str] | None = None

    @property
    def own_labels(self) -> Sequence[str]:
        if self.named_by is not None:
            return self.named_by
        return ("node",) if self.name.startswith("kube_node_") else _POD_LABELS

    def heeds(self, label: str) -> bool:
        """A choice of pods would match no node, and one of a target no other program's series."""
        label = label.removeprefix("exported_")
        if label in _POD_LABELS:
            return label in self.own_labels
        return self.named_by is None or label not in _TARGET_LABELS


POD_CREATED = Metric("kube_pod_created", None)
UNSCHEDULABLE = Metric("kube_pod_status_unschedulable", None)
UNSCHEDULED_TIME = Metric("kube_pod_status_unscheduled_time", "min")
SCHEDULED_TIME = Metric("kube_pod_status_scheduled_time", "min")
READY_TIME = Metric("kube_pod_status_ready_time", "min")
COMPLETION_TIME = Metric("kube_pod_completion_time", "max")
FINAL_PHASE = Metric("kube_pod_status_phase", "max", only='phase=~"Succeeded|Failed"')
POD_DEADLINE = Metric("kube_pod_deletion_timestamp", "min")
INFO = Metric(
    "kube_pod_info", "max", ("node", "priority_class", "created_by_kind", "created_by_name")
)
OWNER = Metric("kube_pod_owner", "max", ("owner_kind", "owner_name", "owner_is_controller"))
REQUESTS = Metric("kube_pod_container_resource_requests", "max", ("container", "resource"))
INIT_REQUESTS = Metric(
    "kube_pod_init_container_resource_requests", "max", ("container", "resource")
)
SIDECARS = Metric("kube_pod_init_container_info", "max", ("container",), 'restart_policy="Always"')
CPU_OVERHEAD = Metric("kube_pod_overhead_cpu_cores", "max")
MEMORY_OVERHEAD = Metric("kube_pod_overhead_memory_bytes", "max")
IMAGES = Metric("kube_pod_container_info", "max", ("image", "image_spec"))
LABELS = Metric("kube_pod_labels", "max", None)
TOLERATIONS = Metric(
    "kube_pod_tolerations",
    "max",
    ("key", "operator", "value", "effect"),
    'key!~"node.kubernetes.io/(not-ready|unreachable)"',  # Every pod has these.
)
NODE_SELECTOR = Metric("kube_pod_nodeselectors", "max", None)
ANNOTATIONS = Metric("kube_pod_annotations", "max", (*ANNOTATION_KEYS,))
BEST_EFFORT = Metric("kube_pod_status_qos_class", "max", (), 'qos_class="BestEffort"', True)
# The scheduler's. A pod as a whole can ask only for these, and the others are spelled otherwise.
POD_REQUESTS = Metric(
    "kube_pod_resource_request",
    "max",
    ("resource", "priority"),
    'resource=~"cpu|memory"',
    named_by=("namespace", "pod"),
)

_REASON = "kube_pod_status_reason"
REJECTED = Metric(_REASON, "max", ("reason",), 'reason=~"OutOf.*|UnexpectedAdmissionError"', True)
GATED = Metric(_REASON, "max", (), 'reason="SchedulingGated"', True)
EVICTED = Metric(
    _REASON, "max", (), 'reason=~"Evicted|PreemptionByScheduler|TerminationByKubelet"', True
)
DISRUPTED = Metric("kube_pod_status_disruption_reason", "max", skips_zeros=True)
# A summary finds the few pods that were ever in such a state, and their samples tell when.
RARE_STATES = (GATED, EVICTED, DISRUPTED)

POD_DETAILS = (
    *(UNSCHEDULABLE, UNSCHEDULED_TIME, SCHEDULED_TIME, READY_TIME),
    *(COMPLETION_TIME, FINAL_PHASE, POD_DEADLINE),
    *(INFO, IMAGES, LABELS),
    *(REQUESTS, INIT_REQUESTS, SIDECARS, CPU_OVERHEAD, MEMORY_OVERHEAD),
    *(POD_REQUESTS, BEST_EFFORT, TOLERATIONS, NODE_SELECTOR, ANNOTATIONS, REJECTED),
)

NODE_CREATED = Metric("kube_node_created", None)
NODE_READY = Metric("kube_node_status_condition", None, only='condition="Ready",status="true"')
NODE_TAINT = Metric("kube_node_spec_taint", None, only=f'key=~"{"|".join(AUTOSCALER_TAINTS)}"')
# A node's labels show only if they are allow-listed, but GKE also marks its kubelets' version.
GKE_NODE = Metric("kube_node_info", "max", only='kubelet_version=~".*-gke.*"')
NODE_DELETION = Metric("kube_node_deletion_timestamp", "min")
ALLOCATABLE = Metric("kube_node_status_allocatable", "max", ("resource",))
LABELS_OF_NODE = Metric("kube_node_labels", "max", (*NODE_LABEL_KEYS,))
KARPENTER_NODE = Metric(
    "karpenter_nodes_allocatable",
    "max",
    ("nodepool", "instance_type", "capacity_type"),
    'resource_type="cpu"',
    named_by=("node_name",),
)
# These two are OpenCost's.
NODE_PRICE = Metric("node_total_hourly_cost", "avg", ("instance_type",), named_by=("node",))
SPOT_NODE = Metric("kubecost_node_is_spot", "max", skips_zeros=True, named_by=("node",))
NODE_DETAILS = (
    *(NODE_READY, NODE_TAINT, GKE_NODE, NODE_DELETION, ALLOCATABLE),
    *(LABELS_OF_NODE, KARPENTER_NODE, NODE_PRICE, SPOT_NODE),
)

OFFERING_PRICE = Metric(
    "karpenter_cloudprovider_instance_type_offering_price_estimate",
    "avg",
    ("capacity_type",),
    skips_zeros=True,  # A zone that does not offer the type has 0.
    named_by=("instance_type",),
)


@dataclass(frozen=True)
class Query:
    metric: Metric
    matchers: Sequence[Matcher] = ()
    every_sample: bool = False  # Even if the metric has a summary.

    @property
    def summary(self) -> str | None:
        return None if self.every_sample else self.metric.summary

    def over(self, seconds: int) -> str:
        metric = self.metric
        matchers = [str(each) for each in self.matchers if metric.heeds(each.label)]
        inside = ",".join(filter(None, [metric.only, *matchers]))
        samples = f"{metric.name}{{{inside}}}[{seconds}s]"
        if not self.summary:
            return samples
        each_series = f"{self.summary}_over_time({samples}){' > 0' if metric.skips_zeros else ''}"
        if metric.labels is None:
            return each_series
        # This also makes one series of those that replicas repeat.
        own = [*metric.own_labels, *metric.labels]
        kept = ",".join(["cluster", *own, *(f"exported_{each}" for each in own)])
        return f"{self.summary} by ({kept}) ({each_series})"


def own_label(labels: Mapping[str, str], name: str) -> str:
    """Where the scrape's target has a label of the same name, Prometheus renames the series'."""
    return labels.get(f"exported_{name}") or labels.get(name, "")


def one_of(label: str, values: Iterable[str]) -> Matcher:
    return Matcher(label, "=~", json.dumps("|".join(map(re.escape, values))))


def read_selector(text: str) -> list[Matcher]:
    """As in PromQL, but the braces and the quotes may be left out."""
    rest = text.strip().removeprefix("{").removesuffix("}").strip()
    matchers = []
    while rest:
        if not (found := _MATCHER.match(rest)) or found[1] == "__name__":
            raise bad_value("--selector", text, "labels such as cluster=prod,namespace=~'ci-.*'")
        label, operator, value = found.groups()
        is_quoted = value.startswith('"')
        quoted = value if is_quoted else json.dumps(value.strip("'"), ensure_ascii=False)
        matchers.append(Matcher(label, operator, quoted))
        rest = rest[found.end() :]
    return matchers
