"""Answers the requests of the kernel's TPMI back end."""

import errno
import struct
from collections.abc import Callable

from turboroom.emulator.device import MAX_BATCH, Device, failure, require
from turboroom.emulator.platform import Core, Platform, has_tf_switch
from turboroom.emulator.registers import (
    CP_ENABLED,
    CP_ORDERED,
    FEATURE_BF,
    FEATURE_TF,
    Punit,
    State,
)

COUNT_TPMI_INSTANCES = 0x8008FE05
CORE_POWER_STATE = 0xC008FE06
CLOS_PARAM = 0xC008FE07
CLOS_ASSOC = 0xC008FE08
PERF_LEVELS = 0xC008FE09
PERF_SET_FEATURE = 0x4008FE0B
GET_PERF_LEVEL_INFO = 0x8008FE0C
GET_PERF_LEVEL_CPU_MASK = 0x8008FE0D
GET_BASE_FREQ_INFO = 0x8008FE0E
GET_BASE_FREQ_CPU_MASK = 0x8008FE0F
GET_TURBO_FREQ_INFO = 0x8008FE10


def _padded(values: list[int], length: int) -> list[int]:
    return values + [0] * (length - len(values))


class TpmiDevice(Device):
    def __init__(self, platform: Platform, state: State) -> None:
        super().__init__(platform, state)
        self._handlers: dict[int, Callable[[bytearray], None]] = {
            COUNT_TPMI_INSTANCES: self._count_instances,
            CORE_POWER_STATE: self._core_power_state,
            CLOS_PARAM: self._clos_param,
            CLOS_ASSOC: self._clos_assoc,
            PERF_LEVELS: self._perf_levels,
            PERF_SET_FEATURE: self._set_feature,
            GET_PERF_LEVEL_INFO: self._level_info,
            GET_PERF_LEVEL_CPU_MASK: self._level_cpu_mask,
            GET_BASE_FREQ_INFO: self._base_freq_info,
            GET_BASE_FREQ_CPU_MASK: self._base_freq_cpu_mask,
            GET_TURBO_FREQ_INFO: self._turbo_freq_info,
        }

    def _platform_info(self) -> tuple[int, bool, bool]:
        return self._spec.api_version, False, False

    def _physical_id(self, core: Core, thread: int) -> int:
        return core.punit << 11 | core.id << 3 | thread

    def _back_end(self, request: int, buffer: bytearray) -> int:
        try:
            require(request in self._handlers, errno.ENOTTY)
            self._handlers[request](buffer)
        except (OSError, struct.error) as error:
            # The kernel's dispatcher drops the back end's error code.
            inner = getattr(error, "errno", errno.EFAULT)
            raise failure(inner if self._spec.inner_errors else errno.ENOTTY) from None
        return 0

    def _punit(self, socket: int, punit: int) -> Punit:
        require((socket, punit) in self.state.punits)
        return self.state.punits[socket, punit]

    def _at_level(self, buffer: bytearray, layout: str) -> tuple[Punit, bool]:
        """The punit that a request names, and whether its level is the one with TF and BF."""
        socket, punit, level = struct.unpack_from(layout, buffer)
        require(level <= self._spec.level)
        return self._punit(socket, punit), level == self._spec.level

    def _allow_write(self, needs_hwp: bool = False) -> None:
        require(not self._spec.write_blocked, errno.EPERM)
        require(not (needs_hwp and self._spec.hwp_disabled), errno.EFAULT)

    def _count_instances(self, buffer: bytearray) -> None:
        (socket,) = struct.unpack_from("<B", buffer)
        mask = sum(1 << punit for package, punit in self.state.punits if package == socket)
        require(mask)
        struct.pack_into("<BH", buffer, 1, mask.bit_length(), mask)

    def _core_power_state(self, buffer: bytearray) -> None:
        write, socket, punit_id, enable, _, ordered = struct.unpack_from("<6B", buffer)
        punit = self._punit(socket, punit_id)
        switches, has_cp = punit.core_power, not punit.spec.no_cp
        if not write:
            state = switches.read()
            struct.pack_into("<3B", buffer, 3, state & CP_ENABLED, has_cp, bool(state & CP_ORDERED))
            return
        self._allow_write(needs_hwp=True)
        require(enable <= 1 and ordered <= 1)
        if has_cp and not self._spec.ignores_switches:
            value = enable * CP_ENABLED | ordered * CP_ORDERED
            switches.write(value, self._spec.status_delay_reads)

    def _clos_param(self, buffer: bytearray) -> None:
        write, socket, punit_id, clos, least, most, weight = struct.unpack_from("<4BHHBx", buffer)
        punit = self._punit(socket, punit_id)
        require(clos <= 3)
        if not write:
            struct.pack_into("<HHB", buffer, 4, *punit.limits[clos])
            return
        self._allow_write()
        require(least // 100 <= 255 and most // 100 <= 255 and weight <= 15)
        punit.limits[clos] = (least // 100 * 100, most // 100 * 100, weight)

    def _clos_assoc(self, buffer: bytearray) -> None:
        count, write, punit_cpu_map = struct.unpack_from("<3H", buffer)
        require(1 <= count <= MAX_BATCH)
        require(punit_cpu_map, errno.EOPNOTSUPP)
        if write:
            self._allow_write()
        # Not atomic: the entries before a bad one stay applied.
        for offset in range(6, 6 + 6 * count, 6):
            socket, punit_id, core, clos = struct.unpack_from("<BBHH", buffer, offset)
            punit = self._punit(socket, punit_id)
            require(core <= 63 and clos <= 3)
            if write:
                punit.clos[core] = clos
            else:
                struct.pack_into("<H", buffer, offset + 4, punit.clos[core])

    def _perf_levels(self, buffer: bytearray) -> None:
        punit = self._punit(*struct.unpack_from("<BB", buffer))
        level = self._spec.level
        # Version 2 describes level 0 only; version 3 has a bit for each level.
        support = 1 << level if self._spec.api_version == 3 or level == 0 else 0
        has_tf, has_bf = has_tf_switch(punit.spec, self._spec), bool(punit.spec.bf_cpus)
        state = (level, 1, (2 << level) - 1, level, punit.features.read(), 0, 1)
        struct.pack_into("<9B", buffer, 2, *state, support * has_tf, support * has_bf)

    def _set_feature(self, buffer: bytearray) -> None:
        socket, punit_id, features = struct.unpack_from("<3B", buffer)
        punit = self._punit(socket, punit_id)
        self._allow_write(needs_hwp=True)
        require(features <= FEATURE_BF | FEATURE_TF)
        if not self._spec.ignores_switches:
            has = FEATURE_TF * has_tf_switch(punit.spec, self._spec)
            has |= FEATURE_BF * bool(punit.spec.bf_cpus)
            punit.features.write(features & has, self._spec.status_delay_reads)

    def _level_info(self, buffer: bytearray) -> None:
        punit, _ = self._at_level(buffer, "<BBH")
        mhz = self._spec.freq_mhz
        package = [mhz.base // 100, *[mhz.base] * 4, 350, 100, 6400, 0]
        core = [mhz.turbo, mhz.base, mhz.min, mhz.min]
        fabric = [2200, 1400, 0, 800]
        turbo = _padded([len(punit.cores)], 8) + _padded([mhz.all_core_turbo], 8) * 6
        struct.pack_into("<75H", buffer, 4, *package, *core, *fabric, 8, 6, *turbo)

    def _level_cpu_mask(self, buffer: bytearray) -> None:
        punit, _ = self._at_level(buffer, "<BBB")
        self._answer_mask(buffer, [core.id for core in punit.cores])

    def _base_freq_cpu_mask(self, buffer: bytearray) -> None:
        punit, in_use = self._at_level(buffer, "<BBB")
        self._answer_mask(buffer, [core.id for core in punit.cores if core.has_bf and in_use])

    def _answer_mask(self, buffer: bytearray, core_ids: list[int]) -> None:
        (punit_cpu_map,) = struct.unpack_from("<3xB20x", buffer)
        require(punit_cpu_map, errno.EOPNOTSUPP)
        struct.pack_into("<Q", buffer, 8, sum(1 << core_id for core_id in core_ids))

    def _base_freq_info(self, buffer: bytearray) -> None:
        punit, in_use = self._at_level(buffer, "<BBH")
        mhz = self._spec.freq_mhz
        figures = [mhz.base + 100, mhz.min, 100, 350] if punit.spec.bf_cpus and in_use else []
        struct.pack_into("<4H", buffer, 4, *_padded(figures, 4))

    def _turbo_freq_info(self, buffer: bytearray) -> None:
        punit, in_use = self._at_level(buffer, "<BBH")
        buckets = punit.spec.tf_buckets if in_use else []
        has_clip = in_use and has_tf_switch(punit.spec, self._spec)
        clips = [self._spec.freq_mhz.lp_clip if has_clip else 0] * 6
        counts = _padded([bucket.cores for bucket in buckets], 8)
        rows = _padded([bucket.mhz for bucket in buckets], 8) * 6
        struct.pack_into("<65H", buffer, 4, 6, 8, 6, *clips, *counts, *rows)
