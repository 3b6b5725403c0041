"""What the device plugin and the DRA driver have in common."""

import contextlib
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

import grpc

from turboroom.kubelet.containers import Container
from turboroom.kubelet.grants import Grant
from turboroom.kubelet.pinner import GrantSource
from turboroom.kubelet.pools import Pools
from turboroom.runtime.addresses import UnixAddress
from turboroom.runtime.errors import WrongState
from turboroom.runtime.server import Listener, Service, serving


class FrontEnd(GrantSource, Protocol):
    name_rule: tuple[re.Pattern[str], str]  # What Kubernetes accepts as a class's name.

    def wanted(self) -> list[Grant]:
        """What pods have been given, whether or not they run."""

    def reconcile(self, offer: Pools, containers: Sequence[Container]) -> list[str]:
        """Keep the offer current and the kubelet connected. Returns warnings."""

    def close(self) -> None: ...


class PluginSocket:
    """A gRPC server on a socket that the kubelet may delete."""

    def __init__(
        self,
        path: Path,
        name: str,
        register: Callable[[grpc.Server], None],
        end_streams: Callable[[], None] = lambda: None,
    ) -> None:
        self.path = path
        self._service = Service(name, register, 8, 4 << 20, end_streams)
        self._stack: contextlib.ExitStack | None = None

    def keep_open(self) -> bool:
        """True if it was opened just now."""
        if self._stack and self.path.is_socket():
            return False
        self.close()
        if not self.path.parent.is_dir():
            raise WrongState("CANNOT_LISTEN", f"the kubelet's folder {self.path.parent} is missing")
        stack = contextlib.ExitStack()
        listener = Listener(UnixAddress(self.path), has_one_caller=True)
        stack.enter_context(serving(self._service, listener))
        self._stack = stack
        return True

    def close(self) -> None:
        if self._stack:
            self._stack.close()
            self._stack = None
