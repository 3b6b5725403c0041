"""The inner loops of fitting a policy."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t

import numpy as np


def summed_curves(
    const double[:, ::1] curves not None,
    const double[::1] knots not None,
    const double[::1] shifts not None,
    const double[::1] places not None,
    const int64_t[::1] groups not None,
    Py_ssize_t group_count,
):
    """For each group and place, the sum of its rows' curves at that place plus the row's shift.

    A curve is straight between the knots, never rises, and is level after the last. Knots and
    places rise, and nothing lies before the first knot.
    """
    cdef Py_ssize_t last = knots.shape[0] - 1, row, place, knot
    cdef double at, value
    if curves.shape[1] != last + 1 or not curves.shape[0] == shifts.shape[0] == groups.shape[0]:
        raise ValueError("need a value at each knot, and a shift and a group for each curve")
    if groups.shape[0] and not 0 <= np.min(groups) <= np.max(groups) < group_count:
        raise ValueError("no such group")
    cdef double[:, ::1] sums = np.zeros((group_count, places.shape[0]))
    cdef double[::1] steepness = 1 / np.diff(knots)
    with nogil:
        for row in range(curves.shape[0]):
            knot = 0
            for place in range(places.shape[0]):
                at = places[place] + shifts[row]
                while knot < last and knots[knot + 1] <= at:
                    knot += 1
                value = curves[row, knot]
                if not value:
                    break
                if knot < last:
                    value += (curves[row, knot + 1] - value) * (at - knots[knot]) * steepness[knot]
                sums[groups[row], place] += value
    return np.asarray(sums)


def cheapest_levels(const double[:, :, ::1] costs not None, const double[::1] fees not None):
    """For each day and slot the level that makes the day's sum least, by Viterbi's method.

    `costs` is by day, slot and level. Each stretch at one level also pays that level's fee.
    """
    cdef Py_ssize_t slots = costs.shape[1], levels = costs.shape[2], day, slot, level, best
    if fees.shape[0] != levels or min(slots, levels) < 1:
        raise ValueError("need a slot, and a fee for each level")
    cdef int64_t[:, ::1] chosen = np.empty((costs.shape[0], slots), np.int64)
    cdef uint8_t[:, ::1] begins = np.empty((slots, levels), np.uint8)
    cdef double[::1] sums = np.empty(levels)
    cdef double least, anew, lowest
    with nogil:
        for day in range(costs.shape[0]):
            least = 0
            sums[:] = INFINITY
            for slot in range(slots):
                best, lowest = 0, INFINITY
                for level in range(levels):
                    anew = least + fees[level]
                    begins[slot, level] = anew < sums[level]
                    sums[level] = min(anew, sums[level]) + costs[day, slot, level]
                    if sums[level] < lowest:
                        best, lowest = level, sums[level]
                least, chosen[day, slot] = lowest, best
            # So far each slot has the level on which the best day up to there would end.
            for slot in range(slots - 1, 0, -1):
                if not begins[slot, chosen[day, slot]]:
                    chosen[day, slot - 1] = chosen[day, slot]
    return np.asarray(chosen)
