"""The allocator's gRPC front."""

import functools
import time
from collections.abc import Iterator
from typing import NoReturn

from grpc import ServicerContext

from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.api.pct.v1 import allocator_pb2_grpc as rpc
from turboroom.pct import devices, placement, replies, requests
from turboroom.pct.allocator import Allocator
from turboroom.pct.books import POD_LEASE_PREFIX
from turboroom.pct.config import Mode, read_config
from turboroom.pct.watchers import MAX_WATCHERS, Watchers
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.errors import Denied, WrongState, show
from turboroom.runtime.server import Service

_WORKERS = 16
_DEVICE_SECONDS = 5  # For so long, Hints remembers where a device is.
_MAX_REQUEST_BYTES = 1 << 20


class ReadOnlyServicer(rpc.AllocatorServiceServicer):
    def __init__(self, allocator: Allocator, node_name: str) -> None:
        self._allocator, self._node_name = allocator, node_name
        self.watchers = Watchers(allocator)
        self._find_device = functools.lru_cache(maxsize=256)(
            lambda name, _period: devices.find_device(allocator.host, name)
        )

    def Active(self, request: pb.ActiveRequest, _: ServicerContext) -> pb.ActiveResponse:
        return pb.ActiveResponse(active=self._allocator.node.mode is not Mode.DISABLED)

    def FreeClassCapacity(
        self, request: pb.FreeClassCapacityRequest, _: ServicerContext
    ) -> pb.FreeClassCapacityResponse:
        held = CpuSet.parse(request.held, "held")
        capacity = placement.free_capacity(self._allocator.node, request.class_name, held)
        return pb.FreeClassCapacityResponse(capacity=capacity)

    def Hints(self, request: pb.HintsRequest, _: ServicerContext) -> pb.HintsResponse:
        current = CpuSet.parse(request.current_cpus, "current_cpus")
        free = CpuSet.parse(request.free_cpus, "free_cpus")
        asked = self._allocator.node, request.class_name, current, free, request.requested_count
        if not request.near_device:
            return replies.hints_response(placement.hints(*asked))
        device = self._find_device(request.near_device, time.monotonic() // _DEVICE_SECONDS)
        return replies.hints_response(placement.hints_near(device, *asked))

    def ListGpus(self, request: pb.ListGpusRequest, _: ServicerContext) -> pb.ListGpusResponse:
        host = self._allocator.host
        return replies.gpus_response(devices.list_gpus(host), host.emulated)

    def GetStatus(self, request: pb.GetStatusRequest, _: ServicerContext) -> pb.GetStatusResponse:
        return replies.status_response(self._allocator.status(), self._node_name)

    def WatchStatus(
        self, request: pb.WatchStatusRequest, context: ServicerContext
    ) -> Iterator[pb.WatchStatusResponse]:
        last = None
        for status in self.watchers.follow(context):
            if (reply := replies.status_response(status, self._node_name)) != last:
                yield pb.WatchStatusResponse(status=reply)
            last = reply

    def ListLeases(
        self, request: pb.ListLeasesRequest, _: ServicerContext
    ) -> pb.ListLeasesResponse:
        return pb.ListLeasesResponse(
            leases=replies.leases(self._allocator.node, self._allocator.holders)
        )

    def Configure(self, request: pb.ConfigureRequest, _: ServicerContext) -> pb.ConfigureResponse:
        _refuse("Configure")

    def UseClass(self, request: pb.UseClassRequest, _: ServicerContext) -> pb.UseClassResponse:
        _refuse("UseClass")

    def Acquire(self, request: pb.AcquireRequest, _: ServicerContext) -> pb.AcquireResponse:
        _refuse("Acquire")

    def Release(self, request: pb.ReleaseRequest, _: ServicerContext) -> pb.ReleaseResponse:
        _refuse("Release")

    def Shutdown(self, request: pb.ShutdownRequest, _: ServicerContext) -> pb.ShutdownResponse:
        _refuse("Shutdown")


def _refuse(method: str) -> NoReturn:
    raise Denied("READ_ONLY", f"this listener only reads; send {method} to the main one")


class AllocatorServicer(ReadOnlyServicer):
    def Configure(self, request: pb.ConfigureRequest, _: ServicerContext) -> pb.ConfigureResponse:
        config = read_config(request, self._allocator.node.topology)
        return replies.configure_response(self._allocator.configure(config, request.validate_only))

    def UseClass(self, request: pb.UseClassRequest, _: ServicerContext) -> pb.UseClassResponse:
        cpus = CpuSet.parse(request.cpus, "cpus")
        associated, warnings = self._allocator.use_class(request.class_name, cpus)
        return pb.UseClassResponse(associated_cpus=str(associated), warnings=warnings)

    def Acquire(self, request: pb.AcquireRequest, _: ServicerContext) -> pb.AcquireResponse:
        wanted = requests.read_lease_request(request, self._allocator.host)
        lease, node = self._allocator.acquire(wanted)
        return replies.acquire_response(lease, node, self._allocator.emulated)

    def Release(self, request: pb.ReleaseRequest, _: ServicerContext) -> pb.ReleaseResponse:
        id = requests.read_lease_id(request.id)
        is_pods = id.startswith(POD_LEASE_PREFIX) and id in self._allocator.node.books.leases
        if is_pods and self._allocator.pod_notes:
            message = f"the lease {show(id)} belongs to a pod, and ends with it"
            raise WrongState("LEASE_IN_THE_WAY", message, lease=id)
        self._allocator.release(id)
        return pb.ReleaseResponse()

    def Shutdown(self, request: pb.ShutdownRequest, _: ServicerContext) -> pb.ShutdownResponse:
        return pb.ShutdownResponse(warnings=self._allocator.shutdown(request.force))


def pct_service(allocator: Allocator, read_only: bool = False, node_name: str = "") -> Service:
    servicer = (ReadOnlyServicer if read_only else AllocatorServicer)(allocator, node_name)
    return Service(
        name=pb.DESCRIPTOR.services_by_name["AllocatorService"].full_name,
        register=lambda server: rpc.add_AllocatorServiceServicer_to_server(servicer, server),
        workers=_WORKERS + MAX_WATCHERS,
        max_request_bytes=_MAX_REQUEST_BYTES,
        end_streams=servicer.watchers.close,
    )
