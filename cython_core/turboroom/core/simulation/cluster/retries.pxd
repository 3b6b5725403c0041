"""The pods that wait for room, in the order in which the Kubernetes scheduler tries them again.

Whenever room appears, every waiting pod is tried, and each failure doubles its backoff up to a
limit. Pods at that limit keep their order from then on. So a round goes through the young pods
alone, and of the old ones only through those that get a node.
"""

from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from turboroom.core.simulation.cluster.lists cimport bit, sort_events, take_bit
from turboroom.core.simulation.cluster.state cimport MAX_KINDS, NONE, Pod, State
from turboroom.core.simulation.common.agenda cimport (
    Event,
    Events,
    append,
    is_before,
    remove_top,
    rise,
)

cdef enum:
    YOUNG_FAILURES = 4  # After which the backoff is 1, 2, 4 and 8 s.
    LONGEST_BACKOFF_SECONDS = 10
    RANK_BITS = 8

ctypedef struct Retries:  # Zeroed. A *key* is the second in which a backoff ends, and the rank.
    Events young  # Keys and pods. Those of one rank are in the order of their turns.
    Events old[<int>MAX_KINDS]  # Heaps of turns and pods.
    uint64_t old_kinds
    int64_t old_backoff_ends, first_turn, last_turn
    Events spare
    size_t next_young, kept_count  # Within a round.


cdef inline void close_retries(Retries *retries) noexcept nogil:
    cdef int kind
    free(retries.young.items)
    free(retries.spare.items)
    for kind in range(MAX_KINDS):
        free(retries.old[kind].items)


cdef inline int add_failed(State *s, Retries *retries, int32_t pod, int64_t now) except -1 nogil:
    """A pod whose first try has just failed."""
    retries.last_turn += 1
    s.pods[pod].turn, s.pods[pod].failures, s.pods[pod].ends = retries.last_turn, 1, now // 1000 + 1
    return append(&retries.young, Event(0, pod))


cdef inline int begin_round(State *s, Retries *retries, int64_t now) except -1 nogil:
    """First come those whose backoff is over, and then the rest by the second in which it ends."""
    cdef int64_t over = now // 1000 - 1
    cdef size_t at
    cdef Pod *pod
    retries.old_backoff_ends = max(retries.old_backoff_ends, over)
    for at in range(retries.young.count):
        pod = &s.pods[retries.young.items[at].id]
        retries.young.items[at].time = key_of(s, max(pod.ends, over), pod.kind)
    retries.next_young = retries.kept_count = 0
    return sort_events(&retries.young, &retries.spare)


cdef inline int64_t key_of(State *s, int64_t backoff_ends, int kind) noexcept nogil:
    return backoff_ends << RANK_BITS | s.kinds[kind].rank


cdef inline int32_t next_to_try(State *s, Retries *retries, uint64_t hopeless) noexcept nogil:
    """Pods of the hopeless kinds fail untried. It stays the next until it is taken out."""
    cdef Event best = Event(INT64_MAX, 0), other
    cdef Event *young = retries.young.items
    cdef int32_t pod = NONE
    cdef uint64_t kinds = retries.old_kinds & ~hopeless
    cdef int kind
    while retries.next_young < retries.young.count:
        if not hopeless >> s.pods[young[retries.next_young].id].kind & 1:
            pod = <int32_t>young[retries.next_young].id
            best = Event(young[retries.next_young].time, s.pods[pod].turn)
            break
        young[retries.kept_count] = young[retries.next_young]
        retries.kept_count += 1
        retries.next_young += 1
    while kinds:
        kind = take_bit(&kinds)
        other = Event(key_of(s, retries.old_backoff_ends, kind), retries.old[kind].items[0].time)
        if is_before(other, best):
            best, pod = other, <int32_t>retries.old[kind].items[0].id
    return pod


cdef inline void take_out(State *s, Retries *retries, int32_t pod) noexcept nogil:
    cdef int kind = s.pods[pod].kind
    if s.pods[pod].failures <= YOUNG_FAILURES:
        retries.next_young += 1
        return
    remove_top(&retries.old[kind])
    if not retries.old[kind].count:
        retries.old_kinds &= ~bit(kind)


cdef inline int end_round(State *s, Retries *retries, int64_t now) except -1 nogil:
    """The young pods that failed get turns before or after all old ones, as they were tried."""
    cdef Event *young = retries.young.items
    cdef Events *heap
    cdef Pod *pod
    cdef size_t at
    cdef int64_t earlier_turn
    retries.first_turn -= retries.kept_count
    earlier_turn, retries.young.count = retries.first_turn, 0
    for at in range(retries.kept_count):
        pod = &s.pods[young[at].id]
        if young[at].time >> RANK_BITS < retries.old_backoff_ends:
            pod.turn = earlier_turn
            earlier_turn += 1
        elif young[at].time >> RANK_BITS > retries.old_backoff_ends:
            retries.last_turn += 1
            pod.turn = retries.last_turn
        pod.ends = now // 1000 + (1 << pod.failures)
        pod.failures += 1
        if pod.failures <= YOUNG_FAILURES:
            young[retries.young.count] = young[at]
            retries.young.count += 1
        else:
            heap = &retries.old[<int>pod.kind]
            append(heap, young[at])
            rise(heap.items, heap.count - 1, Event(pod.turn, young[at].id))
            retries.old_kinds |= bit(pod.kind)
    retries.old_backoff_ends = now // 1000 + LONGEST_BACKOFF_SECONDS
    return 0
