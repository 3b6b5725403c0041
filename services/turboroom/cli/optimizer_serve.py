"""turboroom optimizer serve"""

from typing import Annotated

from turboroom.cli.options import server_flag, with_flag_groups
from turboroom.cli.server_flags import ServerFlags
from turboroom.runtime.addresses import DEFAULT_OPTIMIZER_ADDRESS, parse_address


@with_flag_groups
def serve(
    *,
    listen: Annotated[
        str | None,
        server_flag(
            "--listen", "ADDR", f"unix:PATH or HOST:PORT; {DEFAULT_OPTIMIZER_ADDRESS} if unset."
        ),
    ] = None,
    max_jobs: Annotated[
        int,
        server_flag(
            "--max-jobs", "N", "Searches at once, and as many of each other job.", min=1, max=256
        ),
    ] = 4,
    flags: ServerFlags,
) -> None:
    """Serve the optimizer over gRPC until SIGTERM."""
    from turboroom.optimizer.servicer import optimizer_service
    from turboroom.runtime.server import serving, stop_signal

    stop = stop_signal()
    listener = flags.listener(
        parse_address(listen, "--listen") if listen else DEFAULT_OPTIMIZER_ADDRESS
    )
    with flags.observed_as("turboroom-optimizer"), serving(optimizer_service(max_jobs), listener):
        stop.wait()
