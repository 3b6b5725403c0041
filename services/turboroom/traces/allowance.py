"""What a small file may expand to. Nothing here has an effect.

A few bytes can stand for many: through gzip, through Parquet's runs and dictionaries, or where each
row repeats a label or is padded to a table's width. The limits keep a file of up to 1 MiB within
about 10 s and 1 GB. They grow with the square of its size, so that honest files, which compress by
a steady factor, soon leave them behind.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from turboroom.runtime.errors import Invalid

_MIB = 1 << 20
_SMALL_BYTES = 16 * _MIB


class Limit(NamedTuple):
    most: int  # For a file of up to 1 MiB.
    unit: str


TEXT = Limit(100_000_000, "bytes of text")
LINES = Limit(8_000_000, "lines")
CELLS = Limit(100_000_000, "cells")
SAMPLED_CELLS = Limit(1_000_000, "cells in its first rows")
SAMPLED_TEXT = Limit(25_000_000, "characters in its first rows")
# In the columns that are used. A number or a time takes longer than a label, and counts as several.
READ_CELLS = Limit(16_000_000, "cells to read")
CELLS_FOR_A_NUMBER = 4
SPELLED_DATES = Limit(800_000, "dates that are not written as in ISO 8601")
LOG_LINES = Limit(400_000, "lines of an access log")
JSON_VALUES = Limit(6_000_000, "JSON values")
JSON_ROWS = Limit(400_000, "rows")  # Those that pass through Python.
SEARCHED_VALUES = Limit(600_000, "values to search for events")
POD_RECORDS = Limit(100_000, "records")
PODS_OF_ROWS = Limit(2_000_000, "pods")  # Where a row stands for several.
DATABASE_BYTES = 400_000_000
# Of the whole and all its workloads together. These need rows to match, in a file of any size.
INTERVALS = Limit(10_000_000, "intervals")
INTERVALS_FOR_A_ROW = 500


@dataclass(frozen=True)
class Allowance:
    given_bytes: int  # The size of the file, before it was unpacked.

    @property
    def is_small(self) -> bool:
        """If not, there is no limit here, and nothing needs to be counted."""
        return self.given_bytes < _SMALL_BYTES

    @cached_property
    def factor(self) -> float:
        return max(1, self.given_bytes / _MIB) ** 2 if self.is_small else math.inf

    def most(self, limit: Limit) -> float:
        return limit.most * self.factor

    def most_intervals(self, row_count: int) -> int:
        return int(min(self.most(INTERVALS), INTERVALS.most + INTERVALS_FOR_A_ROW * row_count))

    def check(self, amount: float, limit: Limit) -> None:
        if amount > self.most(limit):
            raise Invalid(
                "LIMIT_EXCEEDED",
                f"the file expands to more than {self.most(limit):,.0f} {limit.unit}, the limit "
                "for one of its size; unpack it, or save it as plain CSV",
            )
