# The ABI of /dev/isst_interface. Declared here because older kernel headers lack TPMI.
# Natural C alignment gives the kernel's layouts.

from libc.stdint cimport int8_t, uint8_t, uint16_t, uint32_t, uint64_t

# The size bits of these numbers always say 8, and the direction bits are unreliable.
cdef extern from *:
    """
    #define ISST_GET_PLATFORM_INFO       0x8008FE00u
    #define ISST_GET_PHY_ID              0xC008FE01u
    #define ISST_IO_CMD                  0x4008FE02u
    #define ISST_MBOX_COMMAND            0xC008FE03u
    #define ISST_COUNT_TPMI_INSTANCES    0x8008FE05u
    #define ISST_CORE_POWER_STATE        0xC008FE06u
    #define ISST_CLOS_PARAM              0xC008FE07u
    #define ISST_CLOS_ASSOC              0xC008FE08u
    #define ISST_PERF_LEVELS             0xC008FE09u
    #define ISST_PERF_SET_FEATURE        0x4008FE0Bu
    #define ISST_GET_PERF_LEVEL_INFO     0x8008FE0Cu
    #define ISST_GET_PERF_LEVEL_CPU_MASK 0x8008FE0Du
    #define ISST_GET_BASE_FREQ_CPU_MASK  0x8008FE0Fu
    #define ISST_GET_TURBO_FREQ_INFO     0x8008FE10u
    """
    const uint32_t ISST_GET_PLATFORM_INFO
    const uint32_t ISST_GET_PHY_ID
    const uint32_t ISST_IO_CMD
    const uint32_t ISST_MBOX_COMMAND
    const uint32_t ISST_COUNT_TPMI_INSTANCES
    const uint32_t ISST_CORE_POWER_STATE
    const uint32_t ISST_CLOS_PARAM
    const uint32_t ISST_CLOS_ASSOC
    const uint32_t ISST_PERF_LEVELS
    const uint32_t ISST_PERF_SET_FEATURE
    const uint32_t ISST_GET_PERF_LEVEL_INFO
    const uint32_t ISST_GET_PERF_LEVEL_CPU_MASK
    const uint32_t ISST_GET_BASE_FREQ_CPU_MASK
    const uint32_t ISST_GET_TURBO_FREQ_INFO

cdef enum:
    MAX_BATCH = 64
    BUCKETS = 8
    INSTRUCTION_CLASSES = 6
    FEATURE_BF = 1
    FEATURE_TF = 2

cdef struct PlatformInfo:
    uint16_t api_version
    uint16_t driver_version
    uint16_t max_cmds_per_ioctl
    uint8_t mbox_supported
    uint8_t mmio_supported

cdef struct CpuMap:
    uint32_t logical_cpu
    uint32_t physical_cpu

cdef struct IoCommand:
    uint32_t write
    uint32_t logical_cpu
    uint32_t reg
    uint32_t value

cdef struct MboxCommand:
    uint32_t logical_cpu
    uint32_t parameter
    uint32_t req_data
    uint32_t resp_data
    uint16_t command
    uint16_t sub_command
    uint32_t reserved

# Holds entries of any of the three types above, packed.
cdef struct Batch:
    uint32_t count
    MboxCommand[MAX_BATCH] entries

cdef struct InstanceCount:
    uint8_t socket
    uint8_t count
    uint16_t valid_mask

cdef struct CorePowerState:
    uint8_t write
    uint8_t socket
    uint8_t punit
    uint8_t enable
    uint8_t supported
    uint8_t ordered

cdef struct ClosParam:
    uint8_t write
    uint8_t socket
    uint8_t punit
    uint8_t clos
    uint16_t min_mhz
    uint16_t max_mhz
    uint8_t weight
    uint8_t padding  # Named, so that a copy of the struct keeps it zero.

cdef struct ClosAssoc:
    uint8_t socket
    uint8_t punit
    uint16_t core
    uint16_t clos

cdef struct ClosAssocs:
    uint16_t count
    uint16_t write
    uint16_t punit_cpu_map
    ClosAssoc[MAX_BATCH] entries

cdef struct PerfLevels:
    uint8_t socket
    uint8_t punit
    uint8_t max_level
    uint8_t feature_rev
    uint8_t level_mask
    uint8_t current_level
    uint8_t feature_state
    uint8_t locked
    uint8_t enabled
    uint8_t tf_support
    uint8_t bf_support

cdef struct FeatureControl:
    uint8_t socket
    uint8_t punit
    uint8_t feature

cdef struct LevelInfo:
    uint8_t socket
    uint8_t punit
    uint16_t level
    uint16_t tdp_ratio
    uint16_t[4] base_mhz
    uint16_t tdp_watts
    uint16_t tjmax_celsius
    uint16_t memory_mhz
    uint16_t cooling_type
    uint16_t core_max_mhz
    uint16_t core_base_mhz
    uint16_t core_efficient_mhz
    uint16_t core_min_mhz
    uint16_t[4] fabric_mhz
    uint16_t max_buckets
    uint16_t max_trl_levels
    uint16_t[BUCKETS] core_counts
    uint16_t[INSTRUCTION_CLASSES][BUCKETS] turbo_mhz

cdef struct CoreMask:
    uint8_t socket
    uint8_t punit
    uint8_t level
    uint8_t punit_cpu_map
    uint64_t mask
    uint16_t cpu_buffer_size
    int8_t cpu_buffer

cdef struct TurboFreqInfo:
    uint8_t socket
    uint8_t punit
    uint16_t level
    uint16_t max_clip_freqs
    uint16_t max_buckets
    uint16_t max_trl_levels
    uint16_t[INSTRUCTION_CLASSES] lp_clip_mhz
    uint16_t[BUCKETS] core_counts
    uint16_t[INSTRUCTION_CLASSES][BUCKETS] hp_mhz
