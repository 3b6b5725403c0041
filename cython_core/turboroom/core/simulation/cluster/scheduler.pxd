cimport cython
from libc.stdint cimport int32_t, int64_t

from turboroom.core.simulation.common.agenda cimport Agenda, Events
from turboroom.core.simulation.common.draws cimport wide
from turboroom.core.simulation.common.levels cimport Levels
from turboroom.core.simulation.cluster.node_pool cimport Numbers, Pool
from turboroom.core.simulation.cluster.retries cimport Retries

cdef enum Level:  # In slots. FREE is booked as all that is billed in full, less the others later.
    ACTIVE, WARM, SUSPENDED, RESUMING, SCALING_UP, STARTING, SERVING, FREE, LEVEL_COUNT

cdef enum Tier:
    FROM_ACTIVE, FROM_WARM, FROM_RESUME, FROM_COLD, FROM_FINISH, TIER_COUNT


@cython.final
cdef class Scheduler:
    cdef const int64_t[::1] times, running
    cdef const int64_t[:] durations
    cdef int64_t active_latency, window
    cdef bint can_evict

    cdef Pool pool
    cdef Retries retries
    cdef Agenda finishes
    cdef Events balloons  # Their nodes' tickets, newest last.
    cdef int64_t placed_balloons, pending_balloons, balloons_pending_since
    cdef int64_t spare_balloons  # Deleted while their nodes are, so not to be made again.
    cdef int64_t leaving_pods  # On nodes that are about to be deleted.
    cdef Py_ssize_t arrived, oldest_waiting
    cdef int64_t last_failure  # When a new pod last found no room.

    # For each pod: the requests, and then those that were already running.
    cdef int32_t[::1] node_of, after, before
    cdef int64_t[::1] latencies
    cdef int64_t[::1] ends  # With evictable pods. While one waits: the time that it has left.

    cdef wide serving_sum
    cdef int64_t[<int>TIER_COUNT] tiers
    cdef Levels levels
    cdef bint has_levels, keeps_choices
    cdef Numbers choices

    cdef int64_t start(self, int64_t balloon_count, int64_t least_slots) except -1 nogil
    cdef int arrive(self, int64_t now) except -1 nogil
    cdef bint finish_pods(self, int64_t now) except -1 nogil
    cdef int retry(self, Tier tier, int64_t now) except -1 nogil
    cdef void cordon(self, int32_t node) noexcept nogil
    cdef int evict(self, int32_t node, int64_t now) except -1 nogil
    cdef int make_balloons(self, int64_t count, int64_t now) except -1 nogil
    cdef int delete_balloons(self, int64_t count) except -1 nogil
    cdef int64_t pending_since(self) noexcept nogil

    cdef inline int submit(self, int32_t pod, int64_t now) except -1 nogil
    cdef inline int32_t free_node(self) except -1 nogil
    cdef inline int32_t preempt(self, int64_t now) except -1 nogil
    cdef inline int32_t take_newest_balloon(self) noexcept nogil
    cdef inline void replace_balloons(self, int64_t count, int64_t now) noexcept nogil
    cdef inline int add_balloon(self, int32_t node) except -1 nogil
    cdef inline int bind(self, int32_t pod, int32_t node, Tier tier, int64_t now) except -1 nogil
    cdef inline void unlink(self, int32_t pod) noexcept nogil
    cdef inline void book(self, int sign, int64_t now, int64_t starts, int64_t ends) noexcept nogil
