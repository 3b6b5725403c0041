from typing import Unpack

from turboroom.core.simulation.cluster.autoscaler import Autoscaler, Settings
from turboroom.core.simulation.cluster.scheduler import Scheduler

class ClusterAutoscaler(Autoscaler):
    def __init__(
        self, scheduler: Scheduler, *, has_frequent_loops: bool, **settings: Unpack[Settings]
    ) -> None: ...
