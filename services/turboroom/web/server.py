"""Serves the pages and the gateway on a thread of their own."""

import contextlib
import importlib.util
import logging
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from uvicorn.protocols.http.h11_impl import H11Protocol

from turboroom.runtime import connections, sockets
from turboroom.runtime.addresses import Address, TcpAddress
from turboroom.runtime.errors import WrongState
from turboroom.runtime.pct_nodes import PctNodes
from turboroom.runtime.server import FAREWELL_SECONDS, GRACE_SECONDS
from turboroom.web.gateway import Gateway
from turboroom.web.guard import Guard

_PAGES = Path(__file__).parent / "pages"

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def serving_pages(
    address: TcpAddress, added_names: set[str], optimizer: Address, nodes: PctNodes
) -> Iterator[TcpAddress]:
    """Until the block ends. Yields the address, with the port that was chosen."""
    callers = connections.Connections(connections.MAX_CONNECTIONS, connections.IDLE_SECONDS)
    gateway = Gateway(optimizer, nodes, callers.working)
    routes = [
        *gateway.routes(),
        Mount("/plotly", StaticFiles(directory=_plotly_folder())),
        Mount("/", StaticFiles(directory=_PAGES, html=True)),
    ]
    server = uvicorn.Server(
        uvicorn.Config(
            Guard(Starlette(routes=routes, lifespan=gateway.connected), address.host, added_names),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            http=_NamingPeers,
            ws="none",
            lifespan="on",
            timeout_graceful_shutdown=int(GRACE_SECONDS + FAREWELL_SECONDS),
        )
    )
    with (
        sockets.listening(address) as listeners,
        socket.socket(socket.AF_UNIX) as private,
        sockets.private_socket(private.bind) as path,
        contextlib.ExitStack() as stack,
    ):
        thread = threading.Thread(target=server.run, args=[[private]], name="pages")
        thread.start()
        try:
            while not server.started:
                if not thread.is_alive():
                    raise WrongState("CANNOT_LISTEN", "the pages' server did not start")
                time.sleep(0.01)
            stack.enter_context(callers.accepting(listeners, callers.relay_to(path)))
            chosen = sockets.with_chosen_port(address, listeners)
            _log.info("serving pages", extra={"address": str(chosen)})
            yield chosen
        finally:
            callers.stop_accepting()
            if server.started:
                gateway.stop()
            server.should_exit = True
            thread.join()


class _NamingPeers(H11Protocol):
    """Gives a request the name of its connection, which uvicorn leaves out on a unix socket."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.client = connections.peer_name(transport.get_extra_info("peername") or b""), 0


def _plotly_folder() -> Path:
    """Found without importing Plotly, of which only the JavaScript is used."""
    spec = importlib.util.find_spec("plotly")
    assert spec
    assert spec.origin
    return Path(spec.origin).parent / "package_data"
