"""turboroom pct verify"""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from turboroom.cli.common.connection import PctConnection
from turboroom.cli.common.options import flag, with_flag_groups
from turboroom.cli.pct.serve import open_host
from turboroom.runtime.errors import Invalid, WrongState, bad_field

if TYPE_CHECKING:
    from turboroom.api.pct.v1.allocator_pb2_grpc import AllocatorServiceStub


@with_flag_groups
def verify(
    *,
    yes: Annotated[bool, flag("--yes", None, "Load the machine without asking.")] = False,
    emulate: Annotated[
        str | None,
        flag("--emulate", "NAME|FILE", "Rehearse with no service, and measure nothing."),
    ] = None,
    connection: PctConnection,
) -> None:
    """Measure whether an HP core really is faster.

    In each package, it leases an HP core and times the same loop there and on an ordinary core,
    while it keeps the other cores busy. The exit status is 1 if the speeds fall short.
    """
    from turboroom.cli.pct import verification

    if emulate and connection.server not in (None, os.environ.get("TURBOROOM_PCT_SERVER")):
        raise bad_field("--emulate", "it starts a service of its own, so it takes no --server")
    with _own_service(emulate) if emulate else connection.stub() as pct:
        has_passed = verification.run(pct, lambda question: yes or _confirm(question))
    raise typer.Exit(int(not has_passed))


def _confirm(question: str) -> bool:
    if not sys.stdin.isatty():
        raise Invalid("INVALID_FIELD", "there is no terminal to ask on; pass --yes to go ahead")
    return typer.confirm(question, err=True)


@contextlib.contextmanager
def _own_service(emulate: str) -> Iterator["AllocatorServiceStub"]:
    """On an emulated machine, in the mode that the doctor recommends."""
    import tempfile
    from pathlib import Path

    from turboroom.pct.allocator import Allocator
    from turboroom.pct.config import read_config
    from turboroom.pct.doctor import examine
    from turboroom.pct.hardware import Hardware
    from turboroom.pct.servicer import pct_service
    from turboroom.pct.store import StateFolder
    from turboroom.runtime.addresses import UnixAddress
    from turboroom.runtime.server import Listener, serving

    host = open_host(emulate, None)
    if not (fit := examine(host).fit):
        raise WrongState("DISABLED", "this emulated machine has no PCT; `pct doctor` says why")
    with tempfile.TemporaryDirectory(prefix="turboroom-") as folder:
        allocator = Allocator(Hardware(host), StateFolder(Path(folder), emulated=True))
        allocator.start(None)
        allocator.configure(read_config(fit.request, allocator.node.topology))
        with (
            serving(pct_service(allocator), Listener(UnixAddress(Path(folder, "s")))) as address,
            PctConnection(server=str(address)).stub() as pct,
        ):
            yield pct
