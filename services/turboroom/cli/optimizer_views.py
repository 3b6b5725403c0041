"""The optimizer's replies, for people."""

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.cli.output import print_line, print_table, print_warnings
from turboroom.runtime.durations import format_ms

_RULES = {pb.DISPATCH_TIERED: "tiered", pb.DISPATCH_FIRST_READY: "first-ready"}
_COST_NOTE = "\nCost is in pods at full price, averaged over the window."


def _duration(seconds: float) -> str:
    return format_ms(round(seconds * 1000))


def _goal(target: pb.Target) -> str:
    return f"P{target.percentile:.12g} <= {format_ms(target.max_latency.ToMilliseconds())}"


def _describe(outcome: pb.Outcome, reply: pb.Plan | pb.SimulateResponse) -> str:
    window = format_ms(reply.window.ToMilliseconds())
    requests = f"{outcome.request_count:,} request{'s' * (outcome.request_count != 1)}"
    return f"{requests} in a window of {window}, {_RULES[reply.cluster.dispatch]} dispatch"


def show_simulation(response: pb.SimulateResponse) -> None:
    outcome, latency = response.outcome, response.outcome.latency
    buffers, tiers, cost = outcome.buffers, response.requests_by_tier, response.cost_by_state
    print_line(f"{buffers.active:,} active and {buffers.standby:,} standby pods", "bold")
    print_line(_describe(outcome, response))

    names = ("P50", "P90", "P95", "P99", "max", "mean")
    print_table(
        ["", *(f">{name}" for name in names)],
        [["Latency", *(_duration(getattr(latency, f"{name.lower()}_seconds")) for name in names)]],
    )
    served = {
        "an active pod": tiers.active,
        "a warm pod": tiers.warm,
        "a resumed pod": tiers.resumed,
        "a new pod": tiers.cold,
    }
    print_table(
        ["Served by", ">Requests", ">Share"],
        [(tier, f"{n:,}", f"{n / outcome.request_count:.1%}") for tier, n in served.items()],
    )
    states = {
        "active": cost.active_pods,
        "warm": cost.warm_pods,
        "suspended": cost.suspended_pods,
        "resuming": cost.resuming_pods,
        "scaling up": cost.scaling_up_pods,
        "starting": cost.starting_pods,
        "= overhead": outcome.cost.overhead_pods,
        "serving": cost.serving_pods,
        "= total": outcome.cost.total_pods,
    }
    print_table(["Pod state", ">Cost"], [(state, f"{pods:,.2f}") for state, pods in states.items()])
    print_line(_COST_NOTE)


def show_plan(plan: pb.Plan) -> None:
    buffers = plan.best.buffers
    goals = " and ".join(_goal(result.target) for result in plan.targets)
    print_line(f"Best plan: {buffers.active:,} active and {buffers.standby:,} standby pods", "bold")
    print_line(f"For {goals}, with {_describe(plan.best, plan)}")

    rows = {"Best": pb.Comparison(outcome=plan.best, meets_targets=True, targets=plan.targets)}
    if plan.HasField("active_only"):
        rows["Active alone"] = plan.active_only
    rows["No buffer"] = plan.no_buffer
    rows[f"Best, if {_RULES[plan.other_dispatch.dispatch]}"] = plan.other_dispatch
    percentiles = [f">P{result.target.percentile:.12g}" for result in plan.targets]
    print_table(
        ["Plan", ">Active", ">Standby", *percentiles, ">Overhead", ">Total", "Targets"],
        [_plan_row(name, row) for name, row in rows.items()],
    )
    print_line(_COST_NOTE)
    alone = plan.active_only.outcome.cost.overhead_pods
    if alone > plan.best.cost.overhead_pods:
        saving = 1 - plan.best.cost.overhead_pods / alone
        print_line(f"The best plan has {saving:.0%} less overhead than active pods alone.")
    print_warnings(plan.warnings)


def _plan_row(name: str, row: pb.Comparison) -> list[str]:
    buffers, cost = row.outcome.buffers, row.outcome.cost
    return [
        name,
        f"{buffers.active:,}",
        f"{buffers.standby:,}",
        *(_duration(result.latency_seconds) for result in row.targets),
        f"{cost.overhead_pods:,.2f}",
        f"{cost.total_pods:,.2f}",
        "met" if row.meets_targets else "missed",
    ]
