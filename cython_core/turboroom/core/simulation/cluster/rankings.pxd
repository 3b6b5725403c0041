"""For one kind of pod, the node that the scheduler's scores choose, and the one to preempt on.

The nodes on which it fits lie in buckets of equal score, so a choice costs the same however many
there are. Two scores depend on the whole cluster: the spread of balloons, and having the image.
Nodes that are alike in that share a *level*, whose part is added when a pod asks.
"""

from libc.math cimport ceil, fabs, log
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from turboroom.core.simulation.cluster.lists cimport (
    Numbers,
    bit,
    grown,
    highest_bit,
    lowest_bit,
    push,
    take_bit,
)
from turboroom.core.simulation.cluster.state cimport (
    CPU,
    MEMORY,
    NONE,
    READY,
    Cell,
    Kind,
    Node,
    State,
    cell_of,
    has_changed,
    holds,
)
from turboroom.core.simulation.common.agenda cimport Event
from turboroom.core.simulation.common.draws cimport draw_below

cdef enum:
    SCORE_WORDS = 8
    SCORE_COUNT = 64 * SCORE_WORDS
    LEVEL_COUNT = 64  # Nodes with more balloons count as having the most that this allows.
    SOFT_TAINT_POINTS = 300
    SPREAD_WEIGHT = 2
    # ImageLocality's bounds, and the size of an image that takes a noticeable time to pull.
    LEAST_IMAGE_MIB = 23
    MOST_IMAGE_MIB = 1000
    IMAGE_MIB = 1907

ctypedef struct Level:
    uint64_t filled_words
    uint64_t filled_scores[<int>SCORE_WORDS]
    Numbers buckets[<int>SCORE_COUNT]

ctypedef struct Ranking:  # Zeroed.
    int64_t seen_until, count
    uint64_t filled_levels
    Level *levels[<int>LEVEL_COUNT]
    # A tournament of the nodes, each with how good it is to preempt on. 0: it is of no use.
    Event *victims
    int32_t leaf_count
    int64_t victims_seen_until

ctypedef struct Scoring:
    bint packs
    uint64_t ties


cdef inline void close_ranking(Ranking *ranking) noexcept nogil:
    cdef int level, score
    for level in range(LEVEL_COUNT):
        if ranking.levels[level]:
            for score in range(SCORE_COUNT):
                if ranking.levels[level].buckets[score].room:
                    free(ranking.levels[level].buckets[score].items)
            free(ranking.levels[level])
    free(ranking.victims)


cdef inline int32_t best_node(
    State *s, Ranking *ranking, int kind, Scoring *scoring
) except -2 nogil:
    """Ties are drawn. NONE if it fits nowhere."""
    cdef int32_t node = s.newest_change
    while has_changed(s, node, ranking.seen_until):
        rank_node(s, ranking, kind, node, scoring.packs)
        node = s.nodes[node].older
    ranking.seen_until = s.clock
    if not ranking.count:
        return NONE
    cdef uint64_t levels = ranking.filled_levels
    cdef Level *level = ranking.levels[lowest_bit(levels)]
    cdef Numbers *bucket
    if levels & (levels - 1):
        bucket = best_of_levels(s, ranking, kind, scoring)
    else:
        bucket = &level.buckets[top_score(level)]
    return bucket.items[draw_below(&scoring.ties, bucket.count)]


cdef inline int top_score(Level *level) noexcept nogil:
    cdef int word = highest_bit(level.filled_words)
    return 64 * word + highest_bit(level.filled_scores[word])


cdef inline Numbers *best_of_levels(
    State *s, Ranking *ranking, int kind, Scoring *scoring
) noexcept nogil:
    cdef uint64_t levels = ranking.filled_levels
    cdef int level, score, points, most_points = -1
    cdef int64_t tied_count = 0, least = 0, most = 1
    cdef double per_balloon = 0, for_all = 2.5, image_mib = 0  # The half rounds.
    cdef Numbers *best = NULL
    cdef Numbers *bucket
    if kind == s.buffer:
        per_balloon = log(ranking.count + 2)
        for_all += s.placed_balloon_count * log(3) + 4  # For the one zone.
        least = <int64_t>(lowest_bit(levels) * per_balloon + for_all)
        most = <int64_t>(highest_bit(levels) * per_balloon + for_all)
    else:
        image_mib = <double>IMAGE_MIB * s.image_counts[s.kinds[kind].image] / s.registered_count
        image_mib = min(max(image_mib, LEAST_IMAGE_MIB), MOST_IMAGE_MIB) - LEAST_IMAGE_MIB
    while levels:
        level = take_bit(&levels)
        points = score = top_score(ranking.levels[level])
        if kind == s.buffer:
            points += SPREAD_WEIGHT * <int>(
                100.0 * (most + least - <int64_t>(level * per_balloon + for_all)) / most
            )
        else:
            points += level * <int>(100 * image_mib / (MOST_IMAGE_MIB - LEAST_IMAGE_MIB))
        bucket = &ranking.levels[level].buckets[score]
        if points > most_points:
            best, most_points, tied_count = bucket, points, bucket.count
        elif points == most_points:
            tied_count += bucket.count
            if draw_below(&scoring.ties, tied_count) < bucket.count:
                best = bucket
    return best


cdef inline int score_of(State *s, Node *node, Kind *kind, bint packs) noexcept nogil:
    """LeastAllocated or MostAllocated, BalancedAllocation and TaintToleration."""
    cdef double *room = s.types[node.type].room
    cdef double cpu = 100 * (node.free[CPU] - kind.size[CPU]) / room[CPU]
    cdef double memory = 100 * (node.free[MEMORY] - kind.size[MEMORY]) / room[MEMORY]
    cdef int balance = <int>(100 - fabs(cpu - memory) / 2)
    if packs:
        cpu, memory = 100 - cpu, 100 - memory
    return ((<int>cpu + <int>memory) >> 1) + balance + SOFT_TAINT_POINTS * (not node.is_tainted)


cdef inline int rank_node(
    State *s, Ranking *ranking, int kind, int32_t index, bint packs
) except -1 nogil:
    cdef Node *node = &s.nodes[index]
    cdef Cell *cell = cell_of(s, index, kind)
    cdef int bucket = 0, level = 0  # The cell's bucket counts from 1.
    if node.stage == READY and holds(s, node.free, s.kinds[kind].size):
        if kind == s.buffer:
            level = min(node.balloon_count, LEVEL_COUNT - 1)
        elif s.kinds[kind].pull_ms:
            level = node.images >> s.kinds[kind].image & 1
        bucket = 1 + level * SCORE_COUNT + score_of(s, node, &s.kinds[kind], packs)
    if bucket == cell.bucket:
        return 0
    if cell.bucket:
        leave_bucket(s, ranking, kind, cell)
    cell.bucket = bucket
    return enter_bucket(ranking, index, cell) if bucket else 0


cdef inline int enter_bucket(Ranking *ranking, int32_t node, Cell *cell) except -1 nogil:
    cdef unsigned number = <unsigned>(cell.bucket - 1) // SCORE_COUNT
    cdef unsigned score = <unsigned>(cell.bucket - 1) % SCORE_COUNT
    if not ranking.levels[number]:
        ranking.levels[number] = <Level *>grown(NULL, 0, sizeof(Level))
    cdef Level *level = ranking.levels[number]
    level.filled_scores[score >> 6] |= bit(score & 63)
    level.filled_words |= bit(score >> 6)
    ranking.filled_levels |= bit(number)
    ranking.count += 1
    cell.place = level.buckets[score].count
    return push(&level.buckets[score], node)


cdef inline void leave_bucket(State *s, Ranking *ranking, int kind, Cell *cell) noexcept nogil:
    cdef unsigned number = <unsigned>(cell.bucket - 1) // SCORE_COUNT
    cdef unsigned score = <unsigned>(cell.bucket - 1) % SCORE_COUNT
    cdef Level *level = ranking.levels[number]
    cdef Numbers *bucket = &level.buckets[score]
    bucket.count -= 1
    ranking.count -= 1
    bucket.items[cell.place] = bucket.items[bucket.count]
    cell_of(s, bucket.items[cell.place], kind).place = cell.place
    level.filled_scores[score >> 6] ^= <uint64_t>(bucket.count == 0) << (score & 63)
    level.filled_words ^= <uint64_t>(level.filled_scores[score >> 6] == 0) << (score >> 6)
    ranking.filled_levels ^= <uint64_t>(level.filled_words == 0) << number


cdef inline int32_t node_to_preempt_on(State *s, Ranking *ranking, int kind) except -2 nogil:
    """Where the fewest balloons must go, and then where the oldest of those is newest."""
    cdef int32_t node = s.newest_change, at
    cdef Event *tree
    cdef Event winner
    if ranking.leaf_count < s.node_room:
        ranking.victims = <Event *>grown(ranking.victims, 0, 2 * s.node_room * sizeof(Event))
        ranking.leaf_count, ranking.victims_seen_until = s.node_room, 0
    tree = ranking.victims
    while has_changed(s, node, ranking.victims_seen_until):
        at, winner = ranking.leaf_count + node, Event(victims_merit(s, node, kind), node)
        while at and tree[at].time != winner.time:  # No two nodes have one merit, but for 0.
            tree[at] = winner
            winner = tree[at ^ (tree[at ^ 1].time > winner.time)]
            at >>= 1
        node = s.nodes[node].older
    ranking.victims_seen_until = s.clock
    return <int32_t>tree[1].id if tree[1].time else NONE


cdef inline int64_t victims_merit(State *s, int32_t index, int kind) noexcept nogil:
    cdef Node *node = &s.nodes[index]
    cdef double *balloon = s.kinds[s.buffer].size
    cdef double lack, count = 1
    cdef int32_t oldest = node.balloons.last, _
    cdef int each
    if node.stage != READY or not node.balloon_count:
        return 0
    for each in range(s.width):
        lack = s.kinds[kind].size[each] - node.free[each]
        if lack > node.balloon_count * balloon[each]:
            return 0
        if lack > balloon[each]:
            count = max(count, ceil(lack / balloon[each]))
    for _ in range(<int32_t>count - 1):
        oldest = s.pods[oldest].before
    return (<int64_t>0x3FFFFF - <int64_t>count) << 40 | s.pods[oldest].turn
