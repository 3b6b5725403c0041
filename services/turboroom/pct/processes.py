"""Tells a process from a later one with the same id."""

from pathlib import Path
from typing import NamedTuple


class Process(NamedTuple):
    pid: int
    start_ticks: int


def find_process(pid: int) -> Process | None:
    """None if it has ended, even if its parent has not collected it yet."""
    try:
        stat = Path(f"/proc/{pid}/stat").read_bytes()
    except (FileNotFoundError, ProcessLookupError):
        return None
    fields = stat.rpartition(b")")[2].split()  # From field 3 on; the name may hold anything.
    # The first thread is a zombie while the others still run.
    has_ended = fields[0] in (b"Z", b"X") and int(fields[17]) <= 1
    return None if has_ended else Process(pid, int(fields[19]))


def is_running(process: Process) -> bool:
    return find_process(process.pid) == process
