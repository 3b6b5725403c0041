from libc.stdint cimport uint32_t


cdef int checked(value, int most, str name) except -1
cdef int check_limits(limits) except -1


cdef class Driver:
    cdef object port
    cdef double pause_seconds

    cdef int call(self, uint32_t request, void *data, size_t size, str action) except -1
    cdef int call_batch(
        self, uint32_t request, void *entries, size_t size, int count, str action
    ) except -1
    cdef int confirm(self, read, wanted, int reads, str action) except -1
    cdef dict physical_ids(self, cpus)
    cdef int check_moves(self, clos_of_core) except -1
    cdef int confirm_moves(self, clos_of_core) except -1
