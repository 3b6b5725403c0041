"""A PriorityClass and a Deployment of pause pods, which real pods push aside."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

from turboroom.kube.quantities import quantities
from turboroom.kube.sizes import GPU, Size, is_near
from turboroom.notices import Notice, catalogue
from turboroom.optimizer.domain.cluster import BALLOON_PRIORITY
from turboroom.optimizer.domain.pod_size import size_in_words
from turboroom.optimizer.domain.question import PolicyLimits
from turboroom.optimizer.exports.interface import Advice, Traits
from turboroom.optimizer.exports.kubernetes import BALLOONS, KubernetesExport
from turboroom.optimizer.exports.objects import (
    LABEL,
    PAUSE_IMAGE,
    Object,
    checked_image,
    checked_name,
    metadata,
    pause_pod,
)
from turboroom.optimizer.exports.tailoring import about_pct_cores
from turboroom.optimizer.exports.week import Counts
from turboroom.runtime.errors import bad_field, bad_value
from turboroom.traffic.sizes import read_quantities

DEFAULT_NAME = "turboroom-balloon"

_ROUNDING = 1.02  # A request may be written with fewer digits than the plan's.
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
        return self.week(advice)[:, 0]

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
        pod = {"priorityClassName": name, **advice.pool.pod_fields(), **pause_pod(requests, image)}
        priority_class = {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": metadata(name, "", self.path),
            "value": BALLOON_PRIORITY,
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
            size, planned = self._size(advice), advice.capacity.buffer_size
            if size and planned and not is_near(size, planned, _ROUNDING):
                words = size_in_words(size), size_in_words(planned)
                yield catalogue.OTHER_BALLOONS(balloon=words[0], planned=words[1])
            yield from about_pct_cores(size, advice.needs_pct_cores)
        yield from super().notices(advice)

    def _size(self, advice: Advice) -> Size:
        given = read_quantities(self.requests, f"{self.path}.requests")
        return (given or advice.capacity.buffer_size) if self.traits().has_balloons else {}

    def _requests(self, advice: Advice) -> dict[str, str]:
        """As the user wrote them."""
        written = {GPU if name == "gpu" else name: text for name, text in self.requests.items()}
        return dict(sorted((quantities(self._size(advice)) | written).items()))
