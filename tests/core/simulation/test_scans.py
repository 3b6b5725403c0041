import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from turboroom.core.interrupt import Interrupt, Interrupted
from turboroom.core.simulation.common.sorting import sort_by_time
from turboroom.core.simulation.pool import scans
from turboroom.runtime.durations import MAX_MS


@given(st.lists(st.integers(0, 40), min_size=1, max_size=60), st.integers(-20, 20))
def test_lags(times, delay):
    times, lags = np.sort(times), np.empty(len(times), np.int16)
    highest = scans.fill_lags(times, delay, lags, Interrupt())
    expected = np.arange(len(times)) - np.searchsorted(times, times - delay, side="right")
    assert (lags.tolist(), highest) == (expected.tolist(), max(0, expected.max()))


@pytest.mark.parametrize("peak", [1, 64, 65, 4096, 4097])
def test_standby_levels_across_the_words_of_the_tree(peak):
    halves = np.arange(peak) * 2 // peak
    times = np.concatenate([halves, halves + 10])
    lags, levels = np.empty((2, len(times)), np.int32)
    assert scans.fill_lags(times, 10, lags, Interrupt()) == peak - 1
    scans.fill_standby_levels(lags, levels, peak, Interrupt())
    assert levels.tolist() == [*range(peak)] * 2


@given(st.lists(st.integers(0, 5) | st.integers(0, MAX_MS), min_size=1))
def test_sorting_keeps_equal_times_in_order(times):
    found, order = sort_by_time(np.array(times), np.arange(len(times)), Interrupt())
    assert found.tolist() == sorted(times)
    assert order.tolist() == np.argsort(times, kind="stable").tolist()


def test_sorting_can_be_interrupted():
    interrupt = Interrupt()
    interrupt.set()
    with pytest.raises(Interrupted):
        sort_by_time(np.array([2, 1]), None, interrupt)
