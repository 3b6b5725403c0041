"""A lease that a command takes for a process of its own."""

import uuid

from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.pct.processes import find_process

# Not longer, since the service ends such a lease by itself anyway.
RELEASE_SECONDS = 3


def tie_to_process(request: pb.AcquireRequest, command: str, pid: int) -> None:
    """Gives the request a new id, and makes its lease end with the process."""
    process = find_process(pid)
    request.id, request.pid = f"{command}-{pid}-{uuid.uuid4().hex[:8]}", pid
    request.process_start_ticks = process.start_ticks if process else 0
