"""Turns the model's results into protobuf messages."""

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.assessment import HOURS_A_MONTH, Assessment, assumptions, price_warnings
from turboroom.optimizer.incidents import Incidents, Stretch
from turboroom.optimizer.model import (
    Cluster,
    Dispatch,
    Latency,
    Outcome,
    Scenario,
    TargetResult,
    Verdict,
)
from turboroom.optimizer.plan import Plan
from turboroom.optimizer.report import PodStates, Report
from turboroom.runtime.fields import to_duration

_DISPATCH = {Dispatch.TIERED: pb.DISPATCH_TIERED, Dispatch.FIRST_READY: pb.DISPATCH_FIRST_READY}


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
        timeline=pb.Timeline(step=to_duration(report.step_ms), points=points),
        cluster=_cluster(scenario.cluster),
        window=to_duration(scenario.window_ms),
    )


def plan_message(scenario: Scenario, plan: Plan, assessment: Assessment, price: float) -> pb.Plan:
    def comparison(verdict: Verdict | None) -> pb.Comparison | None:
        return _comparison(verdict, price) if verdict else None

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
        warnings=[*assessment.warnings, *plan.warnings, *price_warnings(scenario, price)],
        peak_request_count=plan.peak,
        cluster=_cluster(scenario.cluster),
        window=to_duration(scenario.window_ms),
        price_per_pod_hour=price,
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


def _cluster(cluster: Cluster) -> pb.Cluster:
    return pb.Cluster(
        active_latency=to_duration(cluster.active_latency_ms),
        resume_latency=to_duration(cluster.resume_latency_ms),
        scale_up_latency=to_duration(cluster.scale_up_latency_ms),
        idle_timeout=to_duration(cluster.idle_timeout_ms),
        standby_cost=cluster.standby_cost,
        dispatch=_DISPATCH[cluster.dispatch],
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
    )


def _target_result(result: TargetResult) -> pb.TargetResult:
    limit = to_duration(result.target.max_latency_ms)
    return pb.TargetResult(
        target=pb.Target(percentile=result.target.percentile, max_latency=limit),
        latency_seconds=result.latency_ms / 1000,
        met=result.met,
    )


def _comparison(verdict: Verdict, price: float) -> pb.Comparison:
    return pb.Comparison(
        outcome=_outcome(verdict.outcome, price),
        dispatch=_DISPATCH[verdict.dispatch],
        meets_targets=not verdict.missed,
        targets=map(_target_result, verdict.results),
    )
