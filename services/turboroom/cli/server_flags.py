"""The flags of both `serve` commands, and the surroundings in which a server runs."""

import contextlib
import enum
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from turboroom.cli.options import server_flag
from turboroom.runtime.addresses import Address, parse_address, parse_tcp_address

if TYPE_CHECKING:
    from turboroom.runtime.server import Listener

_log = logging.getLogger(__name__)


class LogLevel(enum.StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


@dataclass(frozen=True)
class ServerFlags:
    insecure: Annotated[
        bool, server_flag("--insecure", None, "Allow TCP beyond loopback, open to anyone.")
    ] = False
    metrics_listen: Annotated[
        str | None, server_flag("--metrics-listen", "HOST:PORT", "Serve metrics for Prometheus.")
    ] = None
    log_level: Annotated[
        LogLevel,
        server_flag("--log-level", None, "info logs every call.", case_sensitive=False),
    ] = LogLevel.INFO

    def listener(self, listen: str | None, default: Address) -> "Listener":
        from turboroom.runtime.server import Listener

        return Listener(parse_address(listen, "--listen") if listen else default, self.insecure)

    @contextlib.contextmanager
    def observed_as(self, service: str) -> Iterator[None]:
        from turboroom.runtime.logs import log_as_json
        from turboroom.runtime.telemetry import telemetry

        log_as_json(service, self.log_level.value)
        wanted = self.metrics_listen and parse_tcp_address(self.metrics_listen, "--metrics-listen")
        with telemetry(service, wanted or None) as metrics_address:
            if metrics_address:
                _log.info("serving metrics", extra={"address": str(metrics_address)})
            yield
