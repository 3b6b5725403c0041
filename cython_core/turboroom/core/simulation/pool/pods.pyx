"""The pool model, for one pair of buffers. docs/model.md defines it.

Every delay is a constant, so each kind of event comes in the order of the arrivals that caused
it. An index into the arrivals stands in for an event queue, and no heap is needed.
"""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t

from turboroom.core.interrupt cimport Interrupt

import numpy as np

cdef extern from *:
    const bint TURBOROOM_CHECKED

CHECKED_BUILD = TURBOROOM_CHECKED

cdef enum State:
    ACTIVE, WARM, SUSPENDED, RESUMING, SCALING_UP, STARTING, SERVING
    GONE  # Where a request's pod comes from and goes to. Never reported.
    STATE_COUNT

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
cdef class Ledger:
    """Pod-milliseconds in each state, for each step of the window.

    A pod that enters a state at time t adds (end of step - t) to that step and a whole step to
    each later one; leaving subtracts the same. So moves can be booked in any order.
    """

    cdef int64_t window, step
    cdef double steps_per_ms
    cdef int64_t[:, ::1] entered
    # Unsigned: sums may wrap on the way, and the limits keep each result below 2**64.
    cdef uint64_t[:, ::1] entry_times
    # The moves of one step, not yet added to its row.
    cdef int64_t open_from, open_until
    cdef int64_t[<int>STATE_COUNT] open_entered
    cdef uint64_t[<int>STATE_COUNT] open_times

    def __init__(self, int64_t window_ms, int64_t step_ms):
        if window_ms < 1 or step_ms < 1:
            raise ValueError("the window and the step must be above 0")
        self.window, self.step, self.steps_per_ms = window_ms, step_ms, 1.0 / step_ms
        shape = ((window_ms + step_ms - 1) // step_ms, STATE_COUNT)
        self.entered = np.zeros(shape, np.int64)
        self.entry_times = np.zeros(shape, np.uint64)

    cdef inline int move(self, State source, State target, int64_t time) except -1 nogil:
        """Quick for a time in the same step as the last one."""
        if not self.open_from <= time < self.open_until:
            if time >= self.window:
                return 0
            self.open_step(time)
        self.open_entered[<int>source] -= 1
        self.open_entered[<int>target] += 1
        self.open_times[<int>source] -= <uint64_t>time
        self.open_times[<int>target] += <uint64_t>time
        return 0

    cdef int open_step(self, int64_t time) except -1 nogil:
        cdef Py_ssize_t row = self.row_of(self.open_from), state
        for state in range(STATE_COUNT):
            self.entered[row, state] += self.open_entered[state]
            self.entry_times[row, state] += self.open_times[state]
            self.open_entered[state] = self.open_times[state] = 0
        self.open_from = self.row_of(time) * self.step
        self.open_until = min(self.open_from + self.step, self.window)
        return 0

    cdef inline int add_request(
        self, int64_t arrives, int64_t starts, int64_t ends
    ) except -1 nogil:
        if self.open_from <= arrives and ends < self.open_until:
            # What the moves below come to within one step.
            self.open_times[<int>STARTING] -= <uint64_t>(starts - arrives)
            self.open_times[<int>SERVING] -= <uint64_t>(ends - starts)
            return 0
        self.move(GONE, STARTING, arrives)
        self.move_later(STARTING, SERVING, starts)
        return self.move_later(SERVING, GONE, ends)

    cdef inline int move_later(self, State source, State target, int64_t time) except -1 nogil:
        """A move that leaves the open step as it is."""
        if time >= self.window:
            return 0
        cdef Py_ssize_t row = self.row_of(time)
        self.entered[row, <int>source] -= 1
        self.entered[row, <int>target] += 1
        self.entry_times[row, <int>source] -= <uint64_t>time
        self.entry_times[row, <int>target] += <uint64_t>time
        return 0

    cdef inline Py_ssize_t row_of(self, int64_t time) noexcept nogil:
        # Half a millisecond is far above the rounding error, so this is an exact division.
        return <Py_ssize_t>((time + 0.5) * self.steps_per_ms)

    def pod_ms(self):
        """A row for each step; columns from active to serving, in the order of State."""
        self.open_step(0)
        entered = np.asarray(self.entered)
        edges = np.minimum(np.arange(len(entered) + 1) * self.step, self.window)
        edges = edges.astype(np.uint64)[:, None]
        after = entered.cumsum(axis=0)
        before = after - entered
        area = after.astype(np.uint64) * edges[1:] - before.astype(np.uint64) * edges[:len(entered)]
        return (area - np.asarray(self.entry_times))[:, :GONE]


@cython.final
cdef class Run:
    """One simulation. The constructor allocates, and `tiered` or `first_ready` runs, once.

    `times` must be sorted. With a ledger, every move of a pod is booked there as well.
    """

    cdef const int64_t[::1] times
    cdef const int64_t[:] durations
    cdef int64_t[::1] latencies
    cdef uint8_t[::1] effects
    cdef int64_t active_latency, resume_latency, scale_up_latency, idle_timeout, window
    cdef int64_t active, standby, idle, suspended
    cdef Ledger ledger
    cdef bint has_ledger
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
        Ledger ledger=None,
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
        self.ledger, self.has_ledger = ledger, ledger is not None
        if self.has_ledger:
            ledger.entered[0, <int>ACTIVE] += active
            ledger.entered[0, <int>SUSPENDED] += standby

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
        if self.has_ledger:
            self.ledger.move(source, target, time)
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
            if self.has_ledger:
                self.ledger.add_request(arrives, starts, ends)
        self.starting_ms, self.serving_ms = starting, serving
        return 0
