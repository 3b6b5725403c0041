"""The books as JSON, with a version and a checksum."""

import hashlib
import json
from typing import Any

from turboroom.core.sst.types import CoreId, CorePower, Limits, PunitId
from turboroom.pct.books import Books, Lease, LeaseRequest
from turboroom.pct.config import Config, CpuClass
from turboroom.pct.devices import Device
from turboroom.pct.processes import Process
from turboroom.pct.settings import Settings
from turboroom.runtime.cpuset import CpuSet

FORMAT_VERSION = 2
# Version 2 adds these keys, to the configuration and to a lease's request. They are written only
# when set, and books without them are saved as version 1, so that an older release can take over.
_ADDED_KEYS = {"reserved", "near", "span_packages", "within"}


class UnusableState(Exception):
    """Its message goes on from the file's name."""


def encode(books: Books, emulated: bool) -> bytes:
    config = books.config
    saved_config = _without_unset(
        {
            "classes": [vars(cpu_class) for cpu_class in config.classes],
            "allowed": str(config.allowed),
            "demote_outside_allowed": config.demote_outside_allowed,
            "buckets_per_punit": config.buckets_per_punit,
            "reserved": str(config.reserved),
        }
    )
    leases = [_encode_lease(lease) for lease in books.leases.values()]
    keys = {*saved_config, *(key for lease in leases for key in lease["request"])}
    version = 2 if keys & _ADDED_KEYS else 1
    body = {
        "emulated": emulated,
        "boot_id": books.boot_id,
        "threads_of": [(core, str(cpus)) for core, cpus in books.threads_of.items()],
        "config": saved_config,
        "class_of": list(books.class_of.items()),
        "leases": leases,
        "original": _encode_settings(books.original),
        "owed": _encode_settings(books.owed),
    }
    return json.dumps({"version": version, "sha256": _digest(body), "books": body}).encode()


def _without_unset(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value or key not in _ADDED_KEYS}


def decode(content: bytes, emulated: bool) -> Books:
    try:
        saved = json.loads(content)
        if saved["version"] > FORMAT_VERSION:
            raise UnusableState(f"is of version {saved['version']}, from a newer release")
        body = saved["books"]
        if saved["version"] not in (1, 2) or saved["sha256"] != _digest(body):
            raise UnusableState("is damaged: its checksum does not match")
        if body["emulated"] != emulated:
            raise UnusableState(f"was written for {'real' if emulated else 'emulated'} hardware")
        return _decode_books(body)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UnusableState("is damaged: it does not hold a whole state") from None


def _digest(body: object) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def _decode_books(body: dict[str, Any]) -> Books:
    config = body["config"]
    leases = [_decode_lease(lease) for lease in body["leases"]]
    return Books(
        boot_id=body["boot_id"],
        threads_of={CoreId(*core): CpuSet.parse(cpus) for core, cpus in body["threads_of"]},
        config=Config(
            classes=tuple(CpuClass(**cpu_class) for cpu_class in config["classes"]),
            allowed=CpuSet.parse(config["allowed"]),
            demote_outside_allowed=config["demote_outside_allowed"],
            buckets_per_punit=config["buckets_per_punit"],
            reserved=CpuSet.parse(config.get("reserved", "")),
        ),
        class_of=_by_core(body["class_of"]),
        leases={lease.request.id: lease for lease in leases},
        original=_decode_settings(body["original"]),
        owed=_decode_settings(body["owed"]),
    )


def _by_core(pairs: list[Any]) -> dict[CoreId, Any]:
    return {CoreId(*core): value for core, value in pairs}


def _encode_lease(lease: Lease) -> dict[str, Any]:
    request, near = lease.request, lease.request.near
    plain = {
        "cpus": str(request.cpus),
        "near": near and (near.address, near.numa_node, near.gpu_nodes),
        "within": str(request.within),
    }
    return {
        "request": _without_unset(vars(request) | plain),
        "cpus": str(lease.cpus),
        "cores": lease.cores,
        "previous": list(lease.previous.items()),
    }


def _decode_lease(saved: dict[str, Any]) -> Lease:
    request = saved["request"]
    process, near = request["process"], request.get("near")
    typed = {
        "cpus": CpuSet.parse(request["cpus"]),
        "process": process and Process(*process),
        "near": near and Device(near[0], near[1], tuple(near[2])),
        "within": CpuSet.parse(request.get("within", "")),
    }
    return Lease(
        request=LeaseRequest(**request | typed),
        cpus=CpuSet.parse(saved["cpus"]),
        cores=tuple(CoreId(*core) for core in saved["cores"]),
        previous=_by_core(saved["previous"]),
    )


def _encode_settings(settings: Settings) -> dict[str, Any]:
    return {kind: list(values.items()) for kind, values in vars(settings).items()}


def _decode_settings(saved: dict[str, Any]) -> Settings:
    return Settings(
        core_power={PunitId(*punit): CorePower(*power) for punit, power in saved["core_power"]},
        turbo={PunitId(*punit): on for punit, on in saved["turbo"]},
        limits={
            (PunitId(*punit), clos): Limits(*limits) for (punit, clos), limits in saved["limits"]
        },
        clos=_by_core(saved["clos"]),
    )
