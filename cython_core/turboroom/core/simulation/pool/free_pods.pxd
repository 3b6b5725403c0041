"""A pool's running pods that have no request. The newest is taken, and the first due retires.

Pods are numbered as they become ready. A warm pod is due after the idle timeout, and any other once
the active buffer shrinks. So within each kind the order by number is the order by deadline, and a
queue with two ends is all that it needs.
"""

from libc.stdint cimport INT64_MAX, int64_t
from libc.stdlib cimport free
from libc.string cimport memmove

from turboroom.core.simulation.common.agenda cimport Event, Events, append, is_before

ctypedef struct Queue:  # An item is a pod's deadline and number.
    Events pods
    size_t first

ctypedef struct FreePods:  # Zeroed.
    Queue warm, kept
    int64_t count, next_number


cdef inline void close_free_pods(FreePods *all) noexcept nogil:
    free(all.warm.pods.items)
    free(all.kept.pods.items)


cdef inline int add_pod(FreePods *all, Queue *queue, int64_t deadline) except -1 nogil:
    cdef Events *pods = &queue.pods
    if pods.count == pods.room and 2 * queue.first > pods.count:
        pods.count -= queue.first
        memmove(pods.items, pods.items + queue.first, pods.count * sizeof(Event))
        queue.first = 0
    all.count += 1
    all.next_number += 1
    return append(pods, Event(deadline, all.next_number))


cdef inline void take_newest(FreePods *all) noexcept nogil:
    cdef Queue *queue = &all.warm if newest(&all.warm) > newest(&all.kept) else &all.kept
    queue.pods.count -= 1
    all.count -= 1


cdef inline int64_t first_deadline(FreePods *all) noexcept nogil:
    return min(oldest(&all.warm).time, oldest(&all.kept).time)


cdef inline void take_first_due(FreePods *all) noexcept nogil:
    cdef Queue *queue = &all.warm if is_before(oldest(&all.warm), oldest(&all.kept)) else &all.kept
    queue.first += 1
    all.count -= 1


cdef inline void make_kept_pods_due(FreePods *all, int64_t now) noexcept nogil:
    cdef size_t at = all.kept.pods.count
    while at > all.kept.first and all.kept.pods.items[at - 1].time == INT64_MAX:
        at -= 1
        all.kept.pods.items[at].time = now


cdef inline int64_t newest(Queue *queue) noexcept nogil:
    return queue.pods.items[queue.pods.count - 1].id if queue.first < queue.pods.count else 0


cdef inline Event oldest(Queue *queue) noexcept nogil:
    return queue.pods.items[queue.first] if queue.first < queue.pods.count else Event(INT64_MAX, 0)
