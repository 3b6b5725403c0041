"""Pictures of a run: what is on each node at one moment, and which pods wait."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from turboroom.core.simulation.cluster.autoscaler cimport Autoscaler, Watcher
from turboroom.core.simulation.cluster.scheduler cimport SCALING_UP, STARTING, SUSPENDED, WARM
from turboroom.core.simulation.cluster.state cimport (
    FROM_RESUME,
    GONE,
    LEAVING,
    MAX_KINDS,
    NONE,
    ORDERED,
    Node,
    State,
)

cdef enum:
    MAX_LOOKS = 2 * MAX_KINDS


@cython.final
cdef class Camera(Watcher):
    """camera.pyi describes the arguments."""

    cdef int64_t step, next_start, end
    cdef int64_t seen_until, pictured_start, pictured_waiting_count
    cdef int[<int>MAX_KINDS] starting_looks, started_looks
    cdef int look_count, standby_type
    cdef object keep

    def __init__(
        self, int64_t start_ms, int64_t end_ms, int64_t step_ms, looks, int standby_type, keep
    ):
        self.look_count = 1 + max(map(max, looks))
        if step_ms < 1 or len(looks) > MAX_KINDS or self.look_count > MAX_LOOKS:
            raise ValueError("need a step above 0, and not so many looks")
        for kind, (starting, started) in enumerate(looks):
            self.starting_looks[<int>kind], self.started_looks[<int>kind] = starting, started
        self.next_start, self.end, self.step, self.pictured_start = start_ms, end_ms, step_ms, NONE
        self.standby_type, self.keep = standby_type, keep

    cdef int watch(self, Autoscaler run, int64_t until) except -1 nogil:
        """A step is pictured at its start, and again whenever a quarter more requests wait."""
        cdef int64_t since = self.seen_until
        if until == since:
            return 0
        self.seen_until = until
        if self.pictured_start != NONE and since < min(self.next_start, self.end):
            if 4 * run.s.waiting_request_count > 5 * self.pictured_waiting_count:
                self.take(run, since)
        while self.next_start < min(until, self.end):
            self.pictured_start = self.next_start
            self.next_start += self.step
            self.take(run, self.pictured_start)
        return 0

    cdef int take(self, Autoscaler run, int64_t now) except -1 with gil:
        cdef State *s = run.s
        cdef int32_t index
        cdef int kind
        run.scheduler.interrupt.poll()
        self.pictured_waiting_count = s.waiting_request_count
        by_age = sorted([
            (s.nodes[index].serial, self.view_of(run, &s.nodes[index], now))
            for index in range(s.node_end)
            if s.nodes[index].stage != GONE
        ])
        nodes = [view for _, view in by_age] + self.standby_nodes(run)
        waiting = [s.kinds[kind].waiting_count for kind in range(s.kind_count)]
        self.keep(now, nodes, waiting, s.waiting_request_count)
        return 0

    cdef tuple view_of(self, Autoscaler run, Node *node, int64_t now):
        cdef State *s = run.s
        cdef int32_t[<int>MAX_LOOKS] counts
        cdef int32_t pod = node.pods.first
        cdef int look, kind
        cdef bint is_starting
        memset(counts, 0, self.look_count * sizeof(int32_t))
        counts[self.started_looks[s.buffer]] = node.balloon_count
        while pod != NONE:
            kind, is_starting = s.pods[pod].kind, now < s.pods[pod].since
            counts[self.starting_looks[kind] if is_starting else self.started_looks[kind]] += 1
            pod = s.pods[pod].after
        pods = [(look, counts[look]) for look in range(self.look_count) if counts[look]]
        return state_of(run, node), node.type, tuple(pods)

    cdef list standby_nodes(self, Autoscaler run):
        """The autoscaler only counts them."""
        cdef double[<int>STARTING] levels
        memset(levels, 0, sizeof(levels))
        run.count_standby(levels)
        nodes = []
        for state, level in ("booting", SCALING_UP), ("warm", WARM), ("suspended", SUSPENDED):
            count = round(levels[<int>level] / run.s.types[self.standby_type].worth)
            nodes += [(state, self.standby_type, ())] * count
        return nodes


cdef str state_of(Autoscaler run, Node *node):
    if node.stage == ORDERED:
        return "resuming" if node.tier == FROM_RESUME else "booting"
    if node.stage == LEAVING:
        return "leaving"
    return "empty" if run.is_empty(node) else "ready"
