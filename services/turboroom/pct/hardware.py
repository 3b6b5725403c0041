"""The effects on the hardware: finding it, reading it, and changing it with a way back."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator

from opentelemetry import trace

from turboroom.core import sst
from turboroom.core.sst_types import CLOS_COUNT, CoreId, Port, PunitId, SstError, SstUnsupported
from turboroom.pct import diagnosis
from turboroom.pct.host import CPU_DIR, Host, read_mhz
from turboroom.pct.settings import Settings, in_safe_order
from turboroom.pct.topology import NO_TOPOLOGY, Frequencies, Punit, Topology
from turboroom.runtime.cpuset import NO_CPUS, CpuSet
from turboroom.runtime.errors import Unavailable

_tracer = trace.get_tracer(__name__)


class WriteFailed(Unavailable):
    def __init__(self, message: str, not_undone: Settings) -> None:
        outcome = "some changes could not be undone yet" if not_undone else "nothing was changed"
        super().__init__("HARDWARE_FAILURE", f"{message}; {outcome}")
        self.cause = message
        self.not_undone = not_undone  # The old values of the registers that are still changed.


class Hardware:
    """A machine without SST has no punits, and `absent_reason` says why. Calls must not overlap."""

    def __init__(self, host: Host, confirm_pause_seconds: float = 0.002) -> None:
        self.host = host
        self.topology = NO_TOPOLOGY
        self.absent_reason: str | None = None
        self._port: Port | None = None
        with _tracer.start_as_current_span("hardware.discover"):
            try:
                self._port = host.open_device()
            except OSError as error:
                self.absent_reason = diagnosis.why_not_opened(error)
                return
            try:
                self._driver = sst.connect(self._port, confirm_pause_seconds)
                self.topology = self._discover()
            except (SstUnsupported, SstError, OSError) as error:
                self.absent_reason = str(error)
                # While the device is held open, no back end can register with the driver.
                self.close()

    def close(self) -> None:
        if self._port:
            self._port.close()
            self._port = None

    def _discover(self) -> Topology:
        online = CpuSet.parse(self.host.read_text(f"{CPU_DIR}/online"))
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
        if lacking := [
            punit.id for punit in punits if punit.cores and not punit.features.core_power
        ]:
            raise SstUnsupported(f"{lacking[0]} does not support SST core power")
        return Topology(punits, self._frequencies(next(p for p in punits if p.cores)))

    def _frequencies(self, punit: Punit) -> Frequencies:
        cpu, features = min(punit.cpus), punit.features
        # cpufreq's maximum can lie below the TF buckets while TF is off or this CPU is not HP.
        top = read_mhz(self.host, cpu, "cpuinfo_max_freq") or features.max_mhz
        return Frequencies(
            min_mhz=read_mhz(self.host, cpu, "cpuinfo_min_freq") or features.min_mhz,
            base_mhz=read_mhz(self.host, cpu, "base_frequency") or features.base_mhz,
            turbo_mhz=max([top, *(bucket.mhz for bucket in features.tf_buckets)]),
        )

    def read(self) -> Settings:
        if self.absent_reason:
            return Settings()
        driver = self._driver
        with_cp = [punit.id for punit in self.topology.punits if punit.features.core_power]
        with _tracer.start_as_current_span("hardware.read"), _as_unavailable():
            return Settings(
                core_power={id: driver.core_power(id) for id in with_cp},
                turbo={p.id: driver.turbo(p.id) for p in self.topology.punits if p.has_tf},
                limits={(id, c): driver.limits(id, c) for id in with_cp for c in range(CLOS_COUNT)},
                clos=driver.associations(self.topology.cores),
            )

    def read_frequencies(self) -> dict[CoreId, int]:
        return {
            core: read_mhz(self.host, min(cpus), "scaling_cur_freq")
            for core, cpus in self.topology.cores.items()
        }

    def change(self, changes: Settings, current: Settings) -> None:
        """Write and confirm all of the changes, or undo them and raise WriteFailed."""
        attempted = Settings()
        try:
            for write in in_safe_order(changes, current):
                attempted |= write
                self._write(write)
        except SstError as error:
            with _tracer.start_as_current_span("hardware.roll_back"):
                not_undone, reads_work = self._undo(current.within(attempted), current | attempted)
            cause = diagnosis.why_write_failed(self.host, error, reads_work)
            raise WriteFailed(f"{error}: {cause}", not_undone) from None

    def _undo(self, old: Settings, assumed: Settings) -> tuple[Settings, bool]:
        """The old values that are not back in place, and whether reads work."""
        try:
            # Also what reads as unchanged: the firmware may yet act on the write that failed.
            for write in in_safe_order(old, assumed):
                try:
                    self._write(write)
                except SstError:
                    if write.differing_from(self.read()):
                        break  # The later writes are safe only after this one.
            return old.differing_from(self.read()), True
        except Unavailable:
            return old, False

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
