"""Copies bytes between two sockets without the GIL, so that a busy interpreter delays nothing."""

cimport cython
from libc.errno cimport EAGAIN, EINTR, errno
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef extern from "<poll.h>" nogil:
    enum: POLLIN, POLLOUT, POLLERR, POLLHUP

    struct pollfd:
        int fd
        short events
        short revents

    int poll(pollfd *sockets, unsigned long count, int timeout_ms)


cdef extern from "<sys/socket.h>" nogil:
    enum: MSG_DONTWAIT, MSG_NOSIGNAL, SHUT_WR

    ssize_t recv(int socket, void *data, size_t size, int flags)
    ssize_t send(int socket, const void *data, size_t size, int flags)
    int shutdown(int socket, int how)


cdef enum:
    BUFFER_BYTES = 1 << 16
    PROGRESS_BYTES = 1 << 12


cdef struct Flow:
    int source, sink
    ssize_t start, end  # Of what has been read, and not yet written.
    bint has_ended
    char data[BUFFER_BYTES]


@cython.final
cdef class Relay:
    cdef readonly double progressed_at
    cdef readonly bint has_heard

    def run(self, int caller, int server, double stall_seconds):
        with nogil:
            self.copy(caller, server, <int>(stall_seconds * 1000))

    cdef void copy(self, int caller, int server, int stall_ms) noexcept nogil:
        cdef Flow up, down
        cdef pollfd[2] ends
        cdef ssize_t moved = 0
        cdef int ready
        begin(&up, caller, server)
        begin(&down, server, caller)
        while not down.has_ended:
            ends[0].events, ends[1].events = wanted(&up, &down), wanted(&down, &up)
            # A server that has hung up would end each poll at once, while the caller still reads.
            ends[0].fd, ends[1].fd = caller, server if ends[1].events else -1
            ready = poll(ends, 2, stall_ms if has_data(&down) else -1)
            if ready < 0 and errno == EINTR:
                continue
            if ready <= 0 or ends[0].revents & (POLLERR | POLLHUP):
                return
            self.has_heard |= (ends[0].revents & POLLIN) != 0
            moved += advance(&up, ends[0].revents) + advance(&down, ends[1].revents)
            if moved >= PROGRESS_BYTES:
                moved, self.progressed_at = 0, now()


cdef void begin(Flow *flow, int source, int sink) noexcept nogil:
    flow.source, flow.sink, flow.start, flow.end, flow.has_ended = source, sink, 0, 0, False


cdef bint has_data(const Flow *flow) noexcept nogil:
    return flow.start < flow.end


cdef bint needs_data(const Flow *flow) noexcept nogil:
    return not has_data(flow) and not flow.has_ended


cdef short wanted(const Flow *outgoing, const Flow *incoming) noexcept nogil:
    return (POLLIN if needs_data(outgoing) else 0) | (POLLOUT if has_data(incoming) else 0)


cdef ssize_t advance(Flow *flow, bint is_ready) noexcept nogil:
    """Returns how many bytes it wrote."""
    cdef ssize_t count
    if is_ready and needs_data(flow):
        count = recv(flow.source, flow.data, BUFFER_BYTES, MSG_DONTWAIT)
        if count > 0:
            flow.start, flow.end = 0, count
        elif count == 0 or errno != EAGAIN:
            flow.has_ended = True
            shutdown(flow.sink, SHUT_WR)
    if not has_data(flow):
        return 0
    count = send(
        flow.sink, &flow.data[flow.start], flow.end - flow.start, MSG_DONTWAIT | MSG_NOSIGNAL
    )
    if count >= 0:
        flow.start += count
        return count
    if errno != EAGAIN:
        flow.start, flow.has_ended = flow.end, True
    return 0


cdef double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + time.tv_nsec / 1e9
