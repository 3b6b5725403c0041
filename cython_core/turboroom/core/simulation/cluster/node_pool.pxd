"""The nodes that the scheduler can use, ranked by how full they are.

A ranking is an array by falling use, with the end of each level of use. A pod that comes or goes
moves its node to the edge of its level with one swap, and the emptiest and fullest are at hand.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from turboroom.core.simulation.common.agenda cimport resized
from turboroom.core.simulation.common.draws cimport draw_below

cdef enum:
    NONE = -1

ctypedef struct Node:
    int32_t serial  # Nodes are numbered as they become ready. NONE: it has left the pool.
    int32_t used, balloons  # The balloons count as used.
    int32_t place  # In its ranking.
    int32_t first_pod  # With evictable pods: the newest, which leads to the others.
    # The rest is for removals.pxd.
    int32_t previous, next
    char stage, is_tainted, is_changed, is_blocked
    int64_t removable_at

ctypedef struct Numbers:
    int32_t *items
    size_t count, room

ctypedef struct Ranking:
    Numbers order
    int32_t *ends  # For each use, how many nodes have at least that.

ctypedef struct Pool:  # Zeroed, and then opened.
    Node *nodes
    size_t node_room, node_end
    Numbers spare  # Indexes into `nodes` that can be used again.
    Numbers changed  # The nodes whose pods have changed since the autoscaler last looked.
    Ranking rankings[2]  # The second holds the nodes with a soft taint.
    int32_t slots, next_serial
    int64_t free, node_count
    bint packs
    uint64_t ties


cdef inline int push(Numbers *numbers, int32_t number) except -1 nogil:
    if numbers.count == numbers.room:
        numbers.room = 2 * numbers.room + 32
        numbers.items = <int32_t *>resized(numbers.items, numbers.room * sizeof(int32_t))
    numbers.items[numbers.count] = number
    numbers.count += 1
    return 0


cdef inline int open_pool(Pool *pool, int32_t slots, bint packs, uint64_t seed) except -1 nogil:
    cdef size_t size = (slots + 2) * sizeof(int32_t)
    cdef int index
    pool.slots, pool.packs, pool.ties = slots, packs, seed
    for index in range(2):
        pool.rankings[index].ends = <int32_t *>memset(resized(NULL, size), 0, size)
    return 0


cdef inline void close_pool(Pool *pool) noexcept nogil:
    cdef int index
    free(pool.nodes)
    free(pool.spare.items)
    free(pool.changed.items)
    for index in range(2):
        free(pool.rankings[index].order.items)
        free(pool.rankings[index].ends)


cdef inline int64_t ticket_of(Pool *pool, int32_t node) noexcept nogil:
    """Names a node for later, when its index may be another's. Older nodes' tickets are lower."""
    return <int64_t>pool.nodes[node].serial << 32 | node


cdef inline bint is_current(Pool *pool, int64_t ticket) noexcept nogil:
    return pool.nodes[<int32_t>ticket].serial == ticket >> 32


cdef inline int32_t add_node(Pool *pool) except -1 nogil:
    cdef int32_t node
    if pool.spare.count:
        pool.spare.count -= 1
        node = pool.spare.items[pool.spare.count]
    else:
        if pool.node_end == pool.node_room:
            pool.node_room = 2 * pool.node_room + 32
            pool.nodes = <Node *>resized(pool.nodes, pool.node_room * sizeof(Node))
        node = <int32_t>pool.node_end
        pool.node_end += 1
    memset(&pool.nodes[node], 0, sizeof(Node))
    pool.nodes[node].serial, pool.nodes[node].first_pod = pool.next_serial, NONE
    pool.next_serial += 1
    pool.node_count += 1
    pool.free += pool.slots
    enter_ranking(pool, node)
    mark_changed(pool, node)
    return node


cdef inline void withdraw(Pool *pool, int32_t node) noexcept nogil:
    """No pod is placed on it any more. Its index stays taken until `forget`."""
    leave_ranking(pool, node)
    pool.free -= pool.slots - pool.nodes[node].used
    pool.node_count -= 1
    pool.nodes[node].serial = NONE


cdef inline int forget(Pool *pool, int32_t node) except -1 nogil:
    return push(&pool.spare, node)


cdef inline int32_t choose_node(Pool *pool) noexcept nogil:
    """There must be a free slot. A node with a soft taint is the last resort."""
    cdef Ranking *ranking = &pool.rankings[0]
    if ranking.ends[pool.slots] == ranking.ends[0]:
        ranking = &pool.rankings[1]
    cdef int32_t edge = ranking.ends[pool.slots] if pool.packs else ranking.ends[0] - 1
    cdef int32_t used = pool.nodes[ranking.order.items[edge]].used
    cdef int32_t first = ranking.ends[used + 1]
    return ranking.order.items[first + draw_below(&pool.ties, ranking.ends[used] - first)]


cdef inline int take_slot(Pool *pool, int32_t node) except -1 nogil:
    rank_up(pool, node, pool.nodes[node].used)
    pool.nodes[node].used += 1
    pool.free -= 1
    return mark_changed(pool, node)


cdef inline int free_slot(Pool *pool, int32_t node) except -1 nogil:
    rank_down(pool, node, pool.nodes[node].used)
    pool.nodes[node].used -= 1
    pool.free += 1
    return mark_changed(pool, node)


cdef inline int set_taint(Pool *pool, int32_t node, bint is_tainted) except -1 nogil:
    leave_ranking(pool, node)
    pool.nodes[node].is_tainted = is_tainted
    return enter_ranking(pool, node)


cdef inline int mark_changed(Pool *pool, int32_t node) except -1 nogil:
    if not pool.nodes[node].is_changed:
        pool.nodes[node].is_changed = True
        push(&pool.changed, node)
    return 0


cdef inline int enter_ranking(Pool *pool, int32_t node) except -1 nogil:
    cdef Ranking *ranking = &pool.rankings[<int>pool.nodes[node].is_tainted]
    cdef int32_t used
    pool.nodes[node].place = ranking.ends[0]
    ranking.ends[0] += 1
    push(&ranking.order, node)
    for used in range(pool.nodes[node].used):
        rank_up(pool, node, used)
    return 0


cdef inline void leave_ranking(Pool *pool, int32_t node) noexcept nogil:
    cdef int32_t used
    for used in range(pool.nodes[node].used, -1, -1):
        rank_down(pool, node, used)
    pool.rankings[<int>pool.nodes[node].is_tainted].order.count -= 1


cdef inline void rank_up(Pool *pool, int32_t node, int32_t used) noexcept nogil:
    cdef Ranking *ranking = &pool.rankings[<int>pool.nodes[node].is_tainted]
    move_to(pool, ranking, node, ranking.ends[used + 1])
    ranking.ends[used + 1] += 1


cdef inline void rank_down(Pool *pool, int32_t node, int32_t used) noexcept nogil:
    cdef Ranking *ranking = &pool.rankings[<int>pool.nodes[node].is_tainted]
    ranking.ends[used] -= 1
    move_to(pool, ranking, node, ranking.ends[used])


cdef inline void move_to(Pool *pool, Ranking *ranking, int32_t node, int32_t place) noexcept nogil:
    cdef int32_t other = ranking.order.items[place], old_place = pool.nodes[node].place
    ranking.order.items[old_place], pool.nodes[other].place = other, old_place
    ranking.order.items[place], pool.nodes[node].place = node, place
