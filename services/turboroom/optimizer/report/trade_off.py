"""Cost against latency: the plan among the other buffers that were simulated."""

from collections.abc import Sequence

from turboroom.optimizer.domain.plan import Comparison, Plan
from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.report.costs import unit_of
from turboroom.optimizer.report.parts import Chart, Series, amount
from turboroom.runtime.durations import format_rounded

# These may differ from the plan in more than the size of the buffer, so each is marked apart.
_MARKED = "current", "buffer_alone", "best"


def trade_off_chart(plan: Plan, rows: Sequence[Comparison]) -> Chart:
    """By the target with the tightest limit, which is also the one that "late" is by."""
    targets, unit = plan.question.targets, unit_of(plan)
    index = min(range(len(targets)), key=lambda at: targets[at].max_latency_ms)
    percentile = f"P{targets[index].percentile:.12g}"

    def series(name: str, title: str, named: Sequence[tuple[str, Verdict]]) -> Series:
        times_ms = [verdict.results[index].latency_ms for _, verdict in named]
        costs = [unit.total(verdict.outcome, plan.question.price) for _, verdict in named]
        labels = [
            f"{its}: {percentile} {format_rounded(ms)}, {amount(cost)} {unit.value}"
            for (its, _), ms, cost in zip(named, times_ms, costs, strict=True)
        ]
        return Series(name, title, [ms / 1000 for ms in times_ms], costs, labels)

    others = [(each.title, each.verdict) for each in rows if each.name not in _MARKED]
    others += [(f"For {each.results[index].target}", each) for each in plan.other_targets]
    marked = [
        series(each.name, each.title, [(each.title, each.verdict)])
        for name in _MARKED
        for each in rows
        if each.name == name
    ]
    limit = Series("limit", str(targets[index]), [targets[index].max_latency_ms / 1000], [])
    found = [limit, series("others", "Other buffers", others), *marked]
    return Chart(f"{percentile} (s)", unit.column.lstrip(">"), found)
