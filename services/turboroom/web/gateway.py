"""The JSON routes. Each passes one call on to a gRPC service, within the caller's trace."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import grpc
from google.protobuf.message import Message
from opentelemetry import trace
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.optimizer.v1.optimizer_pb2_grpc import OptimizerServiceStub
from turboroom.core.interrupt import Interrupt
from turboroom.runtime import memory, propagation
from turboroom.runtime.addresses import Address
from turboroom.runtime.client import CHANNEL_OPTIONS, explain
from turboroom.runtime.errors import TurboroomError, stopping
from turboroom.runtime.pct_nodes import PctNodes
from turboroom.runtime.proto_json import to_dict
from turboroom.runtime.server import GRACE_SECONDS
from turboroom.runtime.stalls import Working
from turboroom.web import messages, uploads

# A reply goes out in pieces, each of which the caller must take in time.
_PIECE_BYTES = 1 << 16
# A body's values take many times its size, so only a few larger ones are read at once.
_SMALL_JSON_BYTES = 1 << 14
_JSON_READERS = 4
_HTTP_STATUS = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "DEADLINE_EXCEEDED": 408,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": 503,
}

_tracer = trace.get_tracer(__name__)

# From a request and its body to the call's message.
Reader = Callable[[Request, bytes], Awaitable[Message]]
# From a request and its body to the lines of the reply.
Handler = Callable[[Request, bytes], AsyncIterator[str]]


class Gateway:
    def __init__(self, optimizer: Address, nodes: PctNodes, working: Working) -> None:
        self._address, self._nodes, self.working = optimizer, nodes, working
        self._node_names: dict[str, str] = {}  # By address, so that a stopped node keeps its name.
        self.uploads = uploads.Uploads()
        self.stopped = asyncio.Event()
        self._json_readers = asyncio.Semaphore(_JSON_READERS)

    @contextlib.asynccontextmanager
    async def connected(self, _: object) -> AsyncIterator[None]:
        async with grpc.aio.insecure_channel(str(self._address), CHANNEL_OPTIONS) as channel:
            self._stub: Any = OptimizerServiceStub(channel)
            self._loop = asyncio.get_running_loop()
            yield

    def stop(self) -> None:
        """From any thread. Requests that outlast the grace period end with STOPPING."""
        self._loop.call_soon_threadsafe(self._loop.call_later, GRACE_SECONDS, self.stopped.set)

    def routes(self) -> list[Route]:
        posts = {
            "simulate": self._unary("Simulate", self._json_of(pb.SimulateRequest)),
            "export": self._unary("Export", self._json_of(pb.ExportRequest)),
            "traffic": self._unary("ReadTraffic", _upload),
            "optimize": self._streaming("Optimize", self._json_of(pb.OptimizeRequest)),
            "optimize-fleet": self._streaming(
                "OptimizeFleet", self._json_of(pb.OptimizeFleetRequest)
            ),
        }
        return [
            *(
                Route(f"/api/v1/{name}", _Endpoint(self, run), methods=["POST"])
                for name, run in posts.items()
            ),
            Route("/api/v1/nodes", _Endpoint(self, self._node_statuses), methods=["GET"]),
        ]

    def _json_of(self, kind: type[Message]) -> Reader:
        async def read(_: Request, body: bytes) -> Message:
            interrupt, is_small = Interrupt(), len(body) <= _SMALL_JSON_BYTES
            try:
                async with contextlib.nullcontext() if is_small else self._json_readers:
                    return await run_in_threadpool(
                        messages.from_json, body, kind(), check=interrupt.check
                    )
            finally:
                interrupt.set()  # The thread would outlive a request that is given up.

        return read

    def _unary(self, method: str, read: Reader) -> Handler:
        async def run(request: Request, body: bytes) -> AsyncIterator[str]:
            async with self._calling(method, await read(request, body)) as call:
                yield await run_in_threadpool(messages.to_json, await call)

        return run

    def _streaming(self, method: str, read: Reader) -> Handler:
        async def run(request: Request, body: bytes) -> AsyncIterator[str]:
            async with self._calling(method, await read(request, body)) as call:
                async for update in call:
                    yield await run_in_threadpool(messages.to_json, update)

        return run

    async def _node_statuses(self, *_: object) -> AsyncIterator[str]:
        def ask() -> str:
            replies = self._nodes.ask()
            self._node_names = names = {
                address: status.node_name if status else self._node_names.get(address, "")
                for address, status, _ in replies
            }
            nodes = [
                {
                    "address": address,
                    "name": names[address],
                    "status": status and to_dict(status),
                    "problem": problem,
                }
                for address, status, problem in replies
            ]
            return json.dumps({"nodes": nodes})

        yield await run_in_threadpool(ask)

    @contextlib.asynccontextmanager
    async def _calling(self, method: str, message: Message) -> AsyncIterator[Any]:
        headers: dict[str, str] = {}
        propagation.inject(headers)
        call = getattr(self._stub, method)(message, metadata=tuple(headers.items()))
        try:
            yield call
        except grpc.RpcError as error:
            raise explain(error, self._address) from None
        finally:
            call.cancel()


async def _upload(request: Request, body: bytes) -> pb.ReadTrafficRequest:
    message = pb.ReadTrafficRequest(content=body)
    options = request.query_params.get("options", "{}")
    await run_in_threadpool(messages.from_json, options, message.options, "options")
    if scale := request.query_params.get("scale"):
        messages.from_json(json.dumps({"scale": scale}), message)
    return message


class _Endpoint:
    """Sends a handler's lines as they come. An error is the last line, and sets the status if it
    is the first. A caller that hangs up stops the work."""

    def __init__(self, gateway: Gateway, handler: Handler) -> None:
        self._gateway, self._handler = gateway, handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        name, parent = f"{request.method} {scope['path']}", propagation.extract(request.headers)
        reply = _Reply(send)
        with _tracer.start_as_current_span(name, parent, trace.SpanKind.SERVER) as span:
            try:
                if failure := await self._answer(request, reply):
                    memory.release_soon()
                    span.set_status(trace.StatusCode.ERROR, str(failure))
                    status = _HTTP_STATUS.get(failure.code, 500)
                    await reply.send_line(messages.error_json(failure), status)
                await reply.end()
            except ClientDisconnect:
                span.set_status(trace.StatusCode.ERROR, "the caller hung up")

    async def _answer(self, request: Request, reply: "_Reply") -> TurboroomError | None:
        async def work() -> None:
            async with self._gateway.uploads.body_of(request) as body:
                # Once the body has been read, all that can still come from the caller is the end.
                lines = self._lines(request, body)
                if not await _finishes_before(reply.send_all(lines), request.receive()):
                    raise ClientDisconnect

        try:
            is_done = await _finishes_before(work(), self._gateway.stopped.wait())
        except TurboroomError as error:
            # Its traceback would keep the body in memory.
            return error.with_traceback(None)
        return None if is_done else stopping()

    async def _lines(self, request: Request, body: bytes) -> AsyncIterator[str]:
        """The caller counts as idle while a line waits for it, but not while it waits for one."""
        lines: Any = self._handler(request, body)
        async with contextlib.aclosing(lines):
            while True:
                with self._gateway.working(request.scope["client"][0]):
                    line = await anext(lines, None)
                if line is None:
                    return
                yield line


class _Reply:
    def __init__(self, send: Send) -> None:
        self._send, self._has_begun, self._is_within_line = send, False, False

    async def send_all(self, lines: Any) -> None:
        async with contextlib.aclosing(lines):
            async for line in lines:
                await self.send_line(line)

    async def send_line(self, line: str, status: int = 200) -> None:
        if not self._has_begun:
            self._has_begun = True
            # The second keeps a proxy from holding the progress back.
            headers = [(b"content-type", b"application/json"), (b"x-accel-buffering", b"no")]
            if status == _HTTP_STATUS["DEADLINE_EXCEEDED"]:
                headers.append((b"connection", b"close"))
            await self._put({"type": "http.response.start", "status": status, "headers": headers})
        # The error that follows a line that was cut off needs a line of its own.
        body = (f"\n{line}\n" if self._is_within_line else f"{line}\n").encode()
        for start in range(0, len(body), _PIECE_BYTES):
            piece = body[start : start + _PIECE_BYTES]
            await self._put({"type": "http.response.body", "body": piece, "more_body": True})
            self._is_within_line = not piece.endswith(b"\n")

    async def end(self) -> None:
        await self._put({"type": "http.response.body"})

    async def _put(self, message: dict[str, Any]) -> None:
        try:
            async with asyncio.timeout(uploads.STALL_SECONDS):
                await self._send(message)
        except TimeoutError:
            raise ClientDisconnect from None


async def _finishes_before(work: Awaitable[None], event: Awaitable[object]) -> bool:
    """If the event comes first, the work is cancelled."""
    job, end = asyncio.ensure_future(work), asyncio.ensure_future(event)
    try:
        await asyncio.wait([job, end], return_when=asyncio.FIRST_COMPLETED)
    finally:
        job.cancel()
        end.cancel()
        await asyncio.wait([job, end])
    if job.cancelled():
        return False
    job.result()
    return True
