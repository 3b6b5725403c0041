"""The report of a cluster's node pools, side by side."""

from collections.abc import Iterator

from turboroom.notices import Effect, format_share
from turboroom.optimizer.checks.trust import Level, by_weight, trust_in
from turboroom.optimizer.domain.plan import FleetPlan, Plan
from turboroom.optimizer.domain.policy import Policy, Steps
from turboroom.optimizer.report import fleet as fleets
from turboroom.optimizer.report.costs import Unit, unit_of
from turboroom.optimizer.report.parts import (
    Report,
    Row,
    Section,
    Sentence,
    Table,
    amount,
    buffer_cell,
    told,
)
from turboroom.runtime.errors import shorten

_POOLS_SHOWN = 8
_TITLES = "Pool", ">Today", ">Late today", ">Best", ">Late", ">Cost", "Trust"


def pools_report(fleet: FleetPlan) -> Report | None:
    plans = [(name, plan) for name, plan in fleet.workloads if isinstance(plan, Plan)]
    if not plans:
        return None
    plans.sort(key=lambda each: -each[1].best.outcome.request_count)
    failed = [name for name, plan in fleet.workloads if not isinstance(plan, Plan)]
    rows = [_row(*each) for each in plans]
    rows += [Row([name, *[""] * 5, "no plan"], name, is_warning=True) for name in failed]
    first = [row._replace(cells=[fleets.cut(row.cells[0]), *row.cells[1:]]) for row in rows]
    if (hidden := len(rows) - _POOLS_SHOWN) > 1:
        first[_POOLS_SHOWN:] = [Row([f"{hidden:,} more pools", *[""] * 6])]
    verdict = fleets.verdict_of([plan for _, plan in plans], "pools", failed_count=len(failed))
    advice = "These are the model's best plans" if verdict.is_warning else "Keep those under Best"
    return Report(
        advice=f"The pods ran in {len(rows):,} node pools, which each need a buffer. {advice}.",
        cost=_cost([plan for _, plan in plans], is_whole=not failed),
        verdict=verdict,
        table=Table(_TITLES, first),
        notes=sorted(_notes(plans), key=lambda each: not each.is_warning),
        details=[
            *([Section("workloads", "Pools", Table(_TITLES, rows))] if first != rows else []),
            *fleets.policies_of(plans, None),
            *fleets.settings_of(plans, plans[0][1], "Pool"),
        ],
    )


def _row(name: str, plan: Plan) -> Row:
    outcome, pod, unit = plan.best.outcome, plan.question.capacity.buffer_size, unit_of(plan)
    before, level = ["", ""], trust_in(plan.notices).level
    if today := plan.comparison("current"):
        changes = isinstance(plan.today, Policy | Steps)
        buffers = buffer_cell(today.verdict.outcome.buffers, changes, today.buffer_pod or pod)
        before = [buffers, format_share(today.late_share or 0)]
    cost = amount(unit.total(outcome, plan.question.price))
    cells = (
        name,
        *before,
        buffer_cell(outcome.buffers, bool(plan.policy), pod),
        format_share(plan.late_share),
        cost if unit is Unit.MONEY else f"{cost} {unit.value}",
        level.value.lower(),
    )
    return Row(cells, name, level is Level.IN_DOUBT)


def _cost(plans: list[Plan], is_whole: bool) -> str:
    """Costs are added only where they are in one unit."""
    parts = []
    for unit in Unit:
        if not (alike := [plan for plan in plans if unit_of(plan) is unit]):
            continue
        total = sum(unit.total(plan.best.outcome, plan.question.price) for plan in alike)
        todays = [
            unit.total(today.verdict.outcome, plan.question.price)
            for plan in alike
            if (today := plan.comparison("current"))
        ]
        parts.append(f"{amount(total)} {unit.value}")
        if len(todays) == len(alike):
            parts[-1] += f" ({amount(sum(todays))} today)"
    return f"{'That costs' if is_whole else 'Those with a plan cost'} {' and '.join(parts)}."


def _notes(plans: fleets.Named) -> Iterator[Sentence]:
    """What holds for every pool is told once, and of the rest only the warnings."""
    for notice in by_weight(plans[0][1].notices):
        if notice.effect is not Effect.DETAIL and all(notice in p.notices for _, p in plans):
            yield told(notice)
    for name, plan in plans:
        for notice in by_weight(plan.notices):
            if notice.is_warning and not all(notice in p.notices for _, p in plans):
                yield fleets.about(f"For {shorten(name)!r}", notice)
