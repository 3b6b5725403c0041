"""turboroom pct serve"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from turboroom.cli.options import server_flag, with_flag_groups
from turboroom.cli.server_flags import ServerFlags
from turboroom.runtime.addresses import default_pct_listener

if TYPE_CHECKING:
    from turboroom.pct.host import Host

_log = logging.getLogger(__name__)

Emulate = Annotated[
    str | None,
    server_flag("--emulate", "NAME|FILE", "Emulate xeon-6776p, dgx-b300 or a platform file."),
]


@with_flag_groups
def serve(
    *,
    listen: Annotated[
        str | None,
        server_flag(
            "--listen",
            "ADDR",
            "unix:PATH or HOST:PORT; for root, unix:/run/turboroom/pct.sock if unset.",
        ),
    ] = None,
    config: Annotated[
        Path | None, server_flag("--config", "FILE", "Classes to configure at start.")
    ] = None,
    emulate: Emulate = None,
    flags: ServerFlags,
) -> None:
    """Serve the allocator over gRPC until SIGTERM, which leaves the hardware as it is."""
    from turboroom.pct.allocator import Allocator
    from turboroom.pct.config import read_config
    from turboroom.pct.config_file import load_config
    from turboroom.pct.hardware import Hardware
    from turboroom.pct.metrics import publish_gauges
    from turboroom.pct.servicer import pct_service
    from turboroom.runtime.server import serving, stop_signal

    stop = stop_signal()
    listener = flags.listener(listen, default_pct_listener())
    request, warnings = load_config(config) if config else (None, [])
    host = open_host(emulate)
    with flags.observed_as("turboroom-pct"):
        allocator = Allocator(Hardware(host))
        publish_gauges(allocator)

        def prepare() -> None:
            notes = allocator.status().warnings
            if request is not None:
                frequencies = allocator.node.topology.frequencies
                _, notes = allocator.configure(read_config(request, frequencies))
            _log.info(
                "started", extra={"mode": allocator.node.mode.value, "emulated": host.emulated}
            )
            for warning in warnings + notes:
                _log.warning(warning)

        with serving(pct_service(allocator), listener, prepare):
            stop.wait()


def open_host(emulate: str | None) -> "Host":
    if not emulate:
        from turboroom.pct.host import LinuxHost

        return LinuxHost()

    from turboroom.emulator.machine import EmulatedMachine
    from turboroom.emulator.platform import load_platform

    return EmulatedMachine(load_platform(emulate))
