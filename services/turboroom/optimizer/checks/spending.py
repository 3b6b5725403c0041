"""Where the money goes over time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.plan import Spending, Uses
from turboroom.optimizer.domain.results import PodStates
from turboroom.optimizer.models.interface import Simulation

_STEP_COUNT = 120


def step_ms_for(window_ms: int) -> int:
    return -(-window_ms // _STEP_COUNT)


def uses_in(simulation: Simulation, capacity: Capacity) -> NDArray[np.float64]:
    """In pod-milliseconds: a row for each step, and a column for each of the uses."""
    assert simulation.pod_ms is not None
    ms = PodStates(*simulation.pod_ms.astype(float).T)
    # Between two passes of the autoscaler, an empty node may stand in for a buffer that lacks room.
    empty = np.minimum(ms.free, 0 if simulation.empty_ms is None else simulation.empty_ms)
    uses = {
        "working": ms.serving + ms.starting,
        "buffer": ms.active + ms.warm + capacity.standby_cost * ms.suspended,
        "stranded": ms.free - empty,
        "booting": ms.scaling_up + ms.resuming,
        "empty": empty,
    }
    return np.column_stack(np.broadcast_arrays(*(uses[name] for name in Uses._fields)))


def spending_of(runs: Sequence[NDArray[np.float64]], step_ms: int, window_ms: int) -> Spending:
    """The mean of the runs."""
    pod_ms = np.mean(runs, axis=0)
    lengths_ms = np.diff(np.minimum(np.arange(len(pod_ms) + 1) * step_ms, window_ms))
    steps = [Uses(*row) for row in (pod_ms / lengths_ms[:, None]).tolist()]
    return Spending(Uses(*(pod_ms.sum(axis=0) / window_ms).tolist()), step_ms, steps)


def scaled_to(total_pods: float, spending: Spending) -> Spending:
    """A plan's cost is the mean of more runs than its spending, which must add up to it."""
    factor = total_pods / (sum(spending.mean) or 1)
    mean, *steps = (Uses(*(factor * x for x in each)) for each in (spending.mean, *spending.steps))
    return Spending(mean, spending.step_ms, steps)
