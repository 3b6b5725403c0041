"""The report of a fleet: a plan for each workload, beside one buffer for all."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from turboroom.kube.sizes import NO_SIZE
from turboroom.notices import Effect, Notice, listed
from turboroom.optimizer.checks.trust import Level, by_weight, trust_in
from turboroom.optimizer.domain.pct_supply import PctSupply
from turboroom.optimizer.domain.plan import Failure, FleetPlan, Plan
from turboroom.optimizer.domain.policy_description import describe, in_words
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.report.costs import Unit, unit_of
from turboroom.optimizer.report.details import about_settings, about_supply
from turboroom.optimizer.report.parts import (
    Report,
    Row,
    Section,
    Sentence,
    Table,
    amount,
    buffer_cell,
    buffer_title,
    told,
)
from turboroom.runtime.errors import shorten

_WORKLOADS_SHOWN = 8
_NAME_CHARACTERS = 26

Named = Sequence[tuple[str, Plan]]


def fleet_report(fleet: FleetPlan, supply: PctSupply | None) -> Report | None:
    plans = [(name, plan) for name, plan in fleet.workloads if isinstance(plan, Plan)]
    plans = [(name, _in_pods_of_the_whole(plan, fleet)) for name, plan in plans]
    shared = fleet.shared if isinstance(fleet.shared, Plan) else None
    if not (example := shared or next((plan for _, plan in plans), None)):
        return None
    has_sizes = len({p.question.capacity.buffer_size for _, p in [*plans, ("", example)]}) > 1
    unit = unit_of(example, *(plan for _, plan in plans))
    plans.sort(key=lambda each: -unit.overhead(each[1].best.outcome, each[1].question.price))
    rows = [_row(name or "(blank)", name, plan, has_sizes, unit) for name, plan in plans]
    totals = [*_totals(plans, shared, has_sizes, unit)]
    buffers = buffer_title(each.best.outcome.buffers for _, each in [*plans, ("", example)])
    titles = "Workload", ">Requests", buffers, unit.column, "Trust"
    first = [row._replace(cells=[cut(row.cells[0]), *row.cells[1:]]) for row in rows]
    if (hidden := len(rows) - _WORKLOADS_SHOWN) > 1:
        first[_WORKLOADS_SHOWN:] = [Row([f"{hidden:,} more workloads", *[""] * 4])]
    notes = [*_notes(plans, shared), *map(told, fleet.notices)]
    if supply:
        notes.append(about_supply(supply, fleet.needed_node_count))
    count = f"{len(plans):,}" + (
        f" of {len(fleet.workloads):,}" * (len(plans) < len(fleet.workloads))
    )
    details = [Section("workloads", "Workloads", Table(titles, [*rows, *totals]))]
    verdict = verdict_of([plan for _, plan in plans], "workloads")
    advice = "the model's best plans have" if verdict.is_warning else "keep"
    advice += f" {in_words(_sum(plans))}{' of several sizes' if has_sizes else ''} in all"
    return Report(
        advice=f"With a buffer for each of {count} workloads, {advice}.",
        cost=_cost(plans, shared, unit),
        verdict=verdict,
        table=Table(titles, [*first, *totals]),
        notes=sorted(notes, key=lambda each: not each.is_warning),
        details=[*details, *policies_of(plans, shared), *settings_of(plans, example, "Workload")],
    )


def failures_of(fleet: FleetPlan) -> Iterator[Sentence]:
    names: dict[str, list[str]] = {}
    for name, plan in fleet.workloads:
        if isinstance(plan, Failure):
            names.setdefault(plan.message, []).append(repr(shorten(name)))
    what = "workload" if fleet.shared else "pool"
    whose = {
        why: [f"the {what}{'s' if len(each) > 1 else ''} {listed(each, most=3)}"]
        for why, each in names.items()
    }
    if isinstance(fleet.shared, Failure):
        whose.setdefault(fleet.shared.message, []).append("the shared buffer")
    for why, each in whose.items():
        yield Sentence(f"There is no plan for {', or for '.join(each)}: {why}.", is_warning=True)


def _in_pods_of_the_whole(plan: Plan, fleet: FleetPlan) -> Plan:
    weight, outcome = fleet.weight_of(plan), plan.best.outcome
    outcome = outcome._replace(
        serving_pods=weight * outcome.serving_pods, overhead_pods=weight * outcome.overhead_pods
    )
    question = replace(plan.question, price=plan.question.price / weight)
    return replace(plan, best=plan.best._replace(outcome=outcome), question=question)


def cut(name: str) -> str:
    return name if len(name) <= _NAME_CHARACTERS else f"...{name[3 - _NAME_CHARACTERS :]}"


def _sum(plans: Named) -> Buffers:
    each = [plan.best.outcome.buffers for _, plan in plans]
    return Buffers(sum(b.active for b in each), sum(b.standby for b in each))


def _total(unit: Unit, *plans: Plan) -> float:
    return sum(unit.total(plan.best.outcome, plan.question.price) for plan in plans)


def _row(title: str, name: str, plan: Plan, has_sizes: bool, unit: Unit) -> Row:
    pod = plan.question.capacity.buffer_size
    outcome, level = plan.best.outcome, trust_in(plan.notices).level
    cells = (
        title,
        f"{outcome.request_count:,}",
        buffer_cell(outcome.buffers, bool(plan.policy), pod if has_sizes else NO_SIZE),
        amount(_total(unit, plan)),
        level.value.lower(),
    )
    return Row(cells, name, level is Level.IN_DOUBT)


def _totals(plans: Named, shared: Plan | None, has_sizes: bool, unit: Unit) -> Iterator[Row]:
    if plans:
        requests = sum(plan.best.outcome.request_count for _, plan in plans)
        buffers = buffer_cell(_sum(plans), any(plan.policy for _, plan in plans))
        cost = amount(_total(unit, *(plan for _, plan in plans)))
        yield Row(["= Sum", f"{requests:,}", buffers, cost, ""])
    if shared:
        yield _row("One shared buffer", "", shared, has_sizes, unit)
    if shared and (today := shared.comparison("current")):
        outcome, is_met = today.verdict.outcome, today.verdict.is_met
        buffers = buffer_cell(
            outcome.buffers, not isinstance(shared.today, Buffers), today.buffer_pod
        )
        cost = amount(unit.total(outcome, shared.question.price))
        cells = "Today", f"{outcome.request_count:,}", buffers, cost, "" if is_met else "missed"
        yield Row(cells, "", not is_met)


def _cost(plans: Named, shared: Plan | None, unit: Unit) -> str:
    total = _total(unit, *(plan for _, plan in plans))
    cost = unit.in_words(total)
    requests = sum(plan.best.outcome.request_count for _, plan in plans)
    # A sum that lacks a workload cannot be compared, and nor can a buffer that may not work.
    is_whole = shared and requests >= 0.99 * shared.best.outcome.request_count
    if not (shared and total and is_whole) or trust_in(shared.notices).doubt:
        return f"That costs {cost}."
    change = _total(unit, shared) / total - 1
    by = f"{abs(change):.0%} {'more' if change > 0 else 'less'}"
    return (
        f"That costs {cost}. One shared buffer costs {by if abs(change) >= 0.005 else 'the same'}, "
        "but its targets hold only for all requests together."
    )


def verdict_of(plans: Sequence[Plan], whose: str, failed_count: int = 0) -> Sentence:
    trusts = [trust_in(plan.notices) for plan in plans]
    counts = Counter(each.level for each in trusts)
    worst = next((level for level in reversed(Level) if counts[level]), Level.IN_DOUBT)
    parts = [f"{counts[level]:,} {level.value.lower()}" for level in Level if counts[level]]
    if failed_count:
        worst, parts = Level.IN_DOUBT, [*parts, f"{failed_count:,} not found"]
    text = f"{worst.value}: of the {whose}' plans, {listed(parts or ['none was found'])}"
    if worst is Level.CHECKED:
        text = f"{worst.value}: the model reproduces each of the {whose}' histories"
    if worst is Level.UNCHECKED:  # Doubts are among the notes.
        text += f", since {next(t for t in trusts if t.level is worst).grounds[0].message}"
    return Sentence(f"{text}.", is_warning=worst is Level.IN_DOUBT)


def _notes(plans: Named, shared: Plan | None) -> Iterator[Sentence]:
    """Each workload has its own lesser notes, so only its warnings are told."""
    common = by_weight(shared.notices) if shared else []
    for notice in common:
        if notice.effect is not Effect.DETAIL:
            is_everywhere = all(notice in plan.notices for _, plan in plans)
            yield told(notice) if is_everywhere else about("For the shared buffer", notice)
    by_reason: dict[str, list[tuple[str, Notice]]] = {}
    for name, plan in plans:
        own = {n.reason: n for n in plan.notices if n.is_warning and n not in common}
        for reason, notice in own.items():
            by_reason.setdefault(reason, []).append((name, notice))
    for found in sorted(by_reason.values(), key=len, reverse=True):
        (name, notice), more = found[0], f" and {len(found) - 1:,} more" if found[1:] else ""
        yield about(f"For {shorten(name)!r}{more}", notice)


def about(whom: str, notice: Notice) -> Sentence:
    return told(notice)._replace(text=f"{whom}, {notice.message}.")


def policies_of(plans: Named, shared: Plan | None) -> Iterator[Section]:
    named = [*plans, *([("The shared buffer", shared)] if shared else [])]
    if lines := [f"{name}: {' '.join(describe(p.policy))}" for name, p in named if p.policy]:
        yield Section("policies", "Policies", sentences=[*map(Sentence, lines)])


def settings_of(plans: Named, example: Plan, title: str) -> Iterator[Section]:
    if all(plan.question.settings == example.question.settings for _, plan in plans):
        yield from about_settings(example)
        return
    titles = [*dict.fromkeys(each.title for _, plan in plans for each in plan.question.settings)]

    def row(name: str, plan: Plan) -> Row:
        found = {
            each.title: f"{each.value} ({each.origin.value})" for each in plan.question.settings
        }
        return Row([name or "(blank)", *(found.get(title, "") for title in titles)])

    table = Table((title, *titles), [row(*each) for each in plans])
    yield Section("settings", "Settings", table)
