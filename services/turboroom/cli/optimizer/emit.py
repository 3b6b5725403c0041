"""`optimize --emit`: prints a plan as something to apply or to open."""

import contextlib
import enum
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from turboroom.cli.common.connection import OptimizerConnection
from turboroom.cli.common.options import flag
from turboroom.cli.optimizer.field_flags import flag_named
from turboroom.runtime.errors import Invalid, bad_field, bad_value

if TYPE_CHECKING:
    from turboroom.api.optimizer.v1 import optimizer_pb2 as pb


class Format(enum.StrEnum):
    CAPACITY_BUFFER = "capacity-buffer"
    BALLOON = "balloon"
    FRONTIER = "frontier"


_OBJECTS = (Format.CAPACITY_BUFFER, Format.BALLOON)
_FORMATS_OF_FLAG = {
    "pod_template": (Format.CAPACITY_BUFFER,),
    "name": _OBJECTS,
    "namespace": _OBJECTS,
    "dedicated_nodes": _OBJECTS,
    "requests": (Format.BALLOON,),
    "image": (Format.BALLOON,),
}


@dataclass(frozen=True)
class EmitFlags:
    emit: Annotated[
        Format | None,
        flag(
            "--emit",
            None,
            "Print Kubernetes objects, or the frontier as CSV; the report goes to standard error.",
        ),
    ] = None
    pod_template: Annotated[
        str | None, flag("--pod-template", "NAME", "The PodTemplate that sizes a CapacityBuffer.")
    ] = None
    name: Annotated[str | None, flag("--name", "NAME", "The objects' name.")] = None
    namespace: Annotated[str | None, flag("--namespace", "NAME", "Their namespace.")] = None
    requests: Annotated[
        str | None, flag("--requests", "LIST", "A balloon pod's size, such as cpu=2,memory=4Gi.")
    ] = None
    image: Annotated[str | None, flag("--image", "IMAGE", "A balloon pod's pause image.")] = None
    dedicated_nodes: Annotated[
        bool | None,
        flag(
            "--dedicated-nodes", None, "No other pods use the nodes: do not round up to whole ones."
        ),
    ] = None

    def export_request(self) -> "pb.ExportRequest | None":
        """Checked, but still without its plan."""
        from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
        from turboroom.optimizer.service import exports

        for name, formats in _FORMATS_OF_FLAG.items():
            if getattr(self, name) is not None and self.emit not in formats:
                raise bad_field(flag_named(name), f"it needs --emit {' or '.join(formats)}")
        names: dict[str, Any] = {
            "name": self.name,
            "namespace": self.namespace,
            "dedicated_nodes": self.dedicated_nodes,
        }
        request = pb.ExportRequest()
        match self.emit:
            case None:
                return None
            case Format.FRONTIER:
                request.frontier.SetInParent()
            case Format.BALLOON:
                balloon = pb.BalloonFormat(requests=self._sizes(), image=self.image or "", **names)
                request.balloon.CopyFrom(balloon)
            case Format.CAPACITY_BUFFER:
                if not self.pod_template:
                    raise Invalid(
                        "INVALID_FIELD", "--emit capacity-buffer needs --pod-template NAME"
                    )
                buffer = pb.CapacityBufferFormat(pod_template=self.pod_template, **names)
                request.capacity_buffer.CopyFrom(buffer)
        request.plan.best.SetInParent()
        exports.export(request)  # A bad name should not have to wait for the search.
        return request

    def _sizes(self) -> dict[str, str]:
        pairs = [part.strip().partition("=") for part in (self.requests or "").split(",") if part]
        if not all(sign for _, sign, _ in pairs):
            raise bad_value("--requests", self.requests, "a list such as cpu=2,memory=4Gi")
        return {resource: amount for resource, _, amount in pairs}


def emit(request: "pb.ExportRequest", plan: "pb.Plan", connection: OptimizerConnection) -> None:
    from turboroom.cli.optimizer import client, notice_views, plan_views

    request.plan.CopyFrom(plan)
    reply = client.export(request, connection)
    with contextlib.redirect_stdout(sys.stderr):
        plan_views.show_plan(plan)
    notice_views.show_notices(reply)
    sys.stdout.write(reply.content)
