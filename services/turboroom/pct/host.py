"""What the service needs from its machine."""

from pathlib import Path
from typing import Protocol

from turboroom.core.sst.device import DeviceFile
from turboroom.core.sst.types import Port

DEVICE_PATH = "/dev/isst_interface"
CPU_DIR = "/sys/devices/system/cpu"


class Host(Protocol):
    emulated: bool

    def open_device(self) -> Port: ...

    def read_text(self, path: str) -> str:
        """A file of /sys or /proc."""

    def list_folder(self, path: str) -> list[str]:
        """The names in a folder of /sys or /proc, in any order."""


class LinuxHost:
    emulated = False

    def open_device(self) -> Port:
        return DeviceFile(DEVICE_PATH)

    def read_text(self, path: str) -> str:
        return Path(path).read_text()

    def list_folder(self, path: str) -> list[str]:
        return [entry.name for entry in Path(path).iterdir()]


def read_number(host: Host, path: str) -> int:
    """0 if there is none: some drivers lack some files, and there may be no driver."""
    try:
        return int(host.read_text(path))
    except (OSError, ValueError):
        return 0


def read_mhz(host: Host, cpu: int, name: str) -> int:
    return read_number(host, f"{CPU_DIR}/cpu{cpu}/cpufreq/{name}") // 1000
