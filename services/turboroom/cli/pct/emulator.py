"""turboroom emulator: things that happen to a machine, for rehearsing on an emulated one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turboroom.cli.common.options import server_flag
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.errors import WrongState

if TYPE_CHECKING:
    from turboroom.emulator.machine import EmulatedMachine

Platform = Annotated[str, server_flag("--emulate", "NAME|FILE", "As given to pct serve.")]
StateDir = Annotated[Path, server_flag("--state-dir", "DIR", "As given to pct serve.")]


def open_machine(platform: str, state_dir: Path | None) -> "EmulatedMachine":
    from turboroom.emulator.machine import EmulatedMachine
    from turboroom.emulator.platform import load_platform

    try:
        return EmulatedMachine(load_platform(platform), state_dir)
    except OSError as error:
        message = f"cannot keep the emulator's state in {state_dir}: {error.strerror}"
        raise WrongState("BAD_STATE_FOLDER", message) from None


def reboot(*, platform: Platform, state_dir: StateDir) -> None:
    """Give the machine its power-on settings and a new boot id."""
    open_machine(platform, state_dir).reboot()


def offline(
    cpus: Annotated[str, typer.Argument(metavar="CPUS", help="A CPU list; '' for none.")],
    *,
    platform: Platform,
    state_dir: StateDir,
) -> None:
    """Take these CPUs offline, and bring all others online."""
    open_machine(platform, state_dir).set_offline(CpuSet.parse(cpus, "CPUS"))
