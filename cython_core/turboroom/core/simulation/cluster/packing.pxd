"""Karpenter's own scheduling, with which it both provisions and tests a consolidation.

Shapes come largest first. Each pod takes the first ready node with room, or else the first that is
on its way, or else the new claim with the fewest pods, or else a claim of its own.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from turboroom.core.simulation.cluster.autoscaler cimport Allowance, nodes_within
from turboroom.core.simulation.cluster.lists cimport Numbers, bit, push, take_bit
from turboroom.core.simulation.cluster.rooms cimport Rooms, with_room
from turboroom.core.simulation.cluster.state cimport (
    FOR_PENDING,
    MAX_KINDS,
    MAX_RESOURCES,
    Kind,
    State,
    add,
    cell_of,
    clear,
    copy,
    count_within,
    holds,
)
from turboroom.core.simulation.common.agenda cimport (
    Event,
    Events,
    append,
    remove_top,
    resized,
    rise,
)

ctypedef struct Claim:
    double load[<int>MAX_RESOURCES]
    uint64_t types  # Those that hold its load.
    int64_t pod_count

ctypedef struct Packing:  # Zeroed.
    # Its input. Within a shape, the pods come in this order, and then the buffer's imaginary ones.
    int64_t moving[<int>MAX_KINDS]  # From the nodes that are left out.
    int64_t pending[<int>MAX_KINDS]
    uint64_t moving_shapes, pending_shapes
    int64_t imaginary_count
    Allowance allowance
    int32_t *left_out
    int32_t left_out_count  # Above 0 in a test.

    Claim *claims
    int32_t claim_count, claim_room
    Numbers takers, buffer_holders  # The nodes that got real pods, and imaginary ones.
    int64_t draft
    Numbers drafted  # The nodes whose `drafted_free` counts, by their `draft`.
    Events emptiest_claims


cdef inline void close_packing(Packing *p) noexcept nogil:
    free(p.claims)
    free(p.takers.items)
    free(p.drafted.items)
    free(p.buffer_holders.items)
    free(p.emptiest_claims.items)


cdef inline bint pack(State *s, Rooms *rooms, Packing *p, int32_t most_claims) except -1 nogil:
    """False if that takes more claims, or a moving pod gets neither a ready node nor a claim."""
    cdef int buffer = s.kinds[s.buffer].shape, shape
    cdef uint64_t shapes = p.moving_shapes | p.pending_shapes
    cdef int64_t imaginary, staying, left
    cdef int32_t at
    shapes |= <uint64_t>(p.imaginary_count > 0) << buffer
    p.draft += 1
    p.claim_count = p.takers.count = p.buffer_holders.count = p.drafted.count = 0
    for at in range(p.left_out_count):
        draft_of(s, p, p.left_out[at])[0] = -1  # Nothing fits.
    while shapes:
        shape = take_bit(&shapes)
        imaginary = p.imaginary_count if shape == buffer else 0
        staying = imaginary + (p.pending[shape] if p.pending_shapes >> shape & 1 else 0)
        left = staying + (p.moving[shape] if p.moving_shapes >> shape & 1 else 0)
        if p.left_out_count and not shapes:  # It does not matter where the last imaginary pods go.
            if imaginary and places_left(s, rooms, p, shape) >= left:
                left, staying, imaginary = left - imaginary, staying - imaginary, 0
        left = fill_nodes(s, rooms, p, shape, left, imaginary, True, shapes != 0)
        if left <= staying:
            left = fill_nodes(s, rooms, p, shape, left, imaginary, False, shapes != 0)
        elif fill_nodes(s, rooms, p, shape, 1, 0, False, False) == 0:
            return False
        left = open_claims(s, p, shape, fill_claims(s, p, shape, left), most_claims + 1)
        if left > staying or p.claim_count > most_claims:
            return False
    return True


cdef inline double *draft_of(State *s, Packing *p, int32_t node) except NULL nogil:
    if s.nodes[node].draft != p.draft:
        s.nodes[node].draft = p.draft
        copy(s.nodes[node].drafted_free, s.nodes[node].free)
        push(&p.drafted, node)
    return s.nodes[node].drafted_free


cdef inline int64_t places_on(State *s, Packing *p, int32_t node, int shape) noexcept nogil:
    if s.nodes[node].draft == p.draft:
        return count_within(s, s.nodes[node].drafted_free, s.kinds[shape].size)
    return cell_of(s, node, shape).places[<int>FOR_PENDING]


cdef inline int64_t places_left(State *s, Rooms *rooms, Packing *p, int shape) noexcept nogil:
    cdef int64_t count = rooms.places[shape]
    cdef int32_t at, node
    for at in range(p.drafted.count):
        node = p.drafted.items[at]
        count += places_on(s, p, node, shape) - cell_of(s, node, shape).places[<int>FOR_PENDING]
    return count


cdef inline int64_t fill_nodes(
    State *s,
    Rooms *rooms,
    Packing *p,
    int shape,
    int64_t left,
    int64_t imaginary,
    bint are_ready,
    bint are_more_to_come,
) except -1 nogil:
    """Returns how many pods are left, as do the next two."""
    cdef int32_t first = 0, node
    cdef int64_t count
    cdef uint64_t nodes
    while left and first < s.node_end:
        nodes = with_room(s, rooms, shape, first, are_ready)
        while left and nodes:
            node = first + take_bit(&nodes)
            count = min(left, places_on(s, p, node, shape))
            if not count:
                continue
            if are_more_to_come:
                add(s, draft_of(s, p, node), -count, s.kinds[shape].size)
            if left > imaginary:
                push(&p.takers, node)
            left -= count
            if left < imaginary:
                push(&p.buffer_holders, node)
        first += 64
    return left


cdef inline int64_t fill_claims(State *s, Packing *p, int kind, int64_t left) except -1 nogil:
    cdef Events *heap = &p.emptiest_claims
    cdef double load[<int>MAX_RESOURCES]
    cdef Claim *claim
    cdef uint64_t types
    cdef int32_t index
    heap.count = 0
    for index in range(p.claim_count if left else 0):
        enter_heap(heap, Event(p.claims[index].pod_count, index))
    while left and heap.count:
        index = <int32_t>heap.items[0].id
        claim = &p.claims[index]
        remove_top(heap)
        copy(load, claim.load)
        add(s, load, 1, s.kinds[kind].size)
        types = types_that_hold(s, claim.types, load)
        if types:
            copy(claim.load, load)
            claim.types, claim.pod_count, left = types, claim.pod_count + 1, left - 1
            enter_heap(heap, Event(claim.pod_count, index))
    return left


cdef inline int64_t open_claims(
    State *s, Packing *p, int index, int64_t left, int32_t most
) except -1 nogil:
    """Each fills towards its largest type, and is charged as that against the limit."""
    cdef Kind *kind = &s.kinds[index]
    cdef double largest[<int>MAX_RESOURCES]
    cdef uint64_t types, allowed
    cdef int64_t count
    cdef Claim *claim
    cdef int type, each
    while left and p.claim_count < most:
        types, allowed, count = kind.types, 0, 0
        clear(largest)
        while types:
            type = take_bit(&types)
            if nodes_within(s, &p.allowance, type):
                allowed |= bit(type)
                count = max(count, count_within(s, s.types[type].room, kind.size))
                for each in range(s.width):
                    largest[each] = max(largest[each], s.types[type].room[each])
        if not allowed:
            break
        add(s, p.allowance.amounts, -1, largest)
        p.allowance.node_count -= 1
        if p.claim_count == p.claim_room:
            p.claim_room = 2 * p.claim_room + 16
            p.claims = <Claim *>resized(p.claims, p.claim_room * sizeof(Claim))
        claim = &p.claims[p.claim_count]
        p.claim_count += 1
        claim.pod_count = min(count, left)
        clear(claim.load)
        add(s, claim.load, claim.pod_count, kind.size)
        claim.types = types_that_hold(s, allowed, claim.load)
        left -= claim.pod_count
    return left


cdef inline uint64_t types_that_hold(State *s, uint64_t types, double *load) noexcept nogil:
    cdef uint64_t found = 0
    cdef int type
    while types:
        type = take_bit(&types)
        found |= <uint64_t>holds(s, s.types[type].room, load) << type
    return found


cdef inline int enter_heap(Events *heap, Event event) except -1 nogil:
    append(heap, event)
    rise(heap.items, heap.count - 1, event)
    return 0
