"""The wall time, CPU time and peak memory of a command, or of a server while it is being used."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.report import memory_bytes

# A process's peak memory starts at its parent's, so a small process starts the command.
LAUNCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, used = os.wait4(child.pid, 0)
print([time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024])
sys.exit(status != 0)
"""


class Usage(NamedTuple):
    wall_seconds: float
    cpu_seconds: float  # With that of its workers.
    peak_bytes: int  # Of the largest process.


def of_command(*command):
    line = [sys.executable, "-c", LAUNCHER, *map(str, command)]
    result = subprocess.run(line, capture_output=True, text=True)
    assert result.returncode == 0, f"{command}: {result.stderr}"
    return Usage(*json.loads(result.stdout))


def of_server(pid, action):
    before, started = _cpu_seconds(pid), time.perf_counter()
    action()
    seconds = time.perf_counter() - started
    peak = max(memory_bytes(each, "VmHWM") for each in _family(pid))
    return Usage(seconds, _cpu_seconds(pid) - before, peak)


def _family(pid):
    yield pid
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        try:
            children = path.read_text().split()
        except OSError:  # That thread has ended.
            continue
        for child in children:
            yield from _family(int(child))


def _cpu_seconds(pid):
    """The clocks are those of clock_getcpuclockid, which Python lacks."""
    return sum(time.clock_gettime(~each << 3 | 2) for each in _family(pid))
