"""Caps a listener's connections. When it is full, the one that has been idle longest makes room.

gRPC and uvicorn can only refuse the newcomer, which lets idle callers keep everyone else out. So we
accept the connections ourselves, and relay each to the server's private socket.

A connection is not idle while the server works on its call, or while it moves 8 KiB a second. With
1,024 files or more, idle callers delay another by less than 20 s, even if they reconnect at once.
That does not hold beyond the kernel's queue, or if thousands each open dozens of calls and so use
up the processor. While a crowd keeps a listener full, a caller may pause for only about 0.7 s, or a
fifth of that with 1,024 files, which can shut out a very distant one.
"""

import contextlib
import logging
import math
import resource
import select
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator

from turboroom.core.relay import Relay

# The systemd unit and the compose file set the same.
FILE_LIMIT = 16384
MAX_CONNECTIONS = 256
IDLE_SECONDS = 60.0
# For a caller to take any of the bytes that are on their way to it.
UNREAD_SECONDS = 600.0
# A connection may always be idle for this long, unless callers have been queueing for as long.
PATIENT_SECONDS = 2.0
# Then it gets what lets this many in, so that a full queue takes about 10 s.
LEAST_ADMISSIONS_A_SECOND = 400
# One that has sent nothing gets no more than this. A caller speaks first, however far away it is.
SILENT_SECONDS = 0.25

# A connection takes three files, so four full listeners leave a quarter for all else.
_LIMIT_FOR_A_CONNECTION = 16
_CHECK_SECONDS = 1.0
_FLUSH_SECONDS = 0.5
_WARNING_SECONDS = 60.0

_log = logging.getLogger(__name__)


class Connection:
    def __init__(self, caller: socket.socket) -> None:
        self.caller, self.relay = caller, Relay()
        self.calls: set[object] = set()
        self.has_called = False
        self.used_at = time.monotonic()

    @property
    def idle_since(self) -> float:
        return math.inf if self.calls else max(self.used_at, self.relay.progressed_at)

    def cut(self) -> None:
        with contextlib.suppress(OSError):
            # Otherwise the kernel would keep what is unsent, for a caller that does not read.
            self.caller.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.caller.shutdown(socket.SHUT_RDWR)


Serve = Callable[[Connection], object]  # Runs on a thread of its own, until the connection ends.


class Connections:
    """`kept_count` connections are never cut: the oldest, and first those that have made a call."""

    def __init__(self, most: int, idle_seconds: float = math.inf, kept_count: int = 0) -> None:
        self._most = max(1, min(most, _raise_file_limit() // _LIMIT_FOR_A_CONNECTION))
        self._idle_seconds, self._kept_count = idle_seconds, min(kept_count, self._most // 4)
        self._open: list[Connection] = []  # Oldest first.
        self._by_peer: dict[str, Connection] = {}
        self._changed = threading.Condition()
        self._listeners: list[socket.socket] = []
        self._is_closing = False
        self._warn_at = 0.0

    @contextlib.contextmanager
    def working(self, peer: str) -> Iterator[None]:
        """The server is at work for this peer, whose connection is not idle, however quiet."""
        if not (connection := self._by_peer.get(peer)):
            yield
            return
        connection.calls.add(call := object())
        try:
            yield
        finally:
            connection.has_called, connection.used_at = True, time.monotonic()
            connection.calls.remove(call)

    def relay_to(self, path: str) -> Serve:
        def relay(connection: Connection) -> None:
            with socket.socket(socket.AF_UNIX) as server:
                server.bind("")  # The kernel picks a name, by which the server can tell us apart.
                self._by_peer[peer := peer_name(server.getsockname())] = connection
                try:
                    server.connect(path)
                    caller = connection.caller
                    connection.relay.run(caller.fileno(), server.fileno(), UNREAD_SECONDS)
                finally:
                    del self._by_peer[peer]

        return relay

    @contextlib.contextmanager
    def accepting(self, listeners: list[socket.socket], serve: Serve) -> Iterator[None]:
        self._listeners = listeners
        thread = threading.Thread(
            target=self._accept, args=[listeners, serve], name="accept", daemon=True
        )
        thread.start()
        try:
            yield
        finally:
            self.stop_accepting()
            thread.join()
            with self._changed:
                self._changed.wait_for(lambda: not self._open, _FLUSH_SECONDS)
                for connection in self._open:
                    connection.cut()

    def stop_accepting(self) -> None:
        """New callers are refused, and the open connections go on."""
        self._is_closing = True
        for listener in self._listeners:
            listener.shutdown(socket.SHUT_RDWR)
        self._listeners = []

    def _accept(self, listeners: list[socket.socket], serve: Serve) -> None:
        queues, by_number = select.poll(), {each.fileno(): each for each in listeners}
        for listener in listeners:
            listener.setblocking(False)
            queues.register(listener, select.POLLIN)
        while not self._is_closing:
            self._cut_expired()
            ready, queued_since = queues.poll(_CHECK_SECONDS * 1000), time.monotonic()
            while ready and not self._is_closing:
                for number, _ in ready:
                    self._make_room(queued_since)
                    self._admit(by_number[number], serve)
                ready = queues.poll(0)

    def _cut_expired(self) -> None:
        with self._changed:
            for connection in self._open:
                if time.monotonic() - connection.idle_since > self._idle_seconds:
                    connection.cut()

    def _make_room(self, queued_since: float) -> None:
        with self._changed:
            while len(self._open) >= self._most and not self._is_closing:
                idlest, due_at = self._first_due(queued_since)
                if (left := due_at - time.monotonic()) <= 0:
                    idlest.cut()
                    self._warn()
                self._changed.wait(left if 0 < left < SILENT_SECONDS else SILENT_SECONDS)

    def _first_due(self, queued_since: float) -> tuple[Connection, float]:
        silent_grace, grace = self._graces(queued_since)
        others = sorted(self._open, key=lambda each: not each.has_called)[self._kept_count :]
        due = [(c, c.idle_since + (grace if c.relay.has_heard else silent_grace)) for c in others]
        return min(due, key=lambda each: each[1])

    def _graces(self, queued_since: float) -> tuple[float, float]:
        """How long a connection may be idle, if it has sent nothing and if it has."""
        # Where most are at work, the quiet ones are likely between two calls, and only slow.
        is_overworked = 2 * sum(bool(each.calls) for each in self._open) > self._most
        if is_overworked or time.monotonic() - queued_since < PATIENT_SECONDS:
            return PATIENT_SECONDS, PATIENT_SECONDS
        hurried = min(PATIENT_SECONDS, self._most / LEAST_ADMISSIONS_A_SECOND)
        silent_make_room = 2 * sum(not each.relay.has_heard for each in self._open) > self._most
        return min(SILENT_SECONDS, hurried), PATIENT_SECONDS if silent_make_room else hurried

    def _warn(self) -> None:
        if time.monotonic() >= self._warn_at:
            self._warn_at = time.monotonic() + _WARNING_SECONDS
            _log.warning("closing idle connections to make room", extra={"limit": self._most})

    def _admit(self, listener: socket.socket, serve: Serve) -> None:
        try:
            connection = Connection(listener.accept()[0])
        except OSError:  # The caller has gone, we are closing, or no file is free.
            time.sleep(0.01)
            return
        with self._changed:
            self._open.append(connection)
        try:
            threading.Thread(target=self._serve, args=[connection, serve], daemon=True).start()
        except RuntimeError:  # No thread is free.
            self._close(connection)

    def _serve(self, connection: Connection, serve: Serve) -> None:
        try:
            with contextlib.suppress(OSError):
                serve(connection)
        finally:
            self._close(connection)

    def _close(self, connection: Connection) -> None:
        # Under the lock, so that a cut never hits a descriptor that has been used again.
        with self._changed:
            connection.caller.close()
            self._open.remove(connection)
            self._changed.notify_all()


def peer_name(socket_name: bytes) -> str:
    """As gRPC spells it."""
    return f"unix-abstract:{socket_name[1:].decode()}"


def _raise_file_limit() -> int:
    """Kubernetes has no field for it, but a process may raise its own, up to the hard limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < FILE_LIMIT:
        soft = min(FILE_LIMIT, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    return soft
