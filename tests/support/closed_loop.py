"""The controller's decisions over weeks, with the cluster model as the cluster."""

import contextlib
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from support import weeks
from support.controllers import DAY
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.controller import advice, planner
from turboroom.controller.buffers import Buffer
from turboroom.controller.coverage import Coverage
from turboroom.controller.decision import Situation, Tier, recommendation_for
from turboroom.controller.sizing import lookback_seconds
from turboroom.controller.status import Status
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.policy import Steps
from turboroom.optimizer.domain.scenario import Buffers, Runs, Target
from turboroom.optimizer.models import model_for
from turboroom.optimizer.models.scenarios import scenario_of
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.search.buffers import find_buffers
from turboroom.runtime.durations import DAY_MS

# The plans cannot know this cluster's draws.
WORLD = replace(weeks.AUTOSCALER, seed=987_654)
_DELAY_MS = 2000  # Until a buffer's object has a new size.


class Result(NamedTuple):
    late_share: float
    overhead_pods: float


class ClosedLoop:
    """Each plan sees what the cluster did under the controller's earlier decisions.

    Nothing is measured from nodes, so the plans assume the model's default settings.
    """

    def __init__(self, channel, spec, traffic, world=WORLD, first_size=0, plan_days=3):
        self.spec, self.traffic, self.world = spec, traffic, world
        self.start = traffic.start_time_ns // 10**9
        self.sizes, self.plans = [(self.start, Buffers(first_size, 0))], []
        self._connect = lambda: contextlib.nullcontext(channel)
        times = self.start + traffic.arrivals(Interrupt()).times_ms / 1000
        present = None
        for now in range(self.start, self.start + traffic.window_ms // 1000, 60):
            coverage = Coverage(((self.start, now),))
            if (now - self.start) % (plan_days * DAY) == DAY:
                self.plans.append(present := self._plan(present, coverage, now))
            since = now - lookback_seconds(present and present.policy)
            recent = times[slice(*times.searchsorted([since, now]))]
            size = self.sizes[-1][1].active
            tiers = [Tier(spec.refs[0], Buffer("", size, size))]
            situation = Situation(now, spec, tiers, coverage, recent, Status(), present)
            if (advised := recommendation_for(situation)) and advised.sizes.active != size:
                self.sizes.append((now, advised.sizes))

    @property
    def policy_changes(self):
        """Among the plans that were trusted."""
        policies = [each.policy for each in self.plans if each.summary.trust == advice.TRUSTED]
        return sum(one != other for one, other in pairwise(policies))

    def result(self, first_day=0):
        whole, days = self._run(self.traffic.window_ms), self.traffic.window_ms // DAY_MS
        pod_days = whole.verdict.outcome.overhead_pods * days
        if first_day:
            pod_days -= self._run(first_day * DAY_MS).verdict.outcome.overhead_pods * first_day
        later = whole.latencies_ms[
            self.traffic.arrivals(Interrupt()).times_ms >= first_day * DAY_MS
        ]
        return Result(self._late_share(later), pod_days / (days - first_day))

    def best_constant(self, first_day=0):
        """With hindsight and no margin. It may be as late as the controller was, if that missed."""
        [target], days = self.spec.targets, self.traffic.window_ms // DAY_MS
        percentile = min(target.percentile, 100 - 100 * self.result(first_day).late_share)
        case = scenario_of(weeks.days_of(self.traffic, first_day, days), self.world, Interrupt())
        case = replace(case, targets=(Target(percentile, target.max_latency_ms),))
        case, model = replace(case, bounds=self.spec.most), model_for(self.world)
        best = find_buffers(model, Runs([case]), False, Work(Interrupt())).best.outcome
        latencies_ms = model.simulate(case, best.buffers, Interrupt()).latencies_ms
        return Result(self._late_share(latencies_ms), best.overhead_pods)

    def _late_share(self, latencies_ms):
        return float(np.mean(latencies_ms > self.spec.targets[0].max_latency_ms))

    def _until(self, window_ms):
        return weeks.days_of(self.traffic, 0, window_ms / DAY_MS)

    def _run(self, window_ms):
        case = scenario_of(self._until(window_ms), self.world, Interrupt())
        case = replace(case, window_ms=window_ms)
        rows = np.array([[(time - self.start) * 1000, *sizes] for time, sizes in self.sizes])
        rows[1:, 0] += _DELAY_MS
        steps = Steps(rows[rows[:, 0] < window_ms])
        return model_for(self.world).simulate(case, steps, Interrupt())

    def _plan(self, present, coverage, now):
        window_ms = (now - self.start) * 1000
        arrivals = self._until(window_ms).arrivals(Interrupt())
        waits_ms = self._run(window_ms).latencies_ms - self.world.active_latency_ms
        traffic = pb.Traffic(
            arrivals={
                "time_ms": arrivals.times_ms.tolist(),
                "duration_ms": arrivals.durations_ms.tolist(),
            },
            start_time={"seconds": self.start},
            history={"wait_ms": waits_ms.tolist()},
        )
        request = advice.request_for(self.spec, traffic, self.sizes, present, now)
        lack = advice.shortage(coverage, self.start, now, len(arrivals))
        return planner.ask(self._connect, self.spec, request, present, lack, now)
