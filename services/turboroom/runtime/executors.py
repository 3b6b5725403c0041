"""Workers for many independent jobs: threads, this machine's processes, or a Dask cluster."""

import contextlib
import contextvars
import logging
import multiprocessing
import os
import queue
import re
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import Any

from turboroom.core.interrupt import Interrupt
from turboroom.runtime.errors import Invalid, Unavailable, bad_value

DASK_CONNECT_SECONDS = 10
_WATCH_SECONDS = 0.5

Job = Callable[[Interrupt], Any]
# Starts a job. Jobs that still run when the workers' `with` block ends are stopped.
Submit = Callable[[Job], Future[Any]]


class Processes(Executor):
    """A ProcessPoolExecutor fails every job when one worker dies, so each worker has its own."""

    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count)
        self._idle: queue.SimpleQueue[ProcessPoolExecutor] = queue.SimpleQueue()
        # Workers leave when this pipe closes, even in the middle of a job, or after we are killed.
        self._lifeline, self._held_end = multiprocessing.Pipe(duplex=False)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._threads.submit(self._run, fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if cancel_futures:
            self._held_end.close()
        self._threads.shutdown(cancel_futures=cancel_futures)
        while not self._idle.empty():
            self._idle.get().shutdown()
        self._held_end.close()
        self._lifeline.close()

    def _run(self, fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        try:
            return self._attempt(fn, *args, **kwargs)
        except BrokenProcessPool:
            if self._held_end.closed:
                raise
            return self._attempt(fn, *args, **kwargs)  # The job may not have been the cause.

    def _attempt(self, fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            # A fork would copy the locks of gRPC's and DuckDB's threads.
            spawn = multiprocessing.get_context("spawn")
            worker = ProcessPoolExecutor(1, spawn, _start_worker, (self._lifeline,))
        future = worker.submit(fn, *args, **kwargs)
        if isinstance(future.exception(), BrokenProcessPool):
            worker.shutdown()
        else:
            self._idle.put(worker)
        return future.result()


def _start_worker(lifeline: Connection) -> None:
    def leave_when_it_closes() -> None:
        lifeline.poll(None)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent.
    threading.Thread(target=leave_when_it_closes, daemon=True).start()


@contextlib.contextmanager
def local_executor(count: int) -> Iterator[Executor]:
    executor = Processes(count)
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)


@contextlib.contextmanager
def thread_workers(count: int) -> Iterator[Submit]:
    interrupt, pool = Interrupt(), ThreadPoolExecutor(count, "worker")
    try:
        yield lambda job: pool.submit(contextvars.copy_context().run, job, interrupt)
    finally:
        interrupt.set()
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def process_workers(count: int) -> Iterator[Submit]:
    with local_executor(count) as executor:
        yield lambda job: executor.submit(_run_until_killed, job)


def _run_until_killed(job: Job) -> Any:
    return job(Interrupt())


@contextlib.contextmanager
def dask_workers(address: str, on_no_worker: Callable[[], None]) -> Iterator[Submit]:
    """`on_no_worker` is called each time that the cluster is found to have none left."""
    try:
        from distributed import Client
    except ImportError:
        raise Invalid("NO_DASK", "--dask needs the extra: pip install 'turboroom[dask]'") from None
    # What goes wrong comes back through the futures, and Dask's log would repeat it at length.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    if not re.fullmatch(r"(?:(?:tcp|tls|wss?)://)?(?:[\w.-]+|\[[0-9a-f:]+\]):[0-9]{1,5}", address):
        raise bad_value("--dask", address, "a scheduler's address, such as tcp://HOST:8786")
    try:
        client: Any = Client(address, timeout=DASK_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise Unavailable(
            "NO_DASK", f"cannot reach a Dask scheduler at {address}: {error}"
        ) from None
    had_workers = True

    def count_workers() -> None:
        nonlocal had_workers
        with contextlib.suppress(OSError):  # The jobs report a lost scheduler.
            has_workers = bool(client.nthreads())
            if had_workers and not has_workers:
                on_no_worker()
            had_workers = has_workers

    with client, _watching(count_workers):
        executor = client.get_executor(pure=False)
        yield lambda job: executor.submit(_run_on_dask, job)


def _run_on_dask(job: Job) -> Any:
    """Dask only marks a running task as cancelled, so the task has to look."""
    from distributed import get_worker

    worker, interrupt = get_worker(), Interrupt()
    task = worker.state.tasks[worker.get_current_task()]

    def stop_if_cancelled() -> None:
        if task.state == "cancelled" or worker.status.name in ("closing", "closed"):
            interrupt.set()

    with _watching(stop_if_cancelled):
        return job(interrupt)


@contextlib.contextmanager
def _watching(look: Callable[[], None]) -> Iterator[None]:
    """Calls it now and then, on another thread, until the block ends."""
    done = threading.Event()

    def watch() -> None:
        while not done.is_set():
            look()
            done.wait(_WATCH_SECONDS)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
