"""Which nodes the Cluster Autoscaler finds unneeded, and which of them it may remove by now.

The real one moves each such node's pods in thought, in every loop, and each tries its node of the
loop before. Here those moves stay on the books, so only the nodes that have changed need a look.
"""

from libc.stdint cimport int32_t, int64_t

from turboroom.core.simulation.cluster.rooms cimport Rooms, next_in_turn
from turboroom.core.simulation.cluster.state cimport (
    CPU,
    FOR_MOVES,
    HAS_WRONG_TAINT,
    IS_CHANGED,
    IS_RIPE,
    IS_RIPE_AND_EMPTY,
    LACKS_MOVES,
    MAX_RESOURCES,
    MAY_BE_EMPTIED,
    MEMORY,
    MOVE,
    NONE,
    ORDERED,
    READY,
    Node,
    NodeType,
    State,
    add,
    copy,
    forget_pod,
    has_changed,
    holds,
    join_end,
    leave_line,
    new_pod,
    next_marked,
    set_mark,
    touch,
)
from turboroom.core.simulation.common.agenda cimport (
    Agenda,
    close_agenda,
    open_agenda,
    schedule,
    take_first,
)

cdef enum:
    UNREMOVABLE_NODE_RECHECK_TIMEOUT_MS = 300_000
    MOST_NEWLY_UNNEEDED = 20  # In a loop.
    MAX_BULK_SOFT_TAINT_COUNT = 10

ctypedef struct ScaleDown:  # Zeroed, and then opened.
    int64_t unneeded_time, seen_until
    Rooms rooms
    int32_t last_destination
    Agenda rechecks, ripenings


cdef inline int open_scale_down(ScaleDown *down, int64_t unneeded_time) except -1 nogil:
    down.unneeded_time = max(unneeded_time, 1)  # Never in the loop that finds it.
    down.rooms.view, down.last_destination = FOR_MOVES, NONE
    open_agenda(&down.rechecks)
    return open_agenda(&down.ripenings)


cdef inline void close_scale_down(ScaleDown *down) noexcept nogil:
    close_agenda(&down.rechecks)
    close_agenda(&down.ripenings)


cdef inline int review(State *s, ScaleDown *down, int64_t now) except -1 nogil:
    """Empty nodes come first, then those that were unneeded already, and then the others."""
    cdef int32_t node
    cdef int new_count = 0
    while down.rechecks.first.time <= now:
        node = <int32_t>take_first(&down.rechecks)
        s.nodes[node].is_blocked = False
        touch(s, node)
    look_at_changes(s, down)

    node = next_marked(s, MAY_BE_EMPTIED, 0)
    while node != NONE and new_count < MOST_NEWLY_UNNEEDED:
        if is_empty(&s.nodes[node]):
            while s.nodes[node].moves_in.last != NONE:
                displace_move(s, node)
            new_count += examine(s, down, node, now)
        node = next_marked(s, MAY_BE_EMPTIED, node + 1)
    node = next_marked(s, LACKS_MOVES, 0)
    while node != NONE:
        examine(s, down, node, now)
        node = next_marked(s, LACKS_MOVES, node + 1)
    node = next_marked(s, MAY_BE_EMPTIED, 0)
    while node != NONE and new_count < MOST_NEWLY_UNNEEDED:
        new_count += examine(s, down, node, now)
        node = next_marked(s, MAY_BE_EMPTIED, node + 1)

    while down.ripenings.first.time <= now:
        node = <int32_t>take_first(&down.ripenings)
        if s.nodes[node].is_unneeded and s.nodes[node].ripe_at <= now:
            s.nodes[node].is_ripe = True
            update_marks(s, node)
    return 0


cdef inline void update_taints(State *s) noexcept nogil:
    """Needed nodes lose their soft taint first, and then unneeded ones get theirs."""
    cdef int wanted, left = MAX_BULK_SOFT_TAINT_COUNT
    cdef int32_t node
    for wanted in range(2):
        node = next_marked(s, HAS_WRONG_TAINT, 0)
        while node != NONE and left:
            if s.nodes[node].is_unneeded == wanted:
                s.nodes[node].is_tainted = wanted
                set_mark(s, HAS_WRONG_TAINT, node, False)
                touch(s, node)
                left -= 1
            node = next_marked(s, HAS_WRONG_TAINT, node + 1)


cdef inline int64_t next_review(State *s, ScaleDown *down) noexcept nogil:
    """When one could next find something, if nothing changes."""
    if s.mark_counts[<int>MAY_BE_EMPTIED] or s.mark_counts[<int>HAS_WRONG_TAINT]:
        return 0
    return min(down.rechecks.first.time, down.ripenings.first.time)


cdef inline void look_at_changes(State *s, ScaleDown *down) noexcept nogil:
    cdef int32_t index = s.newest_change
    cdef Node *node
    while has_changed(s, index, down.seen_until):
        node = &s.nodes[index]
        if node.is_unneeded or node.moves_in.last != NONE:
            set_mark(s, IS_CHANGED, index, True)  # For below, where the order matters.
        elif node.stage != ORDERED:
            set_mark(s, MAY_BE_EMPTIED, index, is_eligible(s, node))
        index = node.older
    down.seen_until = s.clock
    index = next_marked(s, IS_CHANGED, 0)
    while index != NONE:
        node = &s.nodes[index]
        set_mark(s, IS_CHANGED, index, False)
        if node.is_unneeded and not is_eligible(s, node):
            set_needed(s, index)
        elif node.is_unneeded and node.signature != node.moved_signature:
            drop_moves(s, index)
        while node.moves_in.last != NONE and is_overbooked(s, node):
            displace_move(s, index)
        update_marks(s, index)
        index = next_marked(s, IS_CHANGED, index + 1)


cdef inline bint is_empty(Node *node) noexcept nogil:
    return not node.pod_count and node.promises.last == NONE


cdef inline bint is_eligible(State *s, Node *node) noexcept nogil:
    """At most half full, where on a node with GPUs only those count."""
    cdef NodeType *type = &s.types[node.type]
    cdef int first = CPU if type.gpus == NONE else type.gpus
    cdef int second = MEMORY if type.gpus == NONE else type.gpus
    return (
        (node.stage == READY)
        & (not node.is_blocked)
        & (2 * (node.free[first] - node.promised[first]) >= type.room[first])
        & (2 * (node.free[second] - node.promised[second]) >= type.room[second])
    )


cdef inline bint is_overbooked(State *s, Node *node) noexcept nogil:
    cdef double booked[<int>MAX_RESOURCES]
    copy(booked, node.promised)
    add(s, booked, 1, node.moved_in)
    return not holds(s, node.free, booked)


cdef inline void update_marks(State *s, int32_t index) noexcept nogil:
    cdef Node *node = &s.nodes[index]
    set_mark(s, MAY_BE_EMPTIED, index, not node.is_unneeded and is_eligible(s, node))
    set_mark(s, HAS_WRONG_TAINT, index, node.stage == READY and node.is_tainted != node.is_unneeded)
    set_mark(s, IS_RIPE, index, node.is_ripe and not is_empty(node))
    set_mark(s, IS_RIPE_AND_EMPTY, index, node.is_ripe and is_empty(node))


cdef inline bint examine(State *s, ScaleDown *down, int32_t index, int64_t now) except -1 nogil:
    """Returns whether the node is unneeded. If it is not, it is left alone for a while."""
    cdef Node *node = &s.nodes[index]
    cdef bint was_unneeded = node.is_unneeded
    if not was_unneeded:
        node.is_unneeded = True
        touch(s, index)
    set_mark(s, LACKS_MOVES, index, False)
    if node.protected_count or not find_moves(s, down, index):
        node.is_blocked = True
        set_needed(s, index)
        schedule(&down.rechecks, now + UNREMOVABLE_NODE_RECHECK_TIMEOUT_MS, index)
        return False
    node.moved_signature = node.signature
    if not was_unneeded:
        node.ripe_at = now + down.unneeded_time
        schedule(&down.ripenings, node.ripe_at, index)
    update_marks(s, index)
    return True


cdef inline void set_needed(State *s, int32_t node) noexcept nogil:
    drop_moves(s, node)
    s.nodes[node].is_unneeded = s.nodes[node].is_ripe = False
    set_mark(s, LACKS_MOVES, node, False)
    update_marks(s, node)
    touch(s, node)


cdef inline bint find_moves(State *s, ScaleDown *down, int32_t index) except -1 nogil:
    """For its own pods, and for those that other nodes were to move to it."""
    cdef Node *node = &s.nodes[index]
    cdef int32_t[3] firsts
    cdef int32_t pod, move, destination
    cdef int line
    firsts[0], firsts[1], firsts[2] = node.pods.first, node.balloons.first, node.promises.first
    for line in range(3):
        pod = firsts[line]
        while pod != NONE:
            destination = next_in_turn(s, &down.rooms, s.pods[pod].kind, down.last_destination)
            if destination == NONE:
                return False
            move = new_pod(s, s.pods[pod].kind, MOVE)
            s.pods[move].request, s.pods[move].turn = index, node.first_move_out
            node.first_move_out = move
            book_move(s, down, move, destination)
            pod = s.pods[pod].after
    while node.moves_in.first != NONE:
        move = node.moves_in.first
        destination = next_in_turn(s, &down.rooms, s.pods[move].kind, down.last_destination)
        if destination == NONE:
            return False
        unbook_move(s, move)
        book_move(s, down, move, destination)
    return True


cdef inline void book_move(State *s, ScaleDown *down, int32_t move, int32_t node) noexcept nogil:
    s.pods[move].node = down.last_destination = node
    join_end(s, &s.nodes[node].moves_in, move)
    add(s, s.nodes[node].moved_in, 1, s.kinds[<int>s.pods[move].kind].size)
    touch(s, node)


cdef inline void unbook_move(State *s, int32_t move) noexcept nogil:
    cdef int32_t node = s.pods[move].node
    leave_line(s, &s.nodes[node].moves_in, move)
    add(s, s.nodes[node].moved_in, -1, s.kinds[<int>s.pods[move].kind].size)
    touch(s, node)


cdef inline void displace_move(State *s, int32_t node) noexcept nogil:
    """The latest to this node. The node that it is from must find all its moves anew."""
    drop_moves(s, s.pods[s.nodes[node].moves_in.last].request)


cdef inline void drop_moves(State *s, int32_t node) noexcept nogil:
    cdef int32_t move
    while s.nodes[node].first_move_out != NONE:
        move = s.nodes[node].first_move_out
        s.nodes[node].first_move_out = <int32_t>s.pods[move].turn
        unbook_move(s, move)
        forget_pod(s, move)
    set_mark(s, LACKS_MOVES, node, True)
