from typing import Unpack

from turboroom.core.simulation.cluster.autoscaler import Settings
from turboroom.core.simulation.cluster.cluster_autoscaler import ClusterAutoscaler
from turboroom.core.simulation.cluster.scheduler import Scheduler

class Gke(ClusterAutoscaler):
    def __init__(
        self,
        scheduler: Scheduler,
        *,
        standby_type: int,
        claims_booting_first: bool,
        resume_range_ms: tuple[int, int],
        idle_timeout_ms: int,
        has_frequent_loops: bool,
        **settings: Unpack[Settings],
    ) -> None: ...
