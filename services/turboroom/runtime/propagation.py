"""OpenTelemetry's propagators. Importing them fails if the environment names an unknown one."""

import os

from turboroom.runtime.errors import bad_value

try:
    from opentelemetry.propagate import extract, inject
except ValueError:
    accepted = "a list of installed propagators, such as tracecontext,baggage"
    raise bad_value("OTEL_PROPAGATORS", os.environ.get("OTEL_PROPAGATORS"), accepted) from None

__all__ = ["extract", "inject"]
