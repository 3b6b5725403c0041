"""The standard health service.

The library's sends to its watchers while it holds a lock, so one that never reads stops all checks.
"""

import threading
from collections.abc import Callable

import grpc
from grpc_health.v1.health_pb2 import DESCRIPTOR, HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthServicer

SERVICE_NAME = DESCRIPTOR.services_by_name["Health"].full_name

Send = Callable[[HealthCheckResponse | None], None]  # None ends the stream.


class Health(HealthServicer):
    def __init__(self, service_name: str) -> None:
        self._names = ("", service_name)
        self._is_stopping = False
        self._farewells: set[Callable[[], None]] = set()

    @property
    def _status(self) -> int:
        return HealthCheckResponse.NOT_SERVING if self._is_stopping else HealthCheckResponse.SERVING

    def Check(
        self, request: HealthCheckRequest, context: grpc.ServicerContext
    ) -> HealthCheckResponse:
        if request.service not in self._names:
            context.abort(grpc.StatusCode.NOT_FOUND, "this server has no such service")
        return HealthCheckResponse(status=self._status)

    def Watch(self, request: HealthCheckRequest, context: grpc.ServicerContext, send: Send) -> None:  # type: ignore[override]
        is_known = request.service in self._names

        def farewell() -> None:
            if is_known:
                send(HealthCheckResponse(status=HealthCheckResponse.NOT_SERVING))
            context.set_code(grpc.StatusCode.UNAVAILABLE)
            send(None)

        status = self._status if is_known else HealthCheckResponse.SERVICE_UNKNOWN
        send(HealthCheckResponse(status=status))
        self._farewells.add(farewell)
        if not context.add_callback(lambda: self._farewells.discard(farewell)):
            self._farewells.discard(farewell)

    # The stream stays open after Watch has returned, and so holds no thread.
    Watch.experimental_non_blocking = True  # type: ignore[attr-defined]

    def stop(self) -> None:
        def tell_watchers() -> None:
            for farewell in list(self._farewells):
                farewell()

        self._is_stopping = True
        threading.Thread(target=tell_watchers, daemon=True).start()
