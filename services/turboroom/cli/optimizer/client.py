"""The optimizer's calls, made in this process or on a server. Ctrl-C stops them either way."""

import contextlib
import contextvars
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, TypeVar

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.optimizer.v1.trace_pb2 import TraceOptions
from turboroom.cli.common.connection import OptimizerConnection, PlanningConnection
from turboroom.cli.common.output import progress_bar
from turboroom.core.interrupt import Interrupt
from turboroom.runtime.client import MAX_MESSAGE_BYTES
from turboroom.runtime.documents import naming_file
from turboroom.runtime.errors import Invalid

T = TypeVar("T")


def in_process(job: Callable[[Interrupt], T]) -> T:
    """Python handles signals on the main thread alone, so the work runs on another."""
    interrupt = Interrupt()
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(contextvars.copy_context().run, job, interrupt).result()
        finally:
            interrupt.set()


def simulate(request: pb.SimulateRequest, connection: PlanningConnection) -> pb.SimulateResponse:
    with progress_bar("Simulating"):
        if connection.server:
            with connection.stub() as stub:
                return stub.Simulate(request)

        from turboroom.optimizer.service import calls

        return in_process(lambda interrupt: calls.simulate(request, interrupt, connection.nodes()))


def read_traffic(
    path: Path,
    options: TraceOptions,
    settings: pb.Traffic,
    connection: OptimizerConnection | None = None,
) -> pb.ReadTrafficResponse:
    """Of `settings`, only the scale counts."""
    scale = settings.scale if settings.HasField("scale") else None
    is_stdin = str(path) == "-"
    with naming_file("standard input" if is_stdin else path), progress_bar("Reading"):
        stream: IO[bytes] = sys.stdin.buffer if is_stdin else path.open("rb")
        with stream:
            if not connection or not connection.server:
                from turboroom.traces.reader import read_trace

                # On this thread, so that Ctrl-C also ends a wait for input.
                return read_trace(stream, options, Interrupt(), scale=scale)
            content = stream.read(MAX_MESSAGE_BYTES)
        request = pb.ReadTrafficRequest(content=content, options=options, scale=scale)
        if request.ByteSize() > MAX_MESSAGE_BYTES:
            raise Invalid("LIMIT_EXCEEDED", "a server takes up to 256 MiB; leave out --server")
        with connection.stub() as stub:
            return stub.ReadTraffic(request)


def export(request: pb.ExportRequest, connection: OptimizerConnection) -> pb.ExportResponse:
    if connection.server:
        with connection.stub() as stub:
            return stub.Export(request)

    from turboroom.optimizer.service import exports

    return exports.export(request)


def optimize(request: pb.OptimizeRequest, connection: PlanningConnection) -> pb.Plan:
    with progress_bar("Searching") as advance, _updates(request, connection) as updates:
        for update in updates:
            if update.HasField("progress"):
                advance(update.progress.fraction)
    return update.plan


@contextlib.contextmanager
def _updates(
    request: pb.OptimizeRequest, connection: PlanningConnection
) -> Iterator[Iterator[pb.OptimizeResponse]]:
    if connection.server:
        with connection.stub() as stub:
            yield stub.Optimize(request)
        return

    from turboroom.optimizer.service import calls

    with contextlib.closing(calls.optimize(request, Interrupt(), connection.nodes())) as updates:
        yield updates
