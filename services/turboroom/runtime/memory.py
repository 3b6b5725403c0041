"""Gives freed memory back to the system, which glibc would otherwise keep for the process."""

import ctypes
import threading

# By then the refused call has let go of its request. It also bounds how often this runs.
_DELAY_SECONDS = 0.5

_M_ARENA_MAX = -8

_libc = ctypes.CDLL(None)
_is_glibc = hasattr(_libc, "malloc_trim")
_planned = threading.Lock()


def use_one_heap() -> None:
    """Before any thread starts. A heap of a thread's own would keep up to 64 MB for good."""
    if _is_glibc:
        _libc.mallopt(_M_ARENA_MAX, 1)


def release_soon() -> None:
    if _is_glibc and _planned.acquire(blocking=False):
        timer = threading.Timer(_DELAY_SECONDS, _release)
        timer.daemon = True
        timer.start()


def _release() -> None:
    _planned.release()
    _libc.malloc_trim(0)
