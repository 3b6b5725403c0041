"""The Export call, and what the name of a format means in a request to optimize."""

import time

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.domain.results import Latency, Outcome
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.exports import EXPORTS
from turboroom.optimizer.exports.interface import Advice, Traits
from turboroom.optimizer.exports.keda import Keda
from turboroom.optimizer.service import replies, scenario_file
from turboroom.optimizer.service.clusters import placement_number, read_cluster, system_number
from turboroom.optimizer.service.policies import read_buffers, read_policy
from turboroom.runtime.errors import bad_field, bad_value, over_limit

_MAX_FRONTIER_POINTS = 100_000


def export(request: pb.ExportRequest) -> pb.ExportResponse:
    format = request.WhichOneof("format")
    if format is None:
        raise bad_field("format", f"give one of {', '.join(EXPORTS)} and scenario")
    if format == "scenario":
        return pb.ExportResponse(content=scenario_file.to_text(request.scenario))
    options = {field.name: value for field, value in getattr(request, format).ListFields()}
    target, advice = EXPORTS[format](**options), _read_advice(request.plan)
    reply = pb.ExportResponse(content=target.write(advice))
    replies.add_notices(reply, target.notices(advice))
    return reply


def read_traits(request: pb.OptimizeRequest | pb.SimulateRequest) -> Traits:
    format = request.export_format
    if format and format not in EXPORTS:
        raise bad_value("export_format", format, " or ".join(EXPORTS))
    if not request.scale_target:
        return EXPORTS[format]().traits() if format else Traits()
    if format != "keda":
        raise bad_field("scale_target", "it needs export_format keda")
    return Keda(scale_target=request.scale_target).traits()


def cluster_for(traits: Traits, given: pb.Cluster, history: pb.History) -> pb.Cluster:
    """With the format's own autoscaler and scheduler, where nothing says otherwise.

    The size of a node or a range of latency describes a cluster, and chooses no model here.
    """
    message = pb.Cluster()
    message.CopyFrom(given)
    if traits.autoscaler and not (given.autoscaler or given.preset or given.dispatch):
        message.autoscaler = system_number(traits.autoscaler)
    is_placement_known = given.placement or history.measured.placement.sample_count > 0
    if traits.placement and message.autoscaler and not is_placement_known:
        message.placement = placement_number(traits.placement)
    return message


def _read_advice(plan: pb.Plan) -> Advice:
    if not plan.HasField("best"):
        raise bad_field("plan", "give the plan that Optimize returned")
    if (count := len(plan.frontier)) > _MAX_FRONTIER_POINTS:
        problem = f"it has {count:,} points; the limit is {_MAX_FRONTIER_POINTS:,}"
        raise over_limit("plan.frontier", problem)
    cluster = read_cluster(plan.cluster)
    may_have_standby = not plan.HasField("max_standby") or plan.max_standby > 0
    rounded = [each.comparison for each in plan.alternatives if each.name == "whole_nodes"]
    constant = [each.comparison.outcome for each in plan.alternatives if each.name == "constant"]
    has_policy = plan.HasField("policy")
    best = constant[0] if has_policy and constant else plan.best
    return Advice(
        buffers=read_buffers(best.buffers, "plan.best.buffers", cluster),
        policy=read_policy(plan.policy, "plan.policy", cluster) if has_policy else None,
        cluster=cluster,
        now_ms=time.time_ns() // 1_000_000,
        has_standby_tier=cluster.has_standby_tier and may_have_standby,
        needs_pct_cores=plan.HasField("pct"),
        frontier=[_read_outcome(point) for point in plan.frontier],
        price=plan.price_per_pod_hour,
        peak_pod_count=plan.peak_pod_count,
        has_refill_delay=any(each.reason == "REFILL_DELAY_FOR_EXPORT" for each in plan.notices),
        misses_in_whole_nodes=any(not each.meets_targets for each in rounded),
        holdout_is_met=plan.holdout.best.meets_targets if plan.HasField("holdout") else None,
        is_in_doubt=bool(plan.best_doubt),
    )


def _read_outcome(message: pb.Outcome) -> Outcome:
    seconds = (
        getattr(message.latency, name.replace("_ms", "_seconds")) for name in Latency._fields
    )
    return Outcome(
        Buffers(message.buffers.active, message.buffers.standby),
        message.request_count,
        Latency(*(each * 1000 for each in seconds)),
        message.cost.serving_pods,
        message.cost.overhead_pods,
    )
