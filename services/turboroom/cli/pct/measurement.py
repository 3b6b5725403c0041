"""Measures the clocks of some CPUs while others are kept busy."""

import os
import statistics
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from turboroom.core import clock_rate
from turboroom.core.interrupt import Interrupt
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.errors import WrongState

WARM_UP_SECONDS = 1.0  # For the clocks to follow the load.
SAMPLE_SECONDS = 2.0


class Measurement(NamedTuple):
    mhz: list[int]  # For each measured CPU.
    load: float  # How many of the other CPUs we kept busy. A quota or other programs take some.


def measure(cpus: Sequence[int], others: CpuSet) -> Measurement:
    """All at once, and on threads, so that nothing can outlive this process."""
    stop, is_over = Interrupt(), threading.Event()

    def keep_busy(cpu: int) -> float:
        _move_thread_to(cpu)
        started = time.monotonic()
        clock_rate.keep_busy(stop)
        return time.thread_time() / (time.monotonic() - started)

    def read_clock(cpu: int, warm_at: float) -> int:
        _move_thread_to(cpu)
        while time.monotonic() < warm_at and not is_over.is_set():
            clock_rate.sample_mhz()
        samples = [clock_rate.sample_mhz()]
        while not is_over.is_set():
            samples.append(clock_rate.sample_mhz())
        return round(statistics.median(samples))  # An interrupted sample reads far too low.

    with ThreadPoolExecutor(len(cpus) + len(others)) as pool:
        try:
            loads = [pool.submit(keep_busy, cpu) for cpu in others]
            warm_at = time.monotonic() + WARM_UP_SECONDS
            clocks = [pool.submit(read_clock, cpu, warm_at) for cpu in cpus]
            time.sleep(WARM_UP_SECONDS + SAMPLE_SECONDS)
        finally:
            is_over.set()
            stop.set()
    return Measurement([each.result() for each in clocks], sum(each.result() for each in loads))


def _move_thread_to(cpu: int) -> None:
    try:
        os.sched_setaffinity(0, [cpu])
    except OSError:
        raise WrongState("CANNOT_PIN", f"CPU {cpu} is offline, or outside our cpuset") from None
