"""Streams of a node's status."""

import threading
from collections.abc import Iterator

import grpc

from turboroom.pct.allocator import Allocator, Status
from turboroom.runtime.errors import NoRoom, Unavailable

MAX_WATCHERS = 16


class Watchers:
    """Each stream holds one of the server's threads, so there is a limit to them."""

    def __init__(self, allocator: Allocator) -> None:
        self._allocator = allocator
        self._slots = threading.Semaphore(MAX_WATCHERS)
        self._bells: set[threading.Event] = set()
        self._closed = False
        allocator.observers.append(self._ring)

    def follow(self, context: grpc.ServicerContext) -> Iterator[Status]:
        if not self._slots.acquire(blocking=False):
            raise NoRoom("TOO_MANY_WATCHERS", f"there are {MAX_WATCHERS} status streams already")
        bell = threading.Event()
        self._bells.add(bell)
        try:
            context.add_callback(bell.set)
            while context.is_active():
                if self._closed:
                    raise Unavailable("STOPPING", "the server is stopping")
                yield self._allocator.status(read_device=False)
                bell.wait()
                bell.clear()
        finally:
            self._bells.discard(bell)
            self._slots.release()

    def close(self) -> None:
        self._closed = True
        self._ring()

    def _ring(self) -> None:
        for bell in self._bells.copy():
            bell.set()
