"""CapacityBuffer objects, one for each tier."""

from dataclasses import dataclass, replace
from typing import ClassVar

from turboroom.optimizer.domain.question import PolicyLimits
from turboroom.optimizer.exports.interface import Advice, Traits
from turboroom.optimizer.exports.kubernetes import CAPACITY_BUFFERS, KubernetesExport
from turboroom.optimizer.exports.objects import (
    SUBDOMAIN,
    Object,
    checked_name,
    go_duration,
    metadata,
)

_WHY_CONSTANT = "a CapacityBuffer has one size (the format cronjob gives it a schedule)"


@dataclass(frozen=True)
class CapacityBuffers(KubernetesExport):
    pod_template: str = ""
    name: str = ""
    namespace: str = ""

    path: ClassVar[str] = "capacity_buffer"  # Of its message in ExportRequest.

    def traits(self) -> Traits:
        return replace(CAPACITY_BUFFERS, limits=PolicyLimits(_WHY_CONSTANT, _WHY_CONSTANT))

    def objects(self, advice: Advice) -> list[Object]:
        """An empty tier has its object too, so that applying it replaces an earlier plan's."""
        template = checked_name(self.pod_template, f"{self.path}.pod_template", SUBDOMAIN, 253)
        longest = 253 - len("-standby")
        name = checked_name(self.name or template, f"{self.path}.name", SUBDOMAIN, longest)

        def tier(suffix: str, strategy: str, replicas: int) -> Object:
            return {
                "apiVersion": "autoscaling.x-k8s.io/v1beta1",
                "kind": "CapacityBuffer",
                "metadata": metadata(f"{name}-{suffix}", self.namespace, self.path),
                "spec": {
                    "provisioningStrategy": strategy,
                    "podTemplateRef": {"name": template},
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
