"""The flags with which a client command reaches a server."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from turboroom.cli.common.options import flag
from turboroom.runtime.addresses import Address, default_pct_server, parse_address
from turboroom.runtime.errors import bad_field

if TYPE_CHECKING:
    import grpc

    from turboroom.api.optimizer.v1.optimizer_pb2_grpc import OptimizerServiceStub
    from turboroom.api.pct.v1.allocator_pb2_grpc import AllocatorServiceStub
    from turboroom.runtime.pct_nodes import PctNodes


@dataclass(frozen=True, kw_only=True)
class Connection:
    tls_cert: Annotated[
        Path | None,
        flag(
            "--tls-cert", "FILE", "Your certificate, for mutual TLS.", envvar="TURBOROOM_TLS_CERT"
        ),
    ] = None
    tls_key: Annotated[
        Path | None,
        flag(
            "--tls-key", "FILE", "The private key of that certificate.", envvar="TURBOROOM_TLS_KEY"
        ),
    ] = None
    tls_ca: Annotated[
        Path | None,
        flag(
            "--tls-ca",
            "FILE",
            "The CA that signed the server's certificate.",
            envvar="TURBOROOM_TLS_CA",
        ),
    ] = None

    def channel(self, address: Address) -> "contextlib.AbstractContextManager[grpc.Channel]":
        from turboroom.runtime.client import connect
        from turboroom.runtime.tls import load_tls

        return connect(address, load_tls(self.tls_cert, self.tls_key, self.tls_ca))


@dataclass(frozen=True)
class PctConnection(Connection):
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
    def stub(self) -> Iterator["AllocatorServiceStub"]:
        from turboroom.api.pct.v1.allocator_pb2_grpc import AllocatorServiceStub

        address = parse_address(self.server, "--server") if self.server else default_pct_server()
        with self.channel(address) as channel:
            yield AllocatorServiceStub(channel)


@dataclass(frozen=True)
class OptimizerConnection(Connection):
    server: Annotated[
        str | None,
        flag(
            "--server",
            "ADDR",
            "An optimizer service to do the work; this process if unset.",
            envvar="TURBOROOM_OPTIMIZER_SERVER",
        ),
    ] = None

    @contextlib.contextmanager
    def stub(self) -> Iterator["OptimizerServiceStub"]:
        from turboroom.api.optimizer.v1.optimizer_pb2_grpc import OptimizerServiceStub

        with self.channel(parse_address(self.server or "", "--server")) as channel:
            yield OptimizerServiceStub(channel)


@dataclass(frozen=True)
class PlanningConnection(OptimizerConnection):
    pct_node: Annotated[
        list[str] | None,
        flag(
            "--pct-node",
            "ADDR",
            "Without --server: a PCT service to ask for its capacity. Repeatable.",
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.server and self.pct_node:
            raise bad_field("--pct-node", "a server asks only the nodes that it was started with")

    def nodes(self) -> "PctNodes":
        from turboroom.runtime.pct_nodes import PctNodes
        from turboroom.runtime.tls import load_tls

        addresses = [parse_address(each, "--pct-node") for each in self.pct_node or ()]
        return PctNodes(addresses, load_tls(self.tls_cert, self.tls_key, self.tls_ca))
