"""Which GPU a command will use, going by its launcher's variables and by CUDA's rules."""

import os
from collections.abc import Callable, Mapping, Sequence

from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.pct.devices import Gpu, find_gpu
from turboroom.runtime.errors import Invalid, WrongState, bad_field, bad_value, show

LOCAL_RANK = "local-rank"

# The innermost launcher first: torchrun or mpirun may itself be a task of Slurm.
_RANK_VARIABLES = ("LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID")
_VISIBLE = "CUDA_VISIBLE_DEVICES"
_UUID_PREFIXES = ("GPU-", "MIG-")


def from_reply(reply: pb.ListGpusResponse) -> list[Gpu]:
    return [
        Gpu(g.pci_address, g.uuid, g.numa_node if g.HasField("numa_node") else None, g.device_file)
        for g in reply.gpus
    ]


def can_open(device_file: str) -> bool:
    # Unlike opening the file, this does not wake the GPU. It heeds a cgroup's rules all the same.
    return os.access(device_file, os.R_OK | os.W_OK)


def visible_numa_nodes(
    gpus: Sequence[Gpu], variables: Mapping[str, str], can_open: Callable[[str], bool]
) -> list[int]:
    """One for each GPU that a command would see, in CUDA's order."""
    reachable, nodes = _reachable(gpus, variables, can_open), []
    for name in _visible_names(variables, len(reachable)):
        gpu = find_gpu(reachable, name)
        if gpu.numa_node is None:
            raise WrongState("DEVICE_NOT_LOCATED", f"the firmware gives {gpu.address} no NUMA node")
        nodes.append(gpu.numa_node)
    if not nodes:
        why = f"{_VISIBLE} is {show(variables[_VISIBLE])}" if gpus else "NVIDIA's driver lists none"
        raise Invalid("UNKNOWN_DEVICE", f"a command would see no GPU: {why}")
    return nodes


def own_gpu(
    name: str, gpus: Sequence[Gpu], variables: Mapping[str, str], can_open: Callable[[str], bool]
) -> Gpu:
    """`name` is LOCAL_RANK, a UUID, or the number that the command will have for the GPU."""
    if not gpus:
        raise Invalid(
            "UNKNOWN_DEVICE", "NVIDIA's driver lists no GPU; for others, use --near-device"
        )
    if name.upper().startswith(_UUID_PREFIXES):
        return find_gpu(gpus, name)
    if name != LOCAL_RANK and not _is_number(name):
        raise bad_value("--near-gpu", name, f"{LOCAL_RANK}, a GPU's number or its UUID")
    index = _local_rank(variables) if name == LOCAL_RANK else int(name)
    reachable = _reachable(gpus, variables, can_open)
    visible = _visible_names(variables, len(reachable))
    if name == LOCAL_RANK and len(visible) == 1:  # The launcher gave this rank a GPU of its own.
        index = 0
    if index < len(visible):
        return find_gpu(reachable, visible[index])
    if name in visible:  # No GPU has this number inside the command, so it is the variable's.
        return find_gpu(reachable, name)
    seen = f"the command sees {len(visible)} of the {len(gpus)} GPUs"
    if _VISIBLE in variables:
        seen += f" ({_VISIBLE} is {show(variables[_VISIBLE])})"
    whose = f"for the local rank {index}" if name == LOCAL_RANK else str(index)
    raise Invalid("UNKNOWN_DEVICE", f"there is no GPU {whose}: {seen}")


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 10


def _local_rank(variables: Mapping[str, str]) -> int:
    for key in _RANK_VARIABLES:
        if text := variables.get(key, "").strip():
            if not _is_number(text):
                raise bad_value(key, text, "a whole number from 0")
            return int(text)
    raise bad_field(
        "--near-gpu",
        f"none of {', '.join(_RANK_VARIABLES)} is set; put `pct run` after torchrun, mpirun or "
        "srun, so that each rank has its own",
    )


def _reachable(
    gpus: Sequence[Gpu], variables: Mapping[str, str], can_open: Callable[[str], bool]
) -> Sequence[Gpu]:
    """CUDA counts only the GPUs that a container or Slurm's cgroup lets the command open."""
    if openable := [gpu for gpu in gpus if can_open(gpu.device_file)]:
        return openable
    # There are no device files before the driver's first use. Slurm lists the job's GPUs by the
    # machine's numbers, so other numbers in CUDA's variable show that they were counted anew.
    granted = _listed(variables.get("SLURM_STEP_GPUS") or variables.get("SLURM_JOB_GPUS", ""))
    named = set(filter(_is_number, _listed(variables.get(_VISIBLE, ""))))
    if granted and not named <= set(granted):
        return [gpu for index, gpu in enumerate(gpus) if str(index) in granted]
    return gpus


def _visible_names(variables: Mapping[str, str], reachable_count: int) -> list[str]:
    if _VISIBLE not in variables:
        return [str(index) for index in range(reachable_count)]
    visible = []
    for name in _listed(variables[_VISIBLE]):
        is_valid = int(name) < reachable_count if _is_number(name) else name[:4] in _UUID_PREFIXES
        if not is_valid:  # CUDA stops at such an entry, as at -1.
            break
        visible.append(name)
    return visible


def _listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")] if text.strip() else []
