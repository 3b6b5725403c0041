"""Which weekdays may get periods of their own."""

import numpy as np
import pytest

from turboroom.optimizer.domain.clock import DAY_MINUTES, WEEK_MINUTES
from turboroom.optimizer.policies.schedules import similar_weekdays


def finest_groups(rates, seed):
    """Of two weeks, with these requests a minute by weekday and minute."""
    counts = np.random.default_rng(seed).poisson(np.tile(rates.ravel(), 2))
    minutes = np.arange(len(counts)) % WEEK_MINUTES
    return sorted(map(sorted, similar_weekdays(minutes, counts, has_luck=True)[7]))


def daily_rush(rate):
    rates = np.full((7, DAY_MINUTES), rate)
    rates[:, 1200:1210] += 12
    return rates


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rate", [0.0, 0.3, 50.0])
def test_days_that_differ_only_by_chance_share_their_periods(rate, seed):
    assert finest_groups(daily_rush(rate), seed) == [[0, 1, 2, 3, 4, 5, 6]]


def test_a_small_weekly_rush_and_a_quieter_weekend_stand_apart():
    rates = daily_rush(1.0)
    rates[2, 540:545] += 16
    rates[5:] *= 0.6
    assert finest_groups(rates, 0) == [[0, 1, 3, 4], [2], [5, 6]]
