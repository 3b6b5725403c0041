"""Follows the runtime's containers, and decides which of them must move.

Its methods run inside NRI calls, which have two seconds, so they never touch the hardware.
"""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, Protocol

from turboroom.kubelet import containers, grants
from turboroom.kubelet.containers import Container, Pod
from turboroom.kubelet.grants import CPUS_VARIABLE, Grant
from turboroom.kubelet.lease_manager import LeaseManager
from turboroom.runtime.cpuset import NO_CPUS, CpuSet

SHARED_VARIABLE = "TURBOROOM_SHARED_CPUS"

Moves = dict[str, CpuSet]  # By container id.


class GrantSource(Protocol):
    def grants_of(self, container: Container) -> list[Grant]:
        """Only what no pod could have forged. It answers from memory."""

    def verify(self, container: Container) -> None:
        """Find out what `grants_of` needs to know. An error holds the container back."""


class Trouble(NamedTuple):
    pod: Pod
    container_id: str
    reason: str  # For the pod's event.
    message: str


class Start(NamedTuple):
    cpus: CpuSet  # None at all: leave it as it is.
    env: dict[str, str]


class Pinner:
    def __init__(self, lease_manager: LeaseManager, source: GrantSource) -> None:
        self._lease_manager, self._source = lease_manager, source
        self._lock = threading.Lock()
        self._containers: dict[str, Container] = {}  # Those that have not stopped.
        self._late: dict[str, Trouble] = {}
        self._had: dict[str, set[Grant]] = {}  # By pod UID.

    def containers(self) -> list[Container]:
        with self._lock:
            return list(self._containers.values())

    def grants_in_use(self) -> list[Grant]:
        return [grant for each in self.containers() for grant in self._source.grants_of(each)]

    def forget(self) -> None:
        with self._lock:
            self._containers = {}

    def synchronize(self, listed: Iterable[Container]) -> None:
        with self._lock:
            # The runtime does not list a container that it is still creating.
            known = self._containers
            self._containers = {id: each for id, each in known.items() if not each.is_running}
            for container in listed:
                self._note(container)

    def create(self, container: Container) -> Start:
        self._source.verify(container)
        lease_manager, its_grants = self._lease_manager, self._source.grants_of(container)
        own = CpuSet.union(lease_manager.check(grant) for grant in its_grants)
        for grant in its_grants:
            if problem := self._obstacle(container, grant):
                lease_manager.refuse(grant, problem)
        cpus = self._wanted([container]).get(container.id, NO_CPUS)
        env = {CPUS_VARIABLE: str(own)} if own else {}
        if own and (lease_manager.static or container.wants_shared):
            beside = container.cpus if lease_manager.static else cpus
            env[SHARED_VARIABLE] = str(beside - own)
        with self._lock:
            self._note(replace(container, cpus=cpus or container.cpus, is_running=False))
        return Start(
            cpus, {key: value for key, value in env.items() if container.env.get(key) != value}
        )

    def started(self, container: Container) -> None:
        with self._lock:
            self._note(replace(container, is_running=True))

    def stopped(self, container_id: str) -> None:
        with self._lock:
            self._containers.pop(container_id, None)
            self._late.pop(container_id, None)

    def pod_stopped(self, uid: str) -> None:
        with self._lock:
            self._lease_manager.pod_ended(self._had.pop(uid, ()))

    def due(self) -> Moves:
        """One that has yet to start is moved once it has: a change before that can be lost."""
        return self._wanted([each for each in self.containers() if each.is_running])

    def take_due(self) -> Moves:
        """For a reply to the runtime. The next `synchronize` shows whether they took effect."""
        with self._lock:
            moves = self._wanted([each for each in self._containers.values() if each.is_running])
            for id, cpus in moves.items():
                container = self._containers[id]
                if not container.cpus and self._own_cpus(container):
                    message = (
                        f"{container} started unpinned; the runtime was told late: CPUs {cpus}"
                    )
                    self._late[id] = Trouble(container.pod, id, "PinnedLate", message)
                self._containers[id] = replace(container, cpus=cpus)
            return moves

    def troubles(self) -> Iterator[Trouble]:
        for container in self.containers():
            if late := self._late.get(container.id):
                yield late
            for grant in self._source.grants_of(container):
                if problem := self._shortfall(container, grant):
                    message = f"{container} runs without its {grant.class_name} cores: {problem}"
                    yield Trouble(container.pod, container.id, "CoresLost", message)

    def _shortfall(self, container: Container, grant: Grant) -> str | None:
        if not (cpus := self._lease_manager.cpus_of(grant)):
            return "they are not leased"
        if self._lease_manager.static and not cpus <= container.cpus:
            return f"they, {cpus}, are not among its CPUs"
        return grants.shortfall(self._lease_manager.allocator.node, grant, cpus)

    def _note(self, container: Container) -> None:
        self._containers[container.id] = container
        if its_grants := self._source.grants_of(container):
            self._had.setdefault(container.pod.uid, set()).update(its_grants)

    def _obstacle(self, container: Container, grant: Grant) -> str | None:
        if self._lease_manager.static:
            if not (cpus := self._lease_manager.cpus_of(grant)) <= container.cpus:
                return f"its cores, {cpus}, are not among the CPUs of {container}"
            return None
        # After a forced delete, Kubernetes hands a device on while its last user still runs.
        for other in self.containers():
            if other.is_running and other.pod.uid != container.pod.uid:
                for theirs in self._source.grants_of(other):
                    if theirs.cores & grant.cores and not (theirs == grant and grant.shareable):
                        return "a container of another pod is still running on its cores"
        return None

    def _own_cpus(self, container: Container) -> CpuSet:
        return CpuSet.union(map(self._lease_manager.cpus_of, self._source.grants_of(container)))

    def _wanted(self, among: Iterable[Container]) -> Moves:
        """The cpusets of those that do not have theirs."""
        node, online = self._lease_manager.allocator.node, self._lease_manager.online_cpus()
        if self._lease_manager.static or not (node.topology.punits or node.books.leases):
            return {}
        shared = containers.shared_cpus(node, online)
        moves = {}
        for container in among:
            own = self._own_cpus(container) & online
            cpus = containers.cpuset(node, container, own, shared)
            if cpus != (container.cpus or (NO_CPUS if own else online)):
                moves[container.id] = cpus
        return moves
