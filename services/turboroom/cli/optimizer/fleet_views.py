"""A fleet's plans, for people."""

from collections import Counter

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.cli.common.output import print_line, print_table, print_warnings
from turboroom.cli.optimizer.plan_views import goals
from turboroom.cli.optimizer.simulation_views import COST_NOTE, describe, show_supply
from turboroom.optimizer.domain import pct_supply

_WARNINGS_SHOWN = 10


def show_fleet(fleet: pb.FleetPlan) -> None:
    planned = [each for each in fleet.workloads if each.HasField("plan")]
    shared = fleet.shared.plan if fleet.shared.HasField("plan") else None
    if not (example := shared or next((each.plan for each in planned), None)):
        return
    has_price, has_nodes = bool(example.price_per_pod_hour), example.HasField("peak_node_count")

    has_check = any(map(_check, [example, *(each.plan for each in planned)]))

    def row(name: str, outcome: pb.Outcome, node_count: int | None, check: str = "") -> list[str]:
        counts = outcome.request_count, outcome.buffers.active, outcome.buffers.standby
        costs = [outcome.cost.overhead_pods, outcome.cost.total_pods]
        costs += [outcome.cost.total_per_month] * has_price
        nodes = ["" if node_count is None else f"{node_count:,}"] * has_nodes
        figures = [*(f"{n:,}" for n in counts), *nodes, *(f"{each:,.2f}" for each in costs)]
        return [name, *figures, *[check] * has_check]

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
            name = (
                f"Today, which {'meets' if shared.current.meets_targets else 'misses'} the targets"
            )
            rows.append(row(name, shared.current.outcome, None))

    print_line(
        f"{len(fleet.workloads):,} workloads, each for {wanted}",
        "bold",
    )
    if shared:
        print_line(describe(shared.best, shared))
    headers = ["Workload", ">Requests", ">Active", ">Standby", *[">Peak nodes"] * has_nodes]
    print_table(
        [
            *headers,
            ">Overhead",
            ">Total",
            *[">Total a month"] * has_price,
            *["Checked"] * has_check,
        ],
        rows,
    )
    if example.HasField("holdout"):
        print_line("\nThe figures are of the earlier part of the traffic; the rest is held out.")
    if fleet.HasField("pct"):
        show_supply(fleet.pct)
        print_warnings(pct_supply.warnings(fleet.pct))
    print_line(COST_NOTE)
    if shared and is_whole and (apart := fleet.sum.cost.overhead_pods):
        change = shared.best.cost.overhead_pods / apart - 1
        print_line(
            f"One shared buffer has {abs(change):.0%} {'more' if change > 0 else 'less'} overhead. "
            "It needs pods of one size, and its targets hold only for all requests together."
        )
    print_line("\nAssumptions", "bold")
    for assumption in example.assumptions:
        print_line(f"- {assumption}")
    _show_warnings(planned, shared)


def _check(plan: pb.Plan) -> str:
    """How the plan fared on traffic that it was not made for."""
    if plan.HasField("holdout"):
        return f"{'met' if plan.holdout.best.meets_targets else 'missed'} on the later traffic"
    runs = plan.replication
    return f"met in {runs.fresh_met_run_count} of {runs.run_count} fresh runs" * bool(
        runs.run_count
    )


def show_failures(fleet: pb.FleetPlan) -> int:
    """Each cause once. Returns how many plans failed."""
    names: dict[str, list[str]] = {}
    results = [(f"workload {each.name!r}", each.error) for each in fleet.workloads]
    for name, error in [*results, ("the shared buffer", fleet.shared.error)]:
        if error:
            names.setdefault(error, []).append(name)
    for error, all_names in names.items():
        more = f" and {len(all_names) - 3:,} more" * (len(all_names) > 3)
        print_warnings([f"{', '.join(all_names[:3])}{more}: {error}"])
    return sum(map(len, names.values()))


def _show_warnings(planned: list[pb.WorkloadPlan], shared: pb.Plan | None) -> None:
    common = set(shared.warnings) if shared else set()
    print_warnings(f"shared buffer: {warning}" for warning in (shared.warnings if shared else ()))
    # Those of one kind differ only in the figure after the colon.
    kinds = Counter(
        w.partition(": ")[0] for each in planned for w in each.plan.warnings if w not in common
    )
    print_warnings(
        f"in {count:,} of the workloads, {kind}"
        for kind, count in kinds.most_common(_WARNINGS_SHOWN)
    )
