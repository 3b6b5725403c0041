"""Answers the requests of the kernel's mailbox and MMIO back ends, and plays their firmware."""

import errno

from turboroom.emulator.device import Device, failure, require
from turboroom.emulator.platform import Core, Platform
from turboroom.emulator.registers import CP_ENABLED, FEATURE_BF, FEATURE_TF, Punit, State

IO_CMD = 0x4008FE02
MBOX_COMMAND = 0xC008FE03

WRITE = 0x100
# What the driver lets through to the firmware.
_SUB_COMMANDS = {
    0x7F: {*range(0x0D), 0x10, 0x11, 0x12, 0x20, 0x21, 0x22, 0x23},
    0xD0: {0, 1, 2, 3},
    0x94: {3},
    0x95: {3},
}
_LIMITS, _ASSOCIATIONS, _LAST_REGISTER = 0x08, 0x20, 0x11C


def _half(values: list[int], half: int) -> int:
    return int.from_bytes(bytes(values[4 * half : 4 * half + 4]), "little")


class MailboxDevice(Device):
    def __init__(self, platform: Platform, state: State) -> None:
        super().__init__(platform, state)
        self._command_count = 0

    def _platform_info(self) -> tuple[int, bool, bool]:
        return 1, True, not self._spec.no_mmio

    def _physical_id(self, core: Core, thread: int) -> int:
        return core.id << 1 | thread

    def _back_end(self, request: int, buffer: bytearray) -> int:
        if request == MBOX_COMMAND:
            return self._batch(buffer, 4, "<4IHHI", self._mailbox)
        require(request == IO_CMD and not self._spec.no_mmio, errno.ENOTTY)
        return self._batch(buffer, 4, "<4I", self._mmio)

    def _punit(self, cpu: int) -> Punit:
        require(cpu in self._core_of and cpu not in self.state.offline)
        return self.state.punits[self._core_of[cpu].package, 0]

    def _mmio(self, write: int, cpu: int, register: int, value: int) -> tuple[int, ...]:
        punit = self._punit(cpu)
        require(register % 4 == 0 and 4 <= register <= _LAST_REGISTER)
        require(not (write and self._spec.write_blocked), errno.EPERM)
        word = value if write else None
        if register >= _ASSOCIATIONS:
            value = self._association(punit, (register - _ASSOCIATIONS) // 4, word)
        elif _LIMITS <= register < _LIMITS + 16:
            value = self._limits(punit, (register - _LIMITS) // 4, word)
        else:
            value = 0
        return write, cpu, register, value

    def _association(self, punit: Punit, core: int, word: int | None) -> int:
        if word is not None:
            punit.clos[core] = word >> 16 & 3
        return punit.clos[core] << 16

    def _limits(self, punit: Punit, clos: int, word: int | None) -> int:
        if word is not None:
            punit.limits[clos] = ((word >> 8 & 255) * 100, (word >> 16 & 255) * 100, word >> 4 & 15)
            punit.energy_preferences[clos] = word & 15
        least, most, weight = punit.limits[clos]
        return most // 100 << 16 | least // 100 << 8 | weight << 4 | punit.energy_preferences[clos]

    def _mailbox(
        self, cpu: int, parameter: int, data: int, _: int, command: int, sub: int, zero: int
    ) -> tuple[int, ...]:
        punit = self._punit(cpu)
        require(sub in _SUB_COMMANDS.get(command, ()))
        self._command_count += 1
        busy_every = self._spec.busy_every
        require(not busy_every or self._command_count % busy_every, errno.EBUSY)
        if command == 0x7F:
            answer = self._profile(punit, sub, data)
        elif command == 0xD0:
            answer = self._clos(punit, sub, parameter & 0xFF, data if parameter & WRITE else None)
        else:
            if command == 0x95:
                self._allow(True)
                punit.pm_config = data >> 16 & 1
            answer = punit.pm_config << 16 | (not punit.spec.no_cp)
        return cpu, parameter, data, answer, command, sub, zero

    def _allow(self, condition: object) -> None:
        """The firmware gives no reason for refusing a write."""
        require(condition and not self._spec.write_blocked, errno.ENXIO)

    def _clos(self, punit: Punit, sub: int, index: int, word: int | None) -> int:
        require(not punit.spec.no_cp, errno.ENXIO)
        if word is not None:
            self._allow(True)
        if sub == 0 and index < 64:
            return self._association(punit, index, word)
        if sub == 1 and index < 4:
            return self._limits(punit, index, word)
        require(sub == 2, errno.ENXIO)
        if word is None:
            return punit.core_power.read() << 1
        value = word >> 1 & 3
        self._allow(not self._spec.hwp_disabled)
        self._allow(value & CP_ENABLED or not punit.features.settled & FEATURE_TF)
        if not self._spec.ignores_switches:
            punit.core_power.write(value, self._spec.status_delay_reads)
        return 0

    def _profile(self, punit: Punit, sub: int, data: int) -> int:
        spec, mhz = self._spec, self._spec.freq_mhz
        if sub == 0x00:
            return 1 << 31 | spec.level << 16 | spec.level << 8 | 1
        if sub == 0x02:
            return self._set_features(punit, tf=bool(data >> 16 & 1), bf=bool(data >> 17 & 1))
        level, half = data & 0xFF, data >> 8 & 1
        require(level <= spec.level, errno.ENXIO)
        buckets = punit.spec.tf_buckets if level == spec.level else []
        bf_mask = sum(1 << core.id for core in punit.cores if core.has_bf and level == spec.level)
        match sub:
            case 0x01:
                on = punit.features.read()
                state = bool(on & FEATURE_TF) << 16 | bool(on & FEATURE_BF) << 17
                return state | bool(buckets) | bool(bf_mask) << 1
            case 0x03:
                return mhz.base // 100 << 16 | 350
            case 0x04 | 0x05 | 0x09 | 0x0A | 0x0B | 0x0C:
                return (
                    0  # Power, temperature, memory and uncore figures, which nothing here models.
                )
            case 0x06:
                return sum(1 << core.id for core in punit.cores) >> 32 * half & 0xFFFFFFFF
            case 0x07:
                return _half([mhz.all_core_turbo // 100] * 8, half)
            case 0x10:
                return _half([bucket.cores for bucket in buckets], half)
            case 0x11:
                return _half([bucket.mhz // 100 for bucket in buckets], half)
            case 0x12:
                return _half([mhz.lp_clip // 100] * 3, 0)
            case 0x20:
                return bf_mask >> 32 * half & 0xFFFFFFFF
            case 0x21:
                return _half([mhz.min // 100, mhz.base // 100 + 1], 0)
        raise failure(errno.ENXIO)

    def _set_features(self, punit: Punit, tf: bool, bf: bool) -> int:
        self._allow(not self._spec.hwp_disabled)
        self._allow(not tf or (punit.spec.tf_buckets and punit.core_power.settled & CP_ENABLED))
        self._allow(not bf or punit.spec.bf_cpus)
        if not self._spec.ignores_switches:
            punit.features.write(tf * FEATURE_TF | bf * FEATURE_BF, self._spec.status_delay_reads)
        return 0
