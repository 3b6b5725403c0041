"""Karpenter: provisioning/ and disruption/ of 1.13, with the CapacityBuffer of 1.14.

It collects pending pods into a batch, and places them in thought, the largest first: on a node that
exists or is on its way, or else in the *claim* for a new node that has the fewest pods and can
still hold them. Each claim gets the cheapest type that holds it. A node that is to take a pod is
*nominated*, and safe for a while.

One serial loop removes nodes. A node may go if its pods can be evicted, and none has come or gone
for the scale-down delay (`consolidateAfter`). The loop tries three methods in turn, or only the
first under `when-empty`:

1. It removes empty nodes, except those that hold room for a CapacityBuffer.
2. It removes as many nodes together as it can, from those with the fewest pods. Their pods must fit
   on the other ready nodes and at most one new node, which must be cheaper.
3. It does the same for a single node.

A proposal blocks the loop while it waits, and is carried out only if it is then still valid. At
most a tenth of the nodes are being removed at once. A node that is replaced keeps its pods until
the new one is ready. Every constant is a default of the real program.
"""

cimport cython
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from turboroom.core.simulation.cluster.autoscaler cimport LOOP_MS, Autoscaler, first_beat
from turboroom.core.simulation.cluster.lists cimport (
    Numbers,
    bit,
    lowest_bit,
    push,
    reserve,
    sort_events,
    take_bit,
)
from turboroom.core.simulation.cluster.packing cimport Packing, close_packing, pack, types_that_hold
from turboroom.core.simulation.cluster.rooms cimport look_at_rooms
from turboroom.core.simulation.cluster.state cimport (
    FOR_PENDING,
    FROM_ACTIVE,
    IS_READY,
    LEAVING,
    MAX_NODES,
    MAX_RESOURCES,
    NONE,
    PHASE_COUNT,
    PHASE_MS,
    READY,
    Node,
    State,
    add,
    cell_of,
    clear,
    has_changed,
    phase_of,
    set_stage,
)
from turboroom.core.simulation.common.agenda cimport Event, Events, append

cdef enum:
    BATCH_IDLE_DURATION_MS = 1000
    BATCH_MAX_DURATION_MS = 10_000
    NOMINATION_MS = 20_000
    BUFFER_RESYNC_MS = 30_000
    VALIDATION_MS = 15_000
    BUDGET_PERCENT = 10
    MOST_NODES_AT_ONCE = 100
    AGE_BITS = 40

cdef enum Method:  # In the order in which the disruption loop tries them.
    EMPTINESS, MULTI_NODE, SINGLE_NODE, NO_METHOD

cdef double SAME_PRICE = 1e-9


@cython.final
cdef class Karpenter(Autoscaler):
    cdef Packing packing
    cdef int64_t batch_began, batch_ends, next_trigger, next_resync, last_resync
    cdef int64_t pass_count, clock_of_last_pass

    cdef bint only_when_empty
    cdef Events by_cost, changes, merged  # The nodes whose pods may all be evicted.
    cdef int64_t costs_seen_until, first_chance
    cdef Method proposed  # It is being validated.
    cdef Numbers candidates, destinations
    cdef uint64_t replacement_types  # 0: the candidates are only deleted.
    cdef Events replaced  # When each one's replacement is ready.
    cdef int64_t next_drain

    def __init__(self, scheduler, *, bint only_when_empty, **settings):
        super().__init__(scheduler, **settings)
        self.only_when_empty, self.proposed = only_when_empty, NO_METHOD
        self.batch_ends = self.next_trigger = self.next_resync = self.next_drain = INT64_MAX
        self.last_resync = self.next_loop

    def __dealloc__(self):
        close_packing(&self.packing)
        free(self.by_cost.items)
        free(self.changes.items)
        free(self.merged.items)
        free(self.candidates.items)
        free(self.destinations.items)
        free(self.replaced.items)

    cdef int act(self, int64_t now) except -1 nogil:
        if now == self.next_drain:
            self.drain_replaced(now)
        elif now == self.next_trigger:
            self.repeat_triggers(now)
        elif now == self.batch_ends:
            self.batch_ends = INT64_MAX
            self.provide(now)
            self.wake(now)
        elif now == self.next_resync:
            self.resync(now)
        else:
            self.disrupt(now)
        if self.s.has_new_failure:
            self.notice(now)
        self.plan_ahead(now)
        return 0

    cdef void notice(self, int64_t now) noexcept nogil:
        self.wake(now)
        if self.s.has_new_failure:
            self.s.has_new_failure = False
            self.trigger(now)
            self.next_trigger = min(self.next_trigger, now - now % PHASE_MS + LOOP_MS)
        self.plan_ahead(now)

    cdef inline void plan_ahead(self, int64_t now) noexcept nogil:
        """Like the loops, the buffer's passes are skipped while they cannot find anything new."""
        if self.imaginary_count and self.next_resync == INT64_MAX:
            if not self.is_asleep or self.s.waiting_kinds or self.replaced.count:
                self.next_resync = first_beat(self.last_resync, BUFFER_RESYNC_MS, now)
        self.next_time = min(
            min(self.next_drain, self.next_trigger),
            min(self.batch_ends, self.next_resync, self.next_loop),
        )

    cdef int resize(self, int64_t active, int64_t standby, int64_t now) except -1 nogil:
        if not self.has_balloons and active != self.active and not self.is_starting:
            self.trigger(now)
        Autoscaler.resize(self, active, standby, now)
        self.wake(now)
        self.plan_ahead(now)
        return 0

    # Provisioning.

    cdef inline void trigger(self, int64_t now) noexcept nogil:
        if self.batch_ends == INT64_MAX:
            self.batch_began = now
        self.batch_ends = min(
            now + BATCH_IDLE_DURATION_MS, self.batch_began + BATCH_MAX_DURATION_MS
        )

    cdef void repeat_triggers(self, int64_t now) noexcept nogil:
        """Each pending pod triggers again every 10 s."""
        cdef int phase = phase_of(now), ahead = 1
        self.next_trigger = INT64_MAX
        if not self.s.waiting_kinds:
            return
        if self.s.phase_counts[phase]:
            self.trigger(now)
        while not self.s.phase_counts[(phase + ahead) % PHASE_COUNT]:
            ahead += 1
        self.next_trigger = now + ahead * PHASE_MS

    cdef int resync(self, int64_t now) except -1 nogil:
        cdef int64_t clock = self.clock_of_last_pass
        self.last_resync, self.next_resync = now, INT64_MAX
        if self.imaginary_count and self.batch_ends == INT64_MAX:
            self.provide(now)
            if self.s.clock != clock:
                self.wake(now)
        return 0

    cdef int provide(self, int64_t now) except -1 nogil:
        cdef State *s = self.s
        cdef Packing *p = &self.packing
        cdef int32_t at
        self.gather_pending()
        p.moving_shapes, p.left_out_count, p.allowance = 0, 0, self.allowance
        self.pass_count, self.clock_of_last_pass = self.pass_count + 1, s.clock
        if not pack(s, &self.rooms, p, MAX_NODES):
            with gil:
                raise OverflowError(MAX_NODES)
        for at in range(p.takers.count):
            s.nodes[p.takers.items[at]].nominated_until = now + NOMINATION_MS
        for at in range(p.buffer_holders.count):
            s.nodes[p.buffer_holders.items[at]].buffer_pass = self.pass_count
        if not self.has_balloons:
            self.empty_booked_until = 0  # The buffer may have moved, which changes no node.
        for at in range(p.claim_count):
            self.order(lowest_bit(p.claims[at].types), now)
        return 0

    cdef void gather_pending(self) noexcept nogil:
        """With the pods of the nodes that wait for their replacement."""
        cdef State *s = self.s
        cdef Packing *p = &self.packing
        cdef uint64_t kinds = s.waiting_kinds
        cdef size_t at
        cdef int kind
        look_at_rooms(s, &self.rooms)
        p.pending_shapes, p.imaginary_count = 0, self.imaginary_count
        while kinds:
            kind = take_bit(&kinds)
            count_in(p.pending, &p.pending_shapes, s.kinds[kind].shape, s.kinds[kind].waiting_count)
        for at in range(self.replaced.count):
            add_pods_of(s, <int32_t>self.replaced.items[at].id, p.pending, &p.pending_shapes)

    # Disruption.

    cdef int disrupt(self, int64_t now) except -1 nogil:
        """One serial loop, which each proposal holds up until it has been validated."""
        cdef Method method = EMPTINESS
        self.last_loop, self.is_asleep, self.first_chance = now, False, INT64_MAX
        if self.proposed != NO_METHOD:
            self.gather_pending()
            if self.is_still_valid(now):
                self.carry_out(now)
            else:
                method, self.first_chance = <Method>(self.proposed + 1), 0
            self.proposed = NO_METHOD
        if self.budget() > 0:
            self.sort_by_cost()
            if method == EMPTINESS and self.propose_empty_nodes(now):
                self.proposed = EMPTINESS
            elif not self.only_when_empty and self.by_cost.count:
                self.gather_pending()
                if method <= MULTI_NODE and self.propose_several(now):
                    self.proposed = MULTI_NODE
                elif method <= SINGLE_NODE and self.propose_one(now):
                    self.proposed = SINGLE_NODE
        if self.proposed == NO_METHOD:
            self.sleep_until(self.first_chance)
        else:
            self.next_loop = now + VALIDATION_MS
        return 0

    cdef inline int64_t budget(self) noexcept nogil:
        cdef int64_t leaving = self.s.registered_count - self.s.mark_counts[<int>IS_READY]
        return (self.s.registered_count * BUDGET_PERCENT + 99) // 100 - leaving

    cdef inline bint may_go(self, Node *node, int64_t now) noexcept nogil:
        cdef int64_t since = max(node.ready_at, node.last_pod_event) + self.scale_down_delay
        since = max(since, node.nominated_until)
        if since > now:
            self.first_chance = min(self.first_chance, since)
        return since <= now and not node.protected_count

    cdef bint is_empty(self, Node *node) noexcept nogil:
        return not node.pod_count and node.buffer_pass != self.pass_count

    cdef int sort_by_cost(self) except -1 nogil:
        """By their number of pods, and then the oldest first, since it has less time left."""
        cdef State *s = self.s
        cdef int32_t index = s.newest_change
        cdef int64_t cost
        cdef size_t at, kept = 0, next_old = 0
        cdef Event change
        cdef Node *node
        self.changes.count = 0
        while has_changed(s, index, self.costs_seen_until):
            node, cost = &s.nodes[index], 0
            if node.stage == READY and not node.protected_count:
                cost = <int64_t>(node.pod_count + 1) << AGE_BITS | node.serial
            if cost != node.disruption_cost:
                if node.disruption_cost:
                    append(&self.changes, Event(node.disruption_cost, NONE))
                if cost:
                    append(&self.changes, Event(cost, index))
            node.disruption_cost, index = cost, node.older
        self.costs_seen_until = s.clock
        if not self.changes.count:
            return 0
        sort_events(&self.changes, &self.merged)
        reserve(&self.merged, self.by_cost.count + self.changes.count)
        append(&self.by_cost, Event(INT64_MAX, NONE))
        append(&self.changes, Event(INT64_MAX, NONE))
        cdef Event *old = self.by_cost.items
        cdef Event *new = self.merged.items
        for at in range(self.changes.count):
            change = self.changes.items[at]
            while old[next_old].time < change.time:
                new[kept] = old[next_old]
                kept, next_old = kept + 1, next_old + 1
            if change.id == NONE:
                next_old += 1
            else:
                new[kept] = change
                kept += 1
        self.merged.count = kept
        self.by_cost, self.merged = self.merged, self.by_cost
        return 0

    cdef bint propose_empty_nodes(self, int64_t now) except -1 nogil:
        cdef int64_t most = self.budget()
        cdef size_t at
        cdef Node *node
        self.candidates.count = self.destinations.count = self.replacement_types = 0
        for at in range(self.by_cost.count):
            node = &self.s.nodes[self.by_cost.items[at].id]
            if node.pod_count or self.candidates.count == most:
                break
            if self.is_empty(node) and self.may_go(node, now):
                push(&self.candidates, <int32_t>self.by_cost.items[at].id)
        return self.candidates.count > 0

    cdef bint propose_several(self, int64_t now) except -1 nogil:
        """A binary search for the most of the cheapest candidates that can go together."""
        cdef int64_t most = min(self.budget(), MOST_NODES_AT_ONCE)
        cdef int32_t low = 2, high, count, best = 0
        cdef size_t at
        cdef Node *node
        self.candidates.count = 0
        for at in range(self.by_cost.count if most > 1 else 0):
            node = &self.s.nodes[self.by_cost.items[at].id]
            if not self.is_empty(node) and self.may_go(node, now):
                push(&self.candidates, <int32_t>self.by_cost.items[at].id)
                if self.candidates.count == most:
                    break
        high = self.candidates.count
        cdef int32_t *nodes = self.candidates.items
        while low <= high:
            count = (low + high) // 2
            if self.has_enough_places(nodes, count) and self.passes_test(nodes, count):
                best, low = count, count + 1
            else:
                high = count - 1
        self.candidates.count = best
        return best > 0

    cdef bint propose_one(self, int64_t now) except -1 nogil:
        cdef Node *hopeless = NULL
        cdef Node *node
        cdef int32_t index
        cdef size_t at
        self.candidates.count = 0
        for at in range(self.by_cost.count):
            index = <int32_t>self.by_cost.items[at].id
            node = &self.s.nodes[index]
            if hopeless and node.signature == hopeless.signature and node.type == hopeless.type:
                continue
            if self.is_empty(node) or not self.may_go(node, now):
                continue
            if not self.has_enough_places(&index, 1):
                hopeless = node
            elif self.passes_test(&index, 1):
                push(&self.candidates, index)
                return True
            elif self.fails_for_its_like(index):
                hopeless = node
        return False

    cdef inline bint fails_for_its_like(self, int32_t node) noexcept nogil:
        """It could only matter which of the two gives its room to pods of several shapes."""
        cdef uint64_t shapes = self.s.shapes
        cdef int64_t places = 0
        while shapes:
            places += cell_of(self.s, node, take_bit(&shapes)).places[<int>FOR_PENDING]
        return not places or not self.s.shapes & (self.s.shapes - 1)

    cdef bint passes_test(self, int32_t *nodes, int32_t count) except -1 nogil:
        """If so, it notes where their pods would go."""
        cdef Packing *p = &self.packing
        cdef uint64_t types = 0, own = 0
        cdef int32_t at
        if not self.pack_without(nodes, count):
            return False
        if p.claim_count:
            types = p.claims[0].types & self.cheaper_than_all(nodes, count)
            for at in range(count):
                own |= bit(self.s.nodes[nodes[at]].type)
            if types & own:  # To replace a node with its like is only to delete the others.
                types &= self.cheaper_than(self.s.types[lowest_bit(types & own)].price)
            if not types:
                return False
        self.replacement_types, self.destinations, p.takers = types, p.takers, self.destinations
        return True

    cdef bint has_enough_places(self, int32_t *nodes, int32_t count) noexcept nogil:
        """A quick test, which gives each shape all the room there is."""
        cdef State *s = self.s
        cdef Packing *p = &self.packing
        cdef double rest[<int>MAX_RESOURCES]
        cdef uint64_t shapes = 0
        cdef int64_t lack
        cdef bint has_rest = False
        cdef int32_t at
        cdef int shape, buffer = s.kinds[s.buffer].shape
        for at in range(count):
            shapes |= s.nodes[nodes[at]].shapes
        if not self.has_limit:  # Under one, a pending pod may simply stay so.
            shapes |= p.pending_shapes | <uint64_t>(p.imaginary_count > 0) << buffer
        clear(rest)
        while shapes:
            shape = take_bit(&shapes)
            lack = -self.rooms.places[shape]
            for at in range(count):
                lack += cell_of(s, nodes[at], shape).held
                lack += cell_of(s, nodes[at], shape).places[<int>FOR_PENDING]
            if not self.has_limit:
                lack += p.pending[shape] if p.pending_shapes >> shape & 1 else 0
                lack += p.imaginary_count if shape == buffer else 0
            if lack > 0:
                add(s, rest, lack, s.kinds[shape].size)
                has_rest = True
        return not has_rest or types_that_hold(s, self.cheaper_than_all(nodes, count), rest) != 0

    cdef bint pack_without(self, int32_t *nodes, int32_t count) except -1 nogil:
        cdef State *s = self.s
        cdef Packing *p = &self.packing
        cdef int32_t at
        p.moving_shapes, p.allowance = 0, self.allowance
        p.left_out, p.left_out_count = nodes, count
        for at in range(count):
            add_pods_of(s, nodes[at], p.moving, &p.moving_shapes)
            add(s, p.allowance.amounts, 1, s.types[s.nodes[nodes[at]].type].room)
        p.allowance.node_count += count
        return pack(s, &self.rooms, p, 1)

    cdef inline uint64_t cheaper_than_all(self, int32_t *nodes, int32_t count) noexcept nogil:
        cdef double price = 0
        cdef int32_t at
        for at in range(count):
            price += self.s.types[self.s.nodes[nodes[at]].type].price
        return self.cheaper_than(price)

    cdef inline uint64_t cheaper_than(self, double price) noexcept nogil:
        cdef uint64_t types = 0
        cdef int type
        for type in range(self.s.type_count):
            if self.s.types[type].price >= price * (1 - SAME_PRICE):
                break
            types |= bit(type)
        return types

    cdef bint is_still_valid(self, int64_t now) except -1 nogil:
        """Emptiness keeps the nodes that still qualify. A consolidation is all or nothing."""
        cdef Packing *p = &self.packing
        cdef int32_t count = self.candidates.count, at
        cdef int64_t most = self.budget()
        cdef Node *node
        self.candidates.count = 0
        for at in range(count):
            node = &self.s.nodes[self.candidates.items[at]]
            if self.candidates.count < most and self.may_go(node, now):
                if self.proposed != EMPTINESS or self.is_empty(node):
                    push(&self.candidates, self.candidates.items[at])
        if self.proposed == EMPTINESS:
            return self.candidates.count > 0
        if self.candidates.count < count or not self.pack_without(self.candidates.items, count):
            return False
        if not self.replacement_types:
            return not p.claim_count
        return p.claim_count and not self.replacement_types & ~p.claims[0].types

    cdef int carry_out(self, int64_t now) except -1 nogil:
        cdef State *s = self.s
        cdef int64_t drain_at = now
        cdef int32_t at
        if self.replacement_types:
            at = self.order(lowest_bit(self.replacement_types), now)
            drain_at = s.nodes[at].ready_at
        for at in range(self.candidates.count):
            set_stage(s, self.candidates.items[at], LEAVING)
            append(&self.replaced, Event(drain_at, self.candidates.items[at]))
        for at in range(self.destinations.count):
            s.nodes[self.destinations.items[at]].nominated_until = now + NOMINATION_MS
        self.trigger(now)
        return self.drain_replaced(now)

    cdef int drain_replaced(self, int64_t now) except -1 nogil:
        cdef size_t count = self.replaced.count, at
        cdef Event each
        self.replaced.count, self.next_drain = 0, INT64_MAX
        for at in range(count):
            each = self.replaced.items[at]
            if each.time == now:
                self.drain(<int32_t>each.id, now)
            else:
                append(&self.replaced, each)
                self.next_drain = min(self.next_drain, each.time)
        self.wake(now)
        return self.scheduler.settle(FROM_ACTIVE, now)


cdef inline void add_pods_of(State *s, int32_t node, int64_t *counts, uint64_t *of) noexcept nogil:
    cdef uint64_t shapes = s.nodes[node].shapes
    cdef int shape
    while shapes:
        shape = take_bit(&shapes)
        count_in(counts, of, shape, cell_of(s, node, shape).held)


cdef inline void count_in(int64_t *counts, uint64_t *of, int shape, int64_t count) noexcept nogil:
    """A count is only good for the shapes that are in `of`."""
    counts[shape] = count + (counts[shape] if of[0] >> shape & 1 else 0)
    of[0] |= bit(shape)
