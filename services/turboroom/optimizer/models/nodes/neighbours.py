"""The buffers that a search tries around a cheap and valid pair."""

from collections.abc import Iterable, Iterator
from itertools import product

from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.search.contour import spread

_POINTS_A_LINE = 48


def neighbours(centre: Buffers, most: Buffers, pods_per_node: int) -> Iterator[Buffers]:
    """Along each axis and along the boundary, at every scale and at whole nodes."""
    steps = {1 << power for power in range(max(most).bit_length() - 1)}
    steps |= {1, 3, pods_per_node, 2 * pods_per_node}
    for step in steps:
        for across, up in ((1, 0), (0, 1), (1, -1)):
            yield Buffers(centre.active + across * step, centre.standby + up * step)
            yield Buffers(centre.active - across * step, centre.standby - up * step)
    for across, up in product(range(-2, 3), repeat=2):
        yield Buffers(centre.active + across, centre.standby + up)


def same_sum(centre: Buffers) -> Iterator[Buffers]:
    """The sum decides when nodes are bought, so these often have the same luck."""
    total = sum(centre)
    return (Buffers(active, total - active) for active in thinned(range(total + 1), _POINTS_A_LINE))


def within(points: Iterable[Buffers], most: Buffers) -> set[Buffers]:
    """Those outside move to the edge."""
    return {Buffers(min(max(a, 0), most.active), min(max(s, 0), most.standby)) for a, s in points}


def thinned(values: range, count: int) -> list[int]:
    return [values[index] for index in spread(-1, len(values), count)]
