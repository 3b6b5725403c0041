"""The runtime's containers, and the CPUs that each should run on. Nothing here has an effect."""

from collections.abc import Mapping
from dataclasses import dataclass

from turboroom.api.kubelet import nri_pb2
from turboroom.kubelet.grants import DOMAIN, pod_leases
from turboroom.pct.node import Node
from turboroom.runtime.cpuset import CpuSet

WITH_SHARED = f"{DOMAIN}/with-shared"


@dataclass(frozen=True)
class Pod:
    namespace: str
    name: str
    uid: str
    annotations: Mapping[str, str]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True)
class Container:
    id: str
    name: str
    pod: Pod
    annotations: Mapping[str, str]
    env: Mapping[str, str]
    cpus: CpuSet  # None at all: it was never pinned.
    is_running: bool

    def __str__(self) -> str:
        return f"container {self.name} of pod {self.pod}"

    @property
    def wants_shared(self) -> bool:
        names = [name.strip() for name in self.pod.annotations.get(WITH_SHARED, "").split(",")]
        return self.name in names or names == ["true"]


def read_container(pod: nri_pb2.Pod, container: nri_pb2.Container) -> Container:
    def ours(annotations: Mapping[str, str]) -> dict[str, str]:
        return {key: value for key, value in annotations.items() if DOMAIN in key}

    # The other variables may be secrets, and are not kept.
    pairs = (entry.partition("=") for entry in container.env if entry.startswith("TURBOROOM_"))
    return Container(
        id=container.id,
        name=container.name,
        pod=Pod(pod.namespace, pod.name, pod.uid, ours(pod.annotations)),
        annotations=ours(container.annotations),
        env={name: value for name, _, value in pairs},
        cpus=CpuSet.parse(container.linux.resources.cpu.cpus),
        is_running=container.state in (container.RUNNING, container.PAUSED),
    )


def unleased_cpus(node: Node, online: CpuSet) -> CpuSet:
    return online - CpuSet.union(lease.cpus for lease in node.books.leases.values())


def shared_cpus(node: Node, online: CpuSet) -> CpuSet:
    """Never empty. If all is leased, the leases of pods are the last to be intruded on."""
    of_pods = CpuSet.union(lease.cpus for lease in pod_leases(node).values())
    fast = CpuSet.union([of_pods, node.hp_in_use])
    return unleased_cpus(node, online) or online - fast or online - of_pods or online


def shared_near(node: Node, own: CpuSet, shared: CpuSet) -> CpuSet:
    """Those in the same NUMA nodes, or else in the same packages, or else all."""
    topology = node.topology
    numa = CpuSet.union(members for members in topology.numa_nodes.values() if members & own)
    ids = {core.package for core in topology.cores_of(own)}
    packages = topology.cpus_of(core for core in topology.cores if core.package in ids)
    return shared & numa & packages or shared & packages or shared


def cpuset(node: Node, container: Container, own: CpuSet, shared: CpuSet) -> CpuSet:
    if not own:
        return shared
    return own | shared_near(node, own, shared) if container.wants_shared else own
