"""Estimates the share of pods that came and went between two scrapes.

With a scrape every s seconds, a pod that exists for d < s is seen with chance d / s. Its d is not
known, but its age at the first scrape is. A pod that is made up to w seconds before a scrape is
seen however short it is, if w is small, and such pods are w / s of all. So:

    pods with d < s       = s / w * (those seen once, and younger than w)
    pods with s < d < 2s  = s / w * (those seen twice, and younger than w at first)

About half of the second kind are seen once. The rest of the pods that were seen once are of the
first kind, and what remains of that kind was missed.
"""

from collections.abc import Iterable
from typing import NamedTuple

_ENOUGH_PODS = 50
_NARROWEST_SECONDS = 2
_ROUNDING_SECONDS = 0.5  # Creation times are cut to whole seconds, so pods seem this much older.


class Glimpse(NamedTuple):
    age: float  # At the first scrape.
    scrapes: int


def share_missed(glimpses: Iterable[Glimpse], interval: float) -> float:
    seen = list(glimpses)
    once = sorted(each.age for each in seen if each.scrapes == 1)
    if not once:
        return 0
    # A narrow window misses fewer of the shortest pods, and a wide one is less noisy.
    enough = once[_ENOUGH_PODS] if len(once) > _ENOUGH_PODS else interval
    window = max(_NARROWEST_SECONDS, min(enough, interval / 3))
    weight = interval / (window - _ROUNDING_SECONDS)
    short = weight * sum(age < window for age in once)
    longer = weight * sum(each.scrapes == 2 and each.age < window for each in seen)
    missed = min(max(short - (len(once) - longer / 2), 0), short)
    return missed / (missed + len(seen))
