from collections.abc import Callable, Sequence

from turboroom.core.simulation.cluster.autoscaler import Watcher

# Its state, its type, and how many pods of each look it has.
_Node = tuple[str, int, tuple[tuple[int, int], ...]]

class Camera(Watcher):
    def __init__(
        self,
        start_ms: int,
        end_ms: int,
        step_ms: int,
        looks: Sequence[tuple[int, int]],  # By kind: a pod's number until it starts, and then.
        standby_type: int,
        # It gets the time, the nodes by age, the waiting pods by kind, and the requests of those.
        keep: Callable[[int, list[_Node], list[int], int], None],
    ) -> None: ...
