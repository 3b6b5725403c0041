"""Checks the optimizer's requests and turns them into plain data."""

from typing import Any

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.notices import catalogue
from turboroom.optimizer.checks.findings import what_if
from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.defaults import (
    MAX_BUFFER_PODS,
    MAX_PRICE,
    MAX_REPLICATES,
    MAX_TIMELINE_POINTS,
    REPLICATE_SHARE,
    TIMELINE_POINTS,
)
from turboroom.optimizer.domain.nodes import Mix
from turboroom.optimizer.domain.pct_supply import PctSupply
from turboroom.optimizer.domain.policy import Policy, Sizing, no_start_time
from turboroom.optimizer.domain.question import Past, Question, Replicates
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.domain.settings import differences
from turboroom.optimizer.domain.snapshots import MAX_SNAPSHOTS
from turboroom.optimizer.exports.tailoring import fitted_to
from turboroom.optimizer.service import histories
from turboroom.optimizer.service.capacities import check_standby
from turboroom.optimizer.service.exports import read_traits
from turboroom.optimizer.service.policies import read_buffers, read_policy, read_policy_search
from turboroom.optimizer.service.setup import Setup, Wishes, read_setup
from turboroom.optimizer.service.targets import read_targets
from turboroom.optimizer.service.tuning import knobs_to_settle, read_tuning
from turboroom.optimizer.simulator import Detail
from turboroom.runtime.durations import MAX_MS
from turboroom.runtime.errors import bad_field, bad_value
from turboroom.runtime.fields import duration_ms, in_range


def read_question(
    request: pb.OptimizeRequest, history: pb.History, mix: Mix, supply: PctSupply | None
) -> Question:
    def bound(name: Any) -> int | None:
        if not request.HasField(name):
            return None
        return in_range(int(getattr(request, name)), name, 0, MAX_BUFFER_PODS)

    targets, traits = read_targets(request.targets), read_traits(request)
    has_policy = request.HasField("policy_search") or traits.implies_policy_search
    wishes = Wishes(
        traits,
        has_policy,
        bool(request.max_standby or request.current.standby)
        or _has_standby(request.current_policy),
        mix,
        request.whole_nodes,
        bool(request.price_per_pod_hour),
        knobs_to_settle(request),
    )
    setup = read_setup(request.cluster, history, supply, wishes)
    capacity = setup.capacity
    check_standby(request.max_standby, "max_standby", capacity)
    present_policy = _read_present_policy(request, capacity, has_policy)
    tuning, about_tuning = read_tuning(request, history.pool, setup)
    question = Question(
        capacity=capacity,
        targets=targets,
        max_active=bound("max_active"),
        max_standby=bound("max_standby") if capacity.has_standby_tier else 0,
        policy_search=read_policy_search(request.policy_search) if has_policy else None,
        tuning=tuning,
        past=_read_past(request, history, setup, present_policy),
        present_policy=present_policy,
        as_measured=setup.as_measured,
        other_autoscaler=setup.other_autoscaler,
        knows_standby_order=request.cluster.HasField("booting_standby_first"),
        is_in_whole_nodes=request.whole_nodes,
        price=_read_price(request, capacity),
        holdout_share=_read_holdout_share(request, capacity),
        replicates=_read_replicates(request, capacity),
        export_format=request.export_format,
        full_grid=request.full_grid,
        supply=supply,
        settings=setup.settings,
        notices=(*setup.notices, *about_tuning),
    )
    return fitted_to(traits, question, request.dedicated_nodes)


def read_simulated_setup(request: pb.SimulateRequest, mix: Mix, supply: PctSupply | None) -> Setup:
    history, has_policy = request.traffic.history, request.HasField("policy")
    asks_for_standby = bool(request.buffers.standby) or _has_standby(request.policy)
    wishes = Wishes(read_traits(request), has_policy, asks_for_standby, mix)
    setup = read_setup(request.cluster, history, supply, wishes)
    if history.buffer_pod and not request.cluster.buffer_pod:
        setup = setup._replace(
            capacity=setup.capacity.with_buffer_pod(setup.recorded[0].buffer_size)
        )
    # A pool's simulation is all as given, with no advice that its assumptions could spoil.
    about_pool = catalogue.FOR_POOL.reason, catalogue.ASSUMED_SETTINGS.reason
    notices = [each for each in setup.notices if setup.settings or each.reason not in about_pool]
    if setup.as_measured and (found := differences(setup.capacity, setup.as_measured)):
        notices.append(what_if(catalogue.SIMULATED_AS_GIVEN, found))
    return setup._replace(notices=notices)


def read_sizing(request: pb.SimulateRequest, capacity: Capacity) -> Sizing:
    if not request.HasField("policy"):
        return read_buffers(request.buffers, "buffers", capacity)
    if request.buffers.ListFields():
        raise bad_field("policy", "give either this or buffers, not both")
    policy = read_policy(request.policy, "policy", capacity)
    if policy.periods and not request.traffic.HasField("start_time"):
        raise no_start_time()
    return policy


def read_detail(request: pb.SimulateRequest) -> Detail:
    points = request.max_timeline_points or TIMELINE_POINTS
    most = MAX_SNAPSHOTS if request.with_snapshots else MAX_TIMELINE_POINTS
    in_range(points, "max_timeline_points", 1, most)
    start_ms = duration_ms(request, "timeline_start", "", 0)
    end_ms = duration_ms(request, "timeline_end", "", MAX_MS)
    targets = read_targets(request.targets) if request.targets else ()
    return Detail(points, (start_ms, end_ms), request.with_week, request.with_snapshots, targets)


def _has_standby(policy: pb.Policy) -> bool:
    sizes = policy.base, *(period.buffers for period in policy.periods)
    return any(each.standby for each in sizes) or bool(policy.follow.standby_cover.ListFields())


def _read_price(request: pb.OptimizeRequest, capacity: Capacity) -> float:
    nodes = request.cluster.nodes
    if request.price_per_pod_hour and (capacity.pod_price or nodes.prices or nodes.price_per):
        raise bad_field(
            "price_per_pod_hour", "give either this or the node types' prices, not both"
        )
    given = in_range(request.price_per_pod_hour, "price_per_pod_hour", 0, MAX_PRICE)
    return given or capacity.pod_price


def _read_present_policy(
    request: pb.OptimizeRequest, capacity: Capacity, searches_policy: bool
) -> Policy | None:
    if not request.HasField("current_policy"):
        return None
    if request.HasField("current"):
        raise bad_field("current_policy", "give either this or current, not both")
    if not searches_policy:
        raise bad_field("current_policy", "it needs policy_search")
    return read_policy(request.current_policy, "current_policy", capacity)


def _read_past(
    request: pb.OptimizeRequest, history: pb.History, setup: Setup, policy: Policy | None
) -> Past | None:
    """A pool leaves no balloons, so its history does not show its size."""
    capacities, seen = setup.recorded, None
    shows_buffers = setup.capacity.reuses_room and histories.is_of_a_cluster(history)
    if shows_buffers:
        seen = histories.read_recorded_buffers(history, capacities[-1].has_standby_tier)
    if request.HasField("current"):
        past = Past(read_buffers(request.current, "current", capacities[-1]), capacities, 0, seen)
    elif seen is not None:
        past = Past(seen, capacities, history.buffer_changes[0].time_ms)
        past = past._replace(may_be_larger=history.buffers_may_be_larger)
    elif policy or shows_buffers:
        past = Past(policy or Buffers(0, 0), capacities)
    else:
        return None
    if request.current.standby or any(each.buffers.standby for each in history.buffer_changes):
        with_standby = tuple(each for each in capacities if each.has_standby_tier)
        past = past._replace(capacities=with_standby or capacities)
    return past


def _read_holdout_share(request: pb.OptimizeRequest, capacity: Capacity) -> float:
    if not 0 <= request.holdout_share < 1:
        raise bad_value("holdout_share", request.holdout_share, "from 0, and below 1")
    if request.holdout_share and request.HasField("replicates") and not capacity.needs_margin:
        raise bad_field("holdout_share", "give either this or replicates, not both")
    return request.holdout_share


def _read_replicates(request: pb.OptimizeRequest, capacity: Capacity) -> Replicates | None:
    if not request.HasField("replicates"):
        return None
    message = request.replicates
    if not message.count and not capacity.needs_margin:
        raise bad_field("replicates.count", "say how many runs there are")
    share = message.share if message.HasField("share") else REPLICATE_SHARE
    if not 0 < share <= 1:
        raise bad_value("replicates.share", share, "above 0, and at most 1")
    count = message.count and in_range(message.count, "replicates.count", 2, MAX_REPLICATES)
    return Replicates(count or None, share)
