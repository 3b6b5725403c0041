"""Lets records share their equal values, which halves the memory of a history."""

from msgspec.structs import force_setattr

cdef Py_ssize_t MOST_KNOWN = 20_000  # Values that no two records have must not pile up.


cdef class Sharer:
    cdef tuple names
    cdef list known

    def __init__(self, *names):
        self.names, self.known = names, [{} for _ in names]

    def share(self, record):
        cdef dict known
        for at in range(len(self.names)):
            name, known = self.names[at], self.known[at]
            if not (value := getattr(record, name)):
                continue
            if len(known) == MOST_KNOWN:
                known.clear()
            key = flat(value) if type(value) is dict else value
            if (first := known.setdefault(key, value)) is not value:
                force_setattr(record, name, first)
        return record


cdef tuple flat(dict value):
    cdef list parts = []
    for key, item in value.items():
        parts.append(key)
        parts.append(item)
    return tuple(parts)
