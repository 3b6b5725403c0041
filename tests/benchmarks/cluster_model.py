"""The cluster model's speed and memory."""

import numpy as np
from benchmarks.optimizer import search, server, weeks, with_times
from benchmarks.report import memory_bytes, quickest, row, timed

from support.scenarios import plan_of, simulate_request
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

LIFE_SECONDS = 300
CLUSTERS = {
    "cluster-autoscaler": {"autoscaler": pb.AUTOSCALER_CLUSTER_AUTOSCALER},
    "gke": {"autoscaler": pb.AUTOSCALER_GKE},
    "karpenter": {"autoscaler": pb.AUTOSCALER_KARPENTER},
    "cluster-autoscaler, evictable": {
        "autoscaler": pb.AUTOSCALER_CLUSTER_AUTOSCALER,
        "evictable": True,
    },
}


def simulation(times, cluster, active, lives=None):
    """The time of a Simulate call, and the server's growth."""
    request = with_times(simulate_request(buffers={"active": active}), times)
    request.cluster.CopyFrom(pb.Cluster(**cluster))
    request.traffic.pod_duration.seconds = LIFE_SECONDS
    if lives is not None:
        request.traffic.arrivals.duration_ms[:] = lives.tolist()
    with server() as (optimizer, pid, _):
        optimizer.Simulate(simulate_request())
        idle = memory_bytes(pid, "VmRSS")
        optimizer.Simulate(request)
        grown = memory_bytes(pid, "VmHWM") - idle
        return quickest(lambda: optimizer.Simulate(request), 7)[0], grown


def a_week():
    times = weeks(1)
    varied = np.random.default_rng(1).exponential(LIFE_SECONDS * 1000, len(times)).astype(int)
    for title, lives in (("one duration", None), ("varied durations", varied)):
        for name, cluster in CLUSTERS.items():
            seconds, _ = simulation(times, cluster, 500, lives)
            row(f"Simulate a week, {title}, {name}", f"{seconds * 1000:.0f} ms")


def ten_times_the_traffic():
    week, random = weeks(1), np.random.default_rng(1)
    shapes = {
        "ten weeks": (week, weeks(10)),
        "a week ten times as dense": (week, np.repeat(week, 10)),
        "10,000, then 100,000 waiting": [
            np.sort(random.integers(0, 5000, n)) for n in (10**4, 10**5)
        ],
        "100,000, then a million waiting": [np.zeros(n, int) for n in (10**5, 10**6)],
    }
    for title, both in shapes.items():
        ratios = []
        for cluster in CLUSTERS.values():
            small, large = (
                simulation(times, cluster, 0, random.integers(0, 600_000, len(times)))
                for times in both
            )
            ratios.append(np.divide(large, small))
        time_ratio, memory_ratio = np.max(ratios, axis=0)
        row(
            f"{title}, worst autoscaler",
            f"{time_ratio:.1f}x the time, {memory_ratio:.1f}x the memory",
        )


def a_plan(name):
    request = search(weeks(1), "first-ready")
    request.cluster.CopyFrom(pb.Cluster(**CLUSTERS[name]))
    request.traffic.pod_duration.seconds = LIFE_SECONDS
    with server() as (optimizer, _, _):
        seconds, plan = timed(lambda: plan_of(optimizer, request))
    row(f"Optimize a week, {name}", f"{seconds:.1f} s, {plan.simulation_count:,} in its search")


if __name__ == "__main__":
    a_week()
    for name in CLUSTERS:
        a_plan(name)
    ten_times_the_traffic()
