from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt

class Stream:
    def __init__(
        self, times: NDArray[np.int64], durations: NDArray[np.int64], kinds: NDArray[np.uint8]
    ) -> None: ...

class Scheduler:
    eviction_count: int
    def __init__(
        self,
        requests: Stream,
        others: Stream,  # They take room, but have no latency.
        running: Stream,  # At time 0.
        *,
        kinds: Sequence[object],  # As in models/cluster/layout.py, as are the types.
        types: Sequence[object],
        packs: bool,
        is_pre_pulled: bool,
        seed: int,
        window_ms: int,
        interrupt: Interrupt,
    ) -> None: ...
    def keep_choices(self) -> None: ...
    @property
    def chosen_nodes(self) -> list[int]: ...
    @property
    def latencies_ms(self) -> NDArray[np.int64]: ...  # An evicted request's waits add up.
    @property
    def requests_by_tier(self) -> tuple[int, int, int, int, int]: ...
    @property
    def serving_ms(self) -> list[int]: ...  # By kind.
