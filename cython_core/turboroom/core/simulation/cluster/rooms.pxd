"""Which nodes have room for each kind of pod, as an autoscaler sees it.

Pending pods may have any room that is not promised, also on a node that is on its way. The pods of
an unneeded node may have what is left of that on the nodes that stay.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t

from turboroom.core.simulation.cluster.lists cimport bit, lowest_bit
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
    add,
    cell_of,
    copy,
    count_within,
    has_changed,
)

ctypedef struct Rooms:  # Zeroed, and given its view.
    View view
    int64_t seen_until
    int64_t places[<int>MAX_KINDS]  # How many pods of this kind alone would fit, on all nodes.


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
    cdef int kind
    copy(room, node.free)
    add(s, room, -1, node.promised)
    if rooms.view == FOR_MOVES:
        is_open = node.stage == READY and not node.is_unneeded
        add(s, room, -1, node.moved_in)
    for kind in range(s.kind_count):
        count = <int32_t>count_within(s, room, s.kinds[kind].size) if is_open else 0
        places = &cell_of(s, index, kind).places[<int>rooms.view]
        rooms.places[kind] += count - places[0]
        places[0], word = count, word_of(s, rooms, kind, index)
        word[0] = word[0] & ~bit(index & 63) | <uint64_t>(count > 0) << (index & 63)


cdef inline uint64_t *word_of(State *s, Rooms *rooms, int kind, int32_t node) noexcept nogil:
    return &s.fits[((node >> 6) * VIEW_COUNT + rooms.view) * s.kind_count + kind]


cdef inline int32_t next_in_turn(State *s, Rooms *rooms, int kind, int32_t node) noexcept nogil:
    """The first with room after this one, going round."""
    cdef uint64_t bits
    look_at_rooms(s, rooms)
    if not rooms.places[kind]:
        return NONE
    node += 1
    while True:
        node = node if node < s.node_end else 0
        bits = word_of(s, rooms, kind, node)[0] >> (node & 63)
        if bits:
            return node + lowest_bit(bits)
        node = (node | 63) + 1


cdef inline int32_t next_with_room(
    State *s, Rooms *rooms, int kind, int32_t node, bint is_ready
) noexcept nogil:
    """The first from this one on, as of the last look."""
    cdef uint64_t bits
    while node < s.node_end:
        bits = s.marks[(node >> 6) * MARK_COUNT + IS_READY]
        bits = (word_of(s, rooms, kind, node)[0] & (bits if is_ready else ~bits)) >> (node & 63)
        if bits:
            return node + lowest_bit(bits)
        node = (node | 63) + 1
    return NONE
