"""How the punits of a package divide its TF bucket."""

from collections.abc import Sequence


def even_split(size: int, count: int) -> list[int]:
    """The odd cores go to the outer punits: servers tend to have their devices there."""
    outer_first = sorted(range(count), key=lambda index: min(index, count - 1 - index))
    return [size // count + (index in outer_first[: size % count]) for index in range(count)]


def divide_bucket(size: int, delivered: Sequence[int], charged: Sequence[int]) -> list[int]:
    """The cores of each punit that are sure of the top frequency. The sum is at most `size`.

    The split is even, unless the machine came with HP cores that fit the bucket in another way.
    `delivered` counts those on each punit, and `charged` the cores that are HP now.
    """
    even = even_split(size, len(delivered))
    if sum(delivered) > size:
        return even
    shares = list(map(max, delivered, map(min, charged, even)))
    if sum(shares) > size:  # Other cores have become HP, beside that split or in its place.
        if sum(charged) > size:
            return list(map(min, delivered, even))
        shares = list(charged)
    for goals in ([min(even)] * len(even), even):
        for index, goal in enumerate(goals):
            shares[index] += max(0, min(goal - shares[index], size - sum(shares)))
    return shares
