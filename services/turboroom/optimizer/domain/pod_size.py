"""The size of a pod, and whether a balloon holds its room."""

import math
from collections.abc import Iterator

from turboroom.kube.sizes import Size
from turboroom.notices import Notice, catalogue, listed
from turboroom.optimizer.domain.capacity import Capacity

_ROUNDING = 1.02  # A request may be written with fewer digits than the pod's.
_ALIKE = 1.25
_SELDOM_SCARCE = "ephemeral-storage"


def quantities(size: Size) -> dict[str, str]:
    """As Kubernetes writes them, and never smaller."""
    return {name: _quantity(name, amount) for name, amount in sorted(size.items())}


def size_in_words(size: Size) -> str:
    def part(name: str, text: str) -> str:
        unit = "CPU" if name == "cpu" else "GPU" if name.endswith("/gpu") else ""
        if unit:
            return f"{text} {unit}{'s' if text.isdecimal() and text != '1' else ''}"
        return text if name == "memory" else f"{text} {name}"

    return listed([part(*each) for each in quantities(size).items()])


def has_gpus(size: Size) -> bool:
    return any("/" in name and ("gpu" in name or name.startswith("nvidia.com/")) for name in size)


def pods_in_a_balloon(balloon: Size, pod: Size) -> int:
    """How many it stands for. One that is too small stands for one, and is a doubt."""
    return max(int(min(_ratios(balloon, pod)) * _ROUNDING), 1)


def balloon_notices(
    balloon: Size, pod: Size, capacity: Capacity, needs_pct_cores: bool
) -> Iterator[Notice]:
    if not balloon:
        return
    if needs_pct_cores and not any("/" in name for name in balloon):
        yield catalogue.BALLOONS_LACK_PCT_CORES()
    ratios, words = _ratios(balloon, pod), size_in_words(balloon)
    count, slots = pods_in_a_balloon(balloon, pod), capacity.pods_bought_together
    if min(ratios) * _ROUNDING < 1:
        yield catalogue.BALLOONS_TOO_SMALL(balloon=words, pod=size_in_words(pod))
    elif max(ratios) > slots * _ROUNDING:
        yield catalogue.BALLOONS_TOO_LARGE(balloon=words, pod=size_in_words(pod), pod_count=slots)
    elif max(ratios) > _ALIKE * count or slots % count:
        yield catalogue.BALLOONS_COST_MORE(balloon=words)


def _ratios(balloon: Size, pod: Size) -> list[float]:
    """Where either size is not known, they are taken to be the same."""
    names = pod.keys() - {_SELDOM_SCARCE} if balloon else ()
    return [balloon.get(name, 0) / pod[name] for name in names] or [1]


def _quantity(name: str, amount: float) -> str:
    if name == "cpu":
        milli = math.ceil(round(amount * 1000, 3))
        return f"{milli}m" if milli % 1000 else str(milli // 1000)
    if "/" in name:
        return str(math.ceil(amount))
    mebibytes = math.ceil(round(amount / 2**20, 6))
    if amount % 10**6 == 0 and amount % 2**20:
        return f"{amount // 10**6:.0f}M" if amount % 10**9 else f"{amount // 10**9:.0f}G"
    return f"{mebibytes}Mi" if mebibytes % 1024 else f"{mebibytes // 1024}Gi"
