"""A PriorityClass and a Deployment of pause pods, which real pods push aside."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

from turboroom.kube.quantities import parse_quantity
from turboroom.kube.sizes import read_size
from turboroom.notices import Notice
from turboroom.optimizer.domain.pod_size import balloon_notices, pods_in_a_balloon, quantities
from turboroom.optimizer.domain.question import PolicyLimits
from turboroom.optimizer.exports.interface import Advice, Traits
from turboroom.optimizer.exports.kubernetes import BALLOONS, KubernetesExport
from turboroom.optimizer.exports.objects import (
    LABEL,
    SUBDOMAIN,
    Object,
    checked_image,
    checked_name,
    metadata,
    restricted_container,
    restricted_pod,
)
from turboroom.optimizer.exports.week import Counts
from turboroom.runtime.errors import bad_field, bad_value

PAUSE_IMAGE = "registry.k8s.io/pause:3.10"
DEFAULT_NAME = "turboroom-balloon"

_RESOURCE = (
    rf"cpu|memory|ephemeral-storage|hugepages-[0-9]+[KMG]i|{SUBDOMAIN}/[A-Za-z0-9][-\w.]{{0,62}}"
)
# The cluster autoscaler adds no node for a pod with a lower one.
_BALLOON_PRIORITY = -10
_LEAST_BYTES = 1 << 16
_WHY_CONSTANT = "a Deployment of balloons has one size (the format keda gives it a schedule)"


@dataclass(frozen=True)
class Balloon(KubernetesExport):
    requests: Mapping[str, str] = field(default_factory=dict)
    name: str = ""
    namespace: str = ""
    image: str = ""

    path: ClassVar[str] = "balloon"  # Of its message in ExportRequest.

    def traits(self) -> Traits:
        return replace(
            BALLOONS, has_balloons=True, limits=PolicyLimits(_WHY_CONSTANT, _WHY_CONSTANT)
        )

    def objects(self, advice: Advice) -> list[Object]:
        return self.balloons(advice, int(self.counts(advice).max()))

    def counts(self, advice: Advice) -> Counts:
        """Of balloons, each of which may hold the room of several pods."""
        each = pods_in_a_balloon(read_size(self._requests(advice)), advice.pod_size)
        return -(-self.week(advice)[:, 0] // each)

    def balloons(self, advice: Advice, replicas: int | None) -> list[Object]:
        """With None, something else sets their number."""
        name = checked_name(self.name or DEFAULT_NAME, f"{self.path}.name", LABEL, 63)
        if name.startswith("system-"):
            raise bad_value(f"{self.path}.name", name, "a name that does not start with system-")
        image = checked_image(self.image or PAUSE_IMAGE, f"{self.path}.image")
        if not (requests := self._requests(advice)):
            problem = "the traffic does not show the pods' size, so give it, as cpu=2,memory=4Gi"
            raise bad_field(f"{self.path}.requests", problem)
        selector = {"app.kubernetes.io/name": name}
        container = {
            "name": "pause",
            "image": image,
            # Extended resources must be given as limits too.
            "resources": {"requests": requests, "limits": dict(requests)},
            "securityContext": restricted_container(),
        }
        pod = {
            "priorityClassName": name,
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "securityContext": restricted_pod(),
            "containers": [container],
        }
        priority_class = {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": metadata(name, "", self.path),
            "value": _BALLOON_PRIORITY,
            "preemptionPolicy": "Never",
            "description": "Placeholder pods, which any other pod may evict.",
        }
        deployment = {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": metadata(name, self.namespace, self.path),
            "spec": {
                **({} if replicas is None else {"replicas": replicas}),
                "selector": {"matchLabels": selector},
                "template": {"metadata": {"labels": dict(selector)}, "spec": pod},
            },
        }
        return [priority_class, deployment]

    def notices(self, advice: Advice) -> Iterator[Notice]:
        if self.traits().has_balloons:
            size = read_size(self._requests(advice))
            yield from balloon_notices(
                size, advice.pod_size, advice.capacity, advice.needs_pct_cores
            )
        yield from super().notices(advice)

    def _requests(self, advice: Advice) -> dict[str, str]:
        if not self.traits().has_balloons:
            return {}
        requests = self.requests or advice.balloon_requests or quantities(advice.pod_size)
        return checked_requests(requests, f"{self.path}.requests")


def checked_requests(requests: Mapping[str, str], path: str) -> dict[str, str]:
    for resource, amount in requests.items():
        if len(resource) > 316 or not re.fullmatch(_RESOURCE, resource, re.ASCII):
            raise bad_value(f"a resource of {path}", resource, "cpu, memory or DOMAIN/NAME")
        if not (size := parse_quantity(amount)) or ("/" in resource and size % 1):
            accepted = (
                "a whole number above 0" if "/" in resource else "a quantity such as 500m or 1Gi"
            )
            raise bad_value(f"{path}[{resource}]", amount, accepted)
        # Kubernetes accepts 512m, and reads it as half a byte.
        if resource != "cpu" and "/" not in resource and size < _LEAST_BYTES:
            accepted = f"a size such as 512Mi; as it is written, it means {size:,g} bytes"
            raise bad_value(f"{path}[{resource}]", amount, accepted)
    return dict(sorted(requests.items()))
