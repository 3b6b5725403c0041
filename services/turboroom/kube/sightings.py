"""What one look at a Pod or a Node object says of its life. A bad time raises ValueError."""

from collections.abc import Container, Mapping
from typing import Any

from turboroom.core.paths import dig, list_at, mapping_at, text_at
from turboroom.kube.lives import Autoscaler, NodeLife, PodLife, is_pause_image
from turboroom.kube.pod_specs import pod_spec
from turboroom.kube.sizes import pod_size, read_size
from turboroom.kube.times import LATEST_TIME, time_at

# Its value is the time at which the Cluster Autoscaler set it.
REMOVAL_TAINT = "ToBeDeletedByClusterAutoscaler"
KARPENTER_LABEL = "karpenter.sh/nodepool"
GKE_LABEL = "cloud.google.com/gke-nodepool"
AKS_LABEL = "kubernetes.azure.com/agentpool"
AUTOSCALER_TAINTS = {
    "karpenter.sh/disrupted": Autoscaler.KARPENTER,
    "karpenter.sh/unregistered": Autoscaler.KARPENTER,
    REMOVAL_TAINT: Autoscaler.CLUSTER_AUTOSCALER,
    "DeletionCandidateOfClusterAutoscaler": Autoscaler.CLUSTER_AUTOSCALER,
}
_MARKS = {KARPENTER_LABEL: Autoscaler.KARPENTER, GKE_LABEL: Autoscaler.GKE}
_MARKS |= AUTOSCALER_TAINTS

INSTANCE_TYPE_LABEL = "node.kubernetes.io/instance-type"
CAPACITY_TYPE_LABEL = "karpenter.sh/capacity-type"
# The first that a node has decides, since Karpenter's nodes may have their cloud's label too.
POOL_LABELS = (
    KARPENTER_LABEL,
    "eks.amazonaws.com/nodegroup",
    GKE_LABEL,
    AKS_LABEL,
)
_SPOT_FLAGS = ("cloud.google.com/gke-spot", "cloud.google.com/gke-preemptible")
_CAPACITY_TYPE_LABELS = (
    CAPACITY_TYPE_LABEL,
    "eks.amazonaws.com/capacityType",
    "cloud.google.com/gke-provisioning",
    "kubernetes.azure.com/scalesetpriority",
)
_CAPACITY_TYPES = {"spot": "spot", "preemptible": "spot", "reserved": "reserved"}
NODE_LABELS = (INSTANCE_TYPE_LABEL, *POOL_LABELS, *_SPOT_FLAGS, *_CAPACITY_TYPE_LABELS)


def pod_life(body: Any) -> PodLife:
    """`body` is as much of the object as is known."""
    metadata, spec = mapping_at(body, "metadata"), mapping_at(body, "spec")
    owners = list_at(metadata, "ownerReferences")
    owner = next(
        (each for each in owners if dig(each, "controller")), owners[0] if owners else None
    )
    images = [text_at(each, "image") for each in list_at(spec, "containers")]
    conditions = _conditions(body)
    placement = conditions.get("PodScheduled")
    has_no_room = text_at(placement, "reason") == "Unschedulable"
    return PodLife(
        namespace=text_at(metadata, "namespace"),
        name=text_at(metadata, "name"),
        uid=text_at(metadata, "uid"),
        created=time_at(metadata, "creationTimestamp"),
        unschedulable=time_at(placement, "lastTransitionTime") if has_no_room else None,
        scheduled=_true_since(placement),
        ready=None if _has_restarted(body) else _true_since(conditions.get("Ready")),
        finished=_finished(body),
        deleted=time_at(metadata, "deletionTimestamp"),
        size=pod_size(spec),
        owner_kind=text_at(owner, "kind"),
        owner_name=text_at(owner, "name"),
        name_prefix=text_at(metadata, "generateName"),
        node=text_at(spec, "nodeName"),
        priority_class=text_at(spec, "priorityClassName"),
        labels={key: str(value) for key, value in mapping_at(metadata, "labels").items()},
        runs_only_pause=all(map(is_pause_image, images)) if images else None,
        spec=pod_spec(body) if images else None,
        evicted=_true_since(conditions.get("DisruptionTarget")),
        rejection=reason if is_rejection(reason := text_at(body, "status", "reason")) else "",
    )


def node_life(body: Any) -> NodeLife:
    taints = {text_at(each, "key"): each for each in list_at(body, "spec", "taints")}
    tainted = text_at(taints.get(REMOVAL_TAINT), "value")
    is_time = tainted.isdecimal() and 0 < float(tainted) < LATEST_TIME
    return NodeLife(
        name=text_at(body, "metadata", "name"),
        created=time_at(body, "metadata", "creationTimestamp"),
        ready=_true_since(_conditions(body).get("Ready")),
        # Karpenter deletes the object first, and its finalizer keeps it until the machine is gone.
        retired=float(tainted) if is_time else time_at(body, "metadata", "deletionTimestamp"),
        allocatable=read_size(mapping_at(body, "status", "allocatable")),
        autoscaler=marked_by({*mapping_at(body, "metadata", "labels"), *taints}),
        **labelled_as(mapping_at(body, "metadata", "labels")),
    )


def labelled_as(labels: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a node's life that its labels give."""
    key = next((each for each in POOL_LABELS if text_at(labels, each)), "")
    said = next(filter(None, (text_at(labels, each) for each in _CAPACITY_TYPE_LABELS)), "")
    if any(text_at(labels, each) == "true" for each in _SPOT_FLAGS):
        said = "spot"
    return {
        "pool": text_at(labels, key),
        "pool_label": key,
        "instance_type": text_at(labels, INSTANCE_TYPE_LABEL),
        "capacity_type": _CAPACITY_TYPES.get(said.lower(), "on-demand") if said or key else "",
    }


def is_rejection(reason: str) -> bool:
    """Whether a pod's `status.reason` says that the kubelet had no room for it."""
    return reason.startswith("OutOf") or reason == "UnexpectedAdmissionError"


def marked_by(keys: Container[str]) -> Autoscaler | None:
    """The keys are those of a node's labels and taints."""
    found = {autoscaler for key, autoscaler in _MARKS.items() if key in keys}
    return next((each for each in Autoscaler if each in found), None)


def _conditions(body: Any) -> dict[str, Any]:
    return {text_at(each, "type"): each for each in list_at(body, "status", "conditions")}


def _true_since(condition: Any) -> float | None:
    return time_at(condition, "lastTransitionTime") if dig(condition, "status") == "True" else None


def _has_restarted(body: Any) -> bool:
    return any(dig(each, "restartCount") for each in list_at(body, "status", "containerStatuses"))


def _finished(body: Any) -> float | None:
    statuses = list_at(body, "status", "containerStatuses")
    ends = [time_at(each, "state", "terminated", "finishedAt") for each in statuses]
    is_over = dig(body, "status", "phase") in ("Succeeded", "Failed")
    is_deleted = dig(body, "metadata", "deletionTimestamp")
    # Otherwise a container that has ended may start again.
    if not is_over and not (is_deleted and all(ends)):
        return None
    # One that is deleted while it waits for room may be marked as failed, but with no time.
    if is_deleted and dig(_conditions(body).get("PodScheduled"), "status") == "False":
        return None
    if any(ends):  # Sidecars end after the others.
        sidecars = list_at(body, "status", "initContainerStatuses")
        ends += [time_at(each, "state", "terminated", "finishedAt") for each in sidecars]
    elif is_over:  # An evicted pod's containers may have no such time.
        ends = [time_at(each, "lastTransitionTime") for each in _conditions(body).values()]
        ends.append(time_at(body, "metadata", "creationTimestamp"))
    return max(filter(None, ends), default=None)
