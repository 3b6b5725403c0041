"""The one owner of a node. It takes the calls one at a time: plans each, then commits it."""

import contextlib
import logging
import threading
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, replace

from turboroom.core.sst.types import CoreId
from turboroom.pct import changes, leases, warnings
from turboroom.pct.books import Lease, LeaseRequest
from turboroom.pct.changes import Change
from turboroom.pct.config import Config, Mode
from turboroom.pct.cpufreq import read_cpufreq
from turboroom.pct.hardware import Hardware
from turboroom.pct.ledger import Ledger
from turboroom.pct.node import Node
from turboroom.pct.processes import Process, is_running
from turboroom.pct.store import Store
from turboroom.pct.trade import SpeedChange, trade
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.errors import NoRoom, Unavailable, WrongState

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PodNotes:
    """What a kubelet front end adds to the status."""

    warnings: tuple[str, ...]
    holders: Mapping[str, str]  # By lease id.


@dataclass(frozen=True)
class Configured:
    mode: Mode
    warnings: list[str]
    trade: list[SpeedChange]


@dataclass(frozen=True)
class Status:
    node: Node
    emulated: bool
    core_mhz: Mapping[CoreId, int]
    repair_count: int
    warnings: list[str]
    holders: Mapping[str, str]


class Allocator:
    def __init__(
        self, hardware: Hardware, store: Store, is_running: Callable[[Process], bool] = is_running
    ) -> None:
        self.host, self.emulated = hardware.host, hardware.host.emulated
        self.observers: list[Callable[[], None]] = []  # Called, under the lock, after each change.
        self.pod_notes: PodNotes | None = None  # None: there is no kubelet front end.
        self._hardware, self._is_running = hardware, is_running
        self._ledger = Ledger(hardware, store)
        self._lock = threading.Lock()
        self._waiting_config: Config | None = None
        self._config_warning: str | None = None
        self._check_warning: str | None = None

    @property
    def node(self) -> Node:
        """As of the last call or check. Reading it never waits."""
        return self._ledger.node

    @property
    def holders(self) -> Mapping[str, str]:
        return self.pod_notes.holders if self.pod_notes else {}

    def start(self, config: Config | None) -> list[str]:
        """Take up the saved books. A given configuration wins, unless it would strand a lease."""
        self._waiting_config = config
        taking_over = self.check()
        with self._lock:
            return [*self._warnings(self._with_all_cpufreq(self.node)), *taking_over]

    def check(self, thorough: bool = True) -> list[str]:
        """The regular look. Unless `thorough`, only at what costs no request to the device.

        A failure shows in the status, and is tried again by the next thorough look.
        """
        with self._turn():
            if not thorough and (self._check_warning or not self._is_due()):
                return []
            try:
                broken = self._put_in_order()
                taking_over = self._apply_waiting_config()
                if broken:
                    raise broken[min(broken)]
            except Unavailable as error:
                if self._check_warning != (warning := f"the last check failed: {error}"):
                    _log.warning(warning)
                self._check_warning = warning
                return []
            self._check_warning = None
            return taking_over

    def configure(self, config: Config, validate_only: bool = False) -> Configured:
        with self._turn():
            if validate_only:
                before = self._ledger.read()
                after = changes.configure(before, config).applied_to(before)
                made = trade(before, after)
            else:
                before = self._ledger.settle()
                after, made = self._commit_config(before, config)
                self._waiting_config = self._config_warning = None
            found = warnings.about_node(self._with_all_cpufreq(after), self._hardware.absent_reason)
            found += warnings.demoted_by_takeover(before, after)
            return Configured(after.mode, found, made)

    def use_class(self, class_name: str, cpus: CpuSet) -> tuple[CpuSet, list[str]]:
        """The CPUs that were associated, and warnings."""
        with self._turn():
            # In managed mode the registers are ours, so what they hold need not be read first.
            if self.node.mode is not Mode.MANAGED or not self._ledger.is_settled:
                self._ledger.reconcile()
            if self.node.books.owed.within(self.node.registers):  # A repair failed half way.
                self._ledger.settle()
            change = changes.use_class(self.node, class_name, cpus)
            node = self._ledger.commit(change)
            found = warnings.about_use(node, self._hardware.absent_reason, class_name, cpus)
            return node.topology.cpus_of(change.writes.clos), list(found)

    def acquire(self, request: LeaseRequest) -> tuple[Lease, Node]:
        with self._turn():
            broken = self._prepare_to_lease()
            if not leases.is_repeat(self.node, request):
                try:
                    change = leases.acquire(self.node, request, broken.keys())
                except NoRoom as refusal:
                    raise next(iter(broken.values()), refusal) from None
                self._ledger.commit(change)
            lease = self.node.books.leases[request.id]
            if out_of_order := broken.keys() & {core.package for core in lease.cores}:
                raise broken[min(out_of_order)]
            return lease, self.node

    def change_leases(self, plan: Callable[[Node, Container[int]], Change]) -> None:
        """Several leases in one step. `plan` is told the packages that are out of order."""
        with self._turn():
            broken = self._prepare_to_lease()
            self._ledger.commit(plan(self.node, broken.keys()))

    def note_pods(self, notes: PodNotes) -> None:
        with self._turn():
            self.pod_notes = notes

    def release(self, lease_id: str) -> None:
        with self._turn():
            # Settling can itself end the lease, if it finds that the machine has rebooted.
            if (
                lease_id in self.node.books.leases
                and lease_id in self._ledger.settle().books.leases
            ):
                self._ledger.commit(leases.release(self.node, lease_id))

    def shutdown(self, force: bool = False) -> list[str]:
        """Returns warnings about what could not be put back yet, or should not stay so."""
        with self._turn():
            node = self._ledger.settle()
            if (reason := self._hardware.absent_reason) and node.books.original:
                raise Unavailable("HARDWARE_FAILURE", f"cannot restore the hardware: {reason}")
            node = self._ledger.commit(changes.shutdown(node, force))
            self._waiting_config = self._config_warning = None
            return list(warnings.about_shutdown(node))

    def status(self, read_device: bool = True) -> Status:
        with self._turn():
            node = self._ledger.read() if read_device else self.node
            core_mhz = self._hardware.read_frequencies(node.topology)
            repairs, found = self._ledger.repair_count, self._warnings(node)
            return Status(node, self.emulated, core_mhz, repairs, found, self.holders)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        def seen() -> object:
            own = self._config_warning, self._check_warning, self.pod_notes
            return self.node, self._ledger.repair_count, own

        with self._lock:
            before = seen()
            try:
                yield
            finally:
                if seen() != before:
                    for observer in self.observers:
                        observer()

    def _warnings(self, node: Node) -> list[str]:
        own = [warning for warning in (self._config_warning, self._check_warning) if warning]
        own += self.pod_notes.warnings if self.pod_notes else ()
        return [*warnings.about_node(node, self._hardware.absent_reason), *own]

    def _with_all_cpufreq(self, node: Node) -> Node:
        """To warn of cores that are not HP yet. That is too many files for each check."""
        return replace(node, cpufreq=read_cpufreq(self.host, node.topology.cpus))

    def _is_due(self) -> bool:
        is_present = not self._hardware.absent_reason
        return bool(self._ended_leases()) or (is_present and not self._ledger.is_settled)

    def _ended_leases(self) -> list[str]:
        held = self.node.books.leases.items()
        return [id for id, each in held if (p := each.request.process) and not self._is_running(p)]

    def _put_in_order(self) -> dict[int, Unavailable]:
        """Returns the errors of the packages that could not be repaired."""
        broken = self._ledger.reconcile()
        for lease_id in self._ended_leases():
            self._ledger.commit(leases.release(self.node, lease_id))
            _log.info("released the lease of a process that has ended", extra={"lease": lease_id})
        return broken

    def _prepare_to_lease(self) -> dict[int, Unavailable]:
        broken = self._put_in_order()
        if self.node.mode is Mode.DISABLED:
            raise WrongState(
                "DISABLED", warnings.why_disabled(self.node, self._hardware.absent_reason)
            )
        return broken

    def _apply_waiting_config(self) -> list[str]:
        before, config = self.node, self._waiting_config
        if config is None:
            return []
        try:
            after, _ = self._commit_config(before, config)
        except WrongState as error:
            self._config_warning = f"the saved configuration stays instead of --config: {error}"
            after = before
        self._waiting_config = None
        return list(warnings.demoted_by_takeover(before, after))

    def _commit_config(self, before: Node, config: Config) -> tuple[Node, list[SpeedChange]]:
        after = self._ledger.commit(changes.configure(before, config))
        made = trade(before, after)
        if after.mode is Mode.MANAGED and before.mode is not Mode.MANAGED:
            _log.info("managed mode is on", extra={"trade": [each._asdict() for each in made]})
        return after, made
