"""turboroom pct run"""

import contextlib
import os
import uuid
from typing import Annotated

import typer

from turboroom.cli.common.connection import PctConnection
from turboroom.cli.common.options import flag, with_flag_groups
from turboroom.cli.pct.commands import TIMEOUT_SECONDS, ClassName, CpuCount, NumaNode
from turboroom.runtime.cpuset import NO_CPUS, CpuSet
from turboroom.runtime.errors import TurboroomError, WrongState, bad_value

# Not longer, since the service ends the lease by itself anyway.
_RELEASE_SECONDS = 3


@with_flag_groups
def run(
    command: Annotated[list[str], typer.Argument(metavar="COMMAND...", help="Put -- before it.")],
    *,
    class_name: ClassName,
    count: CpuCount,
    numa_node: NumaNode = None,
    with_shared: Annotated[
        bool, flag("--with-shared", None, "Also let it run on ordinary CPUs nearby.")
    ] = False,
    connection: PctConnection,
) -> None:
    """Run a command pinned to leased cores, and exit with its status.

    It finds its CPUs in TURBOROOM_CPUS and TURBOROOM_SHARED_CPUS. The lease ends with it.
    """
    from turboroom.cli.pct.pinned_child import HeldChild

    if not command[0]:
        raise bad_value("COMMAND", "", "the name of a program")
    child = HeldChild(command)

    from turboroom.api.pct.v1 import allocator_pb2 as pb
    from turboroom.cli.common.output import print_warnings
    from turboroom.pct.processes import find_process

    process = find_process(child.pid)
    request = pb.AcquireRequest(
        id=f"run-{child.pid}-{uuid.uuid4().hex[:8]}",
        class_name=class_name,
        cpu_count=count,
        numa_node=numa_node,
        pid=child.pid,
        process_start_ticks=process.start_ticks if process else 0,
    )
    # Not held open meanwhile: the server may well be upgraded while the command runs.
    with connection.stub() as pct:
        call = pct.Acquire.future(request, timeout=TIMEOUT_SECONDS)
        child.wait_until(call.done)
        reply = call.result()
    try:
        print_warnings(reply.warnings)
        cpus = CpuSet.parse(reply.lease.cpus)
        shared = CpuSet.parse(reply.shared_cpus) if with_shared else NO_CPUS
        usable = _pin(child.pid, cpus | shared)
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
                pct.Release(pb.ReleaseRequest(id=request.id), timeout=_RELEASE_SECONDS)
        except TurboroomError as error:
            print_warnings([f"the service will have to end the lease by itself: {error}"])
    raise typer.Exit(status)


def _pin(pid: int, cpus: CpuSet) -> CpuSet:
    """The CPUs that the process really gets: the kernel drops others in silence."""
    with contextlib.suppress(OSError):
        os.sched_setaffinity(pid, cpus)
        return CpuSet.of(os.sched_getaffinity(pid))
    return NO_CPUS
