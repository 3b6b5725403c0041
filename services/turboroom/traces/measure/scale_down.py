"""How long an unneeded node stays."""

import math

from turboroom.kube.history import HALF_A_LOOP_SECONDS
from turboroom.traces.measure.estimates import Spread, Unknown, spread_of
from turboroom.traces.measure.pool import Node, Pool

_NOTICE_SECONDS = 5  # From the taint to the deletion.


def scale_down_delay(pool: Pool) -> Spread:
    """Many things keep a node for longer than the delay, so its low end is the estimate."""
    if not any(node.record for node in pool.nodes):
        raise Unknown("it does not show when nodes were removed")
    removed = [node for node in pool.nodes if node.record and pool.start < node.gone < math.inf]
    # Where the autoscaler's mark is usually seen, a node without it was lost in another way.
    marked = [node for node in removed if node.record and node.record.retired]
    removed = marked if 2 * len(marked) >= len(removed) else removed
    samples = [seconds for node in removed if (seconds := _idle_seconds(node)) is not None]
    if not samples:
        raise Unknown("no empty node was removed")
    return spread_of(samples, 5, 95)


def _idle_seconds(node: Node) -> float | None:
    """None if it went with its pods, as when it is drained or preempted."""
    assert node.record
    retired = node.gone - (0 if node.record.retired else _NOTICE_SECONDS)
    ends = [stay.until for stay in node.stays if not stay.is_placeholder and not stay.pod.role]
    idle = retired - max(ends, default=math.inf) - HALF_A_LOOP_SECONDS
    return idle if idle >= 0 else None
