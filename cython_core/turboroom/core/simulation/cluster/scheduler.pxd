cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from turboroom.core.interrupt cimport Interrupt
from turboroom.core.simulation.cluster.lists cimport Numbers
from turboroom.core.simulation.cluster.rankings cimport Ranking, Scoring
from turboroom.core.simulation.cluster.retries cimport Retries
from turboroom.core.simulation.cluster.state cimport MAX_KINDS, TIER_COUNT, State, Tier
from turboroom.core.simulation.common.agenda cimport Agenda
from turboroom.core.simulation.common.draws cimport wide
from turboroom.core.simulation.common.levels cimport Levels

cdef enum Level:  # FREE is booked as all that is billed in full, less the others later.
    ACTIVE, WARM, SUSPENDED, RESUMING, SCALING_UP, STARTING, SERVING, FREE, LEVEL_COUNT


@cython.final
cdef class Stream:
    cdef const int64_t[::1] times
    cdef const int64_t[:] durations
    cdef const uint8_t[:] kinds
    cdef Py_ssize_t next
    cdef int64_t next_time

    cdef inline void advance(self) noexcept nogil


@cython.final
cdef class Scheduler:
    cdef State state
    cdef Interrupt interrupt
    cdef Stream requests, others, running
    cdef uint8_t[<int>MAX_KINDS] kind_of
    cdef int64_t window, next_arrival
    cdef bint is_pre_pulled

    cdef Scoring scoring
    cdef Ranking[<int>MAX_KINDS] rankings
    cdef Retries retries
    cdef Agenda finishes, pulls
    cdef Numbers pending_balloons, displaced, victims, best_victims
    cdef int32_t first_pending_balloon
    cdef int64_t bound_count
    cdef bint has_new_room

    cdef int64_t[::1] latencies
    cdef wide[<int>MAX_KINDS] serving_sums
    cdef int64_t[<int>TIER_COUNT] tiers
    cdef readonly int64_t eviction_count
    cdef double bound_worth
    cdef Levels levels
    cdef bint has_levels, keeps_choices
    cdef Numbers choices

    cdef int begin(self) except -1 nogil
    cdef int arrive(self, int64_t now) except -1 nogil
    cdef int finish(self, int64_t now) except -1 nogil
    cdef int open_node(self, int32_t node, int64_t now, bint has_images) except -1 nogil
    cdef int settle(self, Tier tier, int64_t now) except -1 nogil
    cdef int drain(self, int32_t node, int64_t now) except -1 nogil
    cdef int make_balloons(self, int64_t count, int64_t now) except -1 nogil
    cdef int delete_balloons(self, int64_t count, int64_t now) except -1 nogil
    cdef void give_up(self, int64_t now) noexcept nogil

    cdef inline int32_t next_of(self, Stream stream) except -1 nogil
    cdef inline int submit(self, int32_t pod, int64_t now) except -1 nogil
    cdef int retry(self, Tier tier, int64_t now) except -1 nogil
    cdef inline int32_t free_node(self, int kind) except -2 nogil
    cdef inline int32_t node_for(self, int kind, int64_t now) except -2 nogil
    cdef int32_t preempt_pods(self, int kind, int64_t now) except -2 nogil
    cdef bint find_victims(self, int32_t node, int kind) except -1 nogil
    cdef bint has_better_victims(self) noexcept nogil
    cdef inline int evict(self, int32_t pod, int64_t now) except -1 nogil
    cdef inline int bind(self, int32_t pod, int32_t node, Tier tier, int64_t now) except -1 nogil
    cdef inline int64_t pull(self, int32_t node, int kind, int64_t now) except -1 nogil
    cdef void add_image(self, int32_t node, int image) noexcept nogil
    cdef inline void book(self, int32_t pod, int sign, int64_t now) noexcept nogil
