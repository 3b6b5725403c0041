"""The Cluster Autoscaler, GKE's standby tier and Karpenter. docs/model.md states their rules.

Every constant here is a default of the real program, and is named after its flag if it has one.
"""

cimport cython
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from turboroom.core.interrupt cimport Interrupt
from turboroom.core.simulation.common.agenda cimport (
    Agenda,
    Event,
    Events,
    append,
    close_agenda,
    open_agenda,
    schedule,
    take_first,
)
from turboroom.core.simulation.common.draws cimport Delays, draw, draw_below, to_python, wide
from turboroom.core.simulation.common.levels cimport add_to_level, level_ms, open_levels
from turboroom.core.simulation.cluster.node_pool cimport Pool, add_node
from turboroom.core.simulation.cluster.removals cimport (
    EMPTY,
    NEEDED,
    OCCUPIED,
    RIPE,
    Removals,
    close_removals,
    has_work,
    next_ripening,
    open_removals,
    review,
    set_stage,
    update_taints,
)
from turboroom.core.simulation.cluster.scheduler cimport (
    ACTIVE,
    FREE,
    FROM_COLD,
    FROM_FINISH,
    FROM_RESUME,
    FROM_WARM,
    LEVEL_COUNT,
    RESUMING,
    SCALING_UP,
    STARTING,
    SUSPENDED,
    TIER_COUNT,
    WARM,
    Scheduler,
    Tier,
)
from turboroom.core.simulation.common.steps cimport Step, Steps, close_steps, open_steps, take_step

import numpy as np

cdef enum:
    SCAN_INTERVAL_MS = 10_000  # Karpenter's disruption controller polls as often.

    NEW_POD_MS = 2000  # The Cluster Autoscaler's unschedulablePodTimeBuffer.
    MAX_NODES_PER_SCALEUP = 1000
    UNREMOVABLE_NODE_RECHECK_TIMEOUT_MS = 300_000
    NODE_DELETE_DELAY_AFTER_TAINT_MS = 5000
    MAX_SCALE_DOWN_PARALLELISM = 10
    MAX_DRAIN_PARALLELISM = 1
    MAX_BULK_SOFT_TAINT_COUNT = 10

    BATCH_IDLE_DURATION_MS = 1000  # Karpenter's, from here on.
    BATCH_MAX_DURATION_MS = 10_000
    CONSOLIDATION_CHECK_MS = 15_000
    DISRUPTION_BUDGET_PERCENT = 10

cdef enum:
    POLL_MASK = 0xFFF

cdef int64_t NEVER = INT64_MAX


@cython.final
cdef class Autoscaler:
    """One simulation, which `run` runs once."""

    cdef Scheduler scheduler
    cdef Pool *pool
    cdef Interrupt interrupt
    cdef int64_t active, imaginary_pods, standby_nodes, slots, idle_timeout
    cdef Steps steps
    cdef bint has_balloons
    cdef bint is_karpenter, has_frequent_loops, waits_for_more_pods, claims_booting_first
    cdef Delays resume_delays, scale_up_delays

    cdef int64_t last_loop, next_loop, batch_began, batch_ends
    cdef bint skips_loops
    cdef Agenda new_nodes  # Each id is the Tier that the node comes from.
    cdef int64_t[<int>TIER_COUNT] coming

    cdef Agenda standby_boots
    cdef Events warm  # When each warm standby node is suspended, from `first_warm` on.
    cdef size_t first_warm
    cdef int64_t booting, suspended

    cdef Removals removals
    cdef Agenda deletions  # Their ids come from `deletion_id`.
    cdef int64_t[2] leaving
    cdef int64_t delay_after_add, scale_down_from

    cdef int64_t node_count
    cdef wide awake_sum, suspended_sum
    cdef object level_memory
    cdef int64_t[<int>STARTING] booked
    cdef readonly int64_t peak_node_count

    def __init__(
        self,
        Scheduler scheduler not None,
        *,
        int64_t active,
        int64_t standby,
        bint has_balloons,
        bint is_karpenter,
        bint has_frequent_loops,
        bint waits_for_more_pods,
        bint claims_booting_first,
        resume_range_ms,
        scale_up_range_ms,
        int64_t idle_timeout_ms,
        int64_t scale_down_delay_ms,
        uint64_t seed,
        Interrupt interrupt not None,
    ):
        if min(active, standby, scale_down_delay_ms) < 0:
            raise ValueError("need nothing below 0")
        self.scheduler, self.pool, self.interrupt = scheduler, &scheduler.pool, interrupt
        self.slots, self.idle_timeout = self.pool.slots, idle_timeout_ms
        self.is_karpenter, self.has_frequent_loops = is_karpenter, has_frequent_loops
        self.has_balloons, self.steps.next_time = has_balloons, NEVER
        self.set_sizes(active, standby)
        self.waits_for_more_pods = waits_for_more_pods
        self.claims_booting_first = claims_booting_first
        least, most = resume_range_ms
        self.resume_delays = Delays(least, most - least, 2 * seed)
        least, most = scale_up_range_ms
        self.scale_up_delays = Delays(least, most - least, 2 * seed + 1)
        # The loop's clock has nothing to do with the traffic's.
        cdef uint64_t phase = seed + (<uint64_t>1 << 41)
        self.next_loop = draw_below(&phase, SCAN_INTERVAL_MS)
        self.last_loop, self.batch_ends = self.next_loop - SCAN_INTERVAL_MS, NEVER

        self.removals.can_evict = scheduler.can_evict
        if is_karpenter:
            self.removals.most_used = self.pool.slots
            self.removals.delay = scale_down_delay_ms + CONSOLIDATION_CHECK_MS
            self.removals.changes_restart_the_delay = scale_down_delay_ms > 0
        else:
            self.removals.most_used = (self.pool.slots - 1) // 2
            self.removals.delay = max(scale_down_delay_ms, 1)  # Never in the loop that finds it.
            self.removals.recheck_delay = UNREMOVABLE_NODE_RECHECK_TIMEOUT_MS
            self.removals.has_soft_taints = True
            self.delay_after_add = scale_down_delay_ms
        open_removals(&self.removals)
        open_agenda(&self.new_nodes)
        open_agenda(&self.standby_boots)
        open_agenda(&self.deletions)

    def __dealloc__(self):
        close_removals(&self.removals)
        close_agenda(&self.new_nodes)
        close_agenda(&self.standby_boots)
        close_agenda(&self.deletions)
        close_steps(&self.steps)
        free(self.warm.items)

    def change_buffers(self, const int64_t[:, ::1] steps not None):
        """Each row is a time above 0, and the active and standby pods from then on."""
        open_steps(&self.steps, steps)

    def keep_levels(self, int64_t step_ms):
        """For `slot_ms`."""
        window = self.scheduler.window
        self.level_memory = open_levels(&self.scheduler.levels, window, step_ms, LEVEL_COUNT)
        self.scheduler.has_levels = True

    def run(self):
        with nogil:
            self.suspended = self.standby_nodes
            self.bill(
                self.scheduler.start(self.active - self.imaginary_pods, self.active),
                self.suspended,
                0,
            )
            self.book_levels(0)
            self.run_events()

    @property
    def bill_ms(self):
        """Slot-milliseconds within the window: billed in full, and suspended."""
        return to_python(self.awake_sum) * self.slots, to_python(self.suspended_sum) * self.slots

    def slot_ms(self):
        """A row for each step; columns from active to serving, and then the free slots."""
        found = level_ms(&self.scheduler.levels, self.level_memory)
        found[:, <int>FREE] -= found[:, :FREE].sum(axis=1) - found[:, <int>SUSPENDED]
        return np.maximum(found, 0)

    cdef int run_events(self) except -1 nogil:
        cdef Py_ssize_t count = self.scheduler.times.shape[0], turn = 0
        cdef int64_t now, arrival, room, standby, other
        while True:
            if turn & POLL_MASK == 0:
                self.interrupt.poll()
            turn += 1
            arrival = NEVER
            if self.scheduler.arrived < count:
                arrival = self.scheduler.times[self.scheduler.arrived]
            room = min(self.new_nodes.first.time, self.scheduler.finishes.first.time)
            standby = min(self.standby_boots.first.time, self.next_suspension())
            other = min(self.deletions.first.time, self.batch_ends, self.next_loop)
            other = min(other, self.steps.next_time)
            now = min(min(arrival, room), min(standby, other))
            if now >= self.scheduler.window:
                if arrival == NEVER and not self.scheduler.retries.count:
                    return 0

            if now == standby:
                self.advance_standby(now)
            elif now == room:
                self.make_room(now)
            elif now == self.steps.next_time:
                self.resize(take_step(&self.steps), now)
            elif now == self.deletions.first.time:
                self.delete_node(now)
            elif now == arrival:
                self.scheduler.arrive(now)
                self.notice_change(now)
            elif now == self.batch_ends:
                self.batch_ends = NEVER
                self.order(self.missing_nodes(), 0, now)
            elif self.is_karpenter:
                self.karpenter_loop(now)
            else:
                self.cluster_autoscaler_loop(now)
            if self.scheduler.has_levels:
                self.book_levels(now)

    cdef void set_sizes(self, int64_t active, int64_t standby) noexcept nogil:
        self.active, self.imaginary_pods = active, 0 if self.has_balloons else active
        self.standby_nodes = (standby + self.slots - 1) // self.slots
        # A node that holds imaginary pods is not looked at, since it is not found empty.
        self.removals.blocks_for_lack_of_room = not (self.is_karpenter or self.imaginary_pods)

    cdef int resize(self, Step step, int64_t now) except -1 nogil:
        self.interrupt.poll()  # A step can make millions of balloons.
        if self.has_balloons and step.active > self.active:
            self.scheduler.make_balloons(step.active - self.active, now)
        elif self.has_balloons:
            self.scheduler.delete_balloons(self.active - step.active)
        self.set_sizes(step.active, step.standby)
        self.trim_standby(now)
        self.notice_change(now)
        return 0

    cdef inline void trim_standby(self, int64_t now) noexcept nogil:
        if self.suspended > self.standby_nodes:
            self.bill(0, self.standby_nodes - self.suspended, now)
            self.suspended = self.standby_nodes

    cdef inline int make_room(self, int64_t now) except -1 nogil:
        cdef Tier tier = FROM_FINISH
        cdef bint has_changed = self.scheduler.finish_pods(now)
        while self.new_nodes.first.time == now:
            tier, has_changed = <Tier>take_first(&self.new_nodes), True
            self.coming[<int>tier] -= 1
            add_node(self.pool)
        if has_changed:
            self.scheduler.retry(tier, now)
            self.notice_change(now)
        return 0

    cdef inline void notice_change(self, int64_t now) noexcept nogil:
        """Loops that would find nothing new are skipped, so a change must call for the next."""
        if self.skips_loops:
            self.skips_loops = False
            self.next_loop = min(self.next_loop, self.first_loop_from(now))
        if self.scheduler.last_failure == now:
            self.scheduler.last_failure = -1
            if self.is_karpenter:
                self.extend_batch(now)
            elif self.has_frequent_loops:
                self.next_loop = now

    cdef inline int64_t first_loop_from(self, int64_t time) noexcept nogil:
        if time == NEVER:
            return NEVER
        cdef int64_t loops = (time - self.last_loop + SCAN_INTERVAL_MS - 1) // SCAN_INTERVAL_MS
        return self.last_loop + max(loops, 1) * SCAN_INTERVAL_MS

    cdef inline int64_t missing_nodes(self) noexcept nogil:
        """For the pending pods, beyond the room that there is and that is on its way."""
        cdef int64_t pods = (
            self.scheduler.retries.count + self.scheduler.pending_balloons + self.imaginary_pods
        )
        cdef int64_t nodes = (
            self.coming[<int>FROM_WARM] + self.coming[<int>FROM_RESUME]
            + self.coming[<int>FROM_COLD]
        )
        pods -= self.pool.free + self.slots * nodes
        return (pods + self.slots - 1) // self.slots if pods > 0 else 0

    cdef int cluster_autoscaler_loop(self, int64_t now) except -1 nogil:
        self.last_loop, self.next_loop = now, now + SCAN_INTERVAL_MS
        cdef int64_t missing = self.missing_nodes()
        missing -= self.claim_standby(missing, now)
        cdef int64_t refill = self.standby_nodes - self.booting - self.warm_count() - self.suspended
        refill = max(refill, 0)
        cdef bint pods_are_new = (
            missing
            and self.waits_for_more_pods
            and self.pool.free >= self.imaginary_pods
            and self.scheduler.pending_since() > now - NEW_POD_MS
        )
        if (missing or refill) and not pods_are_new:
            missing = min(missing, MAX_NODES_PER_SCALEUP)
            self.order(missing, min(refill, MAX_NODES_PER_SCALEUP - missing), now)
            self.scale_down_from = now + self.delay_after_add
            return 0

        self.review_nodes(now)
        if pods_are_new:
            return 0
        if now >= self.scale_down_from and has_work(&self.removals):
            if not self.start_removals(now):
                update_taints(&self.removals, self.pool, MAX_BULK_SOFT_TAINT_COUNT)
            return 0
        cdef int64_t wake = min(
            self.removals.rechecks.first.time, next_ripening(&self.removals, self.pool)
        )
        if has_work(&self.removals):
            wake = min(wake, self.scale_down_from)
        self.next_loop, self.skips_loops = self.first_loop_from(wake), True
        return 0

    cdef int64_t start_removals(self, int64_t now) except -1 nogil:
        cdef int64_t most = MAX_SCALE_DOWN_PARALLELISM - self.leaving[0] - self.leaving[1]
        cdef int64_t ends = now + NODE_DELETE_DELAY_AFTER_TAINT_MS
        cdef int64_t count = self.remove(EMPTY, most, ends)
        most = min(most - count, MAX_DRAIN_PARALLELISM - self.leaving[<int>OCCUPIED])
        return count + self.remove(OCCUPIED, most, ends)

    cdef int karpenter_loop(self, int64_t now) except -1 nogil:
        """Its check before a removal is counted into the nodes' delay, and between two removals."""
        cdef int64_t most = (self.pool.node_count * DISRUPTION_BUDGET_PERCENT + 99) // 100
        self.last_loop = now
        if self.batch_ends == NEVER and self.missing_nodes():
            self.extend_batch(now)  # For imaginary pods, which the scheduler never sees.
        self.review_nodes(now)
        if now >= self.scale_down_from:
            if self.remove(EMPTY, most, now) or self.remove(OCCUPIED, most, now):
                self.scale_down_from = now + CONSOLIDATION_CHECK_MS
        self.next_loop, self.skips_loops = next_ripening(&self.removals, self.pool), True
        if has_work(&self.removals):
            self.next_loop = min(self.next_loop, self.scale_down_from)
        return 0

    cdef inline void extend_batch(self, int64_t now) noexcept nogil:
        if self.batch_ends == NEVER:
            self.batch_began = now
        self.batch_ends = min(
            now + BATCH_IDLE_DURATION_MS, self.batch_began + BATCH_MAX_DURATION_MS
        )

    cdef inline int review_nodes(self, int64_t now) except -1 nogil:
        cdef int64_t kept = self.imaginary_pods + self.scheduler.leaving_pods
        return review(&self.removals, self.pool, kept, now)

    cdef int64_t remove(self, int kind, int64_t most, int64_t deleted_at) except -1 nogil:
        cdef int64_t count = min(most, self.removals.lines[RIPE + kind].count), _
        cdef int32_t node
        for _ in range(count):
            node = self.removals.lines[RIPE + kind].first
            schedule(&self.deletions, deleted_at, self.deletion_id(node, kind))
            set_stage(&self.removals, self.pool, node, NEEDED)
            self.scheduler.cordon(node)
        self.leaving[kind] += count
        return count

    cdef inline int64_t deletion_id(self, int32_t node, int kind) noexcept nogil:
        """Within an instant, the oldest node goes first."""
        return <int64_t>self.pool.nodes[node].serial << 32 | <int64_t>node << 1 | kind

    cdef int delete_node(self, int64_t now) except -1 nogil:
        cdef int64_t id = take_first(&self.deletions) & <int64_t>0xFFFFFFFF
        self.leaving[id & 1] -= 1
        self.bill(-1, 0, now)
        self.scheduler.evict(<int32_t>(id >> 1), now)
        self.notice_change(now)
        return 0

    cdef int order(self, int64_t count, int64_t standby_count, int64_t now) except -1 nogil:
        cdef int64_t _
        for _ in range(count):
            self.expect(FROM_COLD, now + draw(&self.scale_up_delays))
        for _ in range(standby_count):
            schedule(&self.standby_boots, now + draw(&self.scale_up_delays), 0)
        self.booting += standby_count
        self.bill(count + standby_count, 0, now)
        return 0

    cdef inline int expect(self, Tier tier, int64_t ready_at) except -1 nogil:
        self.coming[<int>tier] += 1
        return schedule(&self.new_nodes, ready_at, tier)

    cdef inline int64_t claim_standby(self, int64_t wanted, int64_t now) except -1 nogil:
        """Returns how many nodes it found. The newest warm one goes first."""
        cdef int64_t claimed
        for claimed in range(wanted):
            if self.warm_count():
                self.warm.count -= 1
                self.expect(FROM_WARM, now)
            elif self.booting and (self.claims_booting_first or not self.suspended):
                self.booting -= 1
                self.expect(FROM_COLD, self.standby_boots.first.time)
                take_first(&self.standby_boots)
            elif self.suspended:
                self.suspended -= 1
                self.bill(1, -1, now)
                self.expect(FROM_RESUME, now + draw(&self.resume_delays))
            else:
                return claimed
        return wanted

    cdef int advance_standby(self, int64_t now) except -1 nogil:
        if self.standby_boots.first.time == now:
            take_first(&self.standby_boots)
            self.booting -= 1
            if not self.warm_count():
                self.warm.count = self.first_warm = 0
            return append(&self.warm, Event(now + self.idle_timeout, 0))
        self.first_warm += 1
        self.suspended += 1
        self.bill(-1, 1, now)
        self.trim_standby(now)
        return 0

    cdef inline int64_t warm_count(self) noexcept nogil:
        return self.warm.count - self.first_warm

    cdef inline int64_t next_suspension(self) noexcept nogil:
        return self.warm.items[self.first_warm].time if self.warm_count() else NEVER

    cdef inline void bill(self, int64_t awake, int64_t suspended, int64_t now) noexcept nogil:
        """So many nodes more from now on."""
        cdef int64_t rest = max(self.scheduler.window - now, 0)
        self.awake_sum += awake * rest
        self.suspended_sum += suspended * rest
        self.node_count += awake + suspended
        self.peak_node_count = max(self.peak_node_count, self.node_count)
        if self.scheduler.has_levels:
            add_to_level(&self.scheduler.levels, FREE, awake * self.slots, now)

    cdef void book_levels(self, int64_t now) noexcept nogil:
        cdef int64_t[<int>STARTING] levels
        cdef int level
        if not self.scheduler.has_levels:
            return
        levels[<int>ACTIVE] = min(self.pool.free + self.scheduler.placed_balloons, self.active)
        levels[<int>WARM] = self.slots * (self.warm_count() + self.coming[<int>FROM_WARM])
        levels[<int>SUSPENDED] = self.slots * self.suspended
        levels[<int>RESUMING] = self.slots * self.coming[<int>FROM_RESUME]
        levels[<int>SCALING_UP] = self.slots * (self.coming[<int>FROM_COLD] + self.booting)
        for level in range(STARTING):
            add_to_level(&self.scheduler.levels, level, levels[level] - self.booked[level], now)
            self.booked[level] = levels[level]
