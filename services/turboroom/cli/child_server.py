"""Runs one of our servers as a child process."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from turboroom.runtime.errors import Unavailable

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

    def wait_for_address(self) -> str:
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            for line in self._log_path.read_text().splitlines():
                with contextlib.suppress(ValueError):
                    if (entry := json.loads(line))["message"] == "listening":
                        return str(entry["address"])
            time.sleep(0.02)
        last_line = self._log_path.read_text().strip().rpartition("\n")[2]
        raise Unavailable("SERVER_FAILED", f"a server did not start: {last_line}")

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
