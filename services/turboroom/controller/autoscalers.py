"""BufferAutoscaler objects, and which of several may drive a buffer. Nothing here has an effect."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from turboroom.controller.buffers import BufferId
from turboroom.controller.policy_documents import as_in_a_spec
from turboroom.controller.problems import Problem
from turboroom.controller.spec import Ref, Spec, read_spec
from turboroom.controller.status import Status, read_status
from turboroom.core.paths import text_at
from turboroom.kube.api import Object
from turboroom.runtime.errors import Invalid

_API_VERSION = "turboroom.dev/v1alpha1"
ALL_AUTOSCALERS = f"/apis/{_API_VERSION}/bufferautoscalers"

Drivers = dict[BufferId, str] | Problem  # Who drives each buffer, or why that is not known.


@dataclass(frozen=True)
class Autoscaler:
    namespace: str
    name: str
    uid: str
    generation: int
    created: str
    spec: Spec | Problem
    status: Status

    @property
    def title(self) -> str:
        return f"BufferAutoscaler {self.name}"

    @property
    def status_path(self) -> str:
        return (
            f"/apis/{_API_VERSION}/namespaces/{self.namespace}/bufferautoscalers/{self.name}/status"
        )

    @property
    def reference(self) -> Object:
        names = {"namespace": self.namespace, "name": self.name, "uid": self.uid}
        return {"apiVersion": _API_VERSION, "kind": "BufferAutoscaler", **names}


def read_autoscaler(body: Object) -> Autoscaler:
    metadata = body["metadata"]
    spec: Spec | Problem
    try:
        spec = read_spec(metadata["namespace"], body.get("spec"))
    except Invalid as error:
        spec = Problem("InvalidSpec", as_in_a_spec(str(error)))
    return Autoscaler(
        metadata["namespace"],
        metadata["name"],
        metadata["uid"],
        metadata["generation"],
        text_at(metadata, "creationTimestamp"),
        spec,
        read_status(body.get("status")),
    )


def drivers_of(
    others: Iterable[tuple[BufferId, str]] | Problem, objects: Sequence[Autoscaler]
) -> Drivers:
    """Any other autoscaler has the right of way, and then the oldest object in Apply mode."""
    if isinstance(others, Problem):
        return others
    drivers: dict[BufferId, str] = {}
    for buffer, title in others:
        drivers.setdefault(buffer, title)
    for each in sorted(objects, key=lambda each: (each.created, each.name)):
        for ref in each.spec.refs if isinstance(each.spec, Spec) and each.spec.applies else ():
            drivers.setdefault((each.namespace, *ref.identity), each.title)
    return drivers


def conflict(autoscaler: Autoscaler, ref: Ref, drivers: Drivers) -> Problem | None:
    if isinstance(drivers, Problem):
        return drivers
    driver = drivers.get((autoscaler.namespace, *ref.identity), autoscaler.title)
    if driver == autoscaler.title:
        return None
    return Problem("Conflict", f"{driver} also drives {ref}, so this object leaves it alone")
