"""CapacityBuffer objects, one for each tier."""

from dataclasses import dataclass

from turboroom.optimizer.domain.cluster import BufferKind
from turboroom.optimizer.exports.interface import Advice
from turboroom.optimizer.exports.kubernetes import (
    SUBDOMAIN,
    KubernetesExport,
    Object,
    checked_name,
    metadata,
)


@dataclass(frozen=True)
class CapacityBuffers(KubernetesExport):
    pod_template: str = ""
    name: str = ""
    namespace: str = ""

    buffer_kind = BufferKind.CAPACITY_BUFFER

    def objects(self, advice: Advice) -> list[Object]:
        """An empty tier has its object too, so that applying it replaces an earlier plan's."""
        template = checked_name(self.pod_template, "capacity_buffer.pod_template", SUBDOMAIN, 253)
        longest = 253 - len("-standby")
        name = checked_name(self.name or template, "capacity_buffer.name", SUBDOMAIN, longest)

        def tier(suffix: str, strategy: str, replicas: int) -> Object:
            return {
                "apiVersion": "autoscaling.x-k8s.io/v1beta1",
                "kind": "CapacityBuffer",
                "metadata": metadata(f"{name}-{suffix}", self.namespace, "capacity_buffer"),
                "spec": {
                    "provisioningStrategy": strategy,
                    "podTemplateRef": {"name": template},
                    "replicas": replicas,
                },
            }

        active = tier("active", "buffer.x-k8s.io/active-capacity", self.replicas(advice))
        standby = tier("standby", "buffer.gke.io/standby-capacity", advice.buffers.standby)
        standby["metadata"]["annotations"] = {
            "buffer.gke.io/standby-capacity-init-time": go_duration(advice.cluster.idle_timeout_ms)
        }
        return [active, standby] if advice.has_standby_tier else [active]


def go_duration(ms: int) -> str:
    """Go has no unit for days, and GKE ignores a value that it cannot read."""
    text = ""
    for unit, size in (("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)):
        count, ms = divmod(ms, size)
        text += f"{count}{unit}" if count else ""
    return text
