"""A plan as Kubernetes objects. Nothing here has an effect."""

import re
from collections.abc import Mapping
from typing import Any

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube.quantities import parse_quantity
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.runtime.errors import bad_field, bad_value

PAUSE_IMAGE = "registry.k8s.io/pause:3.10"
DEFAULT_REQUESTS = {"cpu": "1", "memory": "1Gi"}

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(?:\.{_LABEL})*"
_RESOURCE = (
    rf"cpu|memory|ephemeral-storage|hugepages-[0-9]+[KMG]i|{_SUBDOMAIN}/[A-Za-z0-9][-\w.]{{0,62}}"
)
_MANAGED = {"app.kubernetes.io/managed-by": "turboroom"}
# The cluster autoscaler adds no node for a pod with a lower one.
_BALLOON_PRIORITY = -10

Object = dict[str, Any]


def capacity_buffers(
    format: pb.CapacityBufferFormat, buffers: Buffers, idle_timeout_ms: int, has_standby: bool
) -> list[Object]:
    """An empty tier has its object too, so that applying it replaces an earlier plan's."""
    template = _name(format.pod_template, "capacity_buffer.pod_template", _SUBDOMAIN, 253)
    longest = 253 - len("-standby")
    name = _name(format.name or template, "capacity_buffer.name", _SUBDOMAIN, longest)

    def tier(suffix: str, strategy: str, replicas: int) -> Object:
        return {
            "apiVersion": "autoscaling.x-k8s.io/v1beta1",
            "kind": "CapacityBuffer",
            "metadata": _metadata(f"{name}-{suffix}", format.namespace, "capacity_buffer"),
            "spec": {
                "provisioningStrategy": strategy,
                "podTemplateRef": {"name": template},
                "replicas": replicas,
            },
        }

    active = tier("active", "buffer.x-k8s.io/active-capacity", buffers.active)
    standby = tier("standby", "buffer.gke.io/standby-capacity", buffers.standby)
    standby["metadata"]["annotations"] = {
        "buffer.gke.io/standby-capacity-init-time": go_duration(idle_timeout_ms)
    }
    return [active, standby] if has_standby else [active]


def balloon(format: pb.BalloonFormat, buffers: Buffers) -> list[Object]:
    if buffers.standby:
        problem = f"balloon pods cannot sleep, but it has {buffers.standby:,} standby pods"
        raise bad_field("plan", f"{problem}; plan with max_standby 0")
    name = _name(format.name or "turboroom-balloon", "balloon.name", _LABEL, 63)
    if name.startswith("system-"):
        raise bad_value("balloon.name", name, "a name that does not start with system-")
    image = format.image or PAUSE_IMAGE
    if not re.fullmatch(r"[A-Za-z0-9][-A-Za-z0-9_.:/@]{0,400}", image):
        raise bad_value("balloon.image", image, "an image's reference")
    requests = _requests(format.requests or DEFAULT_REQUESTS)
    selector = {"app.kubernetes.io/name": name}
    container = {
        "name": "pause",
        "image": image,
        # Extended resources must be given as limits too.
        "resources": {"requests": requests, "limits": dict(requests)},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    pod = {
        "priorityClassName": name,
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65535,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
    }
    priority_class = {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": _metadata(name, "", "balloon"),
        "value": _BALLOON_PRIORITY,
        "preemptionPolicy": "Never",
        "description": "Placeholder pods, which any other pod may evict.",
    }
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": _metadata(name, format.namespace, "balloon"),
        "spec": {
            "replicas": buffers.active,
            "selector": {"matchLabels": selector},
            "template": {"metadata": {"labels": dict(selector)}, "spec": pod},
        },
    }
    return [priority_class, deployment]


def go_duration(ms: int) -> str:
    """Go has no unit for days, and GKE ignores a value that it cannot read."""
    text = ""
    for unit, size in (("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)):
        count, ms = divmod(ms, size)
        text += f"{count}{unit}" if count else ""
    return text


def _metadata(name: str, namespace: str, parent: str) -> Object:
    place = {"namespace": _name(namespace, f"{parent}.namespace", _LABEL, 63)} if namespace else {}
    return {"name": name, **place, "labels": dict(_MANAGED)}


def _name(name: str, path: str, pattern: str, longest: int) -> str:
    if len(name) > longest or not re.fullmatch(pattern, name):
        marks = "dashes" if pattern == _LABEL else "dashes and dots"
        accepted = f"1 to {longest} lower-case letters, digits, and {marks} between them"
        raise bad_value(path, name, accepted)
    return name


def _requests(requests: Mapping[str, str]) -> dict[str, str]:
    for resource, amount in requests.items():
        if len(resource) > 316 or not re.fullmatch(_RESOURCE, resource, re.ASCII):
            raise bad_value(
                "a resource of balloon.requests", resource, "cpu, memory or DOMAIN/NAME"
            )
        if not (size := parse_quantity(amount)) or ("/" in resource and size % 1):
            accepted = (
                "a whole number above 0" if "/" in resource else "a quantity such as 500m or 1Gi"
            )
            raise bad_value(f"balloon.requests[{resource}]", amount, accepted)
    return dict(sorted(requests.items()))
