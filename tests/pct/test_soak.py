"""A quick part of `make soak`."""

from collections import Counter

from support.soak import EVENTS, FAULTS, run_seed


def test_the_invariants_hold_under_every_kind_of_fault():
    struck = sum(map(run_seed, range(40)), Counter())
    assert set(struck) == {*FAULTS, *EVENTS}
