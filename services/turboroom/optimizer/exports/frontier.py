"""The frontier as CSV, with a row for each point."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass

from turboroom.notices import Notice, catalogue
from turboroom.optimizer.domain.results import per_month
from turboroom.optimizer.exports.interface import Advice, Export, Traits

_LATENCIES = ("p50", "p90", "p95", "p99", "max", "mean")


@dataclass(frozen=True)
class FrontierCsv(Export):
    def traits(self) -> Traits:
        return Traits()

    def write(self, advice: Advice) -> str:
        text, nodes = io.StringIO(), advice.capacity.reuses_room
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(
            [
                *("active", "standby"),
                *(("active_nodes", "standby_nodes") if nodes else ()),
                *(f"{name}_seconds" for name in _LATENCIES),
                *("overhead_pods", "total_pods"),
                *(("overhead_per_month", "total_per_month") if advice.price else ()),
                "best",
            ]
        )
        for point in advice.frontier:
            counts, costs = [*point.buffers], [point.overhead_pods, point.total_pods]
            if nodes:
                counts += [
                    -(-pods // advice.capacity.pods_bought_together) for pods in point.buffers
                ]
            if advice.price:
                costs += [per_month(pods, advice.price) for pods in costs]
            figures = [*(ms / 1000 for ms in point.latency), *costs]
            is_best = int(point.buffers == advice.buffers)
            writer.writerow([*counts, *(f"{figure:.10g}" for figure in figures), is_best])
        return text.getvalue()

    def notices(self, advice: Advice) -> Iterator[Notice]:
        if advice.policy and not advice.policy.is_constant:
            yield catalogue.POLICY_NOT_IN_FRONTIER()
