"""The pods that wait for room, in the order in which the Kubernetes scheduler tries them again.

Whenever room appears, every waiting pod is tried, and each failure doubles its backoff. So pods
that have failed equally often stay together. They are kept as a few linked stretches, and a round
costs the same however many pods wait.
"""

from libc.stdint cimport int32_t, int64_t

from turboroom.core.simulation.common.agenda cimport resized

cdef enum:
    FIRST_BACKOFF_MS = 1000
    LONGEST_BACKOFF_MS = 10_000
    ORDERING_WINDOW_MS = 1000  # Backoffs are compared by the whole second in which they end.

ctypedef struct Stretch:
    int32_t first, last, backoff
    int64_t backoff_ends  # In whole seconds.

ctypedef struct Retries:  # Zeroed, and then given `after`.
    Stretch *stretches  # In the order of their last try.
    size_t head, tail, room
    int32_t *after  # For each pod, the next of its stretch.
    int64_t count


cdef inline int add_failed(Retries *retries, int32_t pod, int64_t now) except -1 nogil:
    """A pod whose first try has just failed."""
    cdef Stretch alone = Stretch(
        pod, pod, FIRST_BACKOFF_MS, (now + FIRST_BACKOFF_MS) // ORDERING_WINDOW_MS
    )
    if retries.tail == retries.room:
        retries.room = 2 * retries.room + 16
        retries.stretches = <Stretch *>resized(retries.stretches, retries.room * sizeof(Stretch))
    append_stretch(retries, alone)
    retries.count += 1
    return 0


cdef inline void begin_round(Retries *retries, int64_t now) noexcept nogil:
    """First come those whose backoff is over, and then the rest by the second in which it ends."""
    cdef int64_t over = now // ORDERING_WINDOW_MS - 1
    cdef Stretch moved
    cdef size_t index, at
    for index in range(retries.tail):
        moved, at = retries.stretches[index], index
        moved.backoff_ends = max(moved.backoff_ends, over)
        while at and retries.stretches[at - 1].backoff_ends > moved.backoff_ends:
            retries.stretches[at] = retries.stretches[at - 1]
            at -= 1
        retries.stretches[at] = moved


cdef inline int32_t take_next(Retries *retries) noexcept nogil:
    cdef Stretch *stretch = &retries.stretches[retries.head]
    cdef int32_t pod = stretch.first
    if pod == stretch.last:
        retries.head += 1
    else:
        stretch.first = retries.after[pod]
    retries.count -= 1
    return pod


cdef inline void fail_the_rest(Retries *retries, int64_t now) noexcept nogil:
    cdef size_t head = retries.head, tail = retries.tail, index
    cdef Stretch failed
    retries.head = retries.tail = 0
    for index in range(head, tail):
        failed = retries.stretches[index]
        failed.backoff = min(2 * failed.backoff, LONGEST_BACKOFF_MS)
        failed.backoff_ends = (now + failed.backoff) // ORDERING_WINDOW_MS
        append_stretch(retries, failed)


cdef inline void append_stretch(Retries *retries, Stretch new) noexcept nogil:
    cdef Stretch *last
    if retries.tail:
        last = &retries.stretches[retries.tail - 1]
        if last.backoff == new.backoff and last.backoff_ends == new.backoff_ends:
            retries.after[last.last] = new.first
            last.last = new.last
            return
    retries.stretches[retries.tail] = new
    retries.tail += 1
