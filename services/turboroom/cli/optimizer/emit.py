"""`optimize --emit`: prints a plan as something to apply or to open."""

import contextlib
import enum
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from turboroom.cli.common.connection import OptimizerConnection
from turboroom.cli.common.options import flag, flag_named
from turboroom.cli.optimizer.size_flags import read_list
from turboroom.runtime.errors import Invalid, TurboroomError, bad_field

if TYPE_CHECKING:
    from turboroom.api.optimizer.v1 import optimizer_pb2 as pb


IN_DOUBT_EXIT_STATUS = 3


class Format(enum.StrEnum):
    CAPACITY_BUFFER = "capacity-buffer"
    BALLOON = "balloon"
    KEDA = "keda"
    CRONJOB = "cronjob"
    AGONES = "agones"
    SANDBOX_WARM_POOL = "sandbox-warm-pool"
    JUPYTERHUB = "jupyterhub"
    ARC = "arc"
    FRONTIER = "frontier"

    @property
    def field(self) -> str:
        """Of ExportRequest. Its message has a field for each flag that the format takes."""
        return self.replace("-", "_")


# The flag that a format cannot do without, and what it names.
_NEEDS = {
    Format.SANDBOX_WARM_POOL: ("pod_template", "a SandboxTemplate"),
    Format.AGONES: ("name", "the Fleet"),
}


@dataclass(frozen=True)
class EmitFlags:
    emit: Annotated[
        Format | None,
        flag(
            "--emit",
            "FORMAT",
            f"Plan for one of these, and print it: {', '.join(Format)}. The report goes to "
            "standard error.",
        ),
    ] = None
    pod_template: Annotated[
        str | None,
        flag(
            "--pod-template",
            "NAME",
            "A SandboxWarmPool's template, or a PodTemplate of your own for a CapacityBuffer.",
        ),
    ] = None
    name: Annotated[
        str | None, flag("--name", "NAME", "The exported objects' name; for agones, the Fleet's.")
    ] = None
    namespace: Annotated[
        str | None, flag("--namespace", "NAME", "The exported objects' namespace.")
    ] = None
    image: Annotated[
        str | None,
        flag("--image", "IMAGE", "A balloon pod's pause image, or the CronJob's Python image."),
    ] = None
    scale_target: Annotated[
        str | None,
        flag(
            "--scale-target",
            "KIND/NAME",
            "What KEDA scales in place of balloon pods. Put APIVERSION/ before a custom kind.",
        ),
    ] = None
    max_replicas: Annotated[
        int | None,
        flag(
            "--max-replicas",
            "N",
            "For agones: the most servers, allocated and idle together.",
            min=1,
            max=2**31 - 1,
        ),
    ] = None
    dedicated_nodes: Annotated[
        bool | None,
        flag(
            "--dedicated-nodes",
            None,
            "Say that no other pods use the nodes, so that an exported buffer need not be whole "
            "nodes.",
        ),
    ] = None

    accept_doubt: Annotated[
        bool,
        flag(
            "--accept-doubt",
            None,
            "Print the objects even if the plan is in doubt. Without this, --emit then prints none "
            "and exits with 3.",
        ),
    ] = False

    @property
    def is_schedule(self) -> bool:
        """Whether the plan needs a time zone even without --policy."""
        return self.emit in (Format.KEDA, Format.CRONJOB)

    def export_request(self, requests: str | None) -> "pb.ExportRequest | None":
        """Checked, but still without its plan."""
        from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
        from turboroom.optimizer.service import exports

        options = {name: value for name, value in asdict(self).items() if value is not None}
        options.pop("emit", None)
        if options.pop("accept_doubt") and not self.emit:
            raise bad_field("--accept-doubt", "it needs --emit")
        for name in options:
            if self.emit not in (formats := _formats_with(name)):
                raise bad_field(flag_named(name), f"it needs --emit {' or '.join(formats)}")
        if not self.emit:
            return None
        if self.emit in _NEEDS:
            name, what = _NEEDS[self.emit]
            if not options.get(name):
                problem = f"--emit {self.emit} needs {flag_named(name)} NAME, the name of {what}"
                raise Invalid("INVALID_FIELD", problem)
        if (
            requests is not None
            and self.emit in _formats_with("requests")
            and not self.scale_target
        ):
            options["requests"] = read_list(requests, "--requests")
        format: dict[str, Any] = {self.emit.field: options}
        request = pb.ExportRequest(**format, accept_doubt=self.accept_doubt)
        exports.check_options(request)  # A bad name should not have to wait for the search.
        return request


def _formats_with(name: str) -> list[Format]:
    from turboroom.api.optimizer.v1.optimizer_pb2 import ExportRequest

    empty = ExportRequest()
    return [each for each in Format if hasattr(getattr(empty, each.field), name)]


def emit(
    request: "pb.ExportRequest",
    plan: "pb.Plan",
    connection: OptimizerConnection,
    show: "Callable[[pb.Report, str], None]",
) -> None:
    from turboroom.cli.optimizer import client

    def show_report(hint: str = "") -> None:
        with contextlib.redirect_stdout(sys.stderr):
            show(plan.report, hint)

    request.plan.CopyFrom(plan)
    try:
        reply = client.export(request, connection)
    except TurboroomError as error:
        if error.reason != "PLAN_IN_DOUBT":
            show_report()
            raise
        why = "" if plan.best_doubt else f", since {error}"
        show_report(f"Nothing is exported{why}. --accept-doubt overrules that.")
        raise typer.Exit(IN_DOUBT_EXIT_STATUS) from None
    # What the export needs of the user matters more than the plan's lesser notes.
    notes = [*reply.notes, *plan.report.notes]
    plan.report.ClearField("notes")
    plan.report.notes.extend(sorted(notes, key=lambda note: not note.is_warning))
    show_report()
    sys.stdout.write(reply.content)
