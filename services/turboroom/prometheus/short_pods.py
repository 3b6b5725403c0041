"""Estimates the share of pods that came and went between two scrapes.

With a scrape every s seconds, a pod that exists for d < s is seen with chance d / s. Its d is not
known, but its age at the first scrape is. A pod that is made just before a scrape is seen however
short it is, so the youngest pods are a fair sample of all:

    pods with d < s       = s * (the density at age 0 of those that were seen once)
    pods with s < d < 2s  = s * (the density at age 0 of those that were seen twice)

About half of the second kind are seen once. The rest of the pods that were seen once are of the
first kind, and what remains of that kind was missed.

With thousands of pods, the estimate is good to a few percentage points. It is too low if pods last
only a few seconds, too high if replicas scrape at different moments, and unreliable if pods start
in step with the scrapes.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

_ENOUGH_PODS = 500
_NARROWEST_SECONDS = 4
_ROUNDING_SECONDS = 0.5  # Creation times are cut to whole seconds, so pods seem this much older.


class Glimpse(NamedTuple):
    age: float  # At the first scrape.
    scrapes: int


def share_missed(glimpses: Iterable[Glimpse], interval: float) -> float:
    seen = list(glimpses)
    once, twice = (
        sorted(each.age - _ROUNDING_SECONDS for each in seen if each.scrapes == count)
        for count in (1, 2)
    )
    if not once:
        return 0
    short = interval * _density_at_zero(once, interval)
    longer = interval * _density_at_zero(twice, interval)
    missed = min(max(short - (len(once) - longer / 2), 0), short)
    return missed / (missed + len(seen))


def _density_at_zero(ages: Sequence[float], interval: float) -> float:
    """Where a straight line through the density of the youngest meets age 0. `ages` are sorted."""
    # A narrow window misses fewer of the shortest pods, and a wide one is less noisy.
    enough = ages[_ENOUGH_PODS] if len(ages) > _ENOUGH_PODS else interval
    window = max(_NARROWEST_SECONDS, min(enough, interval * 2 / 3))
    return max(sum(4 - 6 * age / window for age in ages if age < window) / window, 0)
