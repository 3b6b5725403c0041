"""Which nodes have room for each shape of pod, as an autoscaler sees it.

Pending pods may have any room that is not promised, also on a node that is on its way. The pods of
an unneeded node may have what is left of that on the nodes that stay.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t

from turboroom.core.simulation.cluster.lists cimport bit, lowest_bit, take_bit
from turboroom.core.simulation.cluster.state cimport (
    FOR_MOVES,
    IS_READY,
    MARK_COUNT,
    MAX_KINDS,
    MAX_RESOURCES,
    NONE,
    ORDERED,
    READY,
    VIEW_COUNT,
    Node,
    State,
    View,
    cell_of,
    count_within,
    has_changed,
)

ctypedef struct Rooms:  # Zeroed, and given its view.
    View view
    int64_t seen_until
    int64_t places[<int>MAX_KINDS]  # How many pods of a shape alone would fit, on all nodes.


cdef inline void look_at_rooms(State *s, Rooms *rooms) noexcept nogil:
    cdef int32_t node = s.newest_change
    while has_changed(s, node, rooms.seen_until):
        count_places(s, rooms, node)
        node = s.nodes[node].older
    rooms.seen_until = s.clock


cdef inline void count_places(State *s, Rooms *rooms, int32_t index) noexcept nogil:
    cdef Node *node = &s.nodes[index]
    cdef double room[<int>MAX_RESOURCES]
    cdef bint is_open = node.stage == READY or node.stage == ORDERED
    cdef int32_t count
    cdef int32_t *places
    cdef uint64_t *word
    cdef uint64_t shapes = s.shapes
    cdef int shape, each
    if rooms.view == FOR_MOVES:
        is_open = node.stage == READY and not node.is_unneeded
    for each in range(s.width):
        room[each] = node.free[each] - node.promised[each]
        room[each] -= node.moved_in[each] if rooms.view == FOR_MOVES else 0
    while shapes:
        shape = take_bit(&shapes)
        count = <int32_t>count_within(s, room, s.kinds[shape].size) if is_open else 0
        places = &cell_of(s, index, shape).places[<int>rooms.view]
        if count != places[0]:
            rooms.places[shape] += count - places[0]
            places[0], word = count, word_of(s, rooms, shape, index)
            word[0] = word[0] & ~bit(index & 63) | <uint64_t>(count > 0) << (index & 63)


cdef inline uint64_t *word_of(State *s, Rooms *rooms, int shape, int32_t node) noexcept nogil:
    return &s.fits[((node >> 6) * VIEW_COUNT + rooms.view) * s.kind_count + shape]


cdef inline int32_t next_in_turn(State *s, Rooms *rooms, int kind, int32_t node) noexcept nogil:
    """The first with room after this one, going round."""
    cdef uint64_t bits
    cdef int shape = s.kinds[kind].shape
    look_at_rooms(s, rooms)
    if not rooms.places[shape]:
        return NONE
    node += 1
    while True:
        node = node if node < s.node_end else 0
        bits = word_of(s, rooms, shape, node)[0] >> (node & 63)
        if bits:
            return node + lowest_bit(bits)
        node = (node | 63) + 1


cdef inline uint64_t with_room(
    State *s, Rooms *rooms, int shape, int32_t first, bint are_ready
) noexcept nogil:
    """Of the 64 nodes from the first on, as of the last look."""
    cdef uint64_t ready = s.marks[(first >> 6) * MARK_COUNT + IS_READY]
    return word_of(s, rooms, shape, first)[0] & (ready if are_ready else ~ready)
