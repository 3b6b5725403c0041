"""The effects on the hardware: finding it, reading it, and changing it with a way back."""

import contextlib
import functools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator

from opentelemetry import trace

from turboroom.core.sst import interface
from turboroom.core.sst.tpmi import Tpmi
from turboroom.core.sst.types import CLOS_COUNT, CoreId, Port, PunitId, SstError, SstUnsupported
from turboroom.pct import diagnosis
from turboroom.pct.host import CPU_DIR, Host, read_mhz
from turboroom.pct.settings import Settings, in_safe_order
from turboroom.pct.topology import NO_TOPOLOGY, Frequencies, Punit, Topology
from turboroom.runtime.cpuset import NO_CPUS, CpuSet
from turboroom.runtime.errors import Unavailable

_tracer = trace.get_tracer(__name__)


class WriteFailed(Unavailable):
    def __init__(self, cause: str, not_undone: Settings) -> None:
        super().__init__("HARDWARE_FAILURE", f"{cause}; {self.outcome(not_undone)}")
        self.cause = cause
        self.not_undone = not_undone  # The old values of the registers that may still be changed.

    @staticmethod
    def outcome(not_undone: Settings) -> str:
        return "some changes could not be undone yet" if not_undone else "nothing was changed"


class Hardware:
    """A machine without SST has no punits, and `absent_reason` says why. Calls must not overlap."""

    def __init__(
        self, host: Host, confirm_pause_seconds: float = 0.002, needs_cp: bool = True
    ) -> None:
        """A part without CP counts as one without SST, except to those who only describe it."""
        self.host, self._needs_cp = host, needs_cp
        self.topology = NO_TOPOLOGY
        self.absent_reason: str | None = "the device has not been looked for yet"
        self._pause_seconds = confirm_pause_seconds
        self._port: Port | None = None
        self._discovered_for = NO_CPUS

    @property
    def interface(self) -> str:
        return "TPMI" if isinstance(self._driver, Tpmi) else "the mailbox"

    def boot_id(self) -> str:
        with _as_unavailable():
            return self.host.read_text("/proc/sys/kernel/random/boot_id").strip()

    def has_changed(self) -> bool:
        """Whether other CPUs are online than when the topology was read."""
        return self._online() != self._discovered_for

    def discover_if_changed(self) -> None:
        """Also looks for a device that was absent: its driver may have been loaded since."""
        if self.absent_reason:
            self._connect()
        elif self.has_changed():
            with _as_unavailable():
                self._discover()

    def close(self) -> None:
        if self._port:
            self._port.close()
            self._port = None

    def _online(self) -> CpuSet:
        with _as_unavailable():
            return CpuSet.parse(self.host.read_text(f"{CPU_DIR}/online").strip())

    def _connect(self) -> None:
        try:
            self._port = self.host.open_device()
        except OSError as error:
            self.absent_reason = diagnosis.why_not_opened(error)
            return
        try:
            self._driver = interface.connect(self._port, self._pause_seconds)
            self._discover()
            self.absent_reason = None
        except (SstUnsupported, SstError, OSError, Unavailable) as error:
            self.absent_reason = str(error)
            # While the device is held open, no back end can register with the driver.
            self.close()

    @_tracer.start_as_current_span("hardware.discover")
    def _discover(self) -> None:
        online, self._discovered_for = self._online(), NO_CPUS
        package_of = {
            cpu: int(self.host.read_text(f"{CPU_DIR}/cpu{cpu}/topology/physical_package_id"))
            for cpu in online
        }
        cores: dict[PunitId, dict[CoreId, CpuSet]] = defaultdict(dict)
        for cpu, core in self._driver.locate(package_of).items():
            threads = cores[PunitId(core.package, core.punit)]
            threads[core] = threads.get(core, NO_CPUS) | CpuSet.of([cpu])
        ids = [
            id for package in sorted({*package_of.values()}) for id in self._driver.punits(package)
        ]
        if unknown := cores.keys() - set(ids):
            raise SstUnsupported(f"{min(unknown)} has CPUs, but SST is not available there")
        punits = tuple(Punit(id, self._driver.features(id), cores.get(id, {})) for id in ids)
        frequencies = self._frequencies(next(punit for punit in punits if punit.cores))
        topology = Topology(punits, frequencies, self._numa_nodes(online))
        if self._needs_cp and (reason := diagnosis.why_no_clos(topology)):
            raise SstUnsupported(reason)
        self.topology, self._discovered_for = topology, online

    def _numa_nodes(self, online: CpuSet) -> dict[int, CpuSet]:
        def read(name: str) -> CpuSet:
            return CpuSet.parse(self.host.read_text(f"/sys/devices/system/node/{name}").strip())

        try:
            return {node: cpus for node in read("online") if (cpus := read(f"node{node}/cpulist"))}
        except FileNotFoundError:  # A kernel without NUMA.
            return {0: online}

    def _frequencies(self, punit: Punit) -> Frequencies:
        cpu, features = min(punit.cpus), punit.features
        # cpufreq's maximum can lie below the TF buckets while TF is off or this CPU is not HP.
        top = read_mhz(self.host, cpu, "cpuinfo_max_freq") or features.max_mhz
        return Frequencies(
            min_mhz=read_mhz(self.host, cpu, "cpuinfo_min_freq") or features.min_mhz,
            base_mhz=read_mhz(self.host, cpu, "base_frequency") or features.base_mhz,
            turbo_mhz=max([top, *(bucket.mhz for bucket in features.tf_buckets)]),
        )

    def read(self, offline_cores: Iterable[CoreId] = ()) -> Settings:
        """An offline core keeps its CLOS, which can be read and set while its punit is there."""
        if self.absent_reason:
            return Settings()
        driver, topology = self._driver, self.topology
        with_cp = [punit.id for punit in topology.punits if punit.features.core_power]
        cores = {core for core in (*topology.all_cores, *offline_cores) if core[:2] in with_cp}
        with _tracer.start_as_current_span("hardware.read"), _as_unavailable():
            return Settings(
                core_power={id: driver.core_power(id) for id in with_cp},
                turbo={id: driver.turbo(id) for id in topology.tf_switches},
                limits={(id, c): driver.limits(id, c) for id in with_cp for c in range(CLOS_COUNT)},
                clos=driver.associations(sorted(cores)),
            )

    def read_frequencies(self, topology: Topology) -> dict[CoreId, int]:
        cores = topology.cores.items()
        return {core: read_mhz(self.host, min(cpus), "scaling_cur_freq") for core, cpus in cores}

    def change(self, changes: Settings, current: Settings) -> None:
        """Write and confirm all of the changes, or undo them and raise WriteFailed."""
        attempted = Settings()
        for write in in_safe_order(changes, current):
            try:
                self._write(write)
            except SstError as error:
                # A refused write of one register has changed nothing; a batch may be half done.
                attempted |= write if error.accepted or write.clos else Settings()
                not_undone = self.undo(current.within(attempted), current | attempted)
                cause = diagnosis.why_write_failed(self.host, error, self._reads_work())
                raise WriteFailed(f"{error}: {cause}", not_undone) from None
            attempted |= write

    @_tracer.start_as_current_span("hardware.roll_back")
    def undo(self, old: Settings, assumed: Settings) -> Settings:
        """Put old values back as far as can be done. Returns those that may not be in place."""
        # Also what reads as unchanged: the firmware may yet act on a write that it accepted.
        writes = in_safe_order(old, assumed)
        for index, write in enumerate(writes):
            try:
                self._write(write)
            except SstError:
                if not self._already_holds(write):
                    # The later writes are safe only after this one.
                    return functools.reduce(operator.or_, writes[index:])
        return Settings()

    def _already_holds(self, write: Settings) -> bool:
        if write.turbo or write.core_power:
            return False  # Their status may lag.
        try:
            return not write.differing_from(self.read(write.clos))
        except Unavailable:
            return False

    def _reads_work(self) -> bool:
        try:
            self.read()
        except Unavailable:
            return False
        return True

    def _write(self, write: Settings) -> None:
        for punit, on in write.turbo.items():
            with _span("hardware.set_turbo", punit, enabled=on):
                self._driver.set_turbo(punit, on)
        for punit, power in write.core_power.items():
            with _span("hardware.set_core_power", punit, **power._asdict()):
                self._driver.set_core_power(punit, power)
        for (punit, clos), limits in write.limits.items():
            with _span("hardware.set_limits", punit, clos=clos, **limits._asdict()):
                self._driver.set_limits(punit, clos, limits)
        if write.clos:
            cpus = str(self.topology.cpus_of(write.clos))
            with _tracer.start_as_current_span("hardware.associate", attributes={"cpus": cpus}):
                self._driver.associate(write.clos)


def _span(name: str, punit: PunitId, **values: int) -> contextlib.AbstractContextManager[object]:
    return _tracer.start_as_current_span(name, attributes=punit._asdict() | values)


@contextlib.contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except SstError as error:
        raise Unavailable(
            "HARDWARE_FAILURE", f"{error}; is the isst driver still loaded?"
        ) from None
    except (SstUnsupported, OSError) as error:
        raise Unavailable("HARDWARE_FAILURE", f"cannot read the CPUs' topology: {error}") from None
