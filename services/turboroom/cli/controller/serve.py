"""turboroom controller serve"""

import contextlib
import re
from pathlib import Path
from typing import Annotated

from turboroom.cli.common.options import HelpAll, server_flag, with_flag_groups
from turboroom.cli.common.server_flags import ServerFlags
from turboroom.runtime.addresses import DEFAULT_OPTIMIZER_ADDRESS, parse_address
from turboroom.runtime.durations import format_ms, parse_ms
from turboroom.runtime.errors import Invalid, bad_value

StateDir = Annotated[Path, server_flag("--state-dir", "DIR", "Where the history is kept.")]


@with_flag_groups
def serve(
    *,
    state_dir: StateDir,
    optimizer: Annotated[
        str, server_flag("--optimizer", "ADDR", "The optimizer service, for objects with targets.")
    ] = str(DEFAULT_OPTIMIZER_ADDRESS),
    retention: Annotated[
        str, server_flag("--retention", "DURATION", "How long a deleted pod is remembered.")
    ] = "28d",
    plan_interval: Annotated[
        str, server_flag("--plan-interval", "DURATION", "How often each object is planned.")
    ] = "6h",
    lease_namespace: Annotated[
        str,
        server_flag(
            "--lease-namespace",
            "NAME",
            "The namespace of the Lease that lets only one instance act.",
        ),
    ] = "default",
    listen: Annotated[
        str | None, server_flag("--listen", "ADDR", "Serve gRPC health checks here.")
    ] = None,
    flags: ServerFlags,
    help_all: HelpAll = False,
) -> None:
    """Run the controller, until SIGTERM.

    It records the cluster's pods, and keeps each BufferAutoscaler's buffers sized. It uses the
    pod's service account, or else KUBECONFIG.
    """
    from turboroom.controller.running import Controller, Settings, alone_in
    from turboroom.controller.store.database import Database
    from turboroom.kube.api import Api, ApiError
    from turboroom.runtime.client import connect
    from turboroom.runtime.server import health_service, serving, stop_signal
    from turboroom.runtime.tls import load_tls

    stop = stop_signal()
    address = parse_address(optimizer, "--optimizer")
    tls = load_tls(flags.tls_cert, flags.tls_key, flags.tls_ca)
    listener = flags.listener(parse_address(listen, "--listen")) if listen else None
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?", lease_namespace):
        raise bad_value("--lease-namespace", lease_namespace, "the name of a namespace")
    settings = Settings(
        lambda: connect(address, tls),
        _seconds(retention, "--retention", least_ms=3_600_000),
        _seconds(plan_interval, "--plan-interval", least_ms=1000),
        lease_namespace,
    )
    try:
        (api := Api()).connect()
    except ApiError as error:
        message = f"there is no service account, and no usable KUBECONFIG: {error}"
        raise Invalid("NO_API_SERVER", message) from None

    with contextlib.ExitStack() as stack:
        stack.enter_context(flags.observed_as("turboroom-controller"))
        if not stack.enter_context(alone_in(state_dir, stop)):
            return
        controller = Controller(api, Database(state_dir), settings)
        if listener:
            checks = {"": controller.is_alive, "ready": controller.is_recording}
            stack.enter_context(serving(health_service(checks), listener))
        stack.enter_context(controller.running())
        stop.wait()


def _seconds(text: str, flag: str, least_ms: int) -> float:
    if (ms := parse_ms(text, flag)) < least_ms:
        raise bad_value(flag, text, f"at least {format_ms(least_ms)}")
    return ms / 1000
