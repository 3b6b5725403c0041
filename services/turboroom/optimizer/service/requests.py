"""Checks the optimizer's requests and turns them into plain data."""

from dataclasses import replace
from typing import Any

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.defaults import (
    MAX_BUFFER_PODS,
    MAX_PRICE,
    MAX_REPLICATES,
    MAX_TIMELINE_POINTS,
    REPLICATE_SHARE,
    TIMELINE_POINTS,
)
from turboroom.optimizer.domain.pct_supply import PctSupply
from turboroom.optimizer.domain.policy import Policy, Sizing, no_start_time
from turboroom.optimizer.domain.question import Question, Replicates
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.exports.tailoring import cluster_fitted_to, fitted_to
from turboroom.optimizer.simulator import Detail
from turboroom.optimizer.service.clusters import check_standby
from turboroom.optimizer.service.exports import read_traits
from turboroom.optimizer.service.policies import read_buffers, read_policy, read_policy_search
from turboroom.optimizer.service.setup import Setup, read_setup
from turboroom.optimizer.service.targets import read_targets
from turboroom.runtime.durations import MAX_MS
from turboroom.runtime.errors import bad_field, bad_value
from turboroom.runtime.fields import duration_ms, in_range


def read_question(
    request: pb.OptimizeRequest, history: pb.History, supply: PctSupply | None
) -> Question:
    def bound(name: Any) -> int | None:
        if not request.HasField(name):
            return None
        return in_range(int(getattr(request, name)), name, 0, MAX_BUFFER_PODS)

    targets = read_targets(request.targets)
    traits = read_traits(request)
    has_policy = request.HasField("policy_search") or traits.implies_policy_search
    cluster, settings, notices = read_setup(request.cluster, traits, history, supply, has_policy)
    check_standby(request.max_standby, "max_standby", cluster)
    question = Question(
        cluster=cluster,
        targets=targets,
        max_active=bound("max_active"),
        max_standby=bound("max_standby") if cluster.has_standby_tier else 0,
        policy_search=read_policy_search(request.policy_search) if has_policy else None,
        current=_read_current(request, cluster, has_policy),
        price=in_range(request.price_per_pod_hour, "price_per_pod_hour", 0, MAX_PRICE),
        holdout_share=_read_holdout_share(request),
        replicates=_read_replicates(request),
        full_grid=request.full_grid,
        supply=supply,
        settings=settings,
        notices=notices,
    )
    if request.whole_nodes:
        question = _in_whole_nodes(question)
    if not request.export_format:
        return question
    return fitted_to(traits, question, _chosen(request.cluster), request.dedicated_nodes)


def read_simulated_setup(request: pb.SimulateRequest, supply: PctSupply | None) -> Setup:
    traits, history = read_traits(request), request.traffic.history
    has_policy = request.HasField("policy")
    setup = read_setup(request.cluster, traits, history, supply, has_policy)
    cluster, notices = cluster_fitted_to(
        traits, setup.cluster, _chosen(request.cluster), has_policy
    )
    return Setup(cluster, setup.settings, (*setup.notices, *notices))


def read_sizing(request: pb.SimulateRequest, cluster: Cluster) -> Sizing:
    if not request.HasField("policy"):
        return read_buffers(request.buffers, "buffers", cluster)
    if request.buffers.ListFields():
        raise bad_field("policy", "give either this or buffers, not both")
    policy = read_policy(request.policy, "policy", cluster)
    if policy.periods and not request.traffic.HasField("start_time"):
        raise no_start_time()
    return policy


def read_detail(request: pb.SimulateRequest) -> Detail:
    points = request.max_timeline_points or TIMELINE_POINTS
    in_range(points, "max_timeline_points", 1, MAX_TIMELINE_POINTS)
    start_ms = duration_ms(request, "timeline_start", "", 0)
    end_ms = duration_ms(request, "timeline_end", "", MAX_MS)
    return Detail(points, (start_ms, end_ms), request.with_week)


def _chosen(cluster: pb.Cluster) -> set[str]:
    return {field.name for field, value in cluster.ListFields() if value}


def _read_current(
    request: pb.OptimizeRequest, cluster: Cluster, searches_policy: bool
) -> Buffers | Policy | None:
    if not request.HasField("current_policy"):
        has_current = request.HasField("current")
        return read_buffers(request.current, "current", cluster) if has_current else None
    if request.HasField("current"):
        raise bad_field("current_policy", "give either this or current, not both")
    if not searches_policy:
        raise bad_field("current_policy", "it needs policy_search")
    return read_policy(request.current_policy, "current_policy", cluster)


def _in_whole_nodes(question: Question) -> Question:
    cluster = question.cluster
    if not cluster.autoscaler or not cluster.nodes:
        raise bad_field("whole_nodes", "it needs cluster.autoscaler")
    return replace(
        question, fills_whole_nodes=question.bounds.active >= cluster.nodes.pods_per_node
    )


def _read_holdout_share(request: pb.OptimizeRequest) -> float:
    if not 0 <= request.holdout_share < 1:
        raise bad_value("holdout_share", request.holdout_share, "from 0, and below 1")
    if request.holdout_share and request.HasField("replicates") and not request.cluster.autoscaler:
        raise bad_field("holdout_share", "give either this or replicates, not both")
    return request.holdout_share


def _read_replicates(request: pb.OptimizeRequest) -> Replicates | None:
    if not request.HasField("replicates"):
        return None
    message = request.replicates
    if not message.count and not request.cluster.autoscaler:
        raise bad_field("replicates.count", "say how many runs there are")
    share = message.share if message.HasField("share") else REPLICATE_SHARE
    if not 0 < share <= 1:
        raise bad_value("replicates.share", share, "above 0, and at most 1")
    count = message.count and in_range(message.count, "replicates.count", 2, MAX_REPLICATES)
    return Replicates(count or None, share)
