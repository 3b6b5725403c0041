"""Columns with few distinct values, so that Python looks at each value only once."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)

Places = NDArray[np.intp]
Mask = NDArray[np.bool_]
Times = NDArray[np.float64]  # In seconds since the epoch. NaN: there is none.


@dataclass(frozen=True)
class Coded(Generic[T]):
    values: list[T]
    codes: Places  # For each row, the place of its value.

    def each(self, of: Callable[[T], Any], dtype: DTypeLike = bool) -> NDArray[Any]:
        return np.fromiter(map(of, self.values), dtype, len(self.values))[self.codes]

    def by(self, of: Callable[[T], Key]) -> "Coded[Key]":
        found = coded(map(of, self.values))
        return Coded(found.values, found.codes[self.codes])

    def counts(self, rows: Places) -> list[tuple[T, int]]:
        """The commonest first."""
        codes, counts = np.unique(self.codes[rows], return_counts=True)
        order = np.argsort(-counts, kind="stable")
        pairs = zip(codes[order].tolist(), counts[order].tolist(), strict=True)
        return [(self.values[code], count) for code, count in pairs]


def coded(items: Iterable[Key]) -> Coded[Key]:
    places = defaultdict[Key, int](itertools.count().__next__)
    codes = np.fromiter(map(places.__getitem__, items), np.intp)
    return Coded(list(places), codes)


def combined(first: NDArray[Any], *others: NDArray[Any]) -> Coded[int]:
    """Of columns of whole numbers from 0. Each value is the first row that has it."""
    codes = first.astype(np.intp)
    for column in others:
        if int(codes.max(initial=0)) >= 2**31:
            codes = np.unique(codes, return_inverse=True)[1]
        codes = codes * (int(column.max(initial=0)) + 1) + column
    if (count := int(codes.max(initial=0)) + 1) > len(codes):
        _, firsts, codes = np.unique(codes, True, True)
        return Coded(firsts.tolist(), codes)
    firsts = np.full(count, len(codes))  # The same, with no sorting.
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    is_used = firsts < len(codes)
    return Coded(firsts[is_used].tolist(), (np.cumsum(is_used) - 1)[codes])
