"""What the daemon does on its own: regular checks, and the public list of HP CPUs."""

import contextlib
import logging
import threading
import time
from pathlib import Path

from turboroom.pct.allocator import Allocator
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.files import replace_file

# How soon CPU hotplug and the end of a lease's process are noticed.
GLANCE_SECONDS = 0.5

_log = logging.getLogger(__name__)


class HpCpusFile:
    """Lets any user find the fast CPUs, which the device tells to root alone."""

    def __init__(self, path: Path, allocator: Allocator) -> None:
        self._path, self._allocator = path, allocator
        self._written: CpuSet | None = None
        self._failure: str | None = None
        self._lock = threading.Lock()

    def update(self) -> None:
        with self._lock:
            cpus = self._allocator.node.fast_cpus
            if cpus == self._written:
                return
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                replace_file(self._path, f"{cpus}\n".encode(), 0o644)
            except OSError as error:
                if error.strerror != self._failure:
                    _log.warning("cannot write %s: %s", self._path, error.strerror)
                self._written, self._failure = None, error.strerror
                with contextlib.suppress(OSError):  # No list is better than a wrong one.
                    self._path.unlink()
            else:
                self._written, self._failure = cpus, None


def keep_up(
    allocator: Allocator, hp_cpus: HpCpusFile, check_seconds: float, stop: threading.Event
) -> None:
    last_check = time.monotonic()
    while not stop.wait(min(GLANCE_SECONDS, check_seconds)):
        thorough = time.monotonic() - last_check >= check_seconds
        if thorough:
            last_check = time.monotonic()
        try:
            allocator.check(thorough)
        except Exception:  # The calls that still work are worth more than a restart.
            _log.exception("the check failed")
        hp_cpus.update()
