"""GKE's autoscaler: the Cluster Autoscaler with a tier of standby nodes, and no wait for pods.

The standby buffer is whole nodes, of the type on which the buffer's pod costs least. Before GKE
orders a node, it claims the newest warm one, or else a suspended one, or else one that still boots.
That is the order of its documentation. In its published source,
pkg/csn/processors/buffer_consumption_processor.go, the last two are swapped.

A claimed node never returns. New nodes refill the buffer, stay warm for the idle timeout, and are
then suspended. When a policy shrinks the buffer, surplus suspended nodes go at once, and the others
when they would have been suspended.
"""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.stdlib cimport free

from turboroom.core.simulation.cluster.autoscaler cimport nodes_within
from turboroom.core.simulation.cluster.cluster_autoscaler cimport ClusterAutoscaler
from turboroom.core.simulation.cluster.scheduler cimport SCALING_UP, SUSPENDED, WARM
from turboroom.core.simulation.cluster.state cimport (
    FROM_COLD,
    FROM_RESUME,
    FROM_WARM,
    count_within,
)
from turboroom.core.simulation.common.agenda cimport (
    Agenda,
    Event,
    Events,
    append,
    close_agenda,
    open_agenda,
    schedule,
    take_first,
)
from turboroom.core.simulation.common.draws cimport Delays, draw


@cython.final
cdef class Gke(ClusterAutoscaler):
    cdef int type  # Of the standby nodes.
    cdef int64_t wanted, idle_timeout
    cdef bint claims_booting_first
    cdef Delays resume_delays
    cdef Agenda boots
    cdef Events warm  # When each warm node is suspended, from `first_warm` on.
    cdef size_t first_warm
    cdef int64_t booting, suspended

    def __init__(
        self,
        scheduler,
        *,
        int standby_type,
        bint claims_booting_first,
        resume_range_ms,
        int64_t idle_timeout_ms,
        **settings,
    ):
        super().__init__(scheduler, **settings)
        if not 0 <= standby_type < self.s.type_count:
            raise ValueError("there is no such type")
        self.waits_for_more_pods = False
        self.type, self.idle_timeout = standby_type, idle_timeout_ms
        self.claims_booting_first = claims_booting_first
        least, most = resume_range_ms
        self.resume_delays = Delays(least, most - least, 2 * <uint64_t>settings["seed"])
        open_agenda(&self.boots)

    def __dealloc__(self):
        close_agenda(&self.boots)
        free(self.warm.items)

    cdef int provide(self, int64_t now) except -1 nogil:
        """The standby nodes of time 0 are asleep, and get what the limit leaves."""
        if not ClusterAutoscaler.provide(self, now):
            self.suspended = min(self.wanted, nodes_within(self.s, &self.allowance, self.type))
            self.bill(self.type, 0, self.suspended, now)
        return 0

    cdef int act(self, int64_t now) except -1 nogil:
        if self.boots.first.time == now:
            take_first(&self.boots)
            self.booting -= 1
            if not self.warm_count():
                self.warm.count = self.first_warm = 0
            append(&self.warm, Event(now + self.idle_timeout, 0))
        elif self.next_suspension() == now:
            self.first_warm += 1
            self.suspended += 1
            self.bill(self.type, -1, 1, now)
            self.trim(now)
            self.wake(now)
        else:
            self.loop(now)
        self.next_time = min(self.next_loop, self.boots.first.time, self.next_suspension())
        return 0

    cdef int resize(self, int64_t active, int64_t standby, int64_t now) except -1 nogil:
        cdef int64_t each = count_within(
            self.s, self.s.types[self.type].room, self.s.kinds[self.s.buffer].size
        )
        self.wanted = (standby + each - 1) // each if each else 0
        self.trim(now)
        return ClusterAutoscaler.resize(self, active, standby, now)

    cdef bint order_for_the_rest(self, int64_t now) except -1 nogil:
        cdef int64_t count = self.booting + self.warm_count() + self.suspended, _
        cdef double waste
        if self.is_starting:
            return ClusterAutoscaler.order_for_the_rest(self, now)
        for _ in range(self.estimate(self.type, count, &waste)):
            self.claim(now)
        self.make_promises()
        cdef bint has_ordered = ClusterAutoscaler.order_for_the_rest(self, now)
        count = self.wanted - self.booting - self.warm_count() - self.suspended
        count = max(min(count, nodes_within(self.s, &self.allowance, self.type)), 0)
        for _ in range(count):
            schedule(&self.boots, now + draw(&self.scale_up_delays), 0)
        self.booting += count
        self.order_count += count
        self.bill(self.type, count, 0, now)
        return has_ordered or count

    cdef void count_standby(self, double *levels) noexcept nogil:
        cdef double worth = self.s.types[self.type].worth
        levels[<int>WARM] += worth * self.warm_count()
        levels[<int>SUSPENDED] += worth * self.suspended
        levels[<int>SCALING_UP] += worth * self.booting

    cdef int claim(self, int64_t now) except -1 nogil:
        """The newest warm node goes first."""
        if self.warm_count():
            self.warm.count -= 1
            self.expect(self.type, FROM_WARM, now)
        elif self.booting and (self.claims_booting_first or not self.suspended):
            self.booting -= 1
            self.expect(self.type, FROM_COLD, self.boots.first.time)
            take_first(&self.boots)
        else:
            self.suspended -= 1
            self.bill(self.type, 1, -1, now)
            self.expect(self.type, FROM_RESUME, now + draw(&self.resume_delays))
        return 0

    cdef void trim(self, int64_t now) noexcept nogil:
        if self.suspended > self.wanted:
            self.bill(self.type, 0, self.wanted - self.suspended, now)
            self.suspended = self.wanted

    cdef inline int64_t warm_count(self) noexcept nogil:
        return self.warm.count - self.first_warm

    cdef inline int64_t next_suspension(self) noexcept nogil:
        return self.warm.items[self.first_warm].time if self.warm_count() else INT64_MAX
