"""The standard health service.

The library's sends to its watchers while it holds a lock, so one that never reads stops all checks.
"""

import threading
from collections.abc import Callable, Mapping

import grpc
from grpc_health.v1.health_pb2 import DESCRIPTOR, HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthServicer

SERVICE_NAME = DESCRIPTOR.services_by_name["Health"].full_name

# Each takes memory, though no thread. One more ends the oldest.
MAX_WATCHERS = 512

Checks = Mapping[str, Callable[[], bool]]  # By the name that a client asks for.
Send = Callable[[HealthCheckResponse | None], None]  # None ends the stream.


class Health(HealthServicer):
    def __init__(self, service_name: str, checks: Checks | None = None) -> None:
        self._checks = {"": lambda: True, service_name: lambda: True, **(checks or {})}
        self._is_stopping = False
        self._farewells: dict[grpc.ServicerContext, Callable[[], None]] = {}  # Oldest first.

    def _status(self, name: str) -> int:
        is_serving = not self._is_stopping and self._checks[name]()
        return HealthCheckResponse.SERVING if is_serving else HealthCheckResponse.NOT_SERVING

    def Check(
        self, request: HealthCheckRequest, context: grpc.ServicerContext
    ) -> HealthCheckResponse:
        if request.service not in self._checks:
            context.abort(grpc.StatusCode.NOT_FOUND, "this server has no such service")
        return HealthCheckResponse(status=self._status(request.service))

    def Watch(self, request: HealthCheckRequest, context: grpc.ServicerContext, send: Send) -> None:  # type: ignore[override]
        is_known = request.service in self._checks

        def farewell() -> None:
            if is_known:
                send(HealthCheckResponse(status=HealthCheckResponse.NOT_SERVING))
            context.set_code(grpc.StatusCode.UNAVAILABLE)
            send(None)

        status = self._status(request.service) if is_known else HealthCheckResponse.SERVICE_UNKNOWN
        send(HealthCheckResponse(status=status))
        self._farewells[context] = farewell

        def forget() -> None:
            self._farewells.pop(context, None)

        if not context.add_callback(forget):
            forget()
        for oldest in list(self._farewells)[:-MAX_WATCHERS]:
            oldest.cancel()

    # The stream stays open after Watch has returned, and so holds no thread.
    Watch.experimental_non_blocking = True  # type: ignore[attr-defined]

    def stop(self) -> None:
        def tell_watchers() -> None:
            for farewell in list(self._farewells.values()):
                farewell()

        self._is_stopping = True
        threading.Thread(target=tell_watchers, daemon=True).start()
