"""The fitting's inner loops, against brute force."""

from itertools import groupby, product

import numpy as np
import pytest

from turboroom.core.simulation.common.fits import cheapest_levels, summed_curves


@pytest.mark.parametrize("seed", range(10))
def test_the_levels_are_the_cheapest_of_all(seed):
    random = np.random.default_rng(seed)
    costs, fees = random.random((2, 6, 3)), random.random(3) * [0, 1, 1]
    for day, found in zip(costs, cheapest_levels(costs, fees), strict=True):
        totals = {
            levels: day[range(6), levels].sum() + sum(fees[level] for level, _ in groupby(levels))
            for levels in product(range(3), repeat=6)
        }
        assert totals[tuple(found)] == pytest.approx(min(totals.values()))


def test_the_sums_are_those_of_interpolation():
    random = np.random.default_rng(1)
    curves = -np.sort(-random.integers(-2, 6, (50, 5)).clip(min=0).astype(float))
    knots, places = np.array([0, 1, 3, 4, 9.0]), np.array([0, 0.5, 3, 8, 20])
    shifts, groups = random.integers(0, 9, 50) / 2, random.integers(0, 3, 50)
    expected = np.zeros((4, 5))
    for curve, shift, group in zip(curves, shifts, groups, strict=True):
        expected[group] += np.interp(places + shift, knots, curve)
    assert summed_curves(curves, knots, shifts, places, groups, 4) == pytest.approx(expected)
    with pytest.raises(ValueError, match="no such group"):
        summed_curves(curves, knots, shifts, places, groups, 2)
