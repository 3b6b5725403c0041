"""How long an unneeded node stays, and whether its pods are evicted."""

import math
from itertools import pairwise

from turboroom.kube.history import HALF_A_LOOP_SECONDS, NO_WAIT_SECONDS
from turboroom.kube.lives import Autoscaler
from turboroom.traces.measure.estimates import Spread, Unknown, spread_of
from turboroom.traces.measure.pool import Node, Pool

# With fewer removals, none need have come as early as it could, or have had pods.
SURE_REMOVALS = 5
_DRAINED_SHARE = 0.1  # A few nodes go with their pods in any cluster, as in an upgrade.
# Karpenter misses the end of a pod that is gone at once, and then removes its node early.
_KARPENTER_PERCENTILE, _KARPENTER_TURN_SECONDS = 50, 30
_NOTICE_SECONDS = 5  # From the taint to the deletion.


def evicts_pods(pool: Pool) -> tuple[bool, int]:
    """From the nodes that were removed, and how many those are."""
    removed = _removed(pool)
    count = sum(
        any(stay.is_chosen and stay.until > node.gone - NO_WAIT_SECONDS for stay in node.stays)
        for node in removed
    )
    if count >= max(_DRAINED_SHARE * len(removed), 2) or (
        not count and len(removed) >= SURE_REMOVALS
    ):
        return count > 0, len(removed)
    raise Unknown("too few nodes were removed to tell")


def scale_down_delay(pool: Pool) -> Spread:
    """Many things keep a node for longer than the delay, so its low end is the estimate."""
    removed = _removed(pool)
    percentile = 5
    if any(node.record and node.record.autoscaler is Autoscaler.KARPENTER for node in removed):
        removed, percentile = _not_held_up(removed), _KARPENTER_PERCENTILE
    samples = [seconds for node in removed if (seconds := _idle_seconds(node)) is not None]
    if not samples:
        raise Unknown("no empty node was removed")
    return spread_of(samples, percentile, 95)


def _removed(pool: Pool) -> list[Node]:
    if not any(node.record for node in pool.nodes):
        raise Unknown("it does not show when nodes were removed")
    removed = [node for node in pool.nodes if node.record and pool.start < node.gone < math.inf]
    # Where the autoscaler's mark is usually seen, a node without it was lost in another way.
    marked = [node for node in removed if node.record and node.record.retired]
    return marked if 2 * len(marked) >= len(removed) else removed


def _not_held_up(removed: list[Node]) -> list[Node]:
    """By Karpenter's loop, which removes nodes in turn."""
    ordered = sorted(removed, key=lambda node: node.gone)
    later = (b for a, b in pairwise(ordered) if b.gone - a.gone > _KARPENTER_TURN_SECONDS)
    return [ordered[0], *later]


def _idle_seconds(node: Node) -> float | None:
    """None if it went with its pods, as when it is drained or preempted."""
    assert node.record
    retired = node.gone - (0 if node.record.retired else _NOTICE_SECONDS)
    ends = [stay.until for stay in node.stays if not stay.is_placeholder and not stay.pod.role]
    idle = retired - max(ends, default=math.inf) - HALF_A_LOOP_SECONDS
    return idle if idle >= 0 else None
