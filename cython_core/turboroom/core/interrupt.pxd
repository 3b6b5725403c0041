cdef extern from *:
    """
    #define load_flag(flag) __atomic_load_n(flag, __ATOMIC_RELAXED)
    #define raise_flag(flag) __atomic_store_n(flag, 1, __ATOMIC_RELAXED)
    """
    int load_flag(int *flag) noexcept nogil
    void raise_flag(int *flag) noexcept nogil


cdef class Interrupt:
    cdef int flag
    cdef int poll(self) except -1 nogil
