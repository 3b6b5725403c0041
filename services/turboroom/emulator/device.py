"""Answers the requests of /dev/isst_interface that do not depend on the back end.

The layouts are spelled out in this package apart from the Cython structs, so that each checks the
other.
"""

import abc
import errno
import os
import struct
from collections.abc import Callable

from turboroom.emulator.platform import Core, Platform
from turboroom.emulator.registers import State

MAX_BATCH = 64

GET_PLATFORM_INFO = 0x8008FE00
GET_PHY_ID = 0xC008FE01
MSR_COMMAND = 0xC008FE04

_MSRS = (0x54, 0x1AD, 0x1AE, 0x1AF, 0x64B)


def failure(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def require(condition: object, code: int = errno.EINVAL) -> None:
    if not condition:
        raise failure(code)


class Device(abc.ABC):
    def __init__(self, platform: Platform, state: State) -> None:
        self.state = state
        self._spec = platform.spec
        self._core_of = {cpu: core for core in platform.cores for cpu in core.threads}

    @abc.abstractmethod
    def _platform_info(self) -> tuple[int, bool, bool]:
        """The API version, and whether there are a mailbox and MMIO."""

    @abc.abstractmethod
    def _physical_id(self, core: Core, thread: int) -> int: ...

    @abc.abstractmethod
    def _back_end(self, request: int, buffer: bytearray) -> int: ...

    def ioctl(self, request: int, buffer: bytearray) -> int:
        request &= 0xFFFFFFFF  # Some callers pass it sign-extended.
        try:
            if request == GET_PLATFORM_INFO:
                version, mailbox, mmio = self._platform_info()
                struct.pack_into("<HHHBB", buffer, 0, version, 1, MAX_BATCH, mailbox, mmio)
                return 0
            if request == GET_PHY_ID:
                return self._batch(buffer, 4, "<II", self._map_cpu)
            if request == MSR_COMMAND:
                return self._batch(buffer, 8, "<IIQQ", self._msr)
            return self._back_end(request, buffer)
        except struct.error:
            raise failure(errno.EFAULT) from None

    def _batch(
        self, buffer: bytearray, start: int, layout: str, run: Callable[..., tuple[int, ...]]
    ) -> int:
        """Entries run in order until one fails. Only a failure of the first gives an errno."""
        (count,) = struct.unpack_from("<I", buffer)
        require(1 <= count <= MAX_BATCH)
        count = min(count, self._spec.batch_limit or count)
        for done in range(count):
            offset = start + done * struct.calcsize(layout)
            try:
                answer = run(*struct.unpack_from(layout, buffer, offset))
            except OSError:
                if done:
                    return done
                raise
            struct.pack_into(layout, buffer, offset, *answer)
        return int(count)

    def _map_cpu(self, cpu: int, _: int) -> tuple[int, int]:
        require(cpu <= max(self._core_of))
        core = self._core_of.get(cpu)
        return cpu, self._physical_id(core, core.threads.index(cpu)) if core else 0

    def _msr(self, write: int, cpu: int, address: int, value: int) -> tuple[int, ...]:
        require(cpu in self._core_of and address in _MSRS)
        require(cpu not in self.state.offline, errno.ENXIO)
        if write:
            self.state.msrs[f"{cpu}:{address}"] = value
        default = self._map_cpu(cpu, 0)[1] if address == 0x54 else 0
        return write, cpu, address, self.state.msrs.get(f"{cpu}:{address}", default)
