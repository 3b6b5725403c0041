"""The changes of the buffers that are still to come. Kernels know nothing else of a policy."""

from libc.stdint cimport INT64_MAX, int64_t
from libc.stdlib cimport free

from turboroom.core.simulation.common.agenda cimport resized

ctypedef struct Step:
    int64_t time, active, standby

ctypedef struct Steps:  # Zeroed, and given a `next_time` of INT64_MAX, which means that none comes.
    Step *items  # The last one only marks the end.
    size_t next
    int64_t next_time


cdef inline int open_steps(Steps *steps, const int64_t[:, ::1] rows) except -1:
    cdef Py_ssize_t count = rows.shape[0], index
    cdef int64_t before = 0
    if rows.shape[1] != 3:
        raise ValueError("need a time and two sizes for each step")
    steps.next_time = INT64_MAX
    steps.items = <Step *>resized(steps.items, (count + 1) * sizeof(Step))
    for index in range(count):
        if rows[index, 0] <= before or min(rows[index, 1], rows[index, 2]) < 0:
            raise ValueError("need rising times above 0, and no size below 0")
        before = rows[index, 0]
        steps.items[index] = Step(before, rows[index, 1], rows[index, 2])
    steps.items[count].time = INT64_MAX
    steps.next, steps.next_time = 0, steps.items[0].time
    return 0


cdef inline void close_steps(Steps *steps) noexcept nogil:
    free(steps.items)


cdef inline Step take_step(Steps *steps) noexcept nogil:
    steps.next += 1
    steps.next_time = steps.items[steps.next].time
    return steps.items[steps.next - 1]
