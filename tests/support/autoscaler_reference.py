"""The autoscaler model of docs/model.md, written plainly and with no thought for speed.

It runs every loop, looks at every node in each, and keeps every waiting pod on its own. Where the
scheduler breaks a tie at random, it follows the kernel's choice, after checking that it is allowed.
"""

import itertools
from dataclasses import dataclass, field
from math import inf

from turboroom.optimizer.domain.cluster import BufferKind, Placement, System

SCAN_MS = 10_000


class Draws:
    """SplitMix64, as in the kernel."""

    def __init__(self, seed):
        self.state = seed

    def between(self, least, most):
        self.state = bits = (self.state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        return least + ((bits ^ bits >> 31) * (most - least + 1) >> 64)


@dataclass(eq=False)
class Pod:
    created: int
    start_latency: int
    left: int  # The time that it has yet to serve.
    waited: int = 0
    waits_since: int = 0
    backoff: int = 0
    backoff_ends: int = 0
    starts: int | None = None
    was_evicted: bool = False


@dataclass(eq=False)
class Node:
    number: int
    pods: list = field(default_factory=list)
    balloons: int = 0
    is_tainted: bool = False
    has_changed: bool = True
    blocked_until: int = 0
    stage: str = "needed"  # Or held, unneeded or ripe.
    is_occupied: bool = False
    reached: int = 0  # Orders the nodes of one stage and kind.
    removable_at: int = 0
    deleted_at: int | None = None

    @property
    def used(self):
        return len(self.pods) + self.balloons


class AutoscalerReference:
    def __init__(self, case, buffers, choices, later_steps=()):
        self.case, self.cluster = case, case.cluster
        self.slots = self.cluster.pods_per_node
        self.delay = self.cluster.scale_down_delay_ms
        self.is_karpenter = self.cluster.system is System.KARPENTER
        self.choices, seed = iter(choices), self.cluster.seed
        self.resumes, self.boots = Draws(2 * seed), Draws(2 * seed + 1)
        self.next_loop = Draws(seed + 2**41).between(0, SCAN_MS - 1)
        self.numbers, self.ticks = itertools.count(), itertools.count()

        self.nodes, self.leaving, self.waiting, self.balloons = [], [], [], []
        self.pending_balloons = self.balloons_pending_since = self.scale_down_from = 0
        self.coming, self.booting, self.warm = [], [], []  # The times of their next steps.
        self.suspended = self.standby_nodes = -(-buffers.standby // self.slots)
        self.imaginary = buffers.active if self.cluster.buffer_kind is not BufferKind.BALLOON else 0
        self.balloon_count = buffers.active - self.imaginary
        self.steps, self.spare_balloons = [*reversed(later_steps)], 0
        self.had_spare_balloons = False
        self.batch_began, self.batch_ends = 0, inf
        self.now = self.awake_ms = self.suspended_ms = self.serving_ms = self.peak_node_count = 0

        arrivals, latency = case.arrivals, self.cluster.active_latency_ms
        pairs = zip(arrivals.times_ms.tolist(), arrivals.durations_ms.tolist(), strict=True)
        self.requests = [Pod(time, latency, duration) for time, duration in pairs]
        self.start(arrivals.running_ms.tolist(), buffers.active)
        self.run(list(reversed(self.requests)))
        self.latencies = [pod.waited + latency for pod in self.requests]
        assert next(self.choices, None) is None

    def start(self, running, active):
        for _ in range(-(-(len(running) + active) // self.slots)):
            self.nodes.append(Node(next(self.numbers)))
        self.pods = [*(Pod(0, 0, left) for left in running), *self.requests]
        for index, pod in enumerate(self.pods[: len(running)]):
            self.bind(pod, self.nodes[index // self.slots])
        for index in range(len(running), len(running) + self.balloon_count):
            self.add_balloon(self.nodes[index // self.slots])

    def run(self, unborn):
        while True:
            self.check()
            ends = [pod.starts + pod.left for node in self.all_nodes for pod in node.pods]
            now, _, step = min(
                (time, order, step)
                for order, (time, step) in enumerate(
                    [
                        (min(self.booting, default=inf), self.warm_up),
                        (min(self.warm, default=inf), self.suspend),
                        (min([*self.coming, *ends], default=inf), self.make_room),
                        (self.steps[-1][0] if self.steps else inf, self.resize),
                        (min((n.deleted_at for n in self.leaving), default=inf), self.delete),
                        (unborn[-1].created if unborn else inf, lambda: self.submit(unborn.pop())),
                        (self.batch_ends, self.end_batch),
                        (self.next_loop, self.loop),
                    ]
                )
            )
            self.bill_until(now)
            if now >= self.case.window_ms and not unborn and not self.waiting:
                return
            step()

    @property
    def all_nodes(self):
        return self.nodes + self.leaving

    @property
    def free(self):
        return sum(self.slots - node.used for node in self.nodes)

    def check(self):
        """No slot is used twice or lies idle while a pod waits, and no balloon is lost."""
        assert all(node.used <= self.slots for node in self.all_nodes)
        assert not (self.free and (self.waiting or self.pending_balloons))
        assert not (self.waiting and self.balloons)
        placed = sum(node.balloons for node in self.all_nodes)
        assert placed + self.pending_balloons == self.balloon_count + self.spare_balloons

    def bill_until(self, now):
        awake = sum(map(len, (self.all_nodes, self.coming, self.booting, self.warm)))
        self.peak_node_count = max(self.peak_node_count, awake + self.suspended)
        span = self.within_window(self.now, now)
        self.awake_ms += awake * self.slots * span
        self.suspended_ms += self.suspended * self.slots * span
        for pod in (pod for node in self.all_nodes for pod in node.pods):
            self.serving_ms += self.within_window(min(max(self.now, pod.starts), now), now)
        self.now = now

    def within_window(self, start, end):
        return min(end, self.case.window_ms) - min(start, self.case.window_ms)

    # The scheduler.

    def submit(self, pod):
        if self.free:
            self.bind(pod, self.choose())
        elif self.balloons:
            node = self.balloons.pop()
            node.balloons -= 1
            self.bind(pod, node)
            self.add_pending_balloon()
        else:
            pod.waits_since, pod.backoff = self.now, 0
            self.waiting.append(pod)
            self.fail(pod)
            self.tell_autoscaler()

    def fail(self, pod):
        pod.backoff = min(2 * pod.backoff or 1000, 10_000)
        pod.backoff_ends = self.now + pod.backoff

    def make_room(self):
        for node in self.all_nodes:
            for pod in [pod for pod in node.pods if pod.starts + pod.left == self.now]:
                node.pods.remove(pod)
                node.has_changed = True
        while self.now in self.coming:
            self.coming.remove(self.now)
            self.nodes.append(Node(next(self.numbers)))

        # `waiting` is in the order of the last tries.
        over = [pod for pod in self.waiting if pod.backoff_ends // 1000 < self.now // 1000]
        rest = [pod for pod in self.waiting if pod not in over]
        tries, self.waiting = over + sorted(rest, key=lambda pod: pod.backoff_ends // 1000), []
        for pod in tries:
            if self.free:
                pod.waited += self.now - pod.waits_since
                self.bind(pod, self.choose())
            else:
                self.fail(pod)
                self.waiting.append(pod)
        while self.free and self.pending_balloons:
            self.pending_balloons -= 1
            self.add_balloon(self.choose())

    def best_nodes(self):
        def score(node):
            return (
                node.is_tainted,
                -node.used if self.cluster.placement is Placement.PACK else node.used,
            )

        fitting = [node for node in self.nodes if node.used < self.slots]
        best = min(map(score, fitting))
        return [node for node in fitting if score(node) == best]

    def choose(self):
        return {node.number: node for node in self.best_nodes()}[next(self.choices)]

    def bind(self, pod, node):
        pod.starts = self.now + (0 if pod.was_evicted else pod.start_latency)
        node.pods.append(pod)
        node.has_changed = True

    def add_balloon(self, node):
        node.balloons += 1
        node.has_changed = True
        self.balloons.append(node)

    def add_pending_balloon(self):
        if not self.pending_balloons:
            self.balloons_pending_since = self.now
        self.pending_balloons += 1
        self.tell_autoscaler()

    def delete(self):
        node = min(self.leaving, key=lambda node: (node.deleted_at, node.number))
        self.leaving.remove(node)
        for pod in reversed(node.pods):
            assert self.cluster.can_evict
            pod.left -= max(self.now - pod.starts, 0)
            pod.was_evicted = True
            self.submit(pod)
        for _ in range(node.balloons):
            self.make_balloon()

    def make_balloon(self):
        if self.spare_balloons:
            self.spare_balloons -= 1
        elif self.free:
            self.add_balloon(self.choose())
        else:
            self.add_pending_balloon()

    def delete_balloon(self):
        if self.pending_balloons:
            self.pending_balloons -= 1
        elif self.balloons:
            node = self.balloons.pop()
            node.balloons -= 1
            node.has_changed = True
        else:  # It is on a node that is leaving, and goes with it.
            self.spare_balloons += 1
            self.had_spare_balloons = True

    def resize(self):
        _, active, standby = self.steps.pop()
        if self.cluster.buffer_kind is BufferKind.BALLOON:
            for _ in range(self.balloon_count, active):
                self.make_balloon()
            for _ in range(active, self.balloon_count):
                self.delete_balloon()
            self.balloon_count = active
        else:
            self.imaginary = active
        self.standby_nodes = -(-standby // self.slots)
        self.suspended = min(self.suspended, self.standby_nodes)

    # The autoscaler.

    def tell_autoscaler(self):
        if self.is_karpenter:
            if self.batch_ends == inf:
                self.batch_began = self.now
            self.batch_ends = min(self.now + 1000, self.batch_began + 10_000)
        elif self.cluster.has_frequent_loops:
            self.next_loop = self.now

    def missing_nodes(self):
        pods = len(self.waiting) + self.pending_balloons + self.imaginary - self.free
        return max(-(-pods // self.slots) - len(self.coming), 0)

    def order(self, count, into):
        for _ in range(count):
            into.append(self.now + self.boots.between(*self.cluster.scale_up_range_ms))

    def end_batch(self):
        self.batch_ends = inf
        self.order(self.missing_nodes(), self.coming)

    def loop(self):
        self.next_loop = self.now + SCAN_MS
        if self.is_karpenter:
            self.karpenter_loop()
            return
        while self.missing_nodes() and (self.warm or self.booting or self.suspended):
            self.claim_standby()
        missing = min(self.missing_nodes(), 1000)
        refill = max(self.standby_nodes - len(self.booting) - len(self.warm) - self.suspended, 0)
        pods_are_new = missing and self.pods_are_new()
        if (missing or refill) and not pods_are_new:
            self.order(missing, self.coming)
            self.order(min(refill, 1000 - missing), self.booting)
            self.scale_down_from = self.now + self.delay
            return
        self.review()
        if pods_are_new or self.now < self.scale_down_from:
            return
        most = 10 - len(self.leaving)
        drains = 1 - sum(node.is_occupied for node in self.leaving)
        count = self.remove(False, most, 5000)
        if not count + self.remove(True, min(most - count, drains), 5000):
            wrong = [n for n in self.nodes if n.is_tainted != (n.stage in ("unneeded", "ripe"))]
            for node in sorted(wrong, key=lambda node: not node.is_tainted)[:10]:
                node.is_tainted = not node.is_tainted

    def pods_are_new(self):
        made = [pod.created for pod in self.waiting if not pod.was_evicted]
        if self.pending_balloons:
            made.append(self.balloons_pending_since)
        return (
            self.cluster.system is System.CLUSTER_AUTOSCALER
            and self.free >= self.imaginary
            and min(made, default=0) > self.now - 2000
        )

    def karpenter_loop(self):
        most = -(-len(self.nodes) // 10)
        if self.batch_ends == inf and self.missing_nodes():
            self.tell_autoscaler()
        self.review()
        may_remove = self.now >= self.scale_down_from
        if may_remove and (self.remove(False, most, 0) or self.remove(True, most, 0)):
            self.scale_down_from = self.now + 15_000
        for node in self.nodes:
            if node.stage in ("unneeded", "ripe"):
                due = node.removable_at if node.stage == "unneeded" else self.scale_down_from
                self.next_loop = min(self.next_loop, due)

    def review(self):
        for node in self.nodes:
            self.look_at(node)
        leaving_pods = sum(node.used for node in self.leaving)
        most = max(self.free - self.imaginary - leaving_pods, 0) // self.slots
        delay = self.delay + 15_000 if self.is_karpenter else max(self.delay, 1)
        for is_occupied in (False, True):
            unneeded = self.line("ripe", is_occupied) + self.line("unneeded", is_occupied)
            while len(unneeded) > most:
                self.move(unneeded.pop(), "held")
            for node in self.line("held", is_occupied)[: most - len(unneeded)]:
                self.move(node, "unneeded")
                node.removable_at = self.now + delay
                unneeded.append(node)
            most -= len(unneeded)
        if not self.is_karpenter and not self.imaginary:
            for node in self.line("held", True):
                self.block(node)
        for node in sorted(self.nodes, key=lambda node: node.removable_at):
            if node.stage == "unneeded" and node.removable_at <= self.now:
                self.move(node, "ripe")

    def look_at(self, node):
        has_changed, node.has_changed = node.has_changed, False
        if self.now < node.blocked_until:
            return
        if not self.is_karpenter and 2 * node.used >= self.slots:
            node.stage = "needed"
        elif node.pods and not self.cluster.can_evict:
            self.block(node)
        elif node.stage == "needed" or (self.is_karpenter and self.delay and has_changed):
            self.move(node, "held")
        elif node.is_occupied != bool(node.used):
            self.move(node, node.stage)

    def block(self, node):
        node.stage = "needed"
        if not self.is_karpenter:
            node.blocked_until = self.now + 300_000

    def move(self, node, stage):
        node.stage, node.is_occupied, node.reached = stage, bool(node.used), next(self.ticks)

    def line(self, stage, is_occupied):
        found = [n for n in self.nodes if (n.stage, n.is_occupied) == (stage, is_occupied)]
        return sorted(found, key=lambda node: node.reached)

    def remove(self, is_occupied, most, notice_ms):
        going = self.line("ripe", is_occupied)[:most]
        for node in going:
            self.nodes.remove(node)
            self.leaving.append(node)
            self.balloons = [each for each in self.balloons if each is not node]
            node.deleted_at = self.now + notice_ms
        return len(going)

    # GKE's standby tier.

    def claim_standby(self):
        if self.warm:
            self.warm.pop()
            self.coming.append(self.now)
        elif self.booting and (self.cluster.claims_booting_first or not self.suspended):
            self.coming.append(min(self.booting))
            self.booting.remove(self.coming[-1])
        else:
            self.suspended -= 1
            self.coming.append(self.now + self.resumes.between(*self.cluster.resume_range_ms))

    def warm_up(self):
        self.booting.remove(self.now)
        self.warm.append(self.now + self.cluster.idle_timeout_ms)

    def suspend(self):
        self.warm.remove(self.now)
        self.suspended = min(self.suspended + 1, self.standby_nodes)
