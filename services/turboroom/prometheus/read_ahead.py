"""Lets the server work on the next queries while this process reads the last reply."""

import contextvars
from collections import deque
from collections.abc import Iterator
from multiprocessing.pool import ThreadPool
from typing import TypeVar

T = TypeVar("T")


def read_ahead(items: Iterator[T], count: int) -> Iterator[T]:
    """The same items, which must not be None. Up to `count` are made early, on another thread."""
    context = contextvars.copy_context()  # For the trace.

    def make() -> T | None:
        return context.run(next, items, None)

    # Unlike ThreadPoolExecutor, this pool does not make Ctrl-C wait for a slow server.
    with ThreadPool(1) as pool:
        coming = deque(pool.apply_async(make) for _ in range(count))
        while (item := coming.popleft().get()) is not None:
            coming.append(pool.apply_async(make))
            yield item
