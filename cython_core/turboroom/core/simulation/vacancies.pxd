"""The running nodes that have a free slot, in the order in which requests take them.

Nodes are numbered as they become ready. Those in use are in a heap by free slots, then by
falling number. The empty ones, which can be very many, are bits in a tree of words.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from turboroom.core.simulation.agenda cimport resized

cdef extern from *:
    int __builtin_clzll(uint64_t) noexcept nogil

cdef enum:
    DEPTH = 5  # For 2**30 nodes.

ctypedef struct Node:
    int64_t deadline
    int32_t free
    int32_t place  # In the heap. -1: it has never held a pod.

ctypedef struct Vacancies:  # Zeroed, and then opened.
    int32_t slots  # Of one node.
    Node *nodes
    size_t count, room
    uint64_t *heap
    size_t heap_size
    uint64_t *bits[DEPTH]


cdef inline int open_vacancies(Vacancies *all, int32_t slots) except -1 nogil:
    all.slots = slots
    return make_room(all)


cdef inline void close_vacancies(Vacancies *all) noexcept nogil:
    cdef int level
    free(all.nodes)
    free(all.heap)
    for level in range(DEPTH):
        free(all.bits[level])


cdef inline int make_room(Vacancies *all) except -1 nogil:
    cdef size_t room = 2 * all.room if all.room else 256, had, words
    cdef int level
    all.nodes = <Node *>resized(all.nodes, room * sizeof(Node))
    all.heap = <uint64_t *>resized(all.heap, room * sizeof(uint64_t))
    for level in range(DEPTH):
        had = (all.room >> 6 * (level + 1)) + 1 if all.room else 0
        words = (room >> 6 * (level + 1)) + 1
        all.bits[level] = <uint64_t *>resized(all.bits[level], words * sizeof(uint64_t))
        memset(all.bits[level] + had, 0, (words - had) * sizeof(uint64_t))
    all.room = room
    return 0


cdef inline int64_t add_node(Vacancies *all) except -1 nogil:
    cdef size_t number = all.count
    if number == all.room:
        make_room(all)
    all.count += 1
    all.nodes[number].deadline, all.nodes[number].place = -1, -1
    mark_empty(all, number)
    return number


cdef inline void remove_empty(Vacancies *all, size_t number) noexcept nogil:
    cdef int level
    all.nodes[number].free, all.nodes[number].deadline = 0, -1
    for level in range(DEPTH):
        all.bits[level][number >> 6] &= ~(<uint64_t>1 << (number & 63))
        number >>= 6
        if all.bits[level][number]:
            return


cdef inline size_t take_slot(Vacancies *all) noexcept nogil:
    """There must be one. Returns its node."""
    cdef size_t number = 0
    cdef int level
    if all.heap_size:
        number = number_in(all.heap[0])
        all.nodes[number].free -= 1
        if all.nodes[number].free:
            all.heap[0] = key_of(all, number)
        else:
            leave_heap(all, 0)
        return number
    for level in range(DEPTH - 1, -1, -1):
        number = number << 6 | <size_t>(63 - __builtin_clzll(all.bits[level][number]))
    remove_empty(all, number)
    all.nodes[number].free, all.nodes[number].place = all.slots - 1, 0
    if all.slots > 1:
        all.heap[0], all.heap_size = key_of(all, number), 1
    return number


cdef inline bint give_back(Vacancies *all, size_t number) noexcept nogil:
    """Whether that leaves the node empty."""
    cdef Node *node = &all.nodes[number]
    node.free += 1
    if node.free == all.slots:
        if all.slots > 1:
            leave_heap(all, node.place)
        mark_empty(all, number)
        return True
    if node.free == 1:
        node.place = all.heap_size
        all.heap_size += 1
    settle(all, node.place, key_of(all, number))
    return False


cdef inline void mark_empty(Vacancies *all, size_t number) noexcept nogil:
    cdef int level
    cdef uint64_t before
    all.nodes[number].free = all.slots
    for level in range(DEPTH):
        before = all.bits[level][number >> 6]
        all.bits[level][number >> 6] = before | <uint64_t>1 << (number & 63)
        if before:
            return
        number >>= 6


cdef inline uint64_t key_of(Vacancies *all, size_t number) noexcept nogil:
    return <uint64_t>all.nodes[number].free << 32 | <uint32_t>~number


cdef inline size_t number_in(uint64_t key) noexcept nogil:
    return <uint32_t>~key


cdef inline void leave_heap(Vacancies *all, size_t at) noexcept nogil:
    all.heap_size -= 1
    if at < all.heap_size:
        settle(all, at, all.heap[all.heap_size])


cdef inline void settle(Vacancies *all, size_t at, uint64_t key) noexcept nogil:
    """Put the key into the gap, and move it up or down to where it belongs."""
    cdef uint64_t *heap = all.heap
    cdef size_t other
    while at and key < heap[(at - 1) >> 1]:
        other = (at - 1) >> 1
        heap[at], all.nodes[number_in(heap[other])].place = heap[other], at
        at = other
    while 2 * at + 1 < all.heap_size:
        other = 2 * at + 1
        if other + 1 < all.heap_size:
            other += heap[other + 1] < heap[other]
        if key < heap[other]:
            break
        heap[at], all.nodes[number_in(heap[other])].place = heap[other], at
        at = other
    heap[at], all.nodes[number_in(key)].place = key, at
