"""The one owner of a node's books and hardware. Plans a change, applies it, then records it."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace

from turboroom.core.sst_types import CoreId
from turboroom.pct import changes, warnings
from turboroom.pct.changes import Change
from turboroom.pct.config import Config
from turboroom.pct.hardware import Hardware, WriteFailed
from turboroom.pct.node import Books, Node
from turboroom.pct.settings import Settings
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.errors import Unavailable


@dataclass(frozen=True)
class Status:
    node: Node
    emulated: bool
    core_mhz: Mapping[CoreId, int]
    warnings: list[str]


class Allocator:
    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware
        self._lock = threading.Lock()
        # Replaced whole and never changed, so it can be read without the lock.
        self.node = Node(hardware.topology, hardware.read(), Books())

    def configure(self, config: Config) -> tuple[Node, list[str]]:
        with self._lock:
            before = self._settled()
            after = self._apply(changes.configure(before, config))
        return after, [*self._warnings(after), *warnings.demoted_by_takeover(before, after)]

    def use_class(self, class_name: str, cpus: CpuSet) -> tuple[CpuSet, list[str]]:
        """The CPUs that were associated, and warnings."""
        with self._lock:
            change = changes.use_class(self._settled(), class_name, cpus)
            node = self._apply(change)
        moved = node.topology.cpus_of(change.writes.clos)
        return moved, [*warnings.about_use(node, self._hardware.absent_reason, class_name, cpus)]

    def shutdown(self) -> None:
        with self._lock:
            self._apply(changes.shutdown(self._settled()))

    def current(self) -> Node:
        with self._lock:
            return self._read()

    def status(self) -> Status:
        with self._lock:
            node, core_mhz = self._read(), self._hardware.read_frequencies()
        return Status(node, self._hardware.host.emulated, core_mhz, self._warnings(node))

    def _warnings(self, node: Node) -> list[str]:
        return warnings.about_node(node, self._hardware.absent_reason)

    def _read(self) -> Node:
        self.node = replace(self.node, registers=self._hardware.read())
        return self.node

    def _settled(self) -> Node:
        """The node as it is now, after undoing what a failed call had to leave."""
        node = self._read()
        if not node.books.unfinished:
            return node
        writes = node.books.unfinished.differing_from(node.registers)
        try:
            return self._apply(Change(replace(node.books, unfinished=Settings()), writes))
        except WriteFailed as failure:
            message = (
                f"an earlier failed call left {writes} to be put back first, but {failure.cause}"
            )
            raise Unavailable(failure.reason, message) from None

    def _apply(self, change: Change) -> Node:
        node = self.node
        try:
            self._hardware.change(change.writes, node.registers)
        except WriteFailed as failure:
            unfinished = failure.not_undone | node.books.unfinished
            self.node = replace(node, books=replace(node.books, unfinished=unfinished))
            raise
        self.node = Node(node.topology, node.registers | change.writes, change.books)
        return self.node
