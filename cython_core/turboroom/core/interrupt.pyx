"""A flag with which one thread stops the kernels that others are running."""


class Interrupted(Exception):
    """The work was stopped through its Interrupt."""


cdef class Interrupt:
    def set(self):
        raise_flag(&self.flag)

    def check(self):
        """Raise Interrupted if the flag is set."""
        self.poll()

    cdef int poll(self) except -1 nogil:
        if load_flag(&self.flag):
            with gil:
                raise Interrupted
        return 0
