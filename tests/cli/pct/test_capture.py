import copy
import errno
import itertools
import re
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.commands import run
from support.nodes import INTERFACES, MemoryStore, WatchedMachine, node, small, two_packages
from turboroom.api.emulator.v1.platform_pb2 import INTERFACE_MAILBOX
from turboroom.cli.pct.capture_file import platform_file
from turboroom.cli.pct.capture_reading import read_machine
from turboroom.emulator.device import failure
from turboroom.emulator.machine import EmulatedMachine
from turboroom.emulator.platform import has_tf_switch, parse_platform
from turboroom.emulator.registers import CP_ENABLED, FEATURE_TF, Switches
from turboroom.pct.allocator import Allocator
from turboroom.pct.devices import list_gpus
from turboroom.pct.hardware import Hardware
from turboroom.pct.replies import status_response
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.yaml_reader import read_yaml


def capture(machine):
    with mock.patch("turboroom.cli.pct.capture.open_host", return_value=machine):
        return run("pct", "capture")


def emulate(text):
    return EmulatedMachine(parse_platform("copy", read_yaml(text.encode())))


def shown(machine):
    """What a service that starts on the machine tells of it."""
    allocator = Allocator(Hardware(machine, confirm_pause_seconds=0), MemoryStore())
    allocator.start(None)
    status = status_response(allocator.status())
    gpus = [(gpu.address, gpu.numa_node) for gpu in list_gpus(machine)]
    return list(status.punits), list(status.clos), list(status.cores), gpus


def switches_and_limits(machine, packages):
    """From inside the emulator, since the status shows no IO die, weight or priority type."""
    return {
        key: (punit.core_power.settled, punit.features.settled, punit.limits)
        for key, punit in machine.state.punits.items()
        if key[0] in packages
    }


def listed(numbers):
    return ",".join(map(str, numbers))


def distinct(most, min_size, max_size):
    return st.lists(st.integers(0, most), unique=True, min_size=min_size, max_size=max_size)


MHZ = st.integers(1, 255).map(lambda ratio: ratio * 100)
LIMITS = st.tuples(st.just(0) | MHZ, st.just(0) | MHZ, st.integers(0, 15))


@st.composite
def compute_punits(draw, free_cpus, max_threads):
    ids = draw(distinct(63, 1, 4))
    widths = draw(st.sampled_from([[1], [2], [2], [1, 2], [max_threads]]))
    cores = [list(itertools.islice(free_cpus, draw(st.sampled_from(widths)))) for _ in ids]
    buckets = sorted(draw(st.lists(st.tuples(st.integers(1, 12), MHZ), max_size=3)))
    punit = {
        "core_ids": listed(ids),
        "numa_node": draw(st.integers(0, 3)),
        "bf_cpus": listed(core[-1] for core in cores[: draw(st.integers(0, 2))]),
        "tf_buckets": [{"cores": count, "mhz": mhz} for count, mhz in buckets],
    }
    if widths not in ([1], [2]):
        return punit | {"cores": [listed(core) for core in cores]}
    siblings = listed(cpu for core in cores for cpu in core[1:])
    return punit | {"cpus": listed(core[0] for core in cores), "siblings": siblings}


@st.composite
def platforms(draw):
    interface = draw(st.sampled_from(["tpmi", "tpmi", "mailbox", "mailbox without MMIO"]))
    has_tpmi = interface == "tpmi"
    numbers = list(range(128))
    if draw(st.booleans()):
        draw(st.randoms(use_true_random=True)).shuffle(numbers)
    free_cpus, punits = iter(numbers), []
    for package in draw(distinct(3, 1, 2)):
        for index, id in enumerate(draw(distinct(15, 1, 3)) if has_tpmi else [0]):
            is_io_die = index > 0 and draw(st.booleans())
            own = {} if is_io_die else draw(compute_punits(free_cpus, 4 if has_tpmi else 2))
            punits.append({"package": package, "id": id} | own)
    least, base, turbo = sorted(draw(st.tuples(MHZ, MHZ, MHZ)))
    return INTERFACES[interface] | {
        "api_version": draw(st.integers(2, 3)),
        "level": draw(st.integers(0, 4)),
        "cp_enabled": draw(st.booleans()),
        "freq_mhz": {"min": least, "base": base, "turbo": turbo},
        "punits": punits,
        "numa_nodes": draw(st.sampled_from([[], [{"id": 5, "cpus": str(numbers[0])}]])),
        "gpus": [
            {"pci_address": f"0000:{bus:02x}:00.0", "numa_node": draw(st.integers(-1, 3))}
            for bus in draw(distinct(255, 0, 2))
        ],
    }


@st.composite
def machines(draw):
    """Some of their registers have been changed since power-on."""
    machine = WatchedMachine(draw(platforms()))
    has_mailbox = machine.platform.spec.interface == INTERFACE_MAILBOX
    for punit in machine.state.punits.values():
        if draw(st.booleans()):
            continue
        punit.core_power = Switches(draw(st.integers(0, 3)))
        if has_tf_switch(punit.spec, machine.platform.spec) and (
            punit.core_power.status & CP_ENABLED or not has_mailbox
        ):
            punit.features = Switches(draw(st.sampled_from([FEATURE_TF, 0])))
        punit.limits[draw(st.integers(0, 3))] = draw(LIMITS)
        for core in punit.cores:
            punit.clos[core.id] = draw(st.integers(0, 3))
    return machine


@pytest.mark.slow
@given(machines(), st.data())
def test_a_capture_emulates_its_machine_and_changes_nothing(machine, data):
    cpus = [cpu for core in machine.platform.cores for cpu in core.threads]
    offline = CpuSet()
    if data.draw(st.booleans()):
        offline = CpuSet.of(data.draw(st.sets(st.sampled_from(cpus), max_size=len(cpus) - 1)))
        machine.set_offline(offline)
    before = copy.deepcopy(machine.state)

    text, warnings = platform_file(read_machine(machine))

    assert (machine.writes(), machine.state) == ([], before)
    twin = emulate(text)
    assert shown(twin) == shown(machine)
    packages = {core.package for core in twin.platform.cores}
    assert switches_and_limits(twin, packages) == switches_and_limits(machine, packages)
    if offline:
        assert f"the CPUs {offline} are offline" in warnings[0]
        assert all("BF core ids" in warning for warning in warnings[1:])
    else:
        assert warnings == []


@pytest.mark.parametrize("interface", INTERFACES)
def test_the_command_writes_nothing_and_keeps_the_interface(interface):
    machine = WatchedMachine(two_packages(interface, True, api_version=2, hwp_disabled=True))
    result = capture(machine)
    assert (result.status, result.err, machine.writes()) == (0, "", [])
    assert machine.requests
    spec, found = machine.platform.spec, emulate(result.out).platform.spec
    assert (found.no_mmio, found.hwp_disabled) == (spec.no_mmio, True)
    if interface == "tpmi":
        assert found.api_version == 2
    else:
        assert found.interface == spec.interface


def test_nothing_identifies_the_host():
    first, second = WatchedMachine("dgx-b300"), WatchedMachine("dgx-b300")
    files = second._gpu_files
    files |= {path: re.sub(r"GPU-\S+", "GPU-0123", text) for path, text in files.items()}
    assert first.state.boot_id != second.state.boot_id
    assert list_gpus(first) != list_gpus(second)
    text = capture(first).out
    assert capture(second).out == text
    assert shown(emulate(text)) == shown(first)


def test_a_state_folder_gives_the_registers_as_a_service_left_them(tmp_path):
    machine = WatchedMachine("xeon-6776p", tmp_path)
    with node(machine=machine) as pct:
        pct.configure()
        leased = pct.lease("job", 4)
    saved = (tmp_path / "emulator.json").read_bytes()
    result = run("pct", "capture", "--emulate", "xeon-6776p", "--state-dir", tmp_path)
    assert (tmp_path / "emulator.json").read_bytes() == saved
    (tmp_path / "capture.yaml").write_text(result.out)
    with node(str(tmp_path / "capture.yaml")) as pct:
        assert pct.members()[0] == leased
    assert run("pct", "capture", "--emulate", tmp_path / "capture.yaml") == result


def test_a_folder_without_registers_is_refused_and_left_empty(tmp_path):
    result = run("pct", "capture", "--emulate", "xeon-6776p", "--state-dir", tmp_path)
    assert (result.status, result.out, list(tmp_path.iterdir())) == (1, "", [])
    assert "cannot read the emulator's state" in result.err


def test_without_sst_it_gives_the_doctors_reason():
    machine = WatchedMachine(small(interface="none"))
    result = capture(machine)
    assert (result.status, result.out) == (1, "")
    with mock.patch("turboroom.cli.pct.doctor.open_host", return_value=machine):
        assert result.err.removeprefix("error: ").strip() in run("pct", "doctor").out
    assert "does not exist" in result.err


def with_files(machine, files):
    """Paths that hold one of the keys get its text instead; None is a missing file."""

    def read_text(path, original=machine.read_text):
        for part, text in files.items():
            if part in path and text is None:
                raise failure(errno.ENOENT)
            if part in path:
                return text
        return original(path)

    machine.read_text = read_text
    return machine


def assert_loads_and_warns(machine, words):
    text, warnings = platform_file(read_machine(machine))
    emulate(text)
    assert any(words in warning and f"# Warning: {warning}" in text for warning in warnings)


def test_warnings_also_go_to_standard_error():
    machine = WatchedMachine(small())
    machine.set_offline(CpuSet.parse("3,8"))
    result = capture(machine)
    assert (result.status, result.err.count("warning: the CPUs 3,8 are offline")) == (0, 1)
    assert shown(emulate(result.out)) == shown(machine)


@pytest.mark.parametrize(
    ("interface", "files", "words"),
    [
        ("mailbox", {"base_frequency": None}, "base frequency: the machine has no figure"),
        ("mailbox", {"cpufreq/": None}, "has no figure, but the file gives 800 MHz"),
        ("tpmi", {"base_frequency": "2301000"}, "has 2301 MHz, but the file gives 2300 MHz"),
        ("tpmi", {"base_frequency": "4700000"}, "has 4600 MHz, but the file gives 4700 MHz"),
        ("tpmi", {"cpuinfo_max_freq": "99000000"}, "but the file gives 25500 MHz"),
        ("tpmi", {"node1/cpulist": ""}, "NUMA node 1: the machine has none"),
        ("tpmi", {"/information": None}, "the file has no GPUs"),
    ],
)
def test_what_the_format_cannot_hold_is_named(interface, files, words):
    machine = WatchedMachine(two_packages(interface, gpus=[{"pci_address": "0000:1a:00.0"}]))
    assert_loads_and_warns(with_files(machine, files), words)


@pytest.mark.parametrize(
    ("interface", "missing"), [("tpmi", "cpufreq/"), ("mailbox", "/sys/devices/system/node")]
)
def test_missing_files_that_the_service_can_do_without(interface, missing):
    machine = with_files(WatchedMachine(two_packages(interface)), {missing: None})
    text, warnings = platform_file(read_machine(machine))
    assert (warnings, shown(emulate(text))) == ([], shown(machine))


def test_tf_without_cp_on_the_mailbox_is_named():
    machine = WatchedMachine(two_packages("mailbox"))
    machine.state.punits[1, 0].features = Switches(FEATURE_TF)
    assert_loads_and_warns(machine, "TF of package 1 punit 0: the machine has it on")


def test_odd_buckets_are_named():
    machine = WatchedMachine(small())
    buckets = machine.platform.spec.punits[1].tf_buckets
    buckets[0].cores, buckets[1].mhz = 6, 0
    assert_loads_and_warns(machine, "the file gives 4 cores at 100 MHz, 6 cores at 4600")


@pytest.mark.parametrize(
    "description",
    [
        two_packages("mailbox", no_cp=True),
        small(punits=[*small()["punits"][:2], {"id": 3, "no_cp": True, "no_tf_switch": True}]),
        small(cpufreq={"max_perf_pct": 90, "scaling_max": [{"cpus": "1,9", "mhz": 3012}]}),
        small(cpufreq={"no_turbo": True}),
    ],
)
def test_what_a_part_lacks_and_what_linux_limits_are_recorded(description):
    machine = WatchedMachine(description)
    text, warnings = platform_file(read_machine(machine))
    spec, copied = machine.platform.spec, emulate(text).platform.spec
    assert (warnings, copied.no_cp, copied.cpufreq) == ([], spec.no_cp, spec.cpufreq)
    lacks = [[(punit.no_cp, punit.no_tf_switch) for punit in s.punits] for s in (spec, copied)]
    assert lacks[0] == lacks[1]


def test_a_file_that_would_not_load_is_not_printed():
    machine = WatchedMachine(small(gpus=[{"pci_address": "0000:1a:00.0"}]))
    result = capture(with_files(machine, {"/numa_node": "5000"}))
    assert (result.status, result.out) == (1, "")
    assert "no platform file can describe this machine: gpus[0].numa_node" in result.err
