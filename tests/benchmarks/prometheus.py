"""Two weeks of 100,000 pods in a real Prometheus, read by the real command.

The data is backfilled at one scrape a minute. Each pod has about eleven series, and runs for five
minutes on average. Long-lived pods cost more, because the server reads all of their samples.
"""

import os
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.report import row, timed

from support.kube_state_metrics import Target, series_of
from support.made_up_cluster import made_up_history
from support.prometheus import DAY, END, START, backfill, serving
from support.servers import TURBOROOM

PODS = 100_000
TARGET = Target(60, labels={"job": "kube-state-metrics", "instance": "10.8.0.12:8080"})


def fill(blocks):
    series = list(series_of(made_up_history(START, END - 3600, PODS, node_count=20)))
    for day in range(START, END, DAY):  # So that promtool needs less memory.
        backfill(blocks, TARGET.lines(series, TARGET.scrapes(day, day + DAY)))


def measure(address):
    flags = ["--prometheus", f"http://{address}", "--since", "14d", "--until", str(END)]
    with subprocess.Popen([*TURBOROOM, "traffic", *flags], stdout=subprocess.PIPE) as process:
        assert f"{PODS:,}".encode() in process.stdout.read()
        return os.wait4(process.pid, 0)[2].ru_maxrss * 1024


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        blocks = Path(folder, "blocks")
        with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts at its parent's.
            pool.submit(fill, blocks).result()
        with serving(blocks) as address:
            seconds, peak = timed(lambda: measure(address))
    row(f"{PODS:,} pods of two weeks, from Prometheus", f"{seconds:.1f} s, {peak / 1e9:.2f} GB")
