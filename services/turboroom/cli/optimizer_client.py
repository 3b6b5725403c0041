"""The optimizer's calls, made in this process or on a server. Ctrl-C stops them either way."""

import contextlib
import contextvars
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.cli.output import progress_bar
from turboroom.runtime.addresses import parse_address

if TYPE_CHECKING:
    from turboroom.api.optimizer.v1.optimizer_pb2_grpc import OptimizerServiceStub


def simulate(request: pb.SimulateRequest, server: str | None) -> pb.SimulateResponse:
    with progress_bar("Simulating"):
        if server:
            with _stub(server) as stub:
                return stub.Simulate(request)

        from turboroom.core.interrupt import Interrupt
        from turboroom.optimizer import calls

        # Python handles signals on the main thread alone, so the kernel runs on another.
        interrupt = Interrupt()
        with ThreadPoolExecutor(1) as pool:
            try:
                job = pool.submit(
                    contextvars.copy_context().run, calls.simulate, request, interrupt
                )
                return job.result()
            finally:
                interrupt.set()


def optimize(request: pb.OptimizeRequest, server: str | None) -> pb.Plan:
    with progress_bar("Searching") as advance, _updates(request, server) as updates:
        for update in updates:
            if update.HasField("progress"):
                advance(update.progress.fraction)
    return update.plan


@contextlib.contextmanager
def _updates(
    request: pb.OptimizeRequest, server: str | None
) -> Iterator[Iterator[pb.OptimizeResponse]]:
    if server:
        with _stub(server) as stub:
            yield stub.Optimize(request)
        return

    from turboroom.core.interrupt import Interrupt
    from turboroom.optimizer import calls

    with contextlib.closing(calls.optimize(request, Interrupt())) as updates:
        yield updates


@contextlib.contextmanager
def _stub(server: str) -> Iterator["OptimizerServiceStub"]:
    from turboroom.api.optimizer.v1.optimizer_pb2_grpc import OptimizerServiceStub
    from turboroom.runtime.client import connect

    with connect(parse_address(server, "--server")) as channel:
        yield OptimizerServiceStub(channel)
