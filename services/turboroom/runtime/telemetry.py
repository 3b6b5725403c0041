"""OpenTelemetry set-up from the standard variables. With no endpoint, nothing is dialled."""

import contextlib
import importlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from turboroom.runtime import connections, sockets
from turboroom.runtime.addresses import TcpAddress
from turboroom.runtime.errors import Invalid, TurboroomError, bad_value

FLUSH_SECONDS = 0.7

_MAX_SCRAPERS = 64
_PROTOCOL_PACKAGES = {"grpc": "grpc", "http/protobuf": "http"}
_EXPORTERS = {
    "TRACES": ("trace_exporter", "OTLPSpanExporter"),
    "METRICS": ("metric_exporter", "OTLPMetricExporter"),
}


@contextlib.contextmanager
def telemetry(service: str, prometheus: TcpAddress | None = None) -> Iterator[TcpAddress | None]:
    """Install this process's providers and flush them on exit. Yields the metrics address."""
    with contextlib.ExitStack() as stack:
        readers: list[MetricReader] = []
        if prometheus:
            reader, prometheus = stack.enter_context(_serving_prometheus(prometheus))
            readers.append(reader)
        try:
            shutdowns = _install_providers(service, readers)
        except TurboroomError:
            raise
        except Exception as error:  # The SDK has no one type for a bad setting.
            raise Invalid("INVALID_FIELD", f"cannot use the OTEL_* variables: {error}") from None
        stack.callback(_run_briefly, shutdowns)
        yield prometheus


def _install_providers(service: str, readers: list[MetricReader]) -> list[Callable[[], object]]:
    resource = Resource.create({"service.name": service, "service.version": version("turboroom")})
    resource = resource.merge(OTELResourceDetector().detect())

    # There is a provider even with no exporter, so that log lines have trace ids.
    tracing = TracerProvider(resource=resource, shutdown_on_exit=False)
    if exporter := _otlp_exporter("TRACES"):
        tracing.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(tracing)
    shutdowns: list[Callable[[], object]] = [tracing.shutdown]

    if exporter := _otlp_exporter("METRICS"):
        readers = [*readers, PeriodicExportingMetricReader(exporter)]
    if readers:
        metering = MeterProvider(readers, resource, shutdown_on_exit=False)
        metrics.set_meter_provider(metering)
        shutdowns.append(metering.shutdown)
    return shutdowns


def _otlp_setting(signal: str, name: str) -> str:
    specific = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}")
    return specific or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")


def _otlp_exporter(signal: str) -> Any:
    wanted = (os.environ.get(f"OTEL_{signal}_EXPORTER") or "otlp").lower()
    disabled = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true"
    if disabled or "otlp" not in wanted or not _otlp_setting(signal, "ENDPOINT"):
        return None
    protocol = _otlp_setting(signal, "PROTOCOL") or "grpc"
    if protocol not in _PROTOCOL_PACKAGES:
        raise bad_value("OTEL_EXPORTER_OTLP_PROTOCOL", protocol, "grpc or http/protobuf")
    if _otlp_setting(signal, "COMPRESSION").lower() == "none":
        # The specification's word for the default, which the exporters refuse.
        for prefix in ("OTEL_EXPORTER_OTLP", f"OTEL_EXPORTER_OTLP_{signal}"):
            if os.environ.get(f"{prefix}_COMPRESSION", "").lower() == "none":
                del os.environ[f"{prefix}_COMPRESSION"]
    module, name = _EXPORTERS[signal]
    package = f"opentelemetry.exporter.otlp.proto.{_PROTOCOL_PACKAGES[protocol]}"
    return getattr(importlib.import_module(f"{package}.{module}"), name)()


@contextlib.contextmanager
def _serving_prometheus(address: TcpAddress) -> Iterator[tuple[MetricReader, TcpAddress]]:
    from opentelemetry.exporter.prometheus import PrometheusMetricReader
    from prometheus_client import MetricsHandler

    def answer(connection: connections.Connection) -> None:
        with contextlib.suppress(ValueError):  # A path that is no URL.
            MetricsHandler(connection.caller, ("", 0), None)  # type: ignore[arg-type]

    callers = connections.Connections(_MAX_SCRAPERS, connections.IDLE_SECONDS)
    with sockets.listening(address) as listeners, callers.accepting(listeners, answer):
        yield PrometheusMetricReader(), sockets.with_chosen_port(address, listeners)


def _run_briefly(jobs: list[Callable[[], object]]) -> None:
    """The exporters retry a dead collector for many seconds; the exit must not wait for that."""
    threads = [threading.Thread(target=job, daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + FLUSH_SECONDS
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
