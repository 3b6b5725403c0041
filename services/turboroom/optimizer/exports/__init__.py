"""Writes a plan down for another program. Nothing here has an effect."""

from collections.abc import Container
from dataclasses import replace

from turboroom.optimizer.domain.notices import Notice, Severity
from turboroom.optimizer.domain.question import Question
from turboroom.optimizer.exports.balloon import Balloon
from turboroom.optimizer.exports.capacity_buffer import CapacityBuffers
from turboroom.optimizer.exports.frontier import FrontierCsv
from turboroom.optimizer.exports.interface import Export
from turboroom.runtime.errors import bad_value

# By their field in ExportRequest.
EXPORTS: dict[str, type[Export]] = {
    "capacity_buffer": CapacityBuffers,
    "balloon": Balloon,
    "frontier": FrontierCsv,
}


def fitted_to(
    export: type[Export], question: Question, chosen: Container[str], has_dedicated_nodes: bool
) -> Question:
    """The question whose answer this export can express.

    `chosen` names the cluster's settings that the user gave.
    """
    cluster, max_standby, notices = question.cluster, question.max_standby, [*question.notices]
    if export.dispatch and export.dispatch is not cluster.dispatch and "dispatch" not in chosen:
        cluster = replace(cluster, dispatch=export.dispatch)
        message = f"planning with {export.dispatch.value} dispatch, which is nearer to Kubernetes"
        notices.append(Notice("DISPATCH_FOR_EXPORT", message, severity=Severity.INFO))
    rules = cluster.autoscaler
    if rules and export.buffer_kind and export.buffer_kind is not rules.buffer_kind:
        if "buffer_kind" in chosen:
            accepted = f"{export.buffer_kind.value}, which is what is exported"
            raise bad_value("cluster.buffer_kind", rules.buffer_kind.value, accepted)
        cluster = replace(cluster, autoscaler=replace(rules, buffer_kind=export.buffer_kind))
    if export.why_no_standby and cluster.has_standby_tier:
        if max_standby:
            raise bad_value("max_standby", max_standby, f"0, since {export.why_no_standby}")
        max_standby, message = 0, f"planning with no standby tier, since {export.why_no_standby}"
        notices.append(Notice("NO_STANDBY_FOR_EXPORT", message, severity=Severity.INFO))
    # The older models keep their released plans, which the export then rounds.
    fills_whole_nodes = bool(rules) and export.rounds_to_whole_nodes and not has_dedicated_nodes
    if fills_whole_nodes:
        notices.append(_about_whole_nodes(question))
    return replace(
        question,
        cluster=cluster,
        max_standby=max_standby,
        is_for_export=True,
        fills_whole_nodes=fills_whole_nodes,
        notices=tuple(notices),
    )


def _about_whole_nodes(question: Question) -> Notice:
    assert question.cluster.nodes
    slots = question.cluster.nodes.pods_per_node
    if question.max_active and question.max_active < slots:
        accepted = f"0 or at least a node's {slots:,} pods, unless the nodes are dedicated"
        raise bad_value("max_active", question.max_active, accepted)
    message = (
        "planning the active buffer in whole nodes, since other pods could take the rest of one; "
        "if none can, say so with dedicated_nodes"
    )
    return Notice("WHOLE_NODES_FOR_EXPORT", message, {}, ("dedicated_nodes",), Severity.INFO)
