"""Runs one of our servers as a child process."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from turboroom.runtime.errors import Unavailable

EXAMPLES = Path(__file__).parent / "demo_files"
START_SECONDS = 60
STOP_SECONDS = 10


class ChildServer(contextlib.AbstractContextManager["ChildServer"]):
    def __init__(self, arguments: list[str], log_path: Path) -> None:
        self._log_path = log_path
        # The flags' twins are meant for the user's own servers.
        env = {name: text for name, text in os.environ.items() if not name.startswith("TURBOROOM_")}
        with log_path.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "turboroom.cli", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=env,
            )

    def check_running(self) -> None:
        if self._process.poll() is not None:
            raise Unavailable("SERVER_FAILED", f"a server stopped: {self._last_words()}")

    def wait_for_address(self, message: str = "listening") -> str:
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            for line in self._log_path.read_text().splitlines():
                with contextlib.suppress(ValueError):
                    if (entry := json.loads(line))["message"] == message:
                        return str(entry["address"])
            time.sleep(0.02)
        raise Unavailable("SERVER_FAILED", f"a server did not start: {self._last_words()}")

    def _last_words(self) -> str:
        return self._log_path.read_text().strip().rpartition("\n")[2].removeprefix("error: ")

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


@contextlib.contextmanager
def both_services(
    pct_flags: list[str], optimizer_flags: list[str]
) -> Iterator[tuple[ChildServer, ChildServer]]:
    """On free loopback ports: an emulated node, and an optimizer that knows it."""
    # Leave through the `with` blocks, so that the servers stop too.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    listen = ["serve", "--listen", "127.0.0.1:0"]
    with tempfile.TemporaryDirectory(prefix="turboroom-") as folder:
        emulated = ["--emulate", "xeon-6776p", "--state-dir", folder, "--node-name", "demo-node"]
        with ChildServer(["pct", *listen, *emulated, *pct_flags], Path(folder, "pct.log")) as pct:
            arguments = ["optimizer", *listen, "--pct-node", pct.wait_for_address()]
            with ChildServer(
                [*arguments, *optimizer_flags], Path(folder, "optimizer.log")
            ) as optimizer:
                yield pct, optimizer
