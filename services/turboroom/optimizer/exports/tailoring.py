"""Changes a question so that its answer holds for one system, which can also express it."""

from collections.abc import Container
from dataclasses import replace

from turboroom.optimizer.domain.cluster import Cluster, Dispatch, Nodes
from turboroom.optimizer.domain.notices import Notice, Severity
from turboroom.optimizer.domain.question import PolicyKind, PolicySearch, Question
from turboroom.optimizer.exports.interface import Traits
from turboroom.runtime.durations import format_ms, format_range
from turboroom.runtime.errors import bad_field, bad_value


def fitted_to(
    traits: Traits, question: Question, chosen: Container[str], has_dedicated_nodes: bool
) -> Question:
    """`chosen` names the cluster's settings that the user gave."""
    question = _with_bounds(traits, _with_cluster(traits, question, chosen))
    # The older models keep their released constants, which the export then rounds.
    cluster = question.cluster
    can_fill_nodes = cluster.autoscaler or (cluster.nodes and traits.implies_policy_search)
    is_rounded = traits.rounds_to_whole_nodes and not has_dedicated_nodes
    if can_fill_nodes and is_rounded:
        question = _in_whole_nodes(question)
    return replace(
        _saying(question, *traits.caveats),
        is_for_export=True,
        is_for_pool=traits.is_pool,
        is_rounded_by_export=is_rounded,
    )


def cluster_fitted_to(
    traits: Traits, cluster: Cluster, chosen: Container[str], has_policy: bool
) -> tuple[Cluster, tuple[Notice, ...]]:
    """The cluster of a plan for that system, so that a simulation has the plan's figures."""
    question = Question(cluster, (), policy_search=PolicySearch() if has_policy else None)
    question = _with_cluster(traits, question, chosen)
    return question.cluster, question.notices


def is_pool(cluster: Cluster) -> bool:
    """Nodes of one pod that are never reused are the pod model, with ranges of latency."""
    return not cluster.autoscaler and cluster.nodes in (None, Nodes())


def _saying(question: Question, *notices: Notice) -> Question:
    return replace(question, notices=(*question.notices, *notices))


def _with_cluster(traits: Traits, question: Question, chosen: Container[str]) -> Question:
    question = _with_refill_delay(traits, _with_model(traits, question, chosen))
    return _with_policy_limits(traits, question, chosen)


def _with_model(traits: Traits, question: Question, chosen: Container[str]) -> Question:
    question = _with_picked_rules(traits, question, chosen)
    if traits.is_pool:
        question = _as_pool(question, chosen)
    return _with_buffer_kind(traits, _with_dispatch(traits, question, chosen), chosen)


def _with_picked_rules(traits: Traits, question: Question, chosen: Container[str]) -> Question:
    """The service has picked them already, since the cluster's defaults depend on them."""
    rules, notices = question.cluster.autoscaler, []
    if rules and "autoscaler" not in chosen:
        message = (
            f"planning with the autoscaler model of {rules.system.value}; if your cluster has "
            "another autoscaler, name it with cluster.autoscaler"
        )
        fields = ("cluster.autoscaler",)
        notices.append(Notice("MODEL_FOR_EXPORT", message, {}, fields, Severity.INFO))
    if rules and rules.placement is traits.placement and "placement" not in chosen:
        message = (
            f"planning with the placement {rules.placement.value}, as this system's own scheduler "
            "has it; if that is turned off, give cluster.placement"
        )
        fields = ("cluster.placement",)
        notices.append(Notice("PLACEMENT_FOR_EXPORT", message, {}, fields, Severity.INFO))
    return _saying(question, *notices)


def _as_pool(question: Question, chosen: Container[str]) -> Question:
    cluster, what = question.cluster, "this system is a pool of started servers"
    if not is_pool(cluster):
        name = next(each for each in ("autoscaler", "preset", "pct", "nodes") if each in chosen)
        problem = (
            f"{what}, not room on nodes, so leave this out; count any wait for a node in "
            "cluster.scale_up_latency"
        )
        raise bad_field(f"cluster.{name}", problem)
    if "dispatch" in chosen and cluster.dispatch is Dispatch.TIERED:
        raise bad_value("cluster.dispatch", "tiered", f"first-ready, since {what}")
    message = f"planning with the pod model, since {what} that are each used once"
    question = _saying(question, Notice("MODEL_FOR_EXPORT", message, severity=Severity.INFO))
    if "scale_up_latency" in chosen:
        return question
    assumed = Notice(
        "ASSUMED_START_UP",
        f"a new server is assumed to be ready in {format_range(cluster.scale_up_range_ms)}, and "
        "the pool's size depends on that; give your own time with cluster.scale_up_latency",
        {"start_up_seconds": cluster.scale_up_latency_ms / 1000},
        ("cluster.scale_up_latency",),
        is_about_verdict=True,
    )
    return _saying(question, assumed)


def _with_dispatch(traits: Traits, question: Question, chosen: Container[str]) -> Question:
    if not traits.dispatch or traits.dispatch is question.cluster.dispatch or "dispatch" in chosen:
        return question
    message = f"planning with {traits.dispatch.value} dispatch, which is nearer to Kubernetes"
    question = _saying(question, Notice("DISPATCH_FOR_EXPORT", message, severity=Severity.INFO))
    return replace(question, cluster=replace(question.cluster, dispatch=traits.dispatch))


def _with_buffer_kind(traits: Traits, question: Question, chosen: Container[str]) -> Question:
    rules = question.cluster.autoscaler
    if not rules or not traits.buffer_kind or traits.buffer_kind is rules.buffer_kind:
        return question
    if "buffer_kind" in chosen:
        accepted = f"{traits.buffer_kind.value}, which is what is exported"
        raise bad_value("cluster.buffer_kind", rules.buffer_kind.value, accepted)
    return replace(question, cluster=question.cluster.with_rules(buffer_kind=traits.buffer_kind))


def _with_bounds(traits: Traits, question: Question) -> Question:
    if (why := traits.why_no_standby) and question.cluster.has_standby_tier:
        if question.max_standby:
            raise bad_value("max_standby", question.max_standby, f"0, since {why}")
        message = f"planning with no standby buffer, since {why}"
        notice = Notice("NO_STANDBY_FOR_EXPORT", message, severity=Severity.INFO)
        question = replace(_saying(question, notice), max_standby=0)
    if least := traits.least_active:
        why = "this system accepts no smaller buffer"
        if question.bounds.active < least:
            raise bad_value("max_active", question.max_active, f"at least {least}, since {why}")
        message = f"planning with an active buffer of at least {least}, since {why}"
        notice = Notice("LEAST_ACTIVE_FOR_EXPORT", message, {"pods": least}, (), Severity.INFO)
        question = replace(_saying(question, notice), least_active=least)
    return question


def _with_refill_delay(traits: Traits, question: Question) -> Question:
    if not (delay_ms := traits.refill_delay_ms):
        return question
    cluster = question.cluster
    cluster = cluster.with_scale_up(*(ms + delay_ms for ms in cluster.scale_up_range_ms))
    notice = Notice(
        "REFILL_DELAY_FOR_EXPORT",
        f"planning with a scale-up of {format_range(cluster.scale_up_range_ms)}, since the target "
        f"takes up to {format_ms(delay_ms)} to order a new server",
        {"delay_seconds": delay_ms / 1000},
        severity=Severity.INFO,
    )
    return replace(_saying(question, notice), cluster=cluster)


def _with_policy_limits(traits: Traits, question: Question, chosen: Container[str]) -> Question:
    if not (search := question.policy_search):
        return question
    limits = traits.limits
    refusals = {
        PolicyKind.SCHEDULE: limits.why_no_schedule,
        PolicyKind.FOLLOW: limits.why_no_follow,
    }
    if why := refusals.get(search.kind):
        raise bad_field("policy_search.kind", f"it is {search.kind.value}, but {why}")
    question = replace(question, policy_search=replace(search, limits=limits))
    if not (delay_ms := traits.policy_delay_ms) or "policy_delay" in chosen:
        return question
    notice = Notice(
        "POLICY_DELAY_FOR_EXPORT",
        f"planning for each change of a schedule to take effect {format_ms(delay_ms)} late, which "
        "is how long this system may take to act on it",
        {"delay_seconds": delay_ms / 1000},
        severity=Severity.INFO,
    )
    cluster = replace(question.cluster, policy_delay_ms=delay_ms)
    return replace(_saying(question, notice), cluster=cluster)


def _in_whole_nodes(question: Question) -> Question:
    assert question.cluster.nodes
    slots = question.cluster.nodes.pods_per_node
    if question.max_active and question.max_active < slots:
        accepted = f"0 or at least a node's {slots:,} pods, unless the nodes are dedicated"
        raise bad_value("max_active", question.max_active, accepted)
    what = "the active buffer" if question.cluster.autoscaler else "a schedule, if there is one,"
    message = (
        f"planning {what} in whole nodes, since other pods could take the rest of one; "
        "if none can, say so with dedicated_nodes"
    )
    notice = Notice("WHOLE_NODES_FOR_EXPORT", message, {}, ("dedicated_nodes",), Severity.INFO)
    return replace(_saying(question, notice), fills_whole_nodes=True)
