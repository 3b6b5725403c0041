"""Karpenter's own scheduling, with which it both provisions and tests a consolidation.

Kinds come largest first. Each pod takes the first ready node with room, or else the first that is
on its way, or else the new claim with the fewest pods, or else a claim of its own.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from turboroom.core.simulation.cluster.autoscaler cimport Allowance, nodes_within
from turboroom.core.simulation.cluster.lists cimport Numbers, bit, push, take_bit
from turboroom.core.simulation.cluster.rooms cimport Rooms, next_with_room
from turboroom.core.simulation.cluster.state cimport (
    MAX_KINDS,
    MAX_RESOURCES,
    NONE,
    Kind,
    Node,
    State,
    add,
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
    # Its input. Within a kind, the pods come in this order, and then the buffer's imaginary ones.
    int64_t moving[<int>MAX_KINDS]  # From the nodes that are left out.
    int64_t pending[<int>MAX_KINDS]
    uint64_t moving_kinds, pending_kinds
    int64_t imaginary_count
    Allowance allowance

    Claim *claims
    int32_t claim_count, claim_room
    Numbers takers, buffer_holders  # The nodes that got real pods, and imaginary ones.
    int64_t draft
    Events emptiest_claims


cdef inline void close_packing(Packing *p) noexcept nogil:
    free(p.claims)
    free(p.takers.items)
    free(p.buffer_holders.items)
    free(p.emptiest_claims.items)


cdef inline bint pack(State *s, Rooms *rooms, Packing *p, int32_t most_claims) except -1 nogil:
    """False if that takes more claims, or a moving pod gets neither a ready node nor a claim."""
    cdef uint64_t kinds = p.moving_kinds | p.pending_kinds
    cdef int64_t imaginary, staying, left
    cdef int kind
    kinds |= <uint64_t>(p.imaginary_count > 0) << s.buffer
    p.draft += 1
    p.claim_count = p.takers.count = p.buffer_holders.count = 0
    while kinds:
        kind = take_bit(&kinds)
        imaginary = p.imaginary_count if kind == s.buffer else 0
        staying = imaginary + (p.pending[kind] if p.pending_kinds >> kind & 1 else 0)
        left = staying + (p.moving[kind] if p.moving_kinds >> kind & 1 else 0)
        left = fill_nodes(s, rooms, p, kind, left, imaginary, True)
        if left > staying:
            if fill_nodes(s, rooms, p, kind, 1, 0, False) == 0:
                return False
        else:
            left = fill_nodes(s, rooms, p, kind, left, imaginary, False)
        left = open_claims(s, p, kind, fill_claims(s, p, kind, left), most_claims + 1)
        if left > staying or p.claim_count > most_claims:
            return False
    return True


cdef inline int64_t fill_nodes(
    State *s, Rooms *rooms, Packing *p, int kind, int64_t left, int64_t imaginary, bint are_ready
) except -1 nogil:
    """Returns how many pods are left, as do the next two."""
    cdef int32_t index = NONE
    cdef int64_t count
    cdef Node *node
    while left:
        index = next_with_room(s, rooms, kind, index + 1, are_ready)
        if index == NONE:
            break
        node = &s.nodes[index]
        if node.is_left_out:
            continue
        if node.draft != p.draft:
            node.draft = p.draft
            copy(node.drafted_free, node.free)
        count = min(left, count_within(s, node.drafted_free, s.kinds[kind].size))
        if count:
            add(s, node.drafted_free, -count, s.kinds[kind].size)
            if left > imaginary:
                push(&p.takers, index)
            left -= count
            if left < imaginary:
                push(&p.buffer_holders, index)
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
