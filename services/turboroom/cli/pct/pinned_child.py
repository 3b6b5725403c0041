"""A child process that exists, so that a lease can name it, before it becomes the command."""

import contextlib
import ctypes
import json
import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

from turboroom.runtime.terminal import printable

_FORWARDED = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
}
_WATCHED = {*_FORWARDED, signal.SIGCHLD}
_PR_SET_PDEATHSIG = 1
_SI_KERNEL = 0x80


class HeldChild:
    """Make it before any thread starts: forking later is unsafe, and threads inherit the mask."""

    def __init__(self, command: Sequence[str]) -> None:
        signal.signal(
            signal.SIGCHLD, signal.SIG_DFL
        )  # If it were ignored, no status would be kept.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _WATCHED)
        reader, self._writer = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            os.close(self._writer)
            _become(command, reader, mask)
        os.close(reader)

    def wait_until(self, is_done: Callable[[], bool]) -> None:
        """Before the command runs, a signal ends this process, and with it the child."""
        while not is_done():
            if received := signal.sigtimedwait(_FORWARDED, 0.005):
                sys.exit(128 + received.si_signo)

    def run(self, variables: Mapping[str, str]) -> int:
        """Let the command start, pass signals on to it, and return its status as a shell would."""
        with contextlib.suppress(BrokenPipeError):
            os.write(self._writer, json.dumps(variables).encode())
        os.close(self._writer)
        while not (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            received = signal.sigwaitinfo(_WATCHED)
            # What a terminal sends has reached the child already, but for a hang-up to its leader.
            to_leader = received.si_signo == signal.SIGHUP and os.getsid(0) == os.getpid()
            if received.si_signo in _FORWARDED and (received.si_code != _SI_KERNEL or to_leader):
                os.kill(self.pid, received.si_signo)
        status = os.waitstatus_to_exitcode(ended[1])
        return status if status >= 0 else 128 - status


def _become(command: Sequence[str], reader: int, mask: set[int | signal.Signals]) -> NoReturn:
    status = 1
    try:
        # Do not outlive a parent that is killed outright.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with os.fdopen(reader, "rb") as pipe:
            order = pipe.read()
        if order:
            for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            os.execvpe(command[0], list(command), os.environ | json.loads(order))
    except OSError as error:
        name = printable(command[0])
        print(f"error: cannot run {name}: {error.strerror}", file=sys.stderr, flush=True)
        status = 127 if isinstance(error, FileNotFoundError) else 126
    finally:
        os._exit(status)
