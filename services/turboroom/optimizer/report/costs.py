"""The unit in which a report gives costs."""

import enum

from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.nodes import gpus_in
from turboroom.optimizer.domain.plan import Plan
from turboroom.optimizer.domain.results import Outcome, per_month
from turboroom.optimizer.report.parts import amount


class Unit(enum.Enum):
    """The most telling first."""

    MONEY = "a month"
    GPUS = "GPUs"
    CPUS = "CPUs"
    PODS = "pods"

    def total(self, outcome: Outcome, price: float) -> float:
        """The price is that of a pod for an hour."""
        return {
            Unit.MONEY: per_month(outcome.total_pods, price),
            Unit.GPUS: outcome.total_gpus,
            Unit.CPUS: outcome.total_cpus,
            Unit.PODS: outcome.total_pods,
        }[self]

    def of_a_pod(self, outcome: Outcome, price: float) -> float:
        """By which the parts of a cost, which are counted in pods, add up to its total."""
        return self.total(outcome, price) / outcome.total_pods if outcome.total_pods else 0

    def overhead(self, outcome: Outcome, price: float) -> float:
        return outcome.overhead_pods * self.of_a_pod(outcome, price)

    @property
    def column(self) -> str:
        return ">A month" if self is Unit.MONEY else f">Cost, {self.value}"

    def in_words(self, cost: float) -> str:
        """It follows "that costs"."""
        return f"{'' if self is Unit.MONEY else 'as much as '}{amount(cost)} {self.value}"


def units_for(capacity: Capacity, price: float) -> list[Unit]:
    """Those that its costs can be given in, the most telling first."""
    rooms = [each.room for each in capacity.types] if isinstance(capacity, Cluster) else []
    sizes = capacity.mix.sizes if isinstance(capacity, Cluster) else []
    # GPUs would say nothing of the nodes that have none.
    pays_for_gpus_alone = all(map(gpus_in, rooms)) or all(map(gpus_in, sizes))
    is_known = {
        Unit.MONEY: price > 0,
        Unit.GPUS: any(map(gpus_in, sizes)) and pays_for_gpus_alone,
        Unit.CPUS: any("cpu" in room for room in rooms),
        Unit.PODS: True,
    }
    return [unit for unit in Unit if is_known[unit]]


def unit_of(*plans: Plan) -> Unit:
    """The most telling one that they all have, so that their costs can be added."""
    each = [units_for(plan.question.capacity, plan.question.price) for plan in plans]
    return next(unit for unit in Unit if all(unit in units for units in each))


def paid_for(outcome: Outcome) -> str:
    """Empty if the nodes' sizes are not known."""
    amounts = {unit: unit.total(outcome, 0) for unit in (Unit.GPUS, Unit.CPUS)}
    return " and ".join(f"{amount(its)} {unit.value}" for unit, its in amounts.items() if its)
