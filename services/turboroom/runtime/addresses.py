"""Where servers listen and clients connect: `unix:PATH` or `HOST:PORT`."""

import ipaddress
import os
import re
from dataclasses import dataclass
from pathlib import Path

from turboroom.runtime.errors import bad_value

SYSTEM_RUN_DIR = Path("/run/turboroom")
_MAX_SOCKET_PATH_BYTES = 107


@dataclass(frozen=True)
class UnixAddress:
    path: Path

    def __str__(self) -> str:
        return f"unix:{self.path}"


@dataclass(frozen=True)
class TcpAddress:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


Address = UnixAddress | TcpAddress

DEFAULT_OPTIMIZER_ADDRESS = TcpAddress("127.0.0.1", 50052)


def parse_address(text: str, path: str) -> Address:
    if match := re.fullmatch(r"unix:(?://(?=/))?([^\0\n]+)", text):
        socket_path = Path(match[1]).absolute()
        if len(os.fsencode(socket_path)) > _MAX_SOCKET_PATH_BYTES:
            raise bad_value(path, text, f"a path of at most {_MAX_SOCKET_PATH_BYTES} bytes")
        return UnixAddress(socket_path)
    return parse_tcp_address(text, path, "unix:PATH or HOST:PORT")


def parse_tcp_address(text: str, path: str, accepted: str = "HOST:PORT") -> TcpAddress:
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):([0-9]{1,5})", text)
    if not match or int(match[3]) > 65535:
        raise bad_value(path, text, accepted)
    return TcpAddress(match[1] or match[2], int(match[3]))


def own_run_dir() -> Path:
    """Root uses the system's folder; other users, who can only emulate, use one of their own."""
    if os.geteuid() == 0:
        return SYSTEM_RUN_DIR
    return Path(os.environ.get("XDG_RUNTIME_DIR") or Path.home() / ".local/state") / "turboroom"


def default_state_dir() -> Path:
    if os.geteuid() == 0:
        return Path("/var/lib/turboroom")
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "turboroom"


def default_pct_listener() -> Address:
    return UnixAddress(own_run_dir() / "pct.sock")


def default_pct_server() -> Address:
    own = own_run_dir() / "pct.sock"
    return UnixAddress(own if own.exists() else SYSTEM_RUN_DIR / "pct.sock")
