"""What the chosen pods ask for, and whether one size can stand for them all."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turboroom.kube.lives import PodLife
from turboroom.kube.sizes import Size

# By resource, an amount for each pod. A pod whose size is not known has 0 of each.
Amounts = Mapping[str, NDArray[np.float64]]

MOST_RESOURCES = 16
_STRAY_SHARE = 0.005  # So few pods decide no usual target.
_SMALL_SHARE = 0.1
_ALIKE_RATIO = 1.3  # Of the large pods to the small ones.
_NEARLY_AS_SCARCE = 0.9


class Difference(NamedTuple):
    resource: str
    ratio: float  # Infinite if some pods ask for none.


class Sizes(NamedTuple):
    usual: Size  # Empty: not known.
    difference: Difference | None


def amounts_of(pods: Sequence[PodLife]) -> Amounts:
    askers = Counter(name for pod in pods for name in pod.size)
    return {
        name: np.array([pod.size.get(name, 0) for pod in pods], float)
        for name, _ in askers.most_common(MOST_RESOURCES)
    }


def sizes_of(amounts: Amounts, room: Size) -> Sizes:
    """`room` is that of the pods' nodes together, or empty."""
    table = np.array(list(amounts.values()))
    if not table.any():
        return Sizes({}, None)
    known = np.sort(table[:, table.any(axis=0)])
    count = known.shape[1]
    strays = int(_STRAY_SHARE * count)
    least, small, middle, large = (
        dict(zip(amounts, known[:, place].tolist(), strict=True))
        for place in (strays, int(_SMALL_SHARE * count), (count - 1) // 2, -1 - strays)
    )
    large = {name: amount for name, amount in large.items() if amount}
    # Of a resource that never fills a node, pods may ask for what they like.
    fills = max(_node_shares(small, room).values(), default=0)
    shares = _node_shares(large, room)
    differences = [
        Difference(name, amount / low if low else math.inf)
        for name, amount in large.items()
        if is_extended(name) or shares.get(name, fills) >= fills
        for low in [0 if is_extended(name) and not least[name] else small[name]]
        if amount >= _ALIKE_RATIO * low
    ]
    usual = large
    if differences:  # The model counts a node's room in mean pods.
        means = zip(amounts, known.mean(axis=1).tolist(), strict=True)
        usual = {name: _rounded_up(name, mean) for name, mean in means if middle[name]}
    return Sizes(
        usual if 2 * count > table.shape[1] else {},
        max(differences, key=lambda each: each.ratio, default=None),
    )


def pods_held(balloon: Size, pod: Size, room: Size) -> float:
    """A balloon holds room by the resources that fill a node, and must have the pods' devices."""
    scarce = scarce_part(pod, room).items()
    held = [
        balloon.get(name, 0) / its for name, its in scarce if is_extended(name) or name in balloon
    ]
    return min(held, default=0)


def scarce_part(pod: Size, room: Size) -> Size:
    """Its devices, and the resources by which such pods fill a node."""
    shares = _node_shares(pod, room)
    least = _NEARLY_AS_SCARCE * max(shares.values(), default=0)
    return {
        name: its
        for name, its in pod.items()
        if is_extended(name) or shares.get(name, least) >= least
    }


def is_extended(resource: str) -> bool:
    return "/" in resource


def _node_shares(size: Size, room: Size) -> dict[str, float]:
    return {name: amount / room[name] for name, amount in size.items() if name in room}


def _rounded_up(resource: str, amount: float) -> float:
    parts = 1000 if resource == "cpu" else 1 if is_extended(resource) else 2**-20
    return math.ceil(round(amount * parts, 6)) / parts or amount
