"""Picks the driver for the interface that an SST device offers."""

from turboroom.core.sst.driver import Driver
from turboroom.core.sst.mailbox import Mailbox
from turboroom.core.sst.tpmi import Tpmi
from turboroom.core.sst.types import Port, SstUnsupported


def connect(port: Port, pause_seconds: float = 0.002) -> Driver:
    version, has_mailbox, has_mmio = Driver(port, pause_seconds).platform_info()
    if version in (2, 3):
        return Tpmi(port, version, pause_seconds)
    if version == 1 and has_mailbox:
        return Mailbox(port, has_mmio, pause_seconds)
    if version <= 1:
        raise SstUnsupported("no SST back end is registered with the driver")
    raise SstUnsupported(f"SST interface version {version} is not supported")
