"""What the optimizer is measured against."""

import functools
from collections import Counter

import simpy

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.pool.simulation import simulate_pods


def scalar_contour(scenario, peak):
    """The frontier by the scalar kernel, one candidate at a time, and how many it took."""

    @functools.cache
    def verdict(active, standby):
        return simulate_pods(scenario, Buffers(active, standby), Interrupt()).verdict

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
    """The tiered rule in SimPy, with a process for each pod: latencies and pod-time by state."""

    def __init__(self, scenario, buffers):
        self.env, self.pool, self.latencies = simpy.Environment(), scenario.pool, []
        self.idle, self.warm, self.suspended = buffers.active, [], buffers.standby
        self.window, self.pod_ms = scenario.window_ms, Counter()
        self.pod_ms.update(active=self.idle * self.window, suspended=self.suspended * self.window)
        self.env.process(self.arrivals(scenario.arrivals))
        self.env.run()

    @property
    def total_pods(self):
        asleep = self.pod_ms["suspended"]
        awake = self.pod_ms.total() - self.pod_ms[None] - asleep
        return (awake + asleep * self.pool.standby_cost) / self.window

    def move(self, source, target):
        left = max(0, self.window - int(self.env.now))
        self.pod_ms[source] -= left
        self.pod_ms[target] += left

    def wait(self, ms):
        return self.env.timeout(int(self.env.now) + ms - self.env.now)

    def arrivals(self, arrivals):
        for time, life in zip(
            arrivals.times_ms.tolist(), arrivals.durations_ms.tolist(), strict=True
        ):
            # Half a millisecond late, to come after the pods of the same instant.
            yield self.env.timeout(time + 0.5 - self.env.now)
            self.env.process(self.serve(*self.arrive(), life))

    def arrive(self):
        pool = self.pool
        if self.warm or self.suspended:
            self.env.process(self.refill_standby())
        if self.warm:
            self.warm.pop()
            return "warm", pool.active_latency_ms
        source, delay = None, pool.scale_up_latency_ms
        if self.suspended:
            self.suspended -= 1
            source, delay = "suspended", pool.resume_latency_ms
        if not self.idle:
            return source, delay
        self.idle -= 1
        self.env.process(self.refill_active(source, delay))
        return "active", pool.active_latency_ms

    def serve(self, source, latency, life):
        self.latencies.append(latency)
        self.move(source, "starting")
        yield self.wait(latency)
        self.move("starting", "serving")
        yield self.wait(life)
        self.move("serving", None)

    def refill_active(self, source, delay):
        self.move(source, "coming")
        yield self.wait(delay)
        self.move("coming", "active")
        self.idle += 1

    def refill_standby(self):
        self.move(None, "coming")
        yield self.wait(self.pool.scale_up_latency_ms)
        self.move("coming", "warm")
        self.warm.append(pod := object())
        yield self.wait(self.pool.idle_timeout_ms)
        if self.warm and self.warm[0] is pod:
            del self.warm[0]
            self.suspended += 1
            self.move("warm", "suspended")
