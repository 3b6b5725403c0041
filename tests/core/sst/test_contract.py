"""What the hardware layer does on every interface, and the mailbox's own rules."""

import errno
import struct

import pytest

from support.nodes import INTERFACES, WatchedMachine, is_write, two_packages
from turboroom.core.sst import interface
from turboroom.core.sst.driver import BUSY_TRIES
from turboroom.core.sst.types import Bucket, CoreId, CorePower, Limits, PunitId, SstError
from turboroom.emulator import mailbox

PUNIT, OTHER = PunitId(1, 0), PunitId(0, 0)
ON, OFF = CorePower(True, True), CorePower(False, False)
WRITES = [
    lambda driver: driver.set_core_power(PUNIT, CorePower(True, False)),
    lambda driver: driver.set_turbo(PUNIT, False),
    lambda driver: driver.set_limits(PUNIT, 0, Limits(800, 2300)),
    lambda driver: driver.associate({CoreId(1, 0, 0): 2}),
]

each_interface = pytest.mark.parametrize("interface", INTERFACES)


def connected(description):
    machine = WatchedMachine(description)
    driver = interface.connect(machine, pause_seconds=0)
    driver.locate({cpu: core.package for core in machine.platform.cores for cpu in core.threads})
    return machine, driver


@each_interface
@pytest.mark.parametrize("level", [0, 2])
def test_topology_and_features(interface, level):
    description = two_packages(interface, level=level)
    buckets = [{"cores": cores, "mhz": 4700 - cores * 100} for cores in range(1, 7)]
    description["punits"][0] |= {"bf_cpus": "0,3", "tf_buckets": buckets}
    _, driver = connected(description)
    assert driver.locate({3: 0, 11: 0, 5: 1}) == {3: (0, 0, 63), 11: (0, 0, 63), 5: (1, 0, 1)}
    assert driver.punits(1) == [PUNIT]
    features = driver.features(OTHER)
    assert features[:4] == (True, True, tuple(Bucket(**b) for b in buckets), {1, 63})
    assert (features.all_core_mhz, features.lp_clip_mhz) == (3600, 2300)
    assert features.core_ids == {1, 5, 9, 63}


@each_interface
def test_what_is_written_reads_back_in_its_own_package_alone(interface):
    machine, driver = connected(two_packages(interface))
    untouched = machine.registers()[OTHER]
    driver.set_limits(PUNIT, 2, Limits(800, 25500, 15))
    driver.set_core_power(PUNIT, ON)
    driver.set_turbo(PUNIT, True)
    moves = {CoreId(1, 0, core): core % 4 for core in range(64)}
    driver.associate(moves)
    assert driver.limits(PUNIT, 2) == (800, 25500, 15)
    assert (driver.core_power(PUNIT), driver.turbo(PUNIT)) == (ON, True)
    assert driver.associations(moves) == moves
    assert machine.registers()[PUNIT][3] == [*moves.values()]
    assert machine.registers()[OTHER] == untouched


@each_interface
@pytest.mark.parametrize("write", WRITES)
def test_a_refused_write_says_that_it_was_not_accepted(interface, write):
    _, driver = connected(two_packages(interface, delivered=True, write_blocked=True))
    with pytest.raises(SstError, match="could not") as caught:
        write(driver)
    assert not caught.value.accepted


@each_interface
@pytest.mark.parametrize("write", WRITES)
def test_an_ignored_write_is_an_error(interface, write):
    machine, driver = connected(two_packages(interface, delivered=True))
    answer, done = machine.ioctl, int(interface != "tpmi")
    machine.ioctl = lambda request, data: done if is_write(request, data) else answer(request, data)
    with pytest.raises(SstError, match="did not take effect"):
        write(driver)


@each_interface
@pytest.mark.parametrize(
    "write",
    [
        lambda driver: driver.set_limits(PUNIT, 4, Limits()),
        lambda driver: driver.set_limits(PUNIT, 0, Limits(max_mhz=25600)),
        lambda driver: driver.set_limits(PUNIT, 0, Limits(min_mhz=2350)),
        lambda driver: driver.set_limits(PUNIT, 0, Limits(min_mhz=-100)),
        lambda driver: driver.set_limits(PUNIT, 0, Limits(weight=16)),
        lambda driver: driver.set_core_power(PUNIT, CorePower(2, False)),
        lambda driver: driver.set_turbo(PunitId(0, 2), True),
        lambda driver: driver.associate({CoreId(0, 0, 1): 3, CoreId(0, 0, 64): 0}),
        lambda driver: driver.associate({CoreId(0, 0, 1): 3, CoreId(0, 2, 0): 0}),
        lambda driver: driver.associate({CoreId(0, 0, 1): 4}),
    ],
)
def test_a_bad_value_never_reaches_the_device(interface, write):
    machine, driver = connected(two_packages(interface))
    with pytest.raises(ValueError, match=r"must be|has no punit"):
        write(driver)
    assert machine.writes() == []


def test_mailbox_writes_have_the_words_of_the_firmware():
    machine, driver = connected(two_packages("mailbox", busy_every=0))
    machine.state.punits[PUNIT].energy_preferences[3] = 9
    driver.set_core_power(PUNIT, ON)
    driver.set_turbo(PUNIT, True)
    driver.set_limits(PUNIT, 3, Limits(800, 2300, 15))
    driver.associate({CoreId(1, 0, 2): 3})
    layouts = {mailbox.MBOX_COMMAND: "<5IHHI", mailbox.IO_CMD: "<5I"}
    assert [struct.unpack(layouts[request], data) for request, data in machine.writes()] == [
        (1, 4, 0, 0x10000, 0, 0x95, 3, 0),
        (1, 4, 0x100, 0b110, 0, 0xD0, 2, 0),
        (1, 4, 0, 0x10000, 0, 0x7F, 2, 0),
        (1, 1, 4, 0x14, 0x1708F9),
        (1, 1, 4, 0x28, 0x30000),
    ]


def test_the_mailbox_firmware_holds_to_its_order():
    machine, driver = connected(two_packages("mailbox"))
    with pytest.raises(SstError) as tf_before_cp:
        driver.set_turbo(PUNIT, True)
    driver.set_core_power(PUNIT, ON)
    driver.set_turbo(PUNIT, True)
    with pytest.raises(SstError) as cp_off_under_tf:
        driver.set_core_power(PUNIT, OFF)
    assert tf_before_cp.value.errno == cp_off_under_tf.value.errno == errno.ENXIO
    assert machine.state.punits[PUNIT].pm_config == 1


@pytest.mark.parametrize("code", [errno.EBUSY, errno.EINTR])
def test_a_busy_mailbox_is_tried_a_bounded_number_of_times(code):
    machine, driver = connected(two_packages("mailbox", busy_every=0))
    machine.requests.clear()
    machine.error, machine.fails = code, lambda number, _: number < BUSY_TRIES
    assert driver.core_power(PUNIT) == OFF
    machine.fails = lambda *_: True
    with pytest.raises(SstError) as caught:
        driver.core_power(PUNIT)
    assert (caught.value.errno, len(machine.requests)) == (code, 2 * BUSY_TRIES)
