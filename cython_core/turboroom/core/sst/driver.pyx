"""What both interfaces of Intel Speed Select share: sending, checking and confirming.

Older drivers let an oversized value spill into the neighbouring register fields, and a write that
succeeds may still be ignored by the firmware. So nothing is left to the driver's checks.
"""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

cimport turboroom.core.sst.isst_abi as abi

import errno
import time

from turboroom.core.sst.types import CLOS_COUNT, NO_LIMIT_MHZ, STEP_MHZ, SstError

# The mailbox is busy for about a millisecond at a time.
BUSY_TRIES = 10


cdef int checked(value, int most, str name) except -1:
    if not 0 <= value <= most:
        raise ValueError(f"{name} is {value}; it must be 0 to {most}")
    return value


cdef int check_limits(limits) except -1:
    """Any value that the register can hold is taken, so that what was found can be put back."""
    for name, mhz in (("the minimum", limits.min_mhz), ("the maximum", limits.max_mhz)):
        if checked(mhz, NO_LIMIT_MHZ, name) % STEP_MHZ:
            raise ValueError(f"{name} is {mhz}; it must be a multiple of {STEP_MHZ}")
    return checked(limits.weight, 15, "the weight")


cdef class Driver:
    """Calls must not overlap."""

    def __init__(self, port, double pause_seconds):
        self.port, self.pause_seconds = port, pause_seconds

    def platform_info(self):
        """The API version, and whether the mailbox and MMIO back ends are there."""
        cdef abi.PlatformInfo info
        memset(&info, 0, sizeof(info))
        self.call(abi.ISST_GET_PLATFORM_INFO, &info, sizeof(info), "read the platform information")
        return info.api_version, bool(info.mbox_supported), bool(info.mmio_supported)

    cdef int call(self, uint32_t request, void *data, size_t size, str action) except -1:
        """Send `size` bytes, and copy the answer back over them."""
        cdef bytearray buffer = (<char *>data)[:size]
        for tries_left in reversed(range(BUSY_TRIES)):
            try:
                result = self.port.ioctl(request, buffer)
                break
            except OSError as error:
                if not tries_left or error.errno not in (errno.EBUSY, errno.EINTR):
                    raise SstError(f"could not {action}: {error.strerror}", error.errno) from error
            time.sleep(self.pause_seconds)
        memcpy(data, <char *>buffer, size)
        return result

    cdef int call_batch(
        self, uint32_t request, void *entries, size_t size, int count, str action
    ) except -1:
        """Run any number of entries of `size` bytes, with one of the requests that take a count.

        These stop at a failure and return how many were done. Sending the rest again either
        brings the error out or, if it was a passing one, finishes the work.
        """
        cdef abi.Batch batch
        cdef char *waiting = <char *>entries
        cdef int done
        while count:
            batch.count = min(count, abi.MAX_BATCH)
            memcpy(batch.entries, waiting, batch.count * size)
            done = self.call(request, &batch, sizeof(batch.count) + batch.count * size, action)
            if not 0 < done <= min(count, abi.MAX_BATCH):
                raise SstError(f"could not {action}: the driver reports {done} commands done")
            memcpy(waiting, batch.entries, done * size)
            waiting += done * size
            count -= done
        return 0

    cdef int confirm(self, read, wanted, int reads, str action) except -1:
        try:
            for reads_left in reversed(range(reads)):
                if read() == wanted:
                    return 0
                if reads_left:
                    time.sleep(self.pause_seconds)
            raise SstError(f"the request to {action} was accepted but did not take effect")
        except SstError as error:
            error.accepted = True
            raise

    cdef dict physical_ids(self, cpus):
        """The CPUs must be online: others yield stale values."""
        cdef bytearray memory = bytearray(len(cpus) * sizeof(abi.CpuMap))
        cdef abi.CpuMap *maps = <abi.CpuMap *><char *>memory
        cdef int index
        for index, cpu in enumerate(cpus):
            maps[index].logical_cpu = cpu
        self.call_batch(abi.ISST_GET_PHY_ID, maps, sizeof(abi.CpuMap), len(cpus), "locate the CPUs")
        words = {}
        for index, cpu in enumerate(cpus):
            if maps[index].physical_cpu == 0xFFFFFFFFu:
                raise SstError(f"the driver could not read the core id of CPU {cpu}")
            words[cpu] = maps[index].physical_cpu
        return words

    cdef int check_moves(self, clos_of_core) except -1:
        # No driver version checks an association against the holes in the punit numbers.
        for package, punit in {(core.package, core.punit) for core in clos_of_core}:
            if (package, punit) not in self.punits(package):
                raise ValueError(f"package {package} has no punit {punit}")
        for core, clos in clos_of_core.items():
            checked(core.core, 63, "the core id")
            checked(clos, CLOS_COUNT - 1, "the CLOS")
        return 0

    cdef int confirm_moves(self, clos_of_core) except -1:
        found = self.associations(clos_of_core)
        stuck = sum([found[core] != clos for core, clos in clos_of_core.items()])
        if stuck:
            raise SstError(f"a new CLOS was accepted but did not take effect for {stuck} cores")
        return 0
