from libc.stdint cimport int32_t, int64_t, uint64_t

from turboroom.core.simulation.cluster.autoscaler cimport Autoscaler
from turboroom.core.simulation.cluster.lists cimport Numbers
from turboroom.core.simulation.cluster.scale_down cimport ScaleDown
from turboroom.core.simulation.cluster.state cimport MAX_KINDS
from turboroom.core.simulation.common.agenda cimport Events


cdef class ClusterAutoscaler(Autoscaler):
    cdef bint has_frequent_loops, waits_for_more_pods
    cdef int loops_at_once
    cdef int64_t scale_down_from, promises_seen_until, drain_ends
    cdef int32_t last_promised
    cdef int[<int>MAX_KINDS] by_priority
    cdef Numbers imaginary, open_nodes
    cdef Events kinds_in_order, spare
    cdef double *new_rooms
    cdef uint64_t ties
    cdef ScaleDown down

    cdef int loop(self, int64_t now) except -1 nogil
    cdef bint order_for_the_rest(self, int64_t now) except -1 nogil
    cdef int take_back_broken_promises(self) except -1 nogil
    cdef bint make_promises(self) noexcept nogil
    cdef bint pods_are_new(self, int64_t now) noexcept nogil
    cdef int64_t estimate(self, int type, int64_t most, double *waste) except -1 nogil
    cdef bint remove_nodes(self, int64_t now) except -1 nogil
    cdef int remove(self, int32_t node, int64_t now) except -1 nogil
