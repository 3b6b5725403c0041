"""The client verbs of `turboroom pct`, one for each call."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from turboroom.cli.options import AsJson, flag, with_flag_groups
from turboroom.cli.tracing import traced
from turboroom.runtime.addresses import default_pct_server, parse_address

if TYPE_CHECKING:
    from turboroom.api.pct.v1.allocator_pb2_grpc import AllocatorServiceStub

TIMEOUT_SECONDS = 30

ClassName = Annotated[str, flag("--class", "NAME", "The class.")]


@dataclass(frozen=True)
class PctClient:
    server: Annotated[
        str | None,
        flag(
            "--server",
            "ADDR",
            "The PCT service; this node's if unset.",
            envvar="TURBOROOM_PCT_SERVER",
        ),
    ] = None

    @contextlib.contextmanager
    def connected(self) -> Iterator["AllocatorServiceStub"]:
        from turboroom.api.pct.v1.allocator_pb2_grpc import AllocatorServiceStub
        from turboroom.runtime.client import connect

        address = parse_address(self.server, "--server") if self.server else default_pct_server()
        with connect(address) as channel:
            yield AllocatorServiceStub(channel)

    def call(self, method: str, request: Any, as_json: bool) -> None:
        from turboroom.cli import output, pct_views

        with traced(f"pct {method}"), self.connected() as stub:
            reply = getattr(stub, method)(request, timeout=TIMEOUT_SECONDS)
        if as_json:
            output.print_json(reply)
        else:
            pct_views.show(reply)


@with_flag_groups
def status(*, client: PctClient, as_json: AsJson = False) -> None:
    """Show the mode, the classes, and each core group's frequency."""
    from turboroom.api.pct.v1.allocator_pb2 import GetStatusRequest

    client.call("GetStatus", GetStatusRequest(), as_json)


@with_flag_groups
def active(*, client: PctClient, as_json: AsJson = False) -> None:
    """Tell whether the service is handing out cores."""
    from turboroom.api.pct.v1.allocator_pb2 import ActiveRequest

    client.call("Active", ActiveRequest(), as_json)


@with_flag_groups
def configure(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A node's file or a BalloonsPolicy.")
    ],
    *,
    allowed: Annotated[str | None, flag("--allowed", "CPUS", "Overrides the file's.")] = None,
    client: PctClient,
    as_json: AsJson = False,
) -> None:
    """Replace the node's classes with those of a file."""
    from turboroom.cli.output import print_warnings
    from turboroom.pct.config_file import load_config

    request, warnings = load_config(file)
    print_warnings(warnings)
    if allowed is not None:
        request.allowed = allowed
    client.call("Configure", request, as_json)


@with_flag_groups
def use(
    *,
    class_name: ClassName,
    cpus: Annotated[str, flag("--cpus", "CPUS", "A CPU list, such as 0-3,32.")],
    client: PctClient,
    as_json: AsJson = False,
) -> None:
    """Move the cores of these CPUs into a class."""
    from turboroom.api.pct.v1.allocator_pb2 import UseClassRequest

    client.call("UseClass", UseClassRequest(class_name=class_name, cpus=cpus), as_json)


@with_flag_groups
def capacity(
    *,
    class_name: ClassName,
    held: Annotated[str, flag("--held", "CPUS", "CPUs that other classes hold.")] = "",
    client: PctClient,
    as_json: AsJson = False,
) -> None:
    """Print how many CPUs of a class to publish to a scheduler."""
    from turboroom.api.pct.v1.allocator_pb2 import FreeClassCapacityRequest

    request = FreeClassCapacityRequest(class_name=class_name, held=held)
    client.call("FreeClassCapacity", request, as_json)


@with_flag_groups
def hints(
    *,
    class_name: ClassName,
    count: Annotated[int, flag("--count", "N", "How many CPUs are wanted.", min=0, max=8192)],
    free: Annotated[str, flag("--free", "CPUS", "CPUs to choose from.")] = "0-8191",
    current: Annotated[str, flag("--current", "CPUS", "CPUs that you have now.")] = "",
    client: PctClient,
    as_json: AsJson = False,
) -> None:
    """Show which CPUs to prefer and to avoid for a class."""
    from turboroom.api.pct.v1.allocator_pb2 import HintsRequest

    request = HintsRequest(
        class_name=class_name, requested_count=count, free_cpus=free, current_cpus=current
    )
    client.call("Hints", request, as_json)


@with_flag_groups
def shutdown(*, client: PctClient, as_json: AsJson = False) -> None:
    """Put the hardware back as it was found. The server keeps running, disabled."""
    from turboroom.api.pct.v1.allocator_pb2 import ShutdownRequest

    client.call("Shutdown", ShutdownRequest(), as_json)


COMMANDS = (status, active, configure, use, capacity, hints, shutdown)
