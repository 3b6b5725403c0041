"""The allocator's gRPC front."""

from grpc import ServicerContext

from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.api.pct.v1 import allocator_pb2_grpc as rpc
from turboroom.pct import placement, replies
from turboroom.pct.allocator import Allocator
from turboroom.pct.config import Mode, read_config
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.server import Service

_WORKERS = 16
_MAX_REQUEST_BYTES = 1 << 20


class AllocatorServicer(rpc.AllocatorServiceServicer):
    def __init__(self, allocator: Allocator) -> None:
        self._allocator = allocator

    def Configure(self, request: pb.ConfigureRequest, _: ServicerContext) -> pb.ConfigureResponse:
        config = read_config(request, self._allocator.node.topology.frequencies)
        node, warnings = self._allocator.configure(config)
        return pb.ConfigureResponse(mode=replies.MODES[node.mode], warnings=warnings)

    def Active(self, request: pb.ActiveRequest, _: ServicerContext) -> pb.ActiveResponse:
        return pb.ActiveResponse(active=self._allocator.node.mode is not Mode.DISABLED)

    def UseClass(self, request: pb.UseClassRequest, _: ServicerContext) -> pb.UseClassResponse:
        cpus = CpuSet.parse(request.cpus, "cpus")
        associated, warnings = self._allocator.use_class(request.class_name, cpus)
        return pb.UseClassResponse(associated_cpus=str(associated), warnings=warnings)

    def FreeClassCapacity(
        self, request: pb.FreeClassCapacityRequest, _: ServicerContext
    ) -> pb.FreeClassCapacityResponse:
        held = CpuSet.parse(request.held, "held")
        capacity = placement.free_capacity(self._allocator.current(), request.class_name, held)
        return pb.FreeClassCapacityResponse(capacity=capacity)

    def Hints(self, request: pb.HintsRequest, _: ServicerContext) -> pb.HintsResponse:
        current = CpuSet.parse(request.current_cpus, "current_cpus")
        free = CpuSet.parse(request.free_cpus, "free_cpus")
        node = self._allocator.current()
        hints = placement.hints(node, request.class_name, current, free, request.requested_count)
        return replies.hints_response(hints)

    def Shutdown(self, request: pb.ShutdownRequest, _: ServicerContext) -> pb.ShutdownResponse:
        self._allocator.shutdown()
        return pb.ShutdownResponse()

    def GetStatus(self, request: pb.GetStatusRequest, _: ServicerContext) -> pb.GetStatusResponse:
        return replies.status_response(self._allocator.status())


def pct_service(allocator: Allocator) -> Service:
    servicer = AllocatorServicer(allocator)
    return Service(
        name=pb.DESCRIPTOR.services_by_name["AllocatorService"].full_name,
        register=lambda server: rpc.add_AllocatorServiceServicer_to_server(servicer, server),
        workers=_WORKERS,
        max_request_bytes=_MAX_REQUEST_BYTES,
    )
