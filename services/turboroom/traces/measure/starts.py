"""How long a pod takes from its scheduling until it is ready."""

from turboroom.traces.measure.estimates import Spread, Unknown, spread_of
from turboroom.traces.measure.pool import Node, Pool

_LEAST_SAMPLES = 3


def start_time(pool: Pool, on_new_node: bool) -> Spread:
    samples = [
        seconds for node in pool.nodes for is_new, seconds in _starts(node) if is_new == on_new_node
    ]
    if len(samples) < _LEAST_SAMPLES:
        raise Unknown("too few such pods show when they were ready")
    return spread_of(samples, 10, 90)


def _starts(node: Node) -> list[tuple[bool, float]]:
    """The first on a new node pulls the image. Those that join it wait for a part of that."""
    timed = [(s.since, s.start) for s in node.stays if s.is_chosen and s.start is not None]
    if not timed or not node.is_new:
        return [(False, start) for _, start in timed]
    first, warm_from = timed[0][0], min(since + start for since, start in timed)
    return [(since == first, start) for since, start in timed if not first < since < warm_from]
