"""What all autoscalers share: the course of a run, the life of a node, and the bill.

A run starts with a full buffer and the pods that were already running, on the nodes that the
autoscaler would order for them. The seed decides how long each scale-up and resume takes, how ties
are broken, and when the autoscaler's loop runs. Events at one instant come in this order: room
appears, a policy takes its step, nodes are deleted, requests arrive, and the autoscaler acts.
"""

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t

from turboroom.core.simulation.cluster.scheduler cimport (
    ACTIVE,
    FREE,
    LEVEL_COUNT,
    RESUMING,
    SCALING_UP,
    SUSPENDED,
    WARM,
)
from turboroom.core.simulation.cluster.state cimport (
    FROM_ACTIVE,
    FROM_COLD,
    FROM_FINISH,
    FROM_RESUME,
    FROM_WARM,
    NODE_BITS,
    NONE,
    READY,
    add,
    forget_node,
    has_changed,
    new_node,
    take_back_promise,
)
from turboroom.core.simulation.common.agenda cimport close_agenda, open_agenda, schedule, take_first
from turboroom.core.simulation.common.draws cimport draw, draw_below, to_python
from turboroom.core.simulation.common.levels cimport add_to_level, level_ms, open_levels
from turboroom.core.simulation.common.steps cimport Step, close_steps, open_steps, take_step

import numpy as np

cdef enum:
    POLL_MASK = 0xFFF

# Under a limit, room may never come. Requests are given up so long after the last has arrived.
cdef int64_t PATIENCE_MS = 30 * 86_400_000LL


cdef class Watcher:
    cdef int watch(self, Autoscaler run, int64_t until) except -1 nogil:
        """Before each event. The run stays as it is until then."""
        return 0


cdef class Autoscaler:
    """One simulation, which `run` runs once. autoscaler.pyi describes the arguments."""

    def __init__(
        self,
        Scheduler scheduler not None,
        *,
        const int64_t[:, ::1] steps not None,
        bint has_balloons,
        limit,
        scale_up_range_ms,
        int64_t scale_down_delay_ms,
        int64_t start_node_count,
        uint64_t seed,
    ):
        if min(steps[0, 1], steps[0, 2], scale_down_delay_ms) < 0:
            raise ValueError("need nothing below 0")
        self.scheduler, self.s = scheduler, &scheduler.state
        self.has_balloons, self.start_node_count = has_balloons, start_node_count
        self.scale_down_delay = scale_down_delay_ms
        self.first_step = Step(0, steps[0, 1], steps[0, 2])
        open_steps(&self.steps, steps[1:])
        *amounts, self.allowance.node_count = limit
        for index in range(self.s.width):
            self.allowance.amounts[<int>index] = amounts[index]
        self.has_limit = min(limit) < INFINITY
        least, most = scale_up_range_ms
        self.scale_up_delays = Delays(least, most - least, 2 * seed + 1)
        # The loop's clock has nothing to do with the traffic's.
        cdef uint64_t phase = seed + (<uint64_t>1 << 41)
        self.next_time = self.next_loop = draw_below(&phase, LOOP_MS)
        open_agenda(&self.readies)
        open_agenda(&self.deletions)

    def __dealloc__(self):
        close_agenda(&self.readies)
        close_agenda(&self.deletions)
        close_steps(&self.steps)

    def keep_levels(self, int64_t step_ms):
        """For `pod_ms` and `empty_ms`."""
        window = self.scheduler.window
        self.level_memory = open_levels(&self.scheduler.levels, window, step_ms, LEVEL_COUNT)
        self.empty_memory = open_levels(&self.empty, window, step_ms, 1)
        self.scheduler.has_levels = True

    def run(self, Watcher watcher=None):
        with nogil:
            self.start()
            self.run_events(watcher)

    @property
    def awake_ms(self):
        return [to_python(self.awake_sums[type]) for type in range(self.s.type_count)]

    @property
    def suspended_ms(self):
        return [to_python(self.suspended_sums[type]) for type in range(self.s.type_count)]

    @property
    def registered_ms(self):
        return to_python(self.registered_sum)

    def pod_ms(self):
        found = level_ms(&self.scheduler.levels, self.level_memory)
        found[:, <int>FREE] -= found[:, :FREE].sum(axis=1) - found[:, <int>SUSPENDED]
        return np.maximum(found, 0)

    def empty_ms(self):
        return level_ms(&self.empty, self.empty_memory)[:, 0]

    cdef int provide(self, int64_t now) except -1 nogil:
        """Orders nodes for the pods that lack room."""
        return 0

    cdef int act(self, int64_t now) except -1 nogil:
        """At `next_time`, which it must set anew."""
        return 0

    cdef void notice(self, int64_t now) noexcept nogil:
        """A pod has found no room, or something has changed while it was asleep."""

    cdef int resize(self, int64_t active, int64_t standby, int64_t now) except -1 nogil:
        if self.has_balloons and active > self.active:
            self.scheduler.make_balloons(active - self.active, now)
        elif self.has_balloons:
            self.scheduler.delete_balloons(self.active - active, now)
        self.active, self.imaginary_count = active, 0 if self.has_balloons else active
        return self.scheduler.settle(FROM_FINISH, now)

    cdef void count_standby(self, double *levels) noexcept nogil:
        """Adds its nodes to the levels."""

    cdef bint is_empty(self, Node *node) noexcept nogil:
        """It holds no pod, and none of a CapacityBuffer's."""
        return not node.pod_count and node.promises.first == NONE

    cdef int start(self) except -1 nogil:
        """The running pods and the buffer get their nodes at once, one after another."""
        cdef int64_t _
        self.is_starting = True
        for _ in range(min(self.start_node_count, nodes_within(self.s, &self.allowance, 0))):
            self.order(0, 0)
            self.open_node(0)
        self.scheduler.begin()
        self.resize(self.first_step.active, self.first_step.standby, 0)
        self.provide(0)
        while self.readies.first.time == 0:
            self.scheduler.interrupt.poll()
            self.open_node(0)
            self.scheduler.settle(FROM_ACTIVE, 0)
            if self.readies.first.time != 0:
                self.provide(0)
        self.is_starting = self.s.has_new_failure = False
        self.book_levels(0)
        return 0

    cdef int run_events(self, Watcher watcher) except -1 nogil:
        cdef State *s = self.s
        cdef uint64_t turn = 0
        cdef int64_t now, room, other
        cdef int64_t end = self.scheduler.window + PATIENCE_MS + 2 * (
            self.scale_up_delays.least + self.scale_up_delays.spread
        )
        cdef Step step
        if self.scheduler.requests.times.shape[0]:
            end += self.scheduler.requests.times[self.scheduler.requests.times.shape[0] - 1]
        while True:
            if turn & POLL_MASK == 0:
                self.scheduler.interrupt.poll()
            turn += 1
            room = min(self.scheduler.finishes.first.time, self.scheduler.pulls.first.time)
            room = min(room, self.readies.first.time)
            other = min(self.steps.next_time, self.deletions.first.time)
            now = min(min(room, other), min(self.scheduler.next_arrival, self.next_time))
            if watcher is not None:
                watcher.watch(self, now)
            if now >= self.scheduler.window and self.scheduler.requests.next_time == INT64_MAX:
                if not s.waiting_request_count or (self.has_limit and now > end):
                    self.scheduler.give_up(end)
                    return 0

            if now == room:
                self.make_room(now)
            elif now == self.steps.next_time:
                step = take_step(&self.steps)
                self.resize(step.active, step.standby, now)
            elif now == other:
                self.delete_node(now)
            elif now == self.scheduler.next_arrival:
                self.scheduler.arrive(now)
            else:
                self.act(now)
                if self.scheduler.has_levels:
                    self.book_levels(now)
                continue
            if s.has_new_failure or self.is_asleep:
                self.notice(now)
            if self.scheduler.has_levels:
                self.book_levels(now)

    cdef inline int make_room(self, int64_t now) except -1 nogil:
        cdef Tier tier = FROM_FINISH
        self.scheduler.finish(now)
        while self.readies.first.time == now:
            tier = self.open_node(now)
        if not self.s.waiting_kinds:
            self.scheduler.has_new_room = False
            return 0
        return self.scheduler.settle(tier, now)

    cdef inline Tier open_node(self, int64_t now) except TIER_COUNT nogil:
        cdef State *s = self.s
        cdef int32_t node = take_first(&self.readies) & ((1 << NODE_BITS) - 1)
        while s.nodes[node].promises.last != NONE:
            take_back_promise(s, node)
        self.coming_worth[<int>s.nodes[node].tier] -= s.types[s.nodes[node].type].worth
        self.registered_worth += s.types[s.nodes[node].type].worth
        self.registered_sum += max(self.scheduler.window - now, 0)
        self.scheduler.open_node(node, now, self.is_starting and self.scheduler.is_pre_pulled)
        return <Tier>s.nodes[node].tier

    cdef int32_t order(self, int type, int64_t now) except -1 nogil:
        self.bill(type, 1, 0, now)
        self.order_count += not self.is_starting
        return self.expect(
            type, FROM_COLD, now if self.is_starting else now + draw(&self.scale_up_delays)
        )

    cdef int32_t expect(self, int type, Tier tier, int64_t ready_at) except -1 nogil:
        cdef int32_t node = new_node(self.s, type)
        self.s.nodes[node].tier, self.s.nodes[node].ready_at = tier, ready_at
        self.coming_worth[<int>tier] += self.s.types[type].worth
        schedule(&self.readies, ready_at, self.s.nodes[node].serial << NODE_BITS | node)
        return node

    cdef int drain(self, int32_t node, int64_t now) except -1 nogil:
        """A node that is leaving."""
        self.scheduler.drain(node, now)
        return schedule(&self.deletions, now + REMOVAL_MS, node)

    cdef int delete_node(self, int64_t now) except -1 nogil:
        cdef int32_t node = <int32_t>take_first(&self.deletions)
        self.bill(self.s.nodes[node].type, -1, 0, now)
        self.registered_worth -= self.s.types[self.s.nodes[node].type].worth
        self.registered_sum -= max(self.scheduler.window - now, 0)
        return forget_node(self.s, node)

    cdef void sleep_until(self, int64_t time) noexcept nogil:
        """Loops that would find nothing new are skipped. Those that follow keep their times."""
        self.next_loop, self.is_asleep = INT64_MAX, True
        if time != INT64_MAX:
            self.next_loop = first_beat(self.last_loop, LOOP_MS, time)

    cdef void wake(self, int64_t now) noexcept nogil:
        if self.is_asleep:
            self.next_loop = min(self.next_loop, first_beat(self.last_loop, LOOP_MS, now))
            self.is_asleep = False

    cdef void bill(self, int type, int64_t awake, int64_t suspended, int64_t now) noexcept nogil:
        """So many nodes more from now on."""
        cdef int64_t rest = max(self.scheduler.window - now, 0)
        self.awake_sums[type] += <wide>awake * rest
        self.suspended_sums[type] += <wide>suspended * rest
        self.node_count += awake + suspended
        self.peak_node_count = max(self.peak_node_count, self.node_count)
        self.allowance.node_count -= awake + suspended
        add(self.s, self.allowance.amounts, -awake - suspended, self.s.types[type].room)
        if self.scheduler.has_levels:
            add_to_level(&self.scheduler.levels, FREE, awake * self.s.types[type].worth, now)

    cdef void book_levels(self, int64_t now) noexcept nogil:
        cdef double[<int>STARTING] levels
        cdef int64_t held = self.imaginary_count + self.s.placed_balloon_count
        cdef int level
        if not self.scheduler.has_levels:
            return
        levels[<int>ACTIVE] = min(
            held * self.s.kinds[self.s.buffer].worth,
            max(self.registered_worth - self.scheduler.bound_worth, 0),
        )
        levels[<int>WARM], levels[<int>SUSPENDED] = self.coming_worth[<int>FROM_WARM], 0
        levels[<int>RESUMING] = self.coming_worth[<int>FROM_RESUME]
        levels[<int>SCALING_UP] = self.coming_worth[<int>FROM_COLD]
        self.count_standby(levels)
        for level in range(STARTING):
            add_to_level(&self.scheduler.levels, level, levels[level] - self.booked[level], now)
            self.booked[level] = levels[level]
        self.book_empty_nodes(now)

    cdef void book_empty_nodes(self, int64_t now) noexcept nogil:
        cdef int32_t index = self.s.newest_change
        cdef Node *node
        cdef int change
        while has_changed(self.s, index, self.empty_booked_until):
            node = &self.s.nodes[index]
            change = (node.stage >= READY and self.is_empty(node)) - node.is_booked_empty
            node.is_booked_empty += change
            add_to_level(&self.empty, 0, change * self.s.types[node.type].worth, now)
            index = node.older
        self.empty_booked_until = self.s.clock
