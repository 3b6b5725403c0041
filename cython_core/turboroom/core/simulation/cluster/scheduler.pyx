"""The Kubernetes scheduler, and the kubelets' pulls and starts.

- A pod takes the node with the best score of those where it fits. The scores are the defaults of
  Kubernetes 1.34: for free CPU and memory (or used, under `pack`), for their balance, for having no
  soft taint, and for having the image. Balloons are also spread over the nodes, as a Deployment's
  pods are in one zone. Ties are broken at random.
- If it fits nowhere, it preempts as few pods of a lower priority as make room on one node, the
  newest first. Balloons are below all other pods.
- After each failed try, a pod backs off for 1, 2, 4, 8 and from then on 10 s. When a pod ends or a
  node becomes ready, all waiting pods are tried again. Those whose backoff is over come first, by
  priority and in the order of their last try. The others follow, by the whole second in which their
  backoff ends. That is the order of pkg/scheduler/backend/queue/ since Kubernetes 1.33.
- When the buffer shrinks, waiting balloons go first, and then those on the nodes that hold the
  most, as in a ReplicaSet.

A balloon that took a waiting pod's room would be preempted at once. So balloons have no place in
the order of retries, and simply come last.
"""

cimport cython
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcmp, memmove

from turboroom.core.interrupt cimport Interrupt
from turboroom.core.simulation.cluster.lists cimport bit, push
from turboroom.core.simulation.cluster.rankings cimport best_node, close_ranking, node_to_preempt_on
from turboroom.core.simulation.cluster.retries cimport (
    add_failed,
    begin_round,
    close_retries,
    end_round,
    next_to_try,
    take_out,
)
from turboroom.core.simulation.cluster.state cimport (
    BOUND,
    FROM_ACTIVE,
    GONE,
    IS_READY,
    MAX_RESOURCES,
    NODE_BITS,
    MAX_TYPES,
    NONE,
    READY,
    WAITING,
    Kind,
    Node,
    NodeType,
    Pod,
    add,
    begin_wait,
    close_state,
    copy,
    end_wait,
    forget_pod,
    holds,
    new_pod,
    next_marked,
    open_state,
    put_on,
    set_stage,
    take_off,
    touch,
)
from turboroom.core.simulation.common.agenda cimport close_agenda, open_agenda, schedule, take_first
from turboroom.core.simulation.common.draws cimport draw_below, to_python
from turboroom.core.simulation.common.levels cimport add_to_level

import numpy as np

cdef enum:
    POLL_MASK = 0xFFF
    IMAGE_BITS = 6  # A pull's id is its node's serial, the node and the image.


@cython.final
cdef class Stream:
    """Pods by rising time."""

    def __init__(
        self,
        const int64_t[::1] times not None,
        const int64_t[:] durations not None,
        const uint8_t[:] kinds not None,
    ):
        if not times.shape[0] == durations.shape[0] == kinds.shape[0]:
            raise ValueError("need a duration and a kind for each time")
        self.times, self.durations, self.kinds, self.next = times, durations, kinds, -1
        self.advance()
        if self.next_time < 0:
            raise ValueError("need no time below 0")

    cdef inline void advance(self) noexcept nogil:
        self.next += 1
        self.next_time = self.times[self.next] if self.next < self.times.shape[0] else INT64_MAX


@cython.final
cdef class Scheduler:
    """For one run of an Autoscaler. scheduler.pyi describes the arguments."""

    def __init__(
        self,
        Stream requests not None,
        Stream others not None,
        Stream running not None,
        *,
        kinds,
        types,
        bint packs,
        bint is_pre_pulled,
        uint64_t seed,
        int64_t window_ms,
        Interrupt interrupt not None,
    ):
        cdef State *s = &self.state
        if len(kinds) > MAX_KINDS or len(types) > MAX_TYPES:
            raise ValueError("there are too many kinds or types")
        s.width, s.kind_count, s.type_count = len(types[0].room), len(kinds), len(types)
        if not 2 <= s.width <= MAX_RESOURCES:
            raise ValueError("there are too few or too many resources")
        for index, each in enumerate(types):
            read_type(s, &s.types[<int>index], each)
        for index, each in enumerate(kinds):
            read_kind(s, index, each)
            if each.number is None:
                s.buffer = index
            else:
                self.kind_of[<int>each.number % MAX_KINDS] = index
        compare_kinds(s)
        open_state(s)
        self.requests, self.others, self.running = requests, others, running
        self.window, self.is_pre_pulled, self.interrupt = window_ms, is_pre_pulled, interrupt
        self.next_arrival = min(requests.next_time, others.next_time)
        self.scoring = Scoring(packs, seed + (<uint64_t>1 << 40))
        self.latencies = np.empty(requests.times.shape[0], np.int64)
        open_agenda(&self.finishes)
        open_agenda(&self.pulls)

    def __dealloc__(self):
        cdef int kind
        for kind in range(self.state.kind_count):
            close_ranking(&self.rankings[kind])
        close_state(&self.state)
        close_retries(&self.retries)
        close_agenda(&self.finishes)
        close_agenda(&self.pulls)
        free(self.pending_balloons.items)
        free(self.displaced.items)
        free(self.victims.items)
        free(self.best_victims.items)
        free(self.choices.items)

    def keep_choices(self):
        """For `chosen_nodes`, with which a test can follow the run through its random ties."""
        self.keeps_choices = True

    @property
    def chosen_nodes(self):
        return [self.choices.items[index] for index in range(self.choices.count)]

    @property
    def latencies_ms(self):
        return np.asarray(self.latencies)

    @property
    def requests_by_tier(self):
        return tuple(self.tiers)

    @property
    def serving_ms(self):
        return [to_python(self.serving_sums[kind]) for kind in range(self.state.kind_count)]

    cdef int begin(self) except -1 nogil:
        cdef int32_t pod
        while self.running.next_time != INT64_MAX:
            pod = self.next_of(self.running)
            self.state.pods[pod].has_started = True
            self.submit(pod, 0)
        return 0

    cdef int arrive(self, int64_t now) except -1 nogil:
        cdef int32_t pod
        if self.others.next_time == now:
            pod = self.next_of(self.others)
        else:
            pod = self.next_of(self.requests)
            self.state.pods[pod].request = <int32_t>self.requests.next - 1
            self.latencies[self.requests.next - 1] = 0
        self.next_arrival = min(self.requests.next_time, self.others.next_time)
        self.submit(pod, now)
        return self.settle(FROM_ACTIVE, now) if self.displaced.count else 0

    cdef int finish(self, int64_t now) except -1 nogil:
        """The pods and the pulls that end now."""
        cdef State *s = &self.state
        cdef int64_t id
        cdef int32_t pod, node
        while self.finishes.first.time == now:
            pod = <int32_t>take_first(&self.finishes)
            # An evicted pod leaves its old end behind.
            if s.pods[pod].role == BOUND and s.pods[pod].ends == now:
                self.bound_worth -= s.kinds[<int>s.pods[pod].kind].worth
                take_off(s, pod, now)
                forget_pod(s, pod)
                self.has_new_room = True
        while self.pulls.first.time == now:
            id = take_first(&self.pulls)
            node = id >> IMAGE_BITS & (bit(NODE_BITS) - 1)
            if s.nodes[node].serial == id >> IMAGE_BITS + NODE_BITS and s.nodes[node].stage != GONE:
                self.add_image(node, id & (bit(IMAGE_BITS) - 1))
        return 0

    cdef int open_node(self, int32_t node, int64_t now, bint has_images) except -1 nogil:
        cdef int kind
        set_stage(&self.state, node, READY)
        self.has_new_room = True
        for kind in range(self.state.kind_count):
            if self.state.kinds[kind].pull_ms and has_images:
                self.add_image(node, self.state.kinds[kind].image)
            elif self.state.kinds[kind].pull_ms and self.is_pre_pulled:
                self.pull(node, kind, now)
        return 0

    cdef int settle(self, Tier tier, int64_t now) except -1 nogil:
        """Places all that can be placed after a change."""
        cdef State *s = &self.state
        cdef int32_t at, node, pod
        while self.has_new_room or self.displaced.count:
            if self.has_new_room:
                self.has_new_room = False
                if s.waiting_kinds & ~bit(s.buffer):
                    self.retry(tier, now)
            at = 0
            while at < self.displaced.count:
                self.submit(self.displaced.items[at], now)
                at += 1
            self.displaced.count = 0
        while s.waiting_kinds >> s.buffer & 1:
            node = self.free_node(s.buffer)
            if node == NONE:
                break
            pod = self.pending_balloons.items[self.first_pending_balloon]
            self.first_pending_balloon += 1
            end_wait(s, pod)
            self.bind(pod, node, tier, now)
        if self.first_pending_balloon > s.kinds[s.buffer].waiting_count:
            self.pending_balloons.count -= self.first_pending_balloon
            memmove(
                self.pending_balloons.items,
                self.pending_balloons.items + self.first_pending_balloon,
                self.pending_balloons.count * sizeof(int32_t),
            )
            self.first_pending_balloon = 0
        return 0

    cdef int drain(self, int32_t node, int64_t now) except -1 nogil:
        """Its pods find other nodes when the scheduler next settles."""
        while self.state.nodes[node].pods.first != NONE:
            self.evict(self.state.nodes[node].pods.first, now)
        while self.state.nodes[node].balloons.first != NONE:
            self.evict(self.state.nodes[node].balloons.first, now)
        return 0

    cdef int make_balloons(self, int64_t count, int64_t now) except -1 nogil:
        cdef int64_t made
        for made in range(count):
            if made & POLL_MASK == 0:
                self.interrupt.poll()
            self.submit(new_pod(&self.state, self.state.buffer, WAITING), now)
        return 0

    cdef int delete_balloons(self, int64_t count, int64_t now) except -1 nogil:
        """As a ReplicaSet does: the pending ones, and then from the nodes that have the most."""
        cdef State *s = &self.state
        cdef int32_t pod, node, most, at, _
        while count and s.kinds[s.buffer].waiting_count:
            self.pending_balloons.count -= 1
            end_wait(s, self.pending_balloons.items[self.pending_balloons.count])
            forget_pod(s, self.pending_balloons.items[self.pending_balloons.count])
            count -= 1
        while count:
            most = 1
            self.victims.count = 0
            for node in range(s.node_end):
                if s.nodes[node].balloon_count > most:
                    most, self.victims.count = s.nodes[node].balloon_count, 0
                if s.nodes[node].balloon_count == most:
                    push(&self.victims, node)
            for _ in range(most):
                for at in range(min(self.victims.count, count)):
                    pod = s.nodes[self.victims.items[at]].balloons.last
                    take_off(s, pod, now)
                    forget_pod(s, pod)
                    count -= 1
            self.has_new_room = True
        return 0

    cdef void give_up(self, int64_t now) noexcept nogil:
        """The requests that still wait count as served now."""
        cdef int32_t index
        cdef Pod *pod
        for index in range(self.state.pod_end):
            pod = &self.state.pods[index]
            if pod.role == WAITING and pod.request != NONE:
                self.latencies[pod.request] += now - pod.since
                self.tiers[<int>TIER_COUNT - 1] += not pod.was_bound

    cdef inline int32_t next_of(self, Stream stream) except -1 nogil:
        cdef int kind = self.kind_of[stream.kinds[stream.next] % MAX_KINDS]
        cdef int32_t pod = new_pod(&self.state, kind, WAITING)
        self.state.pods[pod].duration = stream.durations[stream.next]
        stream.advance()
        return pod

    cdef inline int submit(self, int32_t pod, int64_t now) except -1 nogil:
        """A new pod's first try. If its like is waiting, that cannot succeed."""
        cdef State *s = &self.state
        cdef int kind = s.pods[pod].kind
        cdef int32_t node = NONE
        if not s.waiting_kinds >> kind & 1:
            node = self.free_node(kind) if kind == s.buffer else self.node_for(kind, now)
        if node != NONE:
            s.pods[pod].since = now
            return self.bind(pod, node, FROM_ACTIVE, now)
        begin_wait(s, pod, now)
        if kind == s.buffer:
            return push(&self.pending_balloons, pod)
        return add_failed(s, &self.retries, pod, now)

    cdef int retry(self, Tier tier, int64_t now) except -1 nogil:
        cdef State *s = &self.state
        cdef uint64_t hopeless = 0
        cdef int32_t pod, node
        begin_round(s, &self.retries, now)
        while True:
            pod = next_to_try(s, &self.retries, hopeless)
            if pod == NONE:
                return end_round(s, &self.retries, now)
            node = self.node_for(s.pods[pod].kind, now)
            if node == NONE:
                hopeless |= bit(s.pods[pod].kind)
            else:
                take_out(s, &self.retries, pod)
                end_wait(s, pod)
                self.bind(pod, node, tier, now)

    cdef inline int32_t free_node(self, int kind) except -2 nogil:
        cdef int32_t node = best_node(&self.state, &self.rankings[kind], kind, &self.scoring)
        if self.keeps_choices and node != NONE:
            push(&self.choices, node)
        return node

    cdef inline int32_t node_for(self, int kind, int64_t now) except -2 nogil:
        """It preempts if it must."""
        cdef State *s = &self.state
        cdef int32_t node = self.free_node(kind)
        if node == NONE and s.placed_balloon_count:
            node = node_to_preempt_on(s, &self.rankings[kind], kind)
            while node != NONE and not holds(s, s.nodes[node].free, s.kinds[kind].size):
                self.evict(s.nodes[node].balloons.last, now)
        if node == NONE and s.kinds[kind].may_preempt_pods:
            return self.preempt_pods(kind, now)
        return node

    cdef int32_t preempt_pods(self, int kind, int64_t now) except -2 nogil:
        """Where balloons alone are not enough."""
        cdef State *s = &self.state
        cdef int32_t best = NONE, node = next_marked(s, IS_READY, 0), at
        while node != NONE:
            if self.find_victims(node, kind):
                if best == NONE or self.has_better_victims():
                    best, self.best_victims, self.victims = node, self.victims, self.best_victims
            node = next_marked(s, IS_READY, node + 1)
        if best != NONE:
            for at in range(self.best_victims.count):
                self.evict(self.best_victims.items[at], now)
            self.has_new_room = True
        return best

    cdef bint find_victims(self, int32_t index, int kind) except -1 nogil:
        """All lesser pods go. Then each comes back if it can, by priority and then by age."""
        cdef State *s = &self.state
        cdef Node *node = &s.nodes[index]
        cdef double room[<int>MAX_RESOURCES]
        cdef Kind *other
        cdef int32_t pod, at, count
        cdef int rank
        copy(room, node.free)
        add(s, room, -1, s.kinds[kind].size)
        self.victims.count = 0
        for rank in range(s.kinds[kind].rank + 1, s.kinds[s.buffer].rank + 1):
            pod = node.balloons.first if rank == s.kinds[s.buffer].rank else node.pods.first
            while pod != NONE:
                if s.kinds[<int>s.pods[pod].kind].rank == rank:
                    push(&self.victims, pod)
                    add(s, room, 1, s.kinds[<int>s.pods[pod].kind].size)
                pod = s.pods[pod].after
        for at in range(s.width):
            if room[at] < 0:
                return False
        count, self.victims.count = self.victims.count, 0
        for at in range(count):
            other = &s.kinds[<int>s.pods[self.victims.items[at]].kind]
            if holds(s, room, other.size):
                add(s, room, -1, other.size)
            else:
                push(&self.victims, self.victims.items[at])
        return True

    cdef bint has_better_victims(self) noexcept nogil:
        """The highest is of a lower priority, or else they are fewer, or else it is newer."""
        cdef Pod *own = &self.state.pods[self.victims.items[0]]
        cdef Pod *best = &self.state.pods[self.best_victims.items[0]]
        cdef int own_rank = self.state.kinds[<int>own.kind].rank
        cdef int lower = own_rank - self.state.kinds[<int>best.kind].rank
        if lower or self.victims.count != self.best_victims.count:
            return lower > 0 if lower else self.victims.count < self.best_victims.count
        return own.turn > best.turn

    cdef inline int evict(self, int32_t index, int64_t now) except -1 nogil:
        cdef Pod *pod = &self.state.pods[index]
        cdef Kind *kind = &self.state.kinds[<int>pod.kind]
        if pod.kind != self.state.buffer:
            self.eviction_count += 1
            self.bound_worth -= kind.worth
            if pod.since <= now:
                pod.since, pod.has_started = now, True
            elif pod.request != NONE:
                self.latencies[pod.request] -= pod.since - now
            self.book(index, -1, now)
            if not kind.starts_over:
                pod.duration = pod.ends - pod.since
        take_off(&self.state, index, now)
        pod.role = WAITING
        return push(&self.displaced, index)

    cdef inline int bind(self, int32_t index, int32_t node, Tier tier, int64_t now) except -1 nogil:
        cdef Pod *pod = &self.state.pods[index]
        cdef Kind *kind = &self.state.kinds[<int>pod.kind]
        cdef int64_t starts = now
        put_on(&self.state, index, node, now)
        self.bound_count += 1
        pod.turn = self.bound_count
        if pod.kind == self.state.buffer:
            pod.ends = NONE
            return 0
        if kind.pull_ms and pod.has_started and not pod.was_bound:  # It was already running.
            self.add_image(node, kind.image)
        elif kind.pull_ms:
            starts = self.pull(node, pod.kind, now)
        starts += 0 if pod.has_started else kind.start_ms
        if pod.request != NONE:
            self.latencies[pod.request] += starts - pod.since
            self.tiers[<int>tier] += not pod.was_bound
        pod.since, pod.ends, pod.was_bound = starts, starts + pod.duration, True
        self.bound_worth += kind.worth
        self.book(index, 1, now)
        return schedule(&self.finishes, pod.ends, index)

    cdef inline int64_t pull(self, int32_t node, int kind, int64_t now) except -1 nogil:
        """Returns when the node has the kind's image."""
        cdef State *s = &self.state
        cdef int image = s.kinds[kind].image
        cdef int64_t *pulled_at = &s.pulled_at[<size_t>node * s.image_count + image]
        if s.nodes[node].images >> image & 1:
            return now
        if not pulled_at[0]:
            pulled_at[0] = now + s.kinds[kind].pull_ms
            schedule(
                &self.pulls,
                pulled_at[0],
                (s.nodes[node].serial << NODE_BITS | node) << IMAGE_BITS | image,
            )
        return pulled_at[0]

    cdef void add_image(self, int32_t node, int image) noexcept nogil:
        self.state.image_counts[image] += not self.state.nodes[node].images >> image & 1
        self.state.nodes[node].images |= bit(image)
        touch(&self.state, node)

    cdef inline void book(self, int32_t index, int sign, int64_t now) noexcept nogil:
        cdef Pod *pod = &self.state.pods[index]
        cdef double worth = sign * self.state.kinds[<int>pod.kind].worth
        self.serving_sums[<int>pod.kind] += sign * (
            min(pod.ends, self.window) - min(pod.since, self.window)
        )
        if self.has_levels:
            add_to_level(&self.levels, STARTING, worth, now)
            add_to_level(&self.levels, STARTING, -worth, pod.since)
            add_to_level(&self.levels, SERVING, worth, pod.since)
            add_to_level(&self.levels, SERVING, -worth, pod.ends)


cdef int read_type(State *s, NodeType *type, given) except -1:
    cdef int each
    for each in range(s.width):
        type.room[each] = given.room[each]
    type.price, type.worth = given.price, given.worth
    type.gpus = NONE if given.gpus is None else given.gpus
    return 0


cdef int read_kind(State *s, int index, given) except -1:
    cdef Kind *kind = &s.kinds[index]
    cdef int each
    for each in range(s.width):
        kind.size[each] = given.size[each]
    for each in range(s.type_count):
        kind.types |= <uint64_t>holds(s, s.types[each].room, kind.size) << each
    kind.worth, kind.rank = given.worth, given.rank
    kind.start_ms, kind.pull_ms, kind.image = given.start_ms, given.pull_ms, given.image
    kind.is_evictable, kind.starts_over = given.is_evictable, given.starts_over
    kind.has_gpus = given.has_gpus
    if not 0 <= kind.image < MAX_KINDS or not 0 <= kind.rank < MAX_KINDS:
        raise ValueError("there are too many images or priorities")
    if kind.pull_ms:
        s.image_count = max(s.image_count, kind.image + 1)
    return 0


cdef void compare_kinds(State *s) noexcept:
    cdef Kind *kind
    cdef uint64_t seed
    cdef int index, other
    for index in range(s.kind_count):
        kind = &s.kinds[index]
        for other in range(s.kind_count - 1, -1, -1):
            kind.may_preempt_pods |= other != s.buffer and s.kinds[other].rank > kind.rank
            if not memcmp(kind.size, s.kinds[other].size, sizeof(kind.size)):
                kind.shape = other
        seed = <uint64_t>kind.shape << 32
        kind.signature = draw_below(&seed, INT64_MAX)
        s.shapes |= bit(kind.shape)
