"""Growing arrays, and sets of up to 64 things as the bits of a word."""

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from turboroom.core.simulation.common.agenda cimport Event, Events, resized

cdef extern from *:
    int lowest_bit "__builtin_ctzll"(uint64_t) noexcept nogil
    int __builtin_clzll(uint64_t) noexcept nogil

ctypedef struct Numbers:
    int32_t *items
    int32_t count, room


cdef inline uint64_t bit(int place) noexcept nogil:
    return <uint64_t>1 << place


cdef inline int highest_bit(uint64_t bits) noexcept nogil:
    return 63 - __builtin_clzll(bits)


cdef inline int take_bit(uint64_t *bits) noexcept nogil:
    """The lowest."""
    cdef int place = lowest_bit(bits[0])
    bits[0] &= bits[0] - 1
    return place


cdef inline int push(Numbers *numbers, int32_t number) except -1 nogil:
    if numbers.count == numbers.room:
        numbers.room = 2 * numbers.room + 16
        numbers.items = <int32_t *>resized(numbers.items, numbers.room * sizeof(int32_t))
    numbers.items[numbers.count] = number
    numbers.count += 1
    return 0


cdef inline void *grown(void *memory, size_t size, size_t new_size) except NULL nogil:
    """The new part is zeroed."""
    memory = resized(memory, new_size)
    memset(<char *>memory + size, 0, new_size - size)
    return memory


cdef inline int reserve(Events *events, size_t count) except -1 nogil:
    if events.room < count:
        events.items = <Event *>resized(events.items, 2 * count * sizeof(Event))
        events.room = 2 * count
    return 0


cdef inline int sort_events(Events *events, Events *spare) except -1 nogil:
    """By time alone, and stably. Stretches that are in order cost next to nothing."""
    reserve(spare, events.count)
    merge_sort(events.items, events.count, spare.items)
    return 0


cdef inline void merge_sort(Event *items, size_t count, Event *spare) noexcept nogil:
    cdef size_t half = count // 2, left = 0, right = half, at
    cdef Event moved
    if count <= 8:
        for right in range(1, count):
            moved, at = items[right], right
            while at and items[at - 1].time > moved.time:
                items[at] = items[at - 1]
                at -= 1
            items[at] = moved
        return
    merge_sort(items, half, spare)
    merge_sort(items + half, count - half, spare)
    if items[half - 1].time <= items[half].time:
        return
    memcpy(spare, items, half * sizeof(Event))
    while left < half:
        if right < count and items[right].time < spare[left].time:
            items[left + right - half] = items[right]
            right += 1
        else:
            items[left + right - half] = spare[left]
            left += 1
