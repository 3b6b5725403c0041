import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt

class EventRun:
    def __init__(
        self,
        times: NDArray[np.int64],
        durations: NDArray[np.int64],
        *,
        active: int,
        standby: int,
        later_steps: NDArray[np.int64],
        active_latency_ms: int,
        resume_range_ms: tuple[int, int],
        scale_up_range_ms: tuple[int, int],
        idle_timeout_ms: int,
        seed: int,
        window_ms: int,
        interrupt: Interrupt,
    ) -> None: ...
    def keep_levels(self, step_ms: int) -> None: ...
    def run(self) -> None: ...
    @property
    def latencies_ms(self) -> NDArray[np.int64]: ...
    @property
    def requests_by_tier(self) -> tuple[int, int, int, int]: ...
    @property
    def bill_ms(self) -> tuple[int, int, int]: ...
    def pod_ms(self) -> NDArray[np.float64]: ...
