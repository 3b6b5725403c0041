"""The device plugin front end: one extended resource for each published class."""

import contextlib
import hashlib
import logging
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from grpc import ServicerContext

from turboroom.api.kubelet import device_plugin_pb2 as pb
from turboroom.api.kubelet import device_plugin_pb2_grpc as rpc
from turboroom.kubelet import grants, pools
from turboroom.kubelet.cdi import CdiFiles, cdi_id
from turboroom.kubelet.containers import Container
from turboroom.kubelet.front_end import PluginSocket
from turboroom.kubelet.grants import CPUS_VARIABLE, DOMAIN, Grant
from turboroom.kubelet.lease_manager import LeaseManager
from turboroom.kubelet.pod_resources import PodResources, kubelet_channel
from turboroom.runtime.cpuset import NO_CPUS, CpuSet
from turboroom.runtime.errors import Invalid, NoRoom, TurboroomError, bad_value

# Followed by the class. The kubelet stores it with a pod, so its form must last over upgrades.
_ANNOTATION = f"devices.{DOMAIN}/"
_OPTIONS = pb.Options(pre_start_required=True, get_preferred_allocation_available=True)
_REGISTER_AGAIN_SECONDS = 3
# Each holds one of the server's threads. The kubelet opens one.
_MAX_STREAMS = 16

_log = logging.getLogger(__name__)


class DevicePlugins:
    name_rule = (
        re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,48}[A-Za-z0-9])?"),
        "up to 50 letters, digits, dashes, underscores and dots",
    )

    def __init__(self, lease_manager: LeaseManager, kubelet_dir: Path, cdi_dir: Path) -> None:
        self.lease_manager, self.folder = lease_manager, kubelet_dir / "device-plugins"
        self.cdi = CdiFiles(cdi_dir, "grant")
        self._pod_resources = PodResources(kubelet_dir)
        self._resources: dict[str, _Resource] = {}

    def grants_of(self, container: Container) -> list[Grant]:
        found: list[Grant] = []
        for key, ids in container.annotations.items():
            # A runtime can be set up to copy a pod's own annotations onto its containers.
            if key.startswith(_ANNOTATION) and container.pod.annotations.get(key) != ids:
                with contextlib.suppress(Invalid):
                    found += grants.grants_for(ids.split(","), holder=str(container.pod))
        return found

    def verify(self, container: Container) -> None:
        """Nothing to ask: only the kubelet can have set what `grants_of` reads."""

    def wanted(self) -> list[Grant]:
        found = []
        for pod, container in self._pod_resources.containers():
            ours = [
                each for each in container.devices if each.resource_name.startswith(f"{DOMAIN}/")
            ]
            for resource in sorted({each.resource_name for each in ours}):
                ids = [
                    id for each in ours if each.resource_name == resource for id in each.device_ids
                ]
                for grant in grants.grants_for(ids, holder=pod):
                    found.append(replace(grant, exclusive_cpus=CpuSet.of(container.cpu_ids)))
        return found

    def reconcile(self, offer: pools.Pools, containers: Sequence[Container]) -> list[str]:
        warnings = []
        for name, cores in offer.items():
            if cores and name not in self._resources:
                self._resources[name] = _Resource(name, self)
        node = self.lease_manager.allocator.node
        for name, resource in self._resources.items():
            resource.offer(
                pb.Device(
                    id=grants.device_id(name, core),
                    health="Healthy",
                    topology=pb.Device.Topology(
                        nodes=[pb.Device.NumaNode(id=pools.numa_node_of(node, core))]
                    ),
                )
                for core in offer.get(name, ())
            )
            try:
                resource.keep_registered()
            except TurboroomError as error:
                warnings.append(f"{DOMAIN}/{name} is not on offer: {error}")
        with self.lease_manager.lock:
            held = grants.pod_leases(self.lease_manager.allocator.node)
            for key in self.cdi.names():
                if not any(f"/{key}/" in id for id in held):
                    self.cdi.remove(key)
        return warnings

    def close(self) -> None:
        for resource in self._resources.values():
            resource.socket.close()


class _Resource(rpc.DevicePluginServicer):
    def __init__(self, class_name: str, plugins: DevicePlugins) -> None:
        self._name, self._plugins, self._lease_manager = class_name, plugins, plugins.lease_manager
        self._devices = pb.DeviceList()
        self._bells: set[threading.Event] = set()  # One for each open stream.
        self._is_closing = False
        self._register_at = 0.0
        # A socket's path has room for about 100 bytes.
        short = hashlib.sha256(class_name.encode()).hexdigest()[:8]
        self.socket = PluginSocket(
            plugins.folder / f"turboroom-{short}.sock",
            pb.DESCRIPTOR.services_by_name["DevicePlugin"].full_name,
            lambda server: rpc.add_DevicePluginServicer_to_server(self, server),
            self._end_streams,
        )

    def offer(self, devices: Iterable[pb.Device]) -> None:
        if (listed := pb.DeviceList(devices=devices)) != self._devices:
            self._devices = listed
            self._ring()

    def keep_registered(self) -> None:
        """A kubelet that restarts deletes our socket, and one that has lost us just hangs up."""
        is_new = self.socket.keep_open()
        self._is_closing = False
        if not is_new and (self._bells or self._lease_manager.clock() < self._register_at):
            return
        request = pb.RegisterRequest(
            version="v1beta1",
            endpoint=self.socket.path.name,
            resource_name=f"{DOMAIN}/{self._name}",
            options=_OPTIONS,
        )
        with kubelet_channel(self._plugins.folder / "kubelet.sock") as channel:
            rpc.RegistrationStub(channel).Register(request, timeout=10)
        self._register_at = self._lease_manager.clock() + _REGISTER_AGAIN_SECONDS
        _log.info("registered with the kubelet", extra={"resource": request.resource_name})

    def GetDevicePluginOptions(self, request: pb.Empty, _: ServicerContext) -> pb.Options:
        return _OPTIONS

    def ListAndWatch(self, request: pb.Empty, context: ServicerContext) -> Iterator[pb.DeviceList]:
        if len(self._bells) >= _MAX_STREAMS:
            raise NoRoom("TOO_MANY_WATCHERS", f"there are {_MAX_STREAMS} device streams already")
        bell = threading.Event()
        self._bells.add(bell)
        try:
            context.add_callback(bell.set)
            while context.is_active() and not self._is_closing:
                yield self._devices
                bell.wait()
                bell.clear()
        finally:
            self._bells.discard(bell)

    def GetPreferredAllocation(
        self, request: pb.PreferenceRequest, _: ServicerContext
    ) -> pb.PreferenceResponse:
        # The kubelet knows better than the leases which devices are free.
        node = grants.without_pod_leases(self._lease_manager.allocator.node)
        reply = pb.PreferenceResponse()
        for choice in request.containers:
            available, given = (
                sorted(grants.read_device_id(id)[1] for id in ids)
                for ids in (choice.available, choice.must_include)
            )
            cores = pools.preferred(node, self._name, available, given, choice.size)
            reply.containers.add(ids=[grants.device_id(self._name, core) for core in cores])
        return reply

    def Allocate(self, request: pb.AllocateRequest, _: ServicerContext) -> pb.AllocateResponse:
        reply = pb.AllocateResponse()
        for container in request.containers:
            grant, edits = self._grant(container.ids), reply.containers.add()
            edits.annotations[_ANNOTATION + self._name] = ",".join(sorted(container.ids))
            if self._lease_manager.static:  # The kubelet has yet to choose its CPUs.
                edits.cdi_devices.add(name=cdi_id(grant.key))
                continue
            # An error here would fail the pod for good. PreStartContainer holds it back instead.
            with contextlib.suppress(TurboroomError):
                self._lease_manager.lease(grant)
            edits.envs[CPUS_VARIABLE] = str(
                grants.named_cpus(self._lease_manager.allocator.node, grant)
            )
        return reply

    def PreStartContainer(self, request: pb.DeviceIds, _: ServicerContext) -> pb.Empty:
        grant = self._grant(request.ids)
        if not self._lease_manager.static:
            self._lease_manager.admit(grant)
            return pb.Empty()
        unlisted = replace(grant, exclusive_cpus=NO_CPUS)
        grant = next((each for each in self._plugins.wanted() if each == grant), unlisted)
        cpus = self._lease_manager.admit(grant)
        try:
            with self._lease_manager.lock:
                self._plugins.cdi.write(grant.key, {grant.key: {CPUS_VARIABLE: str(cpus)}})
        except TurboroomError as error:
            self._lease_manager.refuse(grant, str(error))
        return pb.Empty()

    def _grant(self, ids: Sequence[str]) -> Grant:
        found = grants.grants_for(ids)
        if [grant.class_name for grant in found] != [self._name]:
            raise bad_value("ids", ",".join(ids), f"devices of class {self._name}")
        return found[0]

    def _end_streams(self) -> None:
        self._is_closing = True
        self._ring()

    def _ring(self) -> None:
        for bell in self._bells.copy():
            bell.set()
