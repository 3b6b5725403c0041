"""The surroundings of one job: how it is stopped, watched and spread over threads."""

from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from turboroom.core.interrupt import Interrupt
from turboroom.runtime.cores import usable_cores

OnProgress = Callable[[float], None]


@dataclass(frozen=True)
class Work:
    interrupt: Interrupt
    on_progress: OnProgress = lambda fraction: None
    threads: int | None = None  # None: one for each usable core.

    def pool(self, most_threads: int | None = None) -> Executor:
        threads = self.threads or usable_cores()
        threads = min(threads, most_threads or threads)
        return _OwnThread() if threads == 1 else ThreadPoolExecutor(threads, "simulation")


class _OwnThread(Executor):
    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(fn(*args, **kwargs))
        return future
