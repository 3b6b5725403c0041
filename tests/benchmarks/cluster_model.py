"""The cluster model's speed and memory.

Takes the `turboroom` of another build, to set each plan beside that one's.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from benchmarks.optimizer import server, weeks, with_times
from benchmarks.report import memory_bytes, quickest, row

from support.scenarios import simulate_request
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

OWN = Path(sys.executable).with_name("turboroom")
LIFE_SECONDS = 300
CLUSTERS = {
    "cluster-autoscaler": {"autoscaler": pb.AUTOSCALER_CLUSTER_AUTOSCALER},
    "gke": {"autoscaler": pb.AUTOSCALER_GKE},
    "karpenter": {"autoscaler": pb.AUTOSCALER_KARPENTER},
    "karpenter, protected": {"autoscaler": pb.AUTOSCALER_KARPENTER, "evictable": False},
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


def ten_times_the_nodes():
    """Six hours, with pods of a quarter of an hour."""
    random = np.random.default_rng(1)
    for name, cluster in CLUSTERS.items():
        small, large = (
            simulation(
                np.sort(random.integers(0, 6 * 3_600_000, count)),
                cluster,
                count // 200,
                random.exponential(900_000, count).astype(int),
            )
            for count in (96_000, 960_000)
        )
        time_ratio, memory_ratio = np.divide(large, small)
        figure = f"{time_ratio:.1f}x the time, {memory_ratio:.1f}x the memory"
        row(f"500, then 5,000 nodes, {name}", figure)


def command(program, *arguments):
    line = [program, *map(str, arguments), "--json"]
    return json.loads(subprocess.run(line, capture_output=True, check=True).stdout)


def plans(folder, other):
    """Of the whole command, with the file's reading."""
    times = weeks(1) + 1_767_571_200_000
    sizes = np.random.default_rng(2).choice(["1,2", "2,8", "4,8"], len(times), p=(0.6, 0.3, 0.1))
    alike, mixed = folder / "alike.csv", folder / "mixed.csv"
    alike.write_text("time_ms\n" + "\n".join(map(str, times)))
    mixed.write_text("time_ms,cpu,memory_gi\n" + "\n".join(map("{},{}".format, times, sizes)))
    types = [f"--node-type=m{n}:cpu={n},memory={4 * n}Gi,price={n}" for n in (2, 4, 8, 16, 32)]
    cases = {
        "cluster-autoscaler": [alike, "--autoscaler=cluster-autoscaler"],
        "gke": [alike, "--autoscaler=gke"],
        "karpenter": [alike, "--autoscaler=karpenter"],
        "--policy auto": [alike, "--autoscaler=cluster-autoscaler", "--policy=auto"],
        "karpenter, 3 sizes on 5 types": [mixed, "--autoscaler=karpenter", *types],
    }
    for name, flags in cases.items():
        asked = "optimize", *flags, f"--pod-duration={LIFE_SECONDS}", "--p90=1s", "--p99=30s"
        seconds, plan = quickest(lambda asked=asked: command(OWN, *asked), 3)
        figure = f"{seconds:.1f} s"
        if other and flags[0] == alike:
            its_seconds, its_plan = quickest(lambda asked=asked: command(other, *asked), 2)
            figure += f", {its_seconds / seconds:.1f}x as fast as the other's {its_seconds:.1f} s"
            if "policy" not in plan:
                sizes = (f"--{tier}={n}" for tier, n in its_plan["best"]["buffers"].items())
                its = command(OWN, "simulate", *asked[1:-2], *sizes)["outcome"]
                ratio = plan["best"]["cost"]["totalPods"] / its["cost"]["totalPods"]
                late = "{p90Seconds:g} s and {p99Seconds:g} s".format(**its["latency"])
                figure += f"; {ratio:.3f}x the cost of its plan, whose P90 and P99 are {late}"
        row(f"Optimize a week, {name}", figure)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        plans(Path(folder), sys.argv[1] if sys.argv[1:] else None)
    a_week()
    ten_times_the_traffic()
    ten_times_the_nodes()
