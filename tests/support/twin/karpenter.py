"""Karpenter."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import inf

from support.twin.scheduler import LOOP_MS, Pod, Scheduler, holds
from turboroom.optimizer.domain.cluster import Consolidation


@dataclass
class Packed:
    claims: list = field(default_factory=list)  # Each is its pods, and the types that hold them.
    takers: set = field(default_factory=set)
    buffer_holders: set = field(default_factory=set)
    has_stranded_pods: bool = False


@dataclass
class Command:
    method: object
    nodes: list
    types: list = field(default_factory=list)  # Of the replacement.
    destinations: set = field(default_factory=set)


class Karpenter(Scheduler):
    def __init__(self, *args):
        super().__init__(*args)
        self.batch_began, self.batch_ends, self.next_resync = 0, inf, self.next_loop + 30_000
        self.triggers, self.drains, self.nominated_until = {}, {}, defaultdict(int)
        self.buffer_holders, self.command, self.replacement_count = set(), None, 0

    def next_time(self):
        times = self.batch_ends, self.next_resync, self.next_loop
        return min(*self.drains.values(), *self.triggers.values(), *times)

    def act(self):
        if self.now in self.drains.values():
            self.drain_replaced()
        elif due := [pod for pod, time in self.triggers.items() if time == self.now]:
            self.triggers |= dict.fromkeys(due, self.now + LOOP_MS)
            self.trigger()
        elif self.now == self.batch_ends:
            self.batch_ends = inf
            self.provide()
        elif self.now == self.next_resync:
            self.next_resync += 30_000
            if self.active and not self.has_balloons and self.batch_ends == inf:
                self.provide()
        else:
            self.disrupt()

    def has_failed(self, pod):
        self.triggers[pod] = self.now // 100 * 100 + LOOP_MS
        self.trigger()

    def stops_waiting(self, pod):
        del self.triggers[pod]

    def resize(self, active, standby):
        if not self.has_balloons and active != self.active:
            self.trigger()
        super().resize(active, standby)

    def trigger(self):
        if not self.is_starting:
            self.batch_began = self.now if self.batch_ends == inf else self.batch_began
            self.batch_ends = min(self.now + 1000, self.batch_began + 10_000)

    def provide(self):
        packed = self.pack([])
        self.nominate(packed.takers)
        self.buffer_holders = packed.buffer_holders
        for _, types in packed.claims:
            self.order(types[0])

    def nominate(self, nodes):
        self.nominated_until |= dict.fromkeys(nodes, self.now + 20_000)

    def pack(self, left_out):
        moving = [pod for node in left_out for pod in node.pods]
        pending = self.waiting + self.pending_balloons + [p for n in self.drains for p in n.pods]
        imaginary = [] if self.has_balloons else [Pod(self.buffer) for _ in range(self.active)]
        nodes = [n for n in self.nodes if n.retired_at is None and n not in left_out]
        drafts = {node: [] for node in sorted(nodes, key=lambda node: not node.is_ready)}
        packed, allowance = Packed(), self.allowance()
        for node in left_out:
            allowance = [a + b for a, b in zip(allowance, (*node.type.room, 1), strict=True)]
        sizes = [kind.size for kind in self.layout.kinds]
        for pod in sorted(moving + pending + imaginary, key=lambda pod: sizes.index(pod.kind.size)):
            if node := next((n for n, its in drafts.items() if holds(n.free, [*its, pod])), None):
                drafts[node].append(pod)
                (packed.buffer_holders if pod in imaginary else packed.takers).add(node)
                packed.has_stranded_pods |= pod in moving and not node.is_ready
            elif not self.join_claim(packed.claims, pod):
                allowed = [t for t in self.layout.types if self.nodes_within(allowance, t)]
                if types := [type for type in allowed if holds(type.room, [pod])]:
                    packed.claims.append(([pod], types))
                    largest = [max(each) for each in zip(*(t.room for t in types), strict=True)]
                    allowance = [a - b for a, b in zip(allowance, (*largest, 1), strict=True)]
                packed.has_stranded_pods |= pod in moving and not types
        return packed

    @staticmethod
    def join_claim(claims, pod):
        for pods, types in sorted(claims, key=lambda claim: len(claim[0])):
            if left := [type for type in types if holds(type.room, [*pods, pod])]:
                pods.append(pod)
                types[:] = left
                return True
        return False

    # Disruption.

    def disrupt(self):
        methods = [self.emptiness, self.multi_node, self.single_node]
        if self.cluster.consolidation is Consolidation.WHEN_EMPTY:
            del methods[1:]
        if self.command and self.is_still_valid(self.command):
            self.carry_out(self.command)
        elif self.command:
            del methods[: methods.index(self.command.method) + 1]
        commands = (method() for method in methods if self.budget() > 0)
        self.command = next(filter(None, commands), None)
        self.next_loop = self.now + (15_000 if self.command else LOOP_MS)

    def budget(self):
        ready = [node for node in self.nodes if node.is_ready]
        return -(-len(ready) // 10) - sum(not node.takes_pods for node in ready)

    def may_go(self, node):
        since = max(node.ready_at, node.last_pod_event) + self.cluster.scale_down_delay_ms
        is_free = node.takes_pods and all(pod.kind.is_evictable for pod in node.pods)
        return is_free and self.now >= max(since, self.nominated_until[node])

    def is_empty(self, node):
        return not node.pods and node not in self.buffer_holders

    def candidates(self, are_empty):
        found = [n for n in self.nodes if self.may_go(n) and self.is_empty(n) == are_empty]
        return sorted(found, key=lambda node: (len(node.pods), node.serial))

    def emptiness(self):
        nodes = self.candidates(are_empty=True)[: self.budget()]
        return nodes and Command(self.emptiness, nodes)

    def multi_node(self):
        nodes = self.candidates(are_empty=False)[: min(self.budget(), 100)]
        low, high, best = 2, len(nodes), None
        while low <= high:
            count = (low + high) // 2
            if command := self.consolidation(self.multi_node, nodes[:count]):
                best, low = command, count + 1
            else:
                high = count - 1
        return best

    def single_node(self):
        nodes = self.candidates(are_empty=False)
        return next(filter(None, (self.consolidation(self.single_node, [n]) for n in nodes)), None)

    def consolidation(self, method, nodes):
        packed = self.pack(nodes)
        if packed.has_stranded_pods or len(packed.claims) > 1:
            return None
        types = packed.claims[0][1] if packed.claims else []
        bound = sum(node.type.price for node in nodes)
        bound = min([bound, *(n.type.price for n in nodes if any(n.type is t for t in types))])
        cheaper = [type for type in types if type.price < bound * (1 - 1e-9)]
        return None if types and not cheaper else Command(method, nodes, cheaper, packed.takers)

    def is_still_valid(self, command):
        left = [node for node in command.nodes if self.may_go(node)]
        if command.method == self.emptiness:
            command.nodes = [node for node in left if self.is_empty(node)][: max(self.budget(), 0)]
            return bool(command.nodes)
        packed = self.pack(command.nodes)
        return (
            len(left) == len(command.nodes) <= self.budget()
            and not packed.has_stranded_pods
            and len(packed.claims) == bool(command.types)
            and all(type in packed.claims[0][1] for type in command.types)
        )

    def carry_out(self, command):
        drain_at = self.order(command.types[0]).ready_at if command.types else self.now
        self.replacement_count += bool(command.types)
        for node in command.nodes:
            node.retired_at, self.drains[node] = self.now, drain_at
        self.nominate(command.destinations)
        self.trigger()
        self.drain_replaced()

    def drain_replaced(self):
        for node in [node for node, time in self.drains.items() if time == self.now]:
            del self.drains[node]
            self.drain(node)
        self.settle()
