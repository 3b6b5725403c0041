"""Pods of one *kind* are alike in all but their times."""

import enum
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from turboroom.kube.sizes import NO_SIZE, FrozenSize, is_extended
from turboroom.runtime.errors import over_limit

MAX_KINDS = 60
MAX_RESOURCES = 6  # That can fill a node.

_ALIKE_SHARE, _MOST_CELLS, _LEAST_AMOUNT = 0.01, 400, 1e-3

Amounts = NDArray[np.float64]
Places = NDArray[np.intp]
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
    pull_share: float = 1  # Of the cluster's, unless it has its own time.
    # By its own rules. None: they are not known.
    autoscaler_may_evict: bool | None = None
    karpenter_may_evict: bool | None = None
    never_preempts: bool = False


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
    labels: Places,
    amounts: Mapping[str, NDArray[np.float64]],
    most: int,
) -> tuple[Kinds, KindNumbers]:
    """The kinds of pods that each have some traits and an amount of each resource.

    If that would be more than `most`, sizes that are near each other become their mean, which
    keeps the room that they take together. Devices are whole, so of those it is the most.
    """
    labels = _with_fewer_traits(traits, labels, amounts, most)
    firsts, rows = _distinct([labels, *amounts.values()])
    labels, table = labels[firsts], np.array([each[firsts] for each in amounts.values()])
    groups, counts = np.arange(len(firsts)), np.bincount(rows)
    if len(firsts) > most:
        groups = _merged(labels, table, counts, most)

    def kind(number: int) -> PodKind:
        members = groups == number
        size = {
            name: _standing_for(name, each[members], counts[members])
            for name, each in zip(amounts, table, strict=True)
        }
        size = FrozenSize({name: amount for name, amount in size.items() if amount})
        return replace(traits[int(labels[members][0])], size=size)

    return tuple(map(kind, range(groups.max() + 1))), groups[rows].astype(np.uint8)


def _with_fewer_traits(
    traits: Sequence[PodKind], labels: Places, amounts: Mapping[str, Amounts], most: int
) -> Places:
    """The rarest become the likest of the others, so that half of the kinds are left for sizes."""
    if len(traits) == 1:
        return labels
    firsts, _ = _distinct([labels, *(each > 0 for each in amounts.values())])
    needs, counts = np.bincount(labels[firsts]), np.bincount(labels)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    # Requests never become background, or the other way round.
    leaders = {traits[label].is_background: label for label in reversed(order)}.values()
    order = list(dict.fromkeys([*leaders, *order]))
    kept = order[: max(int(np.sum(np.cumsum(needs[order]) <= most // 2)), len(leaders))]
    if len(kept) == len(order) or len(firsts) <= most // 2:
        return labels

    def likest(label: int) -> int:
        own = traits[label]
        peers = (each for each in kept if traits[each].is_background == own.is_background)
        return int(max(peers, key=lambda at: len(vars(own).items() & vars(traits[at]).items())))

    new = np.zeros(len(counts), np.intp)
    new[order] = list(map(likest, order))
    return new[labels]


def _standing_for(resource: str, amounts: Amounts, counts: Places) -> float:
    if is_extended(resource):
        return float(amounts.max())
    mean, commonest = np.average(amounts, weights=counts), amounts[counts.argmax()]
    return float(commonest if math.isclose(commonest, mean, rel_tol=_ALIKE_SHARE) else mean)


def _merged(labels: Places, table: Amounts, counts: Places, most: int) -> Places:
    """By Ward's method, after a grid has made them few enough for it."""
    apart = _distinct([labels, *(table > 0)])[1]  # These never share a kind.
    if apart.max() >= most:
        raise over_limit("traffic.kinds", f"they differ in too many ways; the limit is {most}")
    cells, ratio = np.arange(len(labels)), 1 + _ALIKE_SHARE
    while cells.max() >= _MOST_CELLS:
        steps = np.ceil(np.log(table.clip(min=_LEAST_AMOUNT)) / math.log(ratio))
        cells, ratio = _distinct([apart, *steps])[1], ratio**1.3
    weights = np.bincount(cells, counts)
    points = np.array([np.bincount(cells, each * counts) for each in table if each.any()]).T
    points = points / weights[:, None] / (points.sum(axis=0) / weights.sum())
    families, groups = apart[np.unique(cells, True)[1]], np.arange(len(weights))

    def costs_of(one: int) -> Amounts:
        squares = ((points - points[one]) ** 2).sum(axis=1)
        costs = squares * weights * weights[one] / (weights + weights[one])
        costs[families != families[one]] = costs[one] = np.inf
        return np.asarray(costs)

    costs = np.array([costs_of(one) for one in range(len(groups))])
    for _ in range(len(groups) - most):
        both = one, other = [*divmod(int(costs.argmin()), len(groups))]
        points[one] = np.average(points[both], axis=0, weights=weights[both])
        weights[one], families[other], groups[groups == other] = weights[both].sum(), -1, one
        costs[other] = costs[:, other] = np.inf
        costs[one] = costs[:, one] = costs_of(one)
    return np.unique(groups, return_inverse=True)[1][cells]


def _distinct(columns: Sequence[NDArray[Any]]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each distinct one, and which of those each row is."""
    firsts, rows = np.zeros(1, np.intp), np.zeros(len(columns[0]), np.intp)
    for column in columns:
        if column.min() < column.max():
            values, places = np.unique(column, return_inverse=True)
            _, firsts, rows = np.unique(rows * len(values) + places, True, True)
    return firsts, rows
