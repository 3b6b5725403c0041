"""The Kubernetes scheduler, for pods of one size. docs/model.md states its rules.

A pod waits only while no slot is free and no balloon is placed, and a balloon only while no slot is
free. So balloons need no place in the order of retries, and a count of the pending ones will do.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from turboroom.core.simulation.common.agenda cimport (
    Event,
    append,
    close_agenda,
    open_agenda,
    schedule,
    take_first,
)
from turboroom.core.simulation.common.draws cimport to_python
from turboroom.core.simulation.common.levels cimport add_to_level
from turboroom.core.simulation.cluster.node_pool cimport (
    NONE,
    add_node,
    choose_node,
    close_pool,
    forget,
    free_slot,
    is_current,
    mark_changed,
    open_pool,
    push,
    take_slot,
    ticket_of,
    withdraw,
)
from turboroom.core.simulation.cluster.retries cimport (
    add_failed,
    begin_round,
    fail_the_rest,
    take_next,
)

import numpy as np

cdef enum:  # In `node_of`, for a pod that is on no node.
    WAITING = -1
    EVICTED = -2
    FINISHED = -3


@cython.final
cdef class Scheduler:
    """For one run of an Autoscaler. `running` is how long each pod of time 0 goes on."""

    def __init__(
        self,
        const int64_t[::1] times not None,
        const int64_t[:] durations not None,
        const int64_t[::1] running not None,
        *,
        int32_t pods_per_node,
        bint packs,
        bint can_evict,
        int64_t active_latency_ms,
        uint64_t seed,
        int64_t window_ms,
    ):
        if times.shape[0] == 0 or durations.shape[0] != times.shape[0] or times[0] < 0:
            raise ValueError("need one duration for each arrival, and no time below 0")
        if pods_per_node < 1:
            raise ValueError("need a slot on each node")
        self.times, self.durations, self.running = times, durations, running
        self.active_latency, self.window, self.can_evict = active_latency_ms, window_ms, can_evict
        self.last_failure = -1
        count = times.shape[0] + running.shape[0]
        self.node_of, self.after = np.empty(count, np.int32), np.empty(count, np.int32)
        self.latencies = np.full(count, active_latency_ms, np.int64)
        self.before = np.empty(count if can_evict else 0, np.int32)
        self.ends = np.empty(count if can_evict else 0, np.int64)
        self.retries.after = &self.after[0]
        open_pool(&self.pool, pods_per_node, packs, seed + (<uint64_t>1 << 40))
        open_agenda(&self.finishes)

    def __dealloc__(self):
        close_pool(&self.pool)
        close_agenda(&self.finishes)
        free(self.retries.stretches)
        free(self.balloons.items)
        free(self.choices.items)

    def keep_choices(self):
        """For `chosen_nodes`, with which a test can follow the run through its random ties."""
        self.keeps_choices = True

    @property
    def chosen_nodes(self):
        return [self.choices.items[index] for index in range(self.choices.count)]

    @property
    def latencies_ms(self):
        """An evicted request's waits add up."""
        return np.asarray(self.latencies[:self.times.shape[0]])

    @property
    def requests_by_tier(self):
        """Active, warm, resumed, cold, and in the slot of a pod that finished."""
        return tuple(self.tiers)

    @property
    def serving_ms(self):
        return to_python(self.serving_sum)

    cdef int64_t start(self, int64_t balloon_count, int64_t least_slots) except -1 nogil:
        """Fills one node after another with running pods, then balloons. Returns the nodes."""
        cdef int64_t running = self.running.shape[0], slots = self.pool.slots, index
        cdef int32_t node = NONE
        for index in range(running + balloon_count):
            if index % slots == 0:
                node = add_node(&self.pool)
            take_slot(&self.pool, node)
            if index < running:
                self.node_of[self.times.shape[0] + index] = WAITING
                self.bind(<int32_t>(self.times.shape[0] + index), node, FROM_ACTIVE, 0)
            else:
                self.add_balloon(node)
        while self.pool.node_count * slots < running + least_slots:
            add_node(&self.pool)
        return self.pool.node_count

    cdef int arrive(self, int64_t now) except -1 nogil:
        self.node_of[self.arrived] = WAITING
        self.arrived += 1
        return self.submit(<int32_t>self.arrived - 1, now)

    cdef bint finish_pods(self, int64_t now) except -1 nogil:
        """Returns whether any did."""
        cdef bint has_finished = False
        cdef int32_t pod, node
        while self.finishes.first.time == now:
            pod = <int32_t>take_first(&self.finishes)
            node = self.node_of[pod]
            if self.can_evict:
                if node < 0 or self.ends[pod] != now:
                    continue  # It was evicted, and has another end.
                self.unlink(pod)
                self.node_of[pod] = FINISHED
            has_finished = True
            if self.pool.nodes[node].serial == NONE:
                self.pool.nodes[node].used -= 1
                self.leaving_pods -= 1
            else:
                free_slot(&self.pool, node)
        return has_finished

    cdef int retry(self, Tier tier, int64_t now) except -1 nogil:
        """Something has changed that could make room, so every waiting pod is tried again."""
        cdef int32_t pod
        if self.retries.count:
            begin_round(&self.retries, now)
            while self.pool.free and self.retries.count:
                pod = take_next(&self.retries)
                self.latencies[pod] += now
                self.bind(pod, self.free_node(), tier, now)
            fail_the_rest(&self.retries, now)
        while self.pool.free and self.pending_balloons:
            self.pending_balloons -= 1
            self.add_balloon(self.free_node())
        return 0

    cdef void cordon(self, int32_t node) noexcept nogil:
        self.placed_balloons -= self.pool.nodes[node].balloons
        self.leaving_pods += self.pool.nodes[node].used
        withdraw(&self.pool, node)

    cdef int evict(self, int32_t node, int64_t now) except -1 nogil:
        """Deletes a cordoned node. Its pods start again elsewhere, for the time they have left."""
        cdef int64_t balloon_count = self.pool.nodes[node].balloons, starts
        cdef int32_t pod
        self.leaving_pods -= self.pool.nodes[node].used
        while self.pool.nodes[node].first_pod != NONE:
            pod = self.pool.nodes[node].first_pod
            self.unlink(pod)
            starts = now
            if pod < self.times.shape[0]:  # It may still be starting.
                starts = max(now, self.ends[pod] - self.durations[pod])
            self.book(-1, now, starts, self.ends[pod])
            self.ends[pod] -= starts
            self.node_of[pod] = EVICTED
            self.submit(pod, now)
        self.make_balloons(balloon_count, now)
        return forget(&self.pool, node)

    cdef int make_balloons(self, int64_t count, int64_t now) except -1 nogil:
        cdef int64_t spared = min(count, self.spare_balloons)
        self.spare_balloons -= spared
        count -= spared
        while self.pool.free and count:
            count -= 1
            self.add_balloon(self.free_node())
        if count:
            self.replace_balloons(count, now)
        return 0

    cdef int delete_balloons(self, int64_t count) except -1 nogil:
        """The pending ones first, and then the newest. No pod waits while one is placed."""
        cdef int64_t pending = min(count, self.pending_balloons)
        self.pending_balloons -= pending
        count -= pending
        while self.placed_balloons and count:
            count -= 1
            free_slot(&self.pool, self.take_newest_balloon())
        self.spare_balloons += count
        return 0

    cdef int64_t pending_since(self) noexcept nogil:
        """When the oldest pending pod or balloon was made. An evicted pod counts as old."""
        while self.oldest_waiting < self.arrived and self.node_of[self.oldest_waiting] != WAITING:
            self.oldest_waiting += 1
        if self.oldest_waiting == self.arrived:
            return self.balloons_pending_since if self.pending_balloons else 0
        if self.pending_balloons:
            return min(self.balloons_pending_since, self.times[self.oldest_waiting])
        return self.times[self.oldest_waiting]

    cdef inline int submit(self, int32_t pod, int64_t now) except -1 nogil:
        if self.pool.free:
            return self.bind(pod, self.free_node(), FROM_ACTIVE, now)
        if self.placed_balloons:
            return self.bind(pod, self.preempt(now), FROM_ACTIVE, now)
        self.latencies[pod] -= now
        self.last_failure = now
        return add_failed(&self.retries, pod, now)

    cdef inline int32_t free_node(self) except -1 nogil:
        """Takes a slot on it."""
        cdef int32_t node = choose_node(&self.pool)
        take_slot(&self.pool, node)
        if self.keeps_choices:
            push(&self.choices, self.pool.nodes[node].serial)
        return node

    cdef inline int32_t preempt(self, int64_t now) except -1 nogil:
        """The node of the newest balloon, whose slot is handed over."""
        cdef int32_t node = self.take_newest_balloon()
        self.replace_balloons(1, now)
        mark_changed(&self.pool, node)
        return node

    cdef inline int32_t take_newest_balloon(self) noexcept nogil:
        """Returns its node, on which the slot is still taken."""
        self.balloons.count -= 1
        while not is_current(&self.pool, self.balloons.items[self.balloons.count].id):
            self.balloons.count -= 1
        cdef int32_t node = <int32_t>self.balloons.items[self.balloons.count].id
        self.pool.nodes[node].balloons -= 1
        self.placed_balloons -= 1
        return node

    cdef inline void replace_balloons(self, int64_t count, int64_t now) noexcept nogil:
        if not self.pending_balloons:
            self.balloons_pending_since = now
        self.pending_balloons += count
        self.last_failure = now

    cdef inline int add_balloon(self, int32_t node) except -1 nogil:
        self.pool.nodes[node].balloons += 1
        self.placed_balloons += 1
        return append(&self.balloons, Event(0, ticket_of(&self.pool, node)))

    cdef inline int bind(self, int32_t pod, int32_t node, Tier tier, int64_t now) except -1 nogil:
        cdef int64_t starts = now, ends = now
        cdef int32_t newest
        if self.node_of[pod] == EVICTED:
            ends += self.ends[pod]
        elif pod < self.times.shape[0]:
            starts += self.active_latency
            ends = starts + self.durations[pod]
            self.tiers[<int>tier] += 1
        else:
            ends += self.running[pod - self.times.shape[0]]
        self.node_of[pod] = node
        self.book(1, now, starts, ends)
        if self.can_evict:
            newest = self.pool.nodes[node].first_pod
            self.ends[pod], self.before[pod], self.after[pod] = ends, NONE, newest
            if newest != NONE:
                self.before[newest] = pod
            self.pool.nodes[node].first_pod = pod
        return schedule(&self.finishes, ends, pod)

    cdef inline void unlink(self, int32_t pod) noexcept nogil:
        """From the pods of its node."""
        cdef int32_t before = self.before[pod], after = self.after[pod]
        if before == NONE:
            self.pool.nodes[self.node_of[pod]].first_pod = after
        else:
            self.after[before] = after
        if after != NONE:
            self.before[after] = before

    cdef inline void book(self, int sign, int64_t now, int64_t starts, int64_t ends) noexcept nogil:
        self.serving_sum += sign * (min(ends, self.window) - min(starts, self.window))
        if self.has_levels:
            add_to_level(&self.levels, STARTING, sign, now)
            add_to_level(&self.levels, STARTING, -sign, starts)
            add_to_level(&self.levels, SERVING, sign, starts)
            add_to_level(&self.levels, SERVING, -sign, ends)
