"""The sockets that callers connect to, and the private ones of the servers behind them."""

import contextlib
import errno
import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from turboroom.runtime.addresses import Address, TcpAddress, UnixAddress
from turboroom.runtime.errors import WrongState

# How many callers may wait to be let in. The kernel lowers it to net.core.somaxconn.
BACKLOG = 4096
# A container with a read-only root has this, and may have no /tmp.
_SHARED_MEMORY = "/dev/shm"


@contextlib.contextmanager
def listening(address: Address, group_id: int | None = None) -> Iterator[list[socket.socket]]:
    """One socket for each address that a host's name has. The group is for a unix socket."""
    with contextlib.ExitStack() as stack:
        try:
            if isinstance(address, UnixAddress):
                sockets = [stack.enter_context(_listening_on_path(address.path, group_id))]
            else:
                sockets = _listen_on_host(address, stack)
        except OSError as error:
            cause = (error.strerror or str(error)).partition(" (while")[0]
            raise WrongState("CANNOT_LISTEN", f"cannot listen on {address}: {cause}") from None
        yield sockets


def with_chosen_port(address: TcpAddress, sockets: list[socket.socket]) -> TcpAddress:
    return TcpAddress(address.host, sockets[0].getsockname()[1])


def _listen_on_host(address: TcpAddress, stack: contextlib.ExitStack) -> list[socket.socket]:
    found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    sockets: list[socket.socket] = []
    for family, host in sorted({(each[0], each[4][0]) for each in found}):
        port = with_chosen_port(address, sockets).port if sockets else address.port
        try:
            listener = socket.create_server(
                (host, port), family=family, backlog=BACKLOG, dualstack_ipv6=host == "::"
            )
        except OSError as error:
            # A name such as localhost may have an IPv6 address on a machine without IPv6.
            if not sockets or error.errno == errno.EADDRINUSE:
                raise
            continue
        sockets.append(stack.enter_context(listener))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Otherwise megabytes would flow to a caller that reads nothing, and look like progress.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 1 << 17)
    return sockets


@contextlib.contextmanager
def _listening_on_path(path: Path, group_id: int | None) -> Iterator[socket.socket]:
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_stale(path)
    with socket.socket(socket.AF_UNIX) as listener:
        # The file takes these rights, so it never exists with wider ones.
        os.fchmod(listener.fileno(), 0o600)
        listener.bind(str(path))
        ours = path.stat()
        try:
            if group_id is not None:
                os.chown(path, -1, group_id)
                path.chmod(0o660)
            listener.listen(BACKLOG)
            yield listener
        finally:
            with contextlib.suppress(OSError):
                if os.path.samestat(path.stat(), ours):
                    path.unlink()


def _remove_stale(path: Path) -> None:
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe, contextlib.suppress(ConnectionRefusedError):
            probe.connect(str(path))
            raise OSError(0, "another server is listening there")
        path.unlink()
    elif path.exists():
        raise OSError(0, "a file that is not a socket is there")


@contextlib.contextmanager
def private_socket(bind: Callable[[str], object]) -> Iterator[str]:
    """Has `bind` make a unix socket, and yields a path to it that only this process can use.

    Its file is removed at once, so nothing is left after a kill.
    """
    parent = _SHARED_MEMORY if os.access(_SHARED_MEMORY, os.W_OK) else None
    try:
        with tempfile.TemporaryDirectory(prefix="turboroom-", dir=parent) as folder:
            bind(path := f"{folder}/s")
            handle = os.open(path, os.O_PATH)
    except (OSError, RuntimeError) as error:
        message = f"cannot make a socket in {parent or 'the temporary folder'}: {error}"
        raise WrongState("CANNOT_LISTEN", message) from None
    try:
        yield f"/proc/self/fd/{handle}"
    finally:
        os.close(handle)
