"""The client verbs of `turboroom pct`, one for each call."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from turboroom.cli.common.connection import PctConnection
from turboroom.cli.common.options import AsJson, flag, with_flag_groups
from turboroom.cli.common.tracing import traced
from turboroom.runtime.errors import Invalid, NoRoom, TurboroomError, bad_value

TIMEOUT_SECONDS = 30


def not_empty(parameter: typer.CallbackParam, name: str | None) -> str | None:
    """An unset shell variable must not turn into "anywhere"."""
    if name == "":
        raise bad_value(parameter.opts[0], name, "the name of a device")
    return name


_COUNT_HELP = "How many CPUs, rounded up to whole cores. Near a GPU, the default is its share."
ClassName = Annotated[str, flag("--class", "NAME", "The class.")]
CpuCount = Annotated[int | None, flag("--cpus", "N", _COUNT_HELP, min=1, max=8192)]
NumaNode = Annotated[
    int | None, flag("--numa-node", "N", "Take cores of this NUMA node.", min=0, max=8191)
]
NearDevice = Annotated[
    str | None,
    flag(
        "--near-device",
        "DEVICE",
        "Take cores beside this device: a PCI address, or a GPU from `pct gpus`.",
        callback=not_empty,
    ),
]
SpanPackages = Annotated[
    bool, flag("--span-packages", None, "If no package has room, take cores of several.")
]


def _call(connection: PctConnection, method: str, request: Any, as_json: bool) -> Any:
    reply = _ask(connection, method, request)
    _print(reply, as_json)
    return reply


def _ask(connection: PctConnection, method: str, request: Any) -> Any:
    with traced(f"pct {method}"), connection.stub() as stub:
        return getattr(stub, method)(request, timeout=TIMEOUT_SECONDS)


@contextlib.contextmanager
def suggesting_to_span(cpu_count: int | None) -> Iterator[None]:
    try:
        yield
    except TurboroomError as error:
        if not 0 < (cpu_count or 0) <= int(error.details.get("spanning_cpu_count", 0)):
            raise
        message = f"{error}; it fits with --span-packages"
        raise NoRoom(error.reason, message, **error.details) from None


def _print(reply: Any, as_json: bool) -> None:
    from turboroom.cli.common import output
    from turboroom.cli.pct import views

    (output.print_json if as_json else views.show)(reply)


@with_flag_groups
def status(
    *,
    watch: Annotated[bool, flag("--watch", None, "Print it again after each change.")] = False,
    connection: PctConnection,
    as_json: AsJson = False,
) -> None:
    """Show the cores by class, their frequencies, and the leases."""
    from turboroom.api.pct.v1.allocator_pb2 import GetStatusRequest, WatchStatusRequest

    if not watch:
        _call(connection, "GetStatus", GetStatusRequest(), as_json)
        return
    with connection.stub() as stub:
        for update in stub.WatchStatus(WatchStatusRequest()):
            _print(update.status, as_json)
            print(flush=True)


@with_flag_groups
def active(*, connection: PctConnection, as_json: AsJson = False) -> None:
    """Tell whether the service is handing out cores."""
    from turboroom.api.pct.v1.allocator_pb2 import ActiveRequest

    _call(connection, "Active", ActiveRequest(), as_json)


@with_flag_groups
def configure(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A node file, or a policy of nri-plugins.")
    ],
    *,
    allowed: Annotated[
        str | None, flag("--allowed", "CPUS", "The CPUs to manage, in place of those in the file.")
    ] = None,
    validate_only: Annotated[
        bool, flag("--validate-only", None, "Show who gains and who loses; change nothing.")
    ] = False,
    connection: PctConnection,
    as_json: AsJson = False,
) -> None:
    """Replace the node's classes with those of a file."""
    from turboroom.api.pct.v1.allocator_pb2 import MODE_MANAGED
    from turboroom.cli.common.output import print_warnings
    from turboroom.cli.pct.views import show_trade
    from turboroom.pct.config_file import load_config

    request, warnings = load_config(file)
    print_warnings(warnings)
    if allowed is not None:
        request.allowed = allowed
    request.validate_only = validate_only
    reply = _call(connection, "Configure", request, as_json)
    if validate_only and not as_json and reply.mode == MODE_MANAGED:
        show_trade(reply.trade)


@with_flag_groups
def use(
    *,
    class_name: ClassName,
    cpus: Annotated[str, flag("--cpus", "CPUS", "A CPU list, such as 0-3,32.")],
    connection: PctConnection,
    as_json: AsJson = False,
) -> None:
    """Move the cores of these CPUs into a class."""
    from turboroom.api.pct.v1.allocator_pb2 import UseClassRequest

    _call(connection, "UseClass", UseClassRequest(class_name=class_name, cpus=cpus), as_json)


@with_flag_groups
def capacity(
    *,
    class_name: ClassName,
    held: Annotated[str, flag("--held", "CPUS", "CPUs that other classes hold.")] = "",
    connection: PctConnection,
    as_json: AsJson = False,
) -> None:
    """Print how many CPUs of a class to publish to a scheduler."""
    from turboroom.api.pct.v1.allocator_pb2 import FreeClassCapacityRequest

    request = FreeClassCapacityRequest(class_name=class_name, held=held)
    _call(connection, "FreeClassCapacity", request, as_json)


@with_flag_groups
def hints(
    *,
    class_name: ClassName,
    count: Annotated[int, flag("--count", "N", "How many CPUs are wanted.", min=0, max=8192)],
    free: Annotated[str, flag("--free", "CPUS", "CPUs to choose from.")] = "0-8191",
    current: Annotated[str, flag("--current", "CPUS", "CPUs that you have now.")] = "",
    near_device: NearDevice = None,
    connection: PctConnection,
    as_json: AsJson = False,
) -> None:
    """Show which CPUs to prefer and to avoid for a class."""
    from turboroom.api.pct.v1.allocator_pb2 import HintsRequest

    request = HintsRequest(
        class_name=class_name,
        requested_count=count,
        free_cpus=free,
        current_cpus=current,
        near_device=near_device or "",
    )
    _call(connection, "Hints", request, as_json)


@with_flag_groups
def acquire(
    *,
    lease_id: Annotated[str, flag("--id", "ID", "A name for the lease.")],
    class_name: ClassName,
    count: CpuCount = None,
    exact: Annotated[str, flag("--exact", "CPUS", "These CPUs, instead of a count.")] = "",
    numa_node: NumaNode = None,
    near_device: NearDevice = None,
    span_packages: SpanPackages = False,
    pid: Annotated[
        int | None, flag("--pid", "PID", "End the lease with this process.", min=1, max=2**31 - 1)
    ] = None,
    connection: PctConnection,
    as_json: AsJson = False,
) -> None:
    """Lease whole cores of a class."""
    from turboroom.api.pct.v1.allocator_pb2 import AcquireRequest

    if not count and not exact and not near_device:
        raise Invalid("INVALID_FIELD", "give a count with --cpus, or a CPU list with --exact")
    request = AcquireRequest(
        id=lease_id,
        class_name=class_name,
        cpu_count=count or 0,
        cpus=exact,
        numa_node=numa_node,
        pid=pid or 0,
        near_device=near_device or "",
        span_packages=span_packages,
    )
    with suggesting_to_span(None if exact else count):
        _call(connection, "Acquire", request, as_json)


@with_flag_groups
def release(
    *,
    lease_id: Annotated[str, flag("--id", "ID", "The lease.")],
    connection: PctConnection,
    as_json: AsJson = False,
) -> None:
    """End a lease."""
    from turboroom.api.pct.v1.allocator_pb2 import ReleaseRequest

    _call(connection, "Release", ReleaseRequest(id=lease_id), as_json)


@with_flag_groups
def leases(*, connection: PctConnection, as_json: AsJson = False) -> None:
    """List the leases."""
    from turboroom.api.pct.v1.allocator_pb2 import ListLeasesRequest

    _call(connection, "ListLeases", ListLeasesRequest(), as_json)


@with_flag_groups
def gpus(
    *,
    numa_nodes: Annotated[
        bool, flag("--numa-nodes", None, "Print only the node of each GPU that CUDA would see.")
    ] = False,
    connection: PctConnection,
    as_json: AsJson = False,
) -> None:
    """List the NVIDIA GPUs, with their NUMA nodes."""
    from turboroom.api.pct.v1.allocator_pb2 import ListGpusRequest
    from turboroom.cli.pct import own_gpu

    if not numa_nodes:
        _call(connection, "ListGpus", ListGpusRequest(), as_json)
        return
    listed = own_gpu.from_reply(_ask(connection, "ListGpus", ListGpusRequest()))
    nodes = own_gpu.visible_numa_nodes(listed, os.environ, own_gpu.can_open)
    print(json.dumps(nodes) if as_json else " ".join(map(str, nodes)))


@with_flag_groups
def shutdown(
    *,
    force: Annotated[bool, flag("--force", None, "End any leases too.")] = False,
    connection: PctConnection,
    as_json: AsJson = False,
) -> None:
    """Put the hardware back as it was found.

    The server keeps running, disabled.
    """
    from turboroom.api.pct.v1.allocator_pb2 import ShutdownRequest

    _call(connection, "Shutdown", ShutdownRequest(force=force), as_json)


COMMANDS = (
    status,
    active,
    configure,
    use,
    capacity,
    hints,
    acquire,
    release,
    leases,
    gpus,
    shutdown,
)
