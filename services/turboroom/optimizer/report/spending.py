"""Where a plan's money goes, beside today's."""

from collections.abc import Iterator
from typing import NamedTuple

from turboroom.optimizer.domain.plan import Plan, Spending, Uses
from turboroom.optimizer.report.costs import Unit, unit_of
from turboroom.optimizer.report.parts import Chart, Row, Section, Series, Table, amount

_ON_NODES = {
    "working": "Working pods",
    "buffer": "The buffer",
    "stranded": "Room stranded on partly filled nodes",
    "booting": "Nodes that boot",
    "empty": "Empty nodes that wait to be removed",
}
_IN_A_POOL = {"working": "Working pods", "buffer": "The buffer", "booting": "Pods on their way"}


class _Side(NamedTuple):
    title: str
    spending: Spending
    pod_cost: float

    def cost(self, use: str, uses: Uses) -> float:
        return float(self.pod_cost * getattr(uses, use))


def spending_section(plan: Plan) -> Section:
    unit, sides = unit_of(plan), [*_sides(plan)]
    titles = _ON_NODES if plan.question.capacity.reuses_room else _IN_A_POOL
    rows = [
        Row([title, *(amount(side.cost(use, side.spending.mean)) for side in sides)], use)
        for use, title in titles.items()
    ]
    series = [
        _series(use, title, side, plan.window_ms) for side in sides for use, title in titles.items()
    ]
    cost = unit.column.lstrip(">")
    chart = Chart("Time", "A month, at this rate" if unit is Unit.MONEY else cost, series)
    table = Table((cost, *(f">{side.title}" for side in sides)), rows)
    return Section("spending", "Where the money goes", table, chart=chart)


def _sides(plan: Plan) -> Iterator[_Side]:
    unit, price = unit_of(plan), plan.question.price
    if (today := plan.comparison("current")) and plan.current_spending:
        yield _Side("Today", plan.current_spending, unit.of_a_pod(today.verdict.outcome, price))
    yield _Side("Plan", plan.spending, unit.of_a_pod(plan.best.outcome, price))


def _series(use: str, title: str, side: _Side, window_ms: int) -> Series:
    """Each value holds until the next time. The last comes again at the window's end."""
    steps = side.spending.steps
    times = [index * side.spending.step_ms / 1000 for index in range(len(steps))]
    costs = [float(f"{side.cost(use, each):.4g}") for each in (*steps, steps[-1])]
    return Series(use, title, [*times, window_ms / 1000], costs, group=side.title)
