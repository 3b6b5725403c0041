import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt

_Milliseconds = NDArray[np.int64]

def sort_by_time(
    times: _Milliseconds, durations: _Milliseconds | None, interrupt: Interrupt
) -> tuple[_Milliseconds, _Milliseconds | None]: ...
