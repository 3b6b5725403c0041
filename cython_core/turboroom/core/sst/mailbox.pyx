"""The mailbox and MMIO interface, of Cascade Lake to Emerald Rapids. A package is one punit."""

from libc.stdint cimport uint32_t

cimport turboroom.core.sst.isst_abi as abi
from turboroom.core.sst.driver cimport Driver, check_limits, checked

import contextlib
import errno
from functools import partial

from turboroom.core.sst.types import (
    CLOS_COUNT,
    CONFIRM_READS,
    STEP_MHZ,
    Bucket,
    CoreId,
    CorePower,
    Features,
    Limits,
    PunitId,
    SstError,
)

# Mailbox commands, as command << 8 | sub-command.
cdef enum:
    GET_LEVELS = 0x7F00
    GET_FEATURES = 0x7F01
    SET_FEATURES = 0x7F02
    GET_CORES = 0x7F06
    GET_TURBO_RATIOS = 0x7F07
    GET_TF_COUNTS = 0x7F10
    GET_TF_RATIOS = 0x7F11
    GET_TF_CLIPS = 0x7F12
    GET_BF_CORES = 0x7F20
    GET_PM_CONFIG = 0x9403
    SET_PM_CONFIG = 0x9503
    CLOS_ASSOCIATION = 0xD000
    CLOS_LIMITS = 0xD001
    CLOS_CONFIG = 0xD002

cdef enum:
    WRITE = 0x100  # In the parameter of a CLOS command.
    HAS_TF = 1 << 0
    HAS_BF = 1 << 1
    TF_ON = 1 << 16
    BF_ON = 1 << 17
    HAS_CP = 1 << 0
    PM_ON = 1 << 16
    CLOS_ON = 1 << 1
    CLOS_ORDERED = 1 << 2
    # Where MMIO has the words of CLOS_LIMITS and CLOS_ASSOCIATION.
    LIMITS_REGISTERS = 0x08
    ASSOCIATION_REGISTERS = 0x20


cdef class Mailbox(Driver):
    cdef bint has_mmio
    cdef dict cpu_of_package

    def __init__(self, port, bint has_mmio, double pause_seconds):
        super().__init__(port, pause_seconds)
        self.has_mmio, self.cpu_of_package = has_mmio, {}

    def locate(self, package_of_cpu):
        # Each command goes to an online CPU of its package.
        self.cpu_of_package = {package: cpu for cpu, package in reversed(package_of_cpu.items())}
        return {
            cpu: CoreId(package_of_cpu[cpu], word >> 9 & 0x1F, word >> 1 & 0xFF)
            for cpu, word in self.physical_ids(package_of_cpu).items()
        }

    def punits(self, package):
        return [PunitId(package, 0)] if package in self.cpu_of_package else []

    cdef int cpu_for(self, where) except -1:
        if where.punit != 0 or where.package not in self.cpu_of_package:
            raise ValueError(f"package {where.package} has no punit {where.punit}")
        return self.cpu_of_package[where.package]

    cdef list send_all(self, int command, list messages, str action):
        """Each message is a punit or core, a parameter and a word."""
        cdef bytearray memory = bytearray(len(messages) * sizeof(abi.MboxCommand))
        cdef abi.MboxCommand *entries = <abi.MboxCommand *><char *>memory
        cdef int index, count = len(messages)
        for index, (where, parameter, word) in enumerate(messages):
            entries[index].logical_cpu = self.cpu_for(where)
            entries[index].command, entries[index].sub_command = command >> 8, command & 0xFF
            entries[index].parameter, entries[index].req_data = parameter, word
        self.call_batch(abi.ISST_MBOX_COMMAND, entries, sizeof(abi.MboxCommand), count, action)
        return [entries[index].resp_data for index in range(count)]

    cdef object send(self, punit, int command, uint32_t word, str action, uint32_t parameter=0):
        return self.send_all(command, [(punit, parameter, word)], f"{action} {punit}")[0]

    cdef object ask(self, punit, int command, uint32_t word, str action):
        """0 if the firmware does not know the command."""
        try:
            return self.send(punit, command, word, action)
        except SstError as error:
            if error.errno != errno.ENXIO:
                raise
        return 0

    cdef list clos_words(self, int command, list places, bint write, str action):
        """Read or write words of limits or associations. A place is where, an index and a word."""
        if not self.has_mmio:
            flag = WRITE if write else 0
            return self.send_all(command, [(at, i | flag, word) for at, i, word in places], action)
        cdef bytearray memory = bytearray(len(places) * sizeof(abi.IoCommand))
        cdef abi.IoCommand *entries = <abi.IoCommand *><char *>memory
        cdef int index, count = len(places)
        cdef int first = LIMITS_REGISTERS if command == CLOS_LIMITS else ASSOCIATION_REGISTERS
        for index, (where, place, word) in enumerate(places):
            entries[index].write, entries[index].logical_cpu = write, self.cpu_for(where)
            entries[index].reg, entries[index].value = first + 4 * place, word
        self.call_batch(abi.ISST_IO_CMD, entries, sizeof(abi.IoCommand), count, action)
        return [entries[index].value for index in range(count)]

    cdef int level(self, punit) except -1:
        return self.ask(punit, GET_LEVELS, 0, "read the level of") >> 16 & 0xFF

    def features(self, punit):
        cdef int level = self.level(punit)
        supported = self.ask(punit, GET_FEATURES, level, "read the features of")
        buckets, bf_cores, clip = [], frozenset(), 0
        if supported & HAS_TF:
            counts = self.both_halves(punit, GET_TF_COUNTS, level).to_bytes(8, "little")
            ratios = self.both_halves(punit, GET_TF_RATIOS, level).to_bytes(8, "little")
            for count, ratio in zip(counts.partition(b"\0")[0], ratios):
                buckets.append(Bucket(count, ratio * STEP_MHZ))
            clip = self.ask(punit, GET_TF_CLIPS, level, "read the features of") & 0xFF
        if supported & HAS_BF:
            mask = self.both_halves(punit, GET_BF_CORES, level)
            bf_cores = frozenset([core for core in range(64) if mask >> core & 1])
        has_cp = self.ask(punit, GET_PM_CONFIG, 0, "read CP of") & HAS_CP
        ordinary = self.halves_if_known(punit, GET_TURBO_RATIOS, level).to_bytes(8, "little")
        cores = self.halves_if_known(punit, GET_CORES, level)
        return Features(
            core_power=bool(has_cp),
            tf_switch=bool(buckets),
            tf_buckets=tuple(buckets),
            bf_cores=bf_cores,
            min_mhz=0,
            base_mhz=0,
            max_mhz=0,
            all_core_mhz=min(filter(None, ordinary), default=0) * STEP_MHZ,
            lp_clip_mhz=clip * STEP_MHZ,
            core_ids=frozenset([core for core in range(64) if cores >> core & 1]),
        )

    cdef object both_halves(self, punit, int command, int level):
        halves = [(punit, 0, level), (punit, 0, level | 1 << 8)]
        low, high = self.send_all(command, halves, f"read the features of {punit}")
        return low | high << 32

    cdef object halves_if_known(self, punit, int command, int level):
        action = "read the features of"
        low = self.ask(punit, command, level, action)
        return low | self.ask(punit, command, level | 1 << 8, action) << 32

    def core_power(self, punit):
        word = self.send(punit, CLOS_CONFIG, 0, "read CP of")
        return CorePower(bool(word & CLOS_ON), bool(word & CLOS_ORDERED))

    def set_core_power(self, punit, wanted):
        bits = CLOS_ON * checked(wanted.enabled, 1, "the CP switch")
        bits |= CLOS_ORDERED * checked(wanted.ordered, 1, "the priority type")
        action = f"switch CP {'on' if wanted.enabled else 'off'} for"
        word = self.send(punit, CLOS_CONFIG, 0, "read CP of")
        self.announce_core_power(punit, wanted.enabled)
        try:
            self.send(punit, CLOS_CONFIG, word & ~(CLOS_ON | CLOS_ORDERED) | bits, action, WRITE)
        except SstError:
            self.announce_core_power(punit, word & CLOS_ON)
            raise
        self.confirm(partial(self.core_power, punit), wanted, CONFIRM_READS, f"{action} {punit}")

    cdef int announce_core_power(self, punit, bint on) except -1:
        # Not every firmware has this second switch; the CLOS switch is the one that is confirmed.
        with contextlib.suppress(SstError):
            self.send(punit, SET_PM_CONFIG, PM_ON if on else 0, "set the power configuration of")
        return 0

    cdef object feature_word(self, punit):
        return self.send(punit, GET_FEATURES, self.level(punit), "read TF of")

    def turbo(self, punit):
        return bool(self.feature_word(punit) & TF_ON)

    def set_turbo(self, punit, bint wanted):
        action = f"switch TF {'on' if wanted else 'off'} for"
        word = self.feature_word(punit) & BF_ON | (TF_ON if wanted else 0)
        self.send(punit, SET_FEATURES, word, action)
        self.confirm(partial(self.turbo, punit), wanted, CONFIRM_READS, f"{action} {punit}")

    cdef object limits_word(self, punit, clos):
        place = (punit, checked(clos, CLOS_COUNT - 1, "the CLOS"), 0)
        return self.clos_words(CLOS_LIMITS, [place], False, f"read CLOS {clos} of {punit}")[0]

    def limits(self, punit, clos):
        word = self.limits_word(punit, clos)
        return Limits((word >> 8 & 0xFF) * STEP_MHZ, (word >> 16 & 0xFF) * STEP_MHZ, word >> 4 & 15)

    def set_limits(self, punit, clos, wanted):
        check_limits(wanted)
        # The lowest four bits are the energy preference, which is not ours to change.
        word = self.limits_word(punit, clos) & 15 | wanted.weight << 4
        word |= wanted.min_mhz // STEP_MHZ << 8 | wanted.max_mhz // STEP_MHZ << 16
        action = f"set the limits of CLOS {clos} for {punit}"
        self.clos_words(CLOS_LIMITS, [(punit, clos, word)], True, action)
        self.confirm(partial(self.limits, punit, clos), wanted, 1, action)

    def associations(self, cores):
        places = [(core, checked(core.core, 63, "the core id"), 0) for core in cores]
        action = f"read the CLOS of {len(places)} cores"
        words = self.clos_words(CLOS_ASSOCIATION, places, False, action)
        return {place[0]: word >> 16 & 3 for place, word in zip(places, words)}

    def associate(self, clos_of_core):
        self.check_moves(clos_of_core)
        places = [(core, core.core, clos << 16) for core, clos in clos_of_core.items()]
        self.clos_words(CLOS_ASSOCIATION, places, True, f"set the CLOS of {len(places)} cores")
        self.confirm_moves(clos_of_core)
