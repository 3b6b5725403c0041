"""Gauges of a node's HP CPUs, by punit."""

from collections.abc import Callable

from opentelemetry import metrics
from opentelemetry.metrics import Observation

from turboroom.pct.allocator import Allocator
from turboroom.pct.node import Node, PunitBudget

_meter = metrics.get_meter(__name__)


def publish_gauges(allocator: Allocator) -> None:
    def gauge(name: str, description: str, count: Callable[[Node, PunitBudget], int]) -> None:
        def observe(_: object) -> list[Observation]:
            node = allocator.node
            return [Observation(count(node, b), b.punit.id._asdict()) for b in node.budgets]

        _meter.create_observable_gauge(name, [observe], unit="{cpu}", description=description)

    gauge(
        "turboroom.pct.hp_cpus.in_use",
        "CPUs that were given to an HP class",
        lambda node, budget: len(budget.punit.cpus & node.hp_in_use),
    )
    gauge(
        "turboroom.pct.hp_cpus.guaranteed",
        "CPUs that can have the top frequency at once",
        lambda node, budget: budget.guaranteed if budget.eligible else 0,
    )
