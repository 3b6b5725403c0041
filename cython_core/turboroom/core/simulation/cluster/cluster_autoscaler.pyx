"""The Cluster Autoscaler since 1.35: core/static_autoscaler.go, core/scaleup/ and core/scaledown/.

A loop runs every 10 s. With frequent loops, one also runs as soon as a pod is unschedulable, and
two follow at once after each order or removal. Each loop takes these steps:

1. It places the pending pods and those of a CapacityBuffer, in thought, on the nodes that exist or
   are on their way. Each goes to the next node in turn that has room.
2. It packs the rest, the largest first, onto new nodes of each type, and orders those of the type
   that wastes least CPU and memory. While all these pods are very young, the loop neither orders
   nor removes nodes.
3. It examines the nodes that are at most half full, which for a GPU node goes by its GPUs. Such a
   node is *unneeded* if its pods can be evicted and fit on the other nodes. Empty nodes come first.
   A node that fails is left alone for a while.
4. If the last order was at least one scale-down delay ago, it removes the nodes that have been
   unneeded for that delay. Of those being removed at once, at most one has pods.
5. It puts the soft taint on unneeded nodes, and takes it off the others.

Every constant here is a default of the real program, and is named after its flag if it has one.
"""

from libc.stdint cimport INT64_MAX, int32_t, int64_t
from libc.stdlib cimport free

from turboroom.core.simulation.cluster.autoscaler cimport LOOP_MS, REMOVAL_MS, nodes_within
from turboroom.core.simulation.cluster.lists cimport push, sort_events
from turboroom.core.simulation.cluster.rooms cimport next_in_turn
from turboroom.core.simulation.cluster.scale_down cimport (
    close_scale_down,
    next_review,
    open_scale_down,
    review,
    set_needed,
    update_taints,
)
from turboroom.core.simulation.cluster.state cimport (
    CPU,
    FROM_ACTIVE,
    IMAGINARY,
    IS_CHANGED,
    IS_READY,
    IS_RIPE,
    IS_RIPE_AND_EMPTY,
    LEAVING,
    MAX_RESOURCES,
    MEMORY,
    NONE,
    Kind,
    State,
    add,
    copy,
    count_within,
    forget_pod,
    has_changed,
    holds,
    lack_promise,
    new_pod,
    next_marked,
    promise,
    set_mark,
    set_stage,
    take_back_promise,
    withdraw,
)
from turboroom.core.simulation.common.agenda cimport Event, append, resized
from turboroom.core.simulation.common.draws cimport draw_below

cdef enum:
    NEW_POD_MS = 2000
    NEW_GPU_POD_MS = 30_000
    LOOPS_AFTER_AN_ACTION = 2
    MAX_NODES_PER_SCALEUP = 1000
    MAX_SCALE_DOWN_PARALLELISM = 10

cdef double SAME_WASTE = 1e-9


cdef class ClusterAutoscaler(Autoscaler):
    def __init__(self, scheduler, *, bint has_frequent_loops, **settings):
        super().__init__(scheduler, **settings)
        self.has_frequent_loops, self.waits_for_more_pods = has_frequent_loops, True
        self.ties, self.last_promised = settings["seed"] + (1 << 42), NONE
        ranks = [self.s.kinds[kind].rank for kind in range(self.s.kind_count)]
        for place, kind in enumerate(sorted(range(len(ranks)), key=ranks.__getitem__)):
            self.by_priority[<int>place] = kind
        self.new_rooms = <double *>resized(
            NULL, MAX_NODES_PER_SCALEUP * MAX_RESOURCES * sizeof(double)
        )
        open_scale_down(&self.down, self.scale_down_delay)

    def __dealloc__(self):
        close_scale_down(&self.down)
        free(self.imaginary.items)
        free(self.open_nodes.items)
        free(self.kinds_in_order.items)
        free(self.spare.items)
        free(self.new_rooms)

    cdef int provide(self, int64_t now) except -1 nogil:
        self.take_back_broken_promises()
        return self.make_promises() and self.order_for_the_rest(now)

    cdef int act(self, int64_t now) except -1 nogil:
        self.loop(now)
        self.next_time = self.next_loop
        return 0

    cdef void notice(self, int64_t now) noexcept nogil:
        self.wake(now)
        if self.s.has_new_failure and self.has_frequent_loops:
            self.next_loop = now
        self.s.has_new_failure = False
        self.next_time = min(self.next_time, self.next_loop)

    cdef int resize(self, int64_t active, int64_t standby, int64_t now) except -1 nogil:
        cdef int32_t pod
        Autoscaler.resize(self, active, standby, now)
        while self.imaginary.count < self.imaginary_count:
            pod = new_pod(self.s, self.s.buffer, IMAGINARY)
            self.s.pods[pod].since = -NEW_GPU_POD_MS  # It has no age, so it is never new.
            lack_promise(self.s, pod)
            push(&self.imaginary, pod)
        while self.imaginary.count > self.imaginary_count:
            self.imaginary.count -= 1
            withdraw(self.s, self.imaginary.items[self.imaginary.count])
            forget_pod(self.s, self.imaginary.items[self.imaginary.count])
        return 0

    cdef int loop(self, int64_t now) except -1 nogil:
        cdef State *s = self.s
        cdef int64_t clock = s.clock, wake_at
        self.last_loop, self.next_loop, self.is_asleep = now, now + LOOP_MS, False
        self.take_back_broken_promises()
        cdef bint lacks_room = self.make_promises()
        cdef bint holds_back = lacks_room and self.waits_for_more_pods and self.pods_are_new(now)
        cdef bint has_acted = not holds_back and self.order_for_the_rest(now)
        if has_acted:
            self.scale_down_from = now + self.scale_down_delay
        review(s, &self.down, now)
        if not has_acted and not holds_back and now >= self.scale_down_from:
            has_acted = self.remove_nodes(now)
        update_taints(s)

        self.loops_at_once = LOOPS_AFTER_AN_ACTION if has_acted else max(self.loops_at_once - 1, 0)
        if self.has_frequent_loops and (self.loops_at_once or s.has_new_failure):
            self.next_loop = now
        elif s.clock == clock and not has_acted and not holds_back:
            wake_at = next_review(s, &self.down)
            if s.mark_counts[<int>IS_RIPE] or s.mark_counts[<int>IS_RIPE_AND_EMPTY]:
                wake_at = min(wake_at, self.scale_down_from)
            self.sleep_until(wake_at)
        s.has_new_failure = False
        return 0

    cdef int take_back_broken_promises(self) except -1 nogil:
        """Real pods may have taken the room of a CapacityBuffer's."""
        cdef State *s = self.s
        cdef int32_t node = s.newest_change
        if not self.imaginary_count:
            return 0
        while has_changed(s, node, self.promises_seen_until):
            if not holds(s, s.nodes[node].free, s.nodes[node].promised):
                set_mark(s, IS_CHANGED, node, True)
            node = s.nodes[node].older
        self.promises_seen_until = s.clock
        node = next_marked(s, IS_CHANGED, 0)
        while node != NONE:
            set_mark(s, IS_CHANGED, node, False)
            while not holds(s, s.nodes[node].free, s.nodes[node].promised):
                take_back_promise(s, node)
            node = next_marked(s, IS_CHANGED, node + 1)
        return 0

    cdef bint make_promises(self) noexcept nogil:
        """Each pod takes the next node with room, present or coming. Returns if any is left."""
        cdef State *s = self.s
        cdef bint is_any_left = False
        cdef int32_t node
        cdef int place, kind
        for place in range(s.kind_count):
            kind = self.by_priority[place]
            while s.kinds[kind].unpromised_count:
                node = next_in_turn(s, &self.rooms, kind, self.last_promised)
                if node == NONE:
                    is_any_left = True
                    break
                promise(s, s.kinds[kind].unpromised.first, node)
                self.last_promised = node
        return is_any_left

    cdef bint pods_are_new(self, int64_t now) noexcept nogil:
        """Of those that are left. Creation times are whole seconds."""
        cdef int64_t oldest = INT64_MAX, oldest_with_gpus = INT64_MAX, created
        cdef Kind *kind
        cdef int index
        for index in range(self.s.kind_count):
            kind = &self.s.kinds[index]
            if kind.unpromised_count:
                created = self.s.pods[kind.unpromised.first].since // 1000 * 1000
                oldest = min(oldest, created)
                oldest_with_gpus = min(oldest_with_gpus, created if kind.has_gpus else INT64_MAX)
        if oldest_with_gpus != INT64_MAX and now < oldest_with_gpus + NEW_GPU_POD_MS:
            return True
        return now < oldest + NEW_POD_MS

    cdef bint order_for_the_rest(self, int64_t now) except -1 nogil:
        """Nodes of the one type that wastes least. Returns whether it ordered any."""
        cdef int64_t count, best_count = 0, tied_count = 0, _
        cdef double waste, least_waste = 0
        cdef int type, best = NONE
        for type in range(self.s.type_count):
            count = self.estimate(type, nodes_within(self.s, &self.allowance, type), &waste)
            if count and (best == NONE or waste < least_waste - SAME_WASTE):
                best, best_count, least_waste, tied_count = type, count, waste, 1
            elif count and waste <= least_waste + SAME_WASTE:
                tied_count += 1
                if draw_below(&self.ties, tied_count) == 0:
                    best, best_count = type, count
        for _ in range(best_count):
            self.order(best, now)
        return best_count > 0

    cdef int64_t estimate(self, int type, int64_t most, double *waste) except -1 nogil:
        """How many new nodes the pods with no promise take, largest first."""
        cdef State *s = self.s
        cdef double *room = s.types[type].room
        cdef double *new_room
        cdef Kind *kind
        cdef int64_t left, count
        cdef int32_t node_count = 0, at, kept
        cdef size_t place
        self.kinds_in_order.count = 0
        for at in range(s.kind_count):
            kind = &s.kinds[at]
            if kind.unpromised_count and kind.types >> type & 1:
                count = <int64_t>(1e12 * (kind.size[CPU] / room[CPU]))
                count += <int64_t>(1e12 * (kind.size[MEMORY] / room[MEMORY]))
                append(&self.kinds_in_order, Event(-count, at))
        if not self.kinds_in_order.count:
            return 0
        sort_events(&self.kinds_in_order, &self.spare)
        for place in range(self.kinds_in_order.count):
            kind = &s.kinds[self.kinds_in_order.items[place].id]
            left, self.open_nodes.count = kind.unpromised_count, 0
            for at in range(node_count):
                push(&self.open_nodes, at)
            while left and self.open_nodes.count:  # Round the nodes that have been opened.
                kept = 0
                for at in range(self.open_nodes.count):
                    new_room = self.new_rooms + self.open_nodes.items[at] * MAX_RESOURCES
                    if left and holds(s, new_room, kind.size):
                        add(s, new_room, -1, kind.size)
                        self.open_nodes.items[kept] = self.open_nodes.items[at]
                        left, kept = left - 1, kept + 1
                self.open_nodes.count = kept
            while left and node_count < min(most, MAX_NODES_PER_SCALEUP):
                new_room = self.new_rooms + node_count * MAX_RESOURCES
                count = min(left, count_within(s, room, kind.size))
                copy(new_room, room)
                add(s, new_room, -count, kind.size)
                left, node_count = left - count, node_count + 1
        waste[0] = 0
        for at in range(node_count):
            new_room = self.new_rooms + at * MAX_RESOURCES
            waste[0] += (new_room[CPU] / room[CPU] + new_room[MEMORY] / room[MEMORY]) / node_count
        return node_count

    cdef bint remove_nodes(self, int64_t now) except -1 nogil:
        """Empty ones first, and at most one with pods. Returns whether it began to remove any."""
        cdef State *s = self.s
        cdef int64_t leaving = s.registered_count - s.mark_counts[<int>IS_READY], count = 0
        while leaving + count < MAX_SCALE_DOWN_PARALLELISM:
            if s.mark_counts[<int>IS_RIPE_AND_EMPTY]:
                self.remove(next_marked(s, IS_RIPE_AND_EMPTY, 0), now)
            elif s.mark_counts[<int>IS_RIPE] and now >= self.drain_ends:
                self.remove(next_marked(s, IS_RIPE, 0), now)
                self.drain_ends = now + REMOVAL_MS
            else:
                break
            count += 1
        self.scheduler.settle(FROM_ACTIVE, now)
        return count > 0

    cdef int remove(self, int32_t node, int64_t now) except -1 nogil:
        set_stage(self.s, node, LEAVING)
        set_needed(self.s, node)
        while self.s.nodes[node].promises.last != NONE:
            take_back_promise(self.s, node)
        return self.drain(node, now)
