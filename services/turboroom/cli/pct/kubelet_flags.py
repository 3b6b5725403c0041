"""The flags of `pct serve` that concern Kubernetes."""

import enum
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from turboroom.cli.common.options import server_flag
from turboroom.runtime.durations import parse_ms
from turboroom.runtime.errors import bad_value

if TYPE_CHECKING:
    from turboroom.kubelet.bridge import BridgeSettings


class KubeletMode(enum.StrEnum):
    DEVICE_PLUGIN = "device-plugin"
    DRA = "dra"


@dataclass(frozen=True)
class KubeletFlags:
    kubelet: Annotated[
        KubeletMode | None,
        server_flag("--kubelet", None, "Offer the cores to pods, through a device plugin or DRA."),
    ] = None
    node_name: Annotated[
        str | None,
        server_flag(
            "--node-name", "NAME", "The node's name in Kubernetes; the host's name if unset."
        ),
    ] = None
    kubelet_dir: Annotated[
        Path, server_flag("--kubelet-dir", "DIR", "The kubelet's root folder.")
    ] = Path("/var/lib/kubelet")
    nri_socket: Annotated[
        Path, server_flag("--nri-socket", "PATH", "The container runtime's NRI socket.")
    ] = Path("/var/run/nri/nri.sock")
    cdi_dir: Annotated[
        Path, server_flag("--cdi-dir", "DIR", "Where the container runtime reads CDI files.")
    ] = Path("/var/run/cdi")
    grace_period: Annotated[
        str, server_flag("--grace-period", "D", "How long a missing pod keeps its lease.")
    ] = "30s"

    @property
    def name_of_node(self) -> str:
        return self.node_name or socket.gethostname().lower()

    def settings(self) -> "BridgeSettings | None":
        if not self.kubelet:
            return None

        from turboroom.kubelet.bridge import BridgeSettings

        grace_ms = parse_ms(self.grace_period, "--grace-period")
        if grace_ms < 1000:
            raise bad_value("--grace-period", self.grace_period, "at least 1s")
        return BridgeSettings(
            use_dra=self.kubelet is KubeletMode.DRA,
            node_name=self.name_of_node,
            kubelet_dir=self.kubelet_dir.absolute(),
            nri_socket=self.nri_socket,
            cdi_dir=self.cdi_dir,
            grace_seconds=grace_ms / 1000,
        )
