"""The pool model under first-ready, for a policy or for random delays. docs/model.md defines it.

A policy's step takes effect after pods become ready and before idle timeouts expire. Suspended pods
beyond the new `standby` are deleted. If `active` falls, every idle pod that has no idle timeout
times out at once. A request takes the newest idle pod. These rules run after each arrival, and once
after all the other events of an instant:

1. While more than `active` pods are idle, those that have timed out retire, the earliest first.
   Each is suspended if the standby buffer has room for it, and is otherwise deleted.
2. Suspended pods are resumed while `idle + resuming - queued < active`.
3. Scale-ups start while `idle + resuming + suspended + scaling up - queued < active + standby`.
"""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from turboroom.core.interrupt cimport Interrupt
from turboroom.core.simulation.common.agenda cimport (
    Agenda,
    close_agenda,
    open_agenda,
    schedule,
    take_first,
)
from turboroom.core.simulation.common.draws cimport Delays, draw, to_python, wide
from turboroom.core.simulation.common.levels cimport Levels, add_to_level, level_ms, open_levels
from turboroom.core.simulation.common.steps cimport Step, Steps, close_steps, open_steps, take_step
from turboroom.core.simulation.pool.free_pods cimport (
    FreePods,
    add_pod,
    close_free_pods,
    first_deadline,
    make_kept_pods_due,
    take_first_due,
    take_newest,
)

import numpy as np

cdef extern from *:
    const int64_t NEVER "INT64_MAX"

cdef enum Level:
    ACTIVE, WARM, SUSPENDED, RESUMING, SCALING_UP, STARTING, SERVING, LEVEL_COUNT

cdef enum Tier:
    FROM_ACTIVE, FROM_WARM, FROM_RESUME, FROM_COLD, TIER_COUNT

cdef enum:
    POLL_MASK = 0xFFF


@cython.final
cdef class EventRun:
    """One simulation, which `run` runs once. `times` must be sorted.

    Each row of `later_steps` is a time above 0, and the active and standby pods from then on.
    """

    cdef const int64_t[::1] times
    cdef const int64_t[:] durations
    cdef int64_t active, standby, active_latency, idle_timeout, window
    cdef Delays resume_delays, scale_up_delays
    cdef Steps steps
    cdef Interrupt interrupt

    cdef FreePods free
    cdef Agenda resumes, scale_ups
    cdef int64_t resuming, scaling_up, suspended
    cdef Py_ssize_t head, arrived  # The queue is the requests from `head` up to `arrived`.

    cdef int64_t[::1] latencies
    cdef int64_t[<int>TIER_COUNT] tiers
    cdef wide awake_sum, suspended_sum, serving_sum
    cdef bint has_levels
    cdef Levels levels
    cdef object level_memory
    cdef int64_t[<int>STARTING] booked

    def __init__(
        self,
        const int64_t[::1] times not None,
        const int64_t[:] durations not None,
        *,
        int64_t active,
        int64_t standby,
        const int64_t[:, ::1] later_steps not None,
        int64_t active_latency_ms,
        resume_range_ms,
        scale_up_range_ms,
        int64_t idle_timeout_ms,
        uint64_t seed,
        int64_t window_ms,
        Interrupt interrupt not None,
    ):
        count = times.shape[0]
        if count == 0 or durations.shape[0] != count or min(times[0], active, standby) < 0:
            raise ValueError("need one duration for each arrival, and nothing below 0")
        self.times, self.durations, self.active, self.standby = times, durations, active, standby
        self.active_latency, self.idle_timeout = active_latency_ms, idle_timeout_ms
        self.window, self.interrupt = window_ms, interrupt
        least, most = resume_range_ms
        self.resume_delays = Delays(least, most - least, 2 * seed)
        least, most = scale_up_range_ms
        self.scale_up_delays = Delays(least, most - least, 2 * seed + 1)
        self.latencies = np.empty(count, np.int64)
        open_steps(&self.steps, later_steps)
        open_agenda(&self.resumes)
        open_agenda(&self.scale_ups)

    def __dealloc__(self):
        close_steps(&self.steps)
        close_agenda(&self.resumes)
        close_agenda(&self.scale_ups)
        close_free_pods(&self.free)

    def keep_levels(self, int64_t step_ms):
        """For `pod_ms`."""
        self.level_memory = open_levels(&self.levels, self.window, step_ms, LEVEL_COUNT)
        self.has_levels = True

    def run(self):
        with nogil:
            self.start()
            self.run_events()

    @property
    def latencies_ms(self):
        return np.asarray(self.latencies)

    @property
    def requests_by_tier(self):
        """Active, warm, resumed and cold."""
        return tuple(self.tiers)

    @property
    def bill_ms(self):
        """Pod-milliseconds within the window: billed in full, serving, and suspended."""
        return to_python(self.awake_sum), to_python(self.serving_sum), to_python(self.suspended_sum)

    def pod_ms(self):
        """A row for each step; columns from active to serving, in the order of Level."""
        return level_ms(&self.levels, self.level_memory)

    cdef int start(self) except -1 nogil:
        while self.free.count < self.active:
            add_pod(&self.free, &self.free.kept, NEVER)
        self.suspended = self.standby
        self.awake_sum = <wide>self.active * self.window
        self.suspended_sum = <wide>self.standby * self.window
        if self.has_levels:
            self.book_levels(0)
        return 0

    cdef int run_events(self) except -1 nogil:
        cdef Py_ssize_t count = self.times.shape[0], turn = 0
        cdef int64_t now
        while True:
            if turn & POLL_MASK == 0:
                self.interrupt.poll()
            turn += 1
            now = min(self.resumes.first.time, self.scale_ups.first.time, self.steps.next_time)
            if self.free.count > self.active:  # Else no deadline has an effect.
                now = min(now, first_deadline(&self.free))
            if self.arrived < count and self.times[self.arrived] < now:
                now = self.times[self.arrived]
                self.arrive(now)
            elif self.head == count and now >= self.window:
                return 0
            else:
                while self.resumes.first.time == now:
                    take_first(&self.resumes)
                    self.resuming -= 1
                    self.become_ready(FROM_RESUME, now)
                while self.scale_ups.first.time == now:
                    take_first(&self.scale_ups)
                    self.scaling_up -= 1
                    self.become_ready(FROM_COLD, now)
                if self.steps.next_time == now:
                    self.resize(take_step(&self.steps), now)
                self.retire(now)
            self.refill(now)
            if self.has_levels:
                self.book_levels(now)

    cdef inline int arrive(self, int64_t now) except -1 nogil:
        self.arrived += 1
        if self.has_levels:
            add_to_level(&self.levels, STARTING, 1, now)
        if self.free.count:
            self.serve(FROM_WARM if self.free.count > self.active else FROM_ACTIVE, now)
            take_newest(&self.free)
        return 0

    cdef inline int become_ready(self, Tier tier, int64_t now) except -1 nogil:
        if self.head < self.arrived:
            return self.serve(tier, now)
        if self.free.count < self.active:
            return add_pod(&self.free, &self.free.kept, NEVER)
        return add_pod(&self.free, &self.free.warm, now + self.idle_timeout)

    cdef inline int serve(self, Tier tier, int64_t now) except -1 nogil:
        """The head of the queue. Its pod's end changes only the bill, and so needs no event."""
        cdef int64_t arrives = self.times[self.head]
        cdef int64_t starts = max(arrives + self.active_latency, now)
        cdef int64_t ends = starts + self.durations[self.head]
        self.latencies[self.head] = starts - arrives
        self.head += 1
        self.tiers[<int>tier] += 1
        self.serving_sum += min(ends, self.window) - min(starts, self.window)
        self.bill(-1, 0, ends)
        if self.has_levels:
            add_to_level(&self.levels, STARTING, -1, starts)
            add_to_level(&self.levels, SERVING, 1, starts)
            add_to_level(&self.levels, SERVING, -1, ends)
        return 0

    cdef int resize(self, Step step, int64_t now) except -1 nogil:
        self.interrupt.poll()  # A step can order millions of pods.
        if step.active < self.active:
            make_kept_pods_due(&self.free, now)
        self.active, self.standby = step.active, step.standby
        while self.suspended > self.standby:
            self.suspended -= 1
            self.bill(0, -1, now)
        return 0

    cdef inline void retire(self, int64_t now) noexcept nogil:
        cdef bint is_suspended
        while self.free.count > self.active and first_deadline(&self.free) <= now:
            take_first_due(&self.free)
            is_suspended = self.suspended < self.standby
            self.suspended += is_suspended
            self.bill(-1, is_suspended, now)

    cdef inline int refill(self, int64_t now) except -1 nogil:
        cdef int64_t spare = self.free.count + self.resuming - (self.arrived - self.head)
        while spare < self.active and self.suspended:
            self.suspended -= 1
            self.resuming += 1
            spare += 1
            self.bill(1, -1, now)
            schedule(&self.resumes, now + draw(&self.resume_delays), 0)
        while spare + self.suspended + self.scaling_up < self.active + self.standby:
            self.scaling_up += 1
            self.bill(1, 0, now)
            schedule(&self.scale_ups, now + draw(&self.scale_up_delays), 0)
        return 0

    cdef inline void bill(self, int64_t awake, int64_t suspended, int64_t time) noexcept nogil:
        """So many pods more from this time on."""
        cdef int64_t rest = max(self.window - time, 0)
        self.awake_sum += awake * rest
        self.suspended_sum += suspended * rest

    cdef void book_levels(self, int64_t now) noexcept nogil:
        """A queued request counts as starting, in place of a pod that is on its way."""
        cdef int64_t[<int>STARTING] levels
        cdef int64_t unclaimed = self.scaling_up - (self.arrived - self.head)
        cdef int level
        levels[<int>ACTIVE] = min(self.free.count, self.active)
        levels[<int>WARM] = max(self.free.count - self.active, 0)
        levels[<int>SUSPENDED] = self.suspended
        levels[<int>RESUMING] = self.resuming + min(unclaimed, 0)
        levels[<int>SCALING_UP] = max(unclaimed, 0)
        for level in range(STARTING):
            add_to_level(&self.levels, level, levels[level] - self.booked[level], now)
            self.booked[level] = levels[level]
