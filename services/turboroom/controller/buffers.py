"""Reads and resizes the objects that are buffers, and finds who else drives them."""

import contextlib
from typing import NamedTuple

from turboroom.controller.buffer_pod import size_in_template
from turboroom.controller.problems import Problem
from turboroom.controller.spec import Ref, is_name
from turboroom.core.paths import dig, list_at, mapping_at, text_at
from turboroom.kube.api import Api, ApiError, Object
from turboroom.kube.sizes import NO_SIZE, Size

# A namespace, and the group, kind and name of an object in it.
BufferId = tuple[str, str, str, str]

_SCALED_OBJECTS = "/apis/keda.sh/v1alpha1/scaledobjects"
_HORIZONTAL_AUTOSCALERS = "/apis/autoscaling/v2/horizontalpodautoscalers"
# The kinds of the group `apps` whose pod template the chart lets the controller read.
_WORKLOADS = ("Deployment", "ReplicaSet", "StatefulSet")


class Buffer(NamedTuple):
    path: str  # Of what has `spec.replicas`.
    size: int  # That it asks for.
    real_size: int  # Less, if something is known to keep it smaller.
    shrunk_by: Problem | None = None
    pod: Size = NO_SIZE  # What each of its pods requests. Empty: the object does not show it.

    def resized(self, size: int) -> "Buffer":
        if self.shrunk_by and size > self.real_size:
            return self._replace(size=size)
        return Buffer(self.path, size, size, pod=self.pod)


class BufferApi:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._plurals: dict[tuple[str, str], str] = {}

    def read(self, namespace: str, ref: Ref) -> Buffer | Problem:
        try:
            if isinstance(plural := self._plural_of(ref), Problem):
                return plural
            path = f"{_root(ref)}/namespaces/{namespace}/{plural}/{ref.name}"
            if ref.is_capacity_buffer:
                return self._capacity_buffer(namespace, ref, path)
            return self._scalable(namespace, ref, path)
        except ApiError as error:
            if error.status == 404:
                return Problem("TargetNotFound", f"there is no {ref} of {ref.api_version}")
            return _refusal(f"cannot read {ref}", error)

    def resize(self, ref: Ref, buffer: Buffer, size: int) -> Problem | None:
        try:
            self._api.patch(buffer.path, {"spec": {"replicas": size}})
        except ApiError as error:
            return _refusal(f"cannot resize {ref}", error)
        return None

    def other_drivers(self) -> list[tuple[BufferId, str]] | Problem:
        found = []
        # KEDA need not be installed. It comes first, since it also makes an HPA of its own.
        with contextlib.suppress(ApiError):
            found += self._drivers("ScaledObject", _SCALED_OBJECTS)
        try:
            return found + self._drivers("HorizontalPodAutoscaler", _HORIZONTAL_AUTOSCALERS)
        except ApiError as error:
            return _refusal("cannot tell whether a HorizontalPodAutoscaler drives it", error)

    def _drivers(self, kind: str, path: str) -> list[tuple[BufferId, str]]:
        return [
            (_driven_by(each), f"{kind} {text_at(each, 'metadata', 'name')}")
            for each in self._api.items(path)
        ]

    def _plural_of(self, ref: Ref) -> str | Problem:
        if (key := (ref.api_version, ref.kind)) in self._plurals:
            return self._plurals[key]
        resources = {each["name"]: each for each in list_at(self._api.get(_root(ref)), "resources")}
        kinds = {each["kind"]: name for name, each in resources.items() if "/" not in name}
        if not (plural := kinds.get(ref.kind)):
            return Problem("TargetNotFound", f"{ref.api_version} has no kind {ref.kind}")
        if not resources[plural]["namespaced"]:
            return Problem("NotScalable", f"a {ref.kind} does not belong to a namespace")
        if f"{plural}/scale" not in resources and not ref.is_capacity_buffer:
            return Problem("NotScalable", f"a {ref.kind} has no scale subresource")
        self._plurals[key] = str(plural)
        return str(plural)

    def _scalable(self, namespace: str, ref: Ref, path: str) -> Buffer:
        scale = self._api.get(f"{path}/scale")
        size, made = (dig(scale, part, "replicas") or 0 for part in ("spec", "status"))
        body = self._workload(namespace, *ref.identity)
        pod = size_in_template(dig(body, "spec", "template"))
        if made < size and (failure := _condition(body, "ReplicaFailure", "True")):
            # Its message begins with the name of the last pod that it tried to make.
            why = text_at(failure, "message").rpartition("is forbidden: ")[2]
            reason = "LimitedByQuota" if "quota" in why.lower() else "PodsRefused"
            return Buffer(f"{path}/scale", size, made, _short(reason, ref, made, size, why), pod)
        return Buffer(f"{path}/scale", size, size, pod=pod)

    def _capacity_buffer(self, namespace: str, ref: Ref, path: str) -> Buffer | Problem:
        body = self._api.get(path)
        if dig(body, "spec", "percentage") is not None:
            return Problem("Conflict", f"{ref} has a percentage, which also sets its size")
        size, template = dig(body, "spec", "replicas") or 0, self._template_of(namespace, body)
        if template is None:
            return Buffer(path, size, 0, _holds_no_room(ref, "its pod template does not exist"))
        return Buffer(path, size, *_provisioned(ref, size, body), size_in_template(template))

    def _template_of(self, namespace: str, buffer: Object) -> Object | None:
        """None: it does not exist. Empty: the controller cannot read it."""
        scalable = mapping_at(buffer, "spec", "scalableRef")
        if scalable:
            identity = (text_at(scalable, key) for key in ("apiGroup", "kind", "name"))
            if (workload := self._workload(namespace, *identity)) != {}:
                return workload and mapping_at(workload, "spec", "template")
        # For a scalableRef, the Cluster Autoscaler makes a template and names it in the status.
        if not (
            name := text_at(buffer, "status" if scalable else "spec", "podTemplateRef", "name")
        ):
            return {}
        found = self._if_allowed(f"/api/v1/namespaces/{namespace}/podtemplates", name)
        return found and mapping_at(found, "template")

    def _workload(self, namespace: str, group: str, kind: str, name: str) -> Object | None:
        if group != "apps" or kind not in _WORKLOADS:
            return {}
        return self._if_allowed(f"/apis/apps/v1/namespaces/{namespace}/{kind.lower()}s", name)

    def _if_allowed(self, path: str, name: str) -> Object | None:
        """None: it does not exist. Empty: the controller has no right to read it."""
        if not is_name(name):
            return None
        try:
            return self._api.find(f"{path}/{name}")
        except ApiError as error:
            if error.status != 403:
                raise
            return {}


def _provisioned(ref: Ref, size: int, buffer: Object) -> tuple[int, Problem | None]:
    """An autoscaler keeps room for the replicas of the status, and not for those of the spec."""
    if unready := _condition(buffer, "ReadyForProvisioning", "False"):
        why = text_at(unready, "message") or "it is not ready for provisioning"
        return 0, _holds_no_room(ref, why)
    if (made := dig(buffer, "status", "replicas")) is None:
        return 0, _holds_no_room(ref, "no autoscaler has written its status")
    if made >= size:
        return made, None
    if quota := _condition(buffer, "LimitedByQuotas", "True"):
        return made, _short("LimitedByQuota", ref, made, size, text_at(quota, "message"))
    if dig(buffer, "spec", "limits"):
        return made, _short("LimitedBySpec", ref, made, size, "its spec.limits allow no more")
    return made, _short("NotProvisioned", ref, made, size, "its autoscaler has not followed")


def _condition(body: Object | None, type: str, status: str) -> Object | None:
    conditions = list_at(body, "status", "conditions")
    return next(
        (c for c in conditions if (dig(c, "type"), dig(c, "status")) == (type, status)), None
    )


def _short(reason: str, ref: Ref, made: int, size: int, why: str) -> Problem:
    return Problem(reason, f"{ref} has {made:,} of its {size:,} pods: {why}".removesuffix(": "))


def _holds_no_room(ref: Ref, why: str) -> Problem:
    return Problem("NotProvisioned", f"{ref} holds no room: {why}")


def _driven_by(autoscaler: Object) -> BufferId:
    """The defaults are KEDA's."""
    ref = dig(autoscaler, "spec", "scaleTargetRef")
    group = (text_at(ref, "apiVersion") or "apps/v1").rpartition("/")[0]
    kind, name = text_at(ref, "kind") or "Deployment", text_at(ref, "name")
    return text_at(autoscaler, "metadata", "namespace"), group, kind, name


def _root(ref: Ref) -> str:
    return f"/apis/{ref.api_version}" if "/" in ref.api_version else f"/api/{ref.api_version}"


def _refusal(purpose: str, error: ApiError) -> Problem:
    return Problem("Forbidden" if error.status == 403 else "ApiError", f"{purpose}: {error}")
