"""Events by rising time, and by id within an instant.

Most come in order, and pass through a ring at no cost. A heap of all the others would miss the
cache at every level, so it holds only those up to a horizon. The rest lie unsorted in buckets, by
the highest bit in which their time differs from it, as in a radix heap.
"""

from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

cdef extern from *:
    int __builtin_clzll(uint64_t) noexcept nogil
    int __builtin_ctzll(uint64_t) noexcept nogil

cdef enum:
    BUCKET_COUNT = 63
    FEW = 32  # A bucket of so few is not worth splitting.

ctypedef struct Event:
    int64_t time
    int64_t id

ctypedef struct Events:
    Event *items
    size_t count, room

ctypedef struct Agenda:  # Zeroed, and then opened.
    Event first  # Its time is INT64_MAX if there is none.
    bint first_is_in_ring
    Event *ring
    size_t head, tail, ring_room
    Event first_of_others
    int64_t horizon
    Events heap
    uint64_t filled_buckets
    Events buckets[BUCKET_COUNT]


cdef inline void *resized(void *memory, size_t size) except NULL nogil:
    memory = realloc(memory, size)
    if memory == NULL:
        with gil:
            raise MemoryError
    return memory


cdef inline bint is_before(Event a, Event b) noexcept nogil:
    return (a.time < b.time) | ((a.time == b.time) & (a.id < b.id))


cdef inline int open_agenda(Agenda *agenda) except -1 nogil:
    agenda.first.time = agenda.first_of_others.time = INT64_MAX
    agenda.ring, agenda.ring_room = <Event *>resized(NULL, FEW * sizeof(Event)), FEW
    return 0


cdef inline void close_agenda(Agenda *agenda) noexcept nogil:
    cdef int bit
    free(agenda.ring)
    free(agenda.heap.items)
    for bit in range(BUCKET_COUNT):
        free(agenda.buckets[bit].items)


cdef inline int schedule(Agenda *agenda, int64_t time, int64_t id) except -1 nogil:
    cdef Event event
    cdef size_t room = agenda.ring_room
    event.time, event.id = time, id
    cdef bint is_in_order = agenda.head == agenda.tail or not is_before(
        event, agenda.ring[(agenda.tail - 1) & (room - 1)]
    )
    if is_before(event, agenda.first):
        agenda.first, agenda.first_is_in_ring = event, is_in_order
    if not is_in_order:
        if is_before(event, agenda.first_of_others):
            agenda.first_of_others = event
        return file_away(agenda, event)
    if agenda.tail - agenda.head == room:
        # With a copy in the new half, each event is where the wider mask looks for it.
        agenda.ring = <Event *>resized(agenda.ring, 2 * room * sizeof(Event))
        memcpy(agenda.ring + room, agenda.ring, room * sizeof(Event))
        agenda.ring_room = room = 2 * room
    agenda.ring[agenda.tail & (room - 1)] = event
    agenda.tail += 1
    return 0


cdef inline int64_t take_first(Agenda *agenda) except -1 nogil:
    """Returns its id."""
    cdef int64_t id = agenda.first.id
    cdef Event in_ring
    if agenda.first_is_in_ring:
        agenda.head += 1
    else:
        take_first_of_others(agenda)
    agenda.first, agenda.first_is_in_ring = agenda.first_of_others, False
    if agenda.head != agenda.tail:
        in_ring = agenda.ring[agenda.head & (agenda.ring_room - 1)]
        if is_before(in_ring, agenda.first):
            agenda.first, agenda.first_is_in_ring = in_ring, True
    return id


cdef inline int append(Events *events, Event event) except -1 nogil:
    if events.count == events.room:
        events.items = <Event *>resized(events.items, (2 * events.room + FEW) * sizeof(Event))
        events.room = 2 * events.room + FEW
    events.items[events.count] = event
    events.count += 1
    return 0


cdef inline int file_away(Agenda *agenda, Event event) except -1 nogil:
    cdef int bit
    if event.time <= agenda.horizon:
        append(&agenda.heap, event)
        rise(agenda.heap.items, agenda.heap.count - 1, event)
        return 0
    bit = 63 - __builtin_clzll(event.time ^ agenda.horizon)
    agenda.filled_buckets |= <uint64_t>1 << bit
    return append(&agenda.buckets[bit], event)


cdef inline int take_first_of_others(Agenda *agenda) except -1 nogil:
    cdef Events *bucket
    cdef size_t at
    if not agenda.heap.count:
        move_horizon(agenda)
    remove_top(&agenda.heap)
    if agenda.heap.count:
        agenda.first_of_others = agenda.heap.items[0]
        return 0
    agenda.first_of_others.time = INT64_MAX
    if agenda.filled_buckets:
        bucket = &agenda.buckets[__builtin_ctzll(agenda.filled_buckets)]
        for at in range(bucket.count):
            if is_before(bucket.items[at], agenda.first_of_others):
                agenda.first_of_others = bucket.items[at]
    return 0


cdef inline int move_horizon(Agenda *agenda) except -1 nogil:
    """Into the nearest bucket, whose events then go to the heap or to nearer buckets."""
    cdef int bit = __builtin_ctzll(agenda.filled_buckets)
    cdef Events *bucket = &agenda.buckets[bit]
    cdef size_t at
    agenda.horizon = agenda.first_of_others.time
    if bucket.count <= FEW:
        agenda.horizon |= (<int64_t>1 << bit) - 1
    agenda.filled_buckets &= ~(<uint64_t>1 << bit)
    for at in range(bucket.count):
        file_away(agenda, bucket.items[at])
    bucket.count = 0
    return 0


cdef inline void rise(Event *heap, size_t at, Event event) noexcept nogil:
    while at and is_before(event, heap[(at - 1) >> 1]):
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = event


cdef inline void remove_top(Events *heap) noexcept nogil:
    """The gap sinks to the bottom with no branch to mispredict, and the last event fills it."""
    cdef size_t at = 0, child = 1
    heap.count -= 1
    while child < heap.count:
        child += (child + 1 < heap.count) & is_before(heap.items[child + 1], heap.items[child])
        heap.items[at] = heap.items[child]
        at, child = child, 2 * child + 1
    rise(heap.items, at, heap.items[heap.count])
