"""Real gRPC servers, in this process or as the real command."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import grpc

from turboroom.runtime.addresses import UnixAddress
from turboroom.runtime.server import Listener, serving

TURBOROOM = [sys.executable, "-m", "turboroom.cli"]


@contextlib.contextmanager
def listening(service):
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(service, Listener(UnixAddress(Path(folder, "test.sock")))) as address,
    ):
        yield str(address)


@contextlib.contextmanager
def channel_to(service):
    with listening(service) as address, grpc.insecure_channel(address) as channel:
        yield channel


def turboroom(*arguments, env=None, **settings):
    command = [*TURBOROOM, *map(str, arguments)]
    environment = os.environ | (env or {})
    return subprocess.run(
        command, capture_output=True, text=True, timeout=120, env=environment, **settings
    )


def eventually(condition, seconds=30, pause=0.02):
    """Wait for a true result. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)
    return result


class Daemon:
    """`turboroom ... serve` as a child process, on a free loopback port unless told otherwise."""

    def __init__(self, *arguments, env=None, listen="127.0.0.1:0"):
        self._stack = contextlib.ExitStack()
        self._log = Path(self._stack.enter_context(tempfile.TemporaryDirectory()), "log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*TURBOROOM, *map(str, arguments), *(["--listen", listen] if listen else [])],
                stderr=log,
                env=os.environ | {"TURBOROOM_STATE_DIR": str(self._log.parent)} | (env or {}),
            )

    def __enter__(self):
        try:
            self.address = self.wait_for("listening")["address"]
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._stack.close()

    def channel(self):
        return grpc.insecure_channel(self.address, [("grpc.max_receive_message_length", -1)])

    def logs(self):
        lines = self._log.read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines if line.startswith("{")]

    def wait_for(self, message):
        def entry():
            running = self.process.poll() is None
            found = next((e for e in self.logs() if message in e["message"]), None)
            assert found or running, self._log.read_text()
            return found

        return eventually(entry)

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)


class Pages(Daemon):
    def __init__(self, *flags, env=None):
        super().__init__("optimizer", "serve", "--http", "127.0.0.1:0", *flags, env=env)

    @property
    def url(self):
        return f"http://{self.wait_for('serving pages')['address']}/"
