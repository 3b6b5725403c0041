"""Keeps an emulated machine's state in a file, where it outlives the process as hardware does.

Several processes may share the file. It is rewritten in place, so a full disk does not stop the
"hardware".
"""

import contextlib
import fcntl
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from turboroom.emulator.platform import Platform
from turboroom.emulator.registers import State, Switches, power_on
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.errors import Invalid, WrongState

FILE_NAME = "emulator.json"
FORMAT_VERSION = 1

_BLOCK = 4096


class StateFile:
    def __init__(self, folder: Path, platform: Platform) -> None:
        self._path, self._platform = folder / FILE_NAME, platform
        cores = [(core.package, core.punit, core.id, core.threads) for core in platform.cores]
        punits = [(punit.package, punit.id) for punit in platform.spec.punits]
        self._shape = hashlib.sha256(json.dumps([cores, punits]).encode()).hexdigest()[:16]
        self._fd = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_CLOEXEC, 0o600)
        self._seen = b""

    @contextlib.contextmanager
    def shared(self, state: State) -> Iterator[None]:
        """Bring `state` up to date, and keep other processes out until the block has ended."""
        fcntl.flock(self._fd, fcntl.LOCK_EX)
        try:
            content = os.pread(self._fd, os.fstat(self._fd).st_size, 0)
            if content != self._seen:
                vars(state).update(vars(self._decode(content)))
                self._seen = content
            yield
        finally:
            fcntl.flock(self._fd, fcntl.LOCK_UN)

    def store(self, state: State) -> None:
        content = json.dumps(self._encode(state), separators=(",", ":")).encode()
        content = content.ljust(max(len(self._seen), (len(content) // _BLOCK + 1) * _BLOCK))
        if content != self._seen:
            os.pwrite(self._fd, content, 0)
            self._seen = content

    def _encode(self, state: State) -> dict[str, Any]:
        # Whoever reads this later finds that the firmware has caught up.
        punits = [
            {
                "core_power": punit.core_power.settled,
                "features": punit.features.settled,
                "limits": punit.limits,
                "clos": "".join(map(str, punit.clos)),
                "energy_preferences": punit.energy_preferences,
                "pm_config": punit.pm_config,
            }
            for punit in state.punits.values()
        ]
        return {
            "version": FORMAT_VERSION,
            "platform": self._platform.name,
            "shape": self._shape,
            "boot_id": state.boot_id,
            "offline": str(state.offline),
            "msrs": state.msrs,
            "punits": punits,
        }

    def _decode(self, content: bytes) -> State:
        try:
            saved = json.loads(content)
            if saved["version"] != FORMAT_VERSION:
                raise self._refusal(f"is of version {saved['version']}, from a newer release")
            if saved["shape"] != self._shape:
                raise self._refusal(f"belongs to another platform, {saved['platform']}")
            punits = power_on(self._platform).punits
            for punit, found in zip(punits.values(), saved["punits"], strict=True):
                punit.core_power = Switches(found["core_power"])
                punit.features = Switches(found["features"])
                punit.limits = [tuple(limits) for limits in found["limits"]]
                punit.clos = [int(clos) for clos in found["clos"]]
                punit.energy_preferences = found["energy_preferences"]
                punit.pm_config = found["pm_config"]
            return State(punits, saved["boot_id"], CpuSet.parse(saved["offline"]), saved["msrs"])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, Invalid):
            raise self._refusal("is damaged") from None

    def _refusal(self, problem: str) -> WrongState:
        return WrongState("BAD_STATE_FILE", f"{self._path} {problem}; use another state folder")
