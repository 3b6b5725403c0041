"""Counts what a protobuf message holds from its wire form, without building any of it."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t


cdef enum:
    MAX_DEPTH = 100  # As in protobuf's own parser.
    LIST = -8

cdef enum WireType:
    AS_VARINT = 0
    AS_FIXED64 = 1
    WITH_LENGTH = 2
    AS_FIXED32 = 5

# A single value is -1 less its wire type, and a list of numbers is that plus LIST.
cpdef enum Kind:
    VARINT = -1
    FIXED64 = -2
    TEXT = -3
    FIXED32 = -6
    VARINT_LIST = -9
    FIXED64_LIST = -10
    FIXED32_LIST = -14
    ENTRY = -20

cpdef enum Finding:
    FITS
    DAMAGED
    TOO_MANY_ENTRIES
    TOO_MANY_NUMBERS
    LIST_TOO_LONG


@cython.final
cdef class Tally:
    cdef int64_t entries_left, numbers_left, max_list_length
    cdef const int32_t *table
    cdef uint64_t width
    cdef uint64_t[MAX_DEPTH] path
    cdef int depth

    def __init__(self, int64_t max_entries, int64_t max_numbers, int64_t max_list_length):
        self.entries_left, self.numbers_left = max_entries, max_numbers
        self.max_list_length = max_list_length

    def add(self, bytes content not None, const int32_t[::1] table, uint64_t width):
        cdef const uint8_t *start = content
        cdef const uint8_t *end = start + len(content)
        cdef Finding finding
        self.table, self.width, self.depth = &table[0], width, 0
        with nogil:
            finding = self.message(start, end, 0)
        return finding, [self.path[level] for level in range(self.depth)]

    cdef Finding message(self, const uint8_t *at, const uint8_t *end, int row) noexcept nogil:
        cdef uint64_t tag, size, number
        cdef int kind, wire_type
        cdef bint is_cut
        cdef Finding finding
        while at < end:
            if self.depth == MAX_DEPTH or not read_varint(&at, end, &tag):
                return DAMAGED
            number, wire_type = tag >> 3, tag & 7
            if not read_size(&at, end, wire_type, &size):
                return DAMAGED
            # What there is of a field is counted, so that the start of a message names its field.
            is_cut = size > <uint64_t>(end - at)
            if is_cut:
                size = end - at
            kind = self.table[row * self.width + number] if number < self.width else <int>ENTRY
            self.path[self.depth] = number
            self.depth += 1
            finding = self.field(at, at + size, kind, wire_type)
            if finding != FITS:
                return finding
            if is_cut:
                return DAMAGED
            self.depth -= 1
            at += size
        return FITS

    cdef Finding field(
        self, const uint8_t *at, const uint8_t *end, int kind, int wire_type
    ) noexcept nogil:
        if kind == -1 - wire_type:
            return FITS
        if kind == LIST - 1 - wire_type:
            return self.numbers(1)
        if wire_type == WITH_LENGTH and kind == VARINT_LIST:
            return self.numbers(count_varints(at, end))
        if wire_type == WITH_LENGTH and (kind == FIXED64_LIST or kind == FIXED32_LIST):
            return self.numbers((end - at) // (8 if kind == FIXED64_LIST else 4))
        # The parser keeps a field of the wrong wire type as an unknown one.
        self.entries_left -= 1
        if self.entries_left < 0:
            return TOO_MANY_ENTRIES
        return self.message(at, end, kind) if kind >= 0 and wire_type == WITH_LENGTH else FITS

    cdef Finding numbers(self, int64_t count) noexcept nogil:
        self.numbers_left -= count
        if count > self.max_list_length:
            return LIST_TOO_LONG
        return TOO_MANY_NUMBERS if self.numbers_left < 0 else FITS


cdef bint read_size(
    const uint8_t **at, const uint8_t *end, int wire_type, uint64_t *size
) noexcept nogil:
    """Moves past a varint, whether it is the value or the length. A group's marks have no size."""
    cdef uint64_t value
    if wire_type == WITH_LENGTH:
        return read_varint(at, end, size)
    size[0] = 8 if wire_type == AS_FIXED64 else 4 if wire_type == AS_FIXED32 else 0
    return read_varint(at, end, &value) if wire_type == AS_VARINT else wire_type <= AS_FIXED32


cdef bint read_varint(const uint8_t **at, const uint8_t *end, uint64_t *value) noexcept nogil:
    cdef int shift = 0
    cdef uint8_t byte
    value[0] = 0
    while at[0] < end and shift < 64:
        byte = at[0][0]
        at[0] += 1
        value[0] |= <uint64_t>(byte & 0x7F) << shift
        if byte < 0x80:
            return True
        shift += 7
    return False


cdef int64_t count_varints(const uint8_t *at, const uint8_t *end) noexcept nogil:
    cdef int64_t count = 0
    cdef Py_ssize_t index
    for index in range(end - at):
        count += at[index] < 0x80
    return count
