"""Runs the real command on each expansion, which must end in little time and memory.

The dearest input is the largest that is not refused, so the count is moved towards that.
"""

import math
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from fuzz.expansions import EXPANSIONS, REQUESTS

MAX_INPUT_BYTES = 1 << 20
MAX_SECONDS = 10
MAX_BYTES = 10**9
TRIES = 7

# The command, but with the reason of a refusal as its last word.
_COMMAND = """
import sys
from turboroom.cli.app import app
from turboroom.runtime.errors import TurboroomError
try:
    app(standalone_mode=False)
except TurboroomError as error:
    print(error.reason, file=sys.stderr)
else:
    print("OK", file=sys.stderr)
"""
# The same for a call, to a server in the same process.
_CALL = """
import grpc, pathlib, sys
from support.servers import channel_to
from turboroom.optimizer.service.servicer import optimizer_service
from turboroom.runtime.client import explain
with channel_to(optimizer_service(1)) as channel:
    try:
        list(channel.unary_stream(sys.argv[1])(pathlib.Path(sys.argv[2]).read_bytes()))
    except grpc.RpcError as error:
        ending = explain(error, None).reason
    else:
        ending = "OK"
print(ending, file=sys.stderr)
"""


class Run(NamedTuple):
    count: int
    ending: str
    seconds: float  # Of the processor, on one core, so that a busy machine changes little.
    peak_bytes: int

    @property
    def is_fine(self):
        is_small = self.seconds <= MAX_SECONDS and self.peak_bytes <= MAX_BYTES
        return is_small and self.ending.isupper() and self.ending.isidentifier()

    def __str__(self):
        figures = f"{self.seconds:5.1f} s {self.peak_bytes / 1e6:6,.0f} MB"
        return f"{self.count:>12,} {figures}  {self.ending[:80]}"


def confine():
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    resource.setrlimit(resource.RLIMIT_CPU, (3 * MAX_SECONDS, 3 * MAX_SECONDS))
    resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_BYTES, MAX_BYTES))


def run(expansion, count):
    with tempfile.TemporaryDirectory() as folder:
        path, log, peak = (Path(folder, name) for name in (f"in{expansion.suffix}", "log", "peak"))
        path.write_bytes(expansion.content(count))
        assert path.stat().st_size <= MAX_INPUT_BYTES
        arguments = [path if each == "FILE" else each for each in expansion.command]
        program = _CALL if expansion in REQUESTS.values() else _COMMAND
        # A child's ru_maxrss starts at its parent's, so it reports its own peak.
        report = f"open({str(peak)!r}, 'w').write(open('/proc/self/status').read())"
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with log.open("w") as errors:
            status = subprocess.call(
                [sys.executable, "-c", program + report, *arguments],
                stdout=subprocess.DEVNULL,
                stderr=errors,
                env=os.environ | {"TMPDIR": folder},
                preexec_fn=confine,
            )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        ending = log.read_text(errors="replace").strip().rpartition("\n")[2]
        if status:
            return Run(count, f"status {status}: {ending}", seconds, 0)
        return Run(
            count, ending, seconds, 1024 * int(peak.read_text().split("VmHWM:")[1].split()[0])
        )


def dearest_run(expansion, chance):
    runs = [run(expansion, expansion.most)]
    low, high = max(1, expansion.most / 1000), expansion.most
    while runs[0].ending == "LIMIT_EXCEEDED" and len(runs) < TRIES:
        count = math.ceil(low * (high / low) ** chance.uniform(0.4, 0.7))
        runs.append(run(expansion, count))
        low, high = (low, count) if runs[-1].ending == "LIMIT_EXCEEDED" else (count, high)
    return max(runs, key=lambda each: (not each.is_fine, each.seconds))


def main(seed, pattern=""):
    failures = 0
    for name, expansion in EXPANSIONS.items():
        if re.search(pattern, name):
            found = dearest_run(expansion, random.Random(f"{seed} {name}"))
            failures += not found.is_fine
            print(f"{'' if found.is_fine else 'FAILED':7}{name:<34}{found}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
