"""Asks the PCT nodes that a server was started with for their status."""

import contextlib
import socket
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple

import grpc

from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.api.pct.v1.allocator_pb2_grpc import AllocatorServiceStub
from turboroom.runtime.addresses import Address, TcpAddress
from turboroom.runtime.client import open_channel
from turboroom.runtime.tls import Tls

DEADLINE_SECONDS = 2.0


class NodeReply(NamedTuple):
    address: str
    status: pb.GetStatusResponse | None
    problem: str = ""


@dataclass(frozen=True)
class PctNodes:
    """A host name stands for each of its addresses, as that of a headless Service does."""

    addresses: Sequence[Address] = ()
    tls: Tls | None = None
    deadline_seconds: float = DEADLINE_SECONDS

    def ask(self) -> list[NodeReply]:
        """All at once. The deadline holds for looking the names up, and again for the calls."""
        found, replies = self._look_up()
        with contextlib.ExitStack() as stack:
            calls = {}
            for address, name in found.items():
                stub = AllocatorServiceStub(
                    stack.enter_context(open_channel(address, self.tls, name))
                )
                request = pb.GetStatusRequest()
                calls[address] = stub.GetStatus.future(request, timeout=self.deadline_seconds)
            asked = [self._reply(str(address), call) for address, call in calls.items()]
        # One node can have several addresses.
        distinct: dict[str, NodeReply] = {}
        for reply in asked:
            distinct.setdefault((reply.status and reply.status.instance_id) or reply.address, reply)
        return [*distinct.values(), *replies]

    def _look_up(self) -> tuple[dict[Address, str], list[NodeReply]]:
        """Each address with the name that it came from, and the names that have none."""
        until = time.monotonic() + self.deadline_seconds
        found: dict[Address, str] = {}
        failed = []
        for given, job in [(address, _start_look_up(address)) for address in self.addresses]:
            try:
                name = given.host if isinstance(given, TcpAddress) else ""
                found |= dict.fromkeys(job.result(max(0, until - time.monotonic())), name)
            except (OSError, UnicodeError):
                failed.append(NodeReply(str(given), None, "its name has no address"))
        return found, failed

    def _reply(self, address: str, call: Any) -> NodeReply:
        try:
            return NodeReply(address, call.result())
        except grpc.RpcError as error:
            problems = {
                grpc.StatusCode.DEADLINE_EXCEEDED: f"no answer within {self.deadline_seconds:g}s",
                grpc.StatusCode.UNAVAILABLE: "it cannot be reached",
                grpc.StatusCode.UNIMPLEMENTED: "it is not a PCT service",
            }
            return NodeReply(address, None, problems.get(error.code()) or error.details() or "")


def _start_look_up(address: Address) -> Future[list[Address]]:
    """On a thread that nothing waits for, since the resolver takes no deadline."""
    job: Future[list[Address]] = Future()

    def run() -> None:
        try:
            job.set_result(_addresses_of(address))
        except (OSError, UnicodeError) as error:
            job.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return job


def _addresses_of(address: Address) -> list[Address]:
    if not isinstance(address, TcpAddress) or address.is_loopback:
        return [address]
    entries = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    # A node with an address of each family is still one node.
    family = min(entry[0] for entry in entries)
    hosts = {str(entry[4][0]) for entry in entries if entry[0] == family}
    return [TcpAddress(host, address.port) for host in sorted(hosts)]
