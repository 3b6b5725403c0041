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


def fitted_to(export: type[Export], question: Question, chosen: Container[str]) -> Question:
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
    return replace(
        question,
        cluster=cluster,
        max_standby=max_standby,
        is_for_export=True,
        notices=tuple(notices),
    )
