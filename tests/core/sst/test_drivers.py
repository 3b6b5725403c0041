"""The device file, and the TPMI interface. test_sst_contract.py has what all interfaces share."""

import errno
import fcntl
import os
import struct
import termios

import pytest

from support.nodes import WatchedMachine, small
from turboroom.core.sst import interface
from turboroom.core.sst.device import DeviceFile
from turboroom.core.sst.types import (
    CONFIRM_READS,
    Bucket,
    CoreId,
    CorePower,
    Limits,
    PunitId,
    SstError,
    SstUnsupported,
)
from turboroom.emulator import tpmi

PUNIT = PunitId(0, 1)


def connected(description=None):
    machine = WatchedMachine(description or small())
    return machine, interface.connect(machine, pause_seconds=0)


def test_the_device_file_makes_real_ioctls():
    reader, writer = os.pipe()
    os.write(writer, b"seven b")
    device, answer = DeviceFile(f"/proc/self/fd/{reader}"), bytearray(4)
    assert device.ioctl(termios.FIONREAD, answer) == 0
    assert struct.unpack("i", answer) == (7,)
    assert answer == fcntl.ioctl(reader, termios.FIONREAD, bytes(4))
    device.close()
    with pytest.raises(OSError, match="Bad file descriptor"):
        device.ioctl(termios.FIONREAD, answer)
    os.close(reader)
    os.close(writer)


def test_another_kind_of_device_is_refused_with_its_errno():
    with pytest.raises(SstError, match="platform information") as caught:
        interface.connect(DeviceFile("/dev/null"))
    assert caught.value.errno == errno.ENOTTY


@pytest.mark.parametrize(("version", "words"), [(0, "no SST back end"), (4, "version 4")])
def test_unusable_interface_versions(version, words):
    machine = WatchedMachine(small())
    machine.platform.spec.api_version = version
    with pytest.raises(SstUnsupported, match=words):
        interface.connect(machine)


def test_writes_have_the_bytes_of_the_kernel_abi():
    machine, driver = connected()
    driver.set_core_power(PUNIT, CorePower(enabled=True, ordered=True))
    driver.set_limits(PUNIT, 3, Limits(800, 2300, 15))
    driver.associate({CoreId(0, 1, 2): 3, CoreId(0, 0, 63): 1})
    driver.set_turbo(PUNIT, True)
    assert machine.writes() == [
        (0xC008FE06, bytes.fromhex("01 00 01 01 00 01")),
        (0xC008FE07, bytes.fromhex("01 00 01 03 2003 fc08 0f 00")),
        (0xC008FE08, bytes.fromhex("0200 0100 0100  00 01 0200 0300  00 00 3f00 0100")),
        (0x4008FE0B, bytes.fromhex("00 01 02")),
    ]


def test_reads_have_the_sizes_of_the_kernel_abi():
    description = small()
    description["punits"][1]["bf_cpus"] = "4,6"
    machine, driver = connected(description)
    driver.locate({0: 0, 1: 0})
    features = driver.features(PUNIT)
    assert {request: len(data) for request, data in machine.requests} == {
        0x8008FE00: 8,
        0xC008FE01: 20,
        0x8008FE05: 4,
        0xC008FE06: 6,
        0xC008FE09: 11,
        0x8008FE0C: 154,
        0x8008FE0D: 24,
        0x8008FE0F: 24,
        0x8008FE10: 134,
    }
    buckets = Bucket(2, 4600), Bucket(4, 4200)
    assert features == (True, True, buckets, {0, 2}, 800, 2300, 4600, 3600, 2300, {0, 1, 2, 3})


@pytest.mark.parametrize("api_version", [2, 3])
@pytest.mark.parametrize("level", [0, 1])
def test_tf_is_found_at_the_level_in_use(api_version, level):
    _, driver = connected(small(api_version=api_version, level=level))
    assert len(driver.features(PUNIT).tf_buckets) == 2
    assert driver.features(PunitId(0, 3)).tf_buckets == ()


def test_cpus_map_to_sparse_core_ids_and_punits_skip_holes():
    _, driver = connected()
    assert driver.locate({3: 0, 11: 0, 4: 0}) == {3: (0, 0, 63), 11: (0, 0, 63), 4: (0, 1, 0)}
    assert driver.punits(0) == [(0, 0), (0, 1), (0, 3)]


def test_a_short_batch_is_sent_again_to_learn_its_error():
    _, driver = connected()
    with pytest.raises(SstError, match="locate the CPUs") as caught:
        driver.locate({0: 0, 99: 0})
    assert caught.value.errno == errno.EINVAL


def test_associations_go_in_batches_of_64():
    machine, driver = connected("xeon-6776p")
    cores = sorted(set(driver.locate({cpu: cpu // 64 for cpu in range(65)}).values()))
    machine.requests.clear()
    driver.associate(dict.fromkeys(cores, 2))
    batches = [data[:4] for request, data in machine.requests if request == tpmi.CLOS_ASSOC]
    assert [struct.unpack("<HH", head) for head in batches] == [(64, 1), (1, 1), (64, 0), (1, 0)]


def test_switching_tf_keeps_bf():
    description = small()
    description["punits"][1]["bf_cpus"] = "4"
    machine, driver = connected(description)
    machine.state.punits[0, 1].features.status = 1
    driver.set_turbo(PUNIT, True)
    assert machine.state.punits[0, 1].features.status == 3


def test_a_late_status_is_waited_for():
    _, driver = connected(small(status_delay_reads=CONFIRM_READS - 1))
    driver.set_turbo(PUNIT, True)
    assert driver.turbo(PUNIT)
