"""The flags of all `serve` commands, and the surroundings in which a server runs."""

import contextlib
import enum
import grp
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from turboroom.cli.common.options import server_flag
from turboroom.runtime.addresses import Address, parse_tcp_address
from turboroom.runtime.errors import bad_value

if TYPE_CHECKING:
    from turboroom.runtime.server import Listener

_log = logging.getLogger(__name__)


class LogLevel(enum.StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


@dataclass(frozen=True)
class ServerFlags:
    socket_group: Annotated[
        str | None,
        server_flag("--socket-group", "GROUP", "A group that may use a unix socket too."),
    ] = None
    tls_cert: Annotated[
        Path | None, server_flag("--tls-cert", "FILE", "This server's certificate, for mutual TLS.")
    ] = None
    tls_key: Annotated[
        Path | None, server_flag("--tls-key", "FILE", "The private key of that certificate.")
    ] = None
    tls_ca: Annotated[
        Path | None,
        server_flag("--tls-ca", "FILE", "The CA that signed the clients' certificates."),
    ] = None
    insecure: Annotated[
        bool, server_flag("--insecure", None, "Allow TCP beyond loopback without TLS.")
    ] = False
    metrics_listen: Annotated[
        str | None, server_flag("--metrics-listen", "HOST:PORT", "Serve metrics for Prometheus.")
    ] = None
    log_level: Annotated[
        LogLevel,
        server_flag(
            "--log-level", None, "At the level info, every call is logged.", case_sensitive=False
        ),
    ] = LogLevel.INFO

    def listener(self, address: Address, group: str | None = None) -> "Listener":
        from turboroom.runtime.server import Listener
        from turboroom.runtime.tls import load_tls

        tls = load_tls(self.tls_cert, self.tls_key, self.tls_ca)
        return Listener(address, self.insecure, tls, _group_id(group or self.socket_group))

    @contextlib.contextmanager
    def observed_as(self, service: str) -> Iterator[None]:
        from turboroom.runtime.logs import log_as_json
        from turboroom.runtime.server import check_exposure
        from turboroom.runtime.telemetry import telemetry

        log_as_json(service, self.log_level.value)
        wanted = self.metrics_listen and parse_tcp_address(self.metrics_listen, "--metrics-listen")
        if wanted:
            check_exposure(wanted, self.insecure, "--insecure, since metrics have no TLS")
        with telemetry(service, wanted or None) as metrics_address:
            if metrics_address:
                _log.info("serving metrics", extra={"address": str(metrics_address)})
            yield


def _group_id(name: str | None) -> int | None:
    if not name:
        return None
    try:
        return int(name) if name.isdecimal() else grp.getgrnam(name).gr_gid
    except KeyError:
        raise bad_value("the socket's group", name, "a group of this machine") from None
