"""Gives each of our RPCs its span, log line, metric and error status.

OpenTelemetry's own interceptor cannot see a rich status, and would record those calls as OK.
"""

import contextlib
import functools
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2
from opentelemetry import metrics, trace

from turboroom.runtime import memory, propagation
from turboroom.runtime.errors import (
    ERROR_DOMAIN,
    Cancelled,
    DeadlinePassed,
    TurboroomError,
    stopping,
)

# By OpenTelemetry's conventions for gRPC. The other codes are a server's answer to its caller.
_SERVER_FAULTS = frozenset(
    ["UNKNOWN", "DEADLINE_EXCEEDED", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS"]
)

_log = logging.getLogger(__name__)
_tracer = trace.get_tracer(__name__)
_duration = metrics.get_meter(__name__).create_histogram(
    "rpc.server.call.duration",
    unit="s",
    description="How long RPCs took, by method and status",
    explicit_bucket_boundaries_advisory=[0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 1, 5, 30, 300],
)


class _Bug(TurboroomError):
    code = "INTERNAL"


class _Call:
    """A call's context, which the server can make look as if the caller had gone.

    A handler stops its work from `add_callback`. Cancelling the call would run the callbacks too,
    but would leave no way to tell the caller why.
    """

    def __init__(self, context: grpc.ServicerContext) -> None:
        self._context = context
        self._callbacks: list[Callable[[], None]] = []
        self.is_stopped = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def add_callback(self, callback: Callable[[], None]) -> bool:
        self._callbacks.append(callback)
        return not self.is_stopped and self._context.add_callback(callback)

    def stop(self) -> None:
        self.is_stopped = True
        for callback in self._callbacks:
            callback()


class Observer(grpc.ServerInterceptor):
    def __init__(self) -> None:
        self._calls: set[_Call] = set()

    def stop_calls(self) -> None:
        """Those that are running end with STOPPING."""
        for call in list(self._calls):
            call.stop()

    def intercept_service(
        self, continuation: Callable[[Any], Any], handler_call_details: grpc.HandlerCallDetails
    ) -> Any:
        handler = continuation(handler_call_details)
        method = handler_call_details.method.lstrip("/")
        # Health checks and reflection would drown the calls that matter.
        if handler is None or is_standard(method):
            return handler

        def unary(request: Any, context: grpc.ServicerContext) -> Any:
            with self._running(context) as call, _observed(method, call):
                return handler.unary_unary(request, call)

        def streaming(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._running(context) as call, _observed(method, call):
                yield from handler.unary_stream(request, call)

        if handler.response_streaming:
            return handler._replace(unary_stream=streaming)
        return handler._replace(unary_unary=unary)

    @contextlib.contextmanager
    def _running(self, context: grpc.ServicerContext) -> Iterator[_Call]:
        self._calls.add(call := _Call(context))
        try:
            yield call
        finally:
            self._calls.discard(call)


def is_standard(method: str) -> bool:
    return method.startswith("grpc.")


def refuse(method: str, context: grpc.ServicerContext, error: TurboroomError) -> None:
    """Ends a call that never reached its handler, as if the handler had raised the error."""
    with _observed(method, _Call(context)):
        raise error


@contextlib.contextmanager
def _observed(method: str, context: _Call) -> Iterator[None]:
    started = time.perf_counter()
    failure: TurboroomError | None = None
    closed = False
    with _tracer.start_as_current_span(
        method, propagation.extract(dict(context.invocation_metadata())), trace.SpanKind.SERVER
    ) as span:
        try:
            yield
        except (GeneratorExit, Cancelled) as error:
            closed = isinstance(error, GeneratorExit)
            failure = _why_abandoned(context)
        except TurboroomError as error:
            # Its traceback would keep the request in memory.
            failure = error.with_traceback(None)
        except Exception as error:
            _log.exception("unexpected error")
            span.record_exception(error)
            failure = _Bug("INTERNAL", f"unexpected {type(error).__name__}; see the server's log")
        _record(method, span, failure, time.perf_counter() - started)
    if failure:
        memory.release_soon()
    if failure and not closed:
        _abort(context, failure)


def _why_abandoned(context: _Call) -> TurboroomError:
    if context.is_stopped:
        return stopping()
    # The client's timer may fire a moment before the server's.
    if context.time_remaining() < 0.05:
        return DeadlinePassed("DEADLINE_EXCEEDED", "the deadline passed")
    return Cancelled("CANCELLED", "the call was cancelled")


def _record(method: str, span: trace.Span, failure: TurboroomError | None, seconds: float) -> None:
    code = failure.code if failure else "OK"
    labels = _labels(method, code)
    span.set_attributes(labels)
    _duration.record(seconds, labels)
    fields = {"method": method, "code": code, "duration_ms": round(seconds * 1000, 3)}
    if failure:
        span.set_attribute("error.type", failure.reason)
        if code in _SERVER_FAULTS:
            span.set_status(trace.StatusCode.ERROR, str(failure))
        _log.warning("rpc failed", extra=fields | {"reason": failure.reason, "error": str(failure)})
    else:
        _log.info("rpc", extra=fields)


@functools.cache
def _labels(method: str, code: str) -> Mapping[str, str]:
    labels = {
        "rpc.system.name": "grpc",
        "rpc.method": method,
        "rpc.status_code": code,
        "rpc.response.status_code": code,  # Its earlier name, which dashboards may still use.
    }
    return labels | {"error.type": code} if code in _SERVER_FAULTS else labels


def _abort(context: _Call, error: TurboroomError) -> None:
    code = grpc.StatusCode[error.code]
    # Clients drop headers beyond 8 KiB, and the message is sent twice, once percent-encoded.
    message = _cut(str(error), 1500)
    details = {key: _cut(value, 300) for key, value in error.details.items()}
    status = status_pb2.Status(code=code.value[0], message=message)
    status.details.add().Pack(
        error_details_pb2.ErrorInfo(reason=error.reason, domain=ERROR_DOMAIN, metadata=details)
    )
    context.set_trailing_metadata((("grpc-status-details-bin", status.SerializeToString()),))
    context.abort(code, message)


def _cut(text: str, size: int) -> str:
    return text.encode(errors="replace")[:size].decode(errors="ignore")
