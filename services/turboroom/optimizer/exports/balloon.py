"""A PriorityClass and a Deployment of pause pods, which real pods push aside."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from turboroom.kube.quantities import parse_quantity
from turboroom.optimizer.domain.cluster import BufferKind
from turboroom.optimizer.domain.notices import Notice
from turboroom.optimizer.exports.interface import Advice
from turboroom.optimizer.exports.kubernetes import (
    LABEL,
    SUBDOMAIN,
    KubernetesExport,
    Object,
    checked_name,
    metadata,
)
from turboroom.runtime.errors import bad_value

PAUSE_IMAGE = "registry.k8s.io/pause:3.10"
DEFAULT_REQUESTS = {"cpu": "1", "memory": "1Gi"}

_RESOURCE = (
    rf"cpu|memory|ephemeral-storage|hugepages-[0-9]+[KMG]i|{SUBDOMAIN}/[A-Za-z0-9][-\w.]{{0,62}}"
)
# The cluster autoscaler adds no node for a pod with a lower one.
_BALLOON_PRIORITY = -10


@dataclass(frozen=True)
class Balloon(KubernetesExport):
    requests: Mapping[str, str] = field(default_factory=dict)
    name: str = ""
    namespace: str = ""
    image: str = ""

    buffer_kind = BufferKind.BALLOON
    why_no_standby = "balloon pods cannot sleep"

    def objects(self, advice: Advice) -> list[Object]:
        name = checked_name(self.name or "turboroom-balloon", "balloon.name", LABEL, 63)
        if name.startswith("system-"):
            raise bad_value("balloon.name", name, "a name that does not start with system-")
        image = self.image or PAUSE_IMAGE
        if not re.fullmatch(r"[A-Za-z0-9][-A-Za-z0-9_.:/@]{0,400}", image):
            raise bad_value("balloon.image", image, "an image's reference")
        requests = _requests(self.requests or DEFAULT_REQUESTS)
        selector = {"app.kubernetes.io/name": name}
        container = {
            "name": "pause",
            "image": image,
            # Extended resources must be given as limits too.
            "resources": {"requests": requests, "limits": dict(requests)},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
            },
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
            "metadata": metadata(name, "", "balloon"),
            "value": _BALLOON_PRIORITY,
            "preemptionPolicy": "Never",
            "description": "Placeholder pods, which any other pod may evict.",
        }
        deployment = {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": metadata(name, self.namespace, "balloon"),
            "spec": {
                "replicas": self.replicas(advice),
                "selector": {"matchLabels": selector},
                "template": {"metadata": {"labels": dict(selector)}, "spec": pod},
            },
        }
        return [priority_class, deployment]

    def requests_pct_cores(self) -> bool:
        return any("/" in resource for resource in self.requests)

    def notices(self, advice: Advice) -> Iterator[Notice]:
        if not self.requests:
            yield Notice(
                "DEFAULT_BALLOON_SIZE",
                "each balloon pod holds 1 CPU and 1Gi; give your pods' size (balloon.requests)",
                fields=("balloon.requests",),
            )
        yield from super().notices(advice)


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
