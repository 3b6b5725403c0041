"""Writes a plan down for another program. Nothing here has an effect."""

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


def fitted_to(export: type[Export], question: Question, has_chosen_dispatch: bool) -> Question:
    """The question whose answer this export can express."""
    cluster, max_standby, notices = question.cluster, question.max_standby, [*question.notices]
    if export.dispatch and export.dispatch is not cluster.dispatch and not has_chosen_dispatch:
        cluster = replace(cluster, dispatch=export.dispatch)
        message = f"planning with {export.dispatch.value} dispatch, which is nearer to Kubernetes"
        notices.append(Notice("DISPATCH_FOR_EXPORT", message, severity=Severity.INFO))
    if export.why_no_standby:
        if max_standby:
            raise bad_value("max_standby", max_standby, f"0, since {export.why_no_standby}")
        max_standby, message = 0, f"planning with no standby tier, since {export.why_no_standby}"
        notices.append(Notice("NO_STANDBY_FOR_EXPORT", message, severity=Severity.INFO))
    return replace(question, cluster=cluster, max_standby=max_standby, notices=tuple(notices))
