"""The buffer model of docs/model.md, pod by pod, with no shortcut. The kernels are held to it."""

import heapq
import itertools
from collections import Counter, deque

STATES = ("active", "warm", "suspended", "resuming", "scaling_up", "starting", "serving")

# The order of events within one instant.
RESUMED, SCALED, TIMEOUT, ARRIVAL = range(4)


class Pod:
    def __init__(self, state, now):
        self.history = [(now, state)]

    def become(self, state, now):
        self.history.append((now, state))


class Reference:
    def __init__(self, scenario, buffers):
        self.pool, self.target = scenario.pool, buffers.active
        self.times = scenario.arrivals.times_ms.tolist()
        self.durations = scenario.arrivals.durations_ms.tolist()
        self.pods, self.events, self.order = [], [], itertools.count()
        self.active = [self.new_pod("active", 0) for _ in range(buffers.active)]
        self.suspended = [self.new_pod("suspended", 0) for _ in range(buffers.standby)]
        self.warm, self.queue, self.resuming = [], deque(), 0
        self.latencies, self.tiers, self.waits = [None] * len(self.times), Counter(), []

        arrive = self.arrive_tiered if self.pool.dispatch.value == "tiered" else self.arrive_queued
        for request, time in enumerate(self.times):
            self.at(time, ARRIVAL, arrive, request)
        while self.events:
            self.now, _, _, action, arguments = heapq.heappop(self.events)
            action(*arguments)

    def at(self, time, kind, action, *arguments):
        heapq.heappush(self.events, (time, kind, next(self.order), action, arguments))

    def new_pod(self, state, now):
        self.pods.append(Pod(state, now))
        return self.pods[-1]

    def scale_up(self, then):
        pod = self.new_pod("scaling_up", self.now)
        self.at(self.now + self.pool.scale_up_latency_ms, SCALED, then, pod)

    def resume(self, then):
        pod = self.suspended.pop()
        pod.become("resuming", self.now)
        self.at(self.now + self.pool.resume_latency_ms, RESUMED, then, pod)

    def enter_active(self, pod):
        pod.become("active", self.now)
        self.active.append(pod)

    def enter_warm(self, pod):
        pod.become("warm", self.now)
        self.warm.append(pod)
        self.at(self.now + self.pool.idle_timeout_ms, TIMEOUT, self.time_out, pod)

    def time_out(self, pod):
        if pod in self.warm:
            self.warm.remove(pod)
            pod.become("suspended", self.now)
            self.suspended.append(pod)

    def serve(self, request, pod, tier, latency):
        starts = self.times[request] + latency
        pod.become("starting", self.now)
        pod.become("serving", starts)
        pod.become("gone", starts + self.durations[request])
        self.latencies[request] = latency
        self.tiers[tier] += 1

    def arrive_tiered(self, request):
        pool = self.pool
        from_standby = bool(self.warm or self.suspended)
        if self.active:
            self.serve(request, self.active.pop(), "active", pool.active_latency_ms)
            if self.warm:
                self.enter_active(self.warm.pop())
            elif self.suspended:
                self.resume(self.enter_active)
            else:
                self.scale_up(self.enter_active)
        elif self.warm:
            self.serve(request, self.warm.pop(), "warm", pool.active_latency_ms)
        elif self.suspended:
            self.serve(request, self.suspended.pop(), "resumed", pool.resume_latency_ms)
        else:
            pod = self.new_pod("starting", self.now)
            self.serve(request, pod, "cold", pool.scale_up_latency_ms)
        if from_standby:
            self.scale_up(self.enter_warm)

    def arrive_queued(self, request):
        if self.warm:
            self.serve(request, self.warm.pop(), "warm", self.pool.active_latency_ms)
        elif self.active:
            self.serve(request, self.active.pop(), "active", self.pool.active_latency_ms)
        else:
            self.queue.append(request)
        self.scale_up(lambda pod: self.ready(pod, "cold"))
        running = len(self.active) + len(self.warm)
        if running + self.resuming - len(self.queue) < self.target and self.suspended:
            self.resuming += 1
            self.resume(lambda pod: self.ready(pod, "resumed"))

    def ready(self, pod, tier):
        self.resuming -= tier == "resumed"
        if self.queue:
            request = self.queue.popleft()
            self.waits.append((self.times[request], self.now))
            waited = self.now - self.times[request]
            self.serve(request, pod, tier, max(self.pool.active_latency_ms, waited))
        elif len(self.active) < self.target:
            self.enter_active(pod)
        else:
            self.enter_warm(pod)

    def pod_ms(self, start, end):
        """Pod-milliseconds in each state between two times."""
        total = Counter()
        for pod in self.pods:
            for (since, state), (until, _) in itertools.pairwise([*pod.history, (end, "")]):
                total[state] += max(0, min(until, end) - max(since, start))
        # While a request is queued, its scale-up is reported as the pod that is starting for it.
        for since, until in self.waits:
            waited = max(0, min(until, end) - max(since, start))
            total["scaling_up"] -= waited
            total["starting"] += waited
        return [total[state] for state in STATES]
