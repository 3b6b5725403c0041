"""How a process ends on a signal: always through its `with` blocks, which remove what it made."""

import contextlib
import contextvars
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from turboroom.runtime import memory

T = TypeVar("T")

# Python runs a handler only when the main thread wakes. A signal does not wake it if another thread
# receives it, or if it comes just as the main thread falls asleep. So no wait may rely on that.
_WAKE_SECONDS = 0.2


def _ending_signals() -> list[signal.Signals]:
    """Under nohup, a hang-up stays ignored."""
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        return [signal.SIGTERM]
    return [signal.SIGTERM, signal.SIGHUP]


def stop_signal() -> threading.Event:
    """For a server: an event that SIGTERM, SIGHUP and SIGINT set."""
    stop = threading.Event()
    heard, told = os.pipe()
    os.set_blocking(told, False)
    signal.set_wakeup_fd(told, warn_on_full_buffer=False)  # Written at once, by any thread.
    for number in (*_ending_signals(), signal.SIGINT):
        signal.signal(number, lambda *_: None)

    def listen() -> None:
        os.read(heard, 1)
        stop.set()

    memory.use_one_heap()  # Here, since this is a server's first thread.
    threading.Thread(target=listen, name="signals", daemon=True).start()
    return stop


@contextlib.contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """For a command: SIGTERM and SIGHUP leave the block as Ctrl-C does, then end the process."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = _ending_signals() if is_main else []
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second signal must not cut the clean-up short.
            raise SystemExit(128 + number)

    previous = {number: signal.signal(number, unwind) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received:  # Whichever exception a library has made of it on the way.
            signal.raise_signal(received[0])


def run_stoppably(job: Callable[[], T], stop: Callable[[], None]) -> T:
    """Python hears no signal inside a long native call, so the job runs on a thread of its own.

    A signal then calls `stop`, and takes effect once the job has ended.
    """
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(contextvars.copy_context().run, job)
        try:
            while not wait([running], _WAKE_SECONDS).done:
                pass
            return running.result()
        finally:
            if not running.done():
                stop()
