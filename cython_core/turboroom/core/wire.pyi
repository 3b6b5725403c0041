from array import array
from enum import IntEnum

class Kind(IntEnum):
    """What a field is to the count. A message is instead given by its row in the table."""

    VARINT = -1
    FIXED64 = -2
    TEXT = -3
    FIXED32 = -6
    VARINT_LIST = -9
    FIXED64_LIST = -10
    FIXED32_LIST = -14
    ENTRY = -20

class Finding(IntEnum):
    FITS = 0
    DAMAGED = 1
    TOO_MANY_ENTRIES = 2
    TOO_MANY_NUMBERS = 3
    LIST_TOO_LONG = 4

class Tally:
    """Entries are messages, texts in lists and unknown fields. Numbers are those in lists."""

    def __init__(self, max_entries: int, max_numbers: int, max_list_length: int) -> None: ...
    def add(self, content: bytes, table: array[int], width: int) -> tuple[Finding, list[int]]:
        """Counts on from earlier messages. Also returns the field numbers down to a finding.

        The table has a row of `width` for each type of message, with the content's own first, and
        in it a `Kind` for each field number.
        """
