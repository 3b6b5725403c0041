"""Pods, nodes, the scheduler, and the course of a run."""

import itertools
import math
import random
from dataclasses import dataclass, field
from math import inf

from turboroom.optimizer.domain.cluster import BufferKind, Placement
from turboroom.optimizer.models.cluster.simulation import layout_in
from turboroom.runtime.durations import DAY_MS

LOOP_MS, REMOVAL_MS = 10_000, 5000


class Draws:
    """SplitMix64, as in the kernel."""

    def __init__(self, seed):
        self.state = seed

    def below(self, count):
        self.state = bits = (self.state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        return (bits ^ bits >> 31) * count >> 64

    def between(self, least, most):
        return least + self.below(most - least + 1) if least < most else least


def less(room, pods):
    return [its - sum(pod.kind.size[at] for pod in pods) for at, its in enumerate(room)]


def holds(room, pods):
    return min(less(room, pods)) >= 0


@dataclass(eq=False)
class Pod:
    kind: object
    duration: int = 0
    has_started: bool = False
    latency: int = 0
    since: int = 0  # It was made, or made again.
    failures: int = 0
    backoff_ends: int = 0
    stay: "Stay | None" = None

    @property
    def is_balloon(self):
        return self.kind.number is None


@dataclass(eq=False)
class Stay:
    pod: Pod
    node: "Node"
    turn: int
    created: int
    bound: int
    starts: int
    ends: float


@dataclass(eq=False)
class Node:
    slot: int  # The autoscalers go through the nodes in this order.
    serial: int
    type: object
    ready_at: int
    is_ready: bool = False
    retired_at: int | None = None
    deleted_at: float = inf
    pods: list = field(default_factory=list)
    pulled_at: dict = field(default_factory=dict)
    images: set = field(default_factory=set)
    is_tainted: bool = False
    last_pod_event: float = -inf

    @property
    def takes_pods(self):
        return self.is_ready and self.retired_at is None

    @property
    def free(self):
        return less(self.type.room, self.pods)

    @property
    def balloons(self):
        return [pod for pod in self.pods if pod.is_balloon]


class Scheduler:
    """An autoscaler adds `provide`, `act` and `next_time`."""

    def __init__(self, case, steps, choices):
        self.case, self.cluster, self.layout, self.steps = (
            case,
            case.cluster,
            layout_in(case),
            steps,
        )
        self.choices = None if choices is None else iter(choices)
        self.random, self.boots = random.Random(self.cluster.seed), Draws(2 * self.cluster.seed + 1)
        self.next_loop = Draws(self.cluster.seed + 2**41).below(LOOP_MS)
        kinds = {kind.number: kind for kind in self.layout.kinds}
        self.buffer, self.has_balloons = kinds[None], self.cluster.buffer_kind is BufferKind.BALLOON

        def pods(durations, numbers, **facts):
            pairs = zip(durations.tolist(), numbers.tolist(), strict=True)
            return [Pod(kinds[number], duration, **facts) for duration, number in pairs]

        own, others = case.arrivals, case.arrivals.background or case.arrivals.only(slice(0))
        self.requests = pods(own.durations_ms, own.kind_of)
        self.running = pods(own.running.left_ms, own.running.kind_of, has_started=True)
        times = [*others.times_ms.tolist(), *own.times_ms.tolist()]
        arriving = zip(
            times, pods(others.durations_ms, others.kind_of) + self.requests, strict=True
        )
        self.arriving = sorted(arriving, key=lambda each: each[0])

        self.now, self.is_starting, self.active, self.turns = 0, True, 0, itertools.count()
        self.nodes, self.all_nodes, self.free_slots, self.stays = [], [], [], []
        self.waiting, self.pending_balloons, self.displaced = [], [], []
        self.has_new_room, self.eviction_count, self.peak_node_count = False, 0, 0
        self.bills = []  # A time, a type, and so many more nodes awake and suspended.

    def run(self):
        self.start()
        window, last = self.case.window_ms, int(self.case.arrivals.times_ms[-1])
        end = window + last + 30 * DAY_MS + 2 * self.cluster.scale_up_range_ms[1]
        while True:
            assert all(min(node.free) >= 0 for node in self.nodes), "a node is overfull"
            due = [
                (min(self.times_of_room(), default=inf), self.make_room),
                (self.steps[0][0] if self.steps else inf, self.take_step),
                (min((node.deleted_at for node in self.nodes), default=inf), self.delete_node),
                (self.arriving[0][0] if self.arriving else inf, self.arrive),
                (self.next_time(), self.act),
            ]
            self.now, action = min(due, key=lambda each: each[0])
            if self.now >= window and all(pod.stay for pod in self.requests):
                return
            assert self.now <= end, "a pod is never served"
            action()

    def start(self):
        count = self.case.arrivals.running.spare_node_count if len(self.layout.types) == 1 else 0
        count += count and math.ceil(self.steps[0][1] / self.cluster.pods_bought_together)
        for _ in range(min(count, self.nodes_within(self.allowance(), self.layout.types[0]))):
            self.open_node(self.order(self.layout.types[0]))
        for pod in self.running:
            self.submit(pod)
        self.take_step()
        self.provide()
        while coming := self.coming():
            for node in coming:
                self.open_node(node)
                self.settle()
            self.provide()
        self.is_starting = False

    def times_of_room(self):
        for node in self.nodes:
            yield from (pod.stay.ends for pod in node.pods)
            yield from (time for image, time in node.pulled_at.items() if image not in node.images)
            yield inf if node.is_ready else node.ready_at

    def make_room(self):
        for node in self.nodes:
            for pod in [pod for pod in node.pods if pod.stay.ends == self.now]:
                self.take_off(pod)
                self.has_new_room = True
            node.images |= {image for image, time in node.pulled_at.items() if time == self.now}
        for node in self.coming():
            if node.ready_at == self.now:
                self.open_node(node)
        self.settle()

    def take_step(self):
        _, active, standby = self.steps.pop(0)
        self.resize(active, standby)

    def resize(self, active, standby):
        change, self.active = active - self.active if self.has_balloons else 0, active
        for _ in range(change):
            self.submit(Pod(self.buffer))
        while change < 0 and self.pending_balloons:
            self.stops_waiting(self.pending_balloons.pop())
            change += 1
        while change < 0:
            most = max(len(node.balloons) for node in self.nodes)
            fullest = [node for node in self.nodes if len(node.balloons) == most]
            for node in (fullest * most)[:-change]:
                pod = node.balloons[-1]
                self.take_off(pod)
                pod.stay.ends, change, self.has_new_room = self.now, change + 1, True
        self.settle()

    def arrive(self):
        self.submit(self.arriving.pop(0)[1])
        self.settle()

    # Nodes.

    def coming(self):
        return sorted((n for n in self.nodes if not n.is_ready), key=lambda node: node.serial)

    def order(self, type):
        self.bill(type, 1, 0)
        delay = 0 if self.is_starting else self.boots.between(*self.cluster.scale_up_range_ms)
        return self.expect(type, self.now + delay)

    def expect(self, type, ready_at):
        slot = self.free_slots.pop() if self.free_slots else len(self.nodes)
        self.all_nodes.append(node := Node(slot, len(self.all_nodes), type, ready_at))
        self.nodes = sorted([*self.nodes, node], key=lambda each: each.slot)
        return node

    def open_node(self, node):
        node.is_ready = self.has_new_room = True
        for kind in self.layout.kinds:
            if kind.pull_ms and self.cluster.is_pre_pulled:
                node.pulled_at.setdefault(kind.image, self.now + kind.pull_ms)
                node.images |= {kind.image} if self.is_starting else set()

    def drain(self, node):
        node.deleted_at = self.now + REMOVAL_MS
        for pod in sorted(node.pods, key=lambda pod: pod.is_balloon):
            self.evict(pod)

    def delete_node(self):
        node = next(node for node in self.nodes if node.deleted_at == self.now)
        self.nodes.remove(node)
        self.free_slots.append(node.slot)
        self.bill(node.type, -1, 0)

    def bill(self, type, awake, suspended):
        self.bills.append((self.now, type, awake, suspended))
        self.peak_node_count = max(self.peak_node_count, sum(sum(each[2:]) for each in self.bills))

    def billed_ms(self, column):
        """By type."""
        window = self.case.window_ms
        return [
            sum(each[column] * max(window - each[0], 0) for each in self.bills if each[1] is type)
            for type in self.layout.types
        ]

    def allowance(self):
        """What the limit leaves of each resource, and then of nodes."""
        left = list(self.layout.limit)
        for _, type, awake, suspended in self.bills if min(left) < inf else ():
            left = [a - (awake + suspended) * b for a, b in zip(left, (*type.room, 1), strict=True)]
        return left

    @staticmethod
    def nodes_within(allowance, type):
        counts = (a / b for a, b in zip(allowance, (*type.room, 1), strict=True) if b)
        return int(max(min(*counts, 1e9), 0))

    # Pods.

    def submit(self, pod):
        pod.since, pod.stay = self.now, None
        queue = self.pending_balloons if pod.is_balloon else self.waiting
        if any(other.kind is pod.kind for other in queue) or not self.place(pod):
            pod.failures, pod.backoff_ends = 1, self.now // 1000 + 1
            queue.append(pod)
            self.has_failed(pod)

    def has_failed(self, pod):
        """For the first time."""

    def stops_waiting(self, pod):
        pass

    def settle(self):
        while self.has_new_room or self.displaced:
            if self.has_new_room:
                self.has_new_room = False
                self.retry()
            while self.displaced:
                self.submit(self.displaced.pop(0))
        while self.pending_balloons and self.place(self.pending_balloons[0]):
            self.stops_waiting(self.pending_balloons.pop(0))

    def retry(self):
        second, hopeless = self.now // 1000, []
        queue = sorted(self.waiting, key=lambda p: (max(p.backoff_ends, second - 1), p.kind.rank))
        self.waiting = []
        for pod in queue:
            if pod.kind not in hopeless and self.place(pod):
                self.stops_waiting(pod)
            else:
                hopeless.append(pod.kind)
                pod.backoff_ends, pod.failures = second + min(2**pod.failures, 10), pod.failures + 1
                self.waiting.append(pod)

    def place(self, pod):
        fitting = [node for node in self.nodes if node.takes_pods and holds(node.free, [pod])]
        node = self.choose(pod, fitting) if fitting else not pod.is_balloon and self.preempt(pod)
        if node:
            self.bind(pod, node)
        return bool(node)

    def choose(self, pod, fitting):
        scores = [self.score(pod, node, fitting) for node in fitting]
        best = [node for node, score in zip(fitting, scores, strict=True) if score == max(scores)]
        if self.choices is None:
            return self.random.choice(best)
        slot = next(self.choices)
        assert slot in [node.slot for node in best]
        return next(node for node in best if node.slot == slot)

    def score(self, pod, node, fitting):
        left = less(node.free, [pod])
        cpu, memory = (100 * left[at] / node.type.room[at] for at in (0, 1))
        score = int(100 - abs(cpu - memory) / 2) + 300 * (not node.is_tainted)
        if self.cluster.placement is Placement.PACK:
            cpu, memory = 100 - cpu, 100 - memory
        score += (int(cpu) + int(memory)) // 2
        if pod.is_balloon:
            for_all = 2.5 + (sum(len(each.balloons) for each in self.nodes) * math.log(3) + 4)
            each = math.log(len(fitting) + 2)
            raw = {n: int(min(len(n.balloons), 63) * each + for_all) for n in fitting}
            least, most = min(raw.values()), max(raw.values())
            return score + 2 * int(100 * (most + least - raw[node]) / most)
        if pod.kind.pull_ms and pod.kind.image in node.images:
            have = [pod.kind.image in each.images for each in self.nodes if each.is_ready]
            mebibytes = min(max(1907 * sum(have) / len(have), 23), 1000)
            score += int(100 * (mebibytes - 23) / 977)
        return score

    def preempt(self, pod):
        options = []
        for node in (node for node in self.nodes if node.takes_pods):
            kept = [pod, *(other for other in node.pods if other.kind.rank <= pod.kind.rank)]
            if not holds(node.type.room, kept):
                continue
            victims = []
            for other in sorted(set(node.pods) - {*kept}, key=lambda p: (p.kind.rank, p.stay.turn)):
                (kept if holds(node.type.room, [*kept, other]) else victims).append(other)
            options.append(((victims[0].kind.rank, -len(victims), victims[0].stay.turn), victims))
        if not options:
            return None
        _, victims = max(options, key=lambda each: each[0])
        node = victims[0].stay.node
        self.has_new_room |= not victims[0].is_balloon
        for victim in victims:
            self.evict(victim)
        return node

    def bind(self, pod, node):
        kind, starts = pod.kind, self.now
        if kind.pull_ms and pod in self.running and not any(s.pod is pod for s in self.stays):
            node.images.add(kind.image)
        elif kind.pull_ms and kind.image not in node.images:
            starts = node.pulled_at.setdefault(kind.image, self.now + kind.pull_ms)
        starts += 0 if pod.has_started else kind.start_ms
        ends = inf if pod.is_balloon else starts + pod.duration
        pod.latency += starts - pod.since
        pod.stay = Stay(pod, node, next(self.turns), pod.since, self.now, starts, ends)
        self.stays.append(pod.stay)
        node.pods.append(pod)
        self.note_pod_event(node)

    def take_off(self, pod):
        pod.stay.node.pods.remove(pod)
        self.note_pod_event(pod.stay.node)

    def note_pod_event(self, node):
        if self.now - node.last_pod_event >= 10_000:
            node.last_pod_event = self.now

    def evict(self, pod):
        stay = pod.stay
        self.take_off(pod)
        if not pod.is_balloon:
            self.eviction_count += 1
            pod.has_started |= stay.starts <= self.now
            pod.latency -= max(stay.starts - self.now, 0)
            if not pod.kind.starts_over:
                pod.duration = stay.ends - max(stay.starts, self.now)
        stay.ends = self.now
        self.displaced.append(pod)

    def serving_ms(self):
        """By kind."""
        window, stays = self.case.window_ms, [s for s in self.stays if not s.pod.is_balloon]
        return [
            sum(max(min(s.ends, window) - s.starts, 0) for s in stays if s.pod.kind is kind)
            for kind in self.layout.kinds
        ]
