"""`pct run`, with real processes and real affinity."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys

import pytest

from support.checks import ROOT, slow_after
from support.nodes import Client
from support.servers import TURBOROOM, Daemon, eventually, turboroom
from turboroom.pct.processes import find_process

REAL = sorted(os.sched_getaffinity(0))[:2]
REPORT = (
    "import json, os; print(json.dumps([sorted(os.sched_getaffinity(0)),"
    "os.environ['TURBOROOM_CPUS'], os.environ['TURBOROOM_SHARED_CPUS']]))"
)
WAIT = ["sh", "-c", "trap 'exit 7' TERM; echo $$; while sleep 0.05; do :; done"]

pytestmark = pytest.mark.skipif(len(REAL) < 2, reason="pinning needs two CPUs")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Two of this machine's own CPUs, of which one can be HP."""
    path = tmp_path_factory.mktemp("platform") / "two.json"
    punit = {"cpus": f"{REAL[0]},{REAL[1]}", "tf_buckets": [{"cores": 1, "mhz": 4600}]}
    path.write_text(
        json.dumps({"freq_mhz": {"min": 800, "base": 2300, "turbo": 4600}, "punits": [punit]})
    )
    flags = ("--emulate", path, "--config", ROOT / "examples/node.yaml")
    with Daemon("pct", "serve", *flags) as daemon, daemon.channel() as channel:
        yield ["pct", "run", "--server", daemon.address, "--class", "hp"], Client(channel)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [([], [REAL[:1], str(REAL[0]), ""]), (["--with-shared"], [REAL, *map(str, REAL)])],
)
def test_the_command_runs_pinned_and_the_lease_ends(served, flags, expected):
    run, pct = served
    result = turboroom(*run, "--cpus", 1, *flags, "--", sys.executable, "-c", REPORT)
    assert (result.returncode, json.loads(result.stdout), result.stderr) == (0, expected, "")
    assert pct.leases() == {}


@pytest.mark.slow
def test_a_bound_command_stays_inside_its_own_cpus_or_is_refused(served):
    run, pct = served

    def bound(*flags):
        command = [*run, "--cpus", 1, *flags, "--", sys.executable, "-c", REPORT]
        return turboroom(*command, preexec_fn=lambda: os.sched_setaffinity(0, REAL[1:]))

    assert json.loads(bound("--with-shared").stdout) == [REAL[1:], str(REAL[1]), ""]
    pct.acquire("other", 1, "lp", cpus=str(REAL[1]))
    result = bound()
    pct.call("Release", id="other")
    assert (result.returncode, result.stdout) == (1, "")
    assert f"among the caller's own CPUs ({REAL[1]})" in result.stderr
    assert "--bind-to none" in result.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    slow_after(
        1,
        [
            ([], "give a count, or a GPU"),
            (["--near-gpu", "0"], "lists no GPU"),
            (["--near-gpu", "0", "--numa-node", "0"], "does not go with"),
        ],
    ),
)
def test_flags_that_name_no_cores_are_refused(served, flags, words):
    result = turboroom(*served[0], *flags, "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (1, "")
    assert words in result.stderr


@pytest.mark.parametrize(
    ("count", "command", "status", "words"),
    slow_after(
        1,
        [
            (1, ["sh", "-c", "kill -USR1 $$"], 128 + signal.SIGUSR1, ""),
            (1, ["no-such-command"], 127, "cannot run no-such-command"),
            (1, [""], 1, "COMMAND is ''"),
            (2, ["echo", "ran"], 1, "no room for 2 CPUs"),
        ],
    ),
)
def test_the_exit_status(served, count, command, status, words):
    run, pct = served
    result = turboroom(*run, "--cpus", count, *command)
    assert (result.returncode, result.stdout, pct.leases()) == (status, "", {})
    assert words in result.stderr


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGTERM, 7), (signal.SIGKILL, -9)])
def test_a_signal_ends_the_command_and_the_lease(served, sent, status):
    run, pct = served
    with subprocess.Popen(
        [*TURBOROOM, *run, "--cpus", "1", "--", *WAIT], stdout=subprocess.PIPE
    ) as wrapper:
        pid = int(wrapper.stdout.readline())
        assert [lease.pid for lease in pct.call("ListLeases").leases] == [pid]
        wrapper.send_signal(sent)
        assert wrapper.wait(30) == status
    eventually(lambda: not find_process(pid) and not pct.leases())
    assert 0 not in pct.members()


@pytest.mark.slow
def test_closing_the_terminal_ends_the_command(served):
    run, pct = served
    screen, terminal = pty.openpty()
    command = ["setsid", "--ctty", *TURBOROOM, *run, "--cpus", "1", "--", *WAIT]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE) as wrapper:
        wrapper.stdout.readline()
        os.close(terminal)
        os.close(screen)
        assert wrapper.wait(30) == 128 + signal.SIGHUP
    assert pct.leases() == {}


@pytest.mark.slow
def test_a_signal_ends_the_wait_for_a_silent_server():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        flags = ["--server", f"127.0.0.1:{silent.getsockname()[1]}", "--class", "hp", "--cpus", "1"]
        with (
            subprocess.Popen([*TURBOROOM, "pct", "run", *flags, "true"]) as wrapper,
            silent.accept()[0],
        ):
            wrapper.terminate()
            assert wrapper.wait(30) == 128 + signal.SIGTERM
