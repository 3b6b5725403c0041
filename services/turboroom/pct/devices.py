"""Finds PCI devices and NVIDIA GPUs by the names that people use. It needs no vendor library."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from turboroom.pct.host import Host
from turboroom.runtime.errors import Invalid, Unavailable, show

_GPU_DIR = "/proc/driver/nvidia/gpus"
# lspci leaves the domain out, and nvidia-smi gives it eight digits.
_ADDRESS = re.compile(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])")
# The older name of a MIG instance is MIG-, its GPU's UUID, and two numbers.
_UUID = re.compile(r"(?:mig-)?(gpu-[0-9a-f-]+)(?:/[0-9]+/[0-9]+)?")


class Gpu(NamedTuple):
    address: str
    uuid: str  # Empty while the driver does not know it.
    numa_node: int | None
    device_file: str


@dataclass(frozen=True)
class Device:
    address: str
    numa_node: int | None  # None: the firmware does not tell.
    # For a GPU, the NUMA node of every GPU: those of one package share its HP cores.
    gpu_nodes: tuple[int | None, ...] = ()
    # Its own place among them. Only the choice of cores needs it, so it is not saved.
    gpu_index: int = field(default=0, compare=False)


def list_gpus(host: Host) -> list[Gpu]:
    """In the order of their addresses, which is how nvidia-smi numbers them."""
    return [gpu for address in _gpu_addresses(host) if (gpu := _read_gpu(host, address))]


def _gpu_addresses(host: Host) -> list[str]:
    try:
        return sorted(host.list_folder(_GPU_DIR), key=lambda name: (len(name), name))
    except FileNotFoundError:
        return []


def _read_gpu(host: Host, address: str) -> Gpu | None:
    try:
        lines = host.read_text(f"{_GPU_DIR}/{address}/information").splitlines()
        numa_node = _numa_node(host, address)
    except OSError as error:  # To pass it over would give the later GPUs wrong indices.
        problem = f"cannot read about the GPU at {address}: {error.strerror}"
        raise Unavailable("HARDWARE_FAILURE", problem) from None
    facts = {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
    if facts.get("GPU Excluded") == "Yes":
        return None
    uuid, minor = facts.get("GPU UUID", ""), facts.get("Device Minor")
    return Gpu(address, "" if "?" in uuid else uuid, numa_node, f"/dev/nvidia{minor}")


def _numa_node(host: Host, address: str) -> int | None:
    node = int(host.read_text(f"/sys/bus/pci/devices/{address}/numa_node"))
    return node if node >= 0 else None


def find_device(host: Host, name: str) -> Device:
    if match := _ADDRESS.fullmatch(name.strip().lower()):
        address = f"{int(match[1] or '0', 16):04x}:{match[2]}"
        gpus = list_gpus(host) if address in _gpu_addresses(host) else []
    else:
        gpus = list_gpus(host)
        address = find_gpu(gpus, name).address
    if gpu := next((each for each in gpus if each.address == address), None):
        return Device(
            address, gpu.numa_node, tuple(each.numa_node for each in gpus), gpus.index(gpu)
        )
    try:
        return Device(address, _numa_node(host, address))
    except FileNotFoundError:
        raise _unknown(name, "no PCI device has this address, or the kernel lacks NUMA") from None


def find_gpu(gpus: Sequence[Gpu], name: str) -> Gpu:
    """By its place among `gpus`, or by its UUID or the start of it."""
    spelled = name.strip().lower()
    uuid = _UUID.fullmatch(spelled)
    if not uuid and spelled.startswith("mig-"):
        raise _unknown(name, "Linux does not show a MIG instance's GPU; name that GPU instead")
    if not uuid and not re.fullmatch("[0-9]{1,9}", spelled):
        raise _unknown(name, "it is neither a PCI address nor a GPU's index or UUID")
    if not gpus:
        raise _unknown(name, "NVIDIA's driver lists no GPU; name other devices by PCI address")
    if not uuid:
        if int(spelled) >= len(gpus):
            raise _unknown(name, f"the last GPU has the index {len(gpus) - 1}")
        return gpus[int(spelled)]
    found = [gpu for gpu in gpus if gpu.uuid.lower().startswith(uuid[1])]
    if len(found) != 1:
        raise _unknown(name, f"{len(found) or 'no'} GPUs have a UUID that starts so")
    return found[0]


def _unknown(name: str, why: str) -> Invalid:
    return Invalid("UNKNOWN_DEVICE", f"cannot find the device {show(name)}: {why}")
