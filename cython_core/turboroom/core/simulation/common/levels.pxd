"""How many pods are in each state over time, summed up for each step of a timeline.

A change at time t adds (end of step - t) to its own step and a whole step to each later one, so
changes can be booked in any order.
"""

from libc.stdint cimport int64_t

ctypedef struct Levels:
    double *changes
    double *partial_ms
    int64_t window, step
    int width


cdef inline object open_levels(Levels *levels, int64_t window, int64_t step, int width):
    """Returns the memory, which the caller must keep."""
    import numpy as np

    if min(window, step) < 1:
        raise ValueError("the window and the step must be above 0")
    memory = np.zeros((2, (window + step - 1) // step, width))
    cdef double[:, :, ::1] view = memory
    levels.changes, levels.partial_ms = &view[0, 0, 0], &view[1, 0, 0]
    levels.window, levels.step, levels.width = window, step, width
    return memory


cdef inline void add_to_level(
    Levels *levels, int level, double change, int64_t time
) noexcept nogil:
    cdef int64_t row
    if change and time < levels.window:
        row = time // levels.step
        levels.changes[row * levels.width + level] += change
        levels.partial_ms[row * levels.width + level] += (
            change * (min((row + 1) * levels.step, levels.window) - time)
        )


cdef inline object level_ms(Levels *levels, memory):
    """A row for each step, and a column for each state."""
    import numpy as np

    changes, partial_ms = memory
    edges = np.minimum(np.arange(len(changes) + 1) * levels.step, levels.window)
    # Very large sums are rounded, and so may end a little below 0.
    return ((changes.cumsum(axis=0) - changes) * np.diff(edges)[:, None] + partial_ms).clip(min=0)
