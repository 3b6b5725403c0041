"""An emulated machine for programs that run under tests/sst/shim.c."""

import contextlib
import socket
import socketserver
import struct
import threading

from turboroom.runtime.cpuset import CpuSet

_CPU_FILES = (
    "topology/physical_package_id",
    "cpufreq/cpuinfo_min_freq",
    "cpufreq/cpuinfo_max_freq",
    "cpufreq/scaling_max_freq",
    "cpufreq/base_frequency",
)


def write_sysfs(machine, root):
    cpu_dir, node_dir = "/sys/devices/system/cpu", "/sys/devices/system/node"
    cores = machine.platform.cores
    known = [f"{cpu_dir}/online", f"{cpu_dir}/intel_pstate/no_turbo", f"{node_dir}/online"]
    known += [f"{node_dir}/node{core.numa_node}/cpulist" for core in cores]
    files = {}
    words = (max(cpu for core in cores for cpu in core.threads) + 32) // 32
    for number, core in enumerate(cores):
        mask = f"{sum(1 << cpu for cpu in core.threads):0{words * 8}x}"
        for cpu in core.threads:
            known += [f"{cpu_dir}/cpu{cpu}/{name}" for name in _CPU_FILES]
            # Intel's tool needs these too. It loses CPUs unless every die is 0.
            more = {
                "online": 1,
                "topology/die_id": 0,
                "topology/core_id": number,
                "topology/thread_siblings_list": CpuSet.of(core.threads),
                "topology/thread_siblings": ",".join(
                    mask[i : i + 8] for i in range(0, len(mask), 8)
                ),
            }
            files |= {f"{cpu_dir}/cpu{cpu}/{name}": f"{value}\n" for name, value in more.items()}
    for path, text in (files | {path: machine.read_text(path) for path in set(known)}).items():
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        (root / path[1:]).write_text(text)
    (root / "var/run").mkdir(parents=True)


@contextlib.contextmanager
def shimmed(machine, root, library):
    """Yields the environment in which a program sees this machine."""
    lock = threading.Lock()

    class Descriptor(socketserver.BaseRequestHandler):
        def handle(self):
            while message := self.request.recv(4096):
                (request,), data = struct.unpack_from("Q", message), bytearray(message[8:])
                try:
                    with lock:
                        result = machine.ioctl(request, data)
                except OSError as error:
                    result = -error.errno
                self.request.send(struct.pack("q", result) + data)

    class Device(socketserver.ThreadingUnixStreamServer):
        socket_type, daemon_threads, request_queue_size = socket.SOCK_SEQPACKET, True, 128

    write_sysfs(machine, root)
    with Device(str(root / "device"), Descriptor) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield {"LD_PRELOAD": str(library), "SHIM_ROOT": str(root)}
        finally:
            server.shutdown()
