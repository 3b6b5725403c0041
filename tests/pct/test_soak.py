"""A quick part of `make soak`."""

from collections import Counter

import pytest

from support.soak import EVENTS, FAULTS, run_seed


@pytest.mark.slow
def test_the_invariants_hold_under_every_kind_of_fault():
    struck = sum(map(run_seed, range(40)), Counter())
    assert set(struck) == {*FAULTS, *EVENTS}


def test_use_class_after_a_hotplug_whose_first_read_failed():
    assert run_seed(772)["hotplug"]


def test_use_class_after_a_repair_that_could_not_be_undone():
    assert run_seed(1631)["keep failing"]


def test_a_package_that_missed_a_configure_is_not_taken_for_the_operator_s_work():
    assert run_seed(3236)["hotplug"]


def test_offline_cores_that_overfill_the_package_give_a_lease_a_warning():
    assert run_seed(1649)["hotplug"]
