"""Pods of one *kind* are alike in all but their times."""

import enum
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from turboroom.kube.sizes import NO_SIZE, FrozenSize
from turboroom.runtime.errors import over_limit

MAX_KINDS = 60

_FINEST_RATIO, _COARSEST_RATIO = 1.02, 1e40  # By the last, only the resources' names count.

KindNumbers = NDArray[np.uint8]


class Owner(enum.Enum):
    NONE = "none"  # Or not known, or one that the Cluster Autoscaler does not know.
    JOB = "job"  # Its pod starts over when it is evicted.
    REPLICA_SET = "replica-set"  # Or the like.


@dataclass(frozen=True)
class PodKind:
    size: FrozenSize = NO_SIZE  # Empty: not known.
    priority: int = 0
    owner: Owner = Owner.NONE
    is_evictable: bool | None = None  # None: as the cluster has it, as for the pull.
    extra_start_ms: int = 0
    image: str = ""
    pull_ms: int | None = None
    is_background: bool = False  # It takes room, but is no request.


Kinds = tuple[PodKind, ...]
ONE_KIND = (PodKind(),)


def all_first(count: int) -> KindNumbers:
    """It takes no memory."""
    return np.broadcast_to(np.uint8(0), count)


def united(kinds: Sequence[PodKind]) -> tuple[Kinds, KindNumbers]:
    """No more kinds than are allowed, and the one that stands for each of these."""
    names = sorted({name for kind in kinds for name in kind.size})
    traits: dict[PodKind, int] = {}
    labels = np.array([traits.setdefault(replace(k, size=NO_SIZE), len(traits)) for k in kinds])
    amounts = {name: np.array([kind.size.get(name, 0) for kind in kinds]) for name in names}
    return grouped([*traits], labels, amounts, MAX_KINDS)


def grouped(
    traits: Sequence[PodKind],
    labels: NDArray[np.int64],
    amounts: Mapping[str, NDArray[np.float64]],
    most: int,
) -> tuple[Kinds, KindNumbers]:
    """The kinds of pods that each have some traits and an amount of each resource.

    If that would be more than `most`, sizes that are near each other become the largest of them.
    """
    firsts, rows = _distinct([labels, *amounts.values()])
    labels, table = labels[firsts], np.array([each[firsts] for each in amounts.values()])
    groups, ratio = np.arange(len(firsts)), _FINEST_RATIO
    while (count := int(groups.max()) + 1) > most:
        if ratio > _COARSEST_RATIO:
            raise over_limit("traffic.kinds", f"they differ in too many ways; the limit is {most}")
        # No amount is below a millicore, so only one of 0 has the step 0.
        steps = np.ceil(np.log((2000 * table).clip(min=1)) / math.log(ratio))
        groups, ratio = _distinct([labels, *steps])[1], ratio**1.5

    def kind(number: int) -> PodKind:
        members = groups == number
        size = {name: float(each[members].max()) for name, each in zip(amounts, table, strict=True)}
        size = FrozenSize({name: amount for name, amount in size.items() if amount})
        return replace(traits[int(labels[members][0])], size=size)

    return tuple(map(kind, range(count))), groups[rows].astype(np.uint8)


def _distinct(columns: Sequence[NDArray[Any]]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each distinct one, and which of those each row is."""
    firsts, rows = np.zeros(1, np.intp), np.zeros(len(columns[0]), np.intp)
    for column in columns:
        if column.min() < column.max():
            values, places = np.unique(column, return_inverse=True)
            _, firsts, rows = np.unique(rows * len(values) + places, True, True)
    return firsts, rows
