"""A history as columns: which pod ran where, which replaced which, and what the node pools are."""

from functools import cached_property

from msgspec.structs import replace

from turboroom.kube.history import History
from turboroom.kube.lives import PodSpec, PoolSettings, Rule
from turboroom.traces.census.codes import Coded
from turboroom.traces.census.nodes import Nodes, nodes_of
from turboroom.traces.census.pods import Pods
from turboroom.traces.census.pools import Pools, pools_of
from turboroom.traces.census.replacements import Requests, requests_of


class Census:
    """It is taken once, for any choice of pods."""

    def __init__(self, history: History) -> None:
        self.history, self.pods = history, Pods(history)

    @cached_property
    def nodes(self) -> Nodes:
        return nodes_of(self.pods)

    @cached_property
    def requests(self) -> Requests:
        return requests_of(self.pods, self.nodes)

    @cached_property
    def pools(self) -> Pools:
        return pools_of(self.pods, self.nodes)

    @cached_property
    def pool_settings(self) -> dict[tuple[str, str], PoolSettings]:
        """By the NodePool's cluster and name."""
        return {(each.cluster, each.name): each for each in self.history.pools}

    @cached_property
    def clusters(self) -> Coded[str]:
        return self.pods.shapes.by(lambda pod: pod.cluster)

    @cached_property
    def rules(self) -> Coded[tuple[Rule, ...]]:
        return self.pods.shapes.by(lambda pod: pod.spec.rules if pod.spec else ())

    @cached_property
    def placements(self) -> Coded[PodSpec | None]:
        """The parts of the specs that choose nodes."""
        return self.pods.shapes.by(
            lambda pod: pod.spec and replace(pod.spec, priority=0, images=(), protections=None)
        )

    @cached_property
    def rejections(self) -> Coded[str]:
        return self.pods.shapes.by(lambda pod: pod.rejection)

    @cached_property
    def images(self) -> Coded[tuple[str, ...]]:
        return self.pods.shapes.by(lambda pod: pod.spec.images if pod.spec else ())

    @cached_property
    def last_node_creation(self) -> float:
        return max((node.created or 0 for node in self.history.nodes), default=0)
