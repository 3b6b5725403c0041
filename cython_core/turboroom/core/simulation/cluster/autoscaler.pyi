from collections.abc import Sequence
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from turboroom.core.simulation.cluster.scheduler import Scheduler

class Settings(TypedDict):
    steps: NDArray[np.int64]  # Each row is a time, and the active and standby pods from then on.
    has_balloons: bool
    limit: Sequence[float]  # For each resource, and then on the number of nodes.
    scale_up_range_ms: tuple[int, int]
    scale_down_delay_ms: int
    start_node_count: int  # Of the first type.
    seed: int

class Watcher: ...

class Autoscaler:
    peak_node_count: int
    order_count: int  # Of nodes, without those that the run starts with.
    def __init__(self, scheduler: Scheduler, **settings: Unpack[Settings]) -> None: ...
    def keep_levels(self, step_ms: int) -> None: ...
    # OverflowError: it takes more nodes than the error's argument.
    def run(self, watcher: Watcher | None = None) -> None: ...
    @property
    def awake_ms(self) -> list[int]: ...  # By type and within the window, as is the next.
    @property
    def suspended_ms(self) -> list[int]: ...
    @property
    def registered_ms(self) -> int: ...  # Of all nodes, from ready until gone.
    def pod_ms(self) -> NDArray[np.float64]: ...  # A row a step, and a column a state.
    def empty_ms(self) -> NDArray[np.float64]: ...  # Of the room on empty nodes, for each step.
