"""What the optimizer is measured against."""

import functools

import simpy

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.model import Buffers
from turboroom.optimizer.simulation import Simulation


def scalar_contour(scenario, peak):
    """The frontier by the scalar kernel, one candidate at a time, and how many it took."""

    @functools.cache
    def verdict(active, standby):
        return Simulation(scenario, Buffers(active, standby), Interrupt()).verdict

    frontier, standby = [], peak
    active = _bisect(lambda a: not verdict(a, peak).missed, -1, peak)
    while not frontier or standby > 0:
        standby = _descend(lambda s, a=active: not verdict(a, s).missed, standby)
        frontier.append(verdict(active, standby).outcome)
        active += 1
    return frontier, verdict.cache_info().currsize


def _descend(holds, high):
    step = 1
    while high >= step and holds(high - step):
        high, step = high - step, step * 2
    return _bisect(holds, max(high - step, -1), high)


def _bisect(holds, low, high):
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


class SimpyTiered:
    """The tiered rule in SimPy, with a process for each pod on its way. Latencies only."""

    def __init__(self, times, cluster, buffers):
        self.env, self.cluster, self.latencies = simpy.Environment(), cluster, []
        self.idle, self.warm, self.suspended = buffers.active, [], buffers.standby
        self.env.process(self.arrivals(times))
        self.env.run()

    def arrivals(self, times):
        for time in times:
            # Half a millisecond late, to come after the pods of the same instant.
            yield self.env.timeout(time + 0.5 - self.env.now)
            self.latencies.append(self.arrive())

    def arrive(self):
        cluster = self.cluster
        if self.warm or self.suspended:
            self.env.process(self.refill_standby())
        if self.warm:
            self.warm.pop()
            return cluster.active_latency_ms
        wait = cluster.resume_latency_ms if self.suspended else cluster.scale_up_latency_ms
        self.suspended = max(0, self.suspended - 1)
        if not self.idle:
            return wait
        self.idle -= 1
        self.env.process(self.refill_active(wait))
        return cluster.active_latency_ms

    def refill_active(self, wait):
        yield self.env.timeout(wait - 0.5)
        self.idle += 1

    def refill_standby(self):
        yield self.env.timeout(self.cluster.scale_up_latency_ms - 0.5)
        self.warm.append(pod := object())
        yield self.env.timeout(self.cluster.idle_timeout_ms)
        if self.warm and self.warm[0] is pod:
            del self.warm[0]
            self.suspended += 1
