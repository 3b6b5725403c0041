"""Makes columns of many records in one pass, since fetching a record costs more than reading it."""

import numpy as np

from libc.math cimport NAN


def columns_of(records, tuple numbers, tuple groups):
    cdef Py_ssize_t count = len(records), row = 0, column
    table = np.empty((len(numbers), count))
    codes = np.empty((len(groups), count), np.intp)
    cdef double[:, ::1] table_view = table
    cdef Py_ssize_t[:, ::1] codes_view = codes
    cdef list coders = [_Coder(names) for names in groups]
    for record in records:
        for column in range(len(numbers)):
            value = getattr(record, numbers[column])
            table_view[column, row] = NAN if value is None else value
        for column in range(len(coders)):
            codes_view[column, row] = (<_Coder>coders[column]).code_of(record, row)
        row += 1
    return table, [((<_Coder>each).firsts, its) for each, its in zip(coders, codes)]


cdef class _Coder:
    cdef tuple names
    cdef dict known
    cdef list firsts

    def __init__(self, tuple names):
        self.names, self.known, self.firsts = names, {}, []

    cdef Py_ssize_t code_of(self, record, Py_ssize_t row) except -1:
        cdef list parts = []
        for name in self.names:
            value = getattr(record, name)
            if type(value) is dict:
                for key, item in (<dict>value).items():
                    parts.append(key)
                    parts.append(item)
                value = None  # It marks the end.
            parts.append(value)
        whole = parts[0] if len(parts) == 1 else tuple(parts)
        code = self.known.get(whole)
        if code is None:
            code = self.known[whole] = len(self.firsts)
            self.firsts.append(row)
        return code
