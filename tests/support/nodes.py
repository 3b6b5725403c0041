"""Emulated nodes for tests."""

import contextlib
import errno
import json
import tempfile

from google.protobuf.json_format import ParseDict

from support.servers import channel_to
from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.api.pct.v1.allocator_pb2_grpc import AllocatorServiceStub
from turboroom.emulator import tpmi
from turboroom.emulator.machine import EmulatedMachine
from turboroom.emulator.platform import load_platform
from turboroom.pct.allocator import Allocator
from turboroom.pct.hardware import Hardware
from turboroom.pct.servicer import pct_service

HP = {"name": "hp", "pctPriority": "high", "pctMinFreq": "base", "pctMaxFreq": "turbo"}
LP = {"name": "lp", "pctPriority": "low", "pctMinFreq": "min", "pctMaxFreq": "base"}
ASSOC = [{"name": "hp", "sstClosID": 0}, {"name": "lp", "sstClosID": 3}]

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


def platform(description):
    if isinstance(description, str):
        return load_platform(description)
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(description, file)
        file.flush()
        return load_platform(file.name)


def is_write(request, buffer):
    if request == tpmi.CLOS_ASSOC:
        return bool(buffer[2])
    flagged = request in (tpmi.CORE_POWER_STATE, tpmi.CLOS_PARAM) and buffer[0]
    return bool(flagged) or request == tpmi.PERF_SET_FEATURE


class WatchedMachine(EmulatedMachine):
    """Records its requests, and fails those for which `fails(number, is_write)` is true."""

    def __init__(self, description):
        super().__init__(platform(description))
        self.requests = []
        self.fails = lambda number, write: False

    def ioctl(self, request, buffer):
        self.requests.append((request, bytes(buffer)))
        if self.fails(len(self.requests), is_write(request, buffer)):
            raise tpmi.failure(errno.ENOTTY)
        return super().ioctl(request, buffer)

    def writes(self):
        return [(request, data) for request, data in self.requests if is_write(request, data)]

    def registers(self):
        """What the hardware holds once the firmware has caught up."""

        def settled(switches):
            return switches.status if switches.stale_reads is None else switches.control

        return {
            key: (settled(p.core_power), settled(p.features), [*p.limits], [*p.clos])
            for key, p in self.punits.items()
        }


class Client:
    """Calls in the shape of proto3 JSON."""

    def __init__(self, channel, machine=None):
        self.stub, self.machine = AllocatorServiceStub(channel), machine

    def call(self, method, **fields):
        return getattr(self.stub, method)(ParseDict(fields, getattr(pb, f"{method}Request")()))

    def configure(self, classes=(HP, LP), **fields):
        return self.call("Configure", classes=list(classes), **fields)

    def use(self, class_name, cpus):
        return self.call("UseClass", className=class_name, cpus=cpus)

    def capacity(self, class_name, held=""):
        return self.call("FreeClassCapacity", className=class_name, held=held).capacity

    def status(self):
        return self.call("GetStatus")

    def members(self):
        return {clos.id: clos.cpus for clos in self.status().clos if clos.cpus}

    def classes(self):
        return {each.name: each.cpus for each in self.status().classes if each.cpus}

    def frequencies(self):
        return {group.cpus: group.frequency_mhz for group in self.status().core_groups}


@contextlib.contextmanager
def node(description=None):
    machine = WatchedMachine(description or small())
    with channel_to(pct_service(Allocator(Hardware(machine, confirm_pause_seconds=0)))) as channel:
        yield Client(channel, machine)


def warns(reply, *words):
    return any(all(word in warning for word in words) for warning in reply.warnings)
