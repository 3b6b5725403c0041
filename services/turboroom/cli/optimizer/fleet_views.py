"""A fleet's plans, for people."""

from itertools import compress

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.cli.common.output import print_line, print_table, print_warnings
from turboroom.cli.optimizer.history_views import (
    show_history_check,
    show_settings,
    show_settings_of_each,
)
from turboroom.cli.optimizer.notice_views import CHECK_REASONS, show_notice
from turboroom.cli.optimizer.plan_views import about_today, goals
from turboroom.cli.optimizer.policy_views import show_policies
from turboroom.cli.optimizer.simulation_views import COST_NOTE, describe, show_supply


def show_fleet(fleet: pb.FleetPlan) -> None:
    planned = [each for each in fleet.workloads if each.HasField("plan")]
    shared = fleet.shared.plan if fleet.shared.HasField("plan") else None
    if not (example := shared or next((each.plan for each in planned), None)):
        return
    example_name = "the shared buffer" if shared else repr(planned[0].name)
    is_shown = {
        **dict.fromkeys(["Workload", ">Requests", ">Active", ">Standby"], True),
        ">Peak nodes": example.HasField("peak_node_count"),
        **dict.fromkeys([">Overhead", ">Total"], True),
        ">Total a month": bool(example.price_per_pod_hour),
        "Checked": any(map(_check, [example, *(each.plan for each in planned)])),
    }

    def row(name: str, outcome: pb.Outcome, node_count: int | None, check: str = "") -> list[str]:
        counts = outcome.request_count, outcome.buffers.active, outcome.buffers.standby
        costs = [outcome.cost.overhead_pods, outcome.cost.total_pods]
        costs.append(outcome.cost.total_per_month)
        nodes = "" if node_count is None else f"{node_count:,}"
        cells = [name, *(f"{n:,}" for n in counts), nodes, *(f"{x:,.2f}" for x in costs), check]
        return [*compress(cells, is_shown.values())]

    wanted = goals([result.target for result in example.targets])
    planned.sort(key=lambda each: -each.plan.best.cost.overhead_pods)
    rows = [
        row(each.name or "(blank)", each.plan.best, each.plan.peak_node_count, _check(each.plan))
        for each in planned
    ]
    is_whole = len(planned) == len(fleet.workloads)
    title = "= Sum" if is_whole else f"= Sum of {len(planned):,} of {len(fleet.workloads):,}"
    rows.append(row(title, fleet.sum, sum(each.plan.peak_node_count for each in planned)))
    if shared:
        rows.append(row("One shared buffer", shared.best, shared.peak_node_count, _check(shared)))
        if shared.HasField("current"):
            rows.append(row(f"Today, which {about_today(shared)}", shared.current.outcome, None))

    if shared:
        show_history_check(shared)
    print_line(
        f"{len(fleet.workloads):,} workloads, each for {wanted}",
        "bold",
    )
    if shared:
        print_line(describe(shared.best, shared))
    print_table([*compress(is_shown, is_shown.values())], rows)
    named = [(each.name or "(blank)", each.plan) for each in planned]
    show_policies(named + ([("The shared buffer", shared)] if shared else []))
    if example.HasField("holdout"):
        print_line("\nThe figures are of the earlier part of the traffic; the rest is held out.")
    if fleet.HasField("pct"):
        show_supply(fleet.pct)
    print_line(COST_NOTE)
    if shared and is_whole and (apart := fleet.sum.cost.overhead_pods):
        change = shared.best.cost.overhead_pods / apart - 1
        print_line(
            f"One shared buffer has {abs(change):.0%} {'more' if change > 0 else 'less'} overhead. "
            "It needs pods of one size, and its targets hold only for all requests together."
        )
    if all(each.plan.settings == example.settings for each in planned):
        show_settings(example)
        print_line("\nAssumptions", "bold")
    else:
        show_settings_of_each(planned)
        print_line(f"\nAssumptions, with the settings of {example_name}", "bold")
    for assumption in example.assumptions:
        print_line(f"- {assumption}")
    _show_notices(planned, shared)


def _check(plan: pb.Plan) -> str:
    """How the plan fared on traffic that it was not made for."""
    if plan.best_doubt:
        return f"in doubt ({plan.best_doubt})"
    if plan.HasField("holdout"):
        return f"{'met' if plan.holdout.best.meets_targets else 'missed'} on the later traffic"
    runs = plan.replication
    return (
        f"met in {runs.fresh_met_run_count} of {runs.run_count} further runs"
        if runs.run_count
        else ""
    )


def show_failures(fleet: pb.FleetPlan) -> int:
    """Each cause once. Returns how many plans failed."""
    names: dict[str, list[str]] = {}
    results = [(f"workload {each.name!r}", each.error) for each in fleet.workloads]
    for name, error in [*results, ("the shared buffer", fleet.shared.error)]:
        if error:
            names.setdefault(error, []).append(name)
    for error, all_names in names.items():
        more = f" and {len(all_names) - 3:,} more" if len(all_names) > 3 else ""
        print_warnings([f"{', '.join(all_names[:3])}{more}: {error}"])
    return sum(map(len, names.values()))


def _show_notices(planned: list[pb.WorkloadPlan], shared: pb.Plan | None) -> None:
    common = shared.notices if shared else ()
    for notice in common:
        if notice.reason not in CHECK_REASONS:
            show_notice(notice, "shared buffer: ")
    by_reason: dict[str, dict[str, pb.Notice]] = {}
    for each in planned:
        for notice in each.plan.notices:
            if notice not in common:
                by_reason.setdefault(notice.reason, {}).setdefault(each.name, notice)
    for notices in sorted(by_reason.values(), key=len, reverse=True):
        name, example = next(iter(notices.items()))
        if example.severity == pb.SEVERITY_INFO:  # Each workload has its own such finding.
            show_notice(example, f"for {name!r}, as an example: ")
        else:
            show_notice(example, f"in {len(notices):,} of the workloads, such as {name!r}: ")
