"""Ten million rows, read by the real command."""

import os
import subprocess
import tempfile
from pathlib import Path

import duckdb
from benchmarks.report import row, timed

from support.servers import TURBOROOM

# A week, in no order.
PODS = """
    SELECT 'pod-' || i AS name, start AS created_at, start + to_seconds(i % 900) AS finished_at
    FROM (
        SELECT i, to_timestamp(1767571200 + hash(i) % 604800000 / 1000) AS start
        FROM range(10000000) AS rows(i))
"""
FILES = {
    "CSV of a name and two dates": (PODS, "FORMAT csv"),
    "the same, gzipped": (PODS, "FORMAT csv, COMPRESSION gzip"),
    "the same as JSON Lines": (PODS, "FORMAT json"),
    "the same as Parquet": (PODS, "FORMAT parquet"),
    "a list of epoch seconds": (
        f"SELECT epoch(created_at) FROM ({PODS})",
        "FORMAT csv, HEADER false",
    ),
}


def measure(path):
    with subprocess.Popen([*TURBOROOM, "traffic", path], stdout=subprocess.PIPE) as process:
        assert b"10,000,000" in process.stdout.read()
        return os.wait4(process.pid, 0)[2].ru_maxrss * 1024


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace")
        for name, (query, format) in FILES.items():
            duckdb.execute(f"COPY ({query}) TO '{path}' ({format})")
            seconds, peak = timed(lambda: measure(path))
            row(f"10 million rows, {name}", f"{seconds:.1f} s, {peak / 1e9:.2f} GB")
