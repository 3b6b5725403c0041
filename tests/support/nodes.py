"""Emulated nodes for tests."""

import contextlib
import errno
import json
import struct
import tempfile

import grpc
from google.protobuf.json_format import ParseDict

from support.checks import ROOT
from support.servers import listening
from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.api.pct.v1.allocator_pb2_grpc import AllocatorServiceStub
from turboroom.emulator import mailbox, tpmi
from turboroom.emulator.device import failure
from turboroom.emulator.machine import EmulatedMachine
from turboroom.emulator.platform import load_platform
from turboroom.emulator.registers import Switches
from turboroom.pct import state_format
from turboroom.pct.allocator import Allocator
from turboroom.pct.books import Books
from turboroom.pct.hardware import Hardware
from turboroom.pct.servicer import pct_service
from turboroom.runtime.cpuset import CpuSet

HP = {"name": "hp", "pctPriority": "high", "pctMinFreq": "base", "pctMaxFreq": "turbo"}
LP = {"name": "lp", "pctPriority": "low", "pctMinFreq": "min", "pctMaxFreq": "base"}
ASSOC = [{"name": "hp", "sstClosID": 0}, {"name": "lp", "sstClosID": 3}]

DGX_SOCKETS = [CpuSet.parse("0-63,128-191"), CpuSet.parse("64-127,192-255")]
DGX_HP = CpuSet.of(cpu for cpu in range(256) if cpu % 16 < 2)

REAL_MACHINES = ["xeon-6980p", "gnr-64c-snc2", "xeon-6990e", "xeon-6746e"]

_BUCKETS = [{"cores": 2, "mhz": 4600}, {"cores": 4, "mhz": 4200}]


def small(tf_enabled=False, **changes):
    """One package: two punits of four cores with two threads, and an IO die. One HP core each."""
    compute = {"package": 0, "tf_buckets": _BUCKETS, "tf_enabled": tf_enabled}
    return {
        "freq_mhz": {"min": 800, "base": 2300, "turbo": 4600, "all_core_turbo": 3600},
        "punits": [
            compute | {"id": 0, "cpus": "0-3", "siblings": "8-11", "core_ids": "1,5,9,63"},
            compute | {"id": 1, "cpus": "4-7", "siblings": "12-15"},
            {"package": 0, "id": 3},
        ],
    } | changes


def case(name):
    return str(ROOT / f"tests/cases/node/{name}.yaml")


def platform(description):
    if isinstance(description, str):
        return load_platform(description)
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(description, file)
        file.flush()
        return load_platform(file.name)


# PCT is on, and CPUs 0, 4, 8 and 12 are HP.
DELIVERED = small(
    tf_enabled=True,
    cp_enabled=True,
    clos=[{"id": 0, "max_mhz": 4600}, {"id": 3, "max_mhz": 2300, "cpus": "1-3,5-7"}],
)

INTERFACES = {
    "tpmi": {},
    "mailbox": {"interface": "mailbox", "busy_every": 5, "batch_limit": 3},
    "mailbox without MMIO": {"interface": "mailbox", "no_mmio": True, "busy_every": 7},
}


def two_packages(interface, delivered=False, **changes):
    """The CPUs of `small`, in a shape that every interface can have. One HP core a package."""
    buckets = {"tf_buckets": [{"cores": 1, "mhz": 4600}, {"cores": 2, "mhz": 4200}]}
    base = DELIVERED if delivered else small()
    first, second, _ = base["punits"]
    punits = [first | buckets, second | buckets | {"package": 1, "id": 0}]
    return base | {"punits": punits} | INTERFACES[interface] | changes


def is_write(request, buffer):
    match request:
        case tpmi.CLOS_ASSOC:
            return bool(buffer[2])
        case tpmi.CORE_POWER_STATE | tpmi.CLOS_PARAM:
            return bool(buffer[0])
        case mailbox.IO_CMD:
            return bool(buffer[4])
        case mailbox.MBOX_COMMAND:
            _, parameter, _, _, command, sub = struct.unpack_from("<4IHH", buffer, 4)
            return bool(parameter & mailbox.WRITE) or command == 0x95 or (command, sub) == (0x7F, 2)
    return request == tpmi.PERF_SET_FEATURE


class WatchedMachine(EmulatedMachine):
    """Records its requests, and fails those for which `fails(number, is_write)` is true."""

    def __init__(self, description, folder=None):
        super().__init__(platform(description), folder)
        self.requests = []
        self.fails = lambda number, write: False
        self.error = errno.ENOTTY

    def ioctl(self, request, buffer):
        self.requests.append((request, bytes(buffer)))
        if self.fails(len(self.requests), is_write(request, buffer)):
            raise failure(self.error)
        return super().ioctl(request, buffer)

    def writes(self):
        return [(request, data) for request, data in self.requests if is_write(request, data)]

    def registers(self):
        """What the hardware holds once the firmware has caught up."""
        with self._reading():
            return {
                key: (p.core_power.settled, p.features.settled, [*p.limits], [*p.clos])
                for key, p in self.state.punits.items()
            }

    def move(self, cpu, clos):
        """As an operator would, behind the service's back."""
        core = next(core for core in self.platform.cores if cpu in core.threads)
        with self._changing():
            self.state.punits[core.package, core.punit].clos[core.id] = clos

    def switch_tf_off(self):
        with self._changing():
            for punit in self.state.punits.values():
                punit.features = Switches(0)


def machine_that_will_not_open(error_number):
    def refuse():
        raise failure(error_number)

    machine = WatchedMachine(small())
    machine.open_device = refuse
    return machine


class MemoryStore:
    """The real format, without the disk."""

    def __init__(self):
        self.content = None

    def load(self):
        return state_format.decode(self.content, True) if self.content else Books()

    def save(self, books):
        self.content = state_format.encode(books, True)


class Client:
    """Calls in the shape of proto3 JSON."""

    def __init__(self, channel, machine=None, allocator=None):
        self.stub, self.machine, self.allocator = AllocatorServiceStub(channel), machine, allocator

    def call(self, method, **fields):
        return getattr(self.stub, method)(ParseDict(fields, getattr(pb, f"{method}Request")()))

    def configure(self, classes=(HP, LP), **fields):
        return self.call("Configure", classes=list(classes), **fields)

    def use(self, class_name, cpus):
        return self.call("UseClass", className=class_name, cpus=cpus)

    def capacity(self, class_name, held=""):
        return self.call("FreeClassCapacity", className=class_name, held=held).capacity

    def acquire(self, id, count=2, class_name="hp", **fields):
        return self.call("Acquire", id=id, className=class_name, cpuCount=count, **fields)

    def lease(self, *arguments, **fields):
        return self.acquire(*arguments, **fields).lease.cpus

    def leases(self):
        return {lease.id: lease.cpus for lease in self.call("ListLeases").leases}

    def status(self):
        return self.call("GetStatus")

    def members(self):
        return {clos.id: clos.cpus for clos in self.status().clos if clos.cpus}

    def classes(self):
        return {each.name: each.cpus for each in self.status().classes if each.cpus}

    def frequencies(self):
        return {group.cpus: group.frequency_mhz for group in self.status().core_groups}


@contextlib.contextmanager
def served(machine, store=None):
    """Yields the address too."""
    allocator = Allocator(Hardware(machine, confirm_pause_seconds=0), store or MemoryStore())
    allocator.start(None)
    with listening(pct_service(allocator)) as address, grpc.insecure_channel(address) as channel:
        yield address, Client(channel, machine, allocator)


@contextlib.contextmanager
def node(description=None, machine=None, store=None):
    with served(machine or WatchedMachine(description or small()), store) as (_, client):
        yield client


def warns(reply, *words):
    return any(all(word in warning for word in words) for warning in reply.warnings)
