"""The one place where a request reaches the kernel."""

from libc.errno cimport errno

import os

cdef extern from "<sys/ioctl.h>" nogil:
    int ioctl(int fd, unsigned long request, ...)


cdef class DeviceFile:
    """An open character device. Calls must not overlap with `close`."""

    cdef int fd

    def __cinit__(self):
        self.fd = -1

    def __init__(self, path):
        self.fd = os.open(path, os.O_RDWR | os.O_CLOEXEC)

    def ioctl(self, unsigned long request, unsigned char[::1] buffer not None):
        """Send the buffer, which the kernel updates in place, and return the kernel's result."""
        cdef int result, error
        if buffer.shape[0] == 0:
            raise ValueError("the buffer is empty")
        with nogil:
            result = ioctl(self.fd, request, &buffer[0])
            error = errno
        if result < 0:
            raise OSError(error, os.strerror(error))
        return result

    def close(self):
        if self.fd >= 0:
            fd, self.fd = self.fd, -1
            os.close(fd)
