import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt

CHECKED_BUILD: bool

class Run:
    starting_ms: int
    serving_ms: int
    suspended_ms: int
    def __init__(
        self,
        times: NDArray[np.int64],
        durations: NDArray[np.int64],
        *,
        active: int,
        standby: int,
        active_latency_ms: int,
        resume_latency_ms: int,
        scale_up_latency_ms: int,
        idle_timeout_ms: int,
        window_ms: int,
        interrupt: Interrupt,
    ) -> None: ...
    @property
    def latencies_ms(self) -> NDArray[np.int64]: ...
    @property
    def requests_by_tier(self) -> tuple[int, int, int, int]: ...
    def keep_levels(self, step_ms: int) -> None: ...
    def pod_ms(self) -> NDArray[np.float64]: ...
    def tiered(self) -> None: ...
    def first_ready(self) -> None: ...
