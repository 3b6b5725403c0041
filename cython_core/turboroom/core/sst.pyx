"""Intel Speed Select requests: packs the structs, checks each value and confirms each write.

Older drivers let an oversized value spill into the neighbouring register fields, and a write that
succeeds may still be ignored by the firmware. So nothing is left to the driver's checks.
"""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

cimport turboroom.core.isst_abi as abi

import time

from turboroom.core.sst_types import (
    CLOS_COUNT,
    NO_LIMIT_MHZ,
    STEP_MHZ,
    Bucket,
    CoreId,
    CorePower,
    Features,
    Limits,
    PunitId,
    SstError,
    SstUnsupported,
)

# CP and TF are read from a status register that the firmware updates some time after the write.
CONFIRM_READS = 50


def connect(port, double pause_seconds=0.002):
    """Return the driver for the interface that the device offers."""
    cdef abi.PlatformInfo info
    memset(&info, 0, sizeof(info))
    call(port, abi.ISST_GET_PLATFORM_INFO, &info, sizeof(info), "read the platform information")
    if info.api_version in (2, 3):
        return Tpmi(port, info.api_version, pause_seconds)
    if info.api_version == 0:
        raise SstUnsupported("no SST back end is registered with the driver")
    raise SstUnsupported(f"SST interface version {info.api_version} is not supported")


cdef int call(port, uint32_t request, void *data, size_t size, str action) except -1:
    """Send `size` bytes, and copy the answer back over them."""
    cdef bytearray buffer = (<char *>data)[:size]
    try:
        result = port.ioctl(request, buffer)
    except OSError as error:
        raise SstError(f"could not {action}: {error.strerror}", error.errno) from error
    memcpy(data, <char *>buffer, size)
    return result


cdef int checked(value, int most, str name) except -1:
    if not 0 <= value <= most:
        raise ValueError(f"{name} is {value}; it must be 0 to {most}")
    return value


cdef int checked_mhz(value, str name) except -1:
    if checked(value, NO_LIMIT_MHZ, name) % STEP_MHZ:
        raise ValueError(f"{name} is {value}; it must be a multiple of {STEP_MHZ}")
    return value


cdef list batches(list items):
    return [items[start:start + abi.MAX_BATCH] for start in range(0, len(items), abi.MAX_BATCH)]


cdef class Tpmi:
    """The interface of Granite Rapids and later. Calls must not overlap."""

    cdef object port
    cdef int api_version
    cdef double pause_seconds
    cdef dict punit_masks

    def __init__(self, port, int api_version, double pause_seconds):
        self.port, self.api_version, self.pause_seconds = port, api_version, pause_seconds
        self.punit_masks = {}

    def locate(self, package_of_cpu):
        """Map CPUs to their cores. The CPUs must be online: others yield stale values."""
        cdef abi.CpuMaps maps
        cdef int index, done
        cdef uint32_t word
        cores = {}
        waiting = list(package_of_cpu)
        while waiting:
            memset(&maps, 0, sizeof(maps))
            maps.count = min(len(waiting), abi.MAX_BATCH)
            for index in range(maps.count):
                maps.entries[index].logical_cpu = waiting[index]
            size = sizeof(maps.count) + maps.count * sizeof(abi.CpuMap)
            # A short count hides its cause; sending the rest again brings that out.
            done = call(self.port, abi.ISST_GET_PHY_ID, &maps, size, f"locate CPU {waiting[0]}")
            if done == 0:
                raise SstError(f"the driver did not locate CPU {waiting[0]}")
            for index in range(done):
                cpu, word = waiting[index], maps.entries[index].physical_cpu
                if word == 0xFFFFFFFFu:
                    raise SstError(f"the driver could not read the core id of CPU {cpu}")
                cores[cpu] = CoreId(package_of_cpu[cpu], (word >> 11) & 0x1F, (word >> 3) & 0xFF)
            del waiting[:done]
        return cores

    def punits(self, package):
        """The package's valid punits, IO dies included."""
        mask = self.punit_mask(package)
        return [PunitId(package, punit) for punit in range(16) if mask >> punit & 1]

    cdef int punit_mask(self, package) except -1:
        cdef abi.InstanceCount count
        if package not in self.punit_masks:
            memset(&count, 0, sizeof(count))
            count.socket = checked(package, 255, "the package")
            action = f"list the punits of package {package}"
            call(self.port, abi.ISST_COUNT_TPMI_INSTANCES, &count, sizeof(count), action)
            self.punit_masks[package] = count.valid_mask
        return self.punit_masks[package]

    cdef int address(self, where, unsigned char *socket, unsigned char *punit) except -1:
        # No driver version checks an association against the holes in the mask.
        if not self.punit_mask(where.package) >> checked(where.punit, 15, "the punit") & 1:
            raise ValueError(f"package {where.package} has no punit {where.punit}")
        socket[0], punit[0] = where.package, where.punit
        return 0

    def features(self, punit):
        cdef abi.PerfLevels levels = self.levels(punit)
        cdef abi.LevelInfo info
        cdef int level = levels.current_level
        memset(&info, 0, sizeof(info))
        info.socket, info.punit, info.level = levels.socket, levels.punit, level
        action = f"read the frequencies of {punit}"
        call(self.port, abi.ISST_GET_PERF_LEVEL_INFO, &info, sizeof(info), action)
        # Version 2 describes level 0 alone; on another level, the level's own table decides.
        ask = self.api_version == 2 and level != 0
        has_tf = ask or levels.tf_support >> level & 1
        has_bf = ask or levels.bf_support >> level & 1
        return Features(
            core_power=bool(self.core_power_state(punit).supported),
            tf_buckets=self.tf_buckets(punit, level) if has_tf else (),
            bf_cores=self.bf_cores(punit, level) if has_bf else frozenset(),
            min_mhz=info.core_min_mhz,
            base_mhz=info.core_base_mhz,
            max_mhz=info.core_max_mhz,
        )

    cdef abi.PerfLevels levels(self, punit) except *:
        cdef abi.PerfLevels levels
        memset(&levels, 0, sizeof(levels))
        self.address(punit, &levels.socket, &levels.punit)
        call(self.port, abi.ISST_PERF_LEVELS, &levels, sizeof(levels), f"read TF of {punit}")
        return levels

    cdef tuple tf_buckets(self, punit, int level):
        cdef abi.TurboFreqInfo info
        cdef int index
        memset(&info, 0, sizeof(info))
        self.address(punit, &info.socket, &info.punit)
        info.level = level
        action = f"read the TF buckets of {punit}"
        call(self.port, abi.ISST_GET_TURBO_FREQ_INFO, &info, sizeof(info), action)
        buckets = []
        for index in range(abi.BUCKETS):
            if info.core_counts[index] == 0:
                break
            buckets.append(Bucket(info.core_counts[index], info.hp_mhz[0][index]))
        return tuple(buckets)

    cdef frozenset bf_cores(self, punit, int level):
        cdef abi.CoreMask cores
        memset(&cores, 0, sizeof(cores))
        self.address(punit, &cores.socket, &cores.punit)
        cores.level, cores.punit_cpu_map = level, 1
        action = f"read the BF cores of {punit}"
        call(self.port, abi.ISST_GET_BASE_FREQ_CPU_MASK, &cores, sizeof(cores), action)
        return frozenset([core for core in range(64) if cores.mask >> core & 1])

    cdef int confirm(self, read, punit, wanted, str action) except -1:
        for _ in range(CONFIRM_READS):
            if read(punit) == wanted:
                return 0
            time.sleep(self.pause_seconds)
        raise SstError(f"the request to {action} was accepted but did not take effect")

    cdef abi.CorePowerState core_power_state(self, punit) except *:
        cdef abi.CorePowerState state
        memset(&state, 0, sizeof(state))
        self.address(punit, &state.socket, &state.punit)
        call(self.port, abi.ISST_CORE_POWER_STATE, &state, sizeof(state), f"read CP of {punit}")
        return state

    def core_power(self, punit):
        cdef abi.CorePowerState state = self.core_power_state(punit)
        return CorePower(bool(state.enable), bool(state.ordered))

    def set_core_power(self, punit, wanted):
        cdef abi.CorePowerState state
        memset(&state, 0, sizeof(state))
        self.address(punit, &state.socket, &state.punit)
        state.write = 1
        state.enable = checked(wanted.enabled, 1, "the CP switch")
        state.ordered = checked(wanted.ordered, 1, "the priority type")
        action = f"switch CP {'on' if wanted.enabled else 'off'} for {punit}"
        call(self.port, abi.ISST_CORE_POWER_STATE, &state, sizeof(state), action)
        self.confirm(self.core_power, punit, wanted, action)

    def turbo(self, punit):
        return bool(self.levels(punit).feature_state & abi.FEATURE_TF)

    def set_turbo(self, punit, bint wanted):
        cdef abi.FeatureControl control
        self.address(punit, &control.socket, &control.punit)
        # One write replaces both features, so BF is read first and kept.
        control.feature = self.levels(punit).feature_state & abi.FEATURE_BF
        control.feature |= abi.FEATURE_TF if wanted else 0
        action = f"switch TF {'on' if wanted else 'off'} for {punit}"
        call(self.port, abi.ISST_PERF_SET_FEATURE, &control, sizeof(control), action)
        self.confirm(self.turbo, punit, wanted, action)

    cdef abi.ClosParam clos_param(self, punit, clos) except *:
        cdef abi.ClosParam param
        memset(&param, 0, sizeof(param))
        self.address(punit, &param.socket, &param.punit)
        param.clos = checked(clos, CLOS_COUNT - 1, "the CLOS")
        return param

    def limits(self, punit, clos):
        cdef abi.ClosParam param = self.clos_param(punit, clos)
        call(self.port, abi.ISST_CLOS_PARAM, &param, sizeof(param), f"read CLOS {clos} of {punit}")
        return Limits(param.min_mhz, param.max_mhz, param.weight)

    def set_limits(self, punit, clos, wanted):
        """Any value that the register can hold is taken, so that what was found can be put back."""
        cdef abi.ClosParam param = self.clos_param(punit, clos)
        param.write = 1
        param.min_mhz = checked_mhz(wanted.min_mhz, "the minimum")
        param.max_mhz = checked_mhz(wanted.max_mhz, "the maximum")
        param.weight = checked(wanted.weight, 15, "the weight")
        action = f"set the limits of CLOS {clos} for {punit}"
        call(self.port, abi.ISST_CLOS_PARAM, &param, sizeof(param), action)
        if self.limits(punit, clos) != wanted:
            raise SstError(f"the request to {action} was accepted but did not take effect")

    cdef list clos_assoc(self, list moves, bint write):
        cdef abi.ClosAssocs batch
        cdef abi.ClosAssoc *entry
        cdef int index
        memset(&batch, 0, sizeof(batch))
        batch.count, batch.write, batch.punit_cpu_map = len(moves), write, 1
        for index, (core, clos) in enumerate(moves):
            entry = &batch.entries[index]
            self.address(core, &entry.socket, &entry.punit)
            entry.core, entry.clos = checked(core.core, 63, "the core id"), clos
        size = sizeof(batch) - (abi.MAX_BATCH - batch.count) * sizeof(abi.ClosAssoc)
        action = f"{'set' if write else 'read'} the CLOS of {len(moves)} cores"
        call(self.port, abi.ISST_CLOS_ASSOC, &batch, size, action)
        return [batch.entries[index].clos for index in range(batch.count)]

    def associations(self, cores):
        found = {}
        for batch in batches(list(cores)):
            found.update(zip(batch, self.clos_assoc([(core, 0) for core in batch], False)))
        return found

    def associate(self, clos_of_core):
        """Move cores, in the given order. After a failure, any part of them may have moved."""
        cdef unsigned char socket, punit
        for core, clos in clos_of_core.items():
            self.address(core, &socket, &punit)
            checked(core.core, 63, "the core id")
            checked(clos, CLOS_COUNT - 1, "the CLOS")
        for batch in batches(list(clos_of_core.items())):
            self.clos_assoc(batch, True)
        found = self.associations(clos_of_core)
        stuck = sum([found[core] != clos for core, clos in clos_of_core.items()])
        if stuck:
            raise SstError(f"a new CLOS was accepted but did not take effect for {stuck} cores")
