"""The buffer model for many candidates at once, one in each vector lane, with no branch for each.

The build compiles this file once for each lane width and instruction set; see lanes.h.

Every event lies a fixed delay after an arrival, so "which earlier requests have passed that delay"
is the same for all candidates. It comes in as a *lag*: request i - lag[i] is the first that has
not. A candidate's state is then a few running sums, read from rings at those places.

The standby pods form a stack, with the suspended ones at the bottom. `out` counts the pods that
are missing from it, and `awake` those that are not suspended. A pod is suspended once the stack
has not been down to it for an idle timeout, so

    awake = the highest `out` of the last idle timeout

which is a sliding maximum. Under both rules, it does not depend on the active buffer.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t, uintptr_t

from turboroom.core.interrupt cimport Interrupt

import numpy as np

cdef extern from "lanes.h" nogil:
    # Cython takes these for integers, and so leaves their operators to the C compiler.
    ctypedef int lane_t
    ctypedef unsigned int lanes
    enum:
        LANES
    lanes each(lane_t value)
    lanes less(lanes a, lanes b)
    lanes larger(lanes a, lanes b)
    lanes smaller(lanes a, lanes b)
    bint any_of(lanes mask)
    uint32_t bits_of(lanes mask)
    lane_t get_lane(lanes a, int lane)
    void set_lane(lanes *a, int lane, lane_t value)
    void add_where(uint64_t *sums, lanes mask, uint64_t value)

LANE_COUNT = LANES
# The most that a Sweep takes for each request once it records.
RECORD_BYTES = 16

cdef enum:
    # Between blocks, the lanes' small counters are emptied and the interrupt is polled.
    BLOCK = 512
    MAX_LIMITS = 16
    # Keeps equal places of the rings from sharing a cache set.
    RING_PADDING = 11
    RING_COUNT = 4

# What a pass is for. These are types, so that each gets its own loop with nothing of the others'.
ctypedef char *CountLate
ctypedef short *RecordLate
ctypedef int *SumAwake

ctypedef fused Goal:
    CountLate
    RecordLate
    SumAwake

# Sums over the late requests of how much later than at best their pods start and stop serving.
# Time after the window does not count.
cdef struct Delays:
    uint64_t start
    uint64_t end


def ring_rows(traffic):
    """How far back the rings must reach: a power of two."""
    return 1 << int(max(traffic.longest_lag, 2 * traffic.peak) + BLOCK + 2).bit_length()


def ring_bytes(traffic):
    return RING_COUNT * ring_rows(traffic) * sizeof(lanes)


@cython.final
cdef class Sweep:
    """Passes over one LaneTraffic. It holds scratch memory, so each thread needs its own.

    Buffers must not exceed the traffic's peak.
    """

    cdef const int64_t[::1] times
    cdef const int64_t[:] durations
    cdef const lane_t[::1] scale_up_lag, resume_lag, idle_lag, idle_scale_up_lag, idle_resume_lag
    cdef const lane_t[::1] standby_level
    cdef const lane_t[:, ::1] limit_scale_up_lag, limit_resume_lag
    cdef int64_t active_latency, resume_latency, scale_up_latency, idle_timeout, window
    cdef Py_ssize_t first_to_outlast
    cdef bint is_tiered
    cdef Interrupt interrupt

    cdef Py_ssize_t limit_count
    cdef int64_t[MAX_LIMITS] limits, allowed_late
    cdef int64_t[MAX_LIMITS][LANES] late
    cdef int64_t[LANES] resumed, cold
    cdef uint64_t[LANES] awake_sums

    cdef object ring_memory
    cdef Py_ssize_t ring_mask
    cdef lanes *out_ring
    cdef lanes *drawn_ring  # Running sum: pods taken from standby (tiered), or resumed.
    cdef lanes *third_ring
    cdef lanes *fourth_ring

    # Of the last `record`: a bit for each lane in each half. The low half says that the request
    # was late. The high half says that it was cold (tiered), or that it resumed a pod.
    cdef uint32_t[::1] marks
    cdef bint has_recorded
    cdef int32_t[::1] late_rows
    cdef Py_ssize_t late_row_count
    cdef int64_t[::1] slower

    def __init__(self, traffic, Interrupt interrupt not None):
        pool = traffic.capacity
        self.times, self.durations = traffic.times_ms, traffic.durations_ms
        self.scale_up_lag, self.resume_lag = traffic.scale_up_lag, traffic.resume_lag
        self.idle_lag, self.idle_scale_up_lag = traffic.idle_lag, traffic.idle_scale_up_lag
        self.is_tiered = traffic.standby_level is not None
        if self.is_tiered:
            self.standby_level = traffic.standby_level
        else:
            self.idle_resume_lag = traffic.idle_resume_lag
            self.limit_scale_up_lag = traffic.limit_scale_up_lag
            self.limit_resume_lag = traffic.limit_resume_lag
        self.active_latency, self.idle_timeout = pool.active_latency_ms, pool.idle_timeout_ms
        self.resume_latency = pool.resume_latency_ms
        self.scale_up_latency = pool.scale_up_latency_ms
        self.window, self.interrupt = traffic.window_ms, interrupt
        self.first_to_outlast = traffic.first_to_outlast
        self.limit_count = len(traffic.limits)
        if self.limit_count > MAX_LIMITS:
            raise ValueError("too many limits")
        for index, (limit_ms, allowed) in enumerate(traffic.limits):
            self.limits[index], self.allowed_late[index] = limit_ms, allowed

        self.ring_mask = ring_rows(traffic) - 1
        cdef Py_ssize_t stride = self.ring_mask + 1 + RING_PADDING
        self.ring_memory = np.zeros(RING_COUNT * stride * sizeof(lanes) + 64, np.uint8)
        self.out_ring = <lanes *>(<uintptr_t>self.ring_memory.ctypes.data + 63 & ~<uintptr_t>63)
        self.drawn_ring = self.out_ring + stride
        self.third_ring = self.drawn_ring + stride
        self.fourth_ring = self.third_ring + stride

    def valid(self, const int64_t[::1] active not None, const int64_t[::1] standby not None):
        """Whether each candidate keeps every limit."""
        cdef uint8_t[::1] verdicts = np.empty(active.shape[0], np.uint8)
        cdef Py_ssize_t first = 0, lane
        with nogil:
            while first < active.shape[0]:
                self.run(<CountLate>NULL, active[first:], standby[first:])
                for lane in range(min(LANES, active.shape[0] - first)):
                    verdicts[first + lane] = self.keeps_limits(lane)
                first += LANES
        return np.asarray(verdicts).view(bool)

    def awake_ms(self, const int64_t[::1] standby not None):
        """For each standby count, the pod-milliseconds that its pods were not suspended."""
        cdef uint64_t[::1] sums = np.empty(standby.shape[0], np.uint64)
        cdef Py_ssize_t first = 0, lane
        with nogil:
            while first < standby.shape[0]:
                self.run(<SumAwake>NULL, standby[first:], standby[first:])
                for lane in range(min(LANES, standby.shape[0] - first)):
                    sums[first + lane] = self.awake_sums[lane]
                first += LANES
        return np.asarray(sums)

    def record(self, const int64_t[::1] active not None, const int64_t[::1] standby not None):
        """Note the late requests of up to LANE_COUNT candidates, for the two methods below."""
        if not self.has_recorded:
            count, self.has_recorded = self.times.shape[0], True
            self.marks, self.late_rows = np.empty(count, np.uint32), np.empty(count, np.int32)
            self.slower = np.empty(0 if self.is_tiered else count, np.int64)
        with nogil:
            self.run(<RecordLate>NULL, active, standby)

    def tiered_delays(self, int lane):
        """The resumed and cold counts, and how much later their pods start and end serving."""
        cdef Delays delays
        with nogil:
            self.sum_tiered_delays(lane, &delays)
        return self.resumed[lane], self.cold[lane], delays.start, delays.end

    def queue_delays(self, int lane):
        """The same for first_ready, with the slower latencies. The next call overwrites those."""
        cdef Delays delays
        with nogil:
            count = self.serve_queue(lane, &delays)
        return np.asarray(self.slower[:count]), delays.start, delays.end

    cdef int run(
        self, Goal goal, const int64_t[::1] active, const int64_t[::1] standby
    ) except -1 nogil:
        cdef lanes active_lanes = each(0), standby_lanes = each(0)
        cdef int lane, limit
        cdef Py_ssize_t candidate
        for lane in range(LANES):
            # Spare lanes repeat the last candidate.
            candidate = min(lane, active.shape[0] - 1)
            set_lane(&active_lanes, lane, <lane_t>active[candidate])
            set_lane(&standby_lanes, lane, <lane_t>standby[candidate])
            self.resumed[lane] = self.cold[lane] = self.awake_sums[lane] = 0
            for limit in range(self.limit_count):
                self.late[limit][lane] = 0
        self.late_row_count = 0
        if self.is_tiered:
            return self.run_tiered(goal, active_lanes, standby_lanes)
        return self.run_first_ready(goal, active_lanes, standby_lanes)

    cdef bint keeps_limits(self, int lane) noexcept nogil:
        cdef int limit
        for limit in range(self.limit_count):
            if self.late[limit][lane] > self.allowed_late[limit]:
                return False
        return True

    cdef bint all_have_failed(self) noexcept nogil:
        cdef int lane
        for lane in range(LANES):
            if self.keeps_limits(lane):
                return False
        return True

    cdef int run_tiered(self, Goal goal, lanes active, lanes standby) except -1 nogil:
        cdef const lane_t[::1] scale_up_lag = self.scale_up_lag, resume_lag = self.resume_lag
        cdef const lane_t[::1] idle_lag = self.idle_lag, both_lag = self.idle_scale_up_lag
        cdef const lane_t[::1] level = self.standby_level
        cdef lanes *outs = self.out_ring
        cdef lanes *drawns = self.drawn_ring
        # Running sums of the active pods that are being replaced by a resume, and by a scale-up.
        cdef lanes *by_resumes = self.third_ring
        cdef lanes *by_scale_ups = self.fourth_ring
        cdef lanes drawn = each(0), by_resume = each(0), by_scale_up = each(0)
        cdef lanes recent = each(0), was_awake = each(0)
        cdef lanes out, awake, draws, wakes, missing, has_active, late, late_count, cold_count
        cdef Py_ssize_t mask = self.ring_mask, count = self.times.shape[0]
        cdef Py_ssize_t first = 0, split = 0, i, scaling, idling
        cdef Py_ssize_t first_to_outlast = self.first_to_outlast
        drawns[0] = drawn
        while first < count:
            late_count = cold_count = each(0)
            for i in range(first, min(first + BLOCK, count)):
                scaling, idling = (i - scale_up_lag[i]) & mask, i - idle_lag[i]
                if idling >= split:
                    fold_maxima(outs, mask, idling, i)
                    split, recent = i, each(0)
                out = drawn - drawns[scaling]
                awake = drawns[idling & mask] - drawns[(i - both_lag[i]) & mask]
                awake = larger(larger(awake, outs[idling & mask]), recent)
                draws = less(each(level[i]), standby)
                wakes = draws & ~less(out, awake)
                drawn = drawn - draws
                drawns[(i + 1) & mask] = drawn
                outs[i & mask] = out - draws
                recent = larger(recent, out - draws)

                if Goal is SumAwake:
                    if any_of(less(awake, was_awake) | wakes):
                        self.sum_awake(i, was_awake, awake, wakes)
                    was_awake = awake - wakes
                else:
                    by_resumes[i & mask], by_scale_ups[i & mask] = by_resume, by_scale_up
                    missing = by_resume - by_resumes[(i - resume_lag[i]) & mask]
                    missing = missing + by_scale_up - by_scale_ups[scaling]
                    has_active = less(missing, active)
                    by_resume = by_resume - (wakes & has_active)
                    by_scale_up = by_scale_up - (~draws & has_active)
                    late = (wakes | ~draws) & ~has_active
                    late_count = late_count - late
                    cold_count = cold_count - (late & ~draws)
                if Goal is RecordLate:
                    # Counts are enough for a request whose life ends within the window.
                    if i >= first_to_outlast and self.may_outlast_window(i):
                        self.mark(i, late, late & ~draws)
            first += BLOCK
            self.interrupt.poll()
            self.tally_tiers(late_count, cold_count)
            if Goal is CountLate and self.all_have_failed():
                return 0
        if Goal is SumAwake:
            self.sum_timeouts(count, count, count, was_awake, each(0))
        return 0

    cdef void tally_tiers(self, lanes late, lanes cold) noexcept nogil:
        cdef int lane, limit
        for lane in range(LANES):
            self.cold[lane] += get_lane(cold, lane)
            self.resumed[lane] += get_lane(late - cold, lane)
        for limit in range(self.limit_count):
            for lane in range(LANES):
                self.late[limit][lane] = self.cold[lane]
                if self.resume_latency > self.limits[limit]:
                    self.late[limit][lane] += self.resumed[lane]

    cdef int run_first_ready(self, Goal goal, lanes active, lanes standby) except -1 nogil:
        cdef const lane_t[::1] scale_up_lag = self.scale_up_lag, resume_lag = self.resume_lag
        cdef const lane_t[::1] idle_lag = self.idle_lag, both_lag = self.idle_scale_up_lag
        cdef const lane_t[::1] idle_resume_lag = self.idle_resume_lag
        cdef lanes *outs = self.out_ring
        cdef lanes *drawns = self.drawn_ring
        cdef lanes *supplies = self.third_ring
        cdef lanes drawn = each(0), recent = each(0), was_awake = each(0)
        cdef lanes awake, scaling, coming, wakes, out
        cdef Py_ssize_t mask = self.ring_mask, count = self.times.shape[0]
        cdef Py_ssize_t first = 0, split = 0, i, idling, end, limit
        cdef Py_ssize_t[MAX_LIMITS] judged
        for limit in range(self.limit_count):
            judged[limit] = 0
        drawns[0] = drawn
        while first < count:
            end = min(first + BLOCK, count)
            for i in range(first, end):
                idling = i - idle_lag[i]
                if idling >= split:
                    fold_maxima(outs, mask, idling, i)
                    split, recent = i, each(0)
                # Between arrivals, `out` only falls, to the count of the pods on their way.
                coming = each(both_lag[i] - idle_lag[i]) + drawns[idling & mask]
                coming = coming - drawns[(i - idle_resume_lag[i]) & mask]
                awake = smaller(outs[(idling - 1) & mask], coming)
                awake = larger(larger(awake, outs[idling & mask]), recent)
                scaling = each(scale_up_lag[i] + 1)
                wakes = less(awake, smaller(standby, scaling))
                drawn = drawn - wakes
                drawns[(i + 1) & mask] = drawn
                coming = scaling + drawn - drawns[(i - resume_lag[i]) & mask]
                out = smaller(awake - wakes, coming)
                outs[i & mask] = out
                recent = larger(recent, out)

                if Goal is CountLate:
                    supplies[i & mask] = active + awake - wakes - drawn
                elif Goal is SumAwake:
                    if any_of(less(awake, was_awake) | wakes):
                        self.sum_awake(i, was_awake, awake, wakes)
                    was_awake = awake - wakes
                else:
                    self.mark(i, less(active + awake - wakes, coming), wakes)
            first = end
            self.interrupt.poll()
            if Goal is CountLate:
                for limit in range(self.limit_count):
                    judged[limit] = self.count_waits(limit, judged[limit], end)
                if self.all_have_failed():
                    return 0
        if Goal is SumAwake:
            self.sum_timeouts(count, count, count, was_awake, each(0))
        return 0

    cdef Py_ssize_t count_waits(
        self, Py_ssize_t limit, Py_ssize_t i, Py_ssize_t end
    ) except -1 nogil:
        """Count the late requests from `i` on, and return the first that cannot be judged yet.

        A request is late if, when its limit is up, the pods of the requests up to it that are
        still on their way outnumber active + awake. Later requests' resumes count in its favour,
        which is why this runs behind the main loop.
        """
        cdef const lane_t[::1] scale_up_lag = self.limit_scale_up_lag[limit]
        cdef const lane_t[::1] resume_lag = self.limit_resume_lag[limit]
        cdef lanes *drawns = self.drawn_ring
        cdef lanes *supplies = self.third_ring
        cdef lanes late_count = each(0), supply
        cdef Py_ssize_t mask = self.ring_mask
        cdef int lane
        while i < end and i - resume_lag[i] <= end:
            supply = supplies[i & mask] + drawns[(i - resume_lag[i]) & mask]
            late_count = late_count - less(supply, each(scale_up_lag[i] + 1))
            i += 1
        for lane in range(LANES):
            self.late[limit][lane] += get_lane(late_count, lane)
        return i

    cdef inline int sum_awake(
        self, Py_ssize_t i, lanes was_awake, lanes awake, lanes wakes
    ) except -1 nogil:
        if any_of(wakes):
            add_where(self.awake_sums, wakes, max(self.window - self.times[i], 0))
        if any_of(less(awake, was_awake)):
            self.sum_timeouts(
                i - self.idle_lag[i],
                i - self.idle_scale_up_lag[i],
                0 if self.is_tiered else i - self.idle_resume_lag[i],
                was_awake,
                awake,
            )
        return 0

    cdef int sum_timeouts(
        self, Py_ssize_t arrived, Py_ssize_t scaled, Py_ssize_t resumed, lanes was, lanes awake
    ) except -1 nogil:
        """Find when `awake` fell, by undoing the events of one idle timeout ago, latest first."""
        cdef lanes *drawns = self.drawn_ring
        cdef lanes out, fell
        cdef Py_ssize_t mask = self.ring_mask
        cdef int64_t ready, resume_ready
        while any_of(less(awake, was)):
            ready = self.times[scaled - 1] + self.scale_up_latency if scaled else -1
            resume_ready = -1
            if not self.is_tiered and resumed:
                resume_ready = self.times[resumed - 1] + self.resume_latency
            if resume_ready > ready:
                ready, resumed = resume_ready, resumed - 1
            else:
                scaled -= 1
            while self.times[arrived - 1] >= ready:
                arrived -= 1
            if self.is_tiered:
                out = drawns[arrived & mask] - drawns[scaled & mask]
            else:
                out = each(arrived - scaled) + drawns[arrived & mask] - drawns[resumed & mask]
                out = smaller(out, self.out_ring[(arrived - 1) & mask])
            fell = less(awake, out)
            awake = awake - fell
            add_where(self.awake_sums, fell, -max(self.window - ready - self.idle_timeout, 0))
        return 0

    cdef inline bint may_outlast_window(self, Py_ssize_t i) except -1 nogil:
        return self.times[i] + self.scale_up_latency + self.durations[i] > self.window

    cdef inline int mark(self, Py_ssize_t i, lanes late, lanes other) except -1 nogil:
        cdef uint32_t late_bits = bits_of(late)
        self.marks[i] = late_bits | bits_of(other) << 16
        self.late_rows[self.late_row_count] = <int32_t>i
        self.late_row_count += late_bits != 0
        return 0

    cdef inline int add_delay(self, Py_ssize_t i, int64_t latency, Delays *sums) except -1 nogil:
        cdef int64_t early = self.times[i] + self.active_latency, late = self.times[i] + latency
        cdef int64_t life = self.durations[i], window = self.window
        sums.start += <uint64_t>(min(late, window) - min(early, window))
        sums.end += <uint64_t>(min(late + life, window) - min(early + life, window))
        return 0

    cdef int sum_tiered_delays(self, int lane, Delays *sums) except -1 nogil:
        cdef Py_ssize_t row, i
        cdef int64_t latency
        cdef uint64_t unclipped = (
            <uint64_t>self.resumed[lane] * <uint64_t>(self.resume_latency - self.active_latency)
            + <uint64_t>self.cold[lane] * <uint64_t>(self.scale_up_latency - self.active_latency)
        )
        sums.start = sums.end = 0
        for row in range(self.late_row_count):
            i = self.late_rows[row]
            if self.marks[i] >> lane & 1:
                latency = self.resume_latency
                if self.marks[i] >> 16 >> lane & 1:
                    latency = self.scale_up_latency
                unclipped -= <uint64_t>(latency - self.active_latency)
                self.add_delay(i, latency, sums)
        sums.start += unclipped
        sums.end += unclipped
        return self.interrupt.poll()

    cdef Py_ssize_t serve_queue(self, int lane, Delays *sums) except -1 nogil:
        """Give each queued request the first unclaimed pod that is ready after its arrival."""
        cdef const int64_t[::1] times = self.times
        cdef uint32_t[::1] marks = self.marks
        cdef int64_t[::1] slower = self.slower
        cdef uint32_t queued = 1u << lane, resumes = 0x10000u << lane
        cdef int64_t head_start = self.scale_up_latency - self.resume_latency, started
        cdef Py_ssize_t row, i, scaled = 0, resumed = 0, found = 0, count = times.shape[0]
        cdef const int32_t[::1] late_rows = self.late_rows
        cdef const lane_t[::1] scale_up_lag = self.scale_up_lag, resume_lag = self.resume_lag
        cdef Py_ssize_t first_to_outlast = self.first_to_outlast
        cdef int64_t least = self.active_latency, resume = self.resume_latency, wait
        cdef uint64_t unclipped = 0
        sums.start = sums.end = 0
        for row in range(self.late_row_count):
            if row & 0xFFFF == 0:
                self.interrupt.poll()
            i = late_rows[row]
            if not marks[i] & queued:
                continue
            scaled = max(scaled, i - scale_up_lag[i])
            resumed = max(resumed, i - resume_lag[i])
            # When a resume would have to start to be ready with the next scale-up.
            started = times[scaled] + head_start
            while resumed < count and times[resumed] <= started:
                resumed += 1
                if marks[resumed - 1] & resumes:
                    started = times[resumed - 1]
                    break
            else:
                scaled += 1
            wait = started + resume - times[i]
            if wait > least:
                slower[found] = wait
                found += 1
                if i < first_to_outlast:
                    unclipped += <uint64_t>(wait - least)
                else:
                    self.add_delay(i, wait, sums)
        sums.start += unclipped
        sums.end += unclipped
        return found


cdef inline void fold_maxima(
    lanes *outs, Py_ssize_t mask, Py_ssize_t first, Py_ssize_t end
) noexcept nogil:
    """Replace each value by the highest from there to `end`.

    With the highest value since, that gives the sliding maximum until the window has passed `end`.
    """
    cdef lanes highest = each(0)
    cdef Py_ssize_t i
    outs[end & mask] = highest
    for i in range(end - 1, first - 1, -1):
        highest = larger(highest, outs[i & mask])
        outs[i & mask] = highest
