"""Cancels the calls whose caller has stopped sending or reading.

gRPC gives a call a thread before its request has come, and keeps the thread for as long as a reply
is not taken. It has no timeout for either.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import grpc

# Beyond a service's own, so that calls are answered while others wait for their callers.
WAITING_THREADS = 256
# For a request, or a reply that is the only one: these can be large, and their progress is hidden.
MESSAGE_SECONDS = 600.0
# For each reply of a stream, which holds a job's place meanwhile.
STREAM_SECONDS = 15.0
# With this many waiting, the threads could run out, so all get less time.
CROWD = 64
CROWDED_SECONDS = 1.0
# Once they have run out, calls queue for them, and the longest queue must take about 10 s.
FULL_SECONDS = 0.2

_CHECK_SECONDS = 0.25
_CROWDED_CHECK_SECONDS = 0.05

# From a method's name, the bytes that were sent and their parser to the request. It may abort.
Read = Callable[[str, bytes, Callable[[bytes], Any], grpc.ServicerContext], Any]
# Entered with the peer's name, while a call waits for the server rather than for its caller.
Working = Callable[[str], contextlib.AbstractContextManager[None]]


class _Wait(NamedTuple):
    context: grpc.ServicerContext
    since: float
    seconds: float


def _overdue(waits: list[_Wait], now: float) -> list[_Wait]:
    if len(waits) >= CROWD:
        seconds = FULL_SECONDS if len(waits) >= WAITING_THREADS else CROWDED_SECONDS
        return [wait for wait in waits if now - wait.since > seconds]
    return [wait for wait in waits if now - wait.since > wait.seconds]


class StallGuard(grpc.ServerInterceptor):
    def __init__(self, read: Read, working: Working) -> None:
        self._read, self._working = read, working
        self._waits: set[_Wait] = set()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        done = threading.Event()

        def watch() -> None:
            while not done.wait(_CROWDED_CHECK_SECONDS if self._waits else _CHECK_SECONDS):
                for wait in _overdue(list(self._waits), time.monotonic()):
                    wait.context.cancel()

        threading.Thread(target=watch, name="stalls", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def cancel_all(self) -> None:
        for wait in list(self._waits):
            wait.context.cancel()

    def intercept_service(
        self, continuation: Callable[[Any], Any], handler_call_details: grpc.HandlerCallDetails
    ) -> Any:
        """Every request is taken as a stream, since only then does a handler see the wait."""
        handler = continuation(handler_call_details)
        if handler is None:
            return None
        behavior = (
            handler.unary_unary
            or handler.unary_stream
            or handler.stream_unary
            or handler.stream_stream
        )

        method = handler_call_details.method.lstrip("/")

        def read(sent: bytes, context: grpc.ServicerContext) -> Any:
            # Parsed here, since after a failure of its own gRPC would let the call be ended twice.
            return self._read(method, sent, handler.request_deserializer, context)

        @contextlib.contextmanager
        def received(contents: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[Any]:
            arriving = self._arriving(contents, context)
            if handler.request_streaming:
                yield (read(sent, context) for sent in arriving)
                return
            sent = _only(arriving, context)
            with self._working(context.peer()):
                request = read(sent, context)
                del sent
                yield request

        def unary(contents: Iterator[bytes], context: grpc.ServicerContext) -> Any:
            with received(contents, context) as request:
                reply = behavior(request, context)
            wait = _Wait(context, time.monotonic(), MESSAGE_SECONDS)
            self._waits.add(wait)
            if not context.add_callback(lambda: self._waits.discard(wait)):
                self._waits.discard(wait)
            return reply

        def streaming(contents: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[Any]:
            with received(contents, context) as request:
                for reply in behavior(request, context):
                    with self._waiting(context, STREAM_SECONDS):
                        yield reply

        def pushing(
            contents: Iterator[bytes], context: grpc.ServicerContext, send: Callable[[Any], None]
        ) -> None:
            def send_in_time(reply: Any) -> None:
                with self._waiting(context, STREAM_SECONDS):
                    send(reply)

            request = read(_only(self._arriving(contents, context), context), context)
            behavior(request, context, send_in_time)

        if not handler.response_streaming:
            return grpc.stream_unary_rpc_method_handler(unary, None, handler.response_serializer)
        pushing.experimental_non_blocking = True  # type: ignore[attr-defined]
        chosen = pushing if getattr(behavior, "experimental_non_blocking", False) else streaming
        return grpc.stream_stream_rpc_method_handler(chosen, None, handler.response_serializer)

    def _arriving(
        self, contents: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        def receive() -> bytes | None:
            with self._waiting(context, MESSAGE_SECONDS):
                return next(contents, None)

        return iter(receive, None)

    @contextlib.contextmanager
    def _waiting(self, context: grpc.ServicerContext, seconds: float) -> Iterator[None]:
        wait = _Wait(context, time.monotonic(), seconds)
        self._waits.add(wait)
        try:
            yield
        finally:
            self._waits.discard(wait)


def _only(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
    request = next(requests, None)
    if request is None:
        context.abort(grpc.StatusCode.UNIMPLEMENTED, "the call needs exactly one request")
    return request
