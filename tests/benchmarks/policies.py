"""What policies save on weeks that played no part in their search.

The saving is against the cheapest constant buffers that meet the target in those later weeks, or
miss it by no more than the policy does. They are chosen with hindsight and have no margin, so even
a plan that is itself constant can show a loss. A policy can save only the part of the overhead
that is buffer: with standby pods a constant is already cheap, and on nodes most of the overhead of
a long surge is room on partly filled nodes.

The public traces are not in this repository, and are left out where they are missing. They are from
Alibaba (Lin et al., SoCC 2025, and Weng et al., USENIX ATC 2023) and the Numenta Anomaly Benchmark.
"""

from dataclasses import replace

import numpy as np
from benchmarks.report import row

from support import exports, weeks
from support.checks import ROOT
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


if __name__ == "__main__":
    made_up()
    public()
