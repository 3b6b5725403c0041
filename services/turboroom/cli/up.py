"""turboroom up"""

import contextlib
import socket
import time
from typing import Annotated

from turboroom.cli.child_server import EXAMPLES, both_services
from turboroom.cli.common.connection import PctConnection
from turboroom.cli.common.options import server_flag
from turboroom.cli.optimizer.serve import AllowedHosts
from turboroom.runtime.addresses import parse_tcp_address
from turboroom.runtime.errors import bad_value

_USUAL_PORT = 8080
_EXAMPLE_LEASES = {"example-inference": 8, "example-encoder": 4}


def up(
    http: Annotated[
        str | None,
        server_flag(
            "--http", "HOST:PORT", f"The pages' address; port {_USUAL_PORT} or a free one if unset."
        ),
    ] = None,
    allowed_host: AllowedHosts = None,
) -> None:
    """Serve the web pages on this machine, until Ctrl-C.

    This also starts the optimizer and an emulated node. All listen on loopback only.
    """
    from turboroom.api.pct.v1.allocator_pb2 import AcquireRequest

    if http and not parse_tcp_address(http, "--http").is_loopback:
        raise bad_value("--http", http, "on loopback; `optimizer serve --http` can serve others")
    flags = ["--http", http or f"127.0.0.1:{_usual_or_any_port()}"]
    flags += [f"--allowed-host={name}" for name in allowed_host or ()]
    with (
        contextlib.suppress(KeyboardInterrupt),
        both_services(["--config", str(EXAMPLES / "node.yaml")], flags) as (pct, optimizer),
    ):
        with PctConnection(pct.wait_for_address()).stub() as stub:
            for id, count in _EXAMPLE_LEASES.items():
                stub.Acquire(AcquireRequest(id=id, class_name="hp", cpu_count=count))
        pages = optimizer.wait_for_address("serving pages")
        print(f"Pages              http://{pages}/")
        print(f"Optimizer service  --server {optimizer.wait_for_address()}")
        print(f"PCT service        --server {pct.wait_for_address()} (emulated)")
        print("Ctrl-C stops them.", flush=True)
        while True:
            time.sleep(0.5)
            pct.check_running()
            optimizer.check_running()


def _usual_or_any_port() -> int:
    try:
        socket.create_server(("127.0.0.1", _USUAL_PORT)).close()
    except OSError:
        return 0
    return _USUAL_PORT
