"""A cluster at single moments: its nodes with their pods, and the pods that wait."""

from typing import Literal, NamedTuple

from turboroom.kube.sizes import FrozenSize
from turboroom.optimizer.domain.nodes import NodeType

MAX_SNAPSHOTS = 500
MAX_SHOWN_NODES = 40

Role = Literal["serving", "starting", "background", "balloon"]
PodCounts = tuple[tuple[int, int], ...]  # Places among the looks, each with a number of pods.


class Look(NamedTuple):
    """All that tells one pod from another here. A request is starting also while it waits."""

    role: Role
    size: FrozenSize


class NodeView(NamedTuple):
    state: str  # ready, empty, booting, resuming, warm, suspended or leaving.
    type: int
    pods: PodCounts

    @property
    def takes_pods(self) -> bool:
        return self.state in ("ready", "empty")


class Snapshot(NamedTuple):
    time_ms: int
    nodes: list[tuple[NodeView, int]]  # Each with the number of nodes that it stands for.
    other_node_count: int
    other_pods: PodCounts  # On those.
    waiting: PodCounts
    waiting_request_count: int


class Snapshots(NamedTuple):
    looks: list[Look]
    types: list[NodeType]
    resources: list[str]  # Those that can fill a node. The first most often does.
    steps: list[Snapshot]
