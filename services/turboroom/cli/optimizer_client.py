"""The optimizer's calls, made in this process or on a server. Ctrl-C stops them either way."""

import contextlib
import contextvars
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.cli.connection import OptimizerConnection
from turboroom.cli.output import progress_bar


def simulate(request: pb.SimulateRequest, connection: OptimizerConnection) -> pb.SimulateResponse:
    with progress_bar("Simulating"):
        if connection.server:
            with connection.stub() as stub:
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


def optimize(request: pb.OptimizeRequest, connection: OptimizerConnection) -> pb.Plan:
    with progress_bar("Searching") as advance, _updates(request, connection) as updates:
        for update in updates:
            if update.HasField("progress"):
                advance(update.progress.fraction)
    return update.plan


@contextlib.contextmanager
def _updates(
    request: pb.OptimizeRequest, connection: OptimizerConnection
) -> Iterator[Iterator[pb.OptimizeResponse]]:
    if connection.server:
        with connection.stub() as stub:
            yield stub.Optimize(request)
        return

    from turboroom.core.interrupt import Interrupt
    from turboroom.optimizer import calls

    with contextlib.closing(calls.optimize(request, Interrupt())) as updates:
        yield updates
