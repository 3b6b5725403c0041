"""What is known of a cluster's past."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from turboroom.kube.lives import NodeLife, PodLife, Time


class Gap(NamedTuple):
    """Nothing was recorded, so pods that came and went in this time are missing."""

    start: Time
    end: Time


class Caveat(NamedTuple):
    """What a source cannot know. It becomes a notice beside every plan that is made from it."""

    reason: str  # docs/api.md lists them.
    message: str  # Without a capital or a full stop.
    is_warning: bool = True


@dataclass(frozen=True)
class History:
    source: str  # For people, such as "Prometheus".
    pods: Sequence[PodLife]
    nodes: Sequence[NodeLife] = ()
    # The time that was recorded, if that is known. Pods from before it were already running.
    start: float | None = None
    end: float | None = None
    gaps: Sequence[Gap] = ()
    caveats: Sequence[Caveat] = ()
    scrape_seconds: float = 0  # Set: a deletion may be off by so much.

    def between(self, since: float | None, until: float | None) -> "History":
        """As if it had been recorded only then, but for the ends of its pods."""
        part = replace(self, start=max(since or 0, self.start or 0) or None)
        if until is None:
            return part
        nodes = [
            msgspec.structs.replace(node, retired=None, deleted=None)
            if (node.retired or node.deleted or 0) >= until
            else node
            for node in self.nodes
        ]
        pods = [pod for pod in self.pods if (pod.created or 0) < until]
        return replace(part, pods=pods, nodes=nodes)

    def arrival_of(self, pod: PodLife) -> float | None:
        """None if it was already there."""
        return pod.created if pod.created and pod.created >= (self.start or 0) else None
