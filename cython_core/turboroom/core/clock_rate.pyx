"""Measures the clock of the core that the calling thread runs on, with no counter and no root.

Each addition needs the result of the one before, so a core does one in each cycle, however wide it
is. The addend is in a register, since recent Xeons fold the additions of a constant together.
"""

from libc.stdint cimport uint64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from turboroom.core.interrupt cimport Interrupt, load_flag

cdef extern from *:
    """
    #define TIMES_8(step) step step step step step step step step
    static void add_in_a_chain(uint64_t rounds) {
        uint64_t sum = 0, addend = 1;
        __asm__ volatile("" : "+r"(addend));
        while (rounds--) {
            TIMES_8(TIMES_8(sum += addend; __asm__ volatile("" : "+r"(sum));))
        }
    }
    """
    void add_in_a_chain(uint64_t rounds) noexcept nogil

cdef enum:
    ADDITIONS_PER_ROUND = 64
    # About a third of a millisecond, so that the scheduler interrupts few samples.
    ROUNDS = 16384


cdef double microseconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3


def sample_mhz():
    cdef double start, end
    with nogil:
        start = microseconds()
        add_in_a_chain(ROUNDS)
        end = microseconds()
    return ROUNDS * ADDITIONS_PER_ROUND / (end - start)


def keep_busy(Interrupt stop not None):
    """Run the same loop until `stop` is set."""
    with nogil:
        while not load_flag(&stop.flag):
            add_in_a_chain(ROUNDS)
