"""A pool under a policy or random delays, with plain lists and no shortcut. See events.pyx."""

import heapq
from collections import deque
from dataclasses import dataclass

# The order of events within one instant.
RESUMED, SCALED, FINISHED, STEP, DEADLINE, ARRIVAL = range(6)


@dataclass(eq=False)
class Pod:
    deadline: int | None = None


def draws(state, least, most):
    """SplitMix64."""
    while True:
        bits = state = (state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        yield least + ((bits ^ bits >> 31) * (most - least + 1) >> 64)


class EventReference:
    def __init__(self, scenario, buffers, later_steps=()):
        pool, window_ms = scenario.pool, scenario.window_ms
        self.pool, (self.active, self.standby) = pool, buffers
        self.times = scenario.arrivals.times_ms.tolist()
        self.durations = scenario.arrivals.durations_ms.tolist()
        self.resume_times = draws(2 * pool.seed, *pool.resume_range_ms)
        self.scale_up_times = draws(2 * pool.seed + 1, *pool.scale_up_range_ms)
        self.free, self.suspended = [Pod() for _ in range(self.active)], self.standby
        self.resuming = self.scaling_up = self.taken = self.now = self.total_ms = 0
        self.queue, self.latencies, self.tiers = deque(), [], [0] * 4

        self.events = [(time, ARRIVAL, request) for request, time in enumerate(self.times)]
        self.at(window_ms, DEADLINE)
        for time, *sizes in later_steps:
            self.at(time, STEP, sizes)
        while self.events:
            time, kind, detail = heapq.heappop(self.events)
            awake = len(self.free) + self.resuming + self.scaling_up + self.taken
            elapsed = min(time, window_ms) - min(self.now, window_ms)
            self.total_ms += (awake + pool.standby_cost * self.suspended) * elapsed
            self.now = time
            self.happen(kind, detail)
            if kind == ARRIVAL or not self.events or self.events[0][:2] >= (time, ARRIVAL):
                self.retire()
                self.refill()

    def at(self, time, kind, detail=0):
        heapq.heappush(self.events, (time, kind, detail))

    def happen(self, kind, detail):
        if kind == ARRIVAL:
            self.queue.append(detail)
            self.serve(tier=int(len(self.free) > self.active))
        elif kind in (RESUMED, SCALED):
            self.resuming -= kind == RESUMED
            self.scaling_up -= kind == SCALED
            self.free.append(Pod())
            if len(self.free) > self.active:
                self.free[-1].deadline = self.now + self.pool.idle_timeout_ms
                self.at(self.free[-1].deadline, DEADLINE)
            self.serve(tier=2 if kind == RESUMED else 3)
        elif kind == STEP:
            self.resize(*detail)
        elif kind == FINISHED:
            self.taken -= 1

    def resize(self, active, standby):
        for pod in self.free:
            if active < self.active and pod.deadline is None:
                pod.deadline = self.now
        self.active, self.standby = active, standby
        self.suspended = min(self.suspended, standby)

    def serve(self, tier):
        if self.queue and self.free:
            request, _ = self.queue.popleft(), self.free.pop()
            starts = max(self.times[request] + self.pool.active_latency_ms, self.now)
            self.latencies.append(starts - self.times[request])
            self.tiers[tier] += 1
            self.taken += 1
            self.at(starts + self.durations[request], FINISHED)

    def retire(self):
        due = [pod for pod in self.free if pod.deadline is not None and pod.deadline <= self.now]
        for pod in sorted(due, key=lambda pod: pod.deadline):
            if len(self.free) > self.active:
                self.free.remove(pod)
                self.suspended += self.suspended < self.standby

    def refill(self):
        def spare():
            return len(self.free) + self.resuming - len(self.queue)

        while spare() < self.active and self.suspended:
            self.suspended, self.resuming = self.suspended - 1, self.resuming + 1
            self.at(self.now + next(self.resume_times), RESUMED)
        while spare() + self.suspended + self.scaling_up < self.active + self.standby:
            self.scaling_up += 1
            self.at(self.now + next(self.scale_up_times), SCALED)
