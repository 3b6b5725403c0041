from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

def columns_of(
    records: Sequence[object], numbers: tuple[str, ...], groups: tuple[tuple[str, ...], ...]
) -> tuple[NDArray[np.float64], list[tuple[list[int], NDArray[np.intp]]]]:
    """A row for each attribute in `numbers`, with NaN for None.

    Also, for each group of attributes: the first record with each distinct value, and for every
    record the number of its value. A dict counts by its items.
    """
