"""One package's part of `pct verify`: the lease, the cores to compare, and the cores to load."""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

import grpc

from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.api.pct.v1.allocator_pb2_grpc import AllocatorServiceStub
from turboroom.cli.pct.commands import TIMEOUT_SECONDS
from turboroom.cli.pct.judgement import Speeds
from turboroom.cli.pct.own_lease import RELEASE_SECONDS, tie_to_process
from turboroom.runtime.cpuset import NO_CPUS, CpuSet
from turboroom.runtime.errors import NoRoom


class Trial(NamedTuple):
    hp_cpu: int
    ordinary_cpu: int
    promised: Speeds
    to_load: CpuSet  # A CPU of each other core that we may use.
    other_core_count: int
    warnings: list[str]  # What the service knows against the speeds in this package.


def packages(status: pb.GetStatusResponse) -> dict[int, CpuSet]:
    """Those in which the service hands out cores."""
    found: dict[int, CpuSet] = {}
    for punit in status.punits:
        found[punit.package_id] = found.get(punit.package_id, NO_CPUS) | CpuSet.parse(punit.cpus)
    leasable = CpuSet.parse(status.allowed) - CpuSet.parse(status.reserved)
    return {id: cpus for id, cpus in found.items() if cpus & leasable}


@contextlib.contextmanager
def leased_trial(
    pct: AllocatorServiceStub, before: pb.GetStatusResponse, package: CpuSet, usable: CpuSet
) -> Iterator[Trial]:
    """The lease names this process, so it ends even if we are killed."""
    threads = max(len(CpuSet.parse(core.cpus) & package & usable) for core in before.cores)
    if not threads:
        raise NoRoom("NO_ROOM", "this process's cpuset has none of its CPUs")
    request = pb.AcquireRequest(
        class_name=next(each.name for each in before.classes if each.high_priority),
        cpu_count=threads,
        within=str(package & usable),
    )
    tie_to_process(request, "verify", os.getpid())
    try:
        reply = pct.Acquire(request, timeout=TIMEOUT_SECONDS)
        status = pct.GetStatus(pb.GetStatusRequest(), timeout=TIMEOUT_SECONDS)
        yield _trial(reply, status, package, usable)
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
            in_use = any(CpuSet.parse(punit.hp_cpus_in_use) & package for punit in before.punits)
            why = "all its HP cores are in use" if in_use else error.details()
            raise NoRoom("NO_ROOM", why or "") from None
        raise
    finally:
        with contextlib.suppress(grpc.RpcError):
            pct.Release(pb.ReleaseRequest(id=request.id), timeout=RELEASE_SECONDS)


def _trial(
    reply: pb.AcquireResponse, status: pb.GetStatusResponse, package: CpuSet, usable: CpuSet
) -> Trial:
    hp_cpu = min(CpuSet.parse(reply.lease.cpus) & usable)
    ordinary = CpuSet.parse(reply.shared_cpus) & usable
    if not ordinary:
        raise NoRoom("NO_ROOM", "there is no free ordinary core to compare with")
    ordinary_cpu = max(ordinary)  # The system's own work gathers on the first CPUs.
    measured = CpuSet.of([hp_cpu, ordinary_cpu])
    cores = [(CpuSet.parse(core.cpus) & package, core.lease_id) for core in status.cores]
    others = [(cpus, lease_id) for cpus, lease_id in cores if cpus and not cpus & measured]
    # The cores of other leases are their holders' alone.
    to_load = [min(cpus & usable) for cpus, lease_id in others if cpus & usable and not lease_id]
    promised = {cpu: g.promised_mhz for g in status.core_groups for cpu in CpuSet.parse(g.cpus)}
    faults = [fault.message for fault in status.faults if CpuSet.parse(fault.cpus) & package]
    return Trial(
        hp_cpu=hp_cpu,
        ordinary_cpu=ordinary_cpu,
        promised=Speeds(promised[hp_cpu], promised[ordinary_cpu]),
        to_load=CpuSet.of(to_load),
        other_core_count=len(others),
        warnings=list(dict.fromkeys([*reply.warnings, *faults])),
    )
