"""The pool model, for one pair of buffers. docs/model.md defines it.

Every delay is a constant, so each kind of event comes in the order of the arrivals that caused
it. An index into the arrivals stands in for an event queue, and no heap is needed.
"""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t

from turboroom.core.interrupt cimport Interrupt
from turboroom.core.simulation.common.levels cimport Levels, add_to_level, level_ms, open_levels

import numpy as np

cdef extern from *:
    const bint TURBOROOM_CHECKED

CHECKED_BUILD = TURBOROOM_CHECKED

cdef enum State:
    ACTIVE, WARM, SUSPENDED, RESUMING, SCALING_UP, STARTING, SERVING, STATE_COUNT

cdef enum Tier:
    FROM_ACTIVE, FROM_WARM, FROM_RESUME, FROM_COLD

# What an arrival sets off.
cdef enum:
    RESUMES = 1
    REFILLS_ACTIVE = 2
    REFILLS_STANDBY = 4

cdef enum:
    POLL_MASK = 0xFFFF

cdef int64_t NEVER = INT64_MAX
cdef int64_t END_OF_TIME = INT64_MAX - 1


@cython.final
cdef class Run:
    """One simulation. The constructor allocates, and `tiered` or `first_ready` runs, once.

    `times` must be sorted.
    """

    cdef const int64_t[::1] times
    cdef const int64_t[:] durations
    cdef int64_t[::1] latencies
    cdef uint8_t[::1] effects
    cdef int64_t active_latency, resume_latency, scale_up_latency, idle_timeout, window
    cdef int64_t active, standby, idle, suspended
    cdef bint has_levels
    cdef Levels levels
    cdef object level_memory
    cdef Interrupt interrupt
    # The warm pods' timeouts, in a ring: the oldest is suspended, the newest is taken.
    cdef int64_t[::1] timeouts
    cdef Py_ssize_t oldest, newest, ring_mask
    cdef int64_t[4] tiers
    cdef readonly uint64_t starting_ms, serving_ms, suspended_ms

    def __init__(
        self,
        const int64_t[::1] times not None,
        const int64_t[:] durations not None,
        *,
        int64_t active,
        int64_t standby,
        int64_t active_latency_ms,
        int64_t resume_latency_ms,
        int64_t scale_up_latency_ms,
        int64_t idle_timeout_ms,
        int64_t window_ms,
        Interrupt interrupt not None,
    ):
        count = times.shape[0]
        if count == 0 or durations.shape[0] != count or times[0] < 0 or min(active, standby) < 0:
            raise ValueError("need one duration for each arrival, and nothing below 0")
        self.times, self.durations = times, durations
        self.latencies = np.empty(count, np.int64)
        self.effects = np.empty(count, np.uint8)
        self.active_latency, self.resume_latency = active_latency_ms, resume_latency_ms
        self.scale_up_latency, self.idle_timeout = scale_up_latency_ms, idle_timeout_ms
        self.window, self.interrupt = window_ms, interrupt
        self.active = self.idle = active
        self.standby = self.suspended = standby
        self.suspended_ms = <uint64_t>standby * <uint64_t>window_ms
        self.timeouts = np.empty(1 << int(min(standby, count)).bit_length(), np.int64)
        self.ring_mask = self.timeouts.shape[0] - 1

    def keep_levels(self, int64_t step_ms):
        """For `pod_ms`."""
        self.level_memory = open_levels(&self.levels, self.window, step_ms, STATE_COUNT)
        self.has_levels = True
        add_to_level(&self.levels, ACTIVE, self.active, 0)
        add_to_level(&self.levels, SUSPENDED, self.standby, 0)

    def pod_ms(self):
        """A row for each step; columns from active to serving, in the order of State."""
        return level_ms(&self.levels, self.level_memory)

    @property
    def latencies_ms(self):
        return np.asarray(self.latencies)

    @property
    def requests_by_tier(self):
        """Active, warm, resumed and cold."""
        return tuple(self.tiers)

    def tiered(self):
        with nogil:
            self.run_tiered()
            self.bill_requests()

    def first_ready(self):
        with nogil:
            self.run_first_ready()
            self.bill_requests()

    cdef inline int move(self, State source, State target, int64_t time) except -1 nogil:
        if self.has_levels:
            add_to_level(&self.levels, source, -1, time)
            add_to_level(&self.levels, target, 1, time)
        return 0

    cdef inline int add_warm(self, State source, int64_t time) except -1 nogil:
        self.timeouts[self.newest & self.ring_mask] = time + self.idle_timeout
        self.newest += 1
        return self.move(source, WARM, time)

    cdef inline int suspend_idle(self, int64_t now) except -1 nogil:
        cdef int64_t time
        while self.oldest < self.newest:
            time = self.timeouts[self.oldest & self.ring_mask]
            if time > now:
                break
            self.oldest += 1
            self.suspended += 1
            self.suspended_ms += <uint64_t>max(self.window - time, 0)
            self.move(WARM, SUSPENDED, time)
        return 0

    cdef inline int wake(self, State target, int64_t now) except -1 nogil:
        self.suspended -= 1
        self.suspended_ms -= <uint64_t>max(self.window - now, 0)
        return self.move(SUSPENDED, target, now)

    cdef inline int serve(self, Py_ssize_t request, Tier tier, int64_t latency) except -1 nogil:
        self.latencies[request] = latency
        self.tiers[<int>tier] += 1
        return 0

    cdef int run_tiered(self) except -1 nogil:
        cdef Py_ssize_t count = self.times.shape[0], request, resumed = 0, scaled = 0, resuming = 0
        cdef int64_t now, time
        for request in range(count + 1):
            if request & POLL_MASK == 0:
                self.interrupt.poll()
            now = self.times[request] if request < count else END_OF_TIME

            # Resumes are rare outside bursts, and with none on its way this branch is predictable.
            if not resuming:
                resumed = request
            while resuming and self.times[resumed] + self.resume_latency <= now:
                if self.effects[resumed] & RESUMES:
                    resuming -= 1
                    self.idle += 1
                    self.move(RESUMING, ACTIVE, self.times[resumed] + self.resume_latency)
                resumed += 1
            while scaled < request and self.times[scaled] + self.scale_up_latency <= now:
                time = self.times[scaled] + self.scale_up_latency
                if self.effects[scaled] & REFILLS_STANDBY:
                    self.add_warm(SCALING_UP, time)
                elif self.effects[scaled] & REFILLS_ACTIVE:
                    self.idle += 1
                    self.move(SCALING_UP, ACTIVE, time)
                scaled += 1
            self.suspend_idle(now)

            if request < count:
                self.effects[request] = <uint8_t>self.bind_to_tier(request, now)
                resuming += self.effects[request] & RESUMES
        return 0

    cdef inline int bind_to_tier(self, Py_ssize_t request, int64_t now) except -1 nogil:
        """Serve an arrival under the tiered rule, and return what it sets off."""
        if self.oldest < self.newest:
            # The warm pod serves the request, or at once replaces the active pod that does.
            self.newest -= 1
            self.move(WARM, SCALING_UP, now)
            self.serve(request, FROM_ACTIVE if self.idle else FROM_WARM, self.active_latency)
            return REFILLS_STANDBY
        if self.idle:
            self.idle -= 1
            self.serve(request, FROM_ACTIVE, self.active_latency)
            self.move(ACTIVE, SCALING_UP, now)
            if self.suspended:
                self.wake(RESUMING, now)
                return RESUMES | REFILLS_STANDBY
            return REFILLS_ACTIVE
        if self.suspended:
            self.wake(SCALING_UP, now)
            self.serve(request, FROM_RESUME, self.resume_latency)
            return REFILLS_STANDBY
        self.serve(request, FROM_COLD, self.scale_up_latency)
        return 0

    cdef int run_first_ready(self) except -1 nogil:
        # The queue is the requests from `head` on. While one waits, the scale-up that it started
        # is booked as its starting pod and not as SCALING_UP.
        cdef Py_ssize_t count = self.times.shape[0], request, head = 0, resumed = 0, scaled = 0
        cdef int64_t now, time, resume_time, scale_time
        cdef State source
        for request in range(count + 1):
            if request & POLL_MASK == 0:
                self.interrupt.poll()
            now = self.times[request] if request < count else END_OF_TIME

            while True:
                while resumed < request and not self.effects[resumed]:
                    resumed += 1
                resume_time = scale_time = NEVER
                if resumed < request:
                    resume_time = self.times[resumed] + self.resume_latency
                if scaled < request:
                    scale_time = self.times[scaled] + self.scale_up_latency
                time = min(resume_time, scale_time)
                if time > now:
                    break
                if time == resume_time:
                    source = RESUMING
                    resumed += 1
                else:
                    source = SCALING_UP
                    scaled += 1
                if head < request:
                    self.serve(
                        head,
                        FROM_RESUME if source == RESUMING else FROM_COLD,
                        max(self.active_latency, time - self.times[head]),
                    )
                    head += 1
                    self.move(source, SCALING_UP, time)
                elif self.idle < self.active:
                    self.idle += 1
                    self.move(source, ACTIVE, time)
                else:
                    self.add_warm(source, time)
            self.suspend_idle(now)
            if request == count:
                break

            if self.oldest < self.newest:
                self.newest -= 1
                self.move(WARM, SCALING_UP, now)
                self.serve(request, FROM_WARM, self.active_latency)
                head += 1
            elif self.idle:
                self.idle -= 1
                self.move(ACTIVE, SCALING_UP, now)
                self.serve(request, FROM_ACTIVE, self.active_latency)
                head += 1
            # running + resuming + suspended + scaling up - queued = active + standby, so this
            # is the rule "running + resuming - queued < active".
            if self.suspended and self.suspended + (request + 1 - scaled) > self.standby:
                self.wake(RESUMING, now)
                self.effects[request] = RESUMES
            else:
                self.effects[request] = 0
        return 0

    cdef int bill_requests(self) except -1 nogil:
        cdef Py_ssize_t request
        cdef int64_t arrives, starts, ends, window = self.window
        cdef uint64_t starting = 0, serving = 0
        for request in range(self.times.shape[0]):
            if request & POLL_MASK == 0:
                self.interrupt.poll()
            arrives = self.times[request]
            starts = arrives + self.latencies[request]
            ends = starts + self.durations[request]
            starting += <uint64_t>(min(starts, window) - min(arrives, window))
            serving += <uint64_t>(min(ends, window) - min(starts, window))
            if self.has_levels:
                add_to_level(&self.levels, STARTING, 1, arrives)
                self.move(STARTING, SERVING, starts)
                add_to_level(&self.levels, SERVING, -1, ends)
        self.starting_ms, self.serving_ms = starting, serving
        return 0
