"""What a plan is asked for, apart from its traffic."""

from dataclasses import dataclass
from typing import NamedTuple

from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS
from turboroom.optimizer.domain.notices import Notice
from turboroom.optimizer.domain.pct_supply import PctSupply
from turboroom.optimizer.domain.scenario import Buffers, Target
from turboroom.optimizer.domain.settings import Setting


class Replicates(NamedTuple):
    run_count: int | None  # None: as many as the traffic affords.
    share: float  # Of the runs that must meet all targets.


@dataclass(frozen=True)
class Question:
    cluster: Cluster
    targets: tuple[Target, ...]
    max_active: int | None = None
    max_standby: int | None = None
    current: Buffers | None = None
    price: float = 0  # Of a pod for an hour.
    replicates: Replicates | None = None
    holdout_share: float = 0
    is_for_export: bool = False  # The plan is then for all the traffic, even with a holdout.
    fills_whole_nodes: bool = False  # Whether the active buffer must.
    is_part_of_fleet: bool = False  # Today's buffers are then those of the whole.
    full_grid: bool = False
    supply: PctSupply | None = None
    settings: tuple[Setting, ...] = ()
    notices: tuple[Notice, ...] = ()  # About how the request was understood.

    @property
    def bounds(self) -> Buffers:
        limits = self.max_active, self.max_standby
        return Buffers(*(MAX_BUFFER_PODS if limit is None else limit for limit in limits))
