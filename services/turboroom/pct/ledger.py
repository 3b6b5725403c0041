"""Keeps the hardware, the books and the disk in step, through failures and crashes.

A change takes three steps: save what would undo it, write the hardware, save the new books. So a
crash leaves either the new books, or the old ones with all that is needed to get back to them.
"""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import replace

from opentelemetry import metrics, trace

from turboroom.pct import drift
from turboroom.pct.books import Books
from turboroom.pct.changes import Change
from turboroom.pct.config import Mode
from turboroom.pct.cpufreq import read_cpufreq
from turboroom.pct.hardware import Hardware, WriteFailed
from turboroom.pct.node import Node
from turboroom.pct.settings import Settings
from turboroom.pct.store import Store
from turboroom.pct.topology import NO_TOPOLOGY
from turboroom.runtime.errors import Unavailable

_log = logging.getLogger(__name__)
_tracer = trace.get_tracer(__name__)
_repairs = metrics.get_meter(__name__).create_counter(
    "turboroom.pct.drift.repairs", description="Times that changed hardware was put right"
)
_failures = metrics.get_meter(__name__).create_counter(
    "turboroom.pct.failures", description="Times that reading, writing or saving failed"
)


@contextlib.contextmanager
def _counting_failures() -> Iterator[None]:
    try:
        yield
    except Unavailable:
        _failures.add(1)
        raise


class Ledger:
    """Calls must not overlap. `node` is replaced whole, so it can be read at any time."""

    def __init__(self, hardware: Hardware, store: Store) -> None:
        self.hardware, self._store = hardware, store
        self._saved: Books | None = store.load()  # None: we cannot tell what is on disk.
        self.node = Node(NO_TOPOLOGY, Settings(), self._saved)
        self.repair_count = 0
        # Until the books have been applied once, a difference is not the operator's doing.
        self._in_force = False
        self._is_whole = False  # The last repair left nothing wrong, and covered these CPUs.
        # Prometheus sees no increase in a counter that first appears at 1.
        _repairs.add(0)
        _failures.add(0)

    @property
    def is_settled(self) -> bool:
        """Whether `node` can be relied on without a look at the device."""
        return (
            self._in_force
            and self._is_whole
            and not self.node.books.owed.within(self.node.registers)
            and not self.hardware.has_changed()
            # A new topology may have been found, and the read of its registers have failed.
            and self.node.topology == self.hardware.topology
            and self.node.books.boot_id == self.hardware.boot_id()
        )

    @_counting_failures()
    def read(self) -> Node:
        """Look at the hardware, and change nothing there."""
        before = self.node
        self.hardware.discover_if_changed()
        topology, boot_id = self.hardware.topology, self.hardware.boot_id()
        books = drift.noting_threads(before.books, topology)
        has_rebooted = bool(topology.punits) and books.boot_id != boot_id
        node = Node(topology, self.hardware.read(() if has_rebooted else books.threads_of), books)
        if has_rebooted:
            if node.books.boot_id:
                _log.info("the machine has rebooted; applying the configuration again")
            node = replace(node, books=drift.after_reboot(node, boot_id))
            self._in_force = False
        elif node.mode is Mode.ASSOC_ONLY and self._in_force:
            # A core that comes online has not been the operator's to move.
            self._in_force = node.registers.clos.keys() <= before.registers.clos.keys()
            node = replace(node, books=drift.follow(node, before.registers))
        if node.has_nothing_to_manage:
            node = replace(node, books=drift.letting_go(node.books))
        node = self._with_cpufreq(node)
        self._is_whole &= topology == before.topology
        if node != before:
            self.node = node
        return self.node

    def settle(self) -> Node:
        """Read the hardware, and put back what is owed."""
        node = self.read()
        if node.books.owed.within(node.registers):
            change = drift.pay_owed(node)
            try:
                self.commit(change)
            except WriteFailed as failure:
                message = f"{change.writes} must be put back first, but {failure.cause}"
                raise Unavailable(failure.reason, message) from None
        return self.node

    def reconcile(self) -> dict[int, Unavailable]:
        """Settle, and give the registers that are ours the values of the books.

        Each package is put right on its own. Returns the errors of those where that failed.
        """
        change = drift.enforce(self.settle())
        self.commit(Change(change.books, Settings()))
        failures, repaired = {}, Settings()
        for package in sorted({punit.id.package for punit in self.node.topology.punits}):
            if writes := change.writes.of_package(package):
                try:
                    self.commit(Change(self.node.books, writes))
                    repaired |= writes
                except Unavailable as error:
                    failures[package] = error
        if repaired and self._in_force:
            _log.warning("repaired drift", extra={"registers": str(repaired)})
            self.repair_count += 1
            _repairs.add(1)
        elif repaired:
            _log.info("applied the books", extra={"registers": str(repaired)})
        self._in_force |= bool(self.node.topology.punits) and not failures
        self._is_whole = not failures
        return failures

    @_counting_failures()
    def commit(self, change: Change) -> Node:
        """Make the whole change, or none of it."""
        node, writes = self.node, change.writes
        if not writes and change.books == node.books == self._saved:
            return node
        undo = node.registers.within(writes)
        try:
            # A repair towards books that are on disk is simply made again after a crash.
            if writes and change.books != self._saved:
                self._save(replace(node.books, owed=undo | node.books.owed))
            self.hardware.change(writes, node.registers)
        except WriteFailed as failure:
            self._give_up(failure.not_undone)
            raise
        except Unavailable as error:
            self._give_up(Settings())
            raise Unavailable(error.reason, f"{error}; nothing was changed") from None
        try:
            self._save(change.books)
        except Unavailable as error:
            not_undone = self.hardware.undo(undo, node.registers | writes)
            self._give_up(not_undone)
            raise Unavailable(error.reason, f"{error}; {WriteFailed.outcome(not_undone)}") from None
        after = change.applied_to(node)
        self.node = self._with_cpufreq(after) if writes else after
        return self.node

    def _with_cpufreq(self, node: Node) -> Node:
        return replace(node, cpufreq=read_cpufreq(self.hardware.host, node.fast_cpus))

    def _give_up(self, not_undone: Settings) -> None:
        books = self.node.books
        self.node = replace(self.node, books=replace(books, owed=not_undone | books.owed))
        with contextlib.suppress(Unavailable):  # The next commit tries again.
            self._save(self.node.books)

    def _save(self, books: Books) -> None:
        if books != self._saved:
            self._saved = None
            with _tracer.start_as_current_span("state.save"):
                self._store.save(books)
            self._saved = books
