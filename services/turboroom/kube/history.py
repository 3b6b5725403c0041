"""What is known of a cluster's past."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from turboroom.kube.lives import NodeLife, PodLife, PoolSettings, Time
from turboroom.notices import Effect, Notice, catalogue

# The Cluster Autoscaler looks every 10 s, so on average it reacts after this long.
HALF_A_LOOP_SECONDS = 5
# Karpenter orders so long after the last new pod, and checks a removal for so long.
BATCH_SECONDS, VALIDATION_SECONDS = 1, 15
# Object times are whole seconds, and preempting a balloon can take one more.
NO_WAIT_SECONDS = 2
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
