"""The Cluster Autoscaler, and GKE's."""

from collections import defaultdict
from dataclasses import dataclass
from math import inf

from support.twin.scheduler import LOOP_MS, REMOVAL_MS, Draws, Pod, Scheduler, holds, less


@dataclass(eq=False)
class Move:
    kind: object
    source: object


class ClusterAutoscaler(Scheduler):
    waits_for_more_pods = True

    def __init__(self, *args):
        super().__init__(*args)
        self.ties = Draws(self.cluster.seed + 2**42)
        self.imaginary, self.unpromised = [], []
        self.promises, self.moves_in = defaultdict(list), defaultdict(list)  # By node.
        self.last_slots = {"promise": -1, "move": -1}
        self.ripe_at, self.moved, self.blocked_until = {}, {}, defaultdict(int)
        self.loops_at_once = self.scale_down_from = self.drain_ends = 0

    def next_time(self):
        return self.next_loop

    def has_failed(self, pod):
        self.unpromised.append(pod)
        if self.cluster.has_frequent_loops and not self.is_starting:
            self.next_loop = self.now

    def stops_waiting(self, pod):
        next(line for line in (self.unpromised, *self.promises.values()) if pod in line).remove(pod)

    def resize(self, active, standby):
        super().resize(active, standby)
        while not self.has_balloons and len(self.imaginary) < active:
            self.imaginary.append(pod := Pod(self.buffer, since=-(10**6)))
            self.unpromised.append(pod)
        while len(self.imaginary) > active:
            self.stops_waiting(self.imaginary.pop())

    def open_node(self, node):
        super().open_node(node)
        self.take_back_promises(node, all_of_them=True)

    def provide(self):
        self.make_promises()
        return self.order_for_the_rest()

    def act(self):
        self.next_loop = self.now + LOOP_MS
        self.make_promises()
        holds_back = self.waits_for_more_pods and self.pods_are_new()
        has_acted = not holds_back and self.order_for_the_rest()
        if has_acted:
            self.scale_down_from = self.now + self.cluster.scale_down_delay_ms
        self.review()
        if not has_acted and not holds_back and self.now >= self.scale_down_from:
            has_acted = self.remove_nodes()
        wrong = [n for n in self.nodes if n.takes_pods and n.is_tainted != (n in self.ripe_at)]
        for node in sorted(wrong, key=lambda node: not node.is_tainted)[:10]:
            node.is_tainted = not node.is_tainted
        self.loops_at_once = 2 if has_acted else max(self.loops_at_once - 1, 0)
        if self.cluster.has_frequent_loops and self.loops_at_once:
            self.next_loop = self.now

    # Scale-up.

    def take_back_promises(self, node, all_of_them=False):
        while self.promises[node] and (all_of_them or not holds(node.free, self.promises[node])):
            self.unpromised.insert(0, self.promises[node].pop())

    def next_in_turn(self, purpose, nodes):
        last = self.last_slots[purpose]
        node = min(nodes, key=lambda node: (node.slot <= last, node.slot), default=None)
        self.last_slots[purpose] = node.slot if node else last
        return node

    def make_promises(self):
        for node in self.nodes:
            self.take_back_promises(node)
        place = {id(kind): (kind.rank, at) for at, kind in enumerate(self.layout.kinds)}
        for pod in sorted(self.unpromised, key=lambda pod: place[id(pod.kind)]):
            open_nodes = (node for node in self.nodes if node.retired_at is None)
            with_room = [n for n in open_nodes if holds(n.free, [*self.promises[n], pod])]
            if node := self.next_in_turn("promise", with_room):
                self.unpromised.remove(pod)
                self.promises[node].append(pod)

    def pods_are_new(self):
        firsts = {id(pod.kind): pod for pod in reversed(self.unpromised)}.values()
        ages = [(self.now - pod.since // 1000 * 1000, pod.kind.has_gpus) for pod in firsts]
        with_gpus = [age for age, has_gpus in ages if has_gpus]
        return max(ages, default=(inf,))[0] < 2000 or max(with_gpus, default=inf) < 30_000

    def order_for_the_rest(self):
        best, best_count, least_waste, tied_count = None, 0, inf, 0
        for type in self.layout.types:
            if not (rooms := self.estimate(type, self.nodes_within(self.allowance(), type))):
                continue
            waste = sum(r[0] / type.room[0] + r[1] / type.room[1] for r in rooms) / len(rooms)
            if waste < least_waste - 1e-9:
                best, best_count, least_waste, tied_count = type, len(rooms), waste, 1
            elif waste <= least_waste + 1e-9:
                tied_count += 1
                if self.ties.below(tied_count) == 0:
                    best, best_count = type, len(rooms)
        for _ in range(best_count):
            self.order(best)
        return best_count > 0

    def estimate(self, type, most):
        """What is left free on each new node."""

        def share(kind):
            return sum(int(1e12 * (kind.size[at] / type.room[at])) for at in (0, 1))

        rooms = []
        for kind in sorted(self.layout.kinds, key=lambda kind: -share(kind)):
            last, opened = -1, len(rooms)
            for pod in [p for p in self.unpromised if p.kind is kind and holds(type.room, [p])]:
                places = [at for at, room in enumerate(rooms) if holds(room, [pod])]
                if not places and len(rooms) < min(most, 1000):
                    places = [len(rooms)]
                    rooms.append(type.room)
                if places:
                    last = min(places, key=lambda at: (at >= opened, at <= last, at))
                    rooms[last] = less(rooms[last], [pod])
        return rooms

    # Scale-down. A node is unneeded while it has a time at which it is ripe.

    def tenants(self, node):
        return sorted(node.pods, key=lambda pod: pod.is_balloon) + self.promises[node]

    def is_eligible(self, node):
        free = less(node.type.room, self.tenants(node))
        scored = (0, 1) if node.type.gpus is None else (node.type.gpus,)
        is_half_empty = all(2 * free[at] >= node.type.room[at] for at in scored)
        return node.takes_pods and is_half_empty and self.blocked_until[node] <= self.now

    def review(self):
        for node in self.nodes:
            if node in self.ripe_at and not self.is_eligible(node):
                self.set_needed(node)
            elif node in self.ripe_at and self.moved.get(node) != self.mix_on(node):
                self.drop_moves(node)
            while not holds(node.free, self.promises[node] + self.moves_in[node]):
                self.drop_moves(self.moves_in[node][-1].source)
        new_count = 0
        for node in self.nodes:
            is_new = node not in self.ripe_at and self.is_eligible(node)
            if is_new and not self.tenants(node) and new_count < 20:
                while self.moves_in[node]:
                    self.drop_moves(self.moves_in[node][-1].source)
                new_count += self.examine(node)
        for node in self.nodes:
            if node in self.ripe_at and node not in self.moved:
                self.examine(node)
        for node in self.nodes:
            if node not in self.ripe_at and self.is_eligible(node) and new_count < 20:
                new_count += self.examine(node)

    def mix_on(self, node):
        return sorted(pod.kind.size for pod in self.tenants(node))

    def examine(self, node):
        self.ripe_at.setdefault(node, self.now + max(self.cluster.scale_down_delay_ms, 1))
        moves = [Move(pod.kind, node) for pod in self.tenants(node)] + self.moves_in[node]
        if all(pod.kind.is_evictable for pod in node.pods) and all(map(self.book, moves)):
            self.moved[node] = self.mix_on(node)
            return True
        self.blocked_until[node] = self.now + 300_000
        self.set_needed(node)
        return False

    def book(self, move):
        staying = (node for node in self.nodes if node.takes_pods and node not in self.ripe_at)
        with_room = [
            n for n in staying if holds(n.free, [*self.promises[n], *self.moves_in[n], move])
        ]
        if node := self.next_in_turn("move", with_room):
            for line in self.moves_in.values():
                line[:] = [each for each in line if each is not move]
            self.moves_in[node].append(move)
        return bool(node)

    def drop_moves(self, node):
        self.moved.pop(node, None)
        for line in self.moves_in.values():
            line[:] = [move for move in line if move.source is not node]

    def set_needed(self, node):
        self.drop_moves(node)
        del self.ripe_at[node]

    def remove_nodes(self):
        ripe = [node for node in self.nodes if self.ripe_at.get(node, inf) <= self.now]
        empty = [node for node in ripe if not self.tenants(node)]
        occupied = [node for node in ripe if node not in empty and self.now >= self.drain_ends]
        leaving = sum(node.retired_at is not None for node in self.nodes)
        chosen = (empty + occupied[:1])[: 10 - leaving]
        for node in chosen:
            if node in occupied:
                self.drain_ends = self.now + REMOVAL_MS
            node.retired_at = self.now
            self.set_needed(node)
            self.take_back_promises(node, all_of_them=True)
            self.drain(node)
        self.settle()
        return bool(chosen)


class Gke(ClusterAutoscaler):
    waits_for_more_pods = False

    def __init__(self, *args):
        super().__init__(*args)
        self.type = self.layout.types[self.layout.standby_type]
        self.resumes = Draws(2 * self.cluster.seed)
        self.booting, self.warm, self.suspended, self.wanted = [], [], 0, 0  # With their ends.

    def next_time(self):
        return min([self.next_loop, *self.booting, *self.warm])

    def provide(self):
        if not super().provide():
            self.suspended = min(self.wanted, self.nodes_within(self.allowance(), self.type))
            self.bill(self.type, 0, self.suspended)

    def resize(self, active, standby):
        pairs = zip(self.type.room, self.buffer.size, strict=True)
        self.wanted = -(-standby // min(room // size for room, size in pairs if size))
        self.trim()
        super().resize(active, standby)

    def trim(self):
        self.bill(self.type, 0, min(self.wanted - self.suspended, 0))
        self.suspended = min(self.suspended, self.wanted)

    def act(self):
        if self.now in self.booting:
            self.booting.remove(self.now)
            self.warm.append(self.now + self.cluster.idle_timeout_ms)
        elif self.now in self.warm:
            self.warm.remove(self.now)
            self.suspended += 1
            self.bill(self.type, -1, 1)
            self.trim()
        else:
            super().act()

    @property
    def standby_count(self):
        return len(self.booting) + len(self.warm) + self.suspended

    def order_for_the_rest(self):
        if self.is_starting:
            return super().order_for_the_rest()
        for _ in self.estimate(self.type, self.standby_count):
            self.expect(self.type, self.claim())
        self.make_promises()
        has_ordered = super().order_for_the_rest()
        count = min(
            self.wanted - self.standby_count, self.nodes_within(self.allowance(), self.type)
        )
        for _ in range(count):
            self.booting.append(self.now + self.boots.between(*self.cluster.scale_up_range_ms))
            self.bill(self.type, 1, 0)
        return has_ordered or count > 0

    def claim(self):
        """Returns when the node is ready."""
        if self.warm:
            self.warm.pop()
            return self.now
        if self.booting and (self.cluster.claims_booting_first or not self.suspended):
            self.booting.sort()
            return self.booting.pop(0)
        self.suspended -= 1
        self.bill(self.type, 1, -1)
        return self.now + self.resumes.between(*self.cluster.resume_range_ms)
