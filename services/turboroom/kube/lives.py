"""The record of one pod's life, and of one node's, whatever the source.

Times are seconds since the epoch. None means that it has not happened, or that the source does not
say. The fields are also those of the history file, so none may be renamed.
"""

import enum
import re
from typing import Annotated, Any, TypeVar

import msgspec

from turboroom.kube.times import LATEST_TIME

Time = Annotated[float, msgspec.Meta(gt=0, lt=LATEST_TIME)]
Amounts = dict[str, Annotated[float, msgspec.Meta(gt=0, lt=1e150)]]

PLACEHOLDER_WORDS = re.compile(r"balloon|placeholder|overprovision")
_PAUSE_IMAGE = re.compile(r"(?:.*/)?pause(?:-\w+)?(?:[:@].*)?", re.DOTALL)
# Kubernetes makes its hashes without vowels, and without digits that look like vowels.
_TEMPLATE_HASH = re.compile(r"-[bcdfghjklmnpqrstvwxz2456789]{6,10}$")


class Role(enum.Enum):
    """The values are fields of LeftOut."""

    DAEMON_SET = "daemon_set"
    STATIC_POD = "static_pod"
    KUBE_SYSTEM = "kube_system"
    PLACEHOLDER = "placeholder"


class Autoscaler(enum.Enum):
    """The mark of an earlier one decides, since GKE's nodes get the last one's taints too."""

    KARPENTER = "karpenter"
    GKE = "gke"
    CLUSTER_AUTOSCALER = "cluster-autoscaler"


class Protection(enum.StrEnum):
    """What an autoscaler looks at before it evicts a pod."""

    SAFE_TO_EVICT = "safe-to-evict"
    NOT_SAFE_TO_EVICT = "not-safe-to-evict"
    LOCAL_STORAGE = "local-storage"
    DO_NOT_DISRUPT = "do-not-disrupt"


class Rule(enum.StrEnum):
    """A limit on where a pod may run, which the cluster model lacks."""

    NODE_AFFINITY = "node affinity"
    POD_AFFINITY = "pod affinity"
    ANTI_AFFINITY = "anti-affinity"
    ZONE_SPREAD = "zone spread"
    OTHER_SPREAD = "topology spread"
    HOST_PORTS = "host ports"
    VOLUMES = "persistent volumes"
    DEVICE_CLAIMS = "resource claims"


class Toleration(msgspec.Struct, frozen=True, omit_defaults=True, order=True, gc=False):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class Requirement(msgspec.Struct, frozen=True, omit_defaults=True, order=True, gc=False):
    """On a node's label."""

    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


# A node must meet all requirements of one term. With no term, any node will do.
Affinity = tuple[tuple[Requirement, ...], ...]


class PodSpec(msgspec.Struct, frozen=True, omit_defaults=True, gc=False, cache_hash=True):
    """What many pods have in common. It can be a key, so that they can share one."""

    priority: int = 0
    images: tuple[str, ...] = ()
    node_selector: tuple[tuple[str, str], ...] = ()
    tolerations: tuple[Toleration, ...] = ()  # But for those that every pod is given.
    rules: tuple[Rule, ...] = ()
    protections: tuple[Protection, ...] | None = None  # None: the source does not show them.
    node_affinity: Affinity = ()
    never_preempts: bool = False


class PodLife(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    namespace: str = ""
    name: str = ""
    uid: str = ""
    cluster: str = ""

    created: Time | None = None  # None: before the history began.
    unschedulable: Time | None = None  # It first found no room.
    scheduled: Time | None = None
    ready: Time | None = None  # For the first time.
    finished: Time | None = None  # Its last container ended, for good.
    deleted: Time | None = None  # It was gone, or at the latest its grace period was over.

    size: Amounts = {}
    owner_kind: str = ""
    owner_name: str = ""
    name_prefix: str = ""  # From which its name was generated.
    node: str = ""
    priority_class: str = ""
    labels: dict[str, str] = {}
    runs_only_pause: bool | None = None
    spec: PodSpec | None = None  # None: the source does not show it.
    evicted: Time | None = None  # Or preempted. That began then, and it may have gone on a while.
    rejection: str = ""  # Why its node's kubelet refused to run it, such as OutOfcpu.

    @property
    def ended(self) -> float | None:
        """When its room was free again."""
        times = [time for time in (self.finished, self.deleted) if time]
        if not times:
            return None
        # The clocks of a node and the API server can differ by a little.
        return max(times[0], self.scheduled or self.created or 0)

    @property
    def workload(self) -> str:
        name = self.owner_name or self.name_prefix.rstrip("-") or self.name
        if self.owner_kind == "Job":
            name = re.sub(r"-[0-9]{8,}$", "", name)  # A CronJob's runs.
        if template_hash := self.labels.get("pod-template-hash"):
            name = name.removesuffix(f"-{template_hash}")
        elif self.owner_kind == "ReplicaSet":
            name = _TEMPLATE_HASH.sub("", name)
        return f"{self.namespace}/{name}"

    @property
    def role(self) -> Role | None:
        """None for a workload's pod."""
        if self.owner_kind in ("DaemonSet", "Node"):
            return Role.STATIC_POD if self.owner_kind == "Node" else Role.DAEMON_SET
        if self.namespace == "kube-system":
            return Role.KUBE_SYSTEM
        return Role.PLACEHOLDER if self.is_placeholder else None

    @property
    def is_placeholder(self) -> bool:
        marks = f"{self.priority_class} {self.labels.get('component')}"
        if self.runs_only_pause is None:  # A name proves little, so it is the last resort.
            marks += f" {self.name}"
        return bool(self.runs_only_pause or PLACEHOLDER_WORDS.search(marks))


# The fields in which many pods are alike.
POD_COMMONS = "namespace", "size", "owner_kind", "node", "priority_class", "labels", "spec"


class NodeLife(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    name: str = ""
    cluster: str = ""
    created: Time | None = None  # Its kubelet registered, which is late in a scale-up.
    ready: Time | None = None
    retired: Time | None = None  # The autoscaler began to remove it.
    deleted: Time | None = None
    allocatable: Amounts = {}
    autoscaler: Autoscaler | None = None  # By its labels and taints.
    pool: str = ""
    pool_label: str = ""  # The key of the label that names the pool.
    instance_type: str = ""
    capacity_type: str = ""  # spot, on-demand or reserved.
    ordered: Time | None = None  # Its NodeClaim was created.
    price: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 0  # For an hour. 0: not known.


class PoolSettings(msgspec.Struct, frozen=True, omit_defaults=True):
    """Of a Karpenter NodePool, as it was last seen."""

    name: str = ""
    cluster: str = ""
    # None: never.
    consolidate_after_seconds: Annotated[float, msgspec.Meta(ge=0, le=1e9)] | None = 0
    only_when_empty: bool = False
    limits: dict[str, Annotated[float, msgspec.Meta(ge=0, lt=1e150)]] = {}
    instance_types: tuple[str, ...] = ()  # Empty: it does not name the ones that it allows.
    excluded_types: tuple[str, ...] = ()

    @property
    def named_types(self) -> list[str]:
        """Those that it allows by name."""
        return [name for name in self.instance_types if name not in self.excluded_types]

    def allows(self, node: NodeLife) -> bool:
        """Whether it may still order one like it."""
        needs, type = {**node.allocatable, "nodes": 1}, node.instance_type
        is_named = not (type and self.instance_types) or type in self.instance_types
        fits = all(needs.get(name, 0) <= most for name, most in self.limits.items())
        return is_named and fits and type not in self.excluded_types


Life = TypeVar("Life", PodLife, NodeLife)


def is_pause_image(image: str) -> bool:
    return bool(_PAUSE_IMAGE.fullmatch(image))


def merged(known: Life, seen: Life) -> Life:
    """What two sightings say together: the earlier of each time, and else the second's word."""
    fields = msgspec.structs.astuple
    return type(known)(*map(_merged_field, fields(known), fields(seen)))


def _merged_field(known: Any, seen: Any) -> Any:
    if not known or not seen:
        return seen if seen or known is None else known
    if isinstance(known, float):
        # Objects have whole seconds, and a log may know the fraction.
        is_same_second = int(known) == int(seen) and int(known) in (known, seen)
        return max(known, seen) if is_same_second else min(known, seen)
    if isinstance(known, Autoscaler):
        return next(each for each in Autoscaler if each in (known, seen))
    return seen
