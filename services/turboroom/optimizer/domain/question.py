"""What a plan is asked for, apart from its traffic."""

import enum
from dataclasses import dataclass
from typing import NamedTuple

from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS
from turboroom.optimizer.domain.notices import Notice
from turboroom.optimizer.domain.pct_supply import PctSupply
from turboroom.optimizer.domain.policy import Policy
from turboroom.optimizer.domain.scenario import Buffers, Target
from turboroom.optimizer.domain.settings import Setting


class Replicates(NamedTuple):
    run_count: int | None  # None: as many as the traffic affords.
    share: float  # Of the runs that must meet all targets.


class PolicyKind(enum.Enum):
    AUTO = "auto"
    SCHEDULE = "schedule"
    FOLLOW = "follow"


@dataclass(frozen=True)
class PolicyLimits:
    """What the system that is to carry a policy out can express."""

    why_no_schedule: str | None = None  # None: it has periods.
    why_no_follow: str | None = None  # None: it can follow the load.
    ignored_change: float = 0  # It ignores a change of up to this share of the larger size.
    avoids_clock_changes: bool = False  # No size may change at a time that is skipped or repeated.


@dataclass(frozen=True)
class PolicySearch:
    kind: PolicyKind = PolicyKind.AUTO
    time_zone: str = ""  # Empty: none was named, so it is UTC.
    limits: PolicyLimits = PolicyLimits()


@dataclass(frozen=True)
class Question:
    cluster: Cluster
    targets: tuple[Target, ...]
    max_active: int | None = None
    max_standby: int | None = None
    least_active: int = 0
    policy_search: PolicySearch | None = None  # None: constant buffers.
    current: Buffers | Policy | None = None
    price: float = 0  # Of a pod for an hour.
    replicates: Replicates | None = None
    holdout_share: float = 0
    is_for_export: bool = False  # The plan is then for all the traffic, even with a holdout.
    is_for_pool: bool = False  # The export is to a pool of started servers.
    fills_whole_nodes: bool = False  # Whether the active buffer must.
    is_rounded_by_export: bool = False  # The export fills them, whatever the plan says.
    is_part_of_fleet: bool = False  # Today's buffers are then those of the whole.
    full_grid: bool = False
    supply: PctSupply | None = None
    settings: tuple[Setting, ...] = ()
    notices: tuple[Notice, ...] = ()  # About how the request was understood.

    @property
    def bounds(self) -> Buffers:
        limits = self.max_active, self.max_standby
        return Buffers(*(MAX_BUFFER_PODS if limit is None else limit for limit in limits))
