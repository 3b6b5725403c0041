"""Checks a BufferAutoscaler's spec and turns it into plain data."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import msgspec

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.controller.policy_documents import fill_from_json, read_policy_document
from turboroom.controller.selection import Requirement, Selection
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS, MAX_PRICE
from turboroom.optimizer.domain.policy import Policy, week_of
from turboroom.optimizer.domain.scenario import Buffers, Target
from turboroom.optimizer.service.capacities import read_stated_capacity
from turboroom.optimizer.service.policies import read_zone
from turboroom.optimizer.service.targets import read_targets
from turboroom.runtime.errors import Invalid, bad_field, bad_value

# About how long it takes from the whole minute until a buffer's object has its new size.
_POLICY_DELAY_SECONDS = 5

_Size = Annotated[int, msgspec.Meta(ge=0, le=MAX_BUFFER_PODS)]
_NAME = r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?"


class _Fields(msgspec.Struct, frozen=True, rename="camel"):
    pass


class Ref(_Fields, frozen=True):
    """These go into a URL, where they must not be able to name another namespace."""

    api_version: Annotated[str, msgspec.Meta(pattern=rf"\A({_NAME}/)?[a-z0-9]+\Z")]
    kind: str
    name: Annotated[str, msgspec.Meta(pattern=rf"\A{_NAME}\Z")]

    @property
    def identity(self) -> tuple[str, str, str]:
        """The same for each version of its API."""
        return self.api_version.rpartition("/")[0], self.kind, self.name

    @property
    def is_capacity_buffer(self) -> bool:
        return self.identity[:2] == ("autoscaling.x-k8s.io", "CapacityBuffer")

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class _Selector(_Fields, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()


class _Spec(_Fields, frozen=True, omit_defaults=True):
    selector: _Selector
    active_ref: Ref
    max_active: _Size
    standby_ref: Ref | None = None
    max_standby: _Size | None = None
    mode: Literal["Recommend", "Apply"] = "Recommend"
    targets: list[Any] | None = None
    policy: dict[str, Any] | None = None
    cluster: dict[str, Any] = {}
    time_zone: str = ""
    price_per_pod_hour: Annotated[float, msgspec.Meta(ge=0, le=MAX_PRICE)] = 0
    dedicated_nodes: bool = False


@dataclass(frozen=True)
class Spec:
    selection: Selection
    refs: tuple[Ref, ...]  # Of the active buffer, and then of any standby buffer.
    applies: bool
    most: Buffers
    digest: str  # Of the pods and the buffers, then a dash, and of all that a plan depends on.
    policy: Policy | None = None  # The user's own. None: it is planned.
    targets: tuple[Target, ...] = ()
    question: pb.OptimizeRequest | None = None  # With targets: all but the traffic.
    buffer_pod: Mapping[str, str] = field(default_factory=dict)  # As the buffers' objects show it.

    def with_buffer_pod(self, pod: Mapping[str, str] | None) -> "Spec":
        """A plan counts pods of one size, so another size is as much a change as a new spec."""
        return replace(self, buffer_pod=pod, digest=f"{self.digest}-{_hash(pod)}") if pod else self

    @property
    def is_about_waits_alone(self) -> bool:
        """Whether the targets leave out the time to start."""
        cluster = self.question.cluster if self.question else pb.Cluster()
        return cluster.HasField("active_latency") and not cluster.active_latency.ToMilliseconds()

    @property
    def buffers_key(self) -> str:
        """Names the pair of buffers, whichever object drives them."""
        return " ".join([self.selection.namespace, *("/".join(ref.identity) for ref in self.refs)])

    def has_subject_of(self, digest: str) -> bool:
        """Whether the spec with that digest was for the same pods and buffers."""
        return digest.partition("-")[0] == self.digest.partition("-")[0]


def is_name(text: str) -> bool:
    """Of an object, and so safe in a URL."""
    return bool(re.fullmatch(_NAME, text))


def read_spec(namespace: str, document: object) -> Spec:
    try:
        given = msgspec.convert(document, _Spec)
    except msgspec.ValidationError as error:
        raise Invalid("INVALID_FIELD", f"spec: {error}".replace("`$", "`spec")) from None
    if (given.targets is None) == (given.policy is None):
        raise bad_field("spec", "give either targets or policy")
    refs = tuple(filter(None, [given.active_ref, given.standby_ref]))
    if len({ref.identity for ref in refs}) < len(refs):
        raise bad_field("standbyRef", "it is the same object as activeRef")
    most_standby = given.max_active if given.max_standby is None else given.max_standby
    most = Buffers(given.max_active, most_standby if given.standby_ref else 0)
    question = None if given.targets is None else _question(given, most)
    selection = _selection(namespace, given.selector, refs)
    return Spec(
        selection,
        refs,
        applies=given.mode == "Apply",
        most=most,
        digest=f"{_hash(selection)}-{_hash(msgspec.structs.replace(given, mode='Recommend'))}",
        policy=None if given.policy is None else _own_policy(given),
        targets=read_targets(question.targets) if question else (),
        question=question,
    )


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]


def _selection(namespace: str, selector: _Selector, refs: tuple[Ref, ...]) -> Selection:
    for index, each in enumerate(selector.match_expressions):
        if bool(each.values) != (each.operator in ("In", "NotIn")):
            problem = f"{each.operator} takes {'no values' if each.values else 'values'}"
            raise bad_field(f"selector.matchExpressions[{index}]", problem)
    labels = [Requirement(key, "In", (value,)) for key, value in selector.match_labels.items()]
    requirements = tuple(sorted([*labels, *selector.match_expressions]))
    return Selection(namespace, requirements, tuple((ref.kind, ref.name) for ref in refs))


def _own_policy(given: _Spec) -> Policy:
    policy = read_policy_document(given.policy)
    if policy.follow and not (policy.follow.active_cover_ms or policy.follow.standby_cover_ms):
        raise bad_field("policy.follow", "it adds nothing without an activeCover or a standbyCover")
    has_standby = week_of(policy)[:, 1].any() or (policy.follow and policy.follow.standby_cover_ms)
    if has_standby and not given.standby_ref:
        raise bad_field("policy", "it has standby pods, which need a standbyRef")
    return policy


def _question(given: _Spec, most: Buffers) -> pb.OptimizeRequest:
    request = pb.OptimizeRequest(
        max_active=most.active,
        max_standby=most.standby,
        price_per_pod_hour=given.price_per_pod_hour,
        policy_search=pb.PolicySearch(time_zone=read_zone(given.time_zone, "timeZone")),
        whole_nodes=not given.dedicated_nodes,
    )
    fill_from_json(request, {"targets": given.targets, "cluster": given.cluster})
    for index, target in enumerate(request.targets):
        if target.percentile <= 1:  # Taken at its word, 0.99 would be met with no buffer at all.
            expected = "a percentage above 1, such as 99"
            raise bad_value(f"targets[{index}].percentile", target.percentile, expected)
    cluster = request.cluster
    if given.standby_ref and not cluster.autoscaler:
        cluster.autoscaler = pb.AUTOSCALER_GKE
    is_virtual = given.active_ref.is_capacity_buffer
    cluster.buffer_kind = pb.BUFFER_KIND_CAPACITY_BUFFER if is_virtual else pb.BUFFER_KIND_BALLOON
    if not cluster.HasField("policy_delay"):
        cluster.policy_delay.FromSeconds(_POLICY_DELAY_SECONDS)
    if not read_stated_capacity(cluster).has_standby_tier and given.standby_ref:
        raise bad_field("standbyRef", "only the autoscaler gke has a standby buffer")
    return request
