"""An emulated machine: its device, and the files of /sys and /proc that describe it."""

import errno
import re

from turboroom.api.emulator.v1 import platform_pb2 as pb
from turboroom.emulator.platform import Core, Platform
from turboroom.emulator.registers import busy_mhz, power_on
from turboroom.emulator.tpmi import TpmiDevice, failure
from turboroom.runtime.cpuset import CpuSet

_CPU_FILE = re.compile(r"/sys/devices/system/cpu/cpu([0-9]+)/(.+)")
_CAP_SYS_ADMIN = 1 << 21


class EmulatedMachine:
    """Serves as both the host and the open device. Calls must not overlap."""

    emulated = True

    def __init__(self, platform: Platform) -> None:
        self.platform = platform
        self.punits = power_on(platform)
        self._device = TpmiDevice(platform, self.punits)
        self._core_of = {cpu: core for core in platform.cores for cpu in core.threads}

    def open_device(self) -> "EmulatedMachine":
        if self.platform.spec.interface == pb.INTERFACE_NONE:
            raise failure(errno.ENOENT)
        return self

    def ioctl(self, request: int, buffer: bytearray) -> int:
        return self._device.ioctl(request, buffer)

    def close(self) -> None:
        """As with the real device, the settings outlive the descriptor."""

    def read_text(self, path: str) -> str:
        match = _CPU_FILE.fullmatch(path)
        if match and int(match[1]) in self._core_of:
            content = self._cpu_file(self._core_of[int(match[1])], match[2])
        else:
            content = self._machine_file(path)
        if content is None:
            raise failure(errno.ENOENT)
        return f"{content}\n"

    def _machine_file(self, path: str) -> object:
        match path:
            case "/sys/devices/system/cpu/online":
                return CpuSet.of(self._core_of)
            case "/proc/cpuinfo":
                return f"flags\t\t: fpu{'' if self.platform.spec.hwp_disabled else ' hwp'}"
            case "/proc/self/status":
                return f"CapEff:\t{_CAP_SYS_ADMIN:016x}"
        return None

    def _cpu_file(self, core: Core, name: str) -> object:
        mhz = self.platform.spec.freq_mhz
        match name:
            case "topology/physical_package_id":
                return core.package
            case "cpufreq/cpuinfo_min_freq":
                return mhz.min * 1000
            case "cpufreq/base_frequency":
                return mhz.base * 1000
            case "cpufreq/cpuinfo_max_freq":
                return mhz.turbo * 1000
            case "cpufreq/scaling_cur_freq":
                return busy_mhz(self.platform, self.punits, core) * 1000
        return None
