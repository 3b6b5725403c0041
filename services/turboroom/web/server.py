"""Serves the pages and the gateway on a thread of their own."""

import contextlib
import importlib.util
import logging
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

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
    gateway = Gateway(optimizer, nodes)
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
            ws="none",
            lifespan="on",
            timeout_graceful_shutdown=int(GRACE_SECONDS + FAREWELL_SECONDS),
        )
    )
    with _listen(address) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], name="pages")
        thread.start()
        try:
            while not server.started:
                if not thread.is_alive():
                    raise WrongState("CANNOT_LISTEN", "the pages' server did not start")
                time.sleep(0.01)
            chosen = TcpAddress(address.host, listener.getsockname()[1])
            _log.info("serving pages", extra={"address": str(chosen)})
            yield chosen
        finally:
            if server.started:
                gateway.stop()
            server.should_exit = True
            thread.join()


def _listen(address: TcpAddress) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        cause = (error.strerror or "").partition(" (while")[0]
        raise WrongState("CANNOT_LISTEN", f"cannot listen on {address}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _plotly_folder() -> Path:
    """Found without importing Plotly, of which only the JavaScript is used."""
    spec = importlib.util.find_spec("plotly")
    assert spec
    assert spec.origin
    return Path(spec.origin).parent / "package_data"
