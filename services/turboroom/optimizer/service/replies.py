"""Turns results into protobuf messages."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube.quantities import quantities
from turboroom.notices import Notice, messages
from turboroom.optimizer.checks.trust import by_weight, is_about_verdict, trust_in
from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.pct_supply import PctSupply
from turboroom.optimizer.domain.plan import (
    HistoryCheck,
    Holdout,
    Incidents,
    Plan,
    PolicyChoice,
    Replication,
    Stretch,
    Waits,
)
from turboroom.optimizer.domain.policy_description import describe
from turboroom.optimizer.domain.results import (
    Latency,
    Outcome,
    PodStates,
    TargetResult,
    Verdict,
    per_month,
)
from turboroom.optimizer.domain.settings import Setting
from turboroom.optimizer.report.plan import plan_report
from turboroom.optimizer.report.simulation import Simulated, details_of, summary_of
from turboroom.optimizer.report.usual_week import STEP_MINUTES, Week
from turboroom.optimizer.service.capacities import DISPATCH, capacity_message
from turboroom.optimizer.service.pct_nodes import supply_message
from turboroom.optimizer.service.policies import policy_message
from turboroom.optimizer.service.reports import report_message, section_message
from turboroom.optimizer.service.snapshots import snapshots_message
from turboroom.runtime.durations import MINUTE_MS
from turboroom.runtime.fields import to_duration


def simulate_response(
    simulated: Simulated, capacity: Capacity, supply: PctSupply | None, settings: Sequence[Setting]
) -> pb.SimulateResponse:
    course = simulated.course
    points = [
        pb.TimelinePoint(
            start_seconds=point.start_ms / 1000,
            arrival_count=point.arrival_count,
            latency=_latency(point.latency) if point.latency else None,
            pods=_pod_states(point.pods),
        )
        for point in course.timeline
    ]
    reply = pb.SimulateResponse(
        outcome=_outcome(course.outcome, capacity.pod_price),
        distribution=[pb.LatencyBin(**_in_seconds(each)) for each in course.distribution],
        requests_by_tier=pb.TierCounts(**course.tiers._asdict()),
        cost_by_state=_pod_states(course.cost_by_state),
        peak_node_count=course.peak_node_count,
        pct=supply_message(supply, course.peak_node_count),
        timeline=pb.Timeline(step=to_duration(course.step_ms), points=points),
        cluster=capacity_message(capacity),
        window=to_duration(simulated.window_ms),
        settings=map(_setting, settings),
        policy_description=simulated.policy_description,
        week=_week(simulated.week) if simulated.week else None,
        snapshots=snapshots_message(course.snapshots) if course.snapshots else None,
        targets=map(_target_result, course.targets),
        summary=section_message(summary_of(simulated, capacity, supply)),
        details=map(section_message, details_of(course, capacity, settings)),
    )
    add_notices(reply, simulated.notices)
    return reply


def plan_message(plan: Plan, has_details: bool = True) -> pb.Plan:
    question, price, for_bursts = plan.question, plan.question.price, plan.plan_for_bursts
    trust = trust_in(plan.notices)
    doubt, reasons = trust.doubt, dict.fromkeys(each.reason for each in trust.grounds)
    level = pb.TrustLevel.Value(f"TRUST_LEVEL_{trust.level.name}")
    reply = pb.Plan(
        trust=pb.Trust(level=level, reasons=reasons),
        report=report_message(plan_report(plan, has_details)),
        doubt=doubt,
        best_doubt=doubt,
        best=_outcome(plan.best.outcome, price),
        frontier=[_outcome(point, price) for point in plan.frontier],
        frontier_thinned=plan.frontier_thinned,
        simulation_count=plan.simulation_count,
        targets=map(_target_result, plan.best.results),
        incidents=_incidents(plan.incidents),
        current_incidents=_incidents(plan.current_incidents) if plan.current_incidents else None,
        assumptions=plan.assumptions,
        peak_request_count=plan.peak_request_count,
        peak_node_count=plan.peak_node_count,
        peak_pod_count=plan.peak_pod_count,
        cluster=capacity_message(question.capacity),
        window=to_duration(plan.window_ms),
        price_per_pod_hour=price,
        max_standby=question.max_standby,
        export_format=question.export_format,
        sizes=(
            pb.SizeResult(requests=quantities(size), request_count=count, late_share=late_share)
            for size, count, late_share in plan.sizes
        ),
        pct=supply_message(question.supply, plan.peak_node_count),
        replication=_replication(plan.replication) if plan.replication else None,
        holdout=_holdout(plan.holdout, price, doubt) if plan.holdout else None,
        days=(pb.Day(**_in_seconds(day)) for day in plan.days),
        plan_for_bursts=_comparison(for_bursts, price, doubt) if for_bursts else None,
        settings=map(_setting, question.settings),
        changes=_changes(plan),
        other_targets=(_comparison(each, price, doubt) for each in plan.other_targets),
        history_check=_history_check(plan.history_check) if plan.history_check else None,
    )
    if plan.choice:
        _add_policy(reply, plan.choice, price, doubt)
    if plan.start_time_ns is not None:
        reply.start_time.FromNanoseconds(plan.start_time_ns)
    for each in plan.comparisons:
        rows = reply.stresses if each.is_stress else reply.alternatives
        comparison = _comparison(each.verdict, price, doubt)
        comparison.buffer_pod.update(quantities(each.buffer_pod))
        rows.add(name=each.name, title=each.title, comparison=comparison)
    add_notices(reply, plan.notices)
    return reply


def _add_policy(reply: pb.Plan, choice: PolicyChoice, price: float, doubt: str) -> None:
    reply.policy.CopyFrom(policy_message(choice.policy))
    reply.policy_description.extend(describe(choice.policy))
    for trial in choice.trials:
        saving = choice.trials[0].unseen.outcome.overhead_pods - trial.unseen.outcome.overhead_pods
        reply.policy_trials.add(
            name=trial.name,
            title=trial.title,
            unseen=_comparison(trial.unseen, price, doubt),
            is_chosen=trial == choice.chosen,
            late_shares_without_margin=trial.late_shares_without_margin,
            saving_pods=saving,
            saving_per_month=per_month(saving, price) if price else None,
            worst_hour=_stretch(trial.worst_hour) if trial.worst_hour else None,
        )


def _changes(plan: Plan) -> Iterator[pb.Change]:
    old, new, price = plan.question.untuned, plan.question.capacity, plan.question.price
    for change in plan.changes:
        assert old
        assert isinstance(new, Cluster)
        lever, saving = change.lever, change.saving_pods
        yield pb.Change(
            field=change.field,
            title=lever.title,
            old_value=lever.text_in(old),
            new_value=lever.text_in(new),
            saving_pods=saving,
            saving_share=change.saving_share,
            is_given=change.is_given,
            saving_per_month=per_month(saving, price) if saving and price else None,
        )


def add_notices(
    reply: pb.Plan | pb.SimulateResponse | pb.ExportResponse, notices: Iterable[Notice]
) -> None:
    for notice in by_weight(notices):
        reply.notices.append(notice_message(notice))
        if notice.is_warning:
            reply.warnings.append(notice.message)


def notice_message(notice: Notice) -> pb.Notice:
    return messages.notice_message(notice, is_about_verdict=is_about_verdict(notice))


def _setting(setting: Setting) -> pb.Setting:
    fields = setting._asdict()
    return pb.Setting(origin=pb.Origin.Value(f"ORIGIN_{fields.pop('origin').name}"), **fields)


def _history_check(check: HistoryCheck) -> pb.HistoryCheck:
    return pb.HistoryCheck(
        agrees=check.agrees,
        request_count=check.request_count,
        run_count=check.run_count,
        late_after=to_duration(check.late_after_ms),
        observed=_waits(check.observed),
        predicted=_waits(check.predicted),
        least=_waits(check.least),
        most=_waits(check.most),
        likeliest_field=check.suspect.field if check.suspect else "",
        step=to_duration(check.step_ms),
        steps=(pb.WaitsInStep(**_in_seconds(step)) for step in check.steps),
    )


def _week(week: Week) -> pb.Week:
    steps = (pb.WeekStep(**_in_seconds(step)) for step in week.steps)
    step = to_duration(STEP_MINUTES * MINUTE_MS)
    return pb.Week(step=step, time_zone=week.time_zone, steps=steps)


def _waits(waits: Waits) -> pb.Waits:
    return pb.Waits(
        late_share=waits.late_share,
        p90_seconds=waits.p90_ms / 1000,
        p99_seconds=waits.p99_ms / 1000,
        mean_seconds=waits.mean_ms / 1000,
        mean_node_count=waits.node_count or None,
    )


def _replication(runs: Replication) -> pb.Replication:
    return pb.Replication(
        run_count=runs.run_count,
        needed_run_count=runs.needed_count,
        met_run_count=runs.met_count,
        fresh_met_run_count=runs.fresh_met_count,
        margin_cost_pods=runs.margin_cost_pods,
    )


def _holdout(holdout: Holdout, price: float, doubt: str) -> pb.Holdout:
    return pb.Holdout(
        start=to_duration(holdout.start_ms),
        best=_comparison(holdout.best, price, doubt),
        current=_comparison(holdout.current, price, doubt) if holdout.current else None,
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
    fields = _in_seconds(stretch)
    return pb.Stretch(latency=_latency(fields.pop("latency")), **fields)


def _outcome(outcome: Outcome, price: float = 0) -> pb.Outcome:
    return pb.Outcome(
        buffers=pb.Buffers(active=outcome.buffers.active, standby=outcome.buffers.standby),
        request_count=outcome.request_count,
        latency=_latency(outcome.latency),
        cost=pb.Cost(
            total_pods=outcome.total_pods,
            serving_pods=outcome.serving_pods,
            overhead_pods=outcome.overhead_pods,
            total_per_month=per_month(outcome.total_pods, price) if price else None,
            overhead_per_month=per_month(outcome.overhead_pods, price) if price else None,
            total_cpus=outcome.total_cpus or None,
            total_gpus=outcome.total_gpus or None,
        ),
        eviction_count=round(outcome.eviction_count),
        node_start_count=round(outcome.node_start_count),
    )


def _in_seconds(figures: NamedTuple) -> dict[str, Any]:
    """For a message with the same fields, whose times are not in milliseconds."""
    return {
        name.replace("_ms", "_seconds"): value / 1000 if name.endswith("_ms") else value
        for name, value in figures._asdict().items()
    }


def _latency(latency: Latency) -> pb.Latency:
    return pb.Latency(**_in_seconds(latency))


def _pod_states(pods: PodStates) -> pb.PodStates:
    return pb.PodStates(**{f"{state}_pods": count for state, count in pods._asdict().items()})


def _target_result(result: TargetResult) -> pb.TargetResult:
    limit = to_duration(result.target.max_latency_ms)
    return pb.TargetResult(
        target=pb.Target(percentile=result.target.percentile, max_latency=limit),
        latency_seconds=result.latency_ms / 1000,
        met=result.met,
    )


def _comparison(verdict: Verdict, price: float, doubt: str) -> pb.Comparison:
    return pb.Comparison(
        outcome=_outcome(verdict.outcome, price),
        dispatch=DISPATCH[verdict.dispatch],
        meets_targets=verdict.is_met,
        doubt=doubt if verdict.is_met else "",
        met_run_count=verdict.runs.met if verdict.runs else None,
        run_count=verdict.runs.total if verdict.runs else None,
        targets=map(_target_result, verdict.results),
    )
