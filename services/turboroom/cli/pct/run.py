"""turboroom pct run"""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from turboroom.cli.common.connection import PctConnection
from turboroom.cli.common.options import flag, with_flag_groups
from turboroom.cli.pct.affinity import own_cpus, pin
from turboroom.cli.pct.commands import (
    TIMEOUT_SECONDS,
    ClassName,
    CpuCount,
    NearDevice,
    NumaNode,
    SpanPackages,
    not_empty,
    suggesting_to_span,
)
from turboroom.runtime.cpuset import ALL_CPUS, NO_CPUS, CpuSet
from turboroom.runtime.errors import NoRoom, TurboroomError, WrongState, bad_field, bad_value

if TYPE_CHECKING:
    from turboroom.api.pct.v1.allocator_pb2_grpc import AllocatorServiceStub
    from turboroom.cli.pct.pinned_child import HeldChild


@with_flag_groups
def run(
    command: Annotated[list[str], typer.Argument(metavar="COMMAND...", help="Put -- before it.")],
    *,
    class_name: ClassName,
    count: CpuCount = None,
    near_gpu: Annotated[
        str | None,
        flag(
            "--near-gpu",
            "GPU",
            "Take cores beside the command's GPU: local-rank, its number or its UUID.",
            callback=not_empty,
        ),
    ] = None,
    near_device: NearDevice = None,
    numa_node: NumaNode = None,
    span_packages: SpanPackages = False,
    with_shared: Annotated[
        bool, flag("--with-shared", None, "Let the command run on nearby ordinary CPUs too.")
    ] = False,
    connection: PctConnection,
) -> None:
    """Run a command pinned to leased cores, and exit with its status.

    It finds its CPUs in TURBOROOM_CPUS and TURBOROOM_SHARED_CPUS. The lease ends with it.
    """
    from turboroom.cli.pct.pinned_child import HeldChild

    if not command[0]:
        raise bad_value("COMMAND", "", "the name of a program")
    if near_gpu and (near_device or numa_node is not None):
        raise bad_field("--near-gpu", "it does not go with --near-device or --numa-node")
    if not (count or near_gpu or near_device):
        raise bad_field("--cpus", "give a count, or a GPU with --near-gpu")
    child = HeldChild(command)
    own = own_cpus(child.pid)

    from turboroom.api.pct.v1 import allocator_pb2 as pb
    from turboroom.cli.common.output import print_warnings
    from turboroom.cli.pct.own_lease import RELEASE_SECONDS, tie_to_process

    request = pb.AcquireRequest(
        class_name=class_name,
        cpu_count=count or 0,
        near_device=near_device or "",
        span_packages=span_packages,
        within="" if own.cpus == ALL_CPUS else str(own.cpus),
        numa_node=numa_node,
    )
    tie_to_process(request, "run", child.pid)
    # Not held open meanwhile: the server may well be upgraded while the command runs.
    with _suggesting_to_unbind(own.is_bound), suggesting_to_span(count), connection.stub() as pct:
        if near_gpu:
            request.near_device = _address_of_gpu(pct, child, near_gpu)
        call = pct.Acquire.future(request, timeout=TIMEOUT_SECONDS)
        child.wait_until(call.done)
        reply = call.result()
    try:
        print_warnings(reply.warnings)
        cpus = CpuSet.parse(reply.lease.cpus) & own.cpus
        shared = CpuSet.parse(reply.shared_cpus) & own.cpus if with_shared else NO_CPUS
        usable = pin(child.pid, cpus | shared)
        if lacking := cpus - usable:
            problem = f"the command cannot run on the leased CPUs {lacking}"
            if not reply.emulated:
                raise WrongState("CANNOT_PIN", f"{problem}: its cpuset leaves them out")
            print_warnings([f"{problem}, which are emulated"])
        else:
            shared &= usable
        status = child.run({"TURBOROOM_CPUS": str(cpus), "TURBOROOM_SHARED_CPUS": str(shared)})
    finally:
        try:
            with connection.stub() as pct:
                pct.Release(pb.ReleaseRequest(id=request.id), timeout=RELEASE_SECONDS)
        except TurboroomError as error:
            print_warnings([f"the service will have to end the lease by itself: {error}"])
    raise typer.Exit(status)


def _address_of_gpu(pct: "AllocatorServiceStub", child: "HeldChild", name: str) -> str:
    from turboroom.api.pct.v1.allocator_pb2 import ListGpusRequest
    from turboroom.cli.pct.own_gpu import can_open, from_reply, own_gpu

    call = pct.ListGpus.future(ListGpusRequest(), timeout=TIMEOUT_SECONDS)
    child.wait_until(call.done)
    return own_gpu(name, from_reply(call.result()), os.environ, can_open).address


@contextlib.contextmanager
def _suggesting_to_unbind(is_bound: bool) -> Iterator[None]:
    try:
        yield
    except TurboroomError as error:
        if error.reason != "NO_ROOM" or not is_bound:
            raise
        message = (
            f"{error}. The command is bound to its CPUs. To use others, pass mpirun --bind-to none "
            "or srun --cpu-bind=none, or name them with taskset -c in front of pct run"
        )
        raise NoRoom(error.reason, message, **error.details) from None
