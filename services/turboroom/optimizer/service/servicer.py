"""The optimizer's gRPC front: bounds the jobs, and stops those whose caller has gone."""

import contextlib
import threading
from collections.abc import Iterator

import grpc

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.optimizer.v1 import optimizer_pb2_grpc as rpc
from turboroom.core.interrupt import Interrupt, Interrupted
from turboroom.optimizer.service import calls
from turboroom.optimizer.service.exports import export
from turboroom.runtime.client import MAX_MESSAGE_BYTES
from turboroom.runtime.cores import usable_cores
from turboroom.runtime.errors import Cancelled, NoRoom, over_limit
from turboroom.runtime.executors import thread_workers
from turboroom.runtime.expansion import SENT_BYTES
from turboroom.runtime.pct_nodes import PctNodes
from turboroom.runtime.server import Service
from turboroom.traffic.arrivals import MAX_REQUESTS

# Threads beyond the jobs, for health checks and refusals.
_SPARE_WORKERS = 8


class _Jobs:
    def __init__(self, kind: str, limit: int) -> None:
        self._refusal = f"the server is running its limit of {limit} {kind}; try again later"
        self._slots = threading.Semaphore(limit)

    @contextlib.contextmanager
    def admit(self, context: grpc.ServicerContext) -> Iterator[Interrupt]:
        if not self._slots.acquire(blocking=False):
            raise NoRoom("TOO_MANY_JOBS", self._refusal)
        try:
            interrupt = Interrupt()
            if not context.add_callback(interrupt.set):
                interrupt.set()
            yield interrupt
        except Interrupted:
            raise Cancelled("CANCELLED", "the call was cancelled") from None
        finally:
            self._slots.release()


class OptimizerServicer(rpc.OptimizerServiceServicer):
    def __init__(self, max_jobs: int, nodes: PctNodes) -> None:
        self._nodes = nodes
        # Counted apart, so that long searches cannot lock simulations out.
        self._simulations = _Jobs("simulations", max_jobs)
        self._searches = _Jobs("searches", max_jobs)
        self._files = _Jobs("file jobs", max_jobs)

    def Simulate(
        self, request: pb.SimulateRequest, context: grpc.ServicerContext
    ) -> pb.SimulateResponse:
        with self._simulations.admit(context) as interrupt:
            return calls.simulate(request, interrupt, self._nodes)

    def Optimize(
        self, request: pb.OptimizeRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.OptimizeResponse]:
        with self._searches.admit(context) as interrupt:
            yield from calls.optimize(request, interrupt, self._nodes)

    def OptimizeFleet(
        self, request: pb.OptimizeFleetRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.OptimizeFleetResponse]:
        with self._searches.admit(context) as interrupt, thread_workers(usable_cores()) as submit:
            yield from calls.optimize_fleet(request, interrupt, self._nodes, submit)

    def ReadTraffic(
        self, request: pb.ReadTrafficRequest, context: grpc.ServicerContext
    ) -> pb.ReadTrafficResponse:
        with self._files.admit(context) as interrupt:
            return _sendable(calls.read_traffic(request, interrupt, SENT_BYTES.get()))

    def Export(self, request: pb.ExportRequest, context: grpc.ServicerContext) -> pb.ExportResponse:
        with self._files.admit(context):
            return export(request)


def _sendable(reply: pb.ReadTrafficResponse) -> pb.ReadTrafficResponse:
    if reply.ByteSize() > MAX_MESSAGE_BYTES:
        raise over_limit("content", "its traffic takes more than 256 MiB; read a part of it")
    return reply


def optimizer_service(max_jobs: int, nodes: PctNodes = calls.NO_NODES) -> Service:
    servicer = OptimizerServicer(max_jobs, nodes)
    return Service(
        name=pb.DESCRIPTOR.services_by_name["OptimizerService"].full_name,
        register=lambda server: rpc.add_OptimizerServiceServicer_to_server(servicer, server),
        workers=3 * max_jobs + _SPARE_WORKERS,
        max_request_bytes=MAX_MESSAGE_BYTES,
        max_list_length=MAX_REQUESTS,
    )
