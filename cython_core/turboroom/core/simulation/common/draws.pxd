"""Seeded random numbers, and the wide integers that they and the bills need."""

from libc.stdint cimport int64_t, uint64_t

cdef extern from *:
    ctypedef long long wide "__int128"

ctypedef struct Delays:  # Drawn evenly from least to least + spread.
    int64_t least, spread
    uint64_t state


cdef inline int64_t draw_below(uint64_t *state, int64_t count) noexcept nogil:
    """SplitMix64."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = state[0]
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return <int64_t>(<wide>(bits ^ bits >> 31) * count >> 64)


cdef inline int64_t draw(Delays *delays) noexcept nogil:
    """The nth draw is the same for all buffers, so chance does not favour one."""
    if not delays.spread:
        return delays.least
    return delays.least + draw_below(&delays.state, delays.spread + 1)


cdef inline object to_python(wide number):
    return int(<int64_t>(number >> 64)) << 64 | int(<uint64_t>number)
