"""Four weeks of the controller's decisions, beside the best constant. Arguments are seeds.

The cluster model stands in for the cluster. The controller plans after the first day, and then
every three days. The constant is chosen with hindsight. Where neither has a buffer, as may be on
flat traffic, they differ only by chance, in how many partly filled nodes stay.
"""

import sys
import time
from statistics import median

from support import weeks
from support.closed_loop import ClosedLoop
from support.controllers import spec
from support.servers import channel_to
from turboroom.controller.advice import TRUSTED
from turboroom.optimizer.service.servicer import optimizer_service

TARGET = {"percentile": 95, "maxLatency": "30s"}
CLUSTER = {"autoscaler": "cluster-autoscaler"}  # Real nodes show it, but the stand-in has none.
FIRST_DAY = 7  # Until then it lowers nothing.


def shown(result):
    return f"{result.late_share:.1%}, {result.overhead_pods:.1f}"


def main(seeds):
    asked = spec(
        targets=[TARGET], maxActive=1000, timeZone=weeks.ZONE, dedicatedNodes=True, cluster=CLUSTER
    )
    print("seed | late, overhead | constant's | with the first week | saving | trusted, changes")
    with channel_to(optimizer_service(max_jobs=1)) as channel:
        for pattern in (weeks.classes, weeks.surges, weeks.flat):
            savings = []
            for seed in seeds:
                began = time.perf_counter()
                loop = ClosedLoop(channel, asked, weeks.weeks_of(pattern, seed, days=28))
                seconds = time.perf_counter() - began
                ours, constant = loop.result(FIRST_DAY), loop.best_constant(FIRST_DAY)
                savings.append(1 - ours.overhead_pods / constant.overhead_pods)
                trusted = sum(each.summary.trust == TRUSTED for each in loop.plans)
                cells = [
                    f"{pattern.__name__} {seed}",
                    *map(shown, (ours, constant, loop.result())),
                    f"{savings[-1]:.0%}",
                    f"{trusted} of 7, {loop.policy_changes}",
                    f"{seconds:.0f} s",
                ]
                print(" | ".join(cells), flush=True)
            print(f"{pattern.__name__}: the median saving is {median(savings):.0%}")


if __name__ == "__main__":
    main([int(each) for each in sys.argv[1:]] or [101, 102, 103])
