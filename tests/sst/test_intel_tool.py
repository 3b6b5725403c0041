"""Intel's own tool and the service, both unmodified, on one emulated machine.

The service runs with no --emulate, so this also covers its real open, ioctl and sysfs reads.
"""

import contextlib
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.checks import ROOT
from support.nodes import ASSOC, REAL_MACHINES, Client, WatchedMachine, case, platform
from support.servers import Daemon, turboroom
from support.shimmed import shimmed
from turboroom.runtime.cpuset import CpuSet

TOOLS = ROOT / ".tools/sst"
CPU_MODEL = re.search(r"^model\s*: (\d+)", Path("/proc/cpuinfo").read_text(), re.M)[1]

pytestmark = pytest.mark.skipif(CPU_MODEL == "85", reason="on this CPU the tool avoids the device")

MAILBOX = {
    "interface": "mailbox",
    "freq_mhz": {"min": 800, "base": 2300, "turbo": 4600},
    "punits": [
        {
            "package": package,
            "cpus": cpus,
            "siblings": siblings,
            "tf_buckets": [{"cores": 4, "mhz": 4600}],
        }
        for package, cpus, siblings in ((0, "0-31", "128-159"), (1, "32-63", "160-191"))
    ],
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("shim") / "shim.so"
    source = Path(__file__).with_name("shim.c")
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-I{TOOLS}/usr/include", source, "-o", path], check=True
    )
    return path


@contextlib.contextmanager
def emulating(description, library):
    machine = WatchedMachine(description)
    machine.platform.spec.status_delay_reads = 0  # The tool does not wait.
    with tempfile.TemporaryDirectory() as root, shimmed(machine, Path(root), library) as variables:
        yield variables


@pytest.fixture(params=["xeon-6776p", MAILBOX], ids=["tpmi", "mailbox"])
def env(request, library):
    with emulating(request.param, library) as variables:
        yield variables


def call_tool(env, *arguments):
    libraries = ":".join(str(path.parent) for path in TOOLS.rglob("libnl-3.so.200"))
    variables = os.environ | env | {"LD_LIBRARY_PATH": libraries}
    command = [TOOLS / "usr/sbin/intel-speed-select", *arguments]
    subprocess.run(command, env=variables, check=True, timeout=60)


def tool(env, cpus, *arguments):
    """The result for each CPU or punit. The tool's exit status says little."""
    out = Path(env["SHIM_ROOT"], "out.json")
    call_tool(env, "-f", "json", "-o", out, "-c", cpus, *arguments)
    return [next(iter(result.values())) for result in json.loads(out.read_text()).values()]


@contextlib.contextmanager
def service(env):
    with Daemon("pct", "serve", env=env) as daemon, daemon.channel() as channel:
        yield Client(channel)


def test_the_tool_reads_what_the_service_programmed(env):
    def closes():
        return [result["clos"] for result in tool(env, "0,5,33,133", "core-power", "get-assoc")]

    def switches():
        (power,) = tool(env, "33", "core-power", "info")
        (level,) = tool(env, "33", "perf-profile", "get-config-current-level")
        (profile,) = tool(env, "33", "perf-profile", "info", "-l", level)
        turbo = profile["speed-select-turbo-freq"]
        return power["clos-enable-status"], power["priority-type"], turbo

    with service(env) as pct:
        assert not pct.status().emulated
        pct.configure()
        assert pct.lease("a", 0, cpus="5") == "5,133"
        assert closes() == ["3", "0", "3", "0"]
        assert switches() == ("enabled", "ordered", "enabled")
        for clos, limits in (("0", ("2300 MHz", "4600 MHz")), ("3", ("800 MHz", "2300 MHz"))):
            (found,) = tool(env, "33", "core-power", "get-config", "-c", clos)
            assert (found["clos-min"], found["clos-max"]) == limits
        pct.call("Shutdown", force=True)
        assert closes() == ["0"] * 4
        assert switches() == ("disabled", "proportional", "disabled")


def test_the_service_reads_what_the_tool_programmed(env):
    tool(env, "0,1,32,33", "turbo-freq", "enable", "-a")
    tool(env, "0", "core-power", "config", "-c", "3", "--min", "800", "--max", "2300")
    with service(env) as pct:
        pct.configure(ASSOC)
        status = pct.status()
        assert [(punit.tf_enabled, punit.cp_enabled) for punit in status.punits[:2]] == [
            (True, True)
        ] * 2
        assert status.clos[0].cpus == "0-1,32-33,128-129,160-161"
        assert (status.clos[3].min_mhz, status.clos[3].max_mhz) == (800, 2300)
        assert pct.lease("a", 4) == "0-1,128-129"


def test_the_doctor_on_the_real_path(env):
    lines = turboroom("pct", "doctor", env=env).stdout.split("\n")
    assert any(re.match(r"ok +driver +/dev/isst_interface answers", line) for line in lines)
    assert any("8 of its 64 CPUs can have 4600 MHz" in line for line in lines)


@pytest.mark.parametrize("name", REAL_MACHINES)
def test_the_tool_and_the_service_agree_on_a_real_machine_s_figures(name, library):
    has_tf = bool(platform(case(name)).spec.punits[0].tf_buckets)
    with emulating(case(name), library) as env, service(env) as pct:
        trade = pct.configure().trade
        cpu = str(min(CpuSet.parse(pct.lease("a", numaNode=1)))) if has_tf else "0"
        (power,) = tool(env, cpu, "core-power", "info")
        (profile,) = tool(env, cpu, "perf-profile", "info", "-l", "0")
        assert power["support-status"] == ("supported" if has_tf else "unsupported")
        assert power["clos-enable-status"] == ("enabled" if has_tf else "disabled")
        assert profile["speed-select-turbo-freq"] == ("enabled" if has_tf else "unsupported")
        if has_tf:
            assert [each["clos"] for each in tool(env, f"0,{cpu}", "core-power", "get-assoc")] == [
                "3",
                "0",
            ]
            bucket = profile["speed-select-turbo-freq-properties"]["bucket-0"]
            ordinary = profile["turbo-ratio-limits-level-0"]["bucket-0"]
            assert (trade[0].core_count, trade[0].before_mhz, trade[0].after_mhz) == (
                2 * int(bucket["high-priority-cores-count"]),
                int(ordinary["max-turbo-frequency(MHz)"]),
                int(bucket["high-priority-max-level-0-frequency(MHz)"]),
            )


@pytest.mark.parametrize("name", ["lp-limit-zero", "all-limits-zero", "limits-zero-cp-off"])
def test_the_doctor_s_cure_works(name, library):
    with emulating(case(name), library) as env:
        said = turboroom("pct", "doctor", env=env).stdout
        cures = re.findall(r"run `intel-speed-select (.*)`", said)
        assert cures
        for cure in cures:
            call_tool(env, *cure.split())
        assert "Fault" not in turboroom("pct", "doctor", env=env).stdout
