"""Our structs and request numbers against those of a Linux header, by the C compiler."""

import re
import subprocess

from support.checks import ROOT

INCLUDE = ROOT / ".tools/sst/usr/include"
ABI = (ROOT / "cython_core/turboroom/core/sst/isst_abi.pxd").read_text()

# Our struct, the kernel's, and the kernel's name of each of our fields in turn.
STRUCTS = {
    "PlatformInfo": "isst_if_platform_info api_version driver_version max_cmds_per_ioctl "
    "mbox_supported mmio_supported",
    "CpuMap": "isst_if_cpu_map logical_cpu physical_cpu",
    "IoCommand": "isst_if_io_reg read_write logical_cpu reg value",
    "MboxCommand": "isst_if_mbox_cmd logical_cpu parameter req_data resp_data command sub_command "
    "reserved",
    "Batch": "isst_if_mbox_cmds cmd_count mbox_cmd",
    "InstanceCount": "isst_tpmi_instance_count socket_id count valid_mask",
    "CorePowerState": "isst_core_power get_set socket_id power_domain_id enable supported "
    "priority_type",
    "ClosParam": "isst_clos_param get_set socket_id power_domain_id clos min_freq_mhz max_freq_mhz "
    "prop_prio",
    "ClosAssoc": "isst_if_clos_assoc socket_id power_domain_id logical_cpu clos",
    "ClosAssocs": "isst_if_clos_assoc_cmds cmd_count get_set punit_cpu_map assoc_info",
    "PerfLevels": "isst_perf_level_info socket_id power_domain_id max_level feature_rev level_mask "
    "current_level feature_state locked enabled sst_tf_support sst_bf_support",
    "FeatureControl": "isst_perf_feature_control socket_id power_domain_id feature",
    "LevelInfo": "isst_perf_level_data_info socket_id power_domain_id level tdp_ratio "
    "base_freq_mhz "
    "thermal_design_power_w tjunction_max_c max_memory_freq_mhz cooling_type p0_freq_mhz "
    "p1_freq_mhz pn_freq_mhz pm_freq_mhz p0_fabric_freq_mhz max_buckets max_trl_levels "
    "bucket_core_counts trl_freq_mhz",
    "CoreMask": "isst_perf_level_cpu_mask socket_id power_domain_id level punit_cpu_map mask "
    "cpu_buffer_size cpu_buffer",
    "TurboFreqInfo": "isst_turbo_freq_info socket_id power_domain_id level max_clip_freqs "
    "max_buckets max_trl_levels lp_clip_freq_mhz bucket_core_counts trl_freq_mhz",
}


def as_c_with_checks():
    lines = ["#include <stddef.h>", "#include <stdint.h>", "#include <linux/isst_if.h>"]
    lines += [f"enum {{ {constant} }};" for constant in re.findall(r"^    (\w+ = \d+)$", ABI, re.M)]
    checks = [
        f"{number} == {name.replace('ISST_', 'ISST_IF_')}"
        for name, number in re.findall(r"#define (\w+) +(\w+)", ABI)
    ]
    structs = re.findall(r"cdef struct (\w+):\n((?:    .*\n)+)", ABI)
    assert [name for name, _ in structs] == list(STRUCTS)
    for ours, body in structs:
        fields = re.findall(r"^    (\w+)(\S*) (\w+)", body, re.M)
        members = "".join(f"{kind} {name}{shape};" for kind, shape, name in fields)
        lines.append(f"typedef struct {{ {members} }} {ours};")
        theirs, *their_names = STRUCTS[ours].split()
        names = [name for _, _, name in fields if name != "padding"]
        for name, their_name in zip(names, their_names, strict=True):
            checks.append(f"offsetof({ours}, {name}) == offsetof(struct {theirs}, {their_name})")
        # The kernel declares a batch with one entry.
        spare = f" - (MAX_BATCH - 1) * sizeof({fields[-1][0]})" * (names[-1] == "entries")
        checks.append(f"sizeof({ours}){spare} == sizeof(struct {theirs})")
    checks.append("LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)")
    lines += ["#include <linux/ioctl.h>", "#include <linux/version.h>"]
    return "\n".join([*lines, *(f'_Static_assert({check}, "{check}");' for check in checks)])


def test_every_offset_size_and_request_number():
    command = ["cc", "-fsyntax-only", f"-I{INCLUDE}", "-xc", "-"]
    result = subprocess.run(command, input=as_c_with_checks(), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
