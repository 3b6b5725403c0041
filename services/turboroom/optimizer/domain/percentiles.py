"""The exact rank of a percentile."""

import functools
from fractions import Fraction


def rank(percentile: float, count: int) -> int:
    """The place, from 1, of a percentile among sorted values.

    It goes through the decimal text: the float nearest to 99.9 is a little above it.
    """
    numerator, denominator = _exact(percentile)
    return max(1, -(-numerator * count // (100 * denominator)))


@functools.lru_cache
def _exact(percentile: float) -> tuple[int, int]:
    return Fraction(repr(percentile)).as_integer_ratio()
