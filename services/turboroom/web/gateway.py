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
from turboroom.runtime import propagation
from turboroom.runtime.addresses import Address
from turboroom.runtime.client import MAX_MESSAGE_BYTES, explain
from turboroom.runtime.errors import Invalid, NoRoom, TurboroomError
from turboroom.runtime.pct_nodes import PctNodes
from turboroom.web import messages

# What the bodies of all running requests may take together.
_MAX_HELD_BYTES = 2 * MAX_MESSAGE_BYTES
_HTTP_STATUS = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": 503,
}

_tracer = trace.get_tracer(__name__)

# From a request and its body to the lines of the reply.
Handler = Callable[[Request, bytes], AsyncIterator[str]]


class Gateway:
    def __init__(self, optimizer: Address, nodes: PctNodes) -> None:
        self._address, self._nodes = optimizer, nodes
        self._held_bytes = 0

    @contextlib.asynccontextmanager
    async def connected(self, _: object) -> AsyncIterator[None]:
        options = [("grpc.max_receive_message_length", MAX_MESSAGE_BYTES)]
        async with grpc.aio.insecure_channel(str(self._address), options) as channel:
            self._stub: Any = OptimizerServiceStub(channel)
            yield

    def routes(self) -> list[Route]:
        posts = {
            "simulate": self._unary(
                "Simulate", lambda _, body: messages.from_json(body, pb.SimulateRequest())
            ),
            "export": self._unary(
                "Export", lambda _, body: messages.from_json(body, pb.ExportRequest())
            ),
            "traffic": self._unary("ReadTraffic", _upload),
            "optimize": self._optimize,
        }
        return [
            *(
                Route(f"/api/v1/{name}", _Endpoint(self, run), methods=["POST"])
                for name, run in posts.items()
            ),
            Route("/api/v1/nodes", _Endpoint(self, self._node_statuses), methods=["GET"]),
        ]

    @contextlib.asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[bytes]:
        too_large = Invalid(
            "LIMIT_EXCEEDED", "an upload takes up to 256 MiB; the command line reads more"
        )
        if int(request.headers.get("content-length", 0)) > MAX_MESSAGE_BYTES:
            raise too_large
        chunks, size = [], 0
        try:
            async for chunk in request.stream():
                chunks.append(chunk)
                size += len(chunk)
                self._held_bytes += len(chunk)
                if size > MAX_MESSAGE_BYTES:
                    raise too_large
                if self._held_bytes > _MAX_HELD_BYTES:
                    raise NoRoom(
                        "TOO_MANY_JOBS", "the server holds too many uploads; try again later"
                    )
            chunks = [b"".join(chunks)]
            yield chunks[0]
        finally:
            self._held_bytes -= size

    def _unary(self, method: str, read: Callable[[Request, bytes], Message]) -> Handler:
        async def run(request: Request, body: bytes) -> AsyncIterator[str]:
            message = await run_in_threadpool(read, request, body)
            async with self._calling(method, message) as call:
                yield await run_in_threadpool(messages.to_json, await call)

        return run

    async def _optimize(self, _: Request, body: bytes) -> AsyncIterator[str]:
        message = await run_in_threadpool(messages.from_json, body, pb.OptimizeRequest())
        async with self._calling("Optimize", message) as call:
            async for update in call:
                yield await run_in_threadpool(messages.to_json, update)

    async def _node_statuses(self, *_: object) -> AsyncIterator[str]:
        def ask() -> str:
            nodes = [
                {
                    "address": address,
                    "status": status and messages.to_dict(status),
                    "problem": problem,
                }
                for address, status, problem in self._nodes.ask()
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


def _upload(request: Request, body: bytes) -> pb.ReadTrafficRequest:
    message = pb.ReadTrafficRequest(content=body)
    messages.from_json(request.query_params.get("options", "{}"), message.options, "options")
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
                async with self._gateway.body_of(request) as body:
                    await _until_hang_up(reply.send_all(self._handler(request, body)), receive)
            except ClientDisconnect:
                span.set_status(trace.StatusCode.ERROR, "the caller hung up")
                return
            except TurboroomError as error:
                span.set_status(trace.StatusCode.ERROR, str(error))
                await reply.send_line(messages.error_json(error), _HTTP_STATUS.get(error.code, 500))
            await send({"type": "http.response.body"})


class _Reply:
    def __init__(self, send: Send) -> None:
        self._send, self._has_begun = send, False

    async def send_all(self, lines: Any) -> None:
        async with contextlib.aclosing(lines):
            async for line in lines:
                await self.send_line(line)

    async def send_line(self, line: str, status: int = 200) -> None:
        if not self._has_begun:
            self._has_begun = True
            # The second keeps a proxy from holding the progress back.
            headers = [(b"content-type", b"application/json"), (b"x-accel-buffering", b"no")]
            await self._send({"type": "http.response.start", "status": status, "headers": headers})
        body = f"{line}\n".encode()
        await self._send({"type": "http.response.body", "body": body, "more_body": True})


async def _until_hang_up(work: Awaitable[None], receive: Receive) -> None:
    """Once the body has been read, all that can still come from the caller is the end."""
    job, end = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([job, end], return_when=asyncio.FIRST_COMPLETED)
        if not job.done():
            raise ClientDisconnect
        job.result()
    finally:
        job.cancel()
        end.cancel()
