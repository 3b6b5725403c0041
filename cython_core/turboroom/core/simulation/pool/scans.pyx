"""Single passes over arrivals, for what is the same for every candidate."""

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint64_t

from turboroom.core.interrupt cimport Interrupt

import numpy as np

cdef extern from *:
    """
    #ifdef __x86_64__
    #define CPU_HAS_AVX2 __builtin_cpu_supports("avx2")
    #else
    #define CPU_HAS_AVX2 0
    #endif
    """
    const bint CPU_HAS_AVX2
    int __builtin_ctzll(uint64_t bits) noexcept nogil

HAS_AVX2 = CPU_HAS_AVX2

ctypedef fused lag_t:
    int16_t
    int32_t

cdef enum:
    POLL_MASK = 0xFFFF


def fill_lags(
    const int64_t[::1] times not None,
    int64_t delay,
    lag_t[::1] lags not None,
    Interrupt interrupt not None,
):
    """lags[i] = i - the count of arrivals up to times[i] - delay. Returns the highest.

    If that passes the type of `lags`, they are of no use.
    """
    cdef Py_ssize_t count = times.shape[0], i, passed = 0, highest = 0, more
    cdef int64_t edge
    with nogil:
        for i in range(count):
            if i & POLL_MASK == 0:
                interrupt.poll()
            edge = times[i] - delay
            # Four at a time, since a branch for each would mostly be mispredicted.
            more = 4
            while more == 4 and passed + 4 <= count:
                more = (times[passed] <= edge) + (times[passed + 1] <= edge)
                more += (times[passed + 2] <= edge) + (times[passed + 3] <= edge)
                passed += more
            if more == 4:
                while passed < count and times[passed] <= edge:
                    passed += 1
            lags[i] = <lag_t>(i - passed)
            highest = max(highest, i - passed)
    return highest


def fill_standby_levels(
    const lag_t[::1] lags not None,
    lag_t[::1] levels not None,
    Py_ssize_t peak,
    Interrupt interrupt not None,
):
    """Under `tiered`, request i takes a standby pod exactly if standby > levels[i].

    A taken pod is away for one scale-up, whose lags these are. If each request takes the free pod
    with the lowest number, the first S pods behave as a buffer of S would, for every S at once.
    """
    # A tree of 64-bit words. A bit is set if the pod, or any pod below it, is free.
    cdef Py_ssize_t[8] starts
    cdef Py_ssize_t depth = 0, size = 0, width = peak, i, returned = 0, pod, place, tier
    while depth == 0 or width > 1:
        width = (width + 63) >> 6
        starts[depth], size, depth = size, size + width, depth + 1
    cdef uint64_t[::1] free = np.full(size, 2**64 - 1, np.uint64)
    with nogil:
        for i in range(lags.shape[0]):
            if i & POLL_MASK == 0:
                interrupt.poll()
            while returned < i - lags[i]:
                place = levels[returned]
                returned += 1
                for tier in range(depth):
                    free[starts[tier] + (place >> 6)] |= <uint64_t>1 << (place & 63)
                    place >>= 6
            pod = 0
            for tier in range(depth - 1, -1, -1):
                pod = pod << 6 | __builtin_ctzll(free[starts[tier] + pod])
            levels[i] = <lag_t>pod
            for tier in range(depth):
                place = starts[tier] + (pod >> 6)
                free[place] &= free[place] - 1
                if free[place]:
                    break
                pod >>= 6


def needed_requests(
    const int64_t[::1] times not None,
    const lag_t[::1] lags not None,
    Py_ssize_t least_active,
    bint is_tiered,
    int64_t resume,
    int64_t scale_up,
    int64_t idle,
    Interrupt interrupt not None,
):
    """Mark the requests on which latency depends, for candidates with `least_active` or more.

    A request is *at risk* if that many came within a scale-up before it (`lags`); no other can be
    late. It needs the history that settles the standby buffer's state.

    tiered: with the levels given, that is one scale-up for the active pods' replacements, an idle
    timeout before for which of those were warm, and another scale-up for the stack's height then.

    first_ready: call a request a *record* if its lag is the highest of the last idle + resume +
    scale_up. For an idle timeout after a record, the awake count follows from the lags alone. A
    second record in that time, at least a resume later, leaves nothing of the state before. A
    request at risk also needs the scale-up after it, whose resumes may serve it.
    """
    cdef Py_ssize_t count = times.shape[0], i, kept_to = 0, back
    cdef uint8_t[::1] needed = np.zeros(count, np.uint8)
    # The rows that can still be the highest, by falling lag; and the records.
    cdef int32_t[::1] highs = np.empty(count, np.int32), records = np.empty(count, np.int32)
    cdef Py_ssize_t oldest = 0, newest = 0, record_count = 0, ripe = 0
    cdef int64_t now, settled_from = 0, keep_until = -1
    with nogil:
        for i in range(count):
            if i & POLL_MASK == 0:
                interrupt.poll()
            now = times[i]
            if is_tiered:
                settled_from = now - 2 * scale_up - idle
            else:
                while oldest < newest and times[highs[oldest]] < now - idle - resume - scale_up:
                    oldest += 1
                while oldest < newest and lags[highs[newest - 1]] <= lags[i]:
                    newest -= 1
                if oldest == newest:
                    while ripe < record_count and times[records[ripe]] <= now - resume:
                        ripe += 1
                    if i and now - times[i - 1] >= scale_up + idle:
                        settled_from = now
                    elif ripe and now - times[records[ripe - 1]] < idle:
                        settled_from = max(settled_from, times[records[ripe - 1]] - scale_up)
                    records[record_count] = <int32_t>i
                    record_count += 1
                highs[newest] = <int32_t>i
                newest += 1

            if lags[i] >= least_active:
                back = i
                while back >= kept_to and times[back] >= settled_from:
                    needed[back] = True
                    back -= 1
                kept_to, keep_until = i + 1, -1 if is_tiered else now + scale_up
            elif now <= keep_until:
                needed[i], kept_to = True, i + 1
    return np.asarray(needed).view(bool)


def billed_ms(
    const int64_t[::1] times not None,
    const int64_t[:] durations not None,
    int64_t latency,
    int64_t window,
    Interrupt interrupt not None,
):
    """The starting and serving pod-milliseconds in the window, if all requests had this latency."""
    cdef uint64_t starting = 0, serving = 0
    cdef Py_ssize_t i
    cdef int64_t starts
    with nogil:
        for i in range(times.shape[0]):
            if i & POLL_MASK == 0:
                interrupt.poll()
            starts = min(times[i] + latency, window)
            starting += <uint64_t>(starts - min(times[i], window))
            serving += <uint64_t>(min(starts + durations[i], window) - starts)
    return starting, serving
