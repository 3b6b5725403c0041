"""CapacityBuffer objects, one for each tier, and their PodTemplate.

An empty buffer is written with 0 replicas, so that it replaces the size of an earlier plan.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

from turboroom.kube.quantities import quantities
from turboroom.notices import Notice, catalogue
from turboroom.optimizer.domain.cluster import BUFFER_POD
from turboroom.optimizer.domain.question import PolicyLimits
from turboroom.optimizer.exports.interface import Advice, Traits
from turboroom.optimizer.exports.kubernetes import CAPACITY_BUFFERS, KubernetesExport
from turboroom.optimizer.exports.objects import (
    SUBDOMAIN,
    Object,
    checked_name,
    go_duration,
    metadata,
    pause_pod,
)
from turboroom.optimizer.exports.tailoring import about_pct_cores
from turboroom.runtime.errors import bad_field

_DEFAULT_NAME = "turboroom-buffer"
_LEAST_VERSIONS = """\
# These CapacityBuffers need GKE, or Karpenter 1.14 or later with the feature gate CapacityBuffer,
# or Cluster Autoscaler 1.35 or later with --capacity-buffer-controller-enabled and
# --capacity-buffer-pod-injection-enabled.
"""
_WHY_CONSTANT = "a CapacityBuffer has one size (the format cronjob gives it a schedule)"


@dataclass(frozen=True)
class CapacityBuffers(KubernetesExport):
    pod_template: str = ""
    name: str = ""
    namespace: str = ""

    path: ClassVar[str] = "capacity_buffer"  # Of its message in ExportRequest.

    def traits(self) -> Traits:
        return replace(CAPACITY_BUFFERS, limits=PolicyLimits(_WHY_CONSTANT, _WHY_CONSTANT))

    @property
    def writes_the_pod(self) -> bool:
        return not self.pod_template

    @property
    def stem(self) -> str:
        """Of the objects' names."""
        return self.name or self.pod_template or _DEFAULT_NAME

    def write(self, advice: Advice) -> str:
        return _LEAST_VERSIONS + super().write(advice)

    def notices(self, advice: Advice) -> Iterator[Notice]:
        if self.writes_the_pod:
            yield from about_pct_cores(advice.capacity.buffer_size, advice.needs_pct_cores)
        yield catalogue.NEEDS_CAPACITY_BUFFERS()
        yield from super().notices(advice)

    def objects(self, advice: Advice) -> list[Object]:
        buffers = self.buffers(advice)
        return [self._template(advice), *buffers] if self.writes_the_pod else buffers

    def _template(self, advice: Advice) -> Object:
        if not (size := advice.capacity.buffer_size):
            problem = (
                "the traffic does not show the pods' size, so give it, as cpu=2,memory=4Gi, or "
                "name a pod template of your own"
            )
            raise bad_field(BUFFER_POD, problem)
        return {
            "apiVersion": "v1",
            "kind": "PodTemplate",
            "metadata": metadata(self.stem, self.namespace, self.path),
            "template": {"spec": advice.pool.pod_fields() | pause_pod(quantities(size))},
        }

    def buffers(self, advice: Advice) -> list[Object]:
        """An empty tier has its object too, so that applying it replaces an earlier plan's."""
        if self.pod_template:
            checked_name(self.pod_template, f"{self.path}.pod_template", SUBDOMAIN, 253)
        name = checked_name(self.stem, f"{self.path}.name", SUBDOMAIN, 253 - len("-standby"))

        def tier(suffix: str, strategy: str, replicas: int) -> Object:
            return {
                "apiVersion": "autoscaling.x-k8s.io/v1beta1",
                "kind": "CapacityBuffer",
                "metadata": metadata(f"{name}-{suffix}", self.namespace, self.path),
                "spec": {
                    "provisioningStrategy": strategy,
                    "podTemplateRef": {"name": self.pod_template or name},
                    "replicas": replicas,
                },
            }

        most_active, most_standby = self.week(advice).max(axis=0).tolist()
        active = tier("active", "buffer.x-k8s.io/active-capacity", most_active)
        standby = tier("standby", "buffer.gke.io/standby-capacity", most_standby)
        standby["metadata"]["annotations"] = {
            "buffer.gke.io/standby-capacity-init-time": go_duration(advice.capacity.idle_timeout_ms)
        }
        return [active, standby] if advice.has_standby_tier or most_standby else [active]
