"""The rest of a plan's report: its checks, its comparisons and its settings."""

from collections.abc import Iterator, Sequence

from turboroom.kube.sizes import NO_SIZE
from turboroom.notices import Effect, format_share, listed
from turboroom.optimizer.checks.trust import Trust, by_weight
from turboroom.optimizer.domain.pct_supply import PctSupply
from turboroom.optimizer.domain.plan import Comparison, HistoryCheck, Incidents, Plan, Waits
from turboroom.optimizer.domain.pod_size import size_in_words
from turboroom.optimizer.domain.policy_description import describe
from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.domain.settings import Setting
from turboroom.optimizer.report.costs import paid_for, unit_of
from turboroom.optimizer.report.parts import (
    Chart,
    Row,
    Section,
    Sentence,
    Series,
    Table,
    amount,
    buffer_cell,
    buffer_title,
    moment,
    plain,
    told,
    without_repeats,
)
from turboroom.optimizer.report.spending import spending_section
from turboroom.optimizer.report.trade_off import trade_off_chart
from turboroom.runtime.durations import DAY_MS, format_ms, format_rounded, format_span

_SPELLS_SHOWN = 3
_DAYS_SHOWN = 14


def plan_details(plan: Plan, trust: Trust) -> Iterator[Section]:
    if plan.history_check:
        yield Section("history", "The model beside what happened", _history(plan.history_check))
    yield spending_section(plan)
    if plan.sizes:
        yield _sizes(plan)
    rows = [best_of(plan), *(each for each in plan.comparisons if not each.is_stress)]
    table = _compared("Plan", rows, plan, trust)
    table = table._replace(rows=without_repeats(table.rows))
    chart = trade_off_chart(plan, rows)
    yield Section("alternatives", "Other buffers", table, plain(_about_runs(plan)), chart)
    stresses = [each for each in plan.comparisons if each.is_stress]
    yield Section("stresses", "Stress tests", _compared("The plan, with", stresses, plan, trust))
    if rows := [*_on_other_traffic(plan)]:
        yield Section("other_traffic", "On other traffic", _compared("Plan", rows, plan, trust))
    if plan.choice and len(plan.choice.trials) > 1:
        title = "Policies, on days that they were not fitted on"
        policy = plain(describe(plan.policy)) if plan.policy else ()
        yield Section("policy_trials", title, _trials(plan, trust), policy)
    if plan.days:
        title = f"The worst of {len(plan.days):,} days" if len(plan.days) > _DAYS_SHOWN else "Days"
        yield Section("days", title, _days(plan))
    lines = [*_incidents("the plan", plan.incidents, plan)]
    if plan.current_incidents:
        lines += _incidents("today's buffers", plan.current_incidents, plan)
    yield Section("incidents", "When requests are late", sentences=plain(lines))
    yield from about_settings(plan)
    if small := [told(n) for n in by_weight(plan.notices) if n.effect is Effect.DETAIL]:
        told_above = [*map(told, trust.grounds)]
        if small := [each for each in small if each not in told_above]:
            yield Section("notes", "Further notes", sentences=small)


def about_settings(plan: Plan) -> Iterator[Section]:
    yield from settings_section(plan.question.settings)
    yield Section("assumptions", "Assumptions", sentences=plain(plan.assumptions))


def settings_section(settings: Sequence[Setting]) -> Iterator[Section]:
    def row(each: Setting) -> Row:
        count = each.sample_count
        samples = f" ({count:,} sample{'' if count == 1 else 's'})" if count else ""
        return Row((each.title, each.value, each.origin.value + samples), each.field)

    if rows := [*map(row, settings)]:
        yield Section("settings", "Settings", Table(("Setting", "Value", "Origin"), rows))


def about_supply(supply: PctSupply, needed_node_count: int) -> Sentence:
    emulated = " (emulated)" if any(node.emulated for node in supply.nodes) else ""
    return Sentence(
        f"PCT nodes{emulated}: {needed_node_count:,} needed at the peak, {supply.node_count:,} "
        f"present. One has cores for {supply.pods_per_node:,} such pods, and there is room for "
        f"{supply.free_pod_count:,} now."
    )


def best_of(plan: Plan) -> Comparison:
    return Comparison(
        "best", "Tuned" if plan.changes else "Best", plan.best, late_share=plan.late_share
    )


def buffer_cell_of(row: Comparison, rows: Sequence[Comparison], plan: Plan) -> str:
    """With the buffer's pod, if the rows differ in that."""
    differ = any(each.buffer_pod and any(each.verdict.outcome.buffers) for each in rows)
    pod = (row.buffer_pod or plan.question.capacity.buffer_size) if differ else NO_SIZE
    return buffer_cell(row.verdict.outcome.buffers, _changes_over_time(row, plan), pod)


def _changes_over_time(row: Comparison, plan: Plan) -> bool:
    if row.name == "current":
        return not isinstance(plan.today, Buffers)
    if row.name == "buffer_alone":
        return plan.has_policy_alone
    if row.name == "holdout":
        return bool(plan.holdout and plan.holdout.is_of_policy)
    return bool(plan.policy) and (row.is_stress or row.name in ("best", "no_margin"))


def _sizes(plan: Plan) -> Section:
    today = {each.size: each.late_share for each in plan.current_sizes}
    sides = {"best": ("Plan", [each.late_share for each in plan.sizes])}
    if today:
        sides = {"current": ("Today", [today.get(each.size, 0) for each in plan.sizes]), **sides}
    rows = [
        Row((size_in_words(size), f"{count:,}", *map(format_share, shares)))
        for (size, count, _), *shares in zip(
            plan.sizes, *(shares for _, shares in sides.values()), strict=True
        )
    ]
    titles = "Pods of", ">Requests", *[">Late today"] * bool(today), ">Late"
    series = [Series(name, title, [], shares) for name, (title, shares) in sides.items()]
    chart = Chart("", "Late", series) if len(rows) > 1 else None
    return Section("sizes", "Lateness by pod size", Table(titles, rows), chart=chart)


def _history(check: HistoryCheck) -> Table:
    def cells(waits: Waits) -> list[str]:
        times = map(format_rounded, (waits.p90_ms, waits.p99_ms, waits.mean_ms))
        nodes = [f"{waits.node_count:,.1f}"] if check.observed.node_count else []
        return [format_share(waits.late_share), *times, *nodes]

    rows = [Row(["Really", *cells(check.observed)]), Row(["In the model", *cells(check.predicted)])]
    if check.run_count > 1:
        ends = zip(cells(check.least), cells(check.most), strict=True)
        ranges = (" to ".join(dict.fromkeys(two)) for two in ends)
        rows.append(Row([f"In its {check.run_count} runs", *ranges]))
    late = f">Over {format_ms(check.late_after_ms)}"
    titles = [f"{check.request_count:,} waits", late, ">P90", ">P99", ">Mean", ">Nodes"]
    return Table(titles[: len(rows[0].cells)], rows)


def _compared(title: str, rows: Sequence[Comparison], plan: Plan, trust: Trust) -> Table:
    unit, price = unit_of(plan), plan.question.price
    has_buffers = not rows[0].is_stress  # Those of the stresses are all the plan's.

    def row(each: Comparison) -> Row:
        outcome = each.verdict.outcome
        cells = (
            each.title,
            *[buffer_cell_of(each, rows, plan)][:has_buffers],
            *_latencies(each.verdict),
            amount(unit.overhead(outcome, price)),
            amount(unit.total(outcome, price)),
            _result(each.verdict, trust),
        )
        return Row(cells, each.name, bool(trust.doubt) or not each.verdict.is_met)

    buffers = [buffer_title(each.verdict.outcome.buffers for each in rows)][:has_buffers]
    titles = title, *buffers, *_percentiles(plan), ">Overhead", unit.column, "Targets"
    return Table(titles, [*map(row, rows)])


def _percentiles(plan: Plan) -> list[str]:
    return [f">P{each.percentile:.12g}" for each in plan.question.targets]


def _latencies(verdict: Verdict) -> list[str]:
    return [format_rounded(each.latency_ms) for each in verdict.results]


def _result(verdict: Verdict, trust: Trust) -> str:
    word = ("in doubt" if trust.doubt else "met") if verdict.is_met else "missed"
    return f"{word} ({verdict.runs.met}/{verdict.runs.total})" if verdict.runs else word


def _about_runs(plan: Plan) -> Iterator[str]:
    targets, count = listed([*map(str, plan.question.targets)]), plan.best.outcome.request_count
    is_a_part = plan.holdout and plan.holdout.start_ms == plan.window_ms
    yield (
        f"The plan is for {targets}, with {count:,} request{'' if count == 1 else 's'} in "
        f"{'the first ' if is_a_part else ''}{format_span(plan.window_ms)}. Overhead is the part "
        "of the cost that serves no request."
    )
    if runs := plan.replication:
        yield (
            f"In the model it holds in {runs.met_count} of {runs.run_count} runs, where "
            f"{runs.needed_count} must, and in {runs.fresh_met_count} of {runs.run_count} further "
            "runs that it was not planned on."
        )
    if plan.peak_node_count is not None:
        yield f"Nodes at the peak: {plan.peak_node_count:,}."
    if paid := paid_for(plan.best.outcome):
        yield f"It pays for {paid} on average."


def _on_other_traffic(plan: Plan) -> Iterator[Comparison]:
    if holdout := plan.holdout:
        title = f"From the first {format_span(holdout.start_ms)}, on the rest"
        yield Comparison("holdout", title, holdout.best)
        if holdout.current:
            yield Comparison("current", "Today, on the rest", holdout.current)
    if plan.plan_for_bursts:
        yield Comparison("plan_for_bursts", "For each interval at once", plan.plan_for_bursts)


def _trials(plan: Plan, trust: Trust) -> Table:
    assert plan.choice
    unit, price = unit_of(plan), plan.question.price
    constant = unit.overhead(plan.choice.trials[0].unseen.outcome, price)
    rows = []
    for trial in plan.choice.trials:
        overhead, hour = unit.overhead(trial.unseen.outcome, price), trial.worst_hour
        cells = (
            trial.title + (" (chosen)" if trial == plan.choice.chosen else ""),
            *_latencies(trial.unseen),
            amount(overhead),
            f"{1 - overhead / constant if constant else 0:z.0%}",
            _result(trial.unseen, trust),
            f"{hour.affected_request_count:,} of {hour.request_count:,}" if hour else "none",
        )
        rows.append(Row(cells, trial.name, bool(trust.doubt) or not trial.unseen.is_met))
    last = ">Overhead", ">Saving", "Targets", "Late, worst hour"
    return Table(("Policy", *_percentiles(plan), *last), rows)


def _days(plan: Plan) -> Table:
    assert plan.replication
    worst = sorted(plan.days, key=lambda day: (day.met_run_count, -day.late_request_count))[
        :_DAYS_SHOWN
    ]
    rows = []
    for day in sorted(worst):
        since = "" if plan.start_time_ns is None else f", from {moment(day.start_ms, plan)}"
        cells = (
            f"{day.start_ms // DAY_MS + 1}{since}",
            f"{day.request_count:,}",
            format_share(day.late_request_count / max(day.request_count, 1)),
            f"{day.met_run_count}/{plan.replication.run_count}",
        )
        rows.append(Row(cells))
    return Table(("Day", ">Requests", ">Late", ">Holds in further runs"), rows)


def _incidents(whose: str, found: Incidents, plan: Plan) -> Iterator[str]:
    limit = format_ms(found.late_after_ms)
    text = f"With {whose}, {found.late_count:,} of the requests take over {limit}."
    if hour := found.worst_hour:
        text += (
            f" In the worst hour, from {moment(hour.start_ms, plan)}, "
            f"{hour.affected_request_count:,} of {hour.request_count:,} do, and P99 is "
            f"{format_rounded(hour.latency.p99_ms)}."
        )
    count = found.dry_spell_count
    times = "once" if count == 1 else f"{count:,} times"
    yield f"{text} The buffers {f'run dry {times}' if count else 'never run dry'}."
    worst = sorted(found.dry_spells, key=lambda spell: -spell.affected_request_count)[
        :_SPELLS_SHOWN
    ]
    for spell in sorted(worst):
        yield (
            f"Dry from {moment(spell.start_ms, plan)} for "
            f"{format_rounded(spell.end_ms - spell.start_ms)}: {spell.affected_request_count:,} "
            f"wait, up to {format_rounded(spell.latency.max_ms)}."
        )
