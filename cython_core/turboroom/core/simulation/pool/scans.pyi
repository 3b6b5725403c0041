from typing import Any

import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt

_Milliseconds = NDArray[np.int64]
_Lags = NDArray[np.signedinteger[Any]]

HAS_AVX2: bool

def fill_lags(times: _Milliseconds, delay: int, lags: _Lags, interrupt: Interrupt) -> int: ...
def fill_standby_levels(lags: _Lags, levels: _Lags, peak: int, interrupt: Interrupt) -> None: ...
def needed_requests(
    times: _Milliseconds,
    lags: _Lags,
    least_active: int,
    is_tiered: bool,
    resume: int,
    scale_up: int,
    idle: int,
    interrupt: Interrupt,
) -> NDArray[np.bool_]: ...
def billed_ms(
    times: _Milliseconds, durations: _Milliseconds, latency: int, window: int, interrupt: Interrupt
) -> tuple[int, int]: ...
