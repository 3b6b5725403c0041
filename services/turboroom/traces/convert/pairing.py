"""Pairs starts with their stops. Nothing here has an effect."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt
from turboroom.traces.inference.events import Event

NO_ROW = -1

_PIECE = 1 << 16


@dataclass
class Pairs:
    """A row that has no part in these repeats what another one said."""

    is_start: NDArray[np.bool_]
    is_stop: NDArray[np.bool_]
    end_row: NDArray[np.int64]  # For a start. NO_ROW: its pod is still running.
    is_lone_stop: NDArray[np.bool_]  # Its pod was already running.
    restart_count: int = 0  # Pods that have no stop, and end when their name starts again.


def pair(
    rows: NDArray[np.intp],
    names: NDArray[np.uint64],
    times: NDArray[np.int64],
    events: NDArray[np.int8],
    interrupt: Interrupt,
) -> Pairs:
    """Of the `rows` that are starts and stops. A name stands for one pod at a time."""
    size = len(times)
    pairs = Pairs(
        np.zeros(size, bool), np.zeros(size, bool), np.full(size, NO_ROW), np.zeros(size, bool)
    )
    order = rows[np.lexsort((events[rows], times[rows], names[rows]))]

    def in_order() -> Iterator[tuple[int, int, int, int]]:
        for start in range(0, len(order), _PIECE):
            interrupt.check()
            part = order[start : start + _PIECE]
            columns = names[part], times[part], events[part], part
            yield from zip(*(column.tolist() for column in columns), strict=True)

    for _, of_name in groupby(in_order(), itemgetter(0)):
        moments = groupby(of_name, itemgetter(1))
        _follow(({event: row for _, _, event, row in each} for _, each in moments), pairs)
    return pairs


def _follow(moments: Iterator[dict[int, int]], pairs: Pairs) -> None:
    """One name through time. Each moment has a row for each of its events, in a life's order."""
    running, last = NO_ROW, Event.OTHER.value
    for moment in moments:
        steps = list(moment.items())
        if running != NO_ROW and Event.STOP in moment and min(moment) <= last:
            steps.insert(0, steps.pop())  # The name passes from one pod to the next.
        for event, row in steps:
            if event == Event.STOP:
                if running != NO_ROW:
                    pairs.end_row[running], pairs.is_stop[row] = row, True
                pairs.is_lone_stop[row] = last == Event.OTHER
                running = NO_ROW
            elif running == NO_ROW or event <= last:  # Else a pod that was created now starts.
                if running != NO_ROW:
                    pairs.end_row[running] = row
                    pairs.restart_count += 1
                running, pairs.is_start[row] = row, True
            last = event
