"""turboroom optimizer serve"""

import contextlib
import tempfile
from pathlib import Path
from typing import Annotated

from turboroom.cli.common.options import server_flag, with_flag_groups
from turboroom.cli.common.server_flags import ServerFlags
from turboroom.runtime.addresses import (
    DEFAULT_OPTIMIZER_ADDRESS,
    UnixAddress,
    parse_address,
    parse_tcp_address,
)

AllowedHosts = Annotated[
    list[str] | None,
    server_flag(
        "--allowed-host", "NAME", "Another host name that the pages answer to. Repeatable."
    ),
]


@with_flag_groups
def serve(
    *,
    listen: Annotated[
        str | None,
        server_flag(
            "--listen", "ADDR", f"unix:PATH or HOST:PORT; {DEFAULT_OPTIMIZER_ADDRESS} if unset."
        ),
    ] = None,
    http: Annotated[str | None, server_flag("--http", "HOST:PORT", "Serve the pages too.")] = None,
    allowed_host: AllowedHosts = None,
    pct_node: Annotated[
        list[str] | None,
        server_flag(
            "--pct-node",
            "ADDR",
            "A PCT service, or a host name that resolves to several. Repeatable.",
        ),
    ] = None,
    max_jobs: Annotated[
        int,
        server_flag(
            "--max-jobs",
            "N",
            "How many searches may run at once. Each other kind of job has the same limit.",
            min=1,
            max=256,
        ),
    ] = 4,
    flags: ServerFlags,
) -> None:
    """Serve the optimizer over gRPC until SIGTERM."""
    from turboroom.optimizer.service.servicer import optimizer_service
    from turboroom.runtime.pct_nodes import PctNodes
    from turboroom.runtime.server import Listener, check_exposure, serving, stop_signal
    from turboroom.web.guard import allowed_names

    stop = stop_signal()
    listener = flags.listener(
        parse_address(listen, "--listen") if listen else DEFAULT_OPTIMIZER_ADDRESS
    )
    nodes = PctNodes([parse_address(each, "--pct-node") for each in pct_node or ()], listener.tls)
    names = allowed_names(allowed_host or ())
    pages = parse_tcp_address(http, "--http") if http else None
    if pages:
        check_exposure(pages, flags.insecure, "--insecure, since the pages have no TLS or login")

    with contextlib.ExitStack() as stack:
        stack.enter_context(flags.observed_as("turboroom-optimizer"))
        service = optimizer_service(max_jobs, nodes)
        stack.enter_context(serving(service, listener))
        if pages:
            from turboroom.web.server import serving_pages

            # A listener of its own, so that the gateway needs no certificate.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="turboroom-"))
            private = stack.enter_context(
                serving(service, Listener(UnixAddress(Path(folder, "s")), has_one_caller=True))
            )
            stack.enter_context(serving_pages(pages, names, private, nodes))
        stop.wait()
