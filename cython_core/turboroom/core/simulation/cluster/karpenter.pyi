from typing import Unpack

from turboroom.core.simulation.cluster.autoscaler import Autoscaler, Settings
from turboroom.core.simulation.cluster.scheduler import Scheduler

class Karpenter(Autoscaler):
    def __init__(
        self, scheduler: Scheduler, *, only_when_empty: bool, **settings: Unpack[Settings]
    ) -> None: ...
