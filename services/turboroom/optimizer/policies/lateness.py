"""How late each minute's requests are with a buffer of any size, from a few constant ones.

It lets thousands of policies be compared with no simulation. It only proposes: what is returned
has been simulated.
"""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from turboroom.core.simulation.common.fits import summed_curves
from turboroom.optimizer.domain.policy import moments_in
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.work import RUNS_AT_ONCE
from turboroom.optimizer.policies.history import History, Parts
from turboroom.optimizer.policies.shapes import Constraints
from turboroom.runtime.durations import DAY_MS
from turboroom.traffic.arrivals import Milliseconds

# The lowest rung as a share of the best constant, and the ratio of each to the one before.
_RUNGS, _RUNGS_IF_LONG = (1 / 300, 1.3), (1 / 60, 1.7)

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Lateness:
    """A size is of both buffers together, in the proportions of the best constant."""

    moments_ms: Milliseconds  # When each minute starts.
    part_of: NDArray[np.int64]  # By minute, as is the next.
    request_counts: NDArray[np.int64]
    rungs: Floats  # The sizes that were simulated, from 0.
    risky: NDArray[np.intp]  # The minutes in which any request was ever late.
    table: Floats  # By those and the rungs. All that one target allows to be late counts as 1.
    constant: int  # The best constant's size.

    def summed(self, extra: Floats, sizes: Floats, groups: NDArray[np.int64], count: int) -> Floats:
        """By group and size, if each minute is in a group and has some extra pods."""
        risky = self.risky
        return summed_curves(self.table, self.rungs, extra[risky], sizes, groups[risky], count)

    def allowed(self, parts: Parts) -> float:
        """As much as the best constant has, for these parts' share of the requests."""
        in_all = max(self.table[:, self.rungs.searchsorted(self.constant)].sum(), 1)
        share = self.request_counts[parts[self.part_of]].sum() / self.request_counts.sum()
        return float(in_all * share)


def measure_lateness(
    history: History, constraints: Constraints, constant: Buffers, peak: int, pool: Executor
) -> Lateness:
    scenario, size = history.scenario, sum(constant)
    moments_ms = moments_in(scenario.start_time_ms, scenario.window_ms)
    minute_of = moments_ms.searchsorted(scenario.arrivals.times_ms, "right") - 1

    def by_minute(rung: int) -> Floats:
        latencies_ms = history.run(constraints.buffers(rung, constant.active / size)).latencies_ms
        return np.asarray(
            sum(
                np.bincount(minute_of[latencies_ms > each.max_latency_ms], None, len(moments_ms))
                / (each.allowed_late(len(latencies_ms)) + 0.5)
                for each in scenario.targets
            )
        )

    lowest, ratio = _RUNGS_IF_LONG if history.is_long else _RUNGS
    rungs = sizes_between(size * lowest, 2 * max(peak, size), ratio)
    rungs = sorted({size, *constraints.in_whole_strides(rungs)})
    columns: list[Floats] = []
    while len(columns) < len(rungs) and (len(columns) <= rungs.index(size) or columns[-1].any()):
        columns += pool.map(by_minute, rungs[len(columns) :][:RUNS_AT_ONCE])
    table = np.column_stack(columns)
    # A smaller buffer that did better was lucky.
    table = np.maximum.accumulate(table[:, ::-1], axis=1)[:, ::-1]
    risky = np.flatnonzero(table[:, 0])
    return Lateness(
        moments_ms,
        (history.first_days * DAY_MS).searchsorted(moments_ms, "right") - 1,
        np.bincount(minute_of, minlength=len(moments_ms)),
        np.array(rungs[: len(columns)], float),
        risky,
        np.ascontiguousarray(table[risky]),
        size,
    )


def sizes_between(least: float, most: float, ratio: float) -> list[int]:
    """0, and then whole numbers that grow by about this ratio."""
    sizes = [0, max(round(least), 1)]
    while sizes[-1] < most:
        sizes.append(max(round(sizes[-1] * ratio), sizes[-1] + 1))
    return sizes
