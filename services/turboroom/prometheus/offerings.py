"""Karpenter's prices, which are of instance types and not of nodes."""

import statistics
from collections import defaultdict

from turboroom.kube.lives import NodeLife
from turboroom.prometheus.readings import Reading
from turboroom.prometheus.records import is_price


class Offerings:
    def __init__(self) -> None:
        self._prices = defaultdict[tuple[str, ...], list[float]](list)

    def note(self, reading: Reading) -> None:
        if is_price(reading.value):
            names = "cluster", "instance_type", "capacity_type"
            self._prices[tuple(reading.labels.get(n, "") for n in names)].append(reading.value)

    def price_of(self, node: NodeLife) -> float:
        """The mean over the zones and the days. 0: not known."""
        # Karpenter takes a reserved node to be all but free, since it is paid for already.
        capacity_type = "spot" if node.capacity_type == "spot" else "on-demand"
        found = self._prices.get((node.cluster, node.instance_type, capacity_type))
        return statistics.fmean(found or [0])
