"""The pods and nodes of one run, as the scheduler and the autoscaler both see them.

Pods of one *kind* are alike in all but their times. The buffer's pod is a kind too. Amounts are
whole numbers, held as doubles, and the first two are the CPU and memory that are scored. Where only
the size counts, the first kind of that size, its *shape*, stands for all.

Nodes are linked in the order of their last change. Whatever is derived from them remembers the
clock of its last look, and catches up only when it is asked.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from turboroom.core.simulation.cluster.lists cimport Numbers, bit, grown, lowest_bit, push
from turboroom.core.simulation.common.agenda cimport resized

cdef enum:
    NONE = -1
    CPU = 0
    MEMORY = 1
    MAX_RESOURCES = 6
    MAX_KINDS = 64
    MAX_TYPES = 64
    MAX_NODES = 1 << 19
    NODE_BITS = 20  # They hold any node's number.

    POD_EVENT_GAP_MS = 10_000  # Karpenter drops a node's pod events that follow one sooner.
    PHASE_MS = 100
    PHASE_COUNT = 100

cdef enum Stage:  # Of a node.
    GONE, ORDERED, READY, LEAVING

cdef enum Role:  # Of a pod's record.
    UNUSED, WAITING, BOUND
    IMAGINARY  # A CapacityBuffer's.
    MOVE  # Where a pod of an unneeded node would go.

cdef enum Tier:
    FROM_ACTIVE, FROM_WARM, FROM_RESUME, FROM_COLD, FROM_FINISH, TIER_COUNT

cdef enum Mark:  # Sets of nodes. All but the first are the Cluster Autoscaler's.
    IS_READY, IS_CHANGED, MAY_BE_EMPTIED, LACKS_MOVES, HAS_WRONG_TAINT, IS_RIPE, IS_RIPE_AND_EMPTY
    MARK_COUNT

cdef enum View:  # Of a node's room. See rooms.pxd.
    FOR_PENDING, FOR_MOVES, VIEW_COUNT

ctypedef struct Line:  # Of pods.
    int32_t first, last

ctypedef struct Kind:
    double size[<int>MAX_RESOURCES]
    double worth  # In the pods that costs are counted in.
    int64_t start_ms, pull_ms
    int shape, image
    int rank  # 0 for the highest priority.
    bint is_evictable, starts_over, has_gpus
    bint may_preempt_pods  # Some have a lower priority.
    uint64_t types  # Those that hold it.
    uint64_t signature  # Random. The sum over a node's pods tells one mix of shapes from another.
    int64_t waiting_count
    Line unpromised  # Those that wait or are imaginary, and have no node in prospect.
    int64_t unpromised_count

ctypedef struct NodeType:
    double room[<int>MAX_RESOURCES]
    double price, worth
    int gpus  # The resource, or NONE.

ctypedef struct Pod:
    int64_t since  # It began to wait. Once it is bound: it starts.
    int64_t ends  # While it waits: its backoff, in whole seconds.
    int64_t duration
    int64_t turn  # While it waits: its place among the retries. For a move: its node's next move.
    int32_t request  # NONE: it does not count. For a move: the node that it leaves.
    int32_t node  # On which it is, or is promised room.
    int32_t before, after  # In its one line.
    char kind, role, failures, was_bound, has_started

ctypedef struct Node:
    double free[<int>MAX_RESOURCES]
    int64_t changed_at
    int32_t older, newer
    int32_t type, pod_count, balloon_count, protected_count  # The first count includes the others.
    char stage, tier, is_tainted, is_booked_empty
    Line pods, balloons  # Oldest first.
    uint64_t shapes, signature, images
    int64_t serial, ready_at, last_pod_event

    # The Cluster Autoscaler's.
    char is_unneeded, is_blocked, is_ripe
    Line promises, moves_in
    int32_t first_move_out
    uint64_t moved_signature  # The signature for which its moves were found.
    int64_t ripe_at
    double promised[<int>MAX_RESOURCES]
    double moved_in[<int>MAX_RESOURCES]

    # Karpenter's.
    int64_t nominated_until, disruption_cost, buffer_pass, draft
    double drafted_free[<int>MAX_RESOURCES]

ctypedef struct Cell:  # Of a node and a kind.
    int32_t bucket, place  # See rankings.pxd.
    int32_t held  # Only of a shape, as is the next.
    int32_t places[<int>VIEW_COUNT]

ctypedef struct State:  # Zeroed, given its kinds and types, and then opened.
    int width, kind_count, type_count, image_count, buffer
    Kind kinds[<int>MAX_KINDS]
    uint64_t shapes
    NodeType types[<int>MAX_TYPES]  # By rising price.

    Pod *pods
    int32_t pod_end, pod_room, unused_pod
    uint64_t waiting_kinds
    int64_t waiting_request_count, placed_balloon_count
    int32_t phase_counts[<int>PHASE_COUNT]  # The waiting pods, by when in any 10 s they began to.
    bint has_new_failure

    Node *nodes
    int32_t node_end, node_room, newest_change
    Numbers unused_nodes
    int64_t clock, next_serial, registered_count
    Cell *cells
    uint64_t *marks  # For each 64 nodes, a word for each mark.
    int32_t mark_counts[<int>MARK_COUNT]
    uint64_t *fits  # For each 64 nodes, a word for each view and kind.
    int64_t *pulled_at  # By node and image. 0: the pull has not begun.
    int64_t image_counts[<int>MAX_KINDS]


cdef inline void open_state(State *s) noexcept nogil:
    cdef int kind
    s.unused_pod = s.newest_change = NONE
    for kind in range(s.kind_count):
        s.kinds[kind].unpromised = Line(NONE, NONE)


cdef inline void close_state(State *s) noexcept nogil:
    free(s.pods)
    free(s.nodes)
    free(s.unused_nodes.items)
    free(s.cells)
    free(s.marks)
    free(s.fits)
    free(s.pulled_at)


# Amounts.

cdef inline bint holds(State *s, const double *room, const double *size) noexcept nogil:
    cdef bint found = (size[CPU] <= room[CPU]) & (size[MEMORY] <= room[MEMORY])
    cdef int each
    for each in range(2, s.width):
        found &= size[each] <= room[each]
    return found


cdef inline int64_t count_within(State *s, const double *room, const double *size) noexcept nogil:
    cdef double count = 1e9
    cdef int each
    if not holds(s, room, size):
        return 0
    for each in range(s.width):
        if size[each]:
            count = min(count, room[each] / size[each])
    return <int64_t>count


cdef inline void add(State *s, double *amounts, double count, const double *size) noexcept nogil:
    cdef int each
    amounts[CPU] += count * size[CPU]
    amounts[MEMORY] += count * size[MEMORY]
    for each in range(2, s.width):
        amounts[each] += count * size[each]


cdef inline void copy(double *amounts, const double *source) noexcept nogil:
    memcpy(amounts, source, MAX_RESOURCES * sizeof(double))


cdef inline void clear(double *amounts) noexcept nogil:
    memset(amounts, 0, MAX_RESOURCES * sizeof(double))


# Nodes.

cdef inline Cell *cell_of(State *s, int32_t node, int kind) noexcept nogil:
    return &s.cells[<size_t>node * s.kind_count + kind]


cdef inline int32_t new_node(State *s, int type) except -1 nogil:
    cdef int32_t index
    cdef int64_t cost = 0
    cdef Node *node
    if s.unused_nodes.count:
        s.unused_nodes.count -= 1
        index = s.unused_nodes.items[s.unused_nodes.count]
        unlink_node(s, index)
        cost = s.nodes[index].disruption_cost  # Karpenter may not have seen it go yet.
    else:
        if s.node_end == s.node_room:
            grow_nodes(s)
        index = s.node_end
        s.node_end += 1
    node = &s.nodes[index]
    memset(node, 0, sizeof(Node))
    memset(&s.pulled_at[<size_t>index * s.image_count], 0, s.image_count * sizeof(int64_t))
    copy(node.free, s.types[type].room)
    node.type, node.stage, node.serial = type, ORDERED, s.next_serial
    node.pods = node.balloons = node.promises = node.moves_in = Line(NONE, NONE)
    node.first_move_out, node.last_pod_event = NONE, -POD_EVENT_GAP_MS
    node.buffer_pass, node.disruption_cost = NONE, cost
    s.next_serial += 1
    link_node(s, index)
    touch(s, index)
    return index


cdef inline int grow_nodes(State *s) except -1 nogil:
    cdef size_t old = s.node_room, new = max(2 * old, 64), size
    if new > MAX_NODES:
        with gil:
            raise OverflowError(MAX_NODES)
    s.nodes = <Node *>resized(s.nodes, new * sizeof(Node))
    size = s.kind_count * sizeof(Cell)
    s.cells = <Cell *>grown(s.cells, old * size, new * size)
    size = MARK_COUNT * sizeof(uint64_t)
    s.marks = <uint64_t *>grown(s.marks, old // 64 * size, new // 64 * size)
    size = VIEW_COUNT * s.kind_count * sizeof(uint64_t)
    s.fits = <uint64_t *>grown(s.fits, old // 64 * size, new // 64 * size)
    s.pulled_at = <int64_t *>resized(s.pulled_at, (new * s.image_count + 1) * sizeof(int64_t))
    s.node_room = <int32_t>new
    return 0


cdef inline void set_stage(State *s, int32_t node, Stage stage) noexcept nogil:
    s.registered_count += (stage >= READY) - (s.nodes[node].stage >= READY)
    s.nodes[node].stage = stage
    set_mark(s, IS_READY, node, stage == READY)
    touch(s, node)


cdef inline int forget_node(State *s, int32_t node) except -1 nogil:
    cdef int image
    for image in range(s.image_count):
        s.image_counts[image] -= s.nodes[node].images >> image & 1
    set_stage(s, node, GONE)
    return push(&s.unused_nodes, node)


cdef inline void touch(State *s, int32_t node) noexcept nogil:
    s.clock += 1
    s.nodes[node].changed_at = s.clock
    if s.newest_change != node:
        unlink_node(s, node)
        link_node(s, node)


cdef inline bint has_changed(State *s, int32_t node, int64_t clock) noexcept nogil:
    """For a walk from `newest_change` to `older` nodes."""
    return node != NONE and s.nodes[node].changed_at > clock


cdef inline void link_node(State *s, int32_t node) noexcept nogil:
    s.nodes[node].older, s.nodes[node].newer = s.newest_change, NONE
    if s.newest_change != NONE:
        s.nodes[s.newest_change].newer = node
    s.newest_change = node


cdef inline void unlink_node(State *s, int32_t node) noexcept nogil:
    cdef int32_t older = s.nodes[node].older, newer = s.nodes[node].newer
    if older != NONE:
        s.nodes[older].newer = newer
    if newer == NONE:
        s.newest_change = older
    else:
        s.nodes[newer].older = older


cdef inline void set_mark(State *s, Mark mark, int32_t node, bint is_set) noexcept nogil:
    cdef uint64_t *word = &s.marks[(node >> 6) * MARK_COUNT + mark]
    cdef int change = is_set - <int>(word[0] >> (node & 63) & 1)
    word[0] ^= <uint64_t>(change & 1) << (node & 63)
    s.mark_counts[<int>mark] += change


cdef inline int32_t next_marked(State *s, Mark mark, int32_t node) noexcept nogil:
    """The first from this one on."""
    cdef uint64_t bits
    while s.mark_counts[<int>mark] and node < s.node_end:
        bits = s.marks[(node >> 6) * MARK_COUNT + mark] >> (node & 63)
        if bits:
            return node + lowest_bit(bits)
        node = (node | 63) + 1
    return NONE


# Pods.

cdef inline int32_t new_pod(State *s, int kind, Role role) except -1 nogil:
    """It may move the other pods' records."""
    cdef int32_t index = s.unused_pod
    if index != NONE:
        s.unused_pod = s.pods[index].after
    else:
        if s.pod_end == s.pod_room:
            s.pod_room += s.pod_room // 2 + 256
            s.pods = <Pod *>resized(s.pods, s.pod_room * sizeof(Pod))
        index = s.pod_end
        s.pod_end += 1
    cdef Pod *pod = &s.pods[index]
    pod.kind, pod.role, pod.request, pod.node = kind, role, NONE, NONE
    pod.was_bound = pod.has_started = False
    return index


cdef inline void forget_pod(State *s, int32_t pod) noexcept nogil:
    s.pods[pod].role, s.pods[pod].after = UNUSED, s.unused_pod
    s.unused_pod = pod


cdef inline void join_end(State *s, Line *line, int32_t pod) noexcept nogil:
    s.pods[pod].before, s.pods[pod].after = line.last, NONE
    if line.last == NONE:
        line.first = pod
    else:
        s.pods[line.last].after = pod
    line.last = pod


cdef inline void join_front(State *s, Line *line, int32_t pod) noexcept nogil:
    s.pods[pod].before, s.pods[pod].after = NONE, line.first
    if line.first == NONE:
        line.last = pod
    else:
        s.pods[line.first].before = pod
    line.first = pod


cdef inline void leave_line(State *s, Line *line, int32_t pod) noexcept nogil:
    cdef int32_t before = s.pods[pod].before, after = s.pods[pod].after
    if before == NONE:
        line.first = after
    else:
        s.pods[before].after = after
    if after == NONE:
        line.last = before
    else:
        s.pods[after].before = before


cdef inline void put_on(State *s, int32_t pod, int32_t node, int64_t now) noexcept nogil:
    cdef int kind = s.pods[pod].kind
    s.pods[pod].node, s.pods[pod].role = node, BOUND
    join_end(s, &s.nodes[node].balloons if kind == s.buffer else &s.nodes[node].pods, pod)
    count_on(s, node, kind, 1, now)


cdef inline void take_off(State *s, int32_t pod, int64_t now) noexcept nogil:
    cdef int kind = s.pods[pod].kind
    cdef int32_t node = s.pods[pod].node
    leave_line(s, &s.nodes[node].balloons if kind == s.buffer else &s.nodes[node].pods, pod)
    count_on(s, node, kind, -1, now)
    s.pods[pod].node = NONE


cdef inline void count_on(State *s, int32_t index, int kind, int sign, int64_t now) noexcept nogil:
    cdef Node *node = &s.nodes[index]
    cdef int shape = s.kinds[kind].shape
    cdef Cell *cell = cell_of(s, index, shape)
    add(s, node.free, -sign, s.kinds[kind].size)
    cell.held += sign
    node.shapes = node.shapes & ~bit(shape) | <uint64_t>(cell.held > 0) << shape
    node.signature += sign * s.kinds[kind].signature
    node.pod_count += sign
    if kind == s.buffer:
        node.balloon_count += sign
        s.placed_balloon_count += sign
    else:
        node.protected_count += sign * (not s.kinds[kind].is_evictable)
    node.last_pod_event = (
        now if now - node.last_pod_event >= POD_EVENT_GAP_MS else node.last_pod_event
    )
    touch(s, index)


cdef inline int phase_of(int64_t time) noexcept nogil:
    return <uint64_t>time // PHASE_MS % PHASE_COUNT


cdef inline void begin_wait(State *s, int32_t pod, int64_t now) noexcept nogil:
    s.pods[pod].role, s.pods[pod].since = WAITING, now
    count_waiting(s, pod, 1)
    lack_promise(s, pod)
    s.has_new_failure = True


cdef inline void end_wait(State *s, int32_t pod) noexcept nogil:
    count_waiting(s, pod, -1)
    withdraw(s, pod)


cdef inline void count_waiting(State *s, int32_t pod, int sign) noexcept nogil:
    cdef int kind = s.pods[pod].kind
    s.kinds[kind].waiting_count += sign
    s.waiting_kinds &= ~bit(kind)
    s.waiting_kinds |= <uint64_t>(s.kinds[kind].waiting_count > 0) << kind
    s.waiting_request_count += sign * (s.pods[pod].request != NONE)
    s.phase_counts[phase_of(s.pods[pod].since)] += sign


# Promises: the node that the Cluster Autoscaler has in mind for a waiting or imaginary pod.

cdef inline void lack_promise(State *s, int32_t pod) noexcept nogil:
    cdef Kind *kind = &s.kinds[<int>s.pods[pod].kind]
    join_end(s, &kind.unpromised, pod)
    kind.unpromised_count += 1


cdef inline void promise(State *s, int32_t pod, int32_t node) noexcept nogil:
    withdraw(s, pod)
    s.pods[pod].node = node
    join_end(s, &s.nodes[node].promises, pod)
    count_promise(s, pod, 1)


cdef inline void take_back_promise(State *s, int32_t node) noexcept nogil:
    """Its latest. That pod is older than any that has had none yet."""
    cdef int32_t pod = s.nodes[node].promises.last
    cdef Kind *kind = &s.kinds[<int>s.pods[pod].kind]
    withdraw(s, pod)
    join_front(s, &kind.unpromised, pod)
    kind.unpromised_count += 1


cdef inline void withdraw(State *s, int32_t pod) noexcept nogil:
    """From its promise, or from those that lack one."""
    cdef Kind *kind = &s.kinds[<int>s.pods[pod].kind]
    if s.pods[pod].node == NONE:
        leave_line(s, &kind.unpromised, pod)
        kind.unpromised_count -= 1
    else:
        leave_line(s, &s.nodes[s.pods[pod].node].promises, pod)
        count_promise(s, pod, -1)
        s.pods[pod].node = NONE


cdef inline void count_promise(State *s, int32_t pod, int sign) noexcept nogil:
    cdef Kind *kind = &s.kinds[<int>s.pods[pod].kind]
    cdef Node *node = &s.nodes[s.pods[pod].node]
    add(s, node.promised, sign, kind.size)
    node.signature += sign * kind.signature
    touch(s, s.pods[pod].node)
