"""What is known of a cluster's past."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import msgspec

from turboroom.kube.lives import NodeLife, PodLife, PoolSettings, Time
from turboroom.notices import Effect, Notice, catalogue

# The Cluster Autoscaler looks every 10 s, so on average it reacts after this long.
HALF_A_LOOP_SECONDS = 5
# Object times are whole seconds, and preempting a balloon can take one more.
NO_WAIT_SECONDS = 2
# A readiness that comes later is taken for a later flap.
_LONGEST_START_SECONDS = 3600
# Older files and stores have these as warnings.
_NEVER_DOUBTS = (catalogue.NEIGHBOURS_LEFT_OUT.reason, catalogue.STARTS_UNKNOWN.reason)


class Gap(NamedTuple):
    """Nothing was recorded, so pods that came and went in this time are missing."""

    start: Time
    end: Time


class Recorded(NamedTuple):
    """A time in which no pod was missed. With an empty namespace, that holds for all pods."""

    namespace: str
    since: Time
    until: Time
    label_keys: tuple[str, ...] = ()  # The only labels that are known in that namespace.


class Caveat(NamedTuple):
    """A notice of what a source cannot know, as it is stored with the history."""

    reason: str
    message: str
    is_warning: bool = True

    @classmethod
    def of(cls, notice: Notice) -> "Caveat":
        return cls(notice.reason, notice.message, notice.is_warning)

    @property
    def notice(self) -> Notice:
        is_doubt = self.is_warning and self.reason not in _NEVER_DOUBTS
        return Notice(self.reason, Effect.DOUBT if is_doubt else Effect.NOTE, self.message)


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
    recorded: Sequence[Recorded] = ()  # Set if it was joined from sources that differ in reach.
    pools: Sequence[PoolSettings] = ()
    # These are not in the history file, whose sources lack none of them.
    lacks_deleted_pods: bool = False
    lacks_ends: bool = False
    holes: Sequence[Gap] = ()  # The gaps, if nothing but pods with no creation shows them.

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

    def waiting_since(self, pod: PodLife) -> float | None:
        """Since when it needed room. None if it waited for something else, such as a queue."""
        if not pod.created or not self._marks_unschedulable_pods:
            return pod.created
        unseen = NO_WAIT_SECONDS + 2 * self.scrape_seconds
        if pod.unschedulable:
            # A busy scheduler takes a moment to try a pod.
            was_held_back = pod.unschedulable > pod.created + unseen + HALF_A_LOOP_SECONDS
            return pod.unschedulable if was_held_back else pod.created
        return pod.created if (pod.scheduled or 0) <= pod.created + unseen else None

    def start_seconds(self, pod: PodLife) -> float | None:
        """Of a pod that was already there, only the last of its readiness is known."""
        if not (pod.scheduled and pod.ready and self.arrival_of(pod)):
            return None
        seconds = pod.ready - pod.scheduled
        return max(seconds, 0) if seconds <= _LONGEST_START_SECONDS else None

    @cached_property
    def _marks_unschedulable_pods(self) -> bool:
        return sum(bool(pod.unschedulable and pod.scheduled) for pod in self.pods) >= 3
