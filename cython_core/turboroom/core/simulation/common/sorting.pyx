"""Sorts times, for traffic and for latencies."""

from libc.stdint cimport int64_t

from turboroom.core.interrupt cimport Interrupt

import numpy as np

cdef enum:
    POLL_MASK = 0xFFFF
    RADIX_BITS = 11


def sort_by_time(int64_t[::1] times not None, int64_t[::1] durations, Interrupt interrupt not None):
    """A stable radix sort, which unlike NumPy's can be interrupted. `durations` may be None.

    Times must not be negative. The arguments are used up, and the sorted arrays are returned.
    """
    cdef bint paired = durations is not None
    cdef Py_ssize_t count = times.shape[0], i, digit, total, place, shift
    cdef int64_t[::1] new_times = np.empty(count, np.int64)
    cdef int64_t[::1] new_durations = np.empty(count, np.int64) if paired else None
    cdef Py_ssize_t[::1] places
    for shift in range(0, int(np.max(times)).bit_length(), RADIX_BITS):
        places = np.zeros(1 << RADIX_BITS, np.intp)
        with nogil:
            for i in range(count):
                if i & POLL_MASK == 0:
                    interrupt.poll()
                places[times[i] >> shift & places.shape[0] - 1] += 1
            total = 0
            for digit in range(places.shape[0]):
                total, places[digit] = total + places[digit], total
            for i in range(count):
                if i & POLL_MASK == 0:
                    interrupt.poll()
                digit = times[i] >> shift & places.shape[0] - 1
                place = places[digit]
                places[digit] = place + 1
                new_times[place] = times[i]
                if paired:
                    new_durations[place] = durations[i]
        times, new_times = new_times, times
        durations, new_durations = new_durations, durations
    return np.asarray(times), np.asarray(durations) if paired else None
