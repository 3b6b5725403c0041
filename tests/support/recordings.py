"""Recordings of a real scheduler and autoscaler, and what the cluster model says of each."""

import csv
import json
from typing import NamedTuple

import numpy as np

from support.checks import ROOT
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models import model_for
from turboroom.optimizer.models.scenarios import scenario_of
from turboroom.optimizer.service.capacities import read_stated_capacity
from turboroom.traffic.messages import describe_traffic

SEEDS = range(21)
LATE_SECONDS = 10


class Figures(NamedTuple):
    cost: float
    late_percent: float
    p90: float
    p99: float


def folders():
    """With those that belong to others, where they are present."""
    roots = ROOT.parent / "shared/recordings", ROOT / "tests/recordings"
    found = {run.parent.name: run.parent for root in roots for run in root.glob("*/run.json")}
    return [found[name] for name in sorted(found)]


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def run_of(folder):
    return json.loads((folder / "run.json").read_text())


def _figures(cost, waits):
    waits = np.asarray(waits)
    percentiles = np.percentile(waits, [90, 99], method="inverted_cdf")
    return Figures(cost, 100 * np.mean(waits > LATE_SECONDS), *percentiles)


def recorded(folder):
    run = run_of(folder)
    window = run["window_s"]
    lives = [
        np.clip([float(node["ordered_s"]), float(node["deleted_s"] or window)], 0, window)
        for node in rows(folder / "nodes.csv")
    ]
    waits = [float(pod["bound_s"]) - float(pod["created_s"]) for pod in rows(folder / "pods.csv")]
    return _figures(np.diff(lives).sum() * run["pods_per_node"] / window, waits)


def modelled(folder):
    """The median of each figure over the seeds."""
    run = run_of(folder)
    cluster = true_cluster(run)

    def draw(seed):
        cluster.seed = seed
        case = scenario(folder, cluster)
        found = model_for(case.capacity).simulate(case, Buffers(run["active"], 0), Interrupt())
        return _figures(found.verdict.outcome.total_pods, found.latencies_ms / 1000)

    return Figures(*np.median([draw(seed) for seed in SEEDS], axis=0))


def beyond_bounds(real, model):
    """The names of the figures that are too far off."""
    bounds = {
        "cost": 0.04 * real.cost,
        "late_percent": max(2, real.late_percent / 4),
        "p99": max(15, 0.3 * real.p99),
    }
    return [
        name
        for name, bound in bounds.items()
        if abs(getattr(model, name) - getattr(real, name)) > bound
    ]


def true_cluster(run, scale_up_factor=1):
    least, most = ({"seconds": int(seconds * scale_up_factor)} for seconds in run["boot_s"])
    return pb.Cluster(
        autoscaler=pb.AUTOSCALER_CLUSTER_AUTOSCALER,
        placement=f"PLACEMENT_{run['placement'].upper()}",
        nodes={
            "pods_per_node": run["pods_per_node"],
            "scale_down_delay": {"seconds": run["scale_down_s"]},
        },
        active_latency={},
        scale_up_latency=least,
        scale_up_latency_max=most,
    )


def scenario(folder, cluster):
    arrivals = rows(folder / "arrivals.csv")
    times, lives = ([round(1000 * float(row[key])) for row in arrivals] for key in arrivals[0])
    traffic = pb.Traffic(
        arrivals={"time_ms": times, "duration_ms": lives},
        window={"seconds": run_of(folder)["window_s"]},
    )
    return scenario_of(
        describe_traffic(traffic, Interrupt()), read_stated_capacity(cluster), Interrupt()
    )
