"""The surroundings of one job: how it is stopped, watched and spread over threads."""

import itertools
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from turboroom.core.interrupt import Interrupt
from turboroom.runtime.cores import usable_cores

# Of the simulations that keep every latency. Each takes 9 to 60 bytes a request.
RUNS_AT_ONCE = 2

OnProgress = Callable[[float], None]


@dataclass(frozen=True)
class Work:
    interrupt: Interrupt
    on_progress: OnProgress = lambda fraction: None
    threads: int | None = None  # None: one for each usable core.

    def part(self, start: float, end: float) -> "Work":
        """For a step that takes this part of the progress."""
        return replace(self, on_progress=part_of(self.on_progress, start, end))

    def parts(self, *weights: float) -> list["Work"]:
        """One for each step, with so much of the progress."""
        edges = [done / sum(weights) for done in itertools.accumulate(weights, initial=0.0)]
        return [self.part(start, end) for start, end in itertools.pairwise(edges)]

    def pool(self, most_threads: int | None = None) -> Executor:
        threads = self.threads or usable_cores()
        threads = min(threads, most_threads or threads)
        return _OwnThread() if threads == 1 else ThreadPoolExecutor(threads, "simulation")


def part_of(on_progress: OnProgress, start: float, end: float) -> OnProgress:
    return lambda fraction: on_progress(start + (end - start) * fraction)


class _OwnThread(Executor):
    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(fn(*args, **kwargs))
        return future
