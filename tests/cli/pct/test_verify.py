"""`pct verify`: it measures this machine's own cores, and judges recorded figures."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path
from unittest import mock

import pytest

from support.checks import slow_after
from support.commands import run
from support.nodes import ASSOC, DELIVERED, HP, LP, WatchedMachine, case, served, small
from support.servers import TURBOROOM, eventually
from turboroom.cli.pct import judgement, measurement
from turboroom.cli.pct.judgement import Speeds
from turboroom.cli.pct.measurement import Measurement
from turboroom.runtime.cpuset import ALL_CPUS, CpuSet

REAL = sorted(os.sched_getaffinity(0))[:2]
needs_two_cpus = pytest.mark.skipif(len(REAL) < 2, reason="a comparison needs two CPUs")
PROMISED = Speeds(4600, 2300)
CLAMPED_ELSEWHERE = DELIVERED | {
    "clos": [{"id": 2, "max_mhz": 0, "cpus": "1"}, {"id": 3, "cpus": "2-3,5-7"}]
}


@pytest.mark.parametrize(
    ("measured", "failure", "cause"),
    [
        # A Xeon 6776P under turbostat, in the PCT how-to of nri-plugins.
        (Speeds(4600, 2300), None, None),
        (Speeds(4600, 2138), None, None),
        # Its published all-core turbo, single-core turbo and base, and the report of a clamp.
        (Speeds(3600, 3600), "not faster", "does not act on TF"),
        (Speeds(3900, 2300), "slower than promised", "turbo ratio limit"),
        (Speeds(2300, 2300), "not faster", "holds both cores down"),
        (Speeds(2350, 2300), "not faster", "holds both cores down"),
        (Speeds(500, 500), "not faster", "holds both cores down"),
        (Speeds(4600, 500), "ordinary core is slower", "on the ordinary core"),
    ],
)
def test_the_judgement(measured, failure, cause):
    found = judgement.judge(PROMISED, measured)
    assert (failure in found.finding and cause in found.likely_cause) if failure else found is None


@contextlib.contextmanager
def as_if_real(description, classes=(HP, LP)):
    machine = WatchedMachine(description)
    machine.emulated = False
    with served(machine) as (address, pct):
        pct.configure(classes)
        found = machine.registers()
        yield ["pct", "verify", "--server", address], pct
        assert (pct.leases(), machine.registers()) == ({}, found)


def verify_with(command, *results):
    """On a machine that is larger than this one, with recorded figures."""
    with (
        mock.patch.object(measurement, "measure", side_effect=results) as measure,
        mock.patch("turboroom.cli.pct.verification.cpuset_cpus", return_value=ALL_CPUS),
    ):
        return run(*command, "--yes"), [call.args for call in measure.call_args_list]


def test_each_package_is_judged_under_a_load_that_spares_other_leases():
    with as_if_real("dgx-b300", ASSOC) as (command, pct):
        held = CpuSet.parse(pct.lease("other", 0, "lp", cpus="2-3"))
        result, calls = verify_with(
            command, Measurement([4590, 2295], 60), Measurement([3600, 3600], 12)
        )
        pct.call("Release", id="other")
    assert calls == [
        ([32, 191], CpuSet.parse("0-31,33-62") - held),
        ([64, 255], CpuSet.parse("65-126")),
    ]
    assert result.status == 1
    assert re.search(r"0 +HP +32 +4600 +4590\n +0 +ordinary +191 +2300 +2295\n", result.out)
    first, second = result.out.split("Package 1 failed: the HP core is not faster")
    assert "Package 0 passed: the HP core is 2.00 times as fast" in first
    assert ("Only" in first, "Only 12 of its other 62 cores" in second) == (False, True)


def test_speeds_as_promised_pass():
    with as_if_real(small()) as (command, _):
        assert verify_with(command, Measurement([4600, 2300], 6))[0].status == 0


@pytest.mark.parametrize(
    ("description", "mhz", "cause"),
    [
        (
            DELIVERED | {"cpufreq": {"scaling_max": [{"cpus": "0-15", "mhz": 2300}]}},
            [2300, 2300],
            "cpupower",
        ),
        (DELIVERED | {"cp_enabled": False}, [3600, 3600], "CP is off"),
        (case("lp-limit-zero"), [4600, 800], "--clos 3 --max 25500"),
        (CLAMPED_ELSEWHERE, [4600, 2300], "--clos 2 --max 25500"),
    ],
)
def test_a_cause_that_the_service_knows_is_named(description, mhz, cause):
    with as_if_real(description, ASSOC) as (command, _):
        result, _ = verify_with(command, Measurement(mhz, 64))
    assert (result.status, "failed" in result.out, cause in result.out) == (1, True, True)


def test_a_package_without_a_free_hp_core_is_not_called_verified():
    with as_if_real(small(), ASSOC) as (command, _):
        result, calls = verify_with(command)
    assert (result.status, calls) == (1, [])
    assert re.search("Package 0 was not verified: .* TF is not on", result.out)


def test_a_package_whose_hp_cores_are_taken_says_so():
    with as_if_real(small()) as (command, pct):
        pct.lease("all", 4)
        result, calls = verify_with(command)
        pct.call("Release", id="all")
    assert (result.status, calls, "all its HP cores are in use" in result.out) == (1, [], True)


def test_a_disabled_service_says_why():
    with as_if_real(case("cp-without-tf")) as (command, _):
        result, calls = verify_with(command)
    assert (result.status, calls, "no punit has TF" in result.err) == (1, [], True)


def test_nothing_is_measured_on_an_emulated_machine():
    with served(WatchedMachine(small())) as (address, pct):
        pct.configure()
        for flags in (["--server", address], ["--emulate", "dgx-b300"]):
            result, calls = verify_with(["pct", "verify", *flags])
            assert (result.status, calls, "passed" in result.out) == (0, [], False)
            assert "nothing was measured" in result.out
            assert re.search(r"HP +0 +4600 +-\n", result.out)


# The promise is beyond any real core, so the noise of a shared machine cannot fulfil it.
OWN_CORES = {
    "freq_mhz": {"min": 800, "base": 2300, "turbo": 25000},
    "punits": [{"cpus": str(CpuSet.of(REAL)), "tf_buckets": [{"cores": 1, "mhz": 25000}]}],
}


@needs_two_cpus
def test_this_machine_s_cores_are_measured_and_fail(monkeypatch):
    monkeypatch.setattr(measurement, "WARM_UP_SECONDS", 0.05)
    monkeypatch.setattr(measurement, "SAMPLE_SECONDS", 0.3)
    with as_if_real(OWN_CORES) as (command, _):
        result = run(*command, "--yes")
    rows = re.findall(r"(?:HP|ordinary) +(\d+) +(\d+) +(\d+)\n", result.out)
    assert [(int(cpu), int(promise)) for cpu, promise, _ in rows] == [
        (REAL[0], 25000),
        (REAL[1], 2300),
    ]
    # No core passes this, as it would seem to if the additions did not wait for each other.
    assert all(100 < int(mhz) < 7000 for *_, mhz in rows)
    assert (result.status, "Likely cause" in result.out) == (1, True)
    assert sorted(os.sched_getaffinity(0))[:2] == REAL


@needs_two_cpus
def test_the_load_runs_on_its_cpu_and_ends(monkeypatch):
    monkeypatch.setattr(measurement, "WARM_UP_SECONDS", 0)
    monkeypatch.setattr(measurement, "SAMPLE_SECONDS", 0.3)
    keep_busy, seen = measurement.clock_rate.keep_busy, []

    def watched(stop):
        seen.append(os.sched_getaffinity(0))
        keep_busy(stop)
        seen.append(time.thread_time())

    monkeypatch.setattr(measurement.clock_rate, "keep_busy", watched)
    result = measurement.measure(REAL[:1], CpuSet.of(REAL[1:]))
    assert (seen[0], seen[1] > 0.003, 0.01 < result.load < 1.1) == ({REAL[1]}, True, True)


@contextlib.contextmanager
def at_a_terminal(command):
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        [*TURBOROOM, *command],
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        yield process, keyboard
    os.close(keyboard)
    os.close(terminal)


@needs_two_cpus
def test_it_asks_first():
    with as_if_real(OWN_CORES) as (command, pct):
        pct.machine.requests.clear()
        with mock.patch("sys.stdin.isatty", return_value=False):
            assert "pass --yes" in run(*command).err
        with at_a_terminal(command) as (process, keyboard):
            os.write(keyboard, b"\n")
            _, err = process.communicate()
        assert (process.returncode, pct.machine.writes()) == (1, [])
        assert re.search("busy for 3 s.*Go ahead", err, re.S)


@needs_two_cpus
@pytest.mark.parametrize("ending", slow_after(1, [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]))
def test_nothing_is_left_when_it_is_stopped_while_it_measures(ending):
    def pinned_threads():
        tasks = Path(f"/proc/{process.pid}/task").iterdir()
        return [task for task in tasks if len(os.sched_getaffinity(int(task.name))) == 1]

    with as_if_real(OWN_CORES) as (command, pct), at_a_terminal(command) as (process, keyboard):
        os.write(keyboard, b"y\n")
        eventually(lambda: pct.leases() and len(pinned_threads()) == 2)
        process.send_signal(ending)
        out, err = process.communicate()
        assert (process.returncode != 0, "Measured" in out, "Traceback" in err) == (
            True,
            False,
            False,
        )
        if ending == signal.SIGKILL:
            pct.allocator.check()
