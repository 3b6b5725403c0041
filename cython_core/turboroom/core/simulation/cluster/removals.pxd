"""Which nodes the autoscaler finds unneeded, and which of them it may remove by now.

The real one looks at every node in each loop. All pods here are of one size, so whether pods fit
elsewhere is a matter of counting, and only the nodes that have changed need a second look.
"""

from libc.stdint cimport INT64_MAX, int32_t, int64_t
from libc.stdlib cimport free, qsort

from turboroom.core.simulation.common.agenda cimport (
    Agenda,
    Event,
    Events,
    append,
    close_agenda,
    open_agenda,
    schedule,
    take_first,
)
from turboroom.core.simulation.cluster.node_pool cimport (
    NONE,
    Node,
    Pool,
    is_current,
    mark_changed,
    set_taint,
    ticket_of,
)

# A node's stage is NEEDED, or one of the three others plus one of the two kinds.
cdef enum:
    NEEDED = 0
    HELD = 2  # It could go, if there were room elsewhere for its pods and the buffer.
    UNNEEDED = 4
    RIPE = 6  # Unneeded for the whole delay.
    STAGE_COUNT = 8

    EMPTY = 0
    OCCUPIED = 1

ctypedef struct Line:  # The nodes of one stage, in the order in which they reached it.
    int32_t first, last
    int64_t count

ctypedef struct Removals:  # Zeroed, given its settings, and then opened.
    int32_t most_used  # A fuller node is not looked at.
    bint can_evict, changes_restart_the_delay, has_soft_taints, blocks_for_lack_of_room
    int64_t delay, recheck_delay

    Line lines[<int>STAGE_COUNT]
    Events moves
    Agenda ripenings, rechecks
    Agenda taints[2]  # Nodes that may have to lose their soft taint, and to get one; oldest first.


cdef inline int open_removals(Removals *removals) except -1 nogil:
    open_agenda(&removals.ripenings)
    open_agenda(&removals.rechecks)
    open_agenda(&removals.taints[0])
    return open_agenda(&removals.taints[1])


cdef inline void close_removals(Removals *removals) noexcept nogil:
    close_agenda(&removals.ripenings)
    close_agenda(&removals.rechecks)
    close_agenda(&removals.taints[0])
    close_agenda(&removals.taints[1])
    free(removals.moves.items)


cdef inline int review(Removals *removals, Pool *pool, int64_t kept, int64_t now) except -1 nogil:
    """Brings every node's stage up to date. `kept` free slots are spoken for."""
    cdef int32_t node
    while removals.rechecks.first.time <= now:
        node = <int32_t>take_first(&removals.rechecks)
        pool.nodes[node].is_blocked = False
        mark_changed(pool, node)
    sort_changed_nodes(removals, pool, now)

    # Each node that goes takes a node's worth of room with it, whether its pods move or not.
    cdef int64_t most = max(pool.free - kept, 0) // pool.slots
    most -= keep_unneeded(removals, pool, EMPTY, most, now)
    keep_unneeded(removals, pool, OCCUPIED, most, now)
    while removals.blocks_for_lack_of_room and removals.lines[HELD + OCCUPIED].count:
        block(removals, pool, removals.lines[HELD + OCCUPIED].first, now)

    while next_ripening(removals, pool) <= now:
        node = <int32_t>take_first(&removals.ripenings)
        set_stage(removals, pool, node, RIPE + (pool.nodes[node].stage & OCCUPIED))
    return 0


cdef inline int64_t next_ripening(Removals *removals, Pool *pool) except -1 nogil:
    cdef Agenda *agenda = &removals.ripenings
    cdef Node *node
    while agenda.first.time != INT64_MAX:
        node = &pool.nodes[<int32_t>agenda.first.id]
        if (
            is_current(pool, agenda.first.id)
            and node.stage & ~OCCUPIED == UNNEEDED
            and node.removable_at == agenda.first.time
        ):
            break
        take_first(agenda)
    return agenda.first.time


cdef inline int update_taints(Removals *removals, Pool *pool, int most) except -1 nogil:
    """Needed nodes lose their soft taint first, and then unneeded ones get theirs."""
    cdef int64_t ticket
    cdef Node *node
    cdef int wanted
    for wanted in range(2):
        while most and removals.taints[wanted].first.time != INT64_MAX:
            ticket = take_first(&removals.taints[wanted])
            node = &pool.nodes[<int32_t>ticket]
            if is_current(pool, ticket) and node.is_tainted != wanted == (node.stage >= UNNEEDED):
                set_taint(pool, <int32_t>ticket, wanted)
                most -= 1
    return 0


cdef inline bint has_work(Removals *removals) noexcept nogil:
    """Whether a loop that may scale down could remove a node or change a taint."""
    return (
        removals.lines[RIPE + EMPTY].count
        or removals.lines[RIPE + OCCUPIED].count
        or min(removals.taints[0].first.time, removals.taints[1].first.time) != INT64_MAX
    )


cdef inline int sort_changed_nodes(Removals *removals, Pool *pool, int64_t now) except -1 nogil:
    cdef Events *moves = &removals.moves
    cdef Node *node
    cdef size_t at
    cdef int32_t index
    cdef int stage
    for at in range(pool.changed.count):
        index = pool.changed.items[at]
        node = &pool.nodes[index]
        node.is_changed = False
        if node.is_blocked:
            continue
        if node.used > removals.most_used:
            set_stage(removals, pool, index, NEEDED)
        elif node.used > node.balloons and not removals.can_evict:
            block(removals, pool, index, now)
        else:
            if removals.changes_restart_the_delay:
                set_stage(removals, pool, index, NEEDED)
            stage = max(node.stage & ~OCCUPIED, HELD) + (OCCUPIED if node.used else EMPTY)
            if stage != node.stage:
                append(moves, Event(ticket_of(pool, index), stage))
    pool.changed.count = 0
    if moves.count > 1:
        qsort(moves.items, moves.count, sizeof(Event), compare_times)
    for at in range(moves.count):
        set_stage(removals, pool, <int32_t>moves.items[at].time, <int>moves.items[at].id)
    moves.count = 0
    return 0


cdef inline int compare_times(const void *a, const void *b) noexcept nogil:
    return 1 if (<const Event *>a).time > (<const Event *>b).time else -1


cdef inline int64_t keep_unneeded(
    Removals *removals, Pool *pool, int kind, int64_t most, int64_t now
) except -1 nogil:
    """As many of a kind as may be, and those that already are before any other."""
    cdef Line *held = &removals.lines[HELD + kind]
    cdef Line *unneeded = &removals.lines[UNNEEDED + kind]
    cdef Line *ripe = &removals.lines[RIPE + kind]
    cdef int32_t node
    while unneeded.count + ripe.count > most:
        set_stage(removals, pool, unneeded.last if unneeded.count else ripe.last, HELD + kind)
    while unneeded.count + ripe.count < most and held.count:
        node = held.first
        set_stage(removals, pool, node, UNNEEDED + kind)
        pool.nodes[node].removable_at = now + removals.delay
        schedule(&removals.ripenings, now + removals.delay, ticket_of(pool, node))
    return unneeded.count + ripe.count


cdef inline int block(Removals *removals, Pool *pool, int32_t node, int64_t now) except -1 nogil:
    """It was looked at, and cannot go."""
    set_stage(removals, pool, node, NEEDED)
    if removals.recheck_delay:
        pool.nodes[node].is_blocked = True
        schedule(&removals.rechecks, now + removals.recheck_delay, node)
    return 0


cdef inline int set_stage(Removals *removals, Pool *pool, int32_t index, int stage) except -1 nogil:
    cdef Node *node = &pool.nodes[index]
    cdef Line *line = &removals.lines[<int>node.stage]
    cdef bint is_unneeded = stage >= UNNEEDED
    if stage == node.stage:
        return 0
    if node.stage != NEEDED:
        line.count -= 1
        if node.previous == NONE:
            line.first = node.next
        else:
            pool.nodes[node.previous].next = node.next
        if node.next == NONE:
            line.last = node.previous
        else:
            pool.nodes[node.next].previous = node.previous
    if stage != NEEDED:
        line = &removals.lines[stage]
        node.previous, node.next = line.last if line.count else NONE, NONE
        if line.count:
            pool.nodes[line.last].next = index
        else:
            line.first = index
        line.last = index
        line.count += 1
    if removals.has_soft_taints and node.is_tainted != is_unneeded != (node.stage >= UNNEEDED):
        schedule(&removals.taints[<int>is_unneeded], node.serial, ticket_of(pool, index))
    node.stage = stage
    return 0
