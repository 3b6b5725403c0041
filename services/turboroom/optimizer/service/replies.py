"""Turns the model's results into protobuf messages."""

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.analysis.assessment import (
    HOURS_A_MONTH,
    Assessment,
    assumptions,
    price_warnings,
    reuse_warnings,
)
from turboroom.optimizer.analysis.incidents import Incidents, Stretch
from turboroom.optimizer.analysis.timeline import PodStates, Report
from turboroom.optimizer.domain.scenario import Latency, Outcome, Scenario, TargetResult, Verdict
from turboroom.optimizer.planning.search import Plan
from turboroom.optimizer.service.clusters import DISPATCH, cluster_message
from turboroom.runtime.fields import to_duration


def simulate_response(scenario: Scenario, report: Report) -> pb.SimulateResponse:
    points = [
        pb.TimelinePoint(
            start_seconds=point.start_ms / 1000,
            arrival_count=point.arrival_count,
            latency=_latency(point.latency) if point.latency else None,
            pods=_pod_states(point.pods),
        )
        for point in report.timeline
    ]
    return pb.SimulateResponse(
        outcome=_outcome(report.outcome),
        distribution=[
            pb.LatencyBin(from_seconds=low / 1000, to_seconds=high / 1000, request_count=count)
            for low, high, count in report.distribution
        ],
        requests_by_tier=pb.TierCounts(**report.tiers._asdict()),
        cost_by_state=_pod_states(report.cost_by_state),
        peak_node_count=report.peak_node_count,
        warnings=reuse_warnings(scenario),
        timeline=pb.Timeline(step=to_duration(report.step_ms), points=points),
        cluster=cluster_message(scenario.cluster),
        window=to_duration(scenario.window_ms),
    )


def plan_message(scenario: Scenario, plan: Plan, assessment: Assessment, price: float) -> pb.Plan:
    def comparison(verdict: Verdict | None) -> pb.Comparison | None:
        return comparison_message(verdict, price) if verdict else None

    current, current_incidents = assessment.current or (None, None)
    return pb.Plan(
        best=_outcome(plan.best.outcome, price),
        frontier=[_outcome(point, price) for point in plan.frontier],
        frontier_thinned=plan.frontier_thinned,
        simulation_count=plan.simulation_count,
        targets=map(_target_result, plan.best.results),
        no_buffer=comparison(assessment.no_buffer),
        active_only=comparison(plan.active_only),
        other_dispatch=comparison(assessment.other_dispatch),
        current=comparison(current),
        rule_of_thumb=comparison(assessment.rule_of_thumb),
        more_traffic=comparison(assessment.more_traffic),
        slower_scale_up=comparison(assessment.slower_scale_up),
        incidents=_incidents(assessment.incidents),
        current_incidents=_incidents(current_incidents) if current_incidents else None,
        assumptions=assumptions(scenario, price),
        warnings=[
            *assessment.warnings,
            *plan.warnings,
            *reuse_warnings(scenario),
            *price_warnings(scenario, price),
        ],
        peak_request_count=plan.peak,
        peak_node_count=assessment.peak_node_count,
        cluster=cluster_message(scenario.cluster),
        window=to_duration(scenario.window_ms),
        price_per_pod_hour=price,
    )


def add_replication(plan: pb.Plan, count: int, runs: tuple[int, int], fresh_met: int) -> None:
    met, needed = runs
    plan.replication.CopyFrom(
        pb.Replication(
            run_count=count,
            needed_run_count=needed,
            met_run_count=met,
            fresh_met_run_count=fresh_met,
        )
    )
    plan.assumptions.append(
        f"Costs are the mean of {count} runs, and latencies are what {needed} of them keep to. "
        "Late requests, dry spells and the peak of nodes are those of the first run."
    )
    if fresh_met < needed:
        plan.warnings.append(
            f"fewer fresh runs meet the targets than were asked for: {fresh_met} of {count}; "
            "more runs, or a higher share, give a safer plan"
        )


def add_holdout(plan: pb.Plan, best: Verdict, current: Verdict | None = None) -> None:
    plan.holdout.start.CopyFrom(plan.window)
    plan.holdout.best.CopyFrom(comparison_message(best, plan.price_per_pod_hour))
    if current:
        plan.holdout.current.CopyFrom(comparison_message(current, plan.price_per_pod_hour))
    if 10 * plan.best.request_count < best.outcome.request_count:
        plan.warnings.append(f"the plan rests on few requests: {plan.best.request_count:,}")
    plan.warnings.extend(
        f"on the later traffic these buffers miss {result.target}: {result}"
        for result in best.missed
    )


def _incidents(found: Incidents) -> pb.Incidents:
    return pb.Incidents(
        late_after=to_duration(found.late_after_ms),
        late_request_count=found.late_count,
        worst_hour=_stretch(found.worst_hour) if found.worst_hour else None,
        dry_spell_count=found.dry_spell_count,
        dry_spells=map(_stretch, found.dry_spells),
    )


def _stretch(stretch: Stretch) -> pb.Stretch:
    return pb.Stretch(
        start_seconds=stretch.start_ms / 1000,
        end_seconds=stretch.end_ms / 1000,
        request_count=stretch.request_count,
        affected_request_count=stretch.affected_count,
        latency=_latency(stretch.latency),
    )


def _outcome(outcome: Outcome, price: float = 0) -> pb.Outcome:
    return pb.Outcome(
        buffers=pb.Buffers(active=outcome.buffers.active, standby=outcome.buffers.standby),
        request_count=outcome.request_count,
        latency=_latency(outcome.latency),
        cost=pb.Cost(
            total_pods=outcome.total_pods,
            serving_pods=outcome.serving_pods,
            overhead_pods=outcome.overhead_pods,
            total_per_month=outcome.total_pods * price * HOURS_A_MONTH if price else None,
            overhead_per_month=outcome.overhead_pods * price * HOURS_A_MONTH if price else None,
        ),
    )


def _latency(latency: Latency) -> pb.Latency:
    return pb.Latency(
        p50_seconds=latency.p50_ms / 1000,
        p90_seconds=latency.p90_ms / 1000,
        p95_seconds=latency.p95_ms / 1000,
        p99_seconds=latency.p99_ms / 1000,
        max_seconds=latency.max_ms / 1000,
        mean_seconds=latency.mean_ms / 1000,
    )


def _pod_states(pods: PodStates) -> pb.PodStates:
    return pb.PodStates(
        active_pods=pods.active,
        warm_pods=pods.warm,
        suspended_pods=pods.suspended,
        resuming_pods=pods.resuming,
        scaling_up_pods=pods.scaling_up,
        starting_pods=pods.starting,
        serving_pods=pods.serving,
        spent_pods=pods.spent,
    )


def _target_result(result: TargetResult) -> pb.TargetResult:
    limit = to_duration(result.target.max_latency_ms)
    return pb.TargetResult(
        target=pb.Target(percentile=result.target.percentile, max_latency=limit),
        latency_seconds=result.latency_ms / 1000,
        met=result.met,
    )


def comparison_message(verdict: Verdict, price: float) -> pb.Comparison:
    return pb.Comparison(
        outcome=_outcome(verdict.outcome, price),
        dispatch=DISPATCH[verdict.dispatch],
        meets_targets=verdict.is_met,
        met_run_count=verdict.runs[0] if verdict.runs else None,
        targets=map(_target_result, verdict.results),
    )
