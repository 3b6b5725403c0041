"""What it costs in accuracy to simulate a thousand sizes of pods as a few."""

import re
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from benchmarks.report import print_machine, row, timed

from support.commands import planned
from support.plans import notices_of, rows_of
from turboroom.traffic.kinds import MAX_KINDS

POD_COUNT, SIZE_COUNT, SEEDS = 20_000, 1000, range(3)
TYPES = "m8:cpu=8,memory=32Gi", "m16:cpu=16,memory=64Gi", "r8:cpu=8,memory=64Gi"
CLUSTER = "--node-type", TYPES[0], "--node-type", TYPES[1], "--node-type", TYPES[2]
BUFFER = "--requests", "cpu=2,memory=8Gi", "--current", 10


def a_day(seed):
    """Bursts of one size each, amid steady traffic."""
    random = np.random.default_rng(seed)
    cpus = random.lognormal(0.3, 0.8, SIZE_COUNT).clip(0.1, 15)
    gibs = (cpus * random.lognormal(1.1, 0.5, SIZE_COUNT)).clip(0.1, 60)
    sizes, times = random.integers(0, SIZE_COUNT, POD_COUNT), random.uniform(0, 86_400, POD_COUNT)
    for first in range(0, POD_COUNT // 4, 20):
        sizes[first : first + 20], times[first : first + 20] = sizes[first], times[first]
    rows = zip(times, random.exponential(600, POD_COUNT), cpus[sizes], gibs[sizes], strict=True)
    return "time_s,duration_s,cpu,memory_gib\n" + "".join(
        ",".join(f"{cell:.3f}" for cell in cells) + "\n" for cells in rows
    )


def measure(path, autoscaler, class_count):
    with mock.patch("turboroom.traces.convert.pod_kinds.MOST_KINDS", class_count):
        flags = "--p99", "10s", "--autoscaler", autoscaler, *CLUSTER, *BUFFER
        seconds, plan = timed(lambda: planned(path, *flags))
    today = rows_of(plan)["current"].outcome
    error = float(re.search(r"([0-9.]+)%", notices_of(plan)["SIZES_ROUNDED"].message)[1]) / 100
    waited = today.latency.mean_seconds
    return error, waited, plan.best.buffers.active, plan.best.cost.total_pods, seconds


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{seed}.csv") for seed in SEEDS]
        for seed, path in zip(SEEDS, paths, strict=True):
            path.write_text(a_day(seed))
        for autoscaler in ("cluster-autoscaler", "karpenter"):
            for count in (8, 16, 32, MAX_KINDS):
                figures = np.mean([measure(path, autoscaler, count) for path in paths], axis=0)
                text = "requests off by {:.1%}, mean {:.1f} s, buffer {:.1f}, cost {:.1f}, {:.1f} s"
                row(f"{autoscaler}, {count} classes", text.format(*figures))
