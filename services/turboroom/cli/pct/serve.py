"""turboroom pct serve"""

import contextlib
import logging
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from turboroom.cli.common.options import HelpAll, server_flag, with_flag_groups
from turboroom.cli.common.server_flags import ServerFlags
from turboroom.cli.pct.kubelet_flags import KubeletFlags
from turboroom.runtime.addresses import default_pct_listener, default_state_dir, parse_address
from turboroom.runtime.durations import parse_ms
from turboroom.runtime.errors import bad_value

if TYPE_CHECKING:
    from turboroom.pct.host import Host

_log = logging.getLogger(__name__)

Emulate = Annotated[
    str | None,
    server_flag("--emulate", "NAME|FILE", "Emulate xeon-6776p, dgx-b300 or a platform file."),
]


@with_flag_groups
def serve(
    *,
    listen: Annotated[
        str | None,
        server_flag(
            "--listen",
            "ADDR",
            "unix:PATH or HOST:PORT; for root, unix:/run/turboroom/pct.sock if unset.",
        ),
    ] = None,
    config: Annotated[
        Path | None,
        server_flag("--config", "FILE", "A node file, whose classes are configured at start."),
    ] = None,
    state_dir: Annotated[
        Path | None,
        server_flag(
            "--state-dir",
            "DIR",
            "Where the leases and the configuration are saved; for root, /var/lib/turboroom if "
            "unset. An emulated node without one forgets everything when it stops.",
        ),
    ] = None,
    emulate: Emulate = None,
    read_only_listen: Annotated[
        str | None,
        server_flag(
            "--read-only-listen", "ADDR", "A second listener, for calls that change nothing."
        ),
    ] = None,
    read_only_group: Annotated[
        str | None,
        server_flag("--read-only-group", "GROUP", "A group that may use the read-only socket."),
    ] = None,
    hp_cpus_file: Annotated[
        Path | None,
        server_flag(
            "--hp-cpus-file",
            "FILE",
            "Where to list the high-priority CPUs for all users; hp-cpus in the state folder if "
            "unset.",
        ),
    ] = None,
    check_interval: Annotated[
        str, server_flag("--check-interval", "D", "How often to check the hardware for drift.")
    ] = "5s",
    retire: Annotated[
        bool,
        server_flag(
            "--retire",
            None,
            "Before an uninstall: end all leases, restore the hardware and the cpusets, and only "
            "then serve. --config is ignored.",
        ),
    ] = False,
    kubernetes: KubeletFlags,
    flags: ServerFlags,
    help_all: HelpAll = False,
) -> None:
    """Run the PCT service, which hands out this node's cores.

    SIGTERM stops it, and leaves the hardware as it is.

    \b
    Example, on an emulated node:
      turboroom pct serve --emulate xeon-6776p --config examples/node.yaml
    """
    from turboroom.pct.allocator import Allocator
    from turboroom.pct.config import read_config
    from turboroom.pct.config_file import load_config
    from turboroom.pct.hardware import Hardware
    from turboroom.pct.metrics import publish_gauges
    from turboroom.pct.servicer import pct_service
    from turboroom.pct.store import StateFolder
    from turboroom.pct.upkeep import HpCpusFile, keep_up
    from turboroom.runtime.server import serving, stop_signal

    stop = stop_signal()
    main = flags.listener(parse_address(listen, "--listen") if listen else default_pct_listener())
    second = read_only_listen and flags.listener(
        parse_address(read_only_listen, "--read-only-listen"), read_only_group
    )
    check_ms = parse_ms(check_interval, "--check-interval")
    if check_ms < 10:
        raise bad_value("--check-interval", check_interval, "at least 10ms")
    request, warnings = load_config(config) if config and not retire else (None, [])
    bridge_settings = kubernetes.settings()

    with contextlib.ExitStack() as stack:
        stack.enter_context(flags.observed_as("turboroom-pct"))
        if emulate and not state_dir:
            state_dir = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="turboroom-")))
        state_dir = state_dir or default_state_dir()
        store = StateFolder(state_dir, emulated=bool(emulate))
        store.load()  # Refuse a foreign folder before the emulator writes to it.
        hardware = Hardware(open_host(emulate, state_dir))
        hardware.discover_if_changed()
        wanted = None if request is None else read_config(request, hardware.topology, "cpuClasses")
        allocator = Allocator(hardware, store)
        hp_cpus = HpCpusFile(hp_cpus_file or state_dir / "hp-cpus", allocator)
        allocator.observers.append(hp_cpus.update)
        publish_gauges(allocator)

        bridge = None
        if bridge_settings:
            from turboroom.kubelet.bridge import Bridge

            bridge = Bridge(allocator, bridge_settings)
            stack.callback(bridge.stop)

        def start() -> None:
            found = allocator.start(wanted)
            if retire:
                found = allocator.shutdown(force=True)
            if bridge:
                bridge.start()
                if retire:
                    bridge.wait_until_unpinned()
            hp_cpus.update()
            facts = {"mode": allocator.node.mode.value, "emulated": allocator.emulated}
            _log.info("started", extra=facts | {"state_dir": str(state_dir)})
            for warning in warnings + found:
                _log.warning(warning)

        name = kubernetes.name_of_node
        stack.enter_context(serving(pct_service(allocator, node_name=name), main, start))
        if second:
            stack.enter_context(serving(pct_service(allocator, True, name), second))
        keep_up(allocator, hp_cpus, check_ms / 1000, stop)


def open_host(emulate: str | None, state_dir: Path | None) -> "Host":
    if not emulate:
        from turboroom.pct.host import LinuxHost

        return LinuxHost()

    from turboroom.cli.pct.emulator import open_machine

    return open_machine(emulate, state_dir)
