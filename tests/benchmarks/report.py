"""Timing and printing for the benchmarks."""

import platform
import re
import time
from pathlib import Path

from turboroom.runtime.cores import usable_cores


def timed(action):
    started = time.perf_counter()
    result = action()
    return time.perf_counter() - started, result


def quickest(action, repeats):
    return min((timed(action) for _ in range(repeats)), key=lambda run: run[0])


def memory_bytes(pid, key):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{key}:\s*(\d+)", status)[1]) * 1024


def print_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = model[1] if model else platform.machine()
    print(f"{name}, {usable_cores()} cores, Python {platform.python_version()}\n")


def row(measure, figure):
    print(f"{measure:<57} {figure}", flush=True)
