"""The policies that a search found and tried, for people."""

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.cli.common.output import print_line, print_table
from turboroom.cli.optimizer.simulation_views import duration, start_of


def has_policy(plan: pb.Plan) -> bool:
    """One that is more than a constant."""
    return bool(plan.policy.periods) or plan.policy.HasField("follow")


def show_trials(plan: pb.Plan) -> None:
    constant = plan.policy_trials[0].unseen.outcome.cost.overhead_pods
    percentiles = [f">P{result.target.percentile:.12g}" for result in plan.targets]
    money = [">Saving a month"] if plan.price_per_pod_hour else []
    rows = []
    for trial in plan.policy_trials:
        hour, is_met = trial.worst_hour, trial.unseen.meets_targets
        worst = f"{hour.affected_request_count:,} of {hour.request_count:,}"
        rows.append(
            [
                trial.title + (" (chosen)" if trial.is_chosen else ""),
                *(duration(result.latency_seconds) for result in trial.unseen.targets),
                f"{trial.unseen.outcome.cost.overhead_pods:,.2f}",
                f"{trial.saving_pods:z,.2f} ({trial.saving_pods / (constant or 1):z.0%})",
                *(f"{trial.saving_per_month:,.2f}" for _ in money),
                ("in doubt" if trial.unseen.doubt else "met") if is_met else "missed",
                f"{worst}, from {start_of(hour, plan)}" if trial.HasField("worst_hour") else "none",
            ]
        )
    last = ["Targets", "Late in the worst hour"]
    print_table(["On unseen days", *percentiles, ">Overhead", ">Saving", *money, *last], rows)


def show_policies(plans: list[tuple[str, pb.Plan]]) -> None:
    if changing := [(name, plan) for name, plan in plans if has_policy(plan)]:
        print_line("\nThese have a policy. Active and Standby are the most that it reaches.")
        for name, plan in changing:
            print_line(name, "bold")
            for sentence in plan.policy_description:
                print_line(f"  {sentence}")
