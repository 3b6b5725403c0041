"""Since when a pod has lacked room, if a queue held it first. Nothing here has an effect.

When a scheduling gate opens and the pod finds no room, its condition PodScheduled stays false and
only changes its reason. So the condition keeps the time at which the pod was gated.
"""

from msgspec.structs import replace

from turboroom.core.paths import list_at, mapping_at
from turboroom.kube.api import Object
from turboroom.kube.lives import PodLife
from turboroom.kube.times import time_at

_CONDITION = "f:status", "f:conditions", 'k:{"type":"PodScheduled"}'


def without_time_gated(pod: PodLife, body: Object, changed_at: float | None) -> PodLife:
    """A later sighting may give a later time, and the store keeps the earliest.

    The managed fields show who wrote the reason, and when. Without them, `changed_at` has to do.
    """
    if not pod.unschedulable:
        return pod
    for writer in list_at(body, "metadata", "managedFields"):
        if "f:reason" in (written := mapping_at(writer, "fieldsV1", *_CONDITION)):
            was_false_before = "f:lastTransitionTime" not in written
            changed_at = time_at(writer, "time") if was_false_before else None
    return replace(pod, unschedulable=max(pod.unschedulable, float(int(changed_at or 0))))
