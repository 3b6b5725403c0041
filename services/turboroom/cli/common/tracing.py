"""Makes a client command the root of its trace."""

import contextlib
import logging
import os
from collections.abc import Iterator


@contextlib.contextmanager
def traced(command: str) -> Iterator[None]:
    if not any(name.startswith("OTEL_EXPORTER_OTLP") for name in os.environ):
        yield
        return

    from opentelemetry import trace

    from turboroom.runtime.telemetry import telemetry

    # Complaints about a dead collector would bury the command's own message.
    logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)
    with telemetry("turboroom-cli"), trace.get_tracer(__name__).start_as_current_span(command):
        yield
