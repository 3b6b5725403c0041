"""What Karpenter's own objects state. A bad time raises ValueError."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import replace

from turboroom.core.paths import mapping_at, text_at
from turboroom.kube.lives import NodeLife, PoolSettings
from turboroom.kube.pod_specs import requirements_in
from turboroom.kube.quantities import parse_quantity
from turboroom.kube.sightings import INSTANCE_TYPE_LABEL
from turboroom.kube.times import time_at
from turboroom.runtime.durations import parse_ms
from turboroom.runtime.errors import Invalid, show

API_GROUP = "karpenter.sh"
KINDS = "NodePool", "NodeClaim"
LONGEST_BOOT_SECONDS = 3600

_LONGEST_SECONDS = 1e9


class Order(NamedTuple):
    """Of a node, as its NodeClaim shows."""

    cluster: str
    node: str
    time: float


def order_of(claim: Any, cluster: str = "") -> Order | None:
    """None until its node has registered."""
    node = text_at(claim, "status", "nodeName")
    time = time_at(claim, "metadata", "creationTimestamp")
    return Order(cluster, node, time) if node and time else None


def with_orders(nodes: Iterable[NodeLife], orders: Iterable[Order]) -> list[NodeLife]:
    times: dict[tuple[str, str], set[float]] = {}
    for cluster, name, time in orders:
        times.setdefault((cluster, name), set()).add(time)

    def ordered(node: NodeLife) -> NodeLife:
        # Clouds use a node's name again.
        own = [
            time
            for time in times.get((node.cluster, node.name), ())
            if node.created and 0 <= node.created - time <= LONGEST_BOOT_SECONDS
        ]
        return replace(node, ordered=max(own)) if own else node

    return list(map(ordered, nodes))


def pool_settings(pool: Any, cluster: str = "") -> PoolSettings | None:
    """None for a part of the object, as in a patch."""
    spec = mapping_at(pool, "spec")
    if not (name := text_at(pool, "metadata", "name")) or not mapping_at(spec, "template"):
        return None
    limits = {name: parse_quantity(str(its)) for name, its in mapping_at(spec, "limits").items()}
    requirements = requirements_in(spec, "template", "spec", "requirements")

    def types(operator: str) -> list[tuple[str, ...]]:
        return [
            r.values for r in requirements if (r.key, r.operator) == (INSTANCE_TYPE_LABEL, operator)
        ]

    # A type must meet every requirement.
    named = dict.fromkeys(chain.from_iterable(types("In")))
    lacking = [name for name in named if not all(name in each for each in types("In"))]

    return PoolSettings(
        name,
        cluster,
        _seconds(text_at(spec, "disruption", "consolidateAfter") or "0s"),
        text_at(spec, "disruption", "consolidationPolicy") == "WhenEmpty",
        {name: most for name, most in limits.items() if most is not None},
        tuple(named),
        (*chain.from_iterable(types("NotIn")), *lacking),
    )


class KarpenterObjects:
    """Gathers the NodePools and NodeClaims of a file, in any order."""

    def __init__(self) -> None:
        self._orders: set[Order] = set()
        self._pools: dict[tuple[str, str], tuple[float, PoolSettings]] = {}

    @property
    def pools(self) -> list[PoolSettings]:
        return [settings for _, settings in self._pools.values()]

    def add(self, body: Any, cluster: str = "", time: float = 0) -> None:
        if order := order_of(body, cluster):
            self._orders.add(order)
        elif settings := pool_settings(body, cluster):
            key = cluster, settings.name
            if key not in self._pools or time >= self._pools[key][0]:
                self._pools[key] = time, settings

    def with_orders(self, nodes: Iterable[NodeLife]) -> list[NodeLife]:
        return with_orders(nodes, self._orders)


def _seconds(text: str) -> float | None:
    try:
        return None if text == "Never" else min(parse_ms(text, "") / 1000, _LONGEST_SECONDS)
    except Invalid:
        raise ValueError(f"consolidateAfter is {show(text)}, which is not a duration") from None
