import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation.cluster.scheduler import Scheduler

class Autoscaler:
    peak_node_count: int
    def __init__(
        self,
        scheduler: Scheduler,
        *,
        active: int,
        standby: int,
        has_balloons: bool,
        is_karpenter: bool,
        has_frequent_loops: bool,
        waits_for_more_pods: bool,
        claims_booting_first: bool,
        resume_range_ms: tuple[int, int],
        scale_up_range_ms: tuple[int, int],
        idle_timeout_ms: int,
        scale_down_delay_ms: int,
        seed: int,
        interrupt: Interrupt,
    ) -> None: ...
    def change_buffers(self, steps: NDArray[np.int64]) -> None: ...
    def keep_levels(self, step_ms: int) -> None: ...
    def run(self) -> None: ...
    @property
    def bill_ms(self) -> tuple[int, int]: ...
    def slot_ms(self) -> NDArray[np.float64]: ...
