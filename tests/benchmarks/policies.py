"""What policies save on later weeks, and how long they take to find. Takes `savings` or `speed`."""

import sys
from dataclasses import replace

import numpy as np
from benchmarks.optimizer import TARGETS, server
from benchmarks.report import row, timed

from support import exports, weeks
from support.checks import ROOT
from support.scenarios import optimize_request, plan_of
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.question import PolicySearch
from turboroom.optimizer.domain.scenario import Target
from turboroom.traffic.messages import describe_traffic

P95 = [Target(95, 1000)]
SEEDS = range(100, 105)  # The search was developed on seeds below 10.
SETTINGS = {
    "pool": (weeks.POOL, 0),
    "pool, both tiers": (weeks.POOL, None),
    "cluster-autoscaler": (weeks.AUTOSCALER, 0),
}
# The first day, the first that is judged, and the end.
TRACES = {
    "alibaba-genai-2026-requests.csv": (0, 14, 23),
    "nab-elb-requests-5min.csv": (0, 8, 14),
    "alibaba-gpu-2023-pods.csv": (114, 135, 149),
}


def saving(traffic, first, cut, end, setting, zone):
    capacity, max_standby = SETTINGS[setting]
    earlier, search = weeks.days_of(traffic, first, cut), PolicySearch(time_zone=zone)
    plan = weeks.policy_plan(earlier, capacity, P95, search, max_standby=max_standby)
    saved, (late,) = weeks.on_later_days(plan, weeks.days_of(traffic, cut, end))
    return saved, late, plan.choice.chosen.name if plan.choice.chosen else "constant"


def made_up():
    for pattern in (weeks.classes, weeks.surges, weeks.flat):
        for setting in SETTINGS:
            each = [weeks.weeks_of(pattern, seed, 35) for seed in SEEDS]
            results = [saving(traffic, 0, 21, 35, setting, weeks.ZONE) for traffic in each]
            saved, late, kinds = zip(*results, strict=True)
            figures = f"{np.median(saved):.0%} ({min(saved):.0%} to {max(saved):.0%})"
            row(f"{pattern.__name__}, {setting}", f"{figures}, late up to {max(late):.1%}, {kinds}")


def public():
    for name, days in TRACES.items():
        if not (path := ROOT.parent / "shared/traces" / name).exists():
            continue
        traffic = describe_traffic(exports.read(path.read_bytes()).traffic, Interrupt())
        traffic = replace(traffic, start_time_ns=traffic.start_time_ns or 0)
        for setting in SETTINGS:
            saved, late, kind = saving(traffic, *days, setting, "")
            row(f"{name}, {setting}", f"{saved:.0%}, late {late:.1%}, {kind}")


def speed():
    """Beside the same call without a policy."""
    traffic = weeks.weeks_of(weeks.classes_and_surges, 100, 28, size=6.3)
    arrivals = traffic.arrivals(Interrupt())
    clusters = {
        "cluster-autoscaler": {"autoscaler": "AUTOSCALER_CLUSTER_AUTOSCALER"},
        "gke": {"autoscaler": "AUTOSCALER_GKE"},
    }
    with server() as (optimizer, _, _):
        for name, cluster in clusters.items():
            request = optimize_request(cluster=cluster, targets=TARGETS)
            request.traffic.arrivals.time_ms[:] = arrivals.times_ms.tolist()
            request.traffic.arrivals.duration_ms[:] = arrivals.durations_ms.tolist()
            request.traffic.start_time.FromNanoseconds(traffic.start_time_ns)
            baseline, _ = timed(lambda request=request: plan_of(optimizer, request))
            request.policy_search.time_zone = weeks.ZONE
            seconds, plan = timed(lambda request=request: plan_of(optimizer, request))
            [chosen] = (trial.name for trial in plan.policy_trials if trial.is_chosen)
            figures = f"{seconds:.0f} s, {seconds / baseline:.1f}x a constant's {baseline:.1f} s"
            row(f"auto, {len(arrivals):,} requests, {name}", f"{figures}, {chosen}")


if __name__ == "__main__":
    parts = sys.argv[1:] or ["savings", "speed"]
    if "savings" in parts:
        made_up()
        public()
    if "speed" in parts:
        speed()
