"""A plan, for people."""

from collections.abc import Iterable
from datetime import timedelta

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.cli.common.output import print_line, print_table
from turboroom.cli.optimizer.history_views import show_history_check, show_settings
from turboroom.cli.optimizer.notice_views import show_beside_verdict, show_notices
from turboroom.cli.optimizer.policy_views import has_policy, show_trials
from turboroom.cli.optimizer.simulation_views import (
    COST_NOTE,
    describe,
    duration,
    show_nodes,
    start_of,
)
from turboroom.runtime.durations import DAY_MS, format_ms

_SPELLS_SHOWN = 3
_DAYS_SHOWN = 14


def goals(targets: list[pb.Target]) -> str:
    return " and ".join(
        f"P{each.percentile:.12g} <= {format_ms(each.max_latency.ToMilliseconds())}"
        for each in targets
    )


def show_plan(plan: pb.Plan) -> None:
    show_history_check(plan)
    buffers = plan.best.buffers
    sizes = f"{buffers.active:,} active and {buffers.standby:,} standby pods"
    print_line(f"Best plan: {f'a policy of up to {sizes}' if has_policy(plan) else sizes}", "bold")
    for sentence in plan.policy_description if has_policy(plan) else ():
        print_line(f"  {sentence}")
    print_line(
        f"For {goals([each.target for each in plan.targets])}, with {describe(plan.best, plan)}"
    )

    show_nodes(plan)
    best = pb.Comparison(
        outcome=plan.best, meets_targets=True, targets=plan.targets, doubt=plan.best_doubt
    )
    if plan.HasField("replication"):
        runs = plan.replication
        best.met_run_count = runs.met_run_count
        print_line(
            f"{'In the model it' if plan.doubt else 'It'} meets the targets in "
            f"{runs.met_run_count} of {runs.run_count} runs, where {runs.needed_run_count} must, "
            f"and in {runs.fresh_met_run_count} of {runs.run_count} further runs that it was not "
            "planned on."
        )
    if plan.HasField("holdout"):
        print_line("That window is the earlier part of the traffic; the rest is held out.")
    show_beside_verdict(plan)
    if len(plan.policy_trials) > 1:
        show_trials(plan)
    _show_table("Plan", {"Best": best} | _by_title(plan.alternatives), plan)
    _show_table("Best, with", _by_title(plan.stresses), plan)
    if plan.HasField("holdout"):
        title = f"The {plan.holdout.best.outcome.request_count:,} later requests"
        _show_table(title, {"Best": plan.holdout.best, "Today": plan.holdout.current}, plan)
    if plan.HasField("backtest"):
        start = format_ms(plan.backtest.start.ToMilliseconds())
        _show_table(f"After {start}", {"A plan from before": plan.backtest.best}, plan)
    if plan.HasField("plan_for_bursts"):
        _show_table("Each interval at once", {"Best for that": plan.plan_for_bursts}, plan)
    if plan.days:
        _show_days(plan)
    print_line(COST_NOTE)
    if has_policy(plan):
        print_line("For a policy, Active and Standby are the most that they reach.")
    _show_savings(plan)

    _show_incidents("the best plan", plan.incidents, plan)
    if plan.HasField("current_incidents"):
        _show_incidents("today's setting", plan.current_incidents, plan)
    show_settings(plan)
    print_line("\nAssumptions", "bold")
    for assumption in plan.assumptions:
        print_line(f"- {assumption}")
    show_notices(plan, has_shown_verdict=True)


def _by_title(rows: Iterable[pb.NamedComparison]) -> dict[str, pb.Comparison]:
    return {row.title: row.comparison for row in rows}


def _show_table(title: str, rows: dict[str, pb.Comparison], plan: pb.Plan) -> None:
    percentiles = [f">P{result.target.percentile:.12g}" for result in plan.targets]
    money = [">Overhead a month", ">Total a month"] if plan.price_per_pod_hour else []
    print_table(
        [title, ">Active", ">Standby", *percentiles, ">Overhead", ">Total", *money, "Targets"],
        [_row(name, row, plan) for name, row in rows.items() if row.HasField("outcome")],
    )


def _row(name: str, row: pb.Comparison, plan: pb.Plan) -> list[str]:
    buffers, cost = row.outcome.buffers, row.outcome.cost
    costs = [cost.overhead_pods, cost.total_pods]
    costs += [cost.overhead_per_month, cost.total_per_month] if plan.price_per_pod_hour else []
    verdict = "met" if row.meets_targets else "missed"
    if row.HasField("met_run_count"):
        verdict += f" (holds in {row.met_run_count} of {plan.replication.run_count})"
    if row.doubt:
        verdict = f"in doubt ({row.doubt})"
    return [
        name,
        f"{buffers.active:,}",
        f"{buffers.standby:,}",
        *(duration(result.latency_seconds) for result in row.targets),
        *(f"{each:,.2f}" for each in costs),
        verdict,
    ]


def _show_days(plan: pb.Plan) -> None:
    """Of a long history, only the worst."""
    worst = sorted(plan.days, key=lambda day: (day.met_run_count, -day.late_request_count))
    rows = []
    for day in sorted(worst[:_DAYS_SHOWN], key=lambda day: day.start_seconds):
        name = str(int(day.start_seconds * 1000) // DAY_MS + 1)
        if plan.HasField("start_time"):
            start = plan.start_time.ToDatetime() + timedelta(seconds=day.start_seconds)
            name += f", from {start:%a %Y-%m-%d %H:%M} UTC"
        late = day.late_request_count / max(day.request_count, 1)
        met = f"{day.met_run_count} of {plan.replication.run_count}"
        rows.append([name, f"{day.request_count:,}", f"{late:.1%}", met])
    title = "Day" if len(worst) <= _DAYS_SHOWN else f"The worst of {len(worst):,} days"
    print_table([title, ">Requests", ">Late", ">Further runs met"], rows)


def _show_savings(plan: pb.Plan) -> None:
    best, alone = plan.best.cost, plan.active_only.outcome.cost.overhead_pods
    if constant := _by_name(plan, "constant"):
        saving = 1 - best.overhead_pods / constant.outcome.cost.overhead_pods
        print_line(
            f"On all days, the policy has {saving:.0%} less overhead than the best constant."
        )
    elif alone > best.overhead_pods:
        saving = 1 - best.overhead_pods / alone
        print_line(f"The best plan has {saving:.0%} less overhead than active pods alone.")
    if not plan.HasField("current"):
        return
    print_line(
        f"It costs {_against_today(best, plan)} than today's setting, which {about_today(plan)}."
    )
    if rounded := _by_name(plan, "whole_nodes"):
        change = _against_today(rounded.outcome.cost, plan)
        print_line(f"In whole nodes, as an export has it, it costs {change}.")


def about_today(plan: pb.Plan) -> str:
    if not plan.current.meets_targets:
        return "misses the targets" + (" in the model" if plan.doubt else "")
    if plan.holdout.HasField("current") and not plan.holdout.current.meets_targets:
        return "misses the targets on the later traffic"
    return "is in doubt" if plan.current.doubt else "meets the targets"


def _by_name(plan: pb.Plan, name: str) -> pb.Comparison | None:
    return next((each.comparison for each in plan.alternatives if each.name == name), None)


def _against_today(cost: pb.Cost, plan: pb.Plan) -> str:
    today = plan.current.outcome.cost
    if plan.price_per_pod_hour:
        change, unit = cost.total_per_month - today.total_per_month, "a month"
    else:
        change, unit = cost.total_pods - today.total_pods, "pods"
    return f"{abs(change):,.2f} {unit} {'more' if change > 0 else 'less'}"


def _show_incidents(whose: str, incidents: pb.Incidents, plan: pb.Plan) -> None:
    late, limit = incidents.late_request_count, format_ms(incidents.late_after.ToMilliseconds())
    share = late / plan.best.request_count
    print_line(f"\nWith {whose}, {late:,} of the requests ({share:.1%}) take over {limit}.")
    if incidents.HasField("worst_hour"):
        hour = incidents.worst_hour
        print_line(
            f"In the worst hour, from {start_of(hour, plan)}, {hour.affected_request_count:,} of "
            f"{hour.request_count:,} do, and P99 is {duration(hour.latency.p99_seconds)}."
        )
    if not (count := incidents.dry_spell_count):
        print_line("The buffers never run dry.")
        return
    times = "once" if count == 1 else f"{count:,} times"
    print_line(f"The buffers run dry {times}{', at worst' if count > _SPELLS_SHOWN else ''}:")
    worst = sorted(incidents.dry_spells, key=lambda spell: -spell.affected_request_count)
    for spell in sorted(worst[:_SPELLS_SHOWN], key=lambda spell: spell.start_seconds):
        length = duration(spell.end_seconds - spell.start_seconds)
        print_line(
            f"  from {start_of(spell, plan)} for {length}: "
            f"{spell.affected_request_count:,} wait, up to {duration(spell.latency.max_seconds)}"
        )
