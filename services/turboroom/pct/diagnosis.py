"""Explains why the device cannot be used. The TPMI driver reports every failure as ENOTTY."""

import errno
import re

from turboroom.core.sst.types import SstError
from turboroom.pct.host import DEVICE_PATH, Host
from turboroom.pct.topology import Topology

_CAP_SYS_ADMIN = 21


def why_not_opened(error: OSError) -> str:
    if error.errno == errno.ENOENT:
        return (
            f"{DEVICE_PATH} does not exist: the CPU lacks Intel Speed Select, the isst driver "
            "is not loaded, or the device is not passed into this VM or container"
        )
    if error.errno == errno.EPERM:  # The file's mode gives EACCES; this comes from the cgroup.
        return (
            f"no permission to open {DEVICE_PATH}: the unit's DeviceAllow or the container's "
            "device rules forbid it; if the driver loaded after the service started, restart it"
        )
    if error.errno == errno.EACCES:
        return f"no permission to open {DEVICE_PATH}: run the service as root"
    return f"cannot open {DEVICE_PATH}: {error.strerror}"


def why_no_clos(topology: Topology) -> str | None:
    for punit in topology.compute_punits:
        if not punit.features.core_power:
            return f"{punit.id} has no SST core power (CP): the CPU lacks it, or the BIOS hides it"
    return None


def why_write_failed(host: Host, error: SstError, reads_work: bool) -> str:
    if not reads_work:
        return "reads fail too, so the driver may have been unloaded"
    if error.errno is None:
        return "the firmware ignored it, so SST may be locked in the BIOS"
    if error.errno == errno.EBUSY:
        return "the mailbox stayed busy, so another program may be using it"
    if has_sys_admin(host) is False:
        return "the service lacks CAP_SYS_ADMIN"
    if has_hwp(host) is False:
        return "hardware P-states (HWP) are off; enable them in the BIOS and in intel_pstate"
    return "reads work, so the firmware may block writes; check the SST settings in the BIOS"


def has_sys_admin(host: Host) -> bool | None:
    capabilities = _line(host, "/proc/self/status", "CapEff")
    return bool(int(capabilities, 16) >> _CAP_SYS_ADMIN & 1) if capabilities else None


def has_hwp(host: Host) -> bool | None:
    flags = _line(host, "/proc/cpuinfo", "flags")
    return "hwp" in flags.split() if flags else None


def cpu_model(host: Host) -> str | None:
    return _line(host, "/proc/cpuinfo", "model name")


def _line(host: Host, path: str, key: str) -> str | None:
    try:
        match = re.search(rf"^{key}\s*:\s*(.+)$", host.read_text(path), re.MULTILINE)
    except OSError:
        return None
    return match[1] if match else None
