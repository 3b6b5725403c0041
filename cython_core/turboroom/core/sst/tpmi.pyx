"""The TPMI interface of Granite Rapids and later."""

from libc.stdint cimport uint32_t
from libc.string cimport memset

cimport turboroom.core.sst.isst_abi as abi
from turboroom.core.sst.driver cimport Driver, check_limits, checked

from functools import partial

from turboroom.core.sst.types import (
    CLOS_COUNT,
    CONFIRM_READS,
    Bucket,
    CoreId,
    CorePower,
    Features,
    Limits,
    PunitId,
)


cdef list batches(list items):
    return [items[start:start + abi.MAX_BATCH] for start in range(0, len(items), abi.MAX_BATCH)]


cdef class Tpmi(Driver):
    cdef int api_version
    cdef dict punit_masks

    def __init__(self, port, int api_version, double pause_seconds):
        super().__init__(port, pause_seconds)
        self.api_version, self.punit_masks = api_version, {}

    def locate(self, package_of_cpu):
        return {
            cpu: CoreId(package_of_cpu[cpu], word >> 11 & 0x1F, word >> 3 & 0xFF)
            for cpu, word in self.physical_ids(package_of_cpu).items()
        }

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
            self.call(abi.ISST_COUNT_TPMI_INSTANCES, &count, sizeof(count), action)
            self.punit_masks[package] = count.valid_mask
        return self.punit_masks[package]

    cdef int address(self, where, unsigned char *socket, unsigned char *punit) except -1:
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
        self.call(abi.ISST_GET_PERF_LEVEL_INFO, &info, sizeof(info), action)
        # Version 2 describes level 0 alone; on another level, the level's own table decides.
        ask = self.api_version == 2 and level != 0
        has_tf = ask or levels.tf_support >> level & 1
        has_bf = ask or levels.bf_support >> level & 1
        buckets, clip_mhz = self.tf_table(punit, level) if has_tf else ((), 0)
        bf_cores = frozenset()
        if has_bf:
            bf_cores = self.cores_in_mask(abi.ISST_GET_BASE_FREQ_CPU_MASK, punit, level)
        ordinary = [info.turbo_mhz[0][index] for index in range(abi.BUCKETS)]
        return Features(
            core_power=bool(self.core_power_state(punit).supported),
            tf_switch=bool((buckets or clip_mhz) if ask else has_tf),
            tf_buckets=buckets,
            bf_cores=bf_cores,
            min_mhz=info.core_min_mhz,
            base_mhz=info.core_base_mhz,
            max_mhz=info.core_max_mhz,
            all_core_mhz=min(filter(None, ordinary), default=0),
            lp_clip_mhz=clip_mhz,
            core_ids=self.cores_in_mask(abi.ISST_GET_PERF_LEVEL_CPU_MASK, punit, level),
        )

    cdef abi.PerfLevels levels(self, punit) except *:
        cdef abi.PerfLevels levels
        memset(&levels, 0, sizeof(levels))
        self.address(punit, &levels.socket, &levels.punit)
        self.call(abi.ISST_PERF_LEVELS, &levels, sizeof(levels), f"read TF of {punit}")
        return levels

    cdef tuple tf_table(self, punit, int level):
        """The buckets and the low-priority clip, for the lightest instructions."""
        cdef abi.TurboFreqInfo info
        cdef int index
        memset(&info, 0, sizeof(info))
        self.address(punit, &info.socket, &info.punit)
        info.level = level
        action = f"read the TF buckets of {punit}"
        self.call(abi.ISST_GET_TURBO_FREQ_INFO, &info, sizeof(info), action)
        buckets = []
        for index in range(abi.BUCKETS):
            if info.core_counts[index] == 0:
                break
            buckets.append(Bucket(info.core_counts[index], info.hp_mhz[0][index]))
        return tuple(buckets), info.lp_clip_mhz[0]

    cdef frozenset cores_in_mask(self, uint32_t request, punit, int level):
        cdef abi.CoreMask cores
        memset(&cores, 0, sizeof(cores))
        self.address(punit, &cores.socket, &cores.punit)
        cores.level, cores.punit_cpu_map = level, 1
        self.call(request, &cores, sizeof(cores), f"list the cores of {punit}")
        return frozenset([core for core in range(64) if cores.mask >> core & 1])

    cdef abi.CorePowerState core_power_state(self, punit) except *:
        cdef abi.CorePowerState state
        memset(&state, 0, sizeof(state))
        self.address(punit, &state.socket, &state.punit)
        self.call(abi.ISST_CORE_POWER_STATE, &state, sizeof(state), f"read CP of {punit}")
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
        self.call(abi.ISST_CORE_POWER_STATE, &state, sizeof(state), action)
        self.confirm(partial(self.core_power, punit), wanted, CONFIRM_READS, action)

    def turbo(self, punit):
        return bool(self.levels(punit).feature_state & abi.FEATURE_TF)

    def set_turbo(self, punit, bint wanted):
        cdef abi.FeatureControl control
        self.address(punit, &control.socket, &control.punit)
        # One write replaces both features, so BF is read first and kept.
        control.feature = self.levels(punit).feature_state & abi.FEATURE_BF
        control.feature |= abi.FEATURE_TF if wanted else 0
        action = f"switch TF {'on' if wanted else 'off'} for {punit}"
        self.call(abi.ISST_PERF_SET_FEATURE, &control, sizeof(control), action)
        self.confirm(partial(self.turbo, punit), wanted, CONFIRM_READS, action)

    cdef abi.ClosParam clos_param(self, punit, clos) except *:
        cdef abi.ClosParam param
        memset(&param, 0, sizeof(param))
        self.address(punit, &param.socket, &param.punit)
        param.clos = checked(clos, CLOS_COUNT - 1, "the CLOS")
        return param

    def limits(self, punit, clos):
        cdef abi.ClosParam param = self.clos_param(punit, clos)
        self.call(abi.ISST_CLOS_PARAM, &param, sizeof(param), f"read CLOS {clos} of {punit}")
        return Limits(param.min_mhz, param.max_mhz, param.weight)

    def set_limits(self, punit, clos, wanted):
        cdef abi.ClosParam param = self.clos_param(punit, clos)
        check_limits(wanted)
        param.write = 1
        param.min_mhz, param.max_mhz, param.weight = wanted
        action = f"set the limits of CLOS {clos} for {punit}"
        self.call(abi.ISST_CLOS_PARAM, &param, sizeof(param), action)
        self.confirm(partial(self.limits, punit, clos), wanted, 1, action)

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
        self.call(abi.ISST_CLOS_ASSOC, &batch, size, action)
        return [batch.entries[index].clos for index in range(batch.count)]

    def associations(self, cores):
        found = {}
        for batch in batches(list(cores)):
            found.update(zip(batch, self.clos_assoc([(core, 0) for core in batch], False)))
        return found

    def associate(self, clos_of_core):
        self.check_moves(clos_of_core)
        for batch in batches(list(clos_of_core.items())):
            self.clos_assoc(batch, True)
        self.confirm_moves(clos_of_core)
