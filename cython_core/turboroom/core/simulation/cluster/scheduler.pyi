import numpy as np
from numpy.typing import NDArray

class Scheduler:
    def __init__(
        self,
        times: NDArray[np.int64],
        durations: NDArray[np.int64],
        running: NDArray[np.int64],
        *,
        pods_per_node: int,
        packs: bool,
        can_evict: bool,
        active_latency_ms: int,
        seed: int,
        window_ms: int,
    ) -> None: ...
    def keep_choices(self) -> None: ...
    @property
    def chosen_nodes(self) -> list[int]: ...
    @property
    def latencies_ms(self) -> NDArray[np.int64]: ...
    @property
    def requests_by_tier(self) -> tuple[int, int, int, int, int]: ...
    @property
    def serving_ms(self) -> int: ...
