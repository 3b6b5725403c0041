from libc.stdint cimport int32_t, int64_t

from turboroom.core.simulation.cluster.rooms cimport Rooms
from turboroom.core.simulation.cluster.scheduler cimport STARTING, Scheduler
from turboroom.core.simulation.cluster.state cimport (
    MAX_RESOURCES,
    MAX_TYPES,
    TIER_COUNT,
    Node,
    State,
    Tier,
)
from turboroom.core.simulation.common.agenda cimport Agenda
from turboroom.core.simulation.common.draws cimport Delays, wide
from turboroom.core.simulation.common.levels cimport Levels
from turboroom.core.simulation.common.steps cimport Step, Steps

cdef enum:
    LOOP_MS = 10_000  # Of both autoscalers.
    REMOVAL_MS = 5000  # From a node's drain until it is gone.

ctypedef struct Allowance:  # What the pool's limit leaves.
    double amounts[<int>MAX_RESOURCES]
    double node_count


cdef class Watcher:
    cdef int watch(self, Autoscaler run, int64_t until) except -1 nogil


cdef class Autoscaler:
    cdef Scheduler scheduler
    cdef State *s
    cdef Rooms rooms
    cdef Step first_step
    cdef Steps steps
    cdef int64_t active, imaginary_count, scale_down_delay, start_node_count
    cdef bint has_balloons, has_limit, is_starting
    cdef Delays scale_up_delays
    cdef Allowance allowance
    cdef Agenda readies, deletions

    cdef int64_t next_time  # When `act` is due.
    cdef int64_t last_loop, next_loop
    cdef bint is_asleep

    cdef wide[<int>MAX_TYPES] awake_sums, suspended_sums
    cdef wide registered_sum
    cdef int64_t node_count
    cdef readonly int64_t peak_node_count, order_count
    cdef object level_memory, empty_memory
    cdef Levels empty
    cdef int64_t empty_booked_until  # By the nodes' clock.
    cdef double[<int>STARTING] booked
    cdef double[<int>TIER_COUNT] coming_worth
    cdef double registered_worth

    # What each autoscaler does in its own way.
    cdef int provide(self, int64_t now) except -1 nogil
    cdef int act(self, int64_t now) except -1 nogil
    cdef void notice(self, int64_t now) noexcept nogil
    cdef int resize(self, int64_t active, int64_t standby, int64_t now) except -1 nogil
    cdef void count_standby(self, double *levels) noexcept nogil
    cdef bint is_empty(self, Node *node) noexcept nogil

    cdef int start(self) except -1 nogil
    cdef int run_events(self, Watcher watcher) except -1 nogil
    cdef inline int make_room(self, int64_t now) except -1 nogil
    cdef inline Tier open_node(self, int64_t now) except TIER_COUNT nogil
    cdef int32_t order(self, int type, int64_t now) except -1 nogil
    cdef int32_t expect(self, int type, Tier tier, int64_t ready_at) except -1 nogil
    cdef int drain(self, int32_t node, int64_t now) except -1 nogil
    cdef int delete_node(self, int64_t now) except -1 nogil
    cdef void sleep_until(self, int64_t time) noexcept nogil
    cdef void wake(self, int64_t now) noexcept nogil
    cdef void bill(self, int type, int64_t awake, int64_t suspended, int64_t now) noexcept nogil
    cdef void book_levels(self, int64_t now) noexcept nogil
    cdef void book_empty_nodes(self, int64_t now) noexcept nogil


cdef inline int64_t nodes_within(State *s, Allowance *allowance, int type) noexcept nogil:
    cdef double count = allowance.node_count
    cdef int each
    for each in range(s.width):
        if s.types[type].room[each]:
            count = min(count, allowance.amounts[each] / s.types[type].room[each])
    return <int64_t>max(min(count, 1e9), 0)


cdef inline int64_t first_beat(int64_t last, int64_t every, int64_t time) noexcept nogil:
    """The first after the last that is not before this time."""
    return last + max((time - last + every - 1) // every, 1) * every
