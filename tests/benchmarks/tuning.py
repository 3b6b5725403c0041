"""Tuning against the full grid, and what it saves. Takes `grid` or `savings`.

The grid has every setting, pod and buffer. Each of its cases is up to two hours of traffic with
bursts, of one or two sizes, on two or three node types, under any autoscaler, with no standby.

A recording's traffic is planned under its true settings, with only the types that it had. The
public traces show no nodes, so they get made-up types. They are left out where they are missing.
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from benchmarks.inputs import FIVE_TYPES
from benchmarks.report import row

from support import recordings
from support.checks import ROOT
from support.commands import planned
from support.plans import rows_of
from support.tuning_grid import on_the_grid, small_case, tuned
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.runtime.errors import WrongState

SEEDS = range(20_000, 20_100)  # The search was developed on lower seeds.
TRACES = ROOT.parent / "shared/traces"
WITH_PACKING = "--tune-only=delay,types,placement,pull"
# The traces of a day or more. Those with no sizes get pods of one CPU.
ONE_CPU = ["--requests=cpu=1,memory=4Gi", *FIVE_TYPES]
LONG_TRACES = {
    "alibaba-gpu-2023-pods.csv": [
        "--since=9900000",
        "--node-type=c32:cpu=32,memory=256Gi",
        "--node-type=g2:cpu=64,memory=256Gi,gpu=2",
        "--node-type=g8:cpu=128,memory=1024Gi,gpu=8",
    ],
    "alibaba-genai-2026-requests.csv": ONE_CPU,
    "nab-elb-requests-5min.csv": ["--pod-duration=5m", *ONE_CPU],
}


def against_the_grid(seed):
    """None if neither finds a plan."""
    request = small_case(seed)
    try:
        cost = tuned(request).best.cost.total_pods
    except WrongState:
        cost = np.inf
    least = np.array(on_the_grid(request))
    return None if cost == least[0] == np.inf else cost / least - 1


def grid():
    with ProcessPoolExecutor() as processes:
        found = [each for each in processes.map(against_the_grid, SEEDS) if each is not None]
    for name, excess in zip(
        ("the cheapest", "the cheapest whose changes pay"), np.array(found).T, strict=True
    ):
        within = f"{np.sum(excess <= 0.02)} within 2%, at worst {excess.max():.1%} dearer"
        row(f"Of {len(found)} small cases, against {name}", within)


def saving_of(plan):
    """Of the unused capacity, against the best buffer alone."""
    if not (alone := rows_of(plan).get("buffer_alone")):
        return "no buffer alone" if plan.changes else "0%"
    return f"{1 - plan.best.cost.overhead_pods / alone.outcome.cost.overhead_pods:.0%}"


def of_a_recording(folder, knobs):
    request = pb.OptimizeRequest(
        traffic=recordings.traffic_of(folder),
        cluster=recordings.true_cluster(recordings.run_of(folder)),
        targets=[{"percentile": 95, "max_latency": {"seconds": 10}}],
        tune={"only": knobs},
    )
    request.cluster.ClearField("buffer_pod")
    try:
        return saving_of(tuned(request))
    except WrongState:
        return "no plan"


def savings():
    usual = ["KNOB_DELAY", "KNOB_TYPES", "KNOB_PULL"]
    for folder in recordings.folders():
        both = (of_a_recording(folder, knobs) for knobs in (usual, [*usual, "KNOB_PLACEMENT"]))
        row(f"Saving, {folder.name}", "{}; with packing {}".format(*both))
    for name, flags in LONG_TRACES.items():
        for autoscaler in ("cluster-autoscaler", "karpenter") if (TRACES / name).exists() else ():
            asked = TRACES / name, *flags, "--p95=10s", f"--autoscaler={autoscaler}"
            both = (saving_of(planned(*asked, tune)) for tune in ("--tune", WITH_PACKING))
            row(f"Saving, {name}, {autoscaler}", "{}; with packing {}".format(*both))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("grid", "savings"):
        {"grid": grid, "savings": savings}[part]()
