"""An emulated machine: its device, and the files of /sys and /proc that describe it."""

import contextlib
import errno
import re
from collections.abc import Iterator
from pathlib import Path

from turboroom.api.emulator.v1 import platform_pb2 as pb
from turboroom.emulator.device import failure
from turboroom.emulator.gpus import gpu_files
from turboroom.emulator.mailbox import MailboxDevice
from turboroom.emulator.platform import Platform
from turboroom.emulator.registers import busy_mhz, power_on
from turboroom.emulator.state_file import StateFile
from turboroom.emulator.tpmi import TpmiDevice
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.errors import bad_value

_CPU_FILE = re.compile(r"/sys/devices/system/cpu/cpu([0-9]+)/(.+)")
_NODE_FILE = re.compile(r"/sys/devices/system/node/node([0-9]+)/cpulist")
_CAP_SYS_ADMIN = 1 << 21


class EmulatedMachine:
    """Serves as both the host and the open device.

    Calls must not overlap, except those about PCI devices, whose files never change.
    """

    emulated = True

    def __init__(self, platform: Platform, folder: Path | None = None) -> None:
        """With a folder, the machine carries on from the state that is kept there."""
        self.platform = platform
        self.state = power_on(platform)
        has_mailbox = platform.spec.interface == pb.INTERFACE_MAILBOX
        self._device = (MailboxDevice if has_mailbox else TpmiDevice)(platform, self.state)
        self._core_of = {cpu: core for core in platform.cores for cpu in core.threads}
        self._cpus = CpuSet.of(self._core_of)
        self._gpu_files = gpu_files(platform)
        self._file = StateFile(folder, platform) if folder else None
        with self._changing():
            pass

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        with self._reading():
            try:
                yield
            finally:
                if self._file:
                    self._file.store(self.state)

    def _reading(self) -> contextlib.AbstractContextManager[None]:
        return self._file.shared(self.state) if self._file else contextlib.nullcontext()

    def reboot(self) -> None:
        with self._changing():
            vars(self.state).update(vars(power_on(self.platform)))

    def set_offline(self, cpus: CpuSet) -> None:
        """Take these CPUs offline, and bring all others online."""
        if not cpus <= self._cpus or cpus == self._cpus:
            raise bad_value("the offline CPUs", str(cpus), f"some, but not all, of {self._cpus}")
        with self._changing():
            self.state.offline = cpus

    def open_device(self) -> "EmulatedMachine":
        if self.platform.spec.interface == pb.INTERFACE_NONE:
            raise failure(errno.ENOENT)
        return self

    def ioctl(self, request: int, buffer: bytearray) -> int:
        with self._changing():
            return self._device.ioctl(request, buffer)

    def close(self) -> None:
        """As with the real device, the settings outlive the descriptor."""

    def list_folder(self, path: str) -> list[str]:
        inside = [name for name in self._gpu_files if name.startswith(f"{path}/")]
        if not inside:
            raise failure(errno.ENOENT)
        return list({name.removeprefix(f"{path}/").partition("/")[0] for name in inside})

    def read_text(self, path: str) -> str:
        if path.startswith(("/sys/bus/pci/", "/proc/driver/")):
            if path not in self._gpu_files:
                raise failure(errno.ENOENT)
            return self._gpu_files[path]
        with self._reading():
            online = self._cpus - self.state.offline
            if (match := _CPU_FILE.fullmatch(path)) and int(match[1]) in online:
                content = self._cpu_file(int(match[1]), match[2])
            elif match := _NODE_FILE.fullmatch(path):
                node = int(match[1])
                content = CpuSet.of(cpu for cpu in online if self._core_of[cpu].numa_node == node)
            else:
                content = self._machine_file(path, online)
        if content is None:
            raise failure(errno.ENOENT)
        return f"{content}\n"

    def _machine_file(self, path: str, online: CpuSet) -> object:
        match path:
            case "/sys/devices/system/cpu/online":
                return online
            case "/sys/devices/system/cpu/present":
                return self._cpus
            case "/sys/devices/system/cpu/intel_pstate/no_turbo":
                return int(self.platform.spec.cpufreq.no_turbo)
            case "/sys/devices/system/cpu/intel_pstate/max_perf_pct":
                return self.platform.spec.cpufreq.max_perf_pct or 100
            case "/sys/devices/system/node/online":
                return CpuSet.of(core.numa_node for core in self.platform.cores)
            case "/proc/sys/kernel/random/boot_id":
                return self.state.boot_id
            case "/proc/cpuinfo":
                return f"flags\t\t: fpu{'' if self.platform.spec.hwp_disabled else ' hwp'}"
            case "/proc/self/status":
                return f"CapEff:\t{_CAP_SYS_ADMIN:016x}"
        return None

    def _cpu_file(self, cpu: int, name: str) -> object:
        core, mhz = self._core_of[cpu], self.platform.spec.freq_mhz
        match name:
            case "topology/physical_package_id":
                return core.package
            case "cpufreq/cpuinfo_min_freq":
                return mhz.min * 1000
            case "cpufreq/base_frequency":
                return mhz.base * 1000
            case "cpufreq/cpuinfo_max_freq":
                return mhz.turbo * 1000
            case "cpufreq/scaling_max_freq":
                return self._scaling_max_mhz(cpu) * 1000
            case "cpufreq/scaling_cur_freq":
                by_percent = mhz.turbo * (self.platform.spec.cpufreq.max_perf_pct or 100) // 100
                by_sst = busy_mhz(self.platform, self.state.punits, core)
                return max(mhz.min, min(by_sst, by_percent, self._scaling_max_mhz(cpu))) * 1000
        return None

    def _scaling_max_mhz(self, cpu: int) -> int:
        cpufreq, mhz = self.platform.spec.cpufreq, self.platform.spec.freq_mhz
        own = [limit.mhz for limit in cpufreq.scaling_max if cpu in CpuSet.parse(limit.cpus)]
        return min([*own, mhz.base if cpufreq.no_turbo else mhz.turbo])
