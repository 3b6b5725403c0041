import numpy as np
from numpy.typing import NDArray

def summed_curves(
    curves: NDArray[np.float64],
    knots: NDArray[np.float64],
    shifts: NDArray[np.float64],
    places: NDArray[np.float64],
    groups: NDArray[np.int64],
    group_count: int,
) -> NDArray[np.float64]: ...
def cheapest_levels(costs: NDArray[np.float64], fees: NDArray[np.float64]) -> NDArray[np.int64]: ...
